"""Undoes every move that the score does as well without."""

from itertools import zip_longest

import numpy as np

from trimtab.planning.constraints.domain_counts import DomainCountEvaluator
from trimtab.planning.constraints.equivalence import Role
from trimtab.planning.constraints.evaluators import PlacementCostEvaluator
from trimtab.planning.constraints.types import OUTSIDE, Numbers
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.search.construction.steps import Aim, meeting


def drop_idle_moves(state: Assignment) -> None:
    moves = None
    with state.keeping_preferences():
        while moves != (moves := state.moves):
            for group in (group for group, deltas in state.deltas.items() if deltas):
                _drop_moves_of(state, group)


def _drop_moves_of(state: Assignment, group: int) -> None:
    if state.problem.index.groups[group].role is Role.DISPLACEABLE:
        for node in list(state.deltas[group]):
            while state.delta(group, node) and _kept_in_place(state, group, node):
                pass
    elif homes := _homes(state, group):
        nodes = np.array(homes, np.int64)
        for target in [node for node, delta in state.deltas[group].items() if delta > 0]:
            while state.delta(group, target) > 0 and _sent_home(state, group, target, nodes):
                pass


def _kept_in_place(state: Assignment, group: int, node: int) -> bool:
    aim = Aim(state.score(), or_equal=True)
    state.shift(group, node, 1)
    if not (is_idle := aim.met(state) and state.is_legal([(group, node)])):
        state.shift(group, node, -1)
    return is_idle


def _homes(state: Assignment, group: int) -> list[int]:
    """The nodes that its pods leave; but not those that are emptied for their own sake."""
    deltas, vacancy = state.deltas[group], state.vacancy
    homes = [node for node, delta in deltas.items() if delta < 0]
    if vacancy and all(vacancy.counts[node] > 1 for node, delta in deltas.items() if delta > 0):
        return [node for node in homes if not vacancy.is_vacated(node)]
    return homes


def _not_plainly_worse(state: Assignment, group: int, target: int, homes: Numbers) -> Numbers:
    """Nearly every move is needed for the first rule that tells its two ends apart."""
    problem, undecided, kept = state.problem, homes.tolist(), list[int]()
    constraints = problem.counting[group]
    for soft, following in zip_longest(constraints, constraints[1:]):
        evaluator = state.evaluators[soft]
        if following and problem.rank_of[following] == problem.rank_of[soft]:
            break
        if isinstance(evaluator, PlacementCostEvaluator):
            charges = evaluator.measure.charges
            harms = [charges.item(home) - charges.item(target) for home in undecided]
        elif isinstance(evaluator, DomainCountEvaluator) and evaluator.measure.skew == 1:
            of_node, counts = evaluator.measure.domains.of_node, evaluator.counts
            here, *domains = [of_node[node] for node in (target, *undecided)]
            if here == OUTSIDE or OUTSIDE in domains:
                break
            harms = [(d != here) * (counts.get(d, 0) + 1 - counts[here]) for d in domains]
        else:
            break
        kept += (home for home, harm in zip(undecided, harms, strict=True) if harm < 0)
        undecided = [home for home, harm in zip(undecided, harms, strict=True) if not harm]
        if not undecided:
            break
    return np.array(kept + undecided, np.int64)


def _sent_home(state: Assignment, group: int, target: int, homes: Numbers) -> bool:
    if not (homes := _not_plainly_worse(state, group, target, homes)).size:
        return False
    aim = Aim(state.score(), or_equal=True)
    state.shift(group, target, -1)
    for home in homes[meeting(aim, state, group, 0, -1, homes)].tolist():
        if state.delta(group, home) < 0:
            state.shift(group, home, 1)
            if state.is_legal([(group, home), (group, target)]):
                return True
            state.shift(group, home, -1)
    state.shift(group, target, 1)
    return False
