"""Maps what a cycle found and did to a policy's status."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace

from trimtab.model.cluster.record import BackOff, Breaker, Record
from trimtab.model.crd import status as model
from trimtab.model.crd.status import Condition, Status
from trimtab.model.results.outcome import AS_PLANNED, Outcome
from trimtab.model.results.plan import Move, Plan, QuotaSummary, StopReason
from trimtab.model.results.refusal import Reason, Refusal
from trimtab.model.units import amount_text
from trimtab.planning.disruption.history import History
from trimtab.report.conclusion import contentment, reach
from trimtab.report.outcome import skip_groups
from trimtab.report.text import counted

_LONGEST_MESSAGE = 1024
_ORDER = (
    *("Ready", "Balanced", "Reconciling", "Stalled"),
    *("Conflicted", "BreakerOpen", "UseKnown", "Steering"),
)


class StatusWriter:
    """Builds on the previous status, so that what a cycle could not learn stays as it was."""

    def __init__(self, status: Status, generation: int, policy: str = "") -> None:
        self.status, self._generation, self._policy = status, generation, policy

    def reconciling(self, plan: Plan, now: float) -> None:
        message = f"Carrying out {counted(len(plan.moves), 'eviction')}."
        self._set("Reconciling", True, "Evicting", message, now)

    def planned(self, plan: Plan, history: History, blocked_by: str, now: float) -> None:
        back_offs = sorted(history.record.active(now).items())[: model.MOST_BACK_OFFS]
        self.status = replace(
            self.status,
            goals=tuple(
                model.GoalStatus(goal.name, goal.before, goal.after) for goal in plan.goals
            ),
            plan=_plan(plan),
            refusals=tuple(_refusals(plan)),
            quotas=tuple(map(_quota, plan.quotas[: model.MOST_QUOTAS])),
            evictions_last_day=history.last_day,
            back_offs=tuple(model.BackOffStatus(key, b.until, b.cause) for key, b in back_offs),
        )
        self._set("Balanced", *_balance(plan, blocked_by), now)
        self._note_use(plan, now)
        yielded = [each for each in plan.refusals if each.reason is Reason.OTHER_POLICY]
        if fights := fights_of(self._policy, history.record, now):
            self._set("Conflicted", True, "MovesUndone", _fights(fights), now)
        elif yielded:
            count = counted(len(yielded), "pod")
            message = (
                f"It leaves {count} in its scope to an older policy, as {_example(yielded[0])}"
            )
            self._set("Conflicted", True, "OlderPolicy", message, now)
        else:
            self._set("Conflicted", False, "NoOverlap", "No older policy claims its pods.", now)

    def _note_use(self, plan: Plan, now: float) -> None:
        if why := plan.cut_short.get(StopReason.USE):
            reason = "ShortHistory" if plan.use and not plan.use.trouble else "SourceFailed"
            self._set("UseKnown", False, reason, f"{why}.", now)
        elif plan.use:
            self._set("UseKnown", True, "Measured", f"Use: {plan.use}.", now)
        else:
            self.drop("UseKnown")

    def drop(self, kind: str) -> None:
        others = tuple(each for each in self.status.conditions if each.type != kind)
        self.status = replace(self.status, conditions=others)

    def tried_steering(self, failure: str, now: float) -> None:
        if failure:
            self._set("Steering", False, "WebhookFailed", f"Cannot steer: {failure}.", now)
        else:
            self._set("Steering", True, "WebhookReached", "The last run could steer.", now)

    def saw_breaker(self, breaker: Breaker, now: float) -> None:
        if breaker.open:
            self._set("BreakerOpen", True, "ReplacementsMissing", str(breaker), now)
        else:
            self._set("BreakerOpen", False, "Closed", "The breaker holds no run back.", now)

    def ran(self, outcome: Outcome, started: float, now: float) -> None:
        counts = Counter((each.move.workload, each.result) for each in outcome.attempts)
        trouble_first = sorted(counts, key=lambda key: (key[1] in AS_PLANNED, key))
        results = (model.ResultCount(*key, counts[key]) for key in trouble_first)
        run = model.RunStatus(
            start_time=status_time(started),
            end_time=status_time(now),
            ending=outcome.ending,
            message=outcome.message[:_LONGEST_MESSAGE],
            steering=outcome.steering,
            evictions=outcome.evictions,
            landed_as_planned=outcome.landed,
            results=tuple(islice(results, model.MOST_RESULTS)),
            planned=outcome.planned,
            skipped=len(outcome.skipped),
            fell_short=outcome.fell_short,
            skip_reasons=tuple(
                model.SkipReason(each.reason[:_LONGEST_MESSAGE], len(each.pods), each.needless)
                for each in skip_groups(outcome)[: model.MOST_SKIP_REASONS]
            ),
        )
        self.status = replace(self.status, last_run=run)

    def finished(
        self, requested_at: str | None, reason: str, failure: str, stalled: bool, now: float
    ) -> None:
        """`stalled` means that trying again cannot help until someone acts."""
        self.status = replace(
            self.status,
            observed_generation=self._generation,
            last_handled_requested_at=requested_at,
            last_cycle_time=status_time(now),
        )
        self._set("Ready", not failure, reason, failure or "The last cycle finished.", now)
        self._set("Reconciling", False, "Idle", "No eviction is under way.", now)
        stall = (reason, failure) if stalled else ("NotStalled", "Nothing needs mending.")
        self._set("Stalled", stalled, *stall, now)

    def _set(self, kind: str, holds: bool, reason: str, message: str, now: float) -> None:
        conditions = {each.type: each for each in self.status.conditions}
        said = kind, holds, reason, message
        conditions[kind] = condition(self.status.conditions, *said, self._generation, now)
        ordered = tuple(conditions[each] for each in _ORDER if each in conditions)
        self.status = replace(self.status, conditions=ordered)


def condition(
    earlier: Iterable[Condition],
    kind: str,
    holds: bool,
    reason: str,
    message: str,
    generation: int,
    now: float,
) -> Condition:
    unchanged = (
        e.last_transition_time for e in earlier if (e.type, e.status) == (kind, str(holds))
    )
    since, text = next(unchanged, status_time(now)), message[:_LONGEST_MESSAGE]
    return Condition(kind, "True" if holds else "False", reason, text, since, generation)


def fights_of(policy: str, record: Record, now: float) -> dict[str, BackOff]:
    """By workload. All policies share the record, and only a cause tells whose fight it is."""
    named = re.compile(rf"\bpolicy {re.escape(policy)}(?![\w.-])")
    active = sorted(record.active(now).items())
    return {key: each for key, each in active if each.fight and named.search(each.cause)}


def _fights(fights: dict[str, BackOff]) -> str:
    some = [f"{key} is {each}" for key, each in islice(fights.items(), model.MOST_EXAMPLES)]
    more = len(fights) - len(some)
    return "; ".join(some) + f"; and {more:,} more" * bool(more) + "."


def _balance(plan: Plan, blocked_by: str) -> tuple[bool, str, str]:
    if plan.cordons and not plan.moves:
        waiting = f"; {blocked_by}" * bool(blocked_by)
        return False, "CordonsPlanned", f"{counted(len(plan.cordons), 'cordon')} planned{waiting}."
    if not (StopReason.USE in plan.cut_short or any(goal.before for goal in plan.goals)):
        return True, "GoalsMet", " ".join(filter(None, (f"{contentment(plan)}.", reach(plan))))
    if plan.moves:
        proof = "the proved minimum" if plan.optimal else f"at least {plan.lower_bound} are needed"
        waiting = f"; {blocked_by}" if blocked_by else ""
        evictions = counted(len(plan.moves), "eviction")
        return False, "MovesPlanned", f"{evictions} planned ({proof}){waiting}."
    for cut, message in plan.cut_short.items():
        return False, cut, f"No eviction is planned: {message}."
    first = next(each for each in plan.findings if not each.met)
    more = f" ({len(plan.findings) - 1} more rules are unmet)" * (len(plan.findings) > 1)
    return False, "OutOfReach", f"{first.subject} ({first.goal}): {first.obstacles[0]}{more}."


def move_status(move: Move, wave: int) -> model.MoveStatus:
    discards = move.discards[: model.MOST_VOLUMES]
    return model.MoveStatus(wave, move.pod.key, move.source, move.target, move.reason, discards)


def _plan(plan: Plan) -> model.PlanStatus:
    moves = (
        move_status(m, number) for number, wave in enumerate(plan.waves, 1) for m in wave.moves
    )
    unmet = (
        model.Unmet(each.subject, each.topology_key, each.obstacles[: model.MOST_EXAMPLES])
        for each in plan.findings
        if not each.met
    )
    return model.PlanStatus(
        evictions=len(plan.moves),
        waves=len(plan.waves),
        lower_bound=plan.lower_bound,
        optimal=plan.optimal,
        cut_short=tuple(plan.cut_short.values()),
        moves=tuple(islice(moves, model.MOST_MOVES)),
        unmet=tuple(islice(unmet, model.MOST_UNMET)),
        cordons=plan.cordons[: model.MOST_CORDONS],
    )


def _quota(summary: QuotaSummary) -> model.QuotaStatus:
    quota = summary.quota
    amounts = {
        field: {name: amount_text(name, amount) for name, amount in each.items()}
        for field, each in summary.amounts.items()
    }
    parent = quota.parent.name if quota.parent else ""
    return model.QuotaStatus(quota.name, parent, **amounts, pending=summary.pending)


def _refusals(plan: Plan) -> Iterator[model.RefusalStatus]:
    by_reason: dict[Reason, dict[str, Refusal]] = defaultdict(dict)
    for refusal in plan.refusals:
        by_reason[refusal.reason].setdefault(refusal.pod, refusal)
    for reason, pods in sorted(by_reason.items()):
        examples = map(_example, islice(pods.values(), model.MOST_EXAMPLES))
        yield model.RefusalStatus(reason, len(pods), tuple(examples))


def _example(refusal: Refusal) -> str:
    return f"{refusal.pod}: {refusal.message}"[:_LONGEST_MESSAGE]


def status_time(moment: float) -> datetime:
    return datetime.fromtimestamp(int(moment), UTC)
