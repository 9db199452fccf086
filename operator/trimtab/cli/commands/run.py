"""`trimtab run`."""

from functools import partial

import click

from trimtab.cli import options
from trimtab.cli.measuring import meter_of, with_prometheus
from trimtab.cli.next_steps import after_run
from trimtab.cli.source import Source
from trimtab.kube.files.saved_plans import policy_of, read_saved_plan
from trimtab.kube.use.settings import PrometheusSettings
from trimtab.kube.webhooks.address import Address
from trimtab.model.errors import InputError
from trimtab.model.units import seconds


@click.command(
    epilog=options.examples(
        "trimtab run --policy policy.yaml --steer-address 10.0.0.5:8443",
        "trimtab run --plan plan.json --steer-address 10.0.0.5:8443",
    )
)
@options.policy
@click.option(
    "--plan",
    "plan_file",
    type=options.FILE,
    help="Output of plan -o json|yaml. Makes those moves and no others, under the policy in it.",
)
@click.option(
    "--wait-for-policy",
    type=seconds,
    default="0s",
    metavar="DURATION",
    help="How long to wait if the cluster has no policy yet.",
)
@options.policy_from
@options.check
@options.steering
@options.output
@options.lines
@options.cluster
@with_prometheus
def run(
    policy_file: str | None,
    policy_name: str | None,
    plan_file: str | None,
    wait_for_policy: float,
    policy_from: str | None,
    check: bool,
    steer_address: Address | None,
    steer_service: Address | None,
    bind_host: str,
    output: str,
    lines: int | None,
    kubeconfig: str | None,
    context: str | None,
    prometheus: PrometheusSettings | None,
) -> None:
    """Plan, then evict and verify each landing.

    A move starts as soon as those that it depends on are done.
    Nothing is evicted unless the policy's mode is Apply, or --plan is given alone.
    """
    from trimtab.cli.runs import Runs

    address = options.steering_address(steer_address, steer_service, bind_host)
    if policy_file == plan_file == "-":
        raise InputError("only one of --plan and --policy can read standard input")
    if policy_from and (policy_file or plan_file):
        raise InputError("--policy-from goes with neither --policy nor --plan")
    policy, saved = options.policy_in(policy_file, policy_name), None
    if plan_file is not None:
        saved = read_saved_plan(plan_file)
        policy = policy or policy_of(saved, plan_file)
        if policy.spec.execution.steering not in ("Auto", saved.steering):
            raise InputError(
                f"the plan counts on steering {saved.steering}, and the policy has another"
            )
    api, stopped = options.connect(kubeconfig, context), options.stop_on_signals()
    source = Source((), policy_file, kubeconfig, context, policy_name)
    then = partial(after_run, source=source, is_saved=saved is not None)
    runs = Runs(api, address, output, stopped, meter_of(prometheus, stopped), lines, then)
    if policy:
        runs.of_file(policy, saved)
    elif policy_from:
        runs.of_release(policy_from, wait_for_policy)
    else:
        runs.of_cluster(wait_for_policy)
    if check and runs.fell_short:
        raise click.exceptions.Exit(options.SOMETHING_TO_MEND)
