"""Words for why each pod moves."""

from collections.abc import Iterable
from functools import singledispatch
from typing import NamedTuple

from trimtab.model.cluster.objects import Pod
from trimtab.planning.constraints.domain_counts import DomainCountEvaluator
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Group
from trimtab.planning.constraints.evaluator import Evaluator, VacancyEvaluator
from trimtab.planning.constraints.evaluators import (
    AffinityEvaluator,
    PairConflictEvaluator,
    PlacementCostEvaluator,
    ResourceRangeEvaluator,
)
from trimtab.planning.constraints.types import OUTSIDE, PlacementCost, SoftConstraint
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.sequencing.wave_builder import Order
from trimtab.planning.simulation.moves import PodReplacement


class Step(NamedTuple):
    """One move, and a constraint that has gained."""

    soft: SoftConstraint
    cluster: EquivalenceIndex
    pod: Pod
    group: Group
    source: int
    target: int | None


class Reasons:
    def __init__(self, state: Assignment, order: Order) -> None:
        self._state, self._problem, self._index = state, state.problem, state.problem.index
        self._newcomer = {each.new.node: each.old for each in reversed(order.replacements)}
        self._starter = {each.target: each.pod for each in reversed(order.starts)}

    def of(self, replacement: PodReplacement) -> str:
        problem, index, (old, new, _) = self._problem, self._index, replacement
        group, source = index.group_of[old.uid], index.node_index[old.node]
        counting, evaluators = problem.counting[group.id], self._state.evaluators

        def first_reason(constraints: Iterable[SoftConstraint]) -> str | None:
            for soft in constraints:
                move = Step(soft, index, old, group, source, index.node_index.get(new.node))
                if text := move_reason(evaluators[soft], problem.origin[soft], move):
                    return f"{problem.goal_of[soft]}{text}"
            return None

        gained = (soft for soft in counting if self._state.penalty(soft) < problem.penalties[soft])
        if reason := first_reason(gained):
            return reason
        if starter := self._starter.get(old.node):
            own = problem.counting[index.group_of[starter.uid].id]
            soft = next(s for s in own if isinstance(s.measure, PlacementCost) and s.measure.base)
            return f"{problem.goal_of[soft]}: for {starter.key} on {old.node}"
        if newcomer := self._newcomer.get(old.node):
            return f"makes room on {old.node} for {index.group_of[newcomer.uid].title}"
        # Earlier goals may open more nodes than this one empties, so that its score does not fall.
        emptying = (soft for soft in counting if isinstance(evaluators[soft], VacancyEvaluator))
        return first_reason(emptying) or "makes way for the other moves"


@singledispatch
def move_reason(after: Evaluator, before: Evaluator, move: Step) -> str | None:
    """The move's part in the gain, if it has one, to follow the goal's name."""
    return f": {move.soft.text}" if before.is_source(move.group.id, move.source) else None


@move_reason.register
def _cheaper(after: PlacementCostEvaluator, before: Evaluator, move: Step) -> str | None:
    cost = after.measure
    charged = move.target is not None and move.group.replacement_group in cost.weights
    gains = cost.charges[move.source] > (cost.charges[move.target] if charged else 0)
    return f": {cost.why(move.pod)}" if gains else None


@move_reason.register
def _parted(after: PairConflictEvaluator, before: Evaluator, move: Step) -> str | None:
    conflicted = before.is_source(move.group.id, move.source)
    return ": it is part of a broken anti-affinity" if conflicted else None


@move_reason.register
def _relieved(
    after: ResourceRangeEvaluator, before: ResourceRangeEvaluator, move: Step
) -> str | None:
    for node in (move.source, move.source if move.target is None else move.target):
        if after.outside[node] < before.outside[node]:
            found, resource = move.cluster.nodes[node], before.measure.resource
            if not (size := found.allocatable.get(resource)):
                return f": {found.name} has no {resource} to allocate"
            return f": {found.name} has {before.load[node] / size:.0%} of its {resource} requested"
    return None


@move_reason.register
def _mended(after: AffinityEvaluator, before: AffinityEvaluator, move: Step) -> str | None:
    if move.target is None:
        return None
    soft, group, measure = move.soft, move.group.id, before.measure
    left, joined = measure.domains.of_node[move.source], measure.domains.of_node[move.target]
    kind = f"pod {'anti-' * (measure.weight < 0)}affinity"
    rule = f"{'preferred' if soft.mild else 'required'} {kind}"
    if left != joined and after.cost(left) < before.cost(left):
        if group in measure.holders:
            return f": its {rule} is not met ({soft.text})"
        if measure.weight < 0:
            return f": {soft.subject} has a {rule} against it"
    is_partner = measure.mutual or group not in measure.holders
    if is_partner and measure.weight > 0 and after.cost(joined) < before.cost(joined):
        return f": it joins {soft.subject}, whose {rule} is not met"
    return None


@move_reason.register
def _evened(after: DomainCountEvaluator, before: DomainCountEvaluator, move: Step) -> str | None:
    if move.target is None:
        return None
    domains = before.measure.domains
    source, target = domains.of_node[move.source], domains.of_node[move.target]
    gives = source == OUTSIDE or after.counts.get(source, 0) < before.counts[source]
    if not (gives and after.counts.get(target, 0) > before.counts.get(target, 0)):
        return None
    inside = (domain for domain in (source, target) if domain != OUTSIDE)
    counts = (f"{domains.names[domain]} has {before.counts.get(domain, 0)}" for domain in inside)
    return f" by {domains.key.rpartition('/')[2]}: {', '.join(counts)}"
