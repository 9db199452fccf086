"""`trimtab drain`."""

from typing import get_args

import click

from trimtab.analysis.drain.request import DrainRequest
from trimtab.cli import options
from trimtab.cli.printing import PLAN_FORMS
from trimtab.cli.source import Source, with_source
from trimtab.kube.descheduler.selectors import label_selector
from trimtab.kube.webhooks.address import Address
from trimtab.model.crd.goals import LiftableToDrain
from trimtab.model.crd.label_selector import LabelSelector
from trimtab.model.crd.policy import Surge
from trimtab.model.errors import InputError
from trimtab.model.units import seconds


@options.command_with_examples(
    "trimtab drain -l pool=old --dry-run",
    "trimtab drain -l pool=old --steer-address 10.0.0.5:8443",
    "trimtab drain node-a node-b --delete-emptydir-data --wait --timeout 2h",
    "trimtab drain -l pool=old --undo",
)
@click.argument("nodes", metavar="[NODE]...", nargs=-1)
@click.option("-l", "--selector", help="Also the nodes with these labels, as in kubectl.")
@click.option(
    "--dry-run", is_flag=True, help="Only show the plan. Exit with 1 if it cannot finish."
)
@click.option("--force", is_flag=True, help="Evict pods that have no controller. They are lost.")
@click.option(
    "--delete-emptydir-data", is_flag=True, help="Move pods with local volumes, and discard those."
)
@click.option(
    "--allow",
    type=click.Choice(get_args(LiftableToDrain)),
    multiple=True,
    metavar="PROTECTION",
    help="Lift a protection on these nodes, such as Job or SingleReplica. Repeatable.",
)
@click.option("--leave", is_flag=True, help="Leave the pods that cannot move, and drain the rest.")
@click.option("--wait", is_flag=True, help="Drain the rest, and wait for such pods to go.")
@click.option(
    "--timeout",
    type=seconds,
    default="0s",
    metavar="DURATION",
    help="Start no more moves after so long, and fail. [default: never]",
)
@click.option(
    "--surge",
    type=click.Choice(get_args(Surge)),
    default="WhenNeeded",
    show_default=True,
    help="For which Deployments the replacement is Ready before the old pod goes.",
)
@click.option("--ignore-rules", is_flag=True, help="Disregard the teams' RebalanceRules.")
@click.option("--ignore-daemonsets", is_flag=True, expose_value=False, help="It always does.")
@click.option(
    "--undo", is_flag=True, help="Uncordon those of the nodes that this command cordoned."
)
@options.steering
@options.output_in(*PLAN_FORMS)
@options.lines
@with_source
def drain(
    nodes: tuple[str, ...],
    selector: str | None,
    dry_run: bool,
    force: bool,
    delete_emptydir_data: bool,
    allow: tuple[LiftableToDrain, ...],
    leave: bool,
    wait: bool,
    timeout: float,
    surge: Surge,
    ignore_rules: bool,
    undo: bool,
    steer_address: Address | None,
    steer_service: Address | None,
    bind_host: str,
    output: str,
    lines: int | None,
    source: Source,
) -> None:
    """Empty nodes with no outage, or say why that cannot be done.

    Of the policy it takes the protections and what it knows of other software.
    """
    from trimtab.cli import drains

    if not nodes and selector is None:
        raise InputError("name the nodes to drain, or select them with -l")
    if leave and wait:
        raise InputError("give --leave or --wait, not both")
    if undo and (dry_run or output != "table"):
        raise InputError("--undo takes neither --dry-run nor -o")
    if not dry_run and (source.files or output == "html"):
        raise InputError(f"{'-f' if source.files else '-o html'} needs --dry-run")
    address = options.steering_address(steer_address, steer_service, bind_host)
    labels = LabelSelector() if selector is None else label_selector(selector, "--selector")
    named = tuple(name.removeprefix("node/").removeprefix("nodes/") for name in nodes)
    lifted: tuple[LiftableToDrain, ...] = (
        (*allow, "LocalStorage") if delete_emptydir_data else allow
    )
    request = DrainRequest(named, labels, lifted, force, leave, wait, surge, ignore_rules)
    if dry_run:
        drains.try_out(request, source, output, lines)
    elif undo:
        drains.undo(request, source)
    else:
        drains.carry_out(request, source, address, timeout, output, lines)
