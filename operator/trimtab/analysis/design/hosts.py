"""What a node of a design has left for the workloads."""

from collections import Counter
from collections.abc import Iterable

from msgspec import structs

from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.results.design import Ceiling, Demand, DesignInput
from trimtab.scheduling.nodes import node_objection


def daemons_on(node: Node, inputs: DesignInput) -> list[Pod]:
    admitted = (pod for pod in inputs.daemons if not node_objection(pod.rules.node, node))
    return [structs.replace(pod, uid=f"{pod.uid}/{node.name}", node=node.name) for pod in admitted]


def room_on(node: Node, inputs: DesignInput, demands: Iterable[Demand]) -> Counter[str]:
    """What the DaemonSets leave. It is below 0 where they do not fit."""
    room = Counter(capped(node, demands).allocatable)
    for pod in daemons_on(node, inputs):
        room.subtract(pod.footprint)
    return room


def capped(node: Node, demands: Iterable[Demand]) -> Node:
    """A ceiling is a smaller node."""
    sizes = dict(node.allocatable)
    for each in demands:
        if isinstance(each, Ceiling) and (size := node.allocatable.get(each.resource)):
            sizes[each.resource] = min(sizes[each.resource], size * each.percent // 100)
    return structs.replace(node, allocatable=sizes)
