"""Starts a run slowly, and stops it and later ones while replacements do not come."""

from collections.abc import Sequence

from msgspec.structs import replace

from trimtab.model.cluster.record import MOST_MISSING, Breaker, Missing, Record
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Move

TRIPS_AT = 3
"""So many workloads without a replacement open it. A run begins with no more moves than that."""


def with_breaker_as_of(record: Record, snapshot: Snapshot, at_rest: bool = True) -> Record:
    """Without the workloads that have their replicas back, or no longer want them.

    Unless it is known to be `at_rest`, the others may be a live run's moves in flight.
    """
    if not (breaker := record.breaker).missing:
        return record
    wanted = {each.key for each in snapshot.owners.values() if each.replicas}

    def is_short(key: str, missing: Missing) -> bool:
        if workload := snapshot.workloads.get(key):
            return workload.available < min(missing.available, workload.replicas)
        return key in wanted

    short = {key: each for key, each in breaker.missing.items() if is_short(key, each)}
    stays_open = breaker.open and any(each.overdue for each in short.values())
    opens = (at_rest or breaker.open) and len(short) >= TRIPS_AT
    return replace(record, breaker=Breaker(short, stays_open or opens))


class Pacer:
    """A replacement that turns Ready shows that all which failed before had faults of their own."""

    def __init__(self, breaker: Breaker, max_in_flight: int) -> None:
        self._missing, self._open, self._most = dict(breaker.missing), breaker.open, max_in_flight
        self._failed = dict.fromkeys(breaker.missing, -1)
        """By workload, the turn of a move that failed after the last that succeeded."""
        self._turns: dict[str, int] = {}
        self._succeeded = -1
        self._width = max(1, TRIPS_AT - len(self._failed))

    @property
    def width(self) -> int:
        """How many moves may be in flight."""
        return min(self._width, self._most)

    @property
    def breaker(self) -> Breaker:
        return Breaker(dict(list(self._missing.items())[:MOST_MISSING]), self._open)

    def begin(self, moves: Sequence[Move], snapshot: Snapshot) -> None:
        """Each counts as missing from before its eviction, so that a crash hides none."""
        for move in moves:
            self._turns[move.pod.uid] = len(self._turns)
            takes_one = move.target and not move.surge and move.pod.ready_since is not None
            if (
                takes_one
                and not move.pod.is_placeholder
                and (workload := snapshot.workload_of(move.pod))
            ):
                self._missing.setdefault(workload.key, Missing(snapshot.now, workload.available))

    def cost_nothing(self, move: Move) -> None:
        if move.workload not in self._failed:
            self._missing.pop(move.workload, None)

    def succeeded(self, move: Move) -> None:
        self._succeeded = max(self._succeeded, self._turns[move.pod.uid])
        self._width = min(self._width + 1, max(self._most, TRIPS_AT))
        for workload, turn in list(self._failed.items()):
            if turn < self._succeeded and not self._open:
                del self._failed[workload]
                self._missing.pop(workload, None)

    def failed(self, move: Move) -> None:
        """A surge that fails costs no replica, but is as good a sign that none will come."""
        turn, missing = self._turns[move.pod.uid], self._missing.get(move.workload)
        if turn <= self._succeeded or not (missing or move.surge):
            self.cost_nothing(move)
            return
        self._failed[move.workload] = turn
        if missing:
            self._missing[move.workload] = replace(missing, overdue=True)
        self._width = max(1, TRIPS_AT - len(self._failed))
        is_harmed = any(each.overdue for each in self._missing.values())
        self._open |= is_harmed and len(self._failed) >= TRIPS_AT
