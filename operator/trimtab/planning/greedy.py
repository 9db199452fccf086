"""The constructive start: single moves that each gain, until none is left."""

import heapq
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.plan import Score
from trimtab.planning.bounds import OUTSIDE, Mask, Numbers, Want
from trimtab.planning.deadline import Deadline
from trimtab.planning.layout import Layout
from trimtab.planning.problem import fits

_TARGETS_TRIED = 8
Floors = Mapping[Want, int]
"""The least penalty of each want that is being worked on."""


class Step(NamedTuple):
    source: int
    target: int


def descend(layout: Layout, floors: Floors, deadline: Deadline, scarce: bool) -> int:
    """Rank by rank, so that a later one cannot use up an earlier one's room.

    Gives the last rank that moves were spent on.
    """
    last, score = 0, None
    while score != (score := layout.score()):
        for rank in range(len(score)):
            if descend_rank(layout, rank, floors, deadline, scarce):
                last = max(last, rank)
    return last


def descend_rank(
    layout: Layout, rank: int, floors: Floors, deadline: Deadline, scarce: bool
) -> bool:
    """If evictions are `scarce` the best gains go first, otherwise the pods hardest to place."""
    problem, before = layout.problem, layout.score()
    floors = {want: floors[want] for want in problem.ranks[rank].wants}
    unmet = (want for want, floor in floors.items() if layout.penalty(want) > floor)
    groups = sorted(
        {group for want in unmet for group in want.bound.weights} & layout.deltas.keys()
    )
    if not groups:
        return False
    if scarce:
        _best_gains_first(layout, groups, floors, deadline)
        return layout.score() != before
    typical = problem.capacity.size.mean(axis=1)
    for group in sorted(groups, key=lambda group: -(problem.capacity.needs[group] / typical).sum()):
        while _unmet(layout, group, floors) and not deadline.passed():
            if not _step(layout, group, floors):
                break
    return layout.score() != before


def _best_gains_first(
    layout: Layout, groups: list[int], floors: Floors, deadline: Deadline
) -> None:
    queue: list[tuple[Score, int]] = [((), group) for group in groups]
    while queue and not deadline.passed():
        known, group = heapq.heappop(queue)
        before = layout.score()
        if step := _step(layout, group, floors):
            change = tuple(new - old for new, old in zip(layout.score(), before, strict=True))
            if change > known:  # It gains less than was thought, so it waits its turn again.
                layout.move(group, step.target, step.source)
            heapq.heappush(queue, (change, group))


def _step(layout: Layout, group: int, floors: Floors) -> Step | None:
    """Make the group's best move, if one gains."""
    ranks = (layout.problem.rank_of[want] for want in _unmet(layout, group, floors))
    before = layout.score()[: max(ranks, default=0) + 1]
    for source in promising_sources(layout, group, floors):
        layout.shift(group, source, -1)
        if (target := _put_down(layout, group, source, before)) is not None:
            return Step(source, target)
        layout.shift(group, source, 1)
    return None


def _unmet(layout: Layout, group: int, floors: Floors) -> list[Want]:
    wants = layout.problem.wants_counting[group]
    return [want for want in wants if want in floors and layout.penalty(want) > floors[want]]


def promising_sources(layout: Layout, group: int, floors: Floors) -> Iterator[int]:
    """Nodes where losing one of the group's pods could help, the best first."""
    problem, deltas = layout.problem, layout.deltas[group]
    unmet = [layout.tallies[want] for want in _unmet(layout, group, floors)]
    if not unmet:
        return
    # A pod that is already moving can go elsewhere for nothing.
    prices = {node: -1 for node, delta in deltas.items() if delta > 0}
    if layout.moves < problem.allowance.total:
        for node, pods in problem.movable[group].items():
            if 0 <= (gone := -deltas.get(node, 0)) < len(pods):
                prices[node] = problem.price[pods[gone].uid]
    if problem.allowance.caps:
        for node in [node for node, price in prices.items() if price >= 0]:
            if any(map(layout.exhausted, layout.caps_on(group, node))):
                del prices[node]
    nodes = np.fromiter(prices, np.int64, len(prices))
    keys: list[NDArray[Any]] = [
        penalties[nodes] for penalties in _scores_after(layout, group, -1).values()
    ]
    keys += [np.fromiter(prices.values(), np.int64), _roominess(layout, group, nodes), nodes]
    for node in nodes[np.lexsort(keys[::-1])].tolist():
        for tally in unmet:
            domain = tally.bound.domains.of_node[node]
            if domain == OUTSIDE or tally.could_spare(tally.counts.get(domain, 0)):
                yield node
                break


def _scores_after(layout: Layout, group: int, pods: int) -> dict[int, Numbers]:
    """By rank and node, the score if that node alone gained `pods`. Other ranks do not change."""
    score, ranks = layout.score(), dict[int, Numbers]()
    for want in layout.problem.wants_counting[group]:
        rank = layout.problem.rank_of[want]
        penalties = layout.tallies[want].penalties_after(pods * want.bound.weights[group])
        ranks[rank] = ranks.get(rank, score[rank]) + (penalties - layout.penalty(want))
    return ranks


class Prospects(NamedTuple):
    """By node, how the score would compare if a lifted pod were put down there."""

    better: Mask
    tied: Mask
    scores: list[Numbers]


def prospects(layout: Layout, group: int, before: Score) -> Prospects:
    """Ranks that `before` leaves out do not count."""
    scores = _scores_after(layout, group, 1)
    better = np.zeros(len(layout.problem.census.nodes), bool)
    tied = ~better
    for rank, values in scores.items():
        if rank < len(before):
            better |= tied & (values < before[rank])
            tied &= values == before[rank]
    return Prospects(better, tied, list(scores.values()))


def _put_down(layout: Layout, group: int, source: int, before: Score) -> int | None:
    """Put a lifted pod on the best node where it gains and may go."""
    problem = layout.problem
    candidates, _, scores = prospects(layout, group, before)
    candidates &= problem.destinations[group] & fits(problem.capacity.needs[group], layout.room)
    guards = problem.guards_involving[group]
    for guard in guards:
        if guard.group == group:
            candidates &= layout.tallies[guard].admits(guard.bound.weights.get(group, 0))
    # Best is a node that one of the group was to leave: that saves an eviction.
    reluctance = problem.unwelcome[group] + 1
    reluctance[[node for node, delta in layout.deltas[group].items() if delta < 0]] = 0

    for _ in range(_TARGETS_TRIED):
        nodes = candidates.nonzero()[0]
        if not nodes.size:
            break
        for key in (*scores, reluctance):
            values = key[nodes]
            nodes = nodes[values == values.min()]
        target = int(nodes[_roominess(layout, group, nodes).argmax()])
        layout.shift(group, target, 1)
        if layout.is_legal([(group, source), (group, target)]):
            return target
        layout.shift(group, target, -1)
        candidates[target] = False
    return None


def _roominess(layout: Layout, group: int, nodes: Numbers) -> NDArray[np.float64]:
    """The share of its scarcest resource that each node would have left with one more pod."""
    capacity = layout.problem.capacity
    shares = (
        (layout.room[resource][nodes] - need) / capacity.size[resource][nodes]
        for resource, need in enumerate(capacity.needs[group].tolist())
        if need
    )
    return np.asarray(reduce(np.minimum, shares))


def drop_idle_moves(layout: Layout) -> None:
    """Undo every move that the score does as well without."""
    moves = None
    while moves != (moves := layout.moves):
        for group, deltas in layout.deltas.items():
            for target in [node for node, delta in deltas.items() if delta > 0]:
                while layout.delta(group, target) > 0 and _sent_home(layout, group, target):
                    pass


def _sent_home(layout: Layout, group: int, target: int) -> bool:
    score = layout.score()
    layout.shift(group, target, -1)
    better, tied, _ = prospects(layout, group, score)
    for home in [node for node, delta in layout.deltas[group].items() if delta < 0]:
        if better[home] or tied[home]:
            layout.shift(group, home, 1)
            if layout.is_legal([(group, home), (group, target)]):
                return True
            layout.shift(group, home, -1)
    layout.shift(group, target, 1)
    return False
