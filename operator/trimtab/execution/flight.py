"""One move between its eviction and its replacement being available."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.model import names
from trimtab.model.objects import Pod
from trimtab.model.outcome import Attempt, Result
from trimtab.model.plan import Move

GATE_MARGIN = 30


@dataclass(eq=False)
class Flight:
    move: Move
    evicted_at: float
    min_ready_seconds: int
    ready_timeout: float
    new: Pod | None = None
    appeared_at: float = 0
    released_at: float | None = None
    ready_at: float | None = None
    note: str = ""
    """Why it was not steered to its target."""

    def follow(self, pod: Pod | None, now: float) -> None:
        """Note the replacement as it is now. Times are ours: the nodes' clocks may differ."""
        if pod and not (self.new and self.new.uid == pod.uid):
            self.appeared_at, self.released_at, self.ready_at = now, None, None
        if pod is None or pod.ready_since is None:
            self.ready_at = None
        elif self.ready_at is None or (self.new and self.new.ready_since != pod.ready_since):
            self.ready_at = now
        self.new = pod

    def could_be(self, pod: Pod) -> bool:
        old = self.move.pod
        keeps_names = old.controller is not None and old.controller.kind == "StatefulSet"
        return pod.controller == old.controller and (pod.name == old.name or not keeps_names)

    @property
    def gated(self) -> Pod | None:
        waiting = self.new and names.STEERING_GATE in self.new.gates and self.released_at is None
        return self.new if waiting else None

    @property
    def landing(self) -> str:
        return self.new.node if self.new else ""

    @property
    def missed(self) -> bool:
        return self.landing not in ("", self.move.target, *self.move.as_good)

    def available(self, now: float) -> bool:
        return self.ready_at is not None and now >= self.ready_at + self.min_ready_seconds

    def gate_deadline(self, wave: Sequence["Flight"]) -> float:
        room_is_due = max(each.evicted_at + each.move.pod.grace_seconds for each in wave)
        return max(room_is_due, self.appeared_at) + GATE_MARGIN

    def overdue(self, now: float, wave: Sequence["Flight"]) -> bool:
        """The wait for Ready begins when the scheduler is free to place the replacement."""
        if self.new is None or self.gated:
            start = self.gate_deadline(wave) if self.gated else self._replacement_due()
        else:
            start = self.released_at or self.appeared_at
        return now > start + self.ready_timeout + self.min_ready_seconds

    def _replacement_due(self) -> float:
        return self.evicted_at + self.move.pod.grace_seconds

    def attempt(self, wave: int, now: float, waited: bool) -> Attempt:
        move, replacement = self.move, self.new.key if self.new else ""
        if self.missed:
            why = f" ({self.note})" if self.note else ""
            result = Result.MISSED
            message = f"the replacement landed on {self.landing}, not on {move.target}{why}"
        elif self.available(now):
            result, message = Result.LANDED if self.landing == move.target else Result.AS_GOOD, ""
        elif not waited:
            result, message = Result.UNVERIFIED, "the run ended before the replacement was Ready"
        else:
            state = "become Ready" if self.landing else "get a node" if self.new else "appear"
            result, message = Result.NOT_READY, f"the replacement did not {state} in time"
        return Attempt(move, wave, result, replacement, self.landing, message)
