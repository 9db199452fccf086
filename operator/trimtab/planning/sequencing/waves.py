"""Puts an assignment's moves in an order in which each is legal when it happens."""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from trimtab.model.cluster.objects import Pod
from trimtab.model.results.plan import Start
from trimtab.planning.constraints.equivalence import Role
from trimtab.planning.constraints.types import DomainCount, SoftConstraint
from trimtab.planning.disruption.wave_limits import WaveLimits
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.problem.preferences import no_worse
from trimtab.planning.sequencing.wave_builder import Order, WaveBuilder
from trimtab.planning.simulation.moves import PodReplacement, simulate_wave
from trimtab.planning.simulation.state import ClusterState
from trimtab.scheduling.filters import filter_for

_SWAP_SIMULATIONS = 3_000
_RESHUFFLED_MOVES = 400
NOWHERE = -1


def order_moves(state: Assignment) -> Order:
    """Early choices can block later moves, so a few moves get several tries in shuffled order."""
    best = _Sequencer(state, None).run()
    for seed in range(min(12, _RESHUFFLED_MOVES // max(1, state.moves)) if best.stuck else 0):
        other = _Sequencer(state, random.Random(seed)).run()
        best = max(best, other, key=lambda order: len(order.replacements))
        if not best.stuck:
            break
    return best


class _Sequencer:
    def __init__(self, state: Assignment, rng: random.Random | None) -> None:
        self._problem, self._rng = state.problem, rng
        self._index = state.problem.index
        self._snapshot = self._index.snapshot
        cluster = ClusterState(self._index.placement)
        self._builder = WaveBuilder(cluster, self._problem.max_in_flight)
        self._placement = cluster.placement
        self._victims: dict[int, list[Pod]] = defaultdict(list)
        self._targets: dict[int, list[int]] = defaultdict(list)
        self._nodes: dict[int, set[int]] = defaultdict(set)
        self._starts: list[Start] = []
        self._placeholders: dict[int, list[Pod]] = defaultdict(list)
        """By node, those that have yet to be displaced."""
        self._turn: dict[str, int] = {}
        self._collect(state)
        if rng:
            for group in self._victims:
                rng.shuffle(self._victims[group])
                rng.shuffle(self._targets[group])
        # The room that each node would have if all its arrivals came and none of its pods left.
        self._slack = state.room.copy()
        for pod in chain(*self._victims.values(), *self._placeholders.values()):
            self._slack[:, self._node(pod)] -= self._problem.capacity.frees[self._group(pod)]
        self._crowded = set((self._slack < 0).nonzero()[1].tolist())
        self._simulations = 0

    def _collect(self, state: Assignment) -> None:
        waiting: dict[int, Iterator[Pod]] = {}
        for (number, node), delta in state.changes().items():
            group = self._index.groups[number]
            self._nodes[group.family].add(node)
            if group.waiting:
                queue = waiting.setdefault(group.id, iter(group.waiting))
                name = self._index.nodes[node].name
                self._starts += (Start(next(queue), group.title, name) for _ in range(delta))
            elif group.role is Role.DISPLACEABLE:
                self._placeholders[node] += state.victims(group.id, node)
            else:
                targets = [NOWHERE] * -delta if group.role is Role.FAILED else [node] * delta
                self._victims[group.family] += state.victims(group.id, node)
                self._targets[group.family] += targets
        if state.vacancy:  # Node by node, so that a run which stops early leaves few half empty.
            leaving = Counter(pod.node for pods in self._victims.values() for pod in pods)
            for pods in self._victims.values():
                pods.sort(key=lambda pod: (leaving[pod.node], pod.node))
            in_turn = sorted(leaving, key=lambda name: (leaving[name], name))
            self._turn = {name: turn for turn, name in enumerate(in_turn)}

    def run(self) -> Order:
        builder, queue = self._builder, sorted(map(self._urgency, self._victims))
        while queue:
            if swap := not (self._fill(queue, patient=True) or self._fill(queue, patient=False)):
                for move in self._swap():
                    builder.add(move)
                    self._take(move)
                queue = sorted(self._urgency(g) for g, pods in self._victims.items() if pods)
            if not builder.open:
                break
            self._note_room(builder.open)
            builder.close(swap, self._started)
        self._displace_the_rest()
        # A group's other moves count too: which pod took which target is part of being stuck.
        left = (self._nodes[group] for group, pods in self._victims.items() if pods)
        unstarted = (self._nodes[self._group(each.pod)] for each in self._starts)
        return Order(builder.waves, frozenset().union(*left, *unstarted))

    def _displace_the_rest(self) -> None:
        """Last, or their replacements would take room that the moves count on."""
        builder = self._builder
        for _, pods in sorted(self._placeholders.items()):
            if builder.open and not builder.has_room(len(pods)):
                builder.close(starts=self._started)
            for pod in pods:
                builder.add(self._replacement(pod, NOWHERE))
        if builder.open:
            builder.close(starts=self._started)

    def _started(self) -> tuple[Start, ...]:
        started = tuple(each for each in self._starts if not self._builder.cluster.start([each]))
        self._starts = [each for each in self._starts if each not in started]
        return started

    def _urgency(self, group: int) -> tuple[float, int]:
        """Long queues go first, or their tails would trail on in waves of one."""
        pods = self._victims[group]
        if self._rng:
            return self._rng.random(), group
        return self._turn[pods[0].node] if self._turn else -len(pods), group

    def _node(self, pod: Pod) -> int:
        return self._index.node_index.get(pod.node, NOWHERE)

    def _group(self, pod: Pod) -> int:
        return self._index.group_of[pod.uid].id

    def _entangled(self, pod: Pod) -> bool:
        return bool(self._measures(pod))

    def _measures(self, pod: Pod) -> frozenset[DomainCount]:
        return self._problem.hard.measures(self._index.group_of[pod.uid].replacement_group)

    def _linked(self, first: Pod, second: Pod) -> bool:
        """Whether some rule about other pods involves both."""
        return not self._measures(first).isdisjoint(self._measures(second))

    def _renews(self, pod: Pod) -> bool:
        """Whether its replacement may be meant for the very room that it leaves."""
        return self._index.group_of[pod.uid].role is Role.EXPIRED

    def _replacement(self, pod: Pod, target: int) -> PodReplacement:
        name = "" if target == NOWHERE else self._index.nodes[target].name
        return PodReplacement.of(pod, name, self._snapshot, self._problem.surges(pod))

    def _fill(self, queue: list[tuple[float, int]], patient: bool) -> bool:
        """Adds moves that are legal one after another. Says whether there were any."""
        stalled = []
        while queue and self._builder.has_room():
            group = heapq.heappop(queue)[1]
            if move := self._next_move(group, patient):
                self._take(move)
                if self._victims[group]:
                    heapq.heappush(queue, self._urgency(group))
            elif self._victims[group]:
                stalled.append(group)
        for group in stalled:
            heapq.heappush(queue, self._urgency(group))
        return bool(self._builder.open)

    def _next_move(self, group: int, patient: bool) -> PodReplacement | None:
        builder = self._builder
        for pod in self._next_victims(group):
            unblocks = self._node(pod) in self._crowded
            for target in self._worth_simulating(pod, builder.open):
                # Scarce room is first for the moves that free other scarce room.
                if patient and not unblocks and target in self._crowded:
                    continue
                move = self._replacement(pod, target)
                # It only needs room, on a node that has enough for all that come.
                if not (self._entangled(pod) or pod.claims or target in self._crowded):
                    builder.add(move)
                    return move
                if builder.try_add(move, self._related(move)) or self._displaces_for(move):
                    return move
        return None

    def _displaces_for(self, move: PodReplacement) -> bool:
        """Adds the move with the fewest placeholders that it needs gone, if any will do."""
        builder, there = self._builder, self._placeholders.get(self._node(move.new))
        if not (there and builder.has_room() and builder.allows(move.old)):
            return False
        together = [*self._related(move), move]
        needed = [self._replacement(pod, NOWHERE) for pod in there]
        if simulate_wave(self._placement, together + needed, swap=False):
            return False
        for each in list(needed):
            fewer = [other for other in needed if other is not each]
            needed = needed if simulate_wave(self._placement, together + fewer, False) else fewer
        for each in (move, *needed):
            builder.add(each)
        for each in needed:
            there.remove(each.old)
        return True

    def _related(self, move: PodReplacement) -> list[PodReplacement]:
        """The moves of the open wave that bear on this one, directly or through others."""
        related, others = [move], list(self._builder.open)
        for known in related:  # It grows as it is walked.
            for other in list(others):
                at = other.old.node if other.gives_room_up else other.new.node
                if at == known.new.node or self._linked(known.old, other.old):
                    related.append(other)
                    others = [each for each in others if each is not other]
        apart = set(map(id, others))
        return [each for each in self._builder.open if id(each) not in apart]

    def _worth_simulating(self, pod: Pod, wave: Sequence[PodReplacement]) -> Iterator[int]:
        """The first target usually does. If not, the filters are set up once for all the others."""
        first, *others = self._targets_for(pod)
        yield first
        if others and self._entangled(pod):
            linked = [each for each in wave if self._linked(pod, each.old)]
            gone, come = [pod, *(each.old for each in linked)], [each.new for each in linked]
            with self._placement.changed(without=gone, plus=come):
                objection = filter_for(self._replacement(pod, first).new, self._placement)
                others = [node for node in others if not objection(self._index.nodes[node])]
        yield from others

    def _targets_for(self, pod: Pod) -> Iterable[int]:
        targets = dict.fromkeys(self._targets[self._group(pod)])
        if len(targets) > 1 and (own := self._problem.preferences.own(self._group(pod))):
            targets = dict.fromkeys(self._by_preference(pod, list(targets), own))
        # A pod that is renewed in place needs no other room, and takes nobody else's.
        return {self._node(pod): None} | targets if self._node(pod) in targets else targets

    def _by_preference(
        self, pod: Pod, targets: list[int], constraints: Sequence[SoftConstraint]
    ) -> list[int]:
        """First the least liked that is no worse, leaving the better to pods that need them."""
        evaluators = [self._problem.preferences.origin[soft] for soft in constraints]
        group, nodes = self._index.group_of[pod.uid], np.array(targets, np.int64)
        missed = [each.penalties_after(group.replacement_group, 1, 0, nodes) for each in evaluators]
        worse = ~no_worse(evaluators, group, self._node(pod), nodes)
        return list(nodes[np.lexsort((-np.sum(missed, axis=0), worse))].tolist())

    def _next_victims(self, group: int) -> Iterator[Pod]:
        """Where the pod comes from matters to its replacement only under rules about other pods."""
        pods = self._victims[group]
        if not pods or not self._builder.allows(pods[0]):
            return
        if self._crowded:
            pods = sorted(pods, key=lambda pod: self._node(pod) not in self._crowded)
        sources = set()
        for pod in pods:
            if (origin := self._origin(pod)) not in sources and self._builder.allows(pod):
                sources.add(origin)
                yield pod
                if not (self._entangled(pod) or self._renews(pod)):
                    return

    def _origin(self, pod: Pod) -> object:
        """The same for pods whose leaving no rule can tell apart."""
        if self._renews(pod):
            return pod.node
        node, measures = self._node(pod), self._problem.hard.measures(self._group(pod))
        return frozenset((each.domains, each.domains.of_node[node]) for each in measures)

    def _take(self, move: PodReplacement) -> None:
        self._victims[self._group(move.old)].remove(move.old)
        self._targets[self._group(move.old)].remove(self._node(move.new))

    def _note_room(self, wave: Sequence[PodReplacement]) -> None:
        for old, *_ in wave:
            if (node := self._node(old)) in self._crowded:
                self._slack[:, node] += self._problem.capacity.frees[self._group(old)]
                if (self._slack[:, node] >= 0).all():
                    self._crowded.remove(node)

    def _swap(self) -> list[PodReplacement]:
        """The fewest moves that are legal together though none is alone."""
        pods = [pod for pods in self._victims.values() for pod in pods]
        self._simulations = 0
        for size in range(2, min(len(pods), self._problem.max_in_flight) + 1):
            for first in self._options(pods, []):
                if found := self._completed([first], pods, size):
                    return found
        return []

    def _options(
        self, pods: Sequence[Pod], wave: Sequence[PodReplacement]
    ) -> Iterator[PodReplacement]:
        """The moves of these pods that could join the wave, without interchangeable twins."""
        limits, seen = WaveLimits(), set()
        for old, *_ in wave:
            limits.add(self._builder.shares_of(old))
        for pod in pods:
            group = self._group(pod)
            if (group, pod.node) in seen or not limits.allows(self._builder.shares_of(pod)):
                continue
            if all(pod is not old for old, *_ in wave):
                seen.add((group, pod.node))
                own = (each.new for each in wave if self._group(each.old) == group)
                taken = Counter(map(self._node, own))
                for target in Counter(self._targets[group]) - taken:
                    yield self._replacement(pod, target)

    def _completed(
        self, wave: list[PodReplacement], pods: Sequence[Pod], size: int
    ) -> list[PodReplacement] | None:
        self._simulations += 1
        if self._simulations > (_SWAP_SIMULATIONS // 10 if self._rng else _SWAP_SIMULATIONS):
            return None
        if not (failure := simulate_wave(self._placement, wave, swap=True)):
            return wave
        if len(wave) == size:
            return None
        old, new, _ = wave[at := failure.position(wave)]
        entangled = self._entangled(old)
        helpers = [p for p in pods if p.node == new.node or (entangled and self._entangled(p))]
        for helper in self._options(helpers, wave):
            for position in (at, len(wave))[: 1 + self._entangled(helper.old)]:
                longer = [*wave[:position], helper, *wave[position:]]
                if found := self._completed(longer, pods, size):
                    return found
        return None
