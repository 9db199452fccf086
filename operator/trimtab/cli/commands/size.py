"""`trimtab size`."""

from dataclasses import replace

import click

from trimtab.analysis.lookup import find
from trimtab.analysis.sizing.workloads import sizing_of
from trimtab.cli import options
from trimtab.cli.measuring import with_prometheus
from trimtab.cli.printing import PLAN_FORMS, print_as
from trimtab.cli.source import Source, dump_files
from trimtab.cli.typed import measuring_flags, same_command
from trimtab.kube.files.policy_choice import Choice
from trimtab.kube.use.settings import PrometheusSettings
from trimtab.logs import log
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload
from trimtab.model.errors import InputError
from trimtab.model.results.sizing import Sizing
from trimtab.model.suggestions import suggestion
from trimtab.report.page import tables_page
from trimtab.report.screen import Next, command
from trimtab.report.sizing import (
    patches_text,
    sizing_document,
    sizing_overview,
    sizing_tables,
    sizing_text,
)


@options.command_with_examples(
    "trimtab size --prometheus http://localhost:9090",
    "trimtab size deployment/orders -n shop -f snapshot.json -o patch",
)
@click.argument("subject", metavar="[KIND/NAME]", required=False)
@options.namespace
@dump_files
@options.output_in(*PLAN_FORMS, "patch")
@options.lines
@options.cluster
@with_prometheus
def size(
    subject: str | None,
    namespace: str | None,
    files: tuple[str, ...],
    output: str,
    lines: int | None,
    kubeconfig: str | None,
    context: str | None,
    prometheus: PrometheusSettings | None,
) -> None:
    """Recommend requests from measured use."""
    source = Source(files, None, kubeconfig, context, prometheus=prometheus)
    snapshot, _ = source.read(Choice(), for_sizing=True)
    sizing = _narrowed(sizing_of(snapshot), snapshot, subject, namespace)
    if output == "patch":
        if left := sum(each.changes and not each.patched for each in sizing.recommendations):
            log.warning(f"{left:,} of the changes have no patch; -o table says where to make them")
        click.echo(patches_text(sizing), nl=False)
        return
    flags = [*source.cluster_flags, *measuring_flags()]
    then = Next("see what a plan would gain as things are", [command("advise", *flags)])
    if any(each.changes for each in sizing.recommendations):
        steps = (
            command("plan", *flags, "--right-size"),
            same_command("-o", "patch", to="patches.yaml"),
        )
        then = Next("see the nodes that this frees, and get the patches", steps)
    print_as(
        output,
        lambda: sizing_document(sizing),
        table=lambda: sizing_text(sizing, lines is None or bool(subject), then),
        html=lambda: tables_page(
            sizing_overview(sizing),
            sizing_tables(sizing, True),
            sizing_text(sizing, True),
            snapshot.now,
        ),
    )


def _narrowed(
    sizing: Sizing, snapshot: Snapshot, subject: str | None, namespace: str | None
) -> Sizing:
    kept = {key for key, w in snapshot.workloads.items() if namespace in (None, w.namespace)}
    if subject is not None:
        if not isinstance(workload := find(subject, snapshot, namespace), Workload):
            raise InputError(f"{subject} is no workload, as deployment/web would be")
        kept = {workload.key}
    elif namespace is not None and namespace not in snapshot.occupied:
        hint = suggestion(namespace, sorted(snapshot.occupied))
        raise InputError(f"no pod is in namespace {namespace!r:.80}{hint}")
    return replace(
        sizing,
        recommendations=[each for each in sizing.recommendations if each.workload in kept],
        unsized=[each for each in sizing.unsized if each.workload in kept],
    )
