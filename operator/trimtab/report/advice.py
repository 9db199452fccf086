"""Advice, for people and for programs."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from trimtab.model.crd.goals import PackSettings
from trimtab.model.results.advice import Advice, Change, Gain, GoalGain, Option, PlanSummary, Risk
from trimtab.model.results.refusal import Reason
from trimtab.model.suggestions import some_of
from trimtab.report.conclusion import WORDS
from trimtab.report.overview import Overview
from trimtab.report.policy_text import flow, merge_patch
from trimtab.report.screen import LINES, Next, Table, height
from trimtab.report.text import counted, joined, money_text, sections

Flags = Sequence[str]
"""Those that point kubectl at the cluster that was read."""

_WIDTH = 100


def advice_text(
    advice: Advice,
    flags: Flags = (),
    everything: bool = False,
    notes: Sequence[str] = (),
    then: Next | None = None,
) -> str:
    """The first option is given however long it is."""
    lead, end = list(_conclusion(advice)), then.lines if then else []
    blocks = [list(_block(advice, number, flags)) for number in range(len(advice.options))]
    for count in range(len(blocks), -1, -1):
        text = sections(lead, *blocks[:count], [*_notes(advice, count), *notes], end)
        if everything or count <= 1 or height(text.splitlines()) <= LINES:
            break
    return text


def _notes(advice: Advice, shown: int) -> Iterator[str]:
    if hidden := advice.options[shown:]:
        risks = " or ".join(dict.fromkeys(_word(option.risk) for option in hidden))
        yield f"--all shows {len(hidden):,} more, of {risks} risk."
    if shown:
        yield "Each gain is over today's plan, and gains do not add up."
    if any(option.policy != advice.policy for option in advice.options[:shown]):
        yield "Merge a spec line into your policy, or let trimtab init write a first one."
    if shown and advice.policy.mode == "Apply" and not advice.policy.suspend:
        yield "The policy is in Apply mode, so its next run acts on a change."
    yield from _unmovable(advice)
    yield from _untried(advice)


def advice_overview(advice: Advice) -> Overview:
    title, *state = _conclusion(advice)
    wrong, nothing = [*state, *_unmovable(advice)] or ["It is not known."], ["Nothing."]
    if not advice.options:
        return Overview(
            title, wrong, ["No change is advised.", *_untried(advice)], nothing, nothing
        )
    best = advice.options[0]
    gain = f"With them, the plan {gain_text(best.gain, advice.today)}."
    risk = [f"The risk is {_word(best.risk)}.", *(change.caution for change in best.changes)]
    return Overview(
        title,
        wrong,
        [*(f"{change.summary}." for change in best.changes), *_untried(advice)],
        [gain, f"It then has {counted(best.evictions, 'eviction')}."],
        [*dict.fromkeys(risk), *[data_warning(best.data_lost)] * bool(best.data_lost)],
    )


def options_table(advice: Advice, flags: Flags) -> Table:
    """For the page, where a cell may be a list, and each option has all its changes."""

    def row(number: int, option: Option) -> Sequence[object]:
        said = [f"{change.summary}. {change.caution}" for change in option.changes]
        said += [data_warning(option.data_lost)] * bool(option.data_lost)
        said += ["Time ran out while this was checked."] * (not option.complete)
        patch = merge_patch(option.policy, advice.policy)
        typed = [f"spec: {flow(patch)}"] * bool(patch)
        typed += (_command(change, flags) for change in option.changes if change.kubectl)
        gain = f"{gain_text(option.gain, advice.today)} ({counted(option.evictions, 'eviction')})"
        return number, _word(option.risk), gain, said, [{"code": line} for line in typed]

    rows = [row(*each) for each in enumerate(advice.options, 1)]
    return Table("Options", ("OPTION", "RISK", "GAIN", "CHANGES", "HOW"), rows)


def _conclusion(advice: Advice) -> Iterator[str]:
    if not advice.today:
        yield "No advice: time ran out before even today's plan was made. Raise --time-limit."
        return
    if not advice.options and advice.untried:
        yield "No advice: time ran out before a change that gains was found. Raise --time-limit."
    elif not advice.options:
        yield "No change that was tried gains anything."
    elif (best := advice.options[0]).risk is Risk.LOW:
        changes = counted(len(best.changes), "low-risk change")
        yield f"With {changes}, the plan {gain_text(best.gain, advice.today)}."
    else:
        changes = f"{counted(len(best.changes), 'change')} of {_word(best.risk)} risk"
        yield f"With {changes}, the plan {gain_text(best.gain, advice.today)}."
        yield "No low-risk change that was tried gains anything."
    if advice.options and advice.options[0].loses_data:
        yield "DATA LOSS: that gives up a volume that looks like a database."
    yield f"Today's plan {todays_plan_text(advice.today, advice)}."


def todays_plan_text(today: PlanSummary, advice: Advice) -> str:
    does = "moves nothing"
    if today.evictions:
        does = f"{gain_text(today.gain)} with {counted(today.evictions, 'eviction')}"
    if today.unmet:
        does += f", and leaves {counted(today.unmet, 'rule')} unmet"
    pods = f"{advice.protected:,} of {counted(advice.pods, 'pod')}"
    aim = "" if advice.policy.goal(PackSettings) else "; no goal frees nodes"
    return f"{does} ({counted(advice.nodes, 'node')}; {pods} protected{aim})"


def gain_text(gain: Gain, today: PlanSummary | None = None) -> str:
    parts = []
    if gain.nodes > 0:
        more = "more " * bool(today and today.gain.nodes > 0)
        parts.append(f"frees {counted(gain.nodes, f'{more}node')}")
    elif gain.nodes:
        parts.append(f"uses {counted(-gain.nodes, 'more node')}")
    if gain.money:
        parts.append(money_text(gain.money, "saves", "costs"))
    parts += (_goal_text(each, today) for each in gain.goals)
    return joined(parts) or "meets its goals"


def _goal_text(gain: GoalGain, today: PlanSummary | None) -> str:
    if gain.met > 0 and gain.goal in WORDS:
        noun, verb, *_ = WORDS[gain.goal]
        gained = today.gain.goals if today else ()
        more = "more " * any(each.goal == gain.goal and each.met > 0 for each in gained)
        return f"{verb} {counted(gain.met, more + noun)}"
    if not gain.score:
        noun = WORDS[gain.goal].noun if gain.goal in WORDS else "subject"
        met = "met" if gain.met > 0 else "unmet"
        return f"leaves {gain.goal} {met} for {counted(abs(gain.met), f'more {noun}')}"
    return f"{'lowers' if gain.score > 0 else 'raises'} {gain.goal}'s score by {abs(gain.score):,}"


def _block(advice: Advice, number: int, flags: Flags) -> Iterator[str]:
    """An option that holds all the changes of an earlier one gives only the rest."""
    option, earlier = advice.options[number], advice.options[:number]
    within = [each for each in earlier if set(each.changes) < set(option.changes)]
    base = max(within, key=lambda each: len(each.changes), default=None)
    changes = [change for change in option.changes if not (base and change in base.changes)]
    gain = gain_text(option.gain, advice.today)
    together = f", {len(changes)} changes together" * (len(changes) > 1)
    if base:
        together += f", on top of {earlier.index(base) + 1}"
    doubt = " Time ran out while this was checked." * (not option.complete)
    yield (
        f"{number + 1}. {_word(option.risk).capitalize()} risk{together}: {gain}"
        f"{' in all' * bool(base)} ({counted(option.evictions, 'eviction')}).{doubt}"
    )
    for change in changes:
        said = change.risk is Risk.LOW and any(change in each.changes for each in earlier)
        line = f"   {change.summary}."
        if said:
            yield line
        elif len(line) + len(change.caution) < _WIDTH:
            yield f"{line} {change.caution}"
        else:
            yield from (line, f"     {change.caution}")
    if option.data_lost:
        yield f"   {data_warning(option.data_lost)}"
    if patch := merge_patch(option.policy, base.policy if base else advice.policy):
        yield f"     spec: {flow(patch)}"
    yield from (f"     {_command(change, flags)}" for change in changes if change.kubectl)


def data_warning(volumes: Sequence[str]) -> str:
    return f"DATA LOSS: the plan discards what looks like a database: {some_of(volumes, 2)}."


def _command(change: Change, flags: Flags) -> str:
    return shlex.join(("kubectl", *flags, *change.kubectl))


def _word(risk: Risk) -> str:
    return risk.name.lower()


def _unmovable(advice: Advice) -> Iterator[str]:
    if advice.unmovable:
        listed = ", ".join(f"{reason} {count:,}" for reason, count in advice.unmovable.items())
        yield f"Pods that no advice frees: {listed}. trimtab explain says why."
    if Reason.OPT_OUT in advice.unmovable:
        yield "An opt-out is its owners' decision, so ask them."


def _untried(advice: Advice) -> Iterator[str]:
    if advice.untried:
        first = " + ".join(change.summary for change in advice.untried[0][:2])
        more = len(advice.untried) - 1
        yield (
            f"--time-limit ran out after {counted(advice.plans, 'plan')}. Left untried: {first}"
            f"{' + ...' * (len(advice.untried[0]) > 2)}{f', and {more:,} more' * bool(more)}."
        )


def advice_document(advice: Advice, flags: Flags) -> dict[str, Any]:
    def change_document(change: Change) -> dict[str, Any]:
        return {
            "kind": change.kind.value,
            "subject": change.subject,
            "summary": change.summary,
            "risk": _word(change.risk),
            "caution": change.caution,
            "losesData": change.loses_data,
        }

    def option_document(option: Option) -> dict[str, Any]:
        return {
            "gain": asdict(option.gain),
            "evictions": option.evictions,
            "risk": _word(option.risk),
            "changes": list(map(change_document, option.changes)),
            "spec": merge_patch(option.policy, advice.policy),
            "commands": [_command(change, flags) for change in option.changes if change.kubectl],
            "dataLost": list(option.data_lost),
            "complete": option.complete,
        }

    today = advice.today
    return {
        "nodes": advice.nodes,
        "pods": advice.pods,
        "protected": advice.protected,
        "today": today
        and {
            "gain": asdict(today.gain),
            "evictions": today.evictions,
            "dataLost": list(today.data_lost),
            "unmet": today.unmet,
        },
        "options": list(map(option_document, advice.options)),
        "held": dict(advice.unmovable),
        "plans": advice.plans,
        "untried": [[change.summary for change in each] for each in advice.untried],
    }
