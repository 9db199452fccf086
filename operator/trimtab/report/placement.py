"""Where each pod is and how full each node is, before a plan and after it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from trimtab.model import names
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Plan, targets_of
from trimtab.model.units import amount_number
from trimtab.report.data import Document

_ALWAYS_SHOWN = ("cpu", "memory")


def placement_document(plan: Plan, snapshot: Snapshot) -> Document:
    """Pods are many, so they are listed by workload, and each is a row: name, the number of its
    node, and unless it stays, the number of its next node and its fate. -1 is no node."""
    fates = {move.pod.uid: "displaced" if move.displaces else "moves" for move in plan.moves}
    fates |= {start.pod.uid: "starts" for wave in plan.waves for start in wave.starts}
    finished = (*snapshot.failed, *(pod for pod in snapshot.succeeded if pod.uid in fates))
    fates |= {pod.uid: "failed" for pod in finished}
    targets = targets_of(plan.waves)
    numbers = {name: number for number, name in enumerate(snapshot.nodes)}
    rows: dict[tuple[str, str], list[tuple[object, ...]]] = defaultdict(list)
    for pod in (*snapshot.pods, *finished):
        if pod.node and pod.node not in numbers:  # The dump lacks its node, so it does not count.
            continue
        row: tuple[object, ...] = pod.name, numbers.get(pod.node, -1)
        if pod.uid in fates:
            row += numbers.get(targets.get(pod.uid, pod.node), -1), fates[pod.uid]
        rows[snapshot.title_of(pod), pod.namespace].append(row)
    before, after = (requested_by_node(each.pods) for each in (snapshot, snapshot.after(targets)))
    offered = {name for node in snapshot.nodes.values() for name in node.allocatable}
    asked = {name for each in (*before.values(), *after.values()) for name in +each}
    resources = [*_ALWAYS_SHOWN, *sorted((offered & asked).difference(_ALWAYS_SHOWN))]
    nodes = [
        {
            "name": node.name,
            "zone": node.topology(names.ZONE) or "",
            "marks": list(_marks(node)),
            "room": _amounts(node.allocatable, resources),
            "before": _amounts(before[node.name], resources),
            "after": _amounts(after[node.name], resources),
        }
        for node in snapshot.nodes.values()
    ]
    return {"resources": resources, "nodes": nodes, "pods": [(*k, own) for k, own in rows.items()]}


def requested_by_node(pods: Iterable[Pod]) -> dict[str, Counter[str]]:
    by_node: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in pods:
        by_node[pod.node].update(pod.footprint)
    return by_node


def _amounts(amounts: Mapping[str, int], resources: Sequence[str]) -> list[float]:
    return [amount_number(name, amounts.get(name, 0)) for name in resources]


def _marks(node: Node) -> Iterator[str]:
    if not node.ready:
        yield "not Ready"
    if node.draining:
        yield "cordoned" if node.cordoned else "draining"
    yield from map(str, node.taints)
