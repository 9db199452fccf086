"""The answer to a what-if, as titled tables that the terminal and the page both show."""

from collections import Counter
from collections.abc import Iterator

from trimtab.model.results.sizing import Saving
from trimtab.model.results.what_if import Effect, Impact
from trimtab.model.suggestions import some_of
from trimtab.planning.constraints.types import by_key
from trimtab.report.screen import Table
from trimtab.report.text import counted, money_text

_NAMED = 3


def headline(impact: Impact) -> list[str]:
    down = sum(effect.down for effect in impact.effects)
    outages = f"{counted(down, 'workload')} would be down" if down else "No workload would be down"
    unplaced = counted(len(impact.unplaced), "pod")
    fitting = f"{unplaced} would not fit" if impact.unplaced else "every new pod would fit"
    lines = [f"What if: {'; '.join(impact.changes)}.", f"{outages}, and {fitting}."]
    if impact.savings:
        today, then = map(_saving, impact.savings)
        lines[1:1] = f"Pack would then {then}.", f"With today's requests it would {today}."
    return lines


def harms(impact: Impact | None) -> Iterator[str]:
    by_result = by_key(
        (_result(each), each.workload) for each in (impact.effects if impact else ())
    )
    for result, text in (
        ("down", "With no replica at all"),
        ("down until replaced", "Down until their replacements are Ready"),
        ("short", "Short of replicas"),
    ):
        if workloads := by_result[result]:
            yield f"{text}: {some_of(workloads, _NAMED)}."


def _saving(saving: Saving) -> str:
    nodes = f"free {counted(saving.nodes, 'node')}"
    if saving.nodes < 0:
        nodes = f"use {counted(-saving.nodes, 'more node')}"
    return f"{nodes} and {money_text(saving.money, 'save', 'cost')}" if saving.money else nodes


def tables(impact: Impact) -> Iterator[Table]:
    if impact.effects:
        header = "WORKLOAD", "READY", "SURVIVE", "RUN AFTER", "WANTED", "RESULT"
        rows = [
            (e.workload, e.before, e.surviving, e.after, e.wanted, _result(e))
            for e in impact.effects
        ]
        yield Table("Workloads", header, rows)
    for title, pods in (
        ("Pods that would not fit", impact.unplaced),
        ("Pods that would fit only once the lost nodes are deleted", impact.stalled),
    ):
        if pods:
            counts = Counter((each.workload, each.why) for each in pods)
            grouped = [(workload, count, why) for (workload, why), count in counts.items()]
            yield Table(title, ("WORKLOAD", "PODS", "WHY"), grouped)


def lost_nodes(impact: Impact) -> Table:
    rows = [(f"node/{n}", len(ran), list(dict.fromkeys(ran))) for n, ran in impact.lost.items()]
    return Table("Lost nodes", ("NODE", "PODS", "WORKLOADS"), rows)


def _result(effect: Effect) -> str:
    if effect.down:
        return "down until replaced" if effect.after else "down"
    return "short" if effect.after < effect.wanted else "fine"
