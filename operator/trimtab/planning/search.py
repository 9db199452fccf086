"""Finds the target layout: count a bound, build a start, and call the ILP only for the gap."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.planning import neighbourhoods
from trimtab.planning.capacity import UNLIMITED
from trimtab.planning.deadline import Deadline
from trimtab.planning.exact import Effort, Exact
from trimtab.planning.formulation import DeadEnd, Scope
from trimtab.planning.greedy import descend, drop_idle_moves
from trimtab.planning.layout import Layout
from trimtab.planning.problem import Problem
from trimtab.planning.proof import Part, Proof

Progress = Callable[[str, Layout], None]

# Sizes are in cells, a group on a node. Effort is counted and not timed, so that it repeats.
WHOLE_CELLS = 3_000
FLOORS_CELLS = 60_000
_WHOLE = Effort(branches=2_000)
_NEARBY = Effort(branches=50, keep_met=True)
_FLOORS_BRANCHES = 200
_FLOORS_GAP = 0.01
_ATTEMPTS_PER_PART = 4
_FRUITLESS_SOLVES = 30


class Search:
    def __init__(
        self, problem: Problem, deadline: Deadline, progress: Progress = lambda *_: None
    ) -> None:
        self.layout, self.proof = Layout(problem), Proof(problem)
        self._problem, self._deadline, self._progress = problem, deadline, progress
        self._whole = self._everywhere(problem.movable)
        self._cells = sum(int(mask.sum()) for mask in problem.destinations.values())
        self._scarce = sum(part.fewest_moves for part in self.proof.parts) > problem.allowance
        self._tightened: set[Part] = set()

    @property
    def is_small(self) -> bool:
        return self._cells <= WHOLE_CELLS

    def descend(self) -> None:
        descend(self.layout, self.proof.floors, self._deadline, self._scarce)

    def improve(self, dead_ends: Sequence[DeadEnd] = ()) -> None:
        """From the present layout, to the best that can be found and that is no dead end."""
        if not self.proof.is_optimal(self.layout):
            self._close_gap(dead_ends)
        varied = any(self._problem.price.values()) or self.layout.cost()[1]
        if self.is_small and varied and any(self.layout.cost()):
            self._exact(self._whole, _WHOLE, dead_ends).cheapest_victims()

    def _close_gap(self, dead_ends: Sequence[DeadEnd]) -> None:
        layout, proof = self.layout, self.proof
        if self.is_small:
            self._progress("solving the whole cluster", layout)
            exact = self._exact(self._whole, _WHOLE, dead_ends)
            bound = None if self._scarce else exact.reach_floors()
            is_best = bound is not None or exact.best_score()
            bound = exact.fewest_moves() if bound is None else bound
            proof.note(layout.score(), bound, is_best)
            if proof.is_optimal(layout) or dead_ends:
                return
        elif self._scarce and layout.moves == self._problem.allowance:
            return  # The start took the best gains; a few nodes at a time cannot see more.
        elif self._cells <= FLOORS_CELLS and not dead_ends and self._reach_floors():
            return
        self._search_neighbourhoods(dead_ends)
        drop_idle_moves(layout)

    def _reach_floors(self) -> bool:
        """With every want hard, the model is small enough for a cluster of some hundred nodes."""
        self._progress("solving the whole cluster", self.layout)
        fewest = sum(part.fewest_moves for part in self.proof.parts)
        effort = Effort(_FLOORS_BRANCHES, move_gap=max(0.9, fewest * _FLOORS_GAP))
        with self._deadline.share(0.5) as deadline:
            exact = Exact(self.layout, self._whole, self.proof.floors, effort, deadline)
            bound = exact.reach_floors()
        if bound is None:
            return False
        self.proof.note(self.layout.score(), bound, is_best=True)
        drop_idle_moves(self.layout)
        return True

    def _search_neighbourhoods(self, dead_ends: Sequence[DeadEnd]) -> None:
        self._tighten_parts()
        # Gains in the score come last too, so that planning again on the result finds none.
        self._sweep(self._scope_for_score, dead_ends)
        score = self.layout.score()
        self._sweep(self._scope_for_moves, dead_ends)
        if self.layout.score() != score:
            self._sweep(self._scope_for_score, dead_ends)

    def _scope_for_score(self, part: Part, attempt: int) -> Scope | None:
        if part.at_best(self.layout):
            return None
        if attempt == 0 and len(part.groups) * len(self._problem.census.nodes) <= WHOLE_CELLS:
            return self._everywhere(part.groups)
        return neighbourhoods.for_score(self.layout, part, self.proof.floors, attempt)

    def _scope_for_moves(self, part: Part, attempt: int) -> Scope | None:
        if self.layout.moves_of(part.groups) <= part.fewest_moves:
            return None
        if attempt == 0 and len(part.groups) * len(self._problem.census.nodes) <= WHOLE_CELLS:
            return self._everywhere(part.groups)
        return neighbourhoods.for_moves(self.layout, part, attempt)

    def _sweep(
        self, scope_for: Callable[[Part, int], Scope | None], dead_ends: Sequence[DeadEnd]
    ) -> None:
        """Go round the parts until a whole round gains nothing."""
        layout, gained = self.layout, True
        while gained:
            gained, fruitless = False, 0
            for attempt in range(_ATTEMPTS_PER_PART):
                for part in self.proof.parts:
                    while fruitless < _FRUITLESS_SOLVES and (scope := scope_for(part, attempt)):
                        if self._deadline.passed():
                            return
                        self._progress("solving a few nodes at a time", layout)
                        before = layout.score(), layout.moves
                        exact = self._exact(scope, _NEARBY, dead_ends)
                        exact.best_score()
                        if layout.score() != before[0] or scope_for == self._scope_for_moves:
                            exact.fewest_moves()
                        if (layout.score(), layout.moves) == before:
                            fruitless += 1
                            break
                        gained, fruitless = True, 0
            if gained:
                self.descend()

    def _tighten_parts(self) -> None:
        """Learn what each unsettled part could reach if room were no obstacle."""
        problem, nodes = self._problem, len(self._problem.census.nodes)
        parts = [
            part
            for part in self.proof.parts
            if part not in self._tightened and not part.settled(self.layout)
            if len(part.groups) * nodes <= WHOLE_CELLS
        ]
        if not parts:
            return
        part_of = {group: part for part in self.proof.parts for group in part.groups}
        relaxed = replace(
            problem.unlimited(),
            capacity=replace(problem.capacity, room=np.full_like(problem.capacity.room, UNLIMITED)),
            barred={group: ~mask for group, mask in problem.destinations.items()},
            guards=[
                guard
                for guard in problem.guards
                if len({part_of.get(g) for g in (guard.group, *guard.bound.weights)} - {None}) == 1
            ],
        )
        layout = Layout(relaxed, self.layout.changes())
        descend(layout, self.proof.floors, self._deadline, scarce=False)
        for part in parts:
            self._tightened.add(part)
            if part.settled(layout) or self._deadline.passed():
                continue
            self._progress("bounding workloads one at a time", self.layout)
            scope = self._everywhere(part.groups)
            exact = Exact(
                layout, scope, self.proof.floors, Effort(_FLOORS_BRANCHES), self._deadline
            )
            if exact.best_score():
                counted = part.fewest_moves if part.at_best(layout) else 0
                bound = exact.fewest_moves() - (layout.moves - layout.moves_of(part.groups))
                part.best_score, part.fewest_moves = part.score(layout), max(counted, bound)

    def _everywhere(self, groups: Iterable[int]) -> Scope:
        return dict.fromkeys(groups, range(len(self._problem.census.nodes)))

    def _exact(self, scope: Scope, effort: Effort, dead_ends: Sequence[DeadEnd]) -> Exact:
        return Exact(self.layout, scope, self.proof.floors, effort, self._deadline, dead_ends)
