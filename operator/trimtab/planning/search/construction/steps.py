"""Moving one pod to the best node that may take it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from trimtab.model import names
from trimtab.model.results.plan import Score
from trimtab.planning.constraints.capacity import fits
from trimtab.planning.constraints.types import Mask, Numbers
from trimtab.planning.problem.assignment import Assignment, Cell

_TARGETS_TRIED = 8
_COMPARED = 200
_SAMPLED_ABOVE = 600
_SAMPLED = 100
# Multiples of the golden ratio fall evenly, and in step with no pattern in the nodes' names.
_GOLDEN = np.arange(1000) * (5**0.5 - 1) / 2 % 1

Appeal = Callable[[Assignment, int, Numbers], NDArray[np.float64]]
"""Of some nodes to a group. It settles what the goals leave open."""
Undo = dict[Cell, int]
"""For `Assignment.assign`."""


def roominess(state: Assignment, group: int, nodes: Numbers) -> NDArray[np.float64]:
    """The share of its scarcest resource that each node would have left with one more pod."""
    capacity = state.problem.capacity
    needs = capacity.needs[group]
    shares = (state.room.take(nodes, axis=1) - needs[:, None]) / capacity.size.take(nodes, axis=1)
    return cast(NDArray[np.float64], (shares if needs.all() else shares[needs > 0]).min(axis=0))


class Aim(NamedTuple):
    """What a step must achieve."""

    score: Score
    """To beat. Ranks that it leaves out do not count."""
    or_equal: bool = False
    nodes: Mask | None = None
    appeal: Appeal = roominess
    thrifty: bool = True
    """Whether to prefer a node that one of the group was to leave, which saves an eviction."""

    def met(self, state: Assignment) -> bool:
        score = state.score()[: len(self.score)]
        return score < self.score or (self.or_equal and score == self.score)


def scores_after(
    state: Assignment, group: int, arrived: int, left: int, nodes: Numbers
) -> dict[int, Numbers]:
    """By rank, the score after a change to one of these nodes alone. Other ranks do not change."""
    ranks = state.problem.by_rank(group)
    return {rank: _rank_after(state, rank, group, arrived, left, nodes) for rank in ranks}


def _rank_after(
    state: Assignment, rank: int, group: int, arrived: int, left: int, nodes: Numbers
) -> Numbers:
    scores: Any = state.score()[rank]
    for soft in state.problem.by_rank(group)[rank]:
        rest = scores - state.penalty(soft)
        scores = state.evaluators[soft].penalties_after(group, arrived, left, nodes) + rest
    return cast(Numbers, scores)


def meeting(
    aim: Aim, state: Assignment, group: int, arrived: int, left: int, nodes: Numbers
) -> Mask:
    """For each of the nodes, whether such a change to it would meet the aim."""
    constraints, better = state.problem.by_rank(group), np.zeros(len(nodes), bool)
    tied = _keeping_preferences(state, group, arrived, left, nodes)
    for rank, (now, to_beat) in enumerate(zip(state.score(), aim.score, strict=False)):
        if rank in constraints:
            scores = _rank_after(state, rank, group, arrived, left, nodes)
            if rank in state.barred_ranks(group):
                scores = np.maximum(scores, to_beat)
            better |= tied & (scores < to_beat)
            if not (tied := tied & (scores == to_beat)).any():
                return better
        elif now != to_beat:
            return better | tied if now < to_beat else better
    return better | tied if aim.or_equal else better


def _keeping_preferences(
    state: Assignment, group: int, arrived: int, left: int, nodes: Numbers
) -> Mask:
    kept = np.ones(len(nodes), bool)
    for soft, most in state.preference_limits(group):
        kept &= state.preferred[soft].penalties_after(group, arrived, left, nodes) <= most
    return kept


def _most_preferred(state: Assignment, group: int, nodes: Numbers) -> Numbers:
    """Those that leave no pod worse off than at first, or as near to that as there are."""
    preferences = state.problem.preferences
    for soft in preferences.counting(group):
        penalties = state.preferred[soft].penalties_after(group, 1, 0, nodes)
        nodes = nodes[penalties <= max(penalties.min(), preferences.origin[soft].penalty)]
    return nodes


def _best_scoring(state: Assignment, group: int, aim: Aim, nodes: Numbers) -> Numbers | None:
    """Narrowed down rank by rank. None if even those miss the aim."""
    constraints, ahead, barred = state.problem.by_rank(group), False, state.barred_ranks(group)
    for rank, best in enumerate(state.score()):
        if rank in barred and rank >= len(aim.score):
            nodes = _most_preferred(state, group, nodes)
        if rank in constraints:
            scores = _rank_after(state, rank, group, 1, 0, nodes)
            if rank in barred and rank < len(aim.score):
                scores = np.maximum(scores, aim.score[rank])
            nodes = nodes[scores == (best := scores.item(scores.argmin()))]
        if not ahead and rank < len(aim.score):
            if best > aim.score[rank]:
                return None
            ahead = best < aim.score[rank]
    if barred:
        nodes = _most_preferred(state, group, nodes)
    return nodes if ahead or aim.or_equal else None


def relocate(
    state: Assignment, group: int, source: int, aim: Aim, target: int | None = None
) -> Undo | None:
    """Move a pod to `target`, or else to the best node; or leave all as it was."""
    found = state.problem.index.groups[group]
    undo = {(group, source): state.delta(group, source)}
    state.shift(group, source, -1)
    if found.role.only_leaves:
        landed: Undo | None = {} if aim.met(state) and state.is_legal(undo) else None
    elif target is None:
        landed = put_down(state, found.replacement_group, aim, (group, source))
        landed = landed or _displacing(state, found.replacement_group, aim, (group, source))
    else:
        landed = _put_on(state, found.replacement_group, aim, target, [(group, source)])
    if landed is None:
        state.shift(group, source, 1)
        return None
    return landed | undo


def put_down(state: Assignment, group: int, aim: Aim, *unassigned: Cell) -> Undo | None:
    problem = state.problem
    candidates = problem.destinations[group] & fits(problem.capacity.needs[group], state.room)
    if aim.nodes is not None:
        candidates &= aim.nodes
    nodes = candidates.nonzero()[0]
    if len(nodes) > _SAMPLED_ABOVE:  # A fair sample nearly always has a node as good as the best.
        homes = [n for n, delta in state.deltas[group].items() if delta < 0 and candidates[n]]
        sample = sample_of(nodes, _SAMPLED, group + state.moves * (not aim.or_equal))
        sample = np.concatenate((sample, homes)) if homes and aim.thrifty else sample
        if undo := _put_on_one_of(state, group, aim, sample, unassigned):
            return undo
    return _put_on_one_of(state, group, aim, nodes, unassigned)


def _displacing(state: Assignment, group: int, aim: Aim, unassigned: Cell) -> Undo | None:
    """In the room of placeholders, on the first node where they leave enough."""
    problem, needs = state.problem, state.problem.capacity.needs[group]
    allowed = problem.destinations[group] & (True if aim.nodes is None else aim.nodes)
    for node in filter(allowed.item, problem.placeholders):
        undo = Undo()
        for other in problem.placeholders[node]:
            while state.price_to_unassign(other, node) is not None:
                if fits(needs, state.room[:, [node]]).all():
                    break
                undo.setdefault((other, node), state.delta(other, node))
                state.shift(other, node, -1)
        if undo and (landed := _put_on(state, group, aim, node, [unassigned])):
            return landed | undo
        state.assign(undo)
    return None


def sample_of(nodes: Numbers, size: int, offset: int) -> Numbers:
    """None of them twice."""
    if 3 * size > len(nodes) or size > len(_GOLDEN):
        return nodes
    places = (_GOLDEN[:size] * len(nodes)).astype(np.int64) + offset
    return cast(Numbers, nodes.take(places, mode="wrap"))


def admitting(state: Assignment, group: int, nodes: Numbers) -> Numbers:
    """Those where one more pod would keep the group's hard rules, and the preferences in force."""
    for hard in state.problem.hard.own[group]:
        weight = hard.measure.weights.get(group, 0)
        nodes = nodes[state.hard_evaluators[hard].admits(weight, nodes)]
    if state.problem.preferences.counting(group):
        nodes = nodes[_keeping_preferences(state, group, 1, 0, nodes)]
    return nodes


def _put_on_one_of(
    state: Assignment, group: int, aim: Aim, nodes: Numbers, unassigned: Sequence[Cell]
) -> Undo | None:
    nodes = admitting(state, group, nodes)
    for _ in range(_TARGETS_TRIED):
        if not nodes.size or (target := _best(state, group, aim, nodes)) is None:
            break
        if undo := _put_on(state, group, aim, target, unassigned):
            return undo
        nodes = nodes[nodes != target]
    return None


def _put_on(
    state: Assignment, group: int, aim: Aim, node: int, unassigned: Sequence[Cell]
) -> Undo | None:
    undo = {(group, node): state.delta(group, node)}
    state.shift(group, node, 1)
    if aim.met(state) and state.is_legal([*unassigned, *undo]):
        return undo
    state.shift(group, node, -1)
    return None


def _best(state: Assignment, group: int, aim: Aim, candidates: Numbers) -> int | None:
    if (nodes := _best_scoring(state, group, aim, candidates)) is None:
        return None
    # The first replacement of a surge must find a place while all the old pods still count.
    beside = state.problem.open_beside_surged(group)
    if (
        beside is not None
        and beside[nodes].any()
        and max(state.deltas[group].values(), default=0) < 1
    ):
        nodes = nodes[beside[nodes]]
    reluctance = state.problem.less_preferred[group].view(np.int8)[nodes]
    if aim.nodes is None and state.problem.vacancy:  # It might have to move on from there.
        reluctance += 2 * state.problem.emptiable.view(np.int8)[nodes]
    if rival := state.problem.hard.shutting_out(group):  # Leave the others what they still have.
        reluctance += 4 * state.hard_evaluators[rival].admits(0, nodes).view(np.int8)
    if aim.thrifty and (homes := [n for n, delta in state.deltas[group].items() if delta < 0]):
        is_home = np.zeros(len(state.problem.index.nodes), bool)
        is_home[homes] = True
        reluctance[is_home[nodes]] = -1
    nodes = nodes[reluctance == reluctance[reluctance.argmin()]]
    if state.problem.index.extras.keep_apart and aim.appeal is roominess:
        nodes = _loneliest(state, group, nodes)
    return most_appealing(state, group, nodes, aim.appeal)


def _loneliest(state: Assignment, group: int, nodes: Numbers) -> Numbers:
    """Those with the fewest of the group's pods on them, and then in their zone."""
    index = state.problem.index
    pods = np.zeros(len(index.nodes), np.int64)
    for node, own in index.groups[group].pods.items():
        pods[node] = len(own)
    for node, delta in state.deltas[group].items():
        pods[node] += delta
    zones = index.by_label(names.ZONE).array + 1
    for company in (pods, np.bincount(zones, pods * index.open)[zones]):
        nodes = nodes[company[nodes] == company[nodes].min()]
    return nodes


def most_appealing(state: Assignment, group: int, nodes: Numbers, appeal: Appeal) -> int:
    if (stride := len(nodes) // _COMPARED) > 1:  # Any of them will do, so a sample is enough.
        nodes = nodes[(group + len(nodes)) % stride :: stride]
    return int(nodes[appeal(state, group, nodes).argmax()])


def bulk(state: Assignment, group: int) -> float:
    return state.problem.capacity.bulk[group]
