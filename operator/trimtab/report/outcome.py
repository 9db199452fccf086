"""What a run did, for people."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trimtab.model.results.outcome import Ending, Outcome, Result
from trimtab.model.suggestions import some_of
from trimtab.report.screen import LINES, Next, Table, screen
from trimtab.report.text import counted

_REASONS_IN_A_SENTENCE = 2
_PODS_NAMED = 2


@dataclass(frozen=True)
class SkipGroup:
    reason: str
    needless: bool
    pods: Sequence[str]


def skip_groups(outcome: Outcome) -> list[SkipGroup]:
    """By reason: the commonest first, and the needless last."""
    pods: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for each in outcome.skipped:
        pods[each.reason, each.needless].append(each.move.pod.key)
    groups = (SkipGroup(*key, each) for key, each in pods.items())
    return sorted(groups, key=lambda group: (group.needless, -len(group.pods), group.reason))


def outcome_table(
    outcome: Outcome,
    then: Next | None = None,
    lines: int | None = LINES,
    more: Iterable[Table] = (),
    verdict: Sequence[str] = (),
) -> str:
    """A drain has a `verdict` of its own, and `more` to show."""
    if outcome.ending is Ending.REPORTED:
        return screen([f"Nothing was evicted: {outcome.message}."], (), (), then)
    rows: list[Sequence[object]] = []
    # Those that did not go as planned must be among the ones shown.
    for each in sorted(outcome.attempts, key=lambda each: (each.as_planned, each.wave)):
        planned, landed = each.move.target or "-", each.node or "-"
        rows.append((each.wave, each.move.pod.key, planned, landed, each.result, each.details))
    for started in outcome.starts:
        start, result = started.start, "Started" if started.node else "NotStarted"
        rows.append((started.wave, start.pod.key, start.target, started.node or "-", result, ""))
    run = Table("Run", ("WAVE", "POD", "PLANNED", "LANDED", "RESULT", ""), rows)
    why = [f"Reason: {outcome.message}"] * bool(outcome.message)
    lead = [*verdict, f"{summary(outcome)}.", *why]
    return screen(lead, [*more, _not_made(outcome), run], (), then, lines)


def _not_made(outcome: Outcome) -> Table:
    groups = skip_groups(outcome)
    rows = [(len(each.pods), some_of(each.pods, _PODS_NAMED), _why(each)) for each in groups]
    return Table("Not made", ("MOVES", "PODS", "WHY"), rows)


def _why(group: SkipGroup) -> str:
    return "no longer needed: " * group.needless + group.reason


def account(outcome: Outcome) -> str:
    """The summary and why no more was done, in one line."""
    groups = [each for each in skip_groups(outcome) if each.reason not in outcome.message]
    reasons = [f"{len(each.pods):,} not made: {_why(each)}" for each in groups]
    parts = filter(None, (outcome.message, *reasons[:_REASONS_IN_A_SENTENCE]))
    return f"{summary(outcome)}. {'; '.join(parts)}".strip()


def summary(outcome: Outcome) -> str:
    text = f"{outcome.ending}: {counted(outcome.evictions, 'eviction')}"
    text += f" of {outcome.planned:,} planned" * bool(outcome.planned)
    displaced = sum(each.result is Result.DISPLACED for each in outcome.attempts)
    if displaced:
        text += f", {displaced} of them displaced"
    if outcome.evictions > displaced:
        text += f", {outcome.landed} landed as planned (steering: {outcome.steering})"
    return text + f", after {counted(outcome.replans, 'new plan')}" * bool(outcome.replans)
