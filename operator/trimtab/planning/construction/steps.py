"""Moving one pod to the best node that may take it."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.plan import Score
from trimtab.planning.bounds import Mask, Numbers
from trimtab.planning.census import Role
from trimtab.planning.layout import Cell, Layout
from trimtab.planning.problem import fits

_TARGETS_TRIED = 8

Appeal = Callable[[Layout, int, Numbers], NDArray[np.float64]]
"""Of some nodes to a group. It settles what the goals leave open."""
Undo = dict[Cell, int]
"""For `Layout.assign`."""


def roominess(layout: Layout, group: int, nodes: Numbers) -> NDArray[np.float64]:
    """The share of its scarcest resource that each node would have left with one more pod."""
    capacity = layout.problem.capacity
    shares = (
        (layout.room[resource][nodes] - need) / capacity.size[resource][nodes]
        for resource, need in enumerate(capacity.needs[group].tolist())
        if need
    )
    return np.asarray(reduce(np.minimum, shares))


class Aim(NamedTuple):
    """What a step must achieve."""

    score: Score
    """To beat. Ranks that it leaves out do not count."""
    or_equal: bool = False
    nodes: Mask | None = None
    appeal: Appeal = roominess
    thrifty: bool = True
    """Whether to prefer a node that one of the group was to leave, which saves an eviction."""

    def met(self, layout: Layout) -> bool:
        score = layout.score()[: len(self.score)]
        return score < self.score or (self.or_equal and score == self.score)


def scores_after(layout: Layout, group: int, arrived: int, left: int) -> dict[int, Numbers]:
    """By rank and node, the score after a change to that node alone. Other ranks do not change."""
    score, ranks = layout.score(), dict[int, Numbers]()
    for want in layout.problem.wants_counting[group]:
        rank = layout.problem.rank_of[want]
        penalties = layout.meters[want].penalties_after(group, arrived, left)
        others = ranks.get(rank, score[rank]) - layout.penalty(want)
        ranks[rank] = penalties + others if rank in ranks or others else penalties
    return ranks


def meeting(aim: Aim, layout: Layout, scores: dict[int, Numbers]) -> Mask:
    """The nodes where these scores would meet the aim."""
    better = np.zeros(len(layout.problem.census.nodes), bool)
    tied = ~better
    for rank, (now, to_beat) in enumerate(zip(layout.score(), aim.score, strict=False)):
        if rank in scores:
            better |= tied & (scores[rank] < to_beat)
            tied &= scores[rank] == to_beat
        elif now != to_beat:
            return better | tied if now < to_beat else better
    return better | tied if aim.or_equal else better


def relocate(layout: Layout, group: int, source: int, aim: Aim) -> Undo | None:
    """Lift a pod and put it down elsewhere, or leave all as it was."""
    found, undo = (
        layout.problem.census.groups[group],
        {(group, source): layout.delta(group, source)},
    )
    layout.shift(group, source, -1)
    if found.role is Role.FAILED:
        landed: Undo | None = {} if aim.met(layout) and layout.is_legal(undo) else None
    else:
        landed = put_down(layout, found.heir, aim, (group, source))
    if landed is None:
        layout.shift(group, source, 1)
        return None
    return landed | undo


def put_down(layout: Layout, group: int, aim: Aim, *lifted: Cell) -> Undo | None:
    problem = layout.problem
    candidates = problem.destinations[group] & fits(problem.capacity.needs[group], layout.room)
    if aim.nodes is not None:
        candidates &= aim.nodes
    if not candidates.any():
        return None
    scores = scores_after(layout, group, 1, 0)
    candidates &= meeting(aim, layout, scores)
    for guard in problem.guards_involving[group]:
        if guard.group == group:
            candidates &= layout.guarded[guard].admits(guard.bound.weights.get(group, 0))
    reluctance = problem.unwelcome[group].view(np.int8).copy()
    if aim.thrifty:
        reluctance[[node for node, delta in layout.deltas[group].items() if delta < 0]] = -1

    keys: list[NDArray[Any]] = [*scores.values(), reluctance]
    for _ in range(_TARGETS_TRIED):
        nodes = candidates.nonzero()[0]
        if not nodes.size:
            break
        for key in keys:
            values = key[nodes]
            nodes = nodes[values == values.min()]
        target = int(nodes[aim.appeal(layout, group, nodes).argmax()])
        undo = {(group, target): layout.delta(group, target)}
        layout.shift(group, target, 1)
        if aim.met(layout) and layout.is_legal([*lifted, *undo]):
            return undo
        layout.shift(group, target, -1)
        candidates[target] = False
    return None


def bulk(layout: Layout, group: int) -> float:
    """In average nodes, over all resources."""
    capacity = layout.problem.capacity
    return float((capacity.needs[group] / capacity.typical).sum())
