"""For when the scheduler chooses: only evictions that gain wherever the pod is likely to land."""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from trimtab.model.cluster.objects import Pod
from trimtab.planning.constraints.capacity import fits
from trimtab.planning.constraints.equivalence import Role
from trimtab.planning.constraints.evaluator import VacancyEvaluator
from trimtab.planning.constraints.types import PenaltyBounds, PlacementCost
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.search.construction.greedy import (
    descend_rank,
    promising_sources,
    unmet_constraints,
)
from trimtab.planning.search.construction.steps import Aim, admitting, bulk, meeting
from trimtab.planning.search.driver import Search
from trimtab.planning.sequencing.wave_builder import Order, WaveBuilder
from trimtab.planning.simulation.moves import PodReplacement
from trimtab.planning.simulation.state import ClusterState
from trimtab.planning.strategies.together import in_groups
from trimtab.scheduling.scoring import likely_nodes


class Unsteered:
    """The search's assignment follows along."""

    def __init__(self, search: Search, deadline: Deadline, tainting: bool) -> None:
        self._search, self._deadline, self._tainting = search, deadline, tainting
        self._state, self._problem = search.state, search.state.problem
        self._index = self._problem.index
        self._builder = WaveBuilder(ClusterState(self._index.placement), max_in_flight=1)
        self._vacant: frozenset[str] = frozenset()
        self.as_good: dict[str, frozenset[str]] = {}
        """By the old pod's uid, the nodes where its move would do as well."""
        self._free: set[str] = set()
        """The uids of drained pods whose gain depends on no other pod."""

    def order(self) -> Order:
        state, vacancy = self._state, self._problem.vacancy
        moves = None
        while moves != (moves := state.moves):
            for number, rank in enumerate(self._problem.ranks):
                least = {soft: self._search.bounds.least[soft] for soft in rank.constraints}
                if vacancy in least and state.vacancy and self._tainting:
                    self._empty_all(self._worth_emptying(state.vacancy, number), number)
                    continue
                counted = {group for soft in least for group in soft.measure.weights}
                for group in sorted(counted & state.deltas.keys()):
                    self._move_all(group, number, least)
        return Order(self._builder.waves)

    def in_fewer_waves(self, order: Order, made: int) -> Order:
        """A drain that comes first gains wherever a pod lands, so its moves need not take turns."""
        state, problem, places = self._state, self._problem, {}
        first = list(takewhile(lambda w: w.replacements[0].old.uid in self._free, order.waves))
        for old, _, _ in (wave.replacements[0] for wave in first):
            group = self._index.group_of[old.uid].replacement_group
            room = problem.destinations[group] & fits(problem.capacity.needs[group], state.room)
            good = (self._index.nodes[n].name for n in admitting(state, group, room.nonzero()[0]))
            places[old.uid] = max(1, len(self.as_good[old.uid].intersection(good)))
        joined = in_groups(first, places, self._index.snapshot, problem.max_in_flight, made)
        return Order([*joined, *order.waves[len(first) :]])

    def _move_all(self, group: int, rank: int, least: PenaltyBounds) -> None:
        state = self._state
        if unmet_constraints(state, group, least):
            with state.keeping_preferences(rank in self._problem.giving_way):
                while any(self._moved(pod, self._aim(rank)) for pod in self._victims(group, least)):
                    pass

    def _aim(self, rank: int, or_equal: bool = False) -> Aim:
        return Aim(self._state.score()[: rank + 1], or_equal)

    def _victims(self, group: int, least: PenaltyBounds) -> Iterator[Pod]:
        for source in promising_sources(self._state, group, least):
            if (delta := self._state.delta(group, source)) <= 0 and not self._deadline.passed():
                yield self._problem.movable[group][source][-delta]

    def _worth_emptying(self, evaluator: VacancyEvaluator, rank: int) -> list[int]:
        """The nodes that a steered plan would empty. With the empty ones, they get the taint."""
        state = self._state
        before, changes = evaluator.counts.copy(), state.changes()
        descend_rank(state, rank, self._search.bounds.least, self._deadline, scarce=False)
        vacant = np.flatnonzero((evaluator.counts == 0) & evaluator.rewarded & self._index.open)
        emptied = np.flatnonzero((evaluator.counts == 0) & (before > 0)).tolist()
        state.become(changes)
        self._vacant = frozenset(self._index.nodes[node].name for node in vacant.tolist())
        return sorted(emptied, key=lambda node: before[node])

    def _empty_all(self, nodes: list[int], rank: int) -> None:
        state, movable = self._state, self._problem.movable
        for node in (node for node in nodes if not state.arrivals[node]):
            score, changes, planned = state.score(), state.changes(), len(self._builder.waves)
            groups = sorted(state.unassignable_on(node), key=lambda group: -bulk(state, group))
            occupants = (group for group in groups if group in self._index.occupants)
            pods = [pod for g in occupants for pod in movable[g][node][-state.delta(g, node) :]]
            moved = all(self._moved(p, self._aim(rank, or_equal=True), self._vacant) for p in pods)
            if not (moved and state.score() < score) or self._deadline.passed():
                state.become(changes)
                self._builder.take_back(keep=planned)

    def _moved(self, pod: Pod, aim: Aim, shunned: frozenset[str] = frozenset()) -> bool:
        state, index = self._state, self._index
        group, source = index.group_of[pod.uid], index.node_index[pod.node]
        if state.price_to_unassign(group.id, source) is None:
            return False
        undo = state.assign({(group.id, source): state.delta(group.id, source) - 1})
        # A pod that is only being renewed may stay where it is.
        shunned |= {pod.node} if self._tainting and group.role is Role.RUNNING else set()
        target = "" if group.role.only_leaves else self._landing(pod, aim, shunned)
        if target:
            cell = group.replacement_group, index.node_index[target]
            undo = {**state.assign({cell: state.delta(*cell) + 1}), **undo}
        if target is None or not (aim.met(state) and state.is_legal(undo)):
            state.assign(undo)
            return False
        self._builder.add(PodReplacement.of(pod, target, index.snapshot, self._problem.surges(pod)))
        self._builder.close(shunned=shunned)
        if target and index.nodes[source].drain and len(aim.score) == 1 and not shunned:
            measures = (soft.measure for soft in self._problem.by_rank(group.id)[0])
            if all(isinstance(each, PlacementCost) for each in measures):
                self._free.add(pod.uid)
        return True

    def _landing(self, pod: Pod, aim: Aim, shunned: frozenset[str]) -> str | None:
        """The likeliest node, if every likely one meets the aim."""
        state, index, placement = self._state, self._index, self._builder.cluster.placement
        group = index.group_of[pod.uid]
        arriving = group.replacement_group
        good = meeting(aim, state, arriving, 1, 0, np.arange(len(index.nodes)))
        good &= self._problem.destinations[arriving]
        good[[index.node_index[name] for name in shunned]] = False
        if not good.any():
            return None
        surged = [PodReplacement(pod, pod).surged] if self._problem.surges(pod) else []
        with placement.changed(without=[pod], plus=surged):
            nodes = likely_nodes(group.replacement_of(pod), placement, shunned)
        likely = [index.node_index[node.name] for node in nodes]
        # A pod arriving where one of its group has left would make both moves pointless.
        if not (likely and good[likely].all() and state.delta(arriving, likely[0]) >= 0):
            return None
        self.as_good[pod.uid] = frozenset(index.nodes[node].name for node in good.nonzero()[0])
        return nodes[0].name
