"""The `trimtab` command."""

import gc
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import click
import structlog

from trimtab.cli import logs
from trimtab.execution.planning import plan_aloud
from trimtab.kube.address import Address
from trimtab.kube.dumps import read_snapshot
from trimtab.kube.policies import read_policy
from trimtab.model.errors import InputError, TrimtabError
from trimtab.model.outcome import Ending
from trimtab.model.plan import Plan
from trimtab.model.policy import Policy
from trimtab.planning.history import History
from trimtab.report.data import outcome_document, plan_document, serialised
from trimtab.report.table import outcome_table, plan_table
from trimtab.report.text import counted

if TYPE_CHECKING:
    from trimtab.cycle import Cycle

Command = TypeVar("Command", bound=Callable[..., None])
log = structlog.get_logger()

_output = click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "yaml"]),
    default="table",
    show_default=True,
)


def _cluster_options(command: Command) -> Command:
    kubeconfig = click.option("--kubeconfig", metavar="FILE", help="As in kubectl.")
    return kubeconfig(click.option("--context", metavar="NAME", help="As in kubectl.")(command))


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
    "--policy", "policy_file", metavar="FILE", help="A RebalancePolicy. [default: spread]"
)
@_output
@_cluster_options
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
    policy = Policy() if policy_file is None else read_policy(policy_file)
    if files:
        steered = policy.execution.steering != "None"
        result = plan_aloud(read_snapshot(files, time.time()), policy, History(), steered)
    else:
        result = _cycle(kubeconfig, context).plan(policy)
    click.echo(
        plan_table(result) if output == "table" else serialised(plan_document(result), output)
    )


@trimtab.command()
@click.option(
    "--policy",
    "policy_file",
    metavar="FILE",
    required=True,
    help="A RebalancePolicy. Nothing is evicted unless its mode is Apply.",
)
@click.option(
    "--steer-address",
    type=Address.parse,
    metavar="HOST:PORT",
    help="Where this process listens and the API server reaches it, to steer replacements.",
)
@_output
@_cluster_options
def run(
    policy_file: str,
    steer_address: Address | None,
    output: str,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Plan, then evict wave by wave and verify each landing."""

    def show(plan: Plan) -> None:
        if output == "table":
            click.echo(f"{plan_table(plan)}\n")

    policy = read_policy(policy_file)
    outcome = _cycle(kubeconfig, context, graceful=True).run(policy, steer_address, show)
    table = output == "table"
    click.echo(outcome_table(outcome) if table else serialised(outcome_document(outcome), output))
    if outcome.ending is Ending.FAILED:
        raise TrimtabError(outcome.message)


@trimtab.command()
@click.option("--forget-back-offs", is_flag=True, help="Also let every workload be moved again.")
@_cluster_options
def cleanup(forget_back_offs: bool, kubeconfig: str | None, context: str | None) -> None:
    """Undo what a crashed run left: gated pods and its webhook."""
    left = _cycle(kubeconfig, context, graceful=True).clean_up(forget_back_offs)
    webhook = "Removed the webhook configuration." if left.webhook else "No webhook was left."
    click.echo(f"Released {counted(len(left.pods), 'gated pod')}. {webhook}")


def _cycle(kubeconfig: str | None, context: str | None, graceful: bool = False) -> "Cycle":
    # The Kubernetes client takes half a second to import, which planning from files is spared.
    from trimtab.cycle import Cycle
    from trimtab.kube.api import Api
    from trimtab.kube.kubeconfig import log_in

    api, received = Api(log_in(kubeconfig, context)), list[str]()

    def note(number: int, frame: object) -> None:
        received.append(f"interrupted by {signal.Signals(number).name}")

    for name in ("SIGTERM", "SIGINT", "SIGHUP") if graceful else ():
        # Windows has no SIGHUP, and nohup asks for it to be ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, note)
    return Cycle(api, lambda: received[0] if received else None)


def main() -> None:
    logs.configure()
    # A snapshot is millions of objects that live to the end; looking them over often is wasted.
    gc.set_threshold(200_000)
    try:
        trimtab()
    except TrimtabError as error:
        with suppress(OSError):
            log.error(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
