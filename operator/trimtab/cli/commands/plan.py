"""`trimtab plan`."""

import re
from collections.abc import Callable

import click

from trimtab.api import plan_under
from trimtab.cli import options
from trimtab.cli.measuring import with_prometheus
from trimtab.cli.next_steps import after_plan
from trimtab.cli.printing import PLAN_FORMS, policy_notes, print_plan
from trimtab.cli.source import Source, with_source
from trimtab.model.results.what_if import WhatIf


def _counted(
    example: str, most: int, default: int | None = None
) -> Callable[[str], tuple[str, int]]:
    def parse(text: str) -> tuple[str, int]:
        name, equals, number = text.partition("=")
        if not equals and default:
            return name, default
        if not (re.fullmatch("[0-9]{1,9}", number) and int(number) <= most):
            raise ValueError(f"{text!r} is not like {example}, with a number up to {most:,}")
        return name, int(number)

    return parse


@options.command_with_examples(
    "trimtab plan",
    "trimtab plan -f dump.json --policy policy.yaml -o html > plan.html",
    "trimtab plan --lose-zone eu-west-1a --check",
    "trimtab plan --add-nodes node-a=2 --scale deployment/web=12",
)
@with_prometheus
@with_source
@options.output_in(*PLAN_FORMS)
@click.option(
    "--add-nodes",
    type=_counted("node-a=2", 5_000, default=1),
    multiple=True,
    metavar="NODE[=COUNT]",
    help="What if there were more nodes like this one? Repeatable, as are the next three.",
)
@click.option("--lose-node", multiple=True, metavar="NODE", help="What if this node were lost?")
@click.option("--lose-zone", multiple=True, metavar="ZONE", help="What if this zone were lost?")
@click.option(
    "--scale",
    type=_counted("deployment/web=5", 20_000),
    multiple=True,
    metavar="[NAMESPACE/]KIND/NAME=REPLICAS",
    help="What if this workload were scaled?",
)
@click.option(
    "--right-size",
    is_flag=True,
    help="What if workloads had the requests of trimtab size? Shows what pack would then free.",
)
@options.check
@options.lines
def plan(
    source: Source,
    output: str,
    add_nodes: tuple[tuple[str, int], ...],
    lose_node: tuple[str, ...],
    lose_zone: tuple[str, ...],
    scale: tuple[tuple[str, int], ...],
    right_size: bool,
    check: bool,
    lines: int | None,
) -> None:
    """Show what would be moved, and change nothing.

    -f takes the output of kubectl get -o yaml|json, of cluster-info dump or of trimtab snapshot, a
    support bundle, or a must-gather.
    """
    what_if = WhatIf(add_nodes, lose_node, lose_zone, scale, right_size)
    made, snapshot = plan_under(source.policy, *source.read(for_sizing=right_size), what_if)
    print_plan(made, snapshot, output, policy_notes(source.choice), after_plan(made, source), lines)
    if check and made.finds_fault:
        raise click.exceptions.Exit(options.SOMETHING_TO_MEND)
