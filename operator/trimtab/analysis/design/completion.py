"""Has the planner's own search finish a large layout, as it would make room for Pending pods."""

from collections.abc import Iterator, Mapping

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import MakeRoomSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.selectors import Selector
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Extras
from trimtab.planning.constraints.types import DomainCount, Rank, SoftConstraint, by_key
from trimtab.planning.disruption.history import History
from trimtab.planning.goals.make_room import make_room
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.problem.definition import Problem
from trimtab.planning.search.driver import Search
from trimtab.scheduling.placement import Placement

MostInDomain = Mapping[str, Mapping[str, int]]
"""By workload and topology key."""


def completed(partial: Snapshot, most: MostInDomain, deadline: Deadline) -> dict[str, str] | None:
    """By uid, the node of each pod that is no DaemonSet's. None if some are left without one."""
    pods = [pod for pod in partial.pods if not pod.belongs_to_node]
    placed = {pod.uid: pod.node for pod in pods if pod.node}
    extras = Extras(waiting=[pod for pod in pods if not pod.node], filters_only=True)
    index = EquivalenceIndex(Placement(partial), Selector(), extras)
    goals = [
        ("survive", [Rank("domains", list(_survivors(index, most)))]),
        ("makeRoom", list(make_room(MakeRoomSettings(), index))),
    ]
    problem = Problem.assemble(index, goals, {}, dict.fromkeys(placed, 0), Policy(), History())
    # Nothing is evicted here, so the search need not go on to save moves.
    until_done = Deadline(deadline.remaining, interrupted=lambda: not any(search.state.score()))
    search: Search = Search(problem.unlimited(), until_done)
    search.descend()
    search.improve()
    return None if any(search.state.score()) else placed | targets_in(search.state)


def targets_in(state: Assignment) -> dict[str, str]:
    """By uid, the new node of each pod that moves or starts."""
    index, targets = state.problem.index, dict[str, str]()
    for group, deltas in state.deltas.items():
        leaving = (pod for node in deltas for pod in state.victims(group, node))
        uids = (pod.uid for pod in (*leaving, *index.groups[group].waiting))
        arriving = (index.nodes[n].name for n, count in deltas.items() for _ in range(count))
        targets.update(zip(uids, arriving, strict=False))
    return targets


def _survivors(index: EquivalenceIndex, most: MostInDomain) -> Iterator[SoftConstraint]:
    owned = (group for group in index.groups if group.sample.controller)
    for title, groups in by_key((group.title, group) for group in owned).items():
        for key, count in most.get(title, {}).items():
            weights = {group.id: 1 for group in groups}
            measure = DomainCount(weights, index.domains_open_to(groups, key), at_most=count)
            yield SoftConstraint.on_all(measure, title, f"at most {count}")
