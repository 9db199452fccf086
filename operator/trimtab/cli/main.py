"""The `trimtab` command. Each command imports what only it needs, so that `plan -f` starts fast."""

import gc
import sys
import time

import click
import structlog

from trimtab.cli import logs, options
from trimtab.execution.planning import plan_aloud
from trimtab.kube.address import Address
from trimtab.kube.dumps import read_snapshot
from trimtab.kube.kinds import collector_paused
from trimtab.kube.policies import read_policy
from trimtab.model.errors import InputError, TrimtabError
from trimtab.model.policy import NamedPolicy, Policy
from trimtab.model.units import seconds
from trimtab.planning.history import History
from trimtab.report.data import plan_document, serialised
from trimtab.report.table import plan_table
from trimtab.report.text import counted

log = structlog.get_logger()


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="trimtab", prog_name="trimtab")
def trimtab() -> None:
    """Rebalance a Kubernetes cluster with the fewest evictions.

    Exit status: 0 the cycle finished, 1 it failed, 2 bad input.
    """


@trimtab.command()
@click.option(
    "-f",
    "--filename",
    "files",
    metavar="FILE",
    multiple=True,
    help="Output of kubectl get -o yaml|json: a file, a folder, or - for stdin. Repeatable.",
)
@click.option(
    "--policy", "policy_file", metavar="FILE", help="A RebalancePolicy. [default: repair, spread]"
)
@options.output
@options.cluster
def plan(
    files: tuple[str, ...],
    policy_file: str | None,
    output: str,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Show what would be moved, and change nothing.

    Reads the live cluster unless -f is given.
    """
    if policy_file == "-" and "-" in files:
        raise InputError("only one of -f and --policy can read standard input")
    policy = NamedPolicy("default", Policy()) if policy_file is None else read_policy(policy_file)
    if files:
        steered = policy.spec.execution.may_nominate
        with collector_paused():
            snapshot = read_snapshot(files, time.time())
            gc.freeze()
        made = plan_aloud(snapshot, policy.spec, History(), steered)
    else:
        from trimtab.cycle import Assignment, Cycle

        made = Cycle(options.connect(kubeconfig, context)).plan(Assignment(policy))
    click.echo(plan_table(made) if output == "table" else serialised(plan_document(made), output))
    gc.freeze()  # Or the exit would look everything over once more.


@trimtab.command()
@click.option(
    "--policy",
    "policy_file",
    metavar="FILE",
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


@trimtab.command()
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
@options.cluster
def operator(
    steer_address: Address | None,
    steer_service: Address | None,
    bind_host: str,
    http_port: int | None,
    watch_seconds: int,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Watch the cluster, and run a cycle of each RebalancePolicy when it is due."""
    from trimtab.controller.operator import Operator

    address = options.steering_address(steer_address, steer_service, bind_host)
    api, probes = options.connect(kubeconfig, context), http_port and Address(bind_host, http_port)
    Operator(api, address, watch_seconds, options.stop_on_signals()).run(probes or None)


@trimtab.command()
@click.option("--forget-back-offs", is_flag=True, help="Also let every workload be moved again.")
@click.option("--delete-lease", is_flag=True, help="Also delete the Lease, and the record on it.")
@click.option("--delete-policy", metavar="NAME", help="Also delete this RebalancePolicy.")
@options.cluster
def cleanup(
    forget_back_offs: bool,
    delete_lease: bool,
    delete_policy: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Undo what a crashed run left: gated and surged pods, taints, and its webhook."""
    from trimtab.cycle import Cycle
    from trimtab.kube.policy_store import PolicyStore

    api = options.connect(kubeconfig, context)
    left = Cycle(api, options.stop_on_signals()).clean_up(forget_back_offs, delete_lease)
    if delete_policy:
        PolicyStore(api).delete(delete_policy)
    webhook = "Removed the webhook." if left.webhook else "No webhook was found."
    click.echo(f"Released {counted(len(left.pods), 'gated pod')}. {webhook}")
    if left.surges or left.taints:
        click.echo(
            f"Ended {counted(left.surges, 'surge')}. Removed {counted(left.taints, 'taint')}."
        )


def main() -> None:
    logs.configure()
    # A snapshot is millions of objects that live to the end; looking them over often is wasted.
    gc.set_threshold(2_000_000)
    try:
        trimtab()
    except TrimtabError as error:
        log.error(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
