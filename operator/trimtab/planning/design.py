"""Seats pods that have no node yet, or finds demands that cannot be met together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from trimtab.model.errors import TrimtabError
from trimtab.model.goals import GoalEntry, SurviveSettings
from trimtab.model.policy import Policy
from trimtab.model.snapshot import Snapshot
from trimtab.model.units import seconds
from trimtab.planning.bounds import Rank
from trimtab.planning.census import Census, Extras
from trimtab.planning.deadline import Deadline
from trimtab.planning.formulation import Formulation
from trimtab.planning.goals import goals_of
from trimtab.planning.history import History
from trimtab.planning.layout import Layout
from trimtab.planning.problem import Problem
from trimtab.planning.search import Search
from trimtab.scheduling.filters import filter_for
from trimtab.scheduling.placement import Placement

_BRANCHES = 100_000


@dataclass(frozen=True)
class Demand:
    """All of a workload's replicas run or, with `survivors`, so many outlast any one node."""

    workload: str
    survivors: int = 0


@dataclass(frozen=True)
class Design:
    seats: Mapping[str, str]
    """The node of each pod, by uid."""
    conflict: Sequence[Demand] = ()
    """Without any one of these, the rest could be met."""


def design(snapshot: Snapshot, demands: Sequence[Demand], policy: Policy) -> Design:
    deadline = Deadline(seconds(policy.limits.max_planning_time))
    scope, extras = policy.scope.node_selector.selector(), Extras(waiting=snapshot.pods)
    census = Census(Placement(snapshot), scope, extras)
    layout = Layout(Problem.assemble(census, [("", [Rank("", [])])], {}, {}, policy, History()))
    if (seats := _solve(layout, demands, deadline)) is not None:
        seats = _improved(snapshot.after(seats), policy, deadline)
        _check(snapshot, seats)
        return Design(seats)
    needed = list(demands)
    for demand in reversed(demands):
        if _solve(layout, rest := [d for d in needed if d != demand], deadline) is None:
            needed = rest
    return Design({}, needed)


def _solve(layout: Layout, demands: Sequence[Demand], deadline: Deadline) -> dict[str, str] | None:
    census = layout.problem.census
    model = Formulation(layout, dict.fromkeys(layout.deltas, range(len(census.nodes))), ())
    members = {workload.key: groups for workload, groups in census.workloads.items()}
    for demand in demands:
        groups = members[demand.workload]
        cells = [cell for group in groups for cell in model.net[group.index].items()]
        everywhere = {variable: 1 for _, terms in cells for variable in terms}
        if not demand.survivors:
            model.program.require(everywhere, at_least=sum(group.size for group in groups))
            continue
        for node in range(len(census.nodes)):
            elsewhere = {v: 1 for other, terms in cells if other != node for v in terms}
            model.program.require(elsewhere, at_least=demand.survivors)
    solution = model.program.minimise({}, 0, _BRANCHES, deadline)
    if solution.values is None:
        if solution.bound == math.inf:
            return None
        raise TrimtabError("the search ended with neither a layout nor a proved conflict")
    unseated = [iter(group.waiting) for group in census.groups]
    return {
        next(unseated[group]).uid: census.nodes[node].name
        for (group, node), count in model.changes(solution.values).items()
        for _ in range(count)
    }


def _check(snapshot: Snapshot, seats: Mapping[str, str]) -> None:
    placement = Placement(snapshot)
    for pod in snapshot.pods:
        if pod.uid in seats:
            if fault := filter_for(pod, placement)(snapshot.nodes[seats[pod.uid]]):
                raise TrimtabError(f"the layout failed its own check: {pod.key}: {fault}")
            placement.add(replace(pod, node=seats[pod.uid]))


def _improved(snapshot: Snapshot, policy: Policy, deadline: Deadline) -> dict[str, str]:
    """By the planner's own search, with every pod free to move and the minimums ranked first."""
    minimums = GoalEntry(survive=SurviveSettings(min_survivors=0))
    ranked = replace(policy, goals=(minimums, *policy.goals))
    census = Census(Placement(snapshot), policy.scope.node_selector.selector(), Extras())
    seats = {pod.uid: pod.node for pod in snapshot.pods}
    goals, prices = list(goals_of(ranked, census)), dict.fromkeys(seats, 0)
    problem = Problem.assemble(census, goals, {}, prices, ranked, History())
    search = Search(problem.unlimited(), deadline)
    search.descend()
    search.improve()
    for group, deltas in search.layout.deltas.items():
        leaving = (pod.uid for node in deltas for pod in search.layout.victims(group, node))
        targets = (census.nodes[n].name for n, count in deltas.items() for _ in range(count))
        seats.update(zip(leaving, targets, strict=True))
    return seats
