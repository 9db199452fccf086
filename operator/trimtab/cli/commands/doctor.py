"""`trimtab doctor`."""

from contextlib import suppress

import click

from trimtab.cli import options
from trimtab.cli.measuring import meter_of, with_prometheus
from trimtab.cli.printing import print_as
from trimtab.cli.source import Source
from trimtab.cli.typed import measuring_flags, same_command
from trimtab.kube.use.settings import PrometheusSettings
from trimtab.kube.webhooks.address import Address
from trimtab.model.crd.quotas import NAMESPACE_NAME
from trimtab.model.errors import ClusterError, InputError, TrimtabError
from trimtab.model.known import PAUSE_IMAGE
from trimtab.report.screen import Next, command


@options.command_with_examples(
    "trimtab doctor",
    "trimtab doctor --policy policy.yaml --steer-address 10.0.0.5:8443",
    "trimtab doctor --prove-nomination -n sandbox -o json",
)
@options.policy
@click.option(
    "--prove-nomination",
    is_flag=True,
    help="See whether the scheduler honours a nomination, with pods that are deleted again.",
)
@options.namespace
@click.option("--image", metavar="IMAGE", help=f"For --prove-nomination. [default: {PAUSE_IMAGE}]")
@click.option("--scheduler-name", metavar="NAME", help="For --prove-nomination.")
@options.steering
@options.output
@options.lines
@options.cluster
@with_prometheus
def doctor(
    policy_file: str | None,
    policy_name: str | None,
    prove_nomination: bool,
    namespace: str | None,
    image: str | None,
    scheduler_name: str | None,
    steer_address: Address | None,
    steer_service: Address | None,
    bind_host: str,
    output: str,
    lines: int | None,
    kubeconfig: str | None,
    context: str | None,
    prometheus: PrometheusSettings | None,
) -> None:
    """Check an installation or a kubeconfig, and say how to mend it.

    It evicts nothing, and writes only for --steer-address, --steer-service and --prove-nomination.
    Exits with 3 if a check fails.
    """
    from trimtab.doctor.checkup import check_up
    from trimtab.doctor.facts import Facts
    from trimtab.doctor.findings import Level
    from trimtab.doctor.output import checkup_document, checkup_text
    from trimtab.kube.live.probe_pods import ProbePods

    if not prove_nomination and (namespace or image or scheduler_name):
        raise InputError("--namespace, --image and --scheduler-name need --prove-nomination")
    if namespace is not None and not NAMESPACE_NAME.fullmatch(namespace):
        raise InputError(f"{namespace!r:.80} is not the name of a namespace")
    address = options.steering_address(steer_address, steer_service, bind_host)
    policy = options.policy_in(policy_file, policy_name)
    api, stopped = options.connect(kubeconfig, context), options.stop_on_signals()
    facts = Facts(api, stopped, policy, address, meter_of(prometheus, stopped))
    if prove_nomination:
        where = namespace or api.login.namespace
        facts.probe_pods = ProbePods(api, where, image or PAUSE_IMAGE, scheduler_name, stopped)
    checkup = check_up(facts)
    with suppress(ClusterError):  # The check of policies has said so.
        if policy is None and len(facts.stored) > 1:
            policy_name = facts.stored[0].name
    source = Source((), policy_file, kubeconfig, context, policy_name)
    then = Next("see the plan", [command("plan", *source.flags, *measuring_flags())])
    if checkup.count(Level.FAILURE) or checkup.unfinished:
        then = Next("check again once you have mended that", [same_command()])
    print_as(
        output, lambda: checkup_document(checkup), table=lambda: checkup_text(checkup, then, lines)
    )
    if checkup.unfinished:
        raise TrimtabError(checkup.unfinished)
    if checkup.count(Level.FAILURE):
        raise click.exceptions.Exit(options.SOMETHING_TO_MEND)
