"""The history of evictions, for people and for programs."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from trimtab.model.results.eviction import Eviction, Totals
from trimtab.renamed import serve_old_names
from trimtab.report.data import Document
from trimtab.report.screen import LINES, Next, Table, screen
from trimtab.report.text import counted


def history_text(
    evictions: Sequence[Eviction], then: Next | None = None, lines: int | None = LINES
) -> str:
    """They come the latest first."""
    lead = _summary(Totals.of(evictions)) if evictions else ["The history has no such eviction."]
    return screen(lead, [eviction_table("The latest first", evictions)], (), then, lines)


def _summary(totals: Totals) -> Iterator[str]:
    freed = counted(totals.nodes_freed, "node")
    yield f"{counted(totals.evictions, 'eviction')}, which freed {freed}."
    if totals.unknown:
        yield f"Of {totals.unknown:,} more it is unknown whether they happened."
    if totals.moves:
        share = totals.landed_as_planned / totals.moves
        yield f"{totals.landed_as_planned:,} of {totals.moves:,} landed as planned ({share:.0%})."
        total, longest = map(_length, (totals.missing_seconds, totals.longest_missing_seconds))
        yield f"Replicas were missing for {total} in all, and {longest} at most."


def eviction_table(title: str, evictions: Sequence[Eviction]) -> Table:
    header = "TIME (UTC)", "POD", "FROM", "TO", "RESULT", "MISSING", "POLICY", "REASON"
    rows = [
        (
            f"{_moment(each):%Y-%m-%d %H:%M:%S}",
            each.pod,
            each.source or "-",
            each.landed_on or each.target or "-",
            each.result,
            "-" if each.missing_seconds is None else _length(each.missing_seconds),
            each.policy,
            "; ".join(filter(None, (each.reason, each.message))),
        )
        for each in evictions
    ]
    return Table(title, header, rows)


def _length(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes:,}m{rest:02}s" if minutes else f"{seconds:.1f}s"


def _moment(eviction: Eviction) -> datetime:
    return datetime.fromtimestamp(eviction.time, UTC)


def history_document(evictions: Sequence[Eviction]) -> Document:
    totals = Totals.of(evictions)
    summary = {
        "evictions": totals.evictions,
        "moves": totals.moves,
        "landedAsPlanned": totals.landed_as_planned,
        "missingSeconds": totals.missing_seconds,
        "longestMissingSeconds": totals.longest_missing_seconds,
        "nodesFreed": totals.nodes_freed,
        "unknown": totals.unknown,
    }
    return {"summary": summary, "evictions": list(map(eviction_document, evictions))}


def eviction_document(eviction: Eviction) -> Document:
    return {
        "time": f"{_moment(eviction):%Y-%m-%dT%H:%M:%SZ}",
        "pod": eviction.pod,
        "uid": eviction.uid,
        "workload": eviction.workload,
        "from": eviction.source,
        "to": eviction.target or None,
        "policy": eviction.policy,
        "reason": eviction.reason,
        "gain": eviction.gain,
        "surge": eviction.surge,
        "result": eviction.result,
        "message": eviction.message,
        "replacement": eviction.replacement or None,
        "landedOn": eviction.landed_on or None,
        "missingSeconds": eviction.missing_seconds,
        "freedNode": eviction.freed,
    }


serve_old_names(__name__)
