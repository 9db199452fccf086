"""What each goal is not content with, before a plan and after it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial, singledispatch

import numpy as np

from trimtab.model import names
from trimtab.model.cluster.objects import Pod
from trimtab.model.results.plan import Finding
from trimtab.model.suggestions import some_of
from trimtab.planning.constraints.domain_counts import DomainCountEvaluator
from trimtab.planning.constraints.evaluator import Evaluator
from trimtab.planning.constraints.evaluators import (
    AffinityEvaluator,
    PairConflictEvaluator,
    PlacementCostEvaluator,
    ResourceRangeEvaluator,
)
from trimtab.planning.constraints.types import OUTSIDE, Mask, SoftConstraint
from trimtab.planning.diagnosis.obstacles import Obstacles
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.problem.preferences import no_worse
from trimtab.planning.sequencing.wave_builder import Order

_EMPTY_DOMAINS_NAMED = 8


class Findings:
    def __init__(
        self, state: Assignment, order: Order, undone: str, deadline: Deadline | None = None
    ) -> None:
        self.state, self.problem, self.index = state, state.problem, state.problem.index
        self.obstacles = Obstacles(state, order, undone, deadline)
        self.anywhere = np.ones(len(self.index.nodes), bool)

    def __iter__(self) -> Iterator[Finding]:
        for soft, before in self.problem.origin.items():
            was_met = self.problem.penalties[soft] <= 0 or soft in self.problem.waived
            if was_met and self._is_met(soft):
                continue
            after = self.state.evaluators.get(soft, before)
            found = findings_of(after, before, soft, self)
            yield from (replace(each, was_met=True) for each in found) if was_met else found

    def _is_met(self, soft: SoftConstraint) -> bool:
        return self.state.penalty(soft) <= 0 or self.state.is_waived(soft)

    def finding(
        self,
        soft: SoftConstraint,
        key: str,
        counts: tuple[Mapping[str, int], Mapping[str, int]],
        domains: int,
        obstacles: Callable[[], tuple[str, ...]],
        skewed: bool = False,
    ) -> list[Finding]:
        goal, met = self.problem.goal_of[soft], self._is_met(soft)
        subject, why = soft.subject, () if met else obstacles()
        return [Finding(goal, subject, key, soft.text, *counts, domains, met, why, skewed=skewed)]

    def of_node(
        self,
        soft: SoftConstraint,
        node: int,
        counts: tuple[int, int],
        obstacles: tuple[str, ...],
        unit: str = "pods",
    ) -> Finding:
        name, goal = self.index.nodes[node].name, self.problem.goal_of[soft]
        before, after = ({name: count} for count in counts)
        subject, key, met = f"node/{name}", names.HOSTNAME, not obstacles
        return Finding(goal, subject, key, soft.text, before, after, 1, met, obstacles, unit)

    def pods(self, groups: Iterable[int], where: Callable[[int], object]) -> list[Pod]:
        cells = (cell for group in groups for cell in self.index.groups[group].pods.items())
        return [pod for node, pods in cells if where(node) for pod in pods]

    def occupants(self, node: int, counted: Mapping[int, int]) -> list[Pod]:
        """The largest first."""
        there = self.index.placement.on(self.index.nodes[node]).values()
        pods = [pod for pod in there if counted.get(self.index.group_of[pod.uid].id)]
        return self.obstacles.staying(sorted(pods, key=lambda pod: -pod.requests.get("cpu", 0)))


@singledispatch
def findings_of(
    after: Evaluator, before: Evaluator, soft: SoftConstraint, report: Findings
) -> Iterable[Finding]:
    """By default, one that counts the pods whose move could help."""
    index, groups = report.index, soft.measure.weights

    def sources(evaluator: Evaluator) -> list[Pod]:
        return [p for g in groups for p in report.pods([g], partial(evaluator.is_source, g))]

    left = report.obstacles.staying(sources(after))
    counts = Counter(pod.node for pod in sources(before)), Counter(pod.node for pod in left)
    obstacles = partial(report.obstacles.of, left, report.anywhere, soft)
    return report.finding(soft, "", counts, len(index.nodes), obstacles)


@findings_of.register
def _of_counts(
    after: DomainCountEvaluator,
    before: DomainCountEvaluator,
    soft: SoftConstraint,
    report: Findings,
) -> list[Finding]:
    domains, named = before.measure.domains, _named(before)
    counts = named, named if after is before else _named(after)
    obstacles = partial(_uneven, report, soft, after)
    return report.finding(soft, domains.key, counts, len(domains.names), obstacles, skewed=True)


def _uneven(
    report: Findings, soft: SoftConstraint, evaluator: DomainCountEvaluator
) -> tuple[str, ...]:
    domains, obstacles = evaluator.measure.domains, report.obstacles
    if evaluator.highest - evaluator.lowest < 2:  # As even as it can be.
        size = len(domains.names)
        return (f"it has only {size} domain{'s' * (size != 1)} that it can run in",)

    def count_at(node: int) -> int:
        return evaluator.counts.get(domains.of_node[node], 0)

    sparing = {count for count in evaluator.histogram if evaluator.could_spare(count)}
    pods = report.pods(evaluator.measure.weights, lambda node: count_at(node) in sparing)
    found = obstacles.protections(pods)
    if obstacles.exhausted:
        return tuple(found) or (obstacles.undone,)
    pods.sort(key=lambda pod: -count_at(report.index.node_index[pod.node_or_nominated]))
    for pod in obstacles.movable(obstacles.staying(pods)):
        emptier = evaluator.below(count_at(report.index.node_index[pod.node]) - 1)
        found += _why_not_evened(report, pod, emptier, soft) or [obstacles.undone]
    return tuple(dict.fromkeys(found)) or (obstacles.undone,)


def _why_not_evened(report: Findings, pod: Pod, nodes: Mask, soft: SoftConstraint) -> list[str]:
    index, found = report.index, list[str]()
    group, source = index.group_of[pod.uid], index.node_index[pod.node]
    for each in report.problem.preferences.counting(group.id) if soft.gives_way else ():
        evaluators = [report.state.preferred[each]]
        worse = nodes & ~no_worse(evaluators, group, source, np.arange(len(nodes)))
        if (worse := worse & index.admitting(group)).any():
            where = some_of([index.nodes[n].name for n in np.flatnonzero(worse).tolist()], 3)
            whose = "its own" if group.id in each.groups else f"{each.subject}'s"
            found.append(f"{where}: against {whose} preference ({each.text})")
            nodes = nodes & ~worse
    return [*(report.obstacles.why_not(pod, nodes, soft) if nodes.any() else ()), *found]


@findings_of.register
def _of_costs(
    after: PlacementCostEvaluator, before: Evaluator, soft: SoftConstraint, report: Findings
) -> list[Finding]:
    cost, index = after.measure, report.index
    if waiting := [pod for group in cost.weights for pod in index.groups[group].waiting]:
        counts = {"Pending": cost.base}, {"Pending": after.penalty}
        return report.finding(soft, "", counts, 1, partial(_no_room, report, waiting[-1]))
    pods = report.pods(cost.weights, lambda node: cost.charges[node] > 0)
    staying = Counter(pod.node for pod in report.obstacles.staying(pods))
    for group in cost.weights:
        for node, delta in report.state.deltas.get(group, {}).items():
            staying[index.nodes[node].name] += max(0, delta) * bool(cost.charges[node])
    better = cost.charges < cost.charges.max() if soft.mild else report.anywhere
    by_node = Counter(pod.node for pod in pods), +staying
    obstacles = partial(report.obstacles.of, pods, better, soft)
    return report.finding(soft, "", by_node, len(index.nodes), obstacles)


def _no_room(report: Findings, pod: Pod) -> tuple[str, ...]:
    problem, obstacles, anywhere = report.problem, report.obstacles, report.anywhere
    group = report.index.group_of[pod.uid]
    sizes = problem.capacity.size[: len(problem.capacity.resources)]
    large = (sizes >= problem.capacity.needs[group.id][: len(sizes), None]).all(axis=0)
    if not (candidates := large & report.index.admitting(group)).any():
        return (*obstacles.no_place(pod, anywhere), "no node would take it even when empty")
    if problem.destinations[group.id].any():
        return (*obstacles.no_place(pod, anywhere), f"no room can be made: {obstacles.undone}")
    nodes = np.flatnonzero(candidates).tolist()
    in_the_way = (p for node in nodes for p in report.occupants(node, report.index.occupants))
    return (*obstacles.no_place(pod, anywhere), *obstacles.protections(in_the_way))


@findings_of.register
def _of_conflicts(
    after: PairConflictEvaluator,
    before: PairConflictEvaluator,
    soft: SoftConstraint,
    report: Findings,
) -> list[Finding]:
    domains = before.measure.domains

    def conflicting(evaluator: PairConflictEvaluator) -> dict[str, int]:
        sides = evaluator.staying.values()
        paired = filter(evaluator.pairs, evaluator.domains)
        return {domains.names[domain]: sum(side[domain] for side in sides) for domain in paired}

    pods = report.pods(before.measure.weights, partial(after.is_source, 0))
    obstacles = partial(report.obstacles.of, pods, report.anywhere, soft)
    counts = conflicting(before), conflicting(after)
    return report.finding(soft, domains.key, counts, len(domains.names), obstacles)


@findings_of.register
def _of_affinity(
    after: AffinityEvaluator, before: AffinityEvaluator, soft: SoftConstraint, report: Findings
) -> list[Finding]:
    domains = before.measure.domains

    def unserved(evaluator: AffinityEvaluator) -> dict[str, int]:
        return {
            "no label" if domain == OUTSIDE else domains.names[domain]: pods
            for domain, pods in sorted(evaluator.holding.items())
            if evaluator.cost(domain)
        }

    counts, obstacles = (unserved(before), unserved(after)), partial(_apart, report, soft, after)
    return report.finding(soft, domains.key, counts, len(domains.names), obstacles)


def _apart(report: Findings, soft: SoftConstraint, evaluator: AffinityEvaluator) -> tuple[str, ...]:
    if not evaluator.has_partners:
        return ("no running pod matches all the terms of its pod affinity",)
    index, obstacles, of_node = report.index, report.obstacles, evaluator.measure.domains.of_node
    pods = obstacles.staying(report.pods(soft.groups, lambda node: evaluator.cost(of_node[node])))
    pods.sort(key=lambda pod: -evaluator.cost(of_node[index.node_index[pod.node]]))
    found = obstacles.protections(pods)
    for pod in obstacles.movable(pods):
        group, rest = index.group_of[pod.uid], evaluator.copy()
        rest.shift(group.id, index.node_index[pod.node], 0, 1)
        after = rest.penalties_after(group.replacement_group, 1, 0, np.arange(len(index.nodes)))
        if (better := after < evaluator.penalty).any():
            found += obstacles.why_not(pod, better, soft) or [obstacles.undone]
        else:
            found.append("it would be no better off on any other node")
    return tuple(dict.fromkeys(found)) or (obstacles.undone,)


@findings_of.register
def _of_loads(
    after: ResourceRangeEvaluator,
    before: ResourceRangeEvaluator,
    soft: SoftConstraint,
    report: Findings,
) -> Iterator[Finding]:
    measure, sizes = after.measure, report.index.allocatable(after.measure.resource)
    for node in np.flatnonzero(before.outside + after.outside).tolist():
        size = sizes.item(node) or 1
        was, now = (round(100 * each.load.item(node) / size) for each in (before, after))
        obstacles: tuple[str, ...] = ()
        if after.outside[node] and measure.only_arrivals:
            obstacles = ("an earlier goal needs the room",)
        elif after.load[node] > measure.at_most[node]:
            obstacles = _too_full(report, soft, after, node)
        elif after.outside[node]:
            obstacles = (f"no pod can be spared for it: {report.obstacles.undone}",)
        found = report.of_node(soft, node, (was, now), obstacles, "percent")
        yield replace(found, was_met=not before.outside[node])


def _too_full(
    report: Findings, soft: SoftConstraint, evaluator: ResourceRangeEvaluator, node: int
) -> tuple[str, ...]:
    measure, obstacles, index = evaluator.measure, report.obstacles, report.index
    pods = report.occupants(node, measure.weights)
    found = obstacles.named_protections(p for p in pods if index.group_of[p.uid].occupies_node)
    for pod in obstacles.movable(pods):
        arriving = index.group_of[pod.uid].replacement_group
        loads = evaluator.loads_after(arriving, 1, 0, np.arange(len(index.nodes)))
        if (cool := (loads <= measure.at_most) & index.open).any():
            texts = obstacles.why_not(pod, cool, soft) or [obstacles.undone]
            found += (f"{pod.key}: {text}" for text in texts)
        else:
            found.append(f"{pod.key}: it would take any other node over the ceiling")
    return tuple(found or obstacles.named_protections(pods)) or (obstacles.undone,)


def _named(evaluator: DomainCountEvaluator) -> dict[str, int]:
    names = evaluator.measure.domains.names
    shown = range(len(names)) if len(names) <= _EMPTY_DOMAINS_NAMED else sorted(evaluator.counts)
    return {names[domain]: evaluator.counts.get(domain, 0) for domain in shown}
