"""An answer as one web page that needs nothing else. The scripts in assets/ draw it."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from string import Template

from trimtab.escaping import printable
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Plan
from trimtab.report import drain, what_if
from trimtab.report.conclusion import overview_of
from trimtab.report.data import Document, plan_document
from trimtab.report.holders import holders_document
from trimtab.report.overview import Overview
from trimtab.report.placement import placement_document
from trimtab.report.screen import Table
from trimtab.report.table import MOST_DOMAINS, plan_table, sides_of
from trimtab.report.use import profiles_document

# Joined in this order, the scripts of a page are one module.
_FIRST = ("address", "elements", "tables")
_LAST = ("overview", "finder", "frame")
_OF_PLAN = ("cluster", "moves", "obstacles", "findings", "nodes", "use", "quotas", "goals", "plan")
_FLAGS = ("surge", "swap", "displaced", "discards")
_PLAIN_LINES = 500


def plan_page(plan: Plan, snapshot: Snapshot) -> str:
    impact, policy = plan.what_if, plan.policy
    lost = [what_if.lost_nodes(impact)] if impact and impact.lost else []
    facts = [*([f"policy {policy.name}"] if policy else []), f"steering {plan.steering}"]
    content = {
        "plan": _drawn_part(plan_document(plan)),
        "seating": placement_document(plan, snapshot),
        "use": profiles_document(snapshot),
        "amounts": list(map(sides_of, plan.findings)),
        "holders": holders_document(plan, snapshot),
        "lost": list(impact.lost.items()) if impact else [],
        "tables": [*(what_if.tables(impact) if impact else ()), *lost],
        "remaining": list(drain.tables(plan.drain)) if plan.drain else [],
    }
    text = plan_table(plan, lines=None if len(plan.moves) < _PLAIN_LINES else _PLAIN_LINES)
    return _page(overview_of(plan), snapshot.now, facts, content, text, _OF_PLAN)


def _drawn_part(plan: Document) -> Document:
    """At 5,000 nodes, the rest would take a second to read."""
    for move in plan["moves"]:
        for field in ("uid", "workload", *(name for name in _FLAGS if not move[name])):
            del move[field]
    for finding in (each for each in plan["findings"] if each["domains"] > MOST_DOMAINS):
        del finding["before"], finding["after"]
    return {field: value for field, value in plan.items() if field not in ("waves", "policy")}


def tables_page(overview: Overview, tables: Sequence[Table], text: str, now: float) -> str:
    """`text` stands in where scripts are blocked."""
    return _page(overview, now, [], {"tables": [e for e in tables if e.rows]}, text, ("listing",))


def _page(
    overview: Overview,
    now: float,
    facts: Sequence[str],
    content: Document,
    text: str,
    scripts: Sequence[str],
) -> str:
    """In ASCII, so that it survives whatever encoding a shell redirects it in."""
    style = _asset("page.css")
    script = "\n".join(_asset(f"{name}.js") for name in (*_FIRST, *scripts, *_LAST))
    time = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d %H:%M} UTC"
    content = {"overview": vars(overview), "facts": [time, *facts], **content}
    page = Template(_asset("page.html")).substitute(
        title=html.escape(printable(overview.title)),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # Only a < could end the element early.
        content=json.dumps(_made_printable(content), separators=(",", ":")).replace("<", "\\u003c"),
        table=html.escape(text),
    )
    return page.encode("ascii", "xmlcharrefreplace").decode().rstrip("\n")


def _made_printable(value: object) -> object:
    """A browser obeys some invisible characters, such as the one that reverses text."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {printable(key): _made_printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_made_printable, value))
    return value


def _asset(name: str) -> str:
    # In a script or style, an entity would not be decoded, and the hash would not match.
    return (files("trimtab.report") / "assets" / name).read_text("ascii")


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
