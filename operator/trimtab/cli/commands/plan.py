"""`trimtab plan`."""

import gc

import click

from trimtab.cli import options
from trimtab.cli.printing import PLAN_FORMS, print_plan
from trimtab.cli.source import Source, with_source
from trimtab.execution.planning import plan_aloud


@click.command(
    epilog=options.examples("trimtab plan", "trimtab plan -f dump.json --policy policy.yaml")
)
@with_source
@options.output_in(*PLAN_FORMS)
def plan(source: Source, output: str) -> None:
    """Show what would be moved, and change nothing."""
    policy, (snapshot, history) = source.policy.spec, source.read()
    print_plan(
        plan_aloud(snapshot, policy, history, policy.execution.may_nominate), snapshot, output
    )
    gc.freeze()  # Or the exit would look everything over once more.
