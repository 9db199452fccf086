"""A designed layout, or its conflict, for people and for programs."""

from collections import Counter
from collections.abc import Iterator

from trimtab.model.snapshot import Snapshot
from trimtab.model.units import amount_number, amount_text
from trimtab.planning.design import Design
from trimtab.report.data import Document
from trimtab.report.text import columns


def design_lines(design: Design, snapshot: Snapshot) -> Iterator[str]:
    if design.conflict:
        yield "These demands cannot be met together. Without any one, the others listed can."
        for demand in design.conflict:
            wish = f"keeps {demand.survivors} after any one node fails"
            yield from columns([[demand.workload, wish if demand.survivors else "runs in full"]])
        return
    counts, used = _tallies(design, snapshot)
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


def design_document(design: Design, snapshot: Snapshot) -> Document:
    if design.conflict:
        demands = [
            {"workload": d.workload, "minSurvivors": d.survivors or None} for d in design.conflict
        ]
        return {"feasible": False, "conflict": demands}
    counts, used = _tallies(design, snapshot)
    return {
        "feasible": True,
        "workloads": [
            {"name": name, "nodes": dict(sorted(on.items()))} for name, on in counts.items()
        ],
        "nodes": [
            {
                "name": name,
                "requested": {
                    r: amount_number(r, used[name, r]) for r in node.allocatable if r != "pods"
                },
            }
            for name, node in snapshot.nodes.items()
        ],
    }


def _tallies(
    design: Design, snapshot: Snapshot
) -> tuple[dict[str, Counter[str]], Counter[tuple[str, str]]]:
    """Pods by workload and node, and requests by node and resource."""
    counts: dict[str, Counter[str]] = {}
    used: Counter[tuple[str, str]] = Counter()
    for pod in snapshot.pods:
        node = design.seats[pod.uid]
        counts.setdefault(pod.controller.name if pod.controller else pod.name, Counter())[node] += 1
        used.update({(node, resource): amount for resource, amount in pod.requests.items()})
    return counts, used
