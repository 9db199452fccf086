"""Carries out moves that go together: evict, steer, and see the replacements available."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from trimtab.execution.core.move_state import GATE_MARGIN, MoveState
from trimtab.execution.core.observer import Observer
from trimtab.execution.core.ports import Answer, Clock, Cluster, Journal, Steerer, Verdict
from trimtab.execution.nodes.reservations import Reservations
from trimtab.execution.waves.cluster_view import View
from trimtab.execution.waves.eviction import evict
from trimtab.execution.waves.gates import Gatekeeper
from trimtab.execution.waves.placeholders import Placeholders
from trimtab.execution.waves.replacements import Matcher
from trimtab.execution.waves.surge import Surges
from trimtab.logs import log
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.errors import ClusterError, ForbiddenError
from trimtab.model.results.outcome import Attempt, Result
from trimtab.model.results.plan import Move, Wave
from trimtab.planning.simulation.moves import PodReplacement

FASTEST_POLL, SLOWEST_POLL = 0.1, 1.0
# Within the 30 s that Kubernetes gives a pod between SIGTERM and SIGKILL.
STEERING_AFTER_STOP = 15
ADMISSION_LAG = 3
# How long a look at the other replicas is good for.
FRESH = 0.5


@dataclass(frozen=True)
class ExecutionContext:
    cluster: Cluster
    clock: Clock
    steerer: Steerer | None
    stopped: Callable[[], str | None]
    """Why the process must end, once it must."""
    barred: Callable[[], str | None]
    """Why no further move may start. Those in flight are seen through."""
    observer: Observer
    is_leader: Callable[[], bool]
    """Whether the Lease is still held."""
    journal: Journal | None = None
    cordon: Callable[[str], None] | None = None
    """For a plan that drains nodes."""


def owners_of(moves: Iterable[Move]) -> set[str]:
    """The uids of the controllers whose new pods are to be steered."""
    return {move.pod.controller.uid for move in moves if move.target and move.pod.controller}


class WaveRun:
    def __init__(
        self,
        number: int,
        wave: Wave,
        snapshot: Snapshot,
        context: ExecutionContext,
        ready_timeout: float,
        on_miss: Callable[[Attempt], None],
        reservations: Reservations,
        view: View | None = None,
    ) -> None:
        """Runs that begin on one snapshot may share its `view`."""
        self.wave, self.snapshot = wave, snapshot
        self.number, self._context, self._on_miss = number, context, on_miss
        self._cluster, self._clock = context.cluster, context.clock
        self._ready_timeout, self._reservations = ready_timeout, reservations
        self._view = view or View(snapshot, context.cluster)
        self.states: list[MoveState] = []
        self._placeholders = Placeholders(wave, self.states, self._view, context.cluster)
        self._gatekeeper = Gatekeeper(self.states, self._view, context.cluster, self._placeholders)
        self._surges = Surges(self.states, context.cluster, context.clock)
        self.declined: list[Attempt] = []
        self._removed: list[Attempt] = []
        victims = [move.pod for move in wave.moves if not (move.pod.finished or move.gives_room_up)]
        self.victims = [(pod, snapshot.owner_of(pod)) for pod in victims]
        self._owners = owners_of(wave.moves)
        self._room_due: list[float] = []
        """When each evicted pod's grace period ends."""
        self._matcher = Matcher(victims, self.states, self._view, context.cluster)
        self._reported: set[MoveState] = set()
        self.waited = self.is_reserving = False
        self._stopped_at: float | None = None
        self._siblings_seen_at = -math.inf
        self.preemption: str | None = None

    def dry_run(self) -> bool:
        """A swap that stops halfway strands a pod, so every eviction is asked about first."""
        return all(self._evict(move, dry_run=True) for move in self.wave.moves)

    def start(self) -> None:
        """Whatever comes of it, `finish` must follow."""
        moves = self.wave.moves
        if self._context.steerer:
            self._context.steerer.start_gating(self._owners)
        self._reservations.reserve([], upcoming=[move.target for move in moves])
        self._evict_all()
        begun = {each.move.pod.uid for each in self.states}
        begun.update(each.move.pod.uid for each in self._removed)
        begun.update(move.pod.uid for move in self._placeholders.waiting)
        self._reservations.do_without([move.pod for move in moves if move.pod.uid not in begun])

    def finish(self) -> None:
        try:
            # First, so that a ReplicaSet's surplus pod is one that has not started.
            self._surges.finish_all(may_evict=self._context.is_leader())
        finally:
            self._open_gates()

    @property
    def broken_swap(self) -> Attempt | None:
        """The eviction that was declined after its partners in a swap had gone."""
        return self.declined[0] if self.wave.swap and self.states and self.declined else None

    @property
    def attempts(self) -> list[Attempt]:
        now = self._clock.monotonic()
        begun = [each.attempt(self.number, now, self.waited) for each in self.states]
        spared = [
            Attempt(move, self.number, Result.GONE, message="no replacement came for its room")
            for move in (self._placeholders.waiting if self.states else ())
        ]
        return begun + self._removed + self.declined + spared

    @property
    def unavailable(self) -> list[MoveState]:
        now = self._clock.monotonic()
        live = (each for each in self.states if not (each.superseded or each.undone))
        return [each for each in live if each.surging or not each.available(now)]

    def _evict_all(self) -> None:
        if not self._matcher.siblings_unchanged():  # The dry runs may have waited a long time.
            return
        self._siblings_seen_at = self._clock.monotonic()
        at_once = (move for move in self.wave.moves if move not in self._placeholders.waiting)
        for position, move in enumerate(at_once):
            # A swap is seen through a signal, but not once another process may be at work.
            mid_swap = self.wave.swap and position > 0 and self._context.is_leader()
            if (self._context.stopped() and not mid_swap) or not self._evict(move, dry_run=False):
                return

    def _hindrance(self, move: Move, dry_run: bool) -> str | None:
        if dry_run:
            return None
        stale = self._clock.monotonic() > self._siblings_seen_at + FRESH
        fallen = (
            self._matcher.fallen_sibling(move.pod)
            if stale and not move.pod.is_placeholder
            else None
        )
        return fallen if self._context.is_leader() else "the Lease was lost"

    def _evict(self, move: Move, dry_run: bool) -> bool:
        answer = Answer(Verdict.EVICTED)
        if dry_run or not move.surge:
            stopped, hindrance = self._context.stopped, partial(self._hindrance, move, dry_run)
            answer = evict(move.pod, self._cluster, self._clock, stopped, hindrance, dry_run)
        # A surge's budget is to be met only once the replacement is Ready.
        if move.surge and move.owner and (answer.verdict is Verdict.EVICTED or answer.by_budget):
            answer = self._cluster.detach(move.pod, move.owner, dry_run)
        if answer.verdict in (Verdict.GONE, Verdict.REFUSED):
            self._decline(move, answer)
        elif not dry_run:
            self._begin(move)
        return answer.verdict is Verdict.EVICTED

    def _begin(self, move: Move) -> None:
        pod, placement = move.pod, self._view.placement
        event = "surging" if move.surge else "evicted"
        log.info(event, pod=pod.key, source=move.source, target=move.target)
        if not pod.finished:
            self._room_due.append(self._clock.monotonic() + pod.grace_seconds)
        if not move.target:
            result = Result.DISPLACED if move.displaces else Result.REMOVED
            self._removed.append(Attempt(move, self.number, result))
            return
        workload = self._view.snapshot.workload_of(pod)
        min_ready = workload.min_ready_seconds if workload else 0
        state = MoveState(move, self._clock.monotonic(), min_ready, self._ready_timeout)
        self.states.append(state)
        if move.surge:
            state.surging = state.kept = True
            self._view.detached.add(pod.uid)
            placement.add(PodReplacement(placement.remove(pod.uid), pod).surged)

    def _decline(self, move: Move, answer: Answer) -> None:
        result = Result.GONE if answer.verdict is Verdict.GONE else Result.REFUSED
        attempt = Attempt(move, self.number, result, message=answer.message)
        log.warning("not evicted", pod=move.pod.key, reason=answer.message)
        if answer.in_doubt:
            message = f"an eviction got no answer, and may still happen ({answer.message})"
            attempt = replace(attempt, message=message, in_doubt=True)
            with suppress(ClusterError):  # It is tried again after the wave.
                self._on_miss(attempt)
        self.declined.append(attempt)

    def poll(self, listed: Sequence[Pod] | None) -> bool:
        """Says whether the wait is over. `listed` has the victims' siblings, if they were read."""
        if not self._room_due:
            return True
        try:
            if listed is not None:
                self._steer(listed)
        except ForbiddenError:
            raise
        except ClusterError as error:
            log.warning("cannot follow the moves; trying again", error=str(error))
        now, waiting = self._clock.monotonic(), self.unavailable
        self._reservations.do_without([each.move.pod for each in self.states if each.undone])
        self.is_reserving = reserving = self._awaits_room(now)
        self.waited = not reserving and all(each.overdue(now, self.states) for each in waiting)
        if not self.waited and (self._context.stopped() or self.preemption):
            self._stopped_at = self._stopped_at or now
            return self._may_break_off(waiting, reserving, now - self._stopped_at)
        return self.waited

    def _steer(self, listed: Sequence[Pod]) -> None:
        self._matcher.observe(self._clock.monotonic(), listed)
        displace = partial(self._evict, dry_run=False)
        self._placeholders.displace_those_due(self._clock.monotonic(), displace)
        self._gatekeeper.release_those_due(self._clock.monotonic())
        self._reservations.reserve(self.states, under_way=True)
        self._watch_for_trouble()
        if self._context.is_leader():
            self._surges.finish_those_due(self._clock.monotonic())

    def _awaits_room(self, now: float) -> bool:
        """Whether a Pending pod may still take the room that is being made."""
        # A surged pod is evicted well after its move began.
        departures = [each.evicted_at + each.move.pod.grace_seconds for each in self.states]
        cleared_by = max(*self._room_due, *departures, self._reservations.taints.stirred_at)
        return now < cleared_by + GATE_MARGIN and self._reservations.is_awaited()

    def _may_break_off(self, waiting: list[MoveState], reserving: bool, stopped_for: float) -> bool:
        evicted = [each for each in waiting if not each.kept]
        # Better gated past a SIGKILL than released to preempt bystanders.
        if any(each.gated and each.gated.may_preempt for each in evicted):
            return False
        unplaced = self._context.steerer and any(each.gated or not each.new for each in evicted)
        keeps_room = reserving and self._context.is_leader() and not self.preemption
        return not (unplaced or keeps_room) or stopped_for > STEERING_AFTER_STOP

    def _watch_for_trouble(self) -> None:
        # One that is gated, or was already seen on its node, preempts nothing.
        arriving = [each for each in self.states if each not in self._reported]
        for state in self.states:
            if not state.landing:
                self._look_for_victims(state)
            elif state not in self._reported:
                self._view.node(state.landing)
                if state.missed and not self.broken_swap:
                    self._on_miss(state.attempt(self.number, self._clock.monotonic(), False))
                self._reported.add(state)
        for victim in (pod for pod in self._view.preempted.values() if not pod.is_placeholder):
            suspects = (each for each in arriving if victim.uid not in each.preempted_before)
            arrivals = (s.new for s in suspects if s.new and s.new.can_preempt)
            there = (pod for pod in arrivals if pod.node_or_nominated == victim.node)
            if any(pod.priority > victim.priority for pod in there):
                self.preemption = f"the scheduler preempted {victim.key} on {victim.node}"

    def _look_for_victims(self, state: MoveState) -> None:
        """After a failed attempt, the scheduler nominates a pod when it preempts for it.

        From Kubernetes 1.35 it also does so before a slow binding, and the pod stays Unschedulable
        meanwhile. Only the pods on that node tell the two apart.
        """
        new = state.new
        if not (new and new.unschedulable and new.nominated_node and new.can_preempt):
            return
        self._view.read_pods_on(node := new.nominated_node)
        # A victim that stops at once is gone before it is seen to be one.
        gone = (p for p in self._view.vanished.values() if p.uid not in state.preempted_before)
        if any(p.node == node and p.priority < new.priority and not p.is_placeholder for p in gone):
            self.preemption = f"the scheduler is preempting on {node} for {new.key}"

    def _open_gates(self) -> None:
        """A pod admitted just before gating stopped may take a moment to show up."""
        if not self._context.steerer:
            return
        gated = self._context.steerer.stop_gating(self._owners)
        give_up = self._clock.monotonic() + ADMISSION_LAG
        while len(self._matcher.seen_gated) < gated or any(state.gated for state in self.states):
            is_last = self._clock.monotonic() > give_up
            with suppress(ClusterError):  # The clean-up at the end of the run tries again.
                victims = self._matcher.victims  # The cache may be what keeps it from showing up.
                listed = self._view.siblings(victims, polling=False) if is_last else None
                self._matcher.observe(self._clock.monotonic(), listed)
                self._gatekeeper.release_those_due(self._clock.monotonic(), last_chance=True)
            if is_last:
                if left := [state.gated.key for state in self.states if state.gated]:
                    log.warning("pods may be left gated; `trimtab cleanup` frees them", pods=left)
                return
            self._clock.sleep(FASTEST_POLL)
