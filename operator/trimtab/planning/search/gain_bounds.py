"""The most that moves can gain for one constraint, if no other stood in the way."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import singledispatch
from itertools import accumulate, pairwise, repeat, zip_longest

import numpy as np

from trimtab.planning.constraints.domain_counts import DomainCountEvaluator
from trimtab.planning.constraints.evaluator import Evaluator
from trimtab.planning.constraints.evaluators import (
    AffinityEvaluator,
    PairConflictEvaluator,
    PlacementCostEvaluator,
    ResourceRangeEvaluator,
)
from trimtab.planning.constraints.types import (
    OUTSIDE,
    DomainCount,
    PlacementCost,
    SoftConstraint,
)
from trimtab.planning.problem.definition import Problem


def gains(problem: Problem, soft: SoftConstraint) -> list[int]:
    """No n moves gain more than the first n of these add up to, and to gain all takes them all."""
    evaluator = problem.origin[soft]
    groups = [group for group in soft.measure.weights if group in problem.movable]
    if not (groups and evaluator.penalty > 0):
        return []
    if gains_without_moves(problem, soft):
        return [evaluator.penalty]
    if _is_kept_by_preferences(problem, soft):
        return []
    if isinstance(evaluator, DomainCountEvaluator) and not stays_within(problem, soft, evaluator):
        return [evaluator.penalty]
    return gain_bound(evaluator, problem, groups)


@singledispatch
def gain_bound(evaluator: Evaluator, problem: Problem, groups: list[int]) -> list[int]:
    """As `gains`, for these movable groups. By default, one move might gain it all."""
    return [evaluator.penalty]


def _is_kept_by_preferences(problem: Problem, soft: SoftConstraint) -> bool:
    """Under preferences for nodes alone, where no one move evens pods out, several do not."""
    if not (soft in problem.waived and problem.keeps_preferences):
        return False
    preferences = (each for group in soft.groups for each in problem.preferences.counting(group))
    by_node = all(isinstance(each.measure, PlacementCost) for each in preferences)
    is_strict = isinstance(soft.measure, DomainCount) and soft.measure.skew == 1
    return by_node and is_strict and len(soft.groups) == 1


def gains_without_moves(problem: Problem, soft: SoftConstraint) -> bool:
    """Whether a Pending pod's start could lower its penalty."""
    if not (problem.index.extras.waiting and problem.origin[soft].gains_by_starts):
        return False
    return any(problem.index.groups[group].waiting for group in soft.measure.weights)


def stays_within(problem: Problem, soft: SoftConstraint, evaluator: DomainCountEvaluator) -> bool:
    """Whether every move keeps the constraint's total, as one pod less here and one more there."""
    domains = evaluator.measure.domains

    def confined(group: int) -> bool:
        if OUTSIDE in map(domains.of_node.__getitem__, problem.movable[group]):
            return False
        return group in soft.groups or bool(domains.inside[problem.destinations[group]].all())

    weights = evaluator.measure.weights
    movers = [group for group in weights if group in problem.movable]
    if any(weights[group] != 1 or problem.index.groups[group].waiting for group in movers):
        return False
    return domains.is_whole or all(map(confined, movers))


@gain_bound.register
def _of_counts(evaluator: DomainCountEvaluator, problem: Problem, groups: list[int]) -> list[int]:
    measure, penalty = evaluator.measure, evaluator.penalty
    spare: Counter[int] = Counter()
    for group in groups:
        arriving = problem.index.groups[group].replacement_group
        reach = problem.domains_open_to([arriving], measure.domains)
        # A pod that is tied to its own domain, as by a volume, can spare nothing.
        tied = reach.item(0) if len(reach) == 1 else None
        for node, pods in problem.movable[group].items() if len(reach) else ():
            if (domain := measure.domains.of_node[node]) != tied:
                spare[domain] += len(pods)
    open_domains = problem.domains_open_to(groups, measure.domains)
    # Of the empty domains, no more can be filled than there are pods to fill them.
    candidates = open_domains[: len(evaluator.counts) + spare.total()].tolist()
    if len(candidates) < len(open_domains):
        candidates = [domain for domain in candidates if domain not in evaluator.counts]
    givers = sorted((-evaluator.counts[domain], domain) for domain in spare)
    takers = sorted((evaluator.counts.get(domain, 0), domain) for domain in candidates)

    # From the fullest domain to the emptiest is the best step there is, every time.
    evaluator, gains = evaluator.copy(), []
    while penalty and givers and takers and -givers[0][0] >= takers[0][0] + 2:
        (_, giver), (count, taker) = heapq.heappop(givers), takers[0]
        evaluator.add(giver, -1)
        evaluator.add(taker, 1)
        heapq.heapreplace(takers, (count + 1, taker))
        spare[giver] -= 1
        if spare[giver]:
            heapq.heappush(givers, (-evaluator.counts[giver], giver))
        gains.append(penalty - (penalty := evaluator.penalty))
    return sorted(_without_trailing_zeros(gains), reverse=True)


@gain_bound.register
def _of_costs(evaluator: PlacementCostEvaluator, problem: Problem, groups: list[int]) -> list[int]:
    found, weights, charges = [], evaluator.measure.weights, evaluator.measure.charges
    for group in map(problem.index.groups.__getitem__, groups):
        open_nodes, failed = problem.replacement_nodes(group.id), group.role.only_leaves
        if failed or open_nodes.any():
            charged = not failed and group.replacement_group in weights
            least = charges[open_nodes].min() if charged else 0
            for node, pods in problem.movable[group.id].items():
                found += [int(charges[node] - least)] * len(pods)
    return sorted((gain for gain in found if gain > 0), reverse=True)


@gain_bound.register
def _of_conflicts(
    evaluator: PairConflictEvaluator, problem: Problem, groups: list[int]
) -> list[int]:
    spare: dict[int, Counter[int]] = {group: Counter() for group in evaluator.staying}
    for group, counts in spare.items():
        if group in problem.movable and problem.replacement_nodes(group).any():
            for node, pods in problem.movable[group].items():
                counts[evaluator.measure.domains.of_node[node]] += len(pods)
    found: list[int] = []
    for domain in evaluator.domains:
        counts_here = [counts[domain] for counts in evaluator.staying.values()]
        spare_here = [counts[domain] for counts in spare.values()]
        least = [count - gone for count, gone in zip(counts_here, spare_here, strict=True)]
        if len(least) == 1:
            found += range(counts_here[0] - 1, max(0, least[0] - 1), -1)
        elif gain := evaluator.pairs(domain) - least[0] * least[1]:
            # No pod is part of more pairs than the other side has pods.
            most = max(n for n, gone in zip(counts_here[::-1], spare_here, strict=True) if gone)
            found += [most] * (gain // most) + [gain % most] * bool(gain % most)
    return sorted(found, reverse=True)


@gain_bound.register
def _of_affinity(evaluator: AffinityEvaluator, problem: Problem, groups: list[int]) -> list[int]:
    if evaluator.measure.weight < 0:
        return _of_anti_affinity(problem, evaluator, groups)
    measure, of_node = evaluator.measure, evaluator.measure.domains.of_node
    alone = {domain: pods for domain, pods in evaluator.holding.items() if evaluator.cost(domain)}
    if measure.mutual:  # A move gives a partner to the pod itself, and to the one that it joins.
        return list(_towards(evaluator.penalty, repeat(2 * measure.weight)))
    if not measure.holders.issuperset(groups):  # One partner serves a whole domain.
        outside = [measure.weight] * alone.pop(OUTSIDE, 0)
        return sorted(map(evaluator.cost, alone), reverse=True) + outside
    served = np.isin(measure.domains.array, list(evaluator.others)) & measure.domains.inside
    can_join = (group for group in groups if (problem.replacement_nodes(group) & served).any())
    cells = (cell for group in can_join for cell in problem.movable[group].items())
    return [measure.weight] * sum(len(pods) for node, pods in cells if of_node[node] in alone)


def _of_anti_affinity(
    problem: Problem, evaluator: AffinityEvaluator, groups: list[int]
) -> list[int]:
    measure = evaluator.measure
    # It asks for evenness.
    if measure.mutual and not evaluator.others and measure.domains.is_whole:
        one_each = DomainCount(measure.weights, measure.domains, at_most=1)
        counts = DomainCountEvaluator.of(one_each, problem.index)
        return [-2 * measure.weight * gain for gain in _of_counts(counts, problem, groups)]
    found: list[int] = []
    for group in groups:  # No move gains more than the pod's leaving does.
        if problem.replacement_nodes(group).any():
            nodes = [node for node, pods in problem.movable[group].items() for _ in pods]
            after = evaluator.penalties_after(group, 0, 1, np.array(nodes, np.int64))
            found += (evaluator.penalty - after[after < evaluator.penalty]).tolist()
    return list(_towards(evaluator.penalty, sorted(found, reverse=True)))


@gain_bound.register
def _of_loads(evaluator: ResourceRangeEvaluator, problem: Problem, groups: list[int]) -> list[int]:
    measure = evaluator.measure
    relief: list[int] = []
    for node in np.flatnonzero(evaluator.load > measure.at_most).tolist():
        counted = (group for group in problem.residents[node] if group in measure.weights)
        weights = [measure.weights[g] for g in counted for _ in problem.movable[g][node]]
        relief += _towards(int(evaluator.outside[node]), sorted(weights, reverse=True))
    largest, pods = max(measure.arriving[group] for group in groups), len(problem.price)
    lacking = (measure.at_least - evaluator.load)[evaluator.load < measure.at_least].tolist()
    supply = [step for amount in lacking for step in _towards(amount, repeat(largest, pods))]
    steps = zip_longest(sorted(relief, reverse=True), sorted(supply, reverse=True), fillvalue=0)
    lowest, gained = evaluator.unavoidable, accumulate(map(sum, steps), initial=0)
    return differences(max(lowest, evaluator.total - each) // -measure.unit for each in gained)


def _towards(amount: int, steps: Iterable[int]) -> Iterator[int]:
    for step in steps:
        if amount <= 0:
            return
        yield min(step, amount)
        amount -= step


def differences(totals: Iterable[int]) -> list[int]:
    return _without_trailing_zeros([after - before for before, after in pairwise(totals)])


def _without_trailing_zeros(gains: list[int]) -> list[int]:
    while gains and not gains[-1]:
        gains.pop()
    return gains


def moves_for_both(problem: Problem, coarse: SoftConstraint, fine: SoftConstraint) -> int:
    """To be even by zone and by node: a zone sheds its own surplus, or its nodes', if larger."""
    zones, nodes = problem.origin[coarse], problem.origin[fine]
    if not (isinstance(zones, DomainCountEvaluator) and isinstance(nodes, DomainCountEvaluator)):
        return 0
    alike = zones.measure.weights == nodes.measure.weights and nodes.measure.domains.by_node
    if not (alike and stays_within(problem, coarse, zones) and stays_within(problem, fine, nodes)):
        return 0
    most_per_node = -(-nodes.total // len(nodes.measure.domains.names))
    node_surplus: Counter[int] = Counter()
    for node in {n for group in nodes.measure.weights for n in problem.index.groups[group].pods}:
        count = nodes.counts.get(nodes.measure.domains.of_node[node], 0)
        node_surplus[zones.measure.domains.of_node[node]] += max(0, count - most_per_node)
    node_surplus.pop(OUTSIDE, None)
    share, extra = divmod(zones.total, len(zones.measure.domains.names))
    surpluses = [(count - share, node_surplus[zone]) for zone, count in zones.counts.items()]
    spared = min(extra, sum(by_zone > by_node for by_zone, by_node in surpluses))
    return sum(map(max, surpluses)) - spared
