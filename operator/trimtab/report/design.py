"""A designed layout, or its conflict, as a table."""

from collections import Counter
from collections.abc import Iterator

from trimtab.model.snapshot import Snapshot
from trimtab.model.units import amount_text
from trimtab.planning.design import Design
from trimtab.report.text import columns


def design_lines(design: Design, snapshot: Snapshot) -> Iterator[str]:
    if design.conflict:
        yield "These demands cannot be met together. Without any one, the others listed can."
        for demand in design.conflict:
            wish = f"keeps {demand.survivors} after any one node fails"
            yield from columns([[demand.workload, wish if demand.survivors else "runs in full"]])
        return
    counts: dict[str, Counter[str]] = {}
    used: Counter[tuple[str, str]] = Counter()
    for pod in snapshot.pods:
        node = design.seats[pod.uid]
        counts.setdefault(pod.controller.name if pod.controller else pod.name, Counter())[node] += 1
        used.update({(node, resource): amount for resource, amount in pod.requests.items()})
    rows = ([name, *(on[node] for node in snapshot.nodes)] for name, on in counts.items())
    yield from columns([["WORKLOAD", *snapshot.nodes], *rows])
    yield ""
    uses = (
        [name, resource, amount_text(resource, used[name, resource]), amount_text(resource, size)]
        for name, node in snapshot.nodes.items()
        for resource, size in node.allocatable.items()
        if resource != "pods"
    )
    yield from columns([["NODE", "RESOURCE", "REQUESTED", "OF"], *uses])
