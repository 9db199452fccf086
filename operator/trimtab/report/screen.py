"""The form of every answer in a terminal: the conclusion, what fits one screen, the next step."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from trimtab.report.text import columns, sections

LINES, WIDTH = 36, 120
_LEAST_ROWS = 2


class Table(NamedTuple):
    """For the terminal and the page alike."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Next(NamedTuple):
    purpose: str
    """To follow "Next, to"."""
    commands: Sequence[str]

    @property
    def lines(self) -> list[str]:
        return [f"Next, to {self.purpose}:", *(f"  {command}" for command in self.commands)]


def command(*words: str, to: str = "") -> str:
    """`to` is a file for its output. The shell would empty one that is among the inputs."""
    while to and any(word.endswith(to) for word in words):
        to = f"new-{to}"
    return shlex.join(("trimtab", *words)) + f" > {to}" * bool(to)


def height(lines: Iterable[str]) -> int:
    """In a terminal, where a long line takes several."""
    return sum(1 + max(0, len(line) - 1) // WIDTH for line in lines)


def screen(
    lead: Iterable[str],
    tables: Iterable[Table],
    notes: Iterable[str] = (),
    then: Next | None = None,
    lines: int | None = LINES,
) -> str:
    """The first table may take half the room, and all share the rest. None is no limit."""
    lead, notes, filled = list(lead), list(notes), [each for each in tables if each.rows]
    end = then.lines if then else []
    whole = sections(
        lead, *(_cut(e, min(len(e.rows), lines or len(e.rows))) for e in filled), notes, end
    )
    if lines is None or height(whole.splitlines()) <= lines:
        return whole
    notes.append("--all lists every row.")
    room = lines - height([*lead, "", *notes, *[""] * bool(end), *end])
    return sections(lead, *_sharing(filled, room), notes, end)


def _sharing(tables: Sequence[Table], room: int) -> list[list[str]]:
    def needed(counts: Sequence[int]) -> int:
        return sum(
            1 + height(_cut(table, count)) for table, count in zip(tables, counts, strict=False)
        )

    counts = [min(_LEAST_ROWS, len(table.rows)) for table in tables]
    while counts and counts[0] < len(tables[0].rows) and needed([counts[0] + 1]) <= room // 2:
        counts[0] += 1
    while len(counts) > 1 and needed(counts) > room:
        counts.pop()
    growing = list(range(len(counts)))
    while growing:
        place = growing.pop(0)
        more = [count + (at == place) for at, count in enumerate(counts)]
        if more[place] <= len(tables[place].rows) and needed(more) <= room:
            counts, growing = more, [*growing, place]
    return [_cut(table, count) for table, count in zip(tables, counts, strict=False)]


def _cut(table: Table, count: int) -> list[str]:
    title, header, rows = table
    rest = [f"  and {len(rows) - count:,} more"] * (count < len(rows))
    return [*[title] * bool(title), *columns([*[header] * bool(header), *rows[:count]]), *rest]
