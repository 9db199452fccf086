"""What came of each move, and what follows from that for the rest of the run."""

from collections.abc import Sequence
from dataclasses import replace

from trimtab.execution.core.ports import Clock, Journal, LeaseStore
from trimtab.execution.record.keeper import RecordKeeper
from trimtab.execution.waves.runner import WaveRun
from trimtab.logs import log
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import NamedPolicy
from trimtab.model.results.eviction import Eviction
from trimtab.model.results.outcome import Attempt, Result, Skipped, Started
from trimtab.model.results.plan import Move, Plan
from trimtab.model.results.refusal import NOT_OF_A_WORKLOAD
from trimtab.planning.disruption.history import History


class Accounts:
    def __init__(
        self,
        policy: NamedPolicy,
        start: History,
        lease: LeaseStore,
        clock: Clock,
        journal: Journal | None = None,
    ) -> None:
        self._policy, self._journal = policy.name, journal
        self._plan: Plan | None = None
        self._start, self._lease, self._clock = replace(start, excused={}), lease, clock
        self.record = RecordKeeper(policy, lease, clock)
        self.attempts: list[Attempt] = []
        self.starts: list[Started] = []
        self.skipped: dict[str, Skipped] = {}
        """By uid."""
        self.surprises: list[tuple[str, str]] = []
        """Since the last plan: the workload, if it is about one, and what happened."""
        self.unreplaced: list[Move] = []
        self._entered: dict[str, Move] = {}
        self._unspent: list[Move] = []
        self._abandoned: Sequence[Move] = ()

    @property
    def history(self) -> History:
        """The moves in flight count as spent, and as landed."""
        refused = (each for each in self.attempts if each.result is Result.REFUSED)
        spent = [*(each.move for each in self.attempts if each.spent), *self._entered.values()]
        landings = (each.node for each in self.attempts if each.node)
        return replace(
            self._start.after([move.pod for move in spent]),
            record=self._lease.record,
            filled={*landings, *(move.target for move in self._entered.values())},
            refused={each.move.workload: each.message for each in refused},
        )

    def take_up(self, plan: Plan) -> None:
        again = {move.workload for move in plan.moves}
        self.skipped = {
            k: each for k, each in self.skipped.items() if each.move.workload not in again
        }
        self.surprises, self._plan = [], plan

    def skip(self, skipped: Sequence[Skipped]) -> None:
        if skipped:
            log.info("dropping moves", moves=len(skipped), reason=skipped[0].reason)
        for each in skipped:
            self.skipped[each.move.pod.uid] = each
            self.surprises.append((each.move.workload, each.reason))

    def abandon(self, moves: Sequence[Move], reason: str) -> None:
        self.skipped |= {move.pod.uid: Skipped(move, reason, needless=True) for move in moves}
        self.surprises.append(("", reason))
        self._abandoned = moves

    def reconsider(self, plan: Plan) -> None:
        """An abandoned move was not needless if the new plan lacks it because its pod must stay."""
        staying = {r.pod: r.message for r in plan.refusals if r.reason not in NOT_OF_A_WORKLOAD}
        for move in (each for each in self._abandoned if each.pod.key in staying):
            self.skipped[move.pod.uid] = Skipped(move, f"{move.pod.key}: {staying[move.pod.key]}")
        self._abandoned = ()

    def enter(self, moves: Sequence[Move], snapshot: Snapshot) -> None:
        if self._journal:
            now = self._clock.now()
            self._journal.begin([Eviction.of(m, self._policy, self._plan, now) for m in moves])
        self._entered |= {move.pod.uid: move for move in moves}
        self.record.enter(moves, snapshot, self.history.spent)

    def after_miss(self, attempt: Attempt) -> None:
        self.record.back_off(attempt.move.workload, attempt.message, harmless=attempt.harmless)

    def settle(self, run: WaveRun) -> list[Attempt]:
        """First in memory, so that a write that fails loses nothing of the outcome."""
        self.attempts += (attempts := run.attempts)
        entered = [m for m in run.wave.moves if self._entered.pop(m.pod.uid, None)]
        spent = {each.move.pod.uid for each in attempts if each.spent}
        self._unspent = [move for move in entered if move.pod.uid not in spent]
        for each in attempts:
            if not each.evicted:
                needless = each.result in (Result.GONE, Result.SUPERSEDED)
                self.skipped[each.move.pod.uid] = Skipped(each.move, each.message, needless)
            if not each.as_planned:
                why = each.message or f"it landed on {each.node}"
                self.surprises.append((each.move.workload, f"{each.move.pod.key}: {why}"))
        self._pace(run, entered, attempts)
        return attempts

    def _pace(self, run: WaveRun, entered: Sequence[Move], attempts: Sequence[Attempt]) -> None:
        pacer, now = self.record.pacer, self._clock.monotonic()
        unavailable = {each.move.pod.uid: each for each in run.unavailable}
        at_stake = {
            a.move.workload for a in attempts if a.in_doubt or a.move.pod.uid in unavailable
        }
        for state in (each for each in run.states if each.available(now) and not each.kept):
            pacer.succeeded(state.move)
            if state.new:
                self.record.note_landing(state.move, state.new, run.snapshot)
        for move in (each for each in entered if each.workload not in at_stake):
            pacer.cost_nothing(move)
        # Where the old pod was not Ready either, still runs or served nobody, nothing is lost.
        for state in unavailable.values() if run.waited else ():
            if state.move.pod.ready_since is not None and not state.move.pod.is_placeholder:
                self.unreplaced.append(state.move)
                pacer.failed(state.move)
        for attempt in (a for a in attempts if a.kept and a.result is Result.NOT_READY):
            pacer.failed(attempt.move)

    def write(self, run: WaveRun, attempts: Sequence[Attempt]) -> None:
        """Follows `settle`."""
        if self._journal:
            tried = {each.move.pod.uid for each in attempts}
            untried = (m for m in self._unspent if m.pod.uid not in tried)
            self._journal.complete([*attempts, *(Attempt(m, 0, Result.GONE) for m in untried)])
        for attempt in (each for each in attempts if each.in_doubt):
            self.after_miss(attempt)  # So that no run takes a second replica meanwhile.
        self.record.refund(self._unspent, self.history.spent)
        for attempt in attempts:
            missed = attempt.result is Result.MISSED and not run.broken_swap
            if missed or attempt.result is Result.NOT_READY:
                self.after_miss(attempt)
            elif attempt.kept and attempt.result is Result.REFUSED:
                self.record.back_off(
                    attempt.move.workload, f"a surge was undone: {attempt.message}"
                )
        if declined := run.broken_swap:
            self.record.back_off(declined.move.workload, f"a swap broke off: {declined.message}")
