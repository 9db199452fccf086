"""Keeps old pods running until their replacements are available."""

from contextlib import suppress

import structlog

from trimtab.execution.eviction import evict
from trimtab.execution.flight import Flight
from trimtab.execution.ports import Clock, Cluster, Verdict
from trimtab.model.errors import ClusterError

# A budget takes a moment to count the replacement.
BUDGET_LAG = 15

log = structlog.get_logger()


class Surges:
    def __init__(self, flights: list[Flight], cluster: Cluster, clock: Clock) -> None:
        self._flights, self._cluster, self._clock = flights, cluster, clock

    @property
    def open(self) -> list[Flight]:
        return [each for each in self._flights if each.surging]

    def finish_those_due(self, now: float) -> None:
        for flight in self.open:
            if flight.superseded:
                self._restore(flight)
            elif flight.available(now):
                self._evict(flight, patient=True)

    def finish_all(self, may_evict: bool) -> None:
        for flight in self.open:
            with suppress(ClusterError):  # The clean-up at the end of the run tries again.
                if may_evict and flight.available(self._clock.monotonic()):
                    self._evict(flight, patient=False)
                else:
                    self._restore(flight)

    def _evict(self, flight: Flight, patient: bool) -> None:
        pod, now = flight.move.pod, self._clock.monotonic()
        answer = evict(pod, False, self._cluster, self._clock, lambda: not patient)
        if answer.verdict in (Verdict.EVICTED, Verdict.GONE):
            flight.surging, flight.kept, flight.evicted_at = False, False, now
            log.info("evicted", pod=pod.key, source=pod.node, target=flight.landing)
        elif not patient or now > (flight.ready_at or now) + flight.min_ready_seconds + BUDGET_LAG:
            flight.refusal = answer.message
            self._restore(flight)

    def _restore(self, flight: Flight) -> None:
        self._cluster.restore(flight.move.pod)
        flight.surging = False
        log.warning("gave a pod back to its ReplicaSet", pod=flight.move.pod.key)
