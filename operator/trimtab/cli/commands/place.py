"""`trimtab place`."""

import time

import click

from trimtab.analysis.design.designer import design
from trimtab.analysis.design.inputs import design_input_of
from trimtab.cli import options
from trimtab.cli.printing import PLAN_FORMS, print_as
from trimtab.cli.source import Source, with_source
from trimtab.cli.typed import same_command
from trimtab.kube.files.design_inputs import DesignInputReader
from trimtab.logs import log
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.design import Design
from trimtab.report.design import design_document, design_overview, design_tables, design_text
from trimtab.report.design_manifests import manifests_text
from trimtab.report.page import tables_page
from trimtab.report.screen import Next


@options.command_with_examples(
    "trimtab place -f nodes.yaml -f deployments/",
    "trimtab place -f nodes.yaml -f deployments/ -o manifests > layout.yaml",
    "trimtab place -f examples/machines.yaml   # for the live cluster's workloads",
)
@with_source
@options.output_in(*PLAN_FORMS, "manifests")
@options.lines
def place(source: Source, output: str, lines: int | None) -> None:
    """Design a layout, or the cheapest fleet, for a new cluster.

    -f also takes manifests and short lists. If they hold no workload, those of the live cluster are
    placed. Exits with 3 if the demands cannot be met.
    """
    given = DesignInputReader(source.files)
    policy = source.policy_or_that_of(lambda: given.header).spec
    cluster = own = Snapshot.of(given.objects, 0)
    if not (own.owners or own.pods):
        from trimtab.kube.live.cluster import LiveCluster

        cluster = LiveCluster(options.connect(source.kubeconfig, source.context)).snapshot()
    nodes = list((own.nodes or cluster.nodes).values())
    made = design(design_input_of(cluster, nodes, given.machines, given.zones), policy)
    if made.conflict and output == "manifests":
        overview = design_overview(made)
        log.error(f"{overview.title} {overview.action[0]}")
    else:
        print_as(
            output,
            lambda: design_document(made),
            table=lambda: design_text(made, _next(made, has_manifests=cluster is own), lines),
            html=lambda: tables_page(
                design_overview(made),
                design_tables(made),
                design_text(made, lines=None),
                time.time(),
            ),
            manifests=lambda: manifests_text(made, given.manifests()),
        )
    if made.conflict:
        raise click.exceptions.Exit(options.SOMETHING_TO_MEND)


def _next(made: Design, has_manifests: bool) -> Next:
    if made.conflict:
        return Next("design again once you have made a change", [same_command()])
    if has_manifests and not any(title.split("/")[1] in ("Job", "Pod") for title in made.pods):
        return Next("write the layout out", [same_command("-o", "manifests", to="layout.yaml")])
    return Next("get this as a page", [same_command("-o", "html", to="design.html")])
