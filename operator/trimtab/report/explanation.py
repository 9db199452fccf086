"""An explanation, for people and for programs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from trimtab.model.results.explanation import Emptying, Explanation, Fate
from trimtab.model.suggestions import some_of
from trimtab.report.data import Document, finding_document
from trimtab.report.evictions import eviction_document, eviction_table
from trimtab.report.screen import LINES, Next, Table, screen
from trimtab.report.table import sides_of
from trimtab.report.text import counted

_NODES_NAMED = 6


def explanation_text(
    explanation: Explanation,
    notes: Sequence[str] = (),
    then: Next | None = None,
    lines: int | None = LINES,
) -> str:
    recent = eviction_table("Recent moves (trimtab history has all)", explanation.recent or ())
    parts = (_fates, _holding, _findings)
    tables = [*(part(explanation) for part in parts), recent, _nodes(explanation)]
    return screen(_conclusion(explanation), tables, notes, then, lines)


def _conclusion(explanation: Explanation) -> Iterator[str]:
    subject, fates = explanation.subject, explanation.fates
    if emptying := explanation.emptying:
        name = subject.removeprefix("node/")
        own = [each for each in fates if each.pod.node == name]
        leaving = sum(bool(each.wave) for each in own)
        yield (
            f"The plan takes {leaving:,} of {counted(len(own), 'pod')} off {subject}, "
            f"and brings it {len(fates) - len(own) or 'none'}."
        )
        yield from [f"It gets no pods: it is {explanation.closed}."] * bool(explanation.closed)
        yield _emptying(emptying)
    elif not fates:
        yield f"{subject} has no pods."
    elif "/Pod/" in subject:
        yield f"{fates[0].pod.key} {_verdict(fates[0])}: {fates[0].reasons[0]}."
    elif planned := sum(bool(each.wave) for each in fates):
        yield f"The plan moves {planned:,} of the {counted(len(fates), 'pod')} of {subject}."
    else:
        ((commonest, _),) = Counter(each.reasons[0] for each in fates).most_common(1)
        yield f"No pod of {subject} moves: {commonest}."


def _emptying(emptying: Emptying) -> str:
    if emptying.evictions is None:
        return "It cannot be emptied."
    if emptying.evictions:
        cost = counted(emptying.evictions, "eviction")
        return f"It can be emptied with {cost}, limits and other goals aside."
    return "It runs nothing that keeps a node in use."


def _verdict(fate: Fate) -> str:
    where = {"Moves": f" to {fate.target}", "Starts": f" on {fate.target}"}.get(fate.verdict, "")
    verb = {"Displaced": "is displaced", "Removed": "is removed"}.get(fate.verdict, fate.verdict)
    return f"{verb.lower()}{where}{f' in wave {fate.wave}' * bool(fate.wave)}"


def _fates(explanation: Explanation) -> Table:
    rows: list[tuple[str, ...]] = []
    # Of many pods, those that the plan touches must be among the ones shown.
    for fate in sorted(explanation.fates, key=lambda each: not each.wave):
        rows.append((fate.pod.key, fate.pod.node or "-", _verdict(fate), fate.reasons[0]))
        lost = [f"it discards {', '.join(fate.discards)}"] * bool(fate.discards)
        rows += (("", "", "", reason) for reason in (*fate.reasons[1:], *lost))
    return Table("", ("POD", "NODE", "PLAN", "WHY"), rows)


def _findings(explanation: Explanation) -> Table:
    lines = []
    for each in explanation.findings:
        over = f" over {each.topology_key}" * bool(each.topology_key and each.domains > 1)
        state = "met by the plan" if each.met else "not met"
        sides = " to ".join(sides_of(each))
        lines.append(f"{each.goal}, {each.subject}: {each.wants}{over} is {state} ({sides})")
        lines += (f"  {obstacle}" for obstacle in each.obstacles)
    return Table("Goals", (), [(line,) for line in lines])


def _nodes(explanation: Explanation) -> Table:
    if not (explanation.asked_for and explanation.objections):
        return Table("", (), [])
    pod, by_rule = explanation.asked_for, defaultdict(list)
    for node, objections in explanation.objections.items():
        for rule in objections or [""]:
            by_rule[rule].append(node)
    ranked = sorted(by_rule.items(), key=lambda entry: (bool(entry[0]), -len(entry[1])))
    rows = [
        (f"refuse: {rule}" if rule else "take it", len(nodes), some_of(nodes, _NODES_NAMED))
        for rule, nodes in ranked
    ]
    title = f"Nodes today, for {'a replacement of ' * bool(pod.node)}{pod.key}"
    return Table(title, ("VERDICT", "COUNT", "NODES"), rows)


def _holding(explanation: Explanation) -> Table:
    obstacles = explanation.emptying.obstacles if explanation.emptying else ()
    return Table("What keeps it from being emptied", (), [(each,) for each in obstacles])


def explanation_document(explanation: Explanation) -> Document:
    document: Document = {
        "subject": explanation.subject,
        "pods": [
            {
                "pod": fate.pod.key,
                "node": fate.pod.node or None,
                "verdict": fate.verdict,
                "to": fate.target or None,
                "wave": fate.wave,
                "reasons": list(fate.reasons),
                "discards": list(fate.discards),
            }
            for fate in explanation.fates
        ],
        "findings": list(map(finding_document, explanation.findings)),
    }
    if explanation.asked_for and (objections := explanation.objections) is not None:
        nodes = [{"node": node, "refusals": list(found)} for node, found in objections.items()]
        document |= {"askedFor": explanation.asked_for.key, "nodes": nodes}
    if emptying := explanation.emptying:
        summary = {"evictions": emptying.evictions, "obstacles": list(emptying.obstacles)}
        document |= {"closed": explanation.closed, "emptying": summary}
    if explanation.recent is not None:
        document["recent"] = list(map(eviction_document, explanation.recent))
    return document
