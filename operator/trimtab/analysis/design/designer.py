"""From workloads and nodes to a design."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from math import comb

from msgspec import structs

from trimtab.analysis.design.completion import targets_in
from trimtab.analysis.design.feasibility import FeasibilityCheck, Targets
from trimtab.analysis.design.fleets import FleetSearch
from trimtab.analysis.design.hosts import room_on
from trimtab.analysis.design.inputs import MOST_NODES, demands_of
from trimtab.analysis.design.remedies import remedies_for
from trimtab.analysis.design.shortages import Counting, Shortage
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.crd.goals import BalanceSettings, GoalEntry, SurviveSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.errors import InputError, TrimtabError
from trimtab.model.results.design import Ceiling, Demand, Design, DesignInput, Runs, Survives
from trimtab.model.selectors import Selector
from trimtab.model.units import amount_words, seconds
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Extras
from trimtab.planning.disruption.history import History
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.problem.definition import WHOLE_CELLS, Problem
from trimtab.planning.problem.goal import goals_of
from trimtab.planning.search.driver import Search
from trimtab.scheduling.placement import Placement

_SUBSETS_TRIED = 3_000

Feasibility = Callable[[Sequence[Demand]], bool | None]
"""Whether the demands can be met, or None where it cannot tell."""


def design(inputs: DesignInput, policy: Policy) -> Design:
    deadline = Deadline(seconds(policy.limits.max_planning_time))
    demands = demands_of(inputs, policy)

    for node in inputs.nodes:
        for resource in -room_on(node, inputs, ()):
            raise InputError(f"the DaemonSets ask for more {resource} than node {node.name} has")

    with deadline.share(0.75) as first:
        if inputs.machines:
            fleet, nodes, targets = FleetSearch(inputs, demands, first).search() or (None, [], None)
        else:
            fleet, nodes = None, list(inputs.nodes)
            targets = FeasibilityCheck(inputs, nodes, demands).targets(first)
    if targets is None:
        return _conflict(inputs, demands, deadline)
    return replace(_polished(inputs, nodes, targets, demands, policy, deadline), fleet=fleet)


def _possible(inputs: DesignInput, demands: Sequence[Demand], deadline: Deadline) -> bool | None:
    if inputs.machines:
        counts, bound = FleetSearch(inputs, demands, deadline).proposal()
        return True if counts else False if bound == math.inf else None
    check = FeasibilityCheck(inputs, inputs.nodes, demands)
    return True if check.targets(deadline) is not None else False if check.impossible else None


def _works(inputs: DesignInput, demands: Sequence[Demand], deadline: Deadline) -> bool | None:
    """A fleet that is only proposed has no layout yet."""
    if inputs.machines:
        return FleetSearch(inputs, demands, deadline).search() is not None
    return _possible(inputs, demands, deadline)


def _conflict(inputs: DesignInput, demands: Sequence[Demand], deadline: Deadline) -> Design:
    def weight(demand: Demand) -> int:
        """Small workloads are dropped first, which leaves few large ones."""
        pods = inputs.workloads[demand.workload] if isinstance(demand, Runs) else ()
        return sum(pod.requests.get("cpu", 0) + 1 for pod in pods)

    is_large = len(inputs.workloads) * len(inputs.nodes) > WHOLE_CELLS
    in_all = _shortage(inputs, demands)
    if shortage := in_all if is_large else None:
        conflict, smallest = list(shortage.demands), False
    elif not is_large and _possible(inputs, demands, deadline) is False:
        with deadline.share(0.6) as part:
            possible = partial(_possible, inputs, deadline=part)
            conflict, smallest = smallest_conflict(sorted(demands, key=weight), possible, part)
    else:
        found = remedies_for(inputs, demands, (), "", _works, deadline)
        way_out = f"{found[0].text} to have one" if found else "Raise limits.maxPlanningTime"
        raise TrimtabError(f"no layout was found, and none was proved impossible. {way_out}")
    shortage = shortage or _shortage(inputs, conflict) or _in_pieces(inputs, conflict)
    if in_all and in_all.resource == shortage.resource and in_all.cause != shortage.cause:
        shortage = shortage._replace(cause=f"{shortage.cause} (for all workloads, {in_all.cause})")
    order = {demand: place for place, demand in enumerate(demands)}
    conflict.sort(key=order.__getitem__)
    remedies = remedies_for(inputs, demands, conflict, shortage.resource, _works, deadline)
    return Design(
        inputs, conflict=conflict, smallest=smallest, cause=shortage.cause, remedies=remedies
    )


def _shortage(inputs: DesignInput, demands: Sequence[Demand]) -> Shortage | None:
    if not inputs.machines:
        return Counting(inputs, inputs.nodes, demands).shortage()
    # As many of each machine as the pods could fill, so that only a lasting cause shows.
    pods = sum(each.replicas for each in demands if isinstance(each, Runs))
    count = min(MOST_NODES, max(pods, 1) * max(1, len(inputs.zones)))
    nodes = FleetSearch(inputs, demands, Deadline(0)).nodes_of([count] * len(inputs.machines))
    return Counting(inputs, nodes, demands).shortage()


def _in_pieces(inputs: DesignInput, conflict: Sequence[Demand]) -> Shortage:
    """The solver has proved what no count shows. The scarcest resource is the likely one."""
    pods = [p for e in conflict if isinstance(e, Runs) for p in inputs.workloads[e.workload]]
    rooms = [room_on(node, inputs, conflict) for node in inputs.nodes]
    asked = sorted({"pods"}.union(*(pod.requests for pod in pods)))
    totals = {r: (sum(p.asks(r) for p in pods), sum(room[r] for room in rooms)) for r in asked}
    if inputs.machines:
        return Shortage(
            f"no fleet of up to {MOST_NODES:,} of these machines suits their rules", conflict
        )
    resource = max(totals, key=lambda name: totals[name][0] / max(1, totals[name][1]))
    wanted, there = (amount_words(resource, amount) for amount in totals[resource])
    cause = f"{wanted} wanted and {there.split()[0]} there, but their sizes and rules fit no layout"
    return Shortage(cause, conflict, resource)


def _polished(
    inputs: DesignInput,
    nodes: Sequence[Node],
    targets: Targets,
    demands: Sequence[Demand],
    policy: Policy,
    deadline: Deadline,
) -> Design:
    """By the planner's own search, with every pod free to move and the demands ranked first."""
    check = FeasibilityCheck(inputs, nodes, demands)
    by_name = {node.name: node for node in sorted(nodes, key=lambda node: node.name)}
    snapshot = replace(check.snapshot, nodes=by_name)
    survive = policy.listed(SurviveSettings)
    if not survive and any(isinstance(each, Survives) for each in demands):
        survive = [SurviveSettings(min_survivors=0)]
    goals = [GoalEntry(survive=each) for each in survive]
    ceilings = (each for each in demands if isinstance(each, Ceiling))
    goals += (GoalEntry(balance=BalanceSettings({c.resource: c.percent})) for c in ceilings)
    ranked = structs.replace(policy, goals=(*goals, *policy.goals))
    extras = Extras(opened=() if any(g.pack for g in policy.goals) else None, filters_only=True)
    index = EquivalenceIndex(Placement(snapshot.after(targets)), Selector(), extras)
    prices = dict.fromkeys(targets, 0)
    problem = Problem.assemble(index, list(goals_of(ranked, index)), {}, prices, ranked, History())
    search = Search(problem.unlimited(), deadline)
    search.descend()
    search.improve()
    better = {**targets, **targets_in(search.state)}
    pods: dict[str, list[Pod]] = defaultdict(list)
    for pod in snapshot.after(better if check.allows(better) else targets).pods:
        pods[pod.controller.uid if pod.controller else pod.key].append(pod)
    return Design(inputs, nodes, {title: pods[title] for title in (*inputs.workloads, *pods)})


def smallest_conflict(
    demands: Sequence[Demand], possible: Feasibility, deadline: Deadline
) -> tuple[list[Demand], bool]:
    """Demands are dropped in the order given. Also says whether fewer are ruled out."""
    needed, step, certain = list(demands), len(demands), True
    while step and not deadline.passed():
        step, place = step // 2, 0
        while place < len(needed) and step and not deadline.passed():
            if possible(rest := needed[:place] + needed[place + step :]) is False:
                needed = rest
            else:
                place += step
    tried = 0
    for size in range(1, len(needed)):
        if (tried := tried + comb(len(demands), size)) > _SUBSETS_TRIED:
            return needed, False
        for subset in filter(_is_complete, combinations(demands, size)):
            if deadline.passed():
                return needed, False
            if (verdict := possible(subset)) is False:
                return list(subset), certain
            certain &= verdict is not None
    return needed, certain


def _is_complete(demands: Sequence[Demand]) -> bool:
    running = {each.workload for each in demands if isinstance(each, Runs)}
    return all(each.workload in running for each in demands if isinstance(each, Survives))
