"""Follows the steps that have begun, all in one loop."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from msgspec import structs

from trimtab.execution.core.move_state import GATE_MARGIN, MoveState
from trimtab.execution.waves.cluster_view import list_siblings
from trimtab.execution.waves.runner import (
    FASTEST_POLL,
    SLOWEST_POLL,
    ExecutionContext,
    WaveRun,
)
from trimtab.logs import log
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.errors import ClusterError, ForbiddenError
from trimtab.model.results.plan import Move
from trimtab.planning.simulation.moves import PodReplacement

# Polls come further apart the longer nothing happens, but lose no more than this share of the time.
_POLL_SHARE = 0.025


class InFlight:
    """It is also the clock of each step, so that one that waits to evict holds no other up."""

    def __init__(self, context: ExecutionContext) -> None:
        self._cluster, self._clock = context.cluster, context.clock
        self.context = replace(context, clock=self)
        self.runs: list[WaveRun] = []
        self.ended: list[WaveRun] = []
        self.leaving: dict[str, tuple[Pod, float]] = {}
        """By uid, the evicted pods that may not be gone yet, and when each is due to be."""
        self._polling, self._changed_at = False, self._clock.monotonic()

    @property
    def moves(self) -> list[Move]:
        return [move for run in (*self.runs, *self.ended) for move in run.wave.moves]

    def now(self) -> float:
        return self._clock.now()

    def monotonic(self) -> float:
        return self._clock.monotonic()

    def sleep(self, seconds: float) -> None:
        until = self.monotonic() + seconds
        while self.runs and not self._polling and self.monotonic() + self.pause < until:
            self.poll()
            self._clock.sleep(self.pause)
        self._clock.sleep(max(0, until - self.monotonic()))

    @property
    def pause(self) -> float:
        if any(run.is_reserving for run in self.runs):
            return FASTEST_POLL
        calm = self.monotonic() - self._changed_at
        return min(SLOWEST_POLL, max(FASTEST_POLL, calm * _POLL_SHARE))

    def any_to_steer(self, evicted_since: float) -> bool:
        states = (each for run in self.runs for each in run.states)
        return any(each.evicted_at > evicted_since and not each.released for each in states)

    def start(self, run: WaveRun) -> None:
        try:
            run.start()
        except BaseException:
            self._end(run)
            raise
        self._changed_at = self.monotonic()
        self.runs.append(run)

    def poll(self) -> None:
        self._polling, listed = True, None
        try:
            try:
                victims = (pair for run in self.runs for pair in run.victims)
                listed = list_siblings(self._cluster, victims, polling=True)
            except ForbiddenError:
                raise
            except ClusterError as error:
                log.warning("cannot follow the moves; trying again", error=str(error))
            for run in list(self.runs):
                before = [state.new for state in run.states]
                if is_over := run.poll(listed):
                    self.runs.remove(run)
                    self._end(run)
                if is_over or before != [state.new for state in run.states]:
                    self._changed_at = self.monotonic()
        finally:
            self._polling = False

    def break_off(self) -> None:
        """Leaves nothing gated or detached, as far as the API server lets it."""
        with ExitStack() as ends:
            while self.runs:
                ends.callback(self._end, self.runs.pop(0))

    def _end(self, run: WaveRun) -> None:
        self.ended.append(run)
        try:
            run.finish()
        finally:
            for pod in (attempt.move.pod for attempt in run.attempts if attempt.evicted):
                self.leaving[pod.uid] = pod, self.monotonic() + pod.grace_seconds + GATE_MARGIN

    def as_landed(self, snapshot: Snapshot) -> tuple[Snapshot, list[Pod]]:
        """With each replacement on its node. Also gives the old pods that were taken out of it."""
        pods, now = snapshot.pods_by_uid, self.monotonic()
        self.leaving = {uid: e for uid, e in self.leaving.items() if uid in pods and now < e[1]}
        states = [state for run in self.runs for state in run.states if not state.undone]
        surging = {state.move.pod.uid for state in states if state.surging}
        displaced = (m.pod.uid for run in self.runs for m in run.wave.moves if m.gives_room_up)
        old = {*self.leaving, *displaced, *(state.move.pod.uid for state in states)} & pods.keys()
        unplaced, expected = set[str](), list[Pod]()
        for state, new in (pair for run in self.runs for pair in _matched(run, snapshot)):
            node = state.landing or state.move.target
            if not (new and new.node) and node in snapshot.nodes:
                unplaced.update([new.uid] if new else ())
                coming = PodReplacement.of(state.move.pod, node, snapshot).new
                expected.append(structs.replace(coming, ready_since=None))
        if not (old or expected):
            return snapshot, []
        staying = (pod for pod in snapshot.pods if pod.uid not in old and pod.uid not in unplaced)
        leaving = [
            structs.replace(pods[uid], terminating=uid not in surging) for uid in sorted(old)
        ]
        return snapshot.with_pods([*staying, *expected]), leaving


def _matched(run: WaveRun, snapshot: Snapshot) -> Iterator[tuple[MoveState, Pod | None]]:
    """The snapshot may be ahead of the last poll, or behind it."""
    states = [state for state in run.states if not (state.undone or state.superseded)]
    workload_pods = (snapshot.workload_of(state.move.pod) for state in states)
    newcomers = {
        pod.uid: pod
        for workload in filter(None, workload_pods)
        for pod in workload.pods
        if pod.uid not in run.snapshot.pods_by_uid
    }
    for state in sorted(states, key=lambda state: not state.new):
        likely = (uid for uid, pod in newcomers.items() if state.could_be(pod))
        yield state, newcomers.pop(state.new.uid if state.new else next(likely, ""), None)
