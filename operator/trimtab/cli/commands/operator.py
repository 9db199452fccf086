"""`trimtab operator`."""

import click

from trimtab.cli import options
from trimtab.cli.measuring import meter_of, with_prometheus
from trimtab.kube.use.settings import PrometheusSettings
from trimtab.kube.webhooks.address import Address
from trimtab.model.errors import InputError


@options.command_with_examples("trimtab operator --steer-address 10.0.0.5:8443 --http-port 8080")
@options.steering
@click.option(
    "--http-port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Serve /healthz, /readyz and /metrics here.",
)
@click.option(
    "--watch-seconds",
    type=click.IntRange(1, 3600),
    default=60,
    show_default=True,
    help="How often watches are renewed. After three times this without one, probes fail.",
)
@click.option("--leader-elect", is_flag=True, help="Stand by while another operator leads.")
@click.option(
    "--label-pod",
    metavar="NAME",
    help="With --leader-elect: the pod to label trimtab.dev/leader while this process leads.",
)
@options.policy_from
@options.cluster
@with_prometheus
def operator(
    steer_address: Address | None,
    steer_service: Address | None,
    bind_host: str,
    http_port: int | None,
    watch_seconds: int,
    leader_elect: bool,
    label_pod: str | None,
    policy_from: str | None,
    kubeconfig: str | None,
    context: str | None,
    prometheus: PrometheusSettings | None,
) -> None:
    """Watch the cluster, and run each RebalancePolicy when it is due."""
    from trimtab.controller.leadership import Leadership
    from trimtab.controller.operator import Operator

    if label_pod and not leader_elect:
        raise InputError("--label-pod needs --leader-elect")
    address = options.steering_address(steer_address, steer_service, bind_host)
    api, probes = options.connect(kubeconfig, context), http_port and Address(bind_host, http_port)
    meter = meter_of(prometheus, stopped := options.stop_on_signals())
    leadership = Leadership(api, label_pod) if leader_elect else None
    Operator(api, address, watch_seconds, stopped, meter, leadership).run(
        probes or None, policy_from
    )
