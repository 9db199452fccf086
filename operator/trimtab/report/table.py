"""A plan, for people."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from trimtab.model.plan import Finding, Plan
from trimtab.model.units import amount_text
from trimtab.report import what_if
from trimtab.report.text import columns, counted, sections

MOST_FINDINGS = 40
MOST_OBSTACLES = 4
MOST_DOMAINS = 8
Item = TypeVar("Item")
Row = Sequence[object]


def plan_table(plan: Plan) -> str:
    return sections(
        *_what_if(plan),
        headline(plan),
        _quotas(plan),
        _skewed(plan),
        _found(plan),
        _moves(plan),
        _scores(plan),
        _left(plan),
    )


def _what_if(plan: Plan) -> Iterator[Iterable[str]]:
    if plan.what_if:
        yield what_if.headline(plan.what_if)
        for title, header, rows in what_if.tables(plan.what_if):
            yield _shortened(title, header, rows, tuple)


def _shortened(
    title: str, header: Sequence[str], items: Sequence[Item], row: Callable[[Item], Row]
) -> Iterator[str]:
    if items:
        yield title
        yield from columns([header, *map(row, items[:MOST_FINDINGS])])
        yield from _more(items, MOST_FINDINGS)


def headline(plan: Plan) -> Iterator[str]:
    moves, cluster = len(plan.moves), f"{counted(plan.nodes, 'node')}, {counted(plan.pods, 'pod')}"
    if not moves:
        state = (
            "Every goal is met" if plan.goals and not plan.findings else "No eviction is planned"
        )
        yield f"{state} ({cluster})."
    else:
        waves = counted(len(plan.waves), "wave")
        yield f"Plan: {counted(moves, 'eviction')} in {waves} ({cluster})."
        if plan.optimal:
            yield f"{moves:,} is the proved minimum."
        elif not plan.goals:
            yield "It is a saved plan, and each wave is checked against the cluster first."
        elif plan.lower_bound < moves:
            yield f"Not proved minimal: this result takes at least {plan.lower_bound:,}."
        else:
            yield "This result takes no fewer, but a better one has not been ruled out."
    if emptied := sum(len(wave.empties) for wave in plan.waves):
        opened = sum(f.goal == "pack" and not any(f.before.values()) for f in plan.findings)
        yield f"It empties {counted(emptied, 'node')}{f' and opens {opened}' * bool(opened)}."
    for message in plan.cut_short.values():
        yield f"Cut short: {message}."
    if not plan.steered and plan.findings:
        how = "With taints alone" if plan.tainting else "Without steering"
        yield f"{how}, only moves that the scheduler is expected to follow are planned."


def _quotas(plan: Plan) -> Iterator[str]:
    rows = []
    for standing in plan.quotas:
        label = "  " * (len(standing.quota.path) - 1) + standing.quota.name
        pending = standing.pending
        for name in standing.used:
            amounts = (each.get(name) for each in (*standing.amounts.values(), standing.used_after))
            texts = ("-" if amount is None else amount_text(name, amount) for amount in amounts)
            rows.append((label, name, *texts, pending or ""))
            label, pending = "", 0
    if rows:
        yield "Quotas"
        header = "QUOTA", "RESOURCE", "MIN", "USED", "BORROWED", "MAX", "AFTER", "PENDING"
        yield from columns([header, *rows])


def _skewed(plan: Plan) -> Iterator[str]:
    return _shortened(
        "Skewed (pods per domain)",
        ("WORKLOAD", "OVER", "WANTS", "BEFORE", "AFTER"),
        [each for each in plan.findings if each.skewed],
        lambda f: (f.subject, f.topology_key, f.wants, *sides_of(f)),
    )


def _found(plan: Plan) -> Iterator[str]:
    others = (each for each in plan.findings if not each.skewed)
    return _shortened(
        "Found",
        ("GOAL", "SUBJECT", "WANTS", "BEFORE", "AFTER"),
        # A node that stays in use is listed further down, with what holds it.
        [each for each in others if each.met or each.goal != "pack"],
        lambda f: (f.goal, f.subject, f.wants, *sides_of(f)),
    )


def sides_of(finding: Finding) -> list[str]:
    """Before and after, in words."""
    words = _counts if finding.skewed else _amount
    return [words(counts, finding) for counts in (finding.before, finding.after)]


def _amount(counts: Mapping[str, int], finding: Finding) -> str:
    total = sum(counts.values())
    return f"{total}%" if finding.unit == "percent" else counted(total, "pod")


def _counts(pods: Mapping[str, int], finding: Finding) -> str:
    if len(pods) == finding.domains <= MOST_DOMAINS:
        return "/".join(map(str, pods.values()))
    least = min(pods.values()) if len(pods) == finding.domains else 0
    return f"{least} to {max(pods.values(), default=0)} over {finding.domains:,}"


def _moves(plan: Plan) -> Iterator[str]:
    if plan.waves:
        yield "Moves"
        rows = []
        for number, wave in enumerate(plan.waves, 1):
            for move in wave.moves:
                label = f"{number}{' swap' * wave.swap}{' surge' * move.surge}"
                target = move.target or ("Pending" if move.displaces else "-")
                rows.append((label, move.pod.key, move.source or "-", target, move.reason))
            rows += (
                (f"{number}", s.pod.key, "-", s.target, "Pending, and starts") for s in wave.starts
            )
        yield from columns([("WAVE", "POD", "FROM", "TO", "REASON"), *rows])


def _scores(plan: Plan) -> Iterator[str]:
    rows = [
        (goal.name, rank.name, rank.before, rank.after, rank.bound)
        for goal in plan.goals
        for rank in goal.ranks
        if rank.before or rank.after
    ]
    if rows:
        yield "Scores (0 is met)"
        yield from columns([("GOAL", "RANK", "BEFORE", "AFTER", "BOUND"), *rows])


def _left(plan: Plan) -> Iterator[str]:
    unmet: dict[str, dict[str, None]] = defaultdict(dict)
    for finding in plan.findings:
        if not finding.met:
            unmet[f"{finding.subject} ({finding.goal})"].update(dict.fromkeys(finding.obstacles))
    if unmet:
        yield "Left as it is"
    for subject, obstacles in list(unmet.items())[:MOST_FINDINGS]:
        yield f"  {subject}"
        yield from (f"    {obstacle}" for obstacle in list(obstacles)[:MOST_OBSTACLES])
        yield from (f"  {line}" for line in _more(list(obstacles), MOST_OBSTACLES))
    yield from _more(list(unmet), MOST_FINDINGS)
    if plan.refusals:
        pods = counted(len({each.pod for each in plan.refusals}), "pod")
        reasons = Counter(reason for _, reason in {(r.pod, r.reason) for r in plan.refusals})
        listed = ", ".join(f"{reason} {count:,}" for reason, count in sorted(reasons.items()))
        yield from [""] * bool(unmet)
        yield f"Protected: {pods} ({listed}). -o json lists each."


def _more(items: Sequence[object], shown: int) -> Iterator[str]:
    if len(items) > shown:
        yield f"  and {len(items) - shown:,} more; -o json lists all"
