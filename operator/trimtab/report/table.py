"""A plan in a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from trimtab.model.results.drain import Drain
from trimtab.model.results.plan import Finding, Plan
from trimtab.model.suggestions import some_of
from trimtab.model.units import amount_text
from trimtab.renamed import serve_old_names
from trimtab.report import drain, what_if
from trimtab.report.conclusion import headline, nodes_kept
from trimtab.report.screen import LINES, Next, Table, screen
from trimtab.report.text import change, counted

MOST_DOMAINS = 8
_NODES_NAMED = 2
Row = Sequence[object]


def plan_table(
    plan: Plan, notes: Sequence[str] = (), then: Next | None = None, lines: int | None = LINES
) -> str:
    """With no limit on its `lines`, it has the goals' scores too."""
    impact = plan.what_if
    lead = [*(what_if.headline(impact) if impact else ()), *headline(plan)]
    tables = [
        *(what_if.tables(impact) if impact else ()),
        _moves(plan),
        _in_the_way(plan),
        _kept(plan),
    ]
    tables += _quotas(plan), _skewed(plan), _found(plan), *[_scores(plan)] * (lines is None)
    return screen(lead, tables, [*_protected(plan), *notes], then, lines)


def drain_table(
    plan: Plan, drained: Drain, then: Next | None = None, lines: int | None = LINES
) -> str:
    """For `trimtab drain`, which has no other goal to report on."""
    lead = headline(plan) if drained.can_finish else drain.verdict(drained, 0)
    return screen(
        lead, [*remaining_tables(drained), _moves(plan)], drain.ways_out(drained), then, lines
    )


def remaining_tables(drained: Drain) -> Iterator[Table]:
    for table in drain.tables(drained):
        yield table._replace(rows=[[drain.with_flags(str(c)) for c in row] for row in table.rows])


def _quotas(plan: Plan) -> Table:
    rows = []
    for summary in plan.quotas:
        label = "  " * (len(summary.quota.path) - 1) + summary.quota.name
        pending = change(summary.pending, summary.pending_after)
        for name in summary.used:
            amounts = *summary.amounts.values(), summary.used_after, summary.borrowed_after
            least, used, borrowed, most, used_after, borrowed_after = (
                amount_text(name, each[name]) if name in each else "-" for each in amounts
            )
            sides = change(used, used_after), change(borrowed, borrowed_after)
            rows.append((label, name, least, most, *sides, pending * (pending != "0")))
            label, pending = "", "0"
    return Table("Quotas", ("QUOTA", "RESOURCE", "MIN", "MAX", "USED", "BORROWED", "PENDING"), rows)


def _skewed(plan: Plan) -> Table:
    rows = [(f.subject, f.topology_key, f.wants, *sides_of(f)) for f in plan.findings if f.skewed]
    return Table("Skewed (pods per domain)", ("WORKLOAD", "OVER", "WANTS", "BEFORE", "AFTER"), rows)


def _found(plan: Plan) -> Table:
    # A node that stays in use is listed apart, with what holds it.
    others = (f for f in plan.findings if not f.skewed and (f.met or f.goal != "pack"))
    rows = [(f.goal, f.subject, f.wants, *sides_of(f)) for f in others]
    return Table("What the goals want", ("GOAL", "SUBJECT", "WANTS", "BEFORE", "AFTER"), rows)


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


def _moves(plan: Plan) -> Table:
    rows: list[Row] = []
    for number, wave in enumerate(plan.waves, 1):
        for move in wave.moves:
            label = f"{number}{' swap' * wave.swap}{' surge' * move.surge}"
            target = move.target or ("Pending" if move.displaces else "-")
            why = "; ".join(filter(None, (move.reason, move.loss)))
            rows.append((label, move.pod.key, move.source or "-", target, why))
        rows += ((number, s.pod.key, "-", s.target, "Pending, and starts") for s in wave.starts)
    return Table("Moves", ("WAVE", "POD", "FROM", "TO", "REASON"), rows)


def _scores(plan: Plan) -> Table:
    rows = [
        (goal.name, rank.name, rank.before, rank.after, rank.lower_bound)
        for goal in plan.goals
        for rank in goal.ranks
        if rank.before or rank.after
    ]
    title = "Scores (0 is met; under these protections, no plan goes below BOUND)"
    return Table(title, ("GOAL", "RANK", "BEFORE", "AFTER", "BOUND"), rows)


def _kept(plan: Plan) -> Table:
    """By cause, since a list by node grows with the cluster and repeats itself."""
    kept, causes = nodes_kept(plan), defaultdict[str, dict[str, None]](dict)
    for refusal in plan.protections:
        if refusal.node in kept:
            causes[f"protected pods: {refusal.reason}"][refusal.node] = None
    protected = {node for nodes in causes.values() for node in nodes}
    for node, finding in kept.items():
        for obstacle in finding.obstacles if node not in protected else ():
            causes[obstacle][node] = None
    commonest = sorted(causes.items(), key=lambda each: (-len(each[1]), each[0]))
    rows = [(len(n), some_of(sorted(n), _NODES_NAMED), why) for why, n in commonest]
    title = "Nodes that stay in use (trimtab explain node/NAME has the details)"
    return Table(title, ("COUNT", "NODES", "WHY"), rows)


def _in_the_way(plan: Plan) -> Table:
    unmet: dict[str, dict[str, None]] = defaultdict(dict)
    for finding in plan.findings:
        if not (finding.met or finding.about_emptying):
            unmet[f"{finding.subject} ({finding.goal})"].update(dict.fromkeys(finding.obstacles))
    rows = [
        (line,)
        for subject, obstacles in unmet.items()
        for line in (subject, *(f"  {each}" for each in obstacles))
    ]
    return Table("In the way", (), rows)


def _protected(plan: Plan) -> Iterator[str]:
    if plan.refusals:
        pods = counted(len({each.pod for each in plan.refusals}), "pod")
        reasons = Counter(reason for _, reason in {(r.pod, r.reason) for r in plan.refusals})
        listed = ", ".join(f"{reason} {count:,}" for reason, count in sorted(reasons.items()))
        yield f"Protected: {pods} ({listed}). -o json lists each."


serve_old_names(__name__)
