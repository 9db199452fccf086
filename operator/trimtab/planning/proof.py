"""What no plan can beat: the least penalty of each want, and the fewest moves to get there."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, permutations, zip_longest

import numpy as np

from trimtab.model.plan import Score
from trimtab.planning.bounds import OUTSIDE, Want
from trimtab.planning.layout import Layout
from trimtab.planning.problem import Problem


@dataclass(eq=False)
class Part:
    """Wants and movable groups that have no pod in common with the other parts."""

    groups: list[int] = field(default_factory=list)
    wants: list[Want] = field(default_factory=list)
    best_score: Score = ()
    fewest_moves: int = 0
    """For `best_score`. Room on nodes, which the parts share, is taken to be no obstacle."""

    def score(self, layout: Layout) -> Score:
        return by_rank(layout.problem, ((want, layout.penalty(want)) for want in self.wants))

    def at_best(self, layout: Layout) -> bool:
        return self.score(layout) == self.best_score

    def settled(self, layout: Layout) -> bool:
        return self.at_best(layout) and layout.moves_of(self.groups) == self.fewest_moves


class Proof:
    """Starts from counting. The search adds what the ILP proves."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._gains = {want: _gains(problem, want) for want in problem.rank_of}
        self.floors = {
            want: problem.origin[want].penalty - sum(gains) for want, gains in self._gains.items()
        }
        self.parts = _parts(problem)
        for part in self.parts:
            part.best_score = by_rank(problem, ((want, self.floors[want]) for want in part.wants))
            part.fewest_moves = self._moves_to_floors(part.wants)
        self._moves_for: dict[Score, int] = {}
        self._best_scores: set[Score] = set()

    def note(self, score: Score, fewest_moves: int, is_best: bool) -> None:
        self._moves_for[score] = max(fewest_moves, self._moves_for.get(score, 0))
        if is_best:
            self._best_scores.add(score)

    def is_best(self, layout: Layout) -> bool:
        """Whether no layout within the allowance scores better."""
        if layout.score() in self._best_scores or not self._problem.allowance.total:
            return True
        if all(part.at_best(layout) for part in self.parts):
            return True
        for rank, gained in enumerate(self._gained(layout)):
            if gained < sum(self._pooled_gains(rank)[: self._problem.allowance.total]):
                return False
        return True

    def is_optimal(self, layout: Layout) -> bool:
        return self.is_best(layout) and layout.moves <= self.lower_bound(layout)

    def lower_bound(self, layout: Layout) -> int:
        """The fewest moves of any layout that does as well as this one on every rank."""
        bounds = [self._moves_for.get(layout.score(), 0)]
        if all(part.at_best(layout) for part in self.parts):
            bounds.append(sum(part.fewest_moves for part in self.parts))
        exhausted: set[Want] = set()
        for rank, gained in enumerate(self._gained(layout)):
            totals = list(accumulate(self._pooled_gains(rank), initial=0))
            bounds.append(sum(total < gained for total in totals))
            if gained == totals[-1]:
                exhausted.update(self._problem.ranks[rank].wants)
        by_part = ([want for want in part.wants if want in exhausted] for part in self.parts)
        return max(*bounds, sum(map(self._moves_to_floors, by_part)))

    def _gained(self, layout: Layout) -> Iterator[int]:
        for rank, penalty in zip(self._problem.ranks, layout.score(), strict=True):
            yield sum(self._problem.origin[want].penalty for want in rank.wants) - penalty

    def _pooled_gains(self, rank: int) -> list[int]:
        """No n moves gain more in this rank than the first n of these add up to."""
        pooled: list[int] = []
        for part in self.parts:
            curves = [self._gains[w] for w in part.wants if self._problem.rank_of[w] == rank]
            pooled += map(sum, zip_longest(*curves, fillvalue=0))
        return sorted(pooled, reverse=True)

    def _moves_to_floors(self, wants: Sequence[Want]) -> int:
        alone = [len(self._gains[want]) for want in wants]
        even = [w for w in wants if w.bound.skew == 1 and self._gains[w] and not self.floors[w]]
        together = [_moves_for_both(self._problem, *pair) for pair in permutations(even[:4], 2)]
        return max(alone + together, default=0)


def by_rank(problem: Problem, penalties: Iterable[tuple[Want, int]]) -> Score:
    score = [0] * len(problem.ranks)
    for want, penalty in penalties:
        score[problem.rank_of[want]] += penalty
    return tuple(score)


def _parts(problem: Problem) -> list[Part]:
    parts: list[Part] = []
    seen_groups: set[int] = set()
    seen_wants: set[Want] = set()
    for first in problem.movable:
        if first in seen_groups:
            continue
        seen_groups.add(first)
        parts.append(part := Part([first]))
        for group in part.groups:  # It grows as it is walked.
            for want in problem.wants_counting[group]:
                if want not in seen_wants:
                    seen_wants.add(want)
                    part.wants.append(want)
                    counted = (each for each in want.bound.weights if each in problem.movable)
                    joined = [each for each in counted if each not in seen_groups]
                    seen_groups.update(joined)
                    part.groups += joined
    return parts


def _stays_within(problem: Problem, want: Want) -> bool:
    """Whether every move keeps the want's total, as one pod less here and one more there."""
    inside = want.bound.domains.inside
    return all(
        want.bound.weights[group] == 1
        and inside[list(problem.movable[group])].all()
        and (group in want.groups or inside[problem.destinations[group]].all())
        for group in want.bound.weights
        if group in problem.movable
    )


def _gains(problem: Problem, want: Want) -> list[int]:
    """The most that each move can gain for this want alone, the largest first."""
    bound, tally = want.bound, problem.origin[want]
    groups = [group for group in bound.weights if group in problem.movable]
    if not (groups and (penalty := tally.penalty)):
        return []
    if not _stays_within(problem, want):
        return [penalty]

    spare: Counter[int] = Counter()
    for group in groups:
        for node, pods in problem.movable[group].items():
            spare[bound.domains.of_node[node]] += len(pods)
    reachable = np.logical_or.reduce([problem.destinations[group] for group in groups])
    open_domains = np.flatnonzero(np.bincount(bound.domains.array[reachable])).tolist()
    # Of the empty domains, no more can be filled than there are pods to fill them.
    candidates = open_domains[: len(tally.counts) + spare.total()]
    if len(candidates) < len(open_domains):
        candidates = [domain for domain in candidates if domain not in tally.counts]
    givers = sorted((-tally.counts[domain], domain) for domain in spare)
    takers = sorted((tally.counts.get(domain, 0), domain) for domain in candidates)

    # From the fullest domain to the emptiest is the best step there is, every time.
    tally, gains = tally.copy(), []
    while penalty and givers and takers and -givers[0][0] >= takers[0][0] + 2:
        (_, giver), (count, taker) = heapq.heappop(givers), takers[0]
        tally.add(giver, -1)
        tally.add(taker, 1)
        heapq.heapreplace(takers, (count + 1, taker))
        spare[giver] -= 1
        if spare[giver]:
            heapq.heappush(givers, (-tally.counts[giver], giver))
        gains.append(penalty - (penalty := tally.penalty))
    while gains and not gains[-1]:
        gains.pop()
    return sorted(gains, reverse=True)


def _moves_for_both(problem: Problem, coarse: Want, fine: Want) -> int:
    """To be even by zone and by node: a zone sheds its own surplus, or its nodes', if larger."""
    alike = coarse.bound.weights == fine.bound.weights and fine.bound.domains.by_node
    if not (alike and _stays_within(problem, coarse) and _stays_within(problem, fine)):
        return 0
    zones, nodes = problem.origin[coarse], problem.origin[fine]
    most_per_node = -(-nodes.total // len(fine.bound.domains.names))
    node_surplus: dict[int, int] = defaultdict(int)
    for node in {n for group in fine.bound.weights for n in problem.census.groups[group].pods}:
        count = nodes.counts.get(fine.bound.domains.of_node[node], 0)
        node_surplus[coarse.bound.domains.of_node[node]] += max(0, count - most_per_node)
    node_surplus.pop(OUTSIDE, None)
    share, extra = divmod(zones.total, len(coarse.bound.domains.names))
    surpluses = [(count - share, node_surplus[zone]) for zone, count in zones.counts.items()]
    spared = min(extra, sum(by_zone > by_node for by_zone, by_node in surpluses))
    return sum(map(max, surpluses)) - spared
