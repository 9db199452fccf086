"""`trimtab run`."""

import click

from trimtab.cli import options
from trimtab.kube.address import Address
from trimtab.kube.policies import read_policy
from trimtab.model.units import seconds


@click.command(
    epilog=options.examples("trimtab run --policy policy.yaml --steer-address 10.0.0.5:8443")
)
@click.option(
    "--policy",
    "policy_file",
    type=options.FILE,
    help="A RebalancePolicy. [default: those in the cluster]",
)
@click.option(
    "--wait-for-policy",
    type=seconds,
    default="0s",
    metavar="DURATION",
    help="How long to wait if the cluster has no policy yet.",
)
@options.steering
@options.output
@options.cluster
def run(
    policy_file: str | None,
    wait_for_policy: float,
    steer_address: Address | None,
    steer_service: Address | None,
    bind_host: str,
    output: str,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Plan, then evict wave by wave and verify each landing.

    Nothing is evicted unless the policy's mode is Apply.
    """
    from trimtab.cli.runs import Runs

    address = options.steering_address(steer_address, steer_service, bind_host)
    policy = None if policy_file is None else read_policy(policy_file)
    runs = Runs(options.connect(kubeconfig, context), address, output, options.stop_on_signals())
    if policy:
        runs.of_file(policy)
    else:
        runs.of_cluster(wait_for_policy)
