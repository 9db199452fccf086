"""Some nodes are cordoned and emptied, and no drain stays stuck unnoticed."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import DrainSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.results.plan import Plan
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Role
from trimtab.planning.constraints.types import PlacementCost, Rank, SoftConstraint, by_key
from trimtab.planning.disruption.history import History
from trimtab.planning.goals.drain.cordons import Cordoning
from trimtab.planning.goals.drain.stuck import STUCK, stuck_pods, with_stuck_drains
from trimtab.planning.problem.goal import Goal, Inputs, PolicyPlanner


def drain(settings: DrainSettings, index: EquivalenceIndex) -> Iterator[Rank]:
    drained = {node.name for node in index.nodes if node.drain == "Now"}
    yield Rank("pods", _off(drained, lambda _: True, "{} is being drained", index))
    if settings.free_stuck:
        stuck = {pod.uid: pod.node for pod in stuck_pods(index.snapshot)}
        groups = {index.group_of[uid].id for uid in stuck}
        why = "its budget holds up the drain of {}"
        yield Rank(STUCK, _off(set(stuck.values()), groups.__contains__, why, index))


def _off(
    nodes: set[str], counts: Callable[[int], bool], why: str, index: EquivalenceIndex
) -> list[SoftConstraint]:
    charges = np.array([node.name in nodes for node in index.nodes], np.int64)
    groups = (*index.running, *(g for g in index.groups if g.role is Role.DISPLACEABLE))
    there = (g for g in groups if counts(g.id) and any(map(charges.item, g.pods)))

    def reason(pod: Pod) -> str:
        return why.format(pod.node)

    return [
        SoftConstraint.on_all(
            PlacementCost(dict.fromkeys(own, 1), charges, reason), title, "off drained nodes"
        )
        for title, own in by_key((group.title, group.id) for group in there).items()
    ]


def _view(snapshot: Snapshot, policy: Policy) -> Snapshot:
    (settings,) = policy.listed(DrainSettings)
    named, selector = set(settings.nodes), settings.node_selector.selector()
    scope = policy.scope.node_selector.selector()

    def marked(node: Node) -> Node:
        selected = node.name in named or (selector.requirements and selector.matches(node.labels))
        if not (selected and scope.matches(node.labels)):
            return node
        return structs.replace(node, drain="Now" if node.cordoned else "Later")

    return replace(snapshot, nodes={name: marked(node) for name, node in snapshot.nodes.items()})


def _prepare(settings: DrainSettings, inputs: Inputs) -> None:
    # Left to itself, the scheduler would keep the replacements apart too.
    inputs.extras = replace(inputs.extras, keep_apart=_needs_room(inputs.placement.snapshot))


def _needs_room(snapshot: Snapshot) -> bool:
    return any(node.drain == "Now" for node in snapshot.nodes.values())


def _cordon(snapshot: Snapshot, policy: Policy, history: History, planner: PolicyPlanner) -> Plan:
    plan = Cordoning(snapshot, policy, history, planner).plan()
    (settings,) = policy.listed(DrainSettings)
    return plan if settings.free_stuck else with_stuck_drains(plan, snapshot)


GOAL = Goal(drain, _prepare, view=_view, cordon=_cordon, needs_room=_needs_room)
