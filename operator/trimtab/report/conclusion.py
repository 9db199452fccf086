"""What a plan comes to, in the few sentences that every format leads with."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trimtab.model.results.plan import Finding, Plan, StopReason
from trimtab.model.suggestions import some_of
from trimtab.planning.constraints.types import by_key
from trimtab.report import what_if
from trimtab.report.drain import losses, verdict
from trimtab.report.overview import Overview
from trimtab.report.text import counted, have, joined, money_text

_NAMED = 2


class Words(NamedTuple):
    """For the subjects of one goal's findings."""

    noun: str
    mends: str
    one_is: str
    many_are: str


WORDS = {
    "spread": Words("workload", "evens out", "is spread unevenly", "are spread unevenly"),
    "survive": Words("workload", "secures", *["would lose too many replicas in one failure"] * 2),
    "repair": Words("workload", "repairs", "runs against its rules", "run against their rules"),
    "balance": Words("node", "balances", "is out of balance", "are out of balance"),
    "makeRoom": Words("workload", "makes room for", "has Pending pods", "have Pending pods"),
    "retire": Words("workload", "retires the pods of", "has pods to retire", "have pods to retire"),
    "quota": Words("quota", "gives room back to", "lacks its share", "lack their share"),
    "drain": Words(
        "workload", "finds other nodes for", "is on a node to drain", "are on nodes to drain"
    ),
}


def headline(plan: Plan) -> Iterator[str]:
    if plan.drain:
        yield from verdict(plan.drain, len(plan.cordons))
    yield _title(plan)
    if plan.moves:
        yield from filter(None, [" ".join(_gains(plan))] * (not plan.drain))
        yield _proof(plan)
        yield from _risks(plan)
    else:
        yield from (*_packing(plan), *losses(plan.drain))
    yield from _left(plan)
    yield from _limits(plan)


def overview_of(plan: Plan) -> Overview:
    title, *action = [*(verdict(plan.drain, len(plan.cordons)) if plan.drain else []), _title(plan)]
    wrong = list(_troubles((each for each in plan.findings if not each.was_met), naming=True))
    if in_use := sum(f.about_emptying and any(f.before.values()) for f in plan.findings):
        wrong.append(f"{have(in_use, 'node', 'is', 'are')} in use, more than the requests need.")
    wrong += _pending(plan.pending) if not any(f.goal == "makeRoom" for f in plan.findings) else ()
    premise = what_if.headline(plan.what_if) if plan.what_if else []
    if premise:
        action.insert(0, title)
        title, wrong = premise.pop(1), [*what_if.harms(plan.what_if), *wrong]
    if plan.moves:
        action += [_in_short(plan), _proof(plan)]
    elif plan.drain and not plan.drain.can_finish:
        action = ["Nothing is changed.", *action[:-1]]
    action = action or ["Nothing is evicted."]
    gain = [*(_gains(plan) if plan.moves else _packing(plan)), *_left(plan, pending=False)]
    return Overview(
        title,
        wrong or ["Nothing, by the policy's goals."],
        [*action, *_limits(plan)],
        gain if plan.moves else ["Nothing.", *gain],
        [*_risks(plan), *_restarts(plan)]
        if plan.moves
        else losses(plan.drain) or ["The plan evicts no pod, so it adds no risk."],
        premise,
    )


def _title(plan: Plan) -> str:
    cluster = f"{counted(plan.nodes, 'node')}, {counted(plan.pods, 'pod')}"
    if moves := len(plan.moves):
        return (
            f"Plan: {counted(moves, 'eviction')} in {counted(len(plan.waves), 'wave')} ({cluster})."
        )
    if plan.drain and plan.drain.evicted_last:
        return f"No pod has to be moved ({cluster})."
    in_doubt = plan.findings or plan.cordons or StopReason.USE in plan.cut_short
    # Goals judge the pods that have a node, and say nothing of those that lack one.
    if in_doubt or plan.pending or not plan.goals or (plan.what_if and plan.what_if.harmful):
        return f"No eviction is planned ({cluster})."
    return f"{contentment(plan)} ({cluster})."


def _in_short(plan: Plan) -> str:
    moves = plan.moves
    workloads, nodes = {move.workload for move in moves}, {move.source for move in moves} - {""}
    most = max(len(wave.moves) for wave in plan.waves)
    pods = f"{counted(len(moves), 'pod')} of {counted(len(workloads), 'workload')}"
    return f"It evicts {pods} from {counted(len(nodes), 'node')}, at most {most:,} in a wave."


def _subjects(findings: Iterable[Finding]) -> dict[tuple[str, str], list[str]]:
    """By goal and noun. A goal that is not listed, such as pack, has sentences of its own."""

    def noun(goal: str, subject: str) -> str:
        return "node" if subject.rpartition("/")[0] == "node" else WORDS[goal].noun

    pairs = dict.fromkeys((each.goal, each.subject) for each in findings if each.goal in WORDS)
    return by_key(((goal, noun(goal, subject)), subject) for goal, subject in pairs)


def _troubles(findings: Iterable[Finding], naming: bool = False) -> Iterator[str]:
    for (goal, noun), subjects in _subjects(findings).items():
        words = WORDS[goal]
        own = noun == words.noun
        verbs = (words.one_is, words.many_are) if own else ("is to be drained", "are to be drained")
        names = some_of([each.rpartition("/")[2] for each in subjects], _NAMED)
        yield f"{have(len(subjects), noun, *verbs)}{f': {names}' * naming}."


def _pending(count: int) -> list[str]:
    return [f"{have(count, 'pod', 'is', 'are')} Pending."] * bool(count)


def _gains(plan: Plan) -> Iterator[str]:
    unmet = {(each.goal, each.subject) for each in plan.findings if not each.met}
    mended = _subjects(each for each in plan.findings if (each.goal, each.subject) not in unmet)
    parts = [
        f"{WORDS[goal].mends} {counted(len(own), noun)}" for (goal, noun), own in mended.items()
    ]
    named = {goal for goal, _ in mended} | {"pack"}
    nearer = [g.name for g in plan.goals if g.after < g.before and g.name not in named]
    parts += [f"partly meets {joined(list(dict.fromkeys(nearer)))}"] * bool(nearer)
    if parts:
        yield f"It {joined(parts)}."
    yield from _packing(plan)
    if plan.saving:
        why = ", for the goals that rank above pack" * (plan.saving < 0)
        yield f"That {money_text(plan.saving, 'saves', 'costs an extra')}{why}."


def _left(plan: Plan, pending: bool = True) -> Iterator[str]:
    unmet = [each for each in plan.findings if not each.met]
    if troubles := [text.removesuffix(".") for text in _troubles(unmet)]:
        yield f"{'Afterwards, ' * bool(plan.moves)}{joined(troubles)}."
    if pending and not (
        plan.what_if or any(f.goal in ("makeRoom", "quota") for f in plan.findings)
    ):
        yield from _pending(plan.pending)
    if (unmet or not plan.moves) and not plan.drain and (text := _protected(plan)):
        yield f"{text}."


def _limits(plan: Plan) -> Iterator[str]:
    for message in plan.cut_short.values():
        yield f"Cut short: {message}."
    if plan.use and StopReason.USE not in plan.cut_short:
        yield f"Use: {plan.use}."
    if not plan.steered and plan.findings:
        how = "With taints alone" if plan.tainting else "Without steering"
        yield f"{how}, only moves that the scheduler is expected to follow are planned."


def _risks(plan: Plan) -> Iterator[str]:
    moves = plan.moves
    outages = sorted({move.workload for move in moves if move.outage})
    borrowers = sum(move.displaces and not move.gives_room_up for move in moves)
    if outages:
        down = have(len(outages), "workload", "is", "are")
        yield f"{down} down until the replacement is Ready: {some_of(outages, _NAMED)}."
    if losing := sum(bool(move.discards) for move in moves):
        yield f"{losing:,} of the moves {'discards' if losing == 1 else 'discard'} a volume."
    if tasks := sum(move.pod.is_task and not move.pod.finished for move in moves):
        yield f"{have(tasks, 'pod', 'runs once, and loses its', 'run once, and lose their')} work."
    if borrowers:
        yield f"{have(borrowers, 'pod', 'gives', 'give')} borrowed room back, and may stay Pending."
    if spare := sum(move.gives_room_up for move in moves):
        yield f"{have(spare, 'placeholder', 'is', 'are')} displaced, so less room is in reserve."
    yield from (lost := losses(plan.drain))
    if not (outages or losing or tasks or borrowers or lost):
        yield "No workload loses its last Ready replica, and no volume is discarded."
    yield from _gathered(plan)


def _gathered(plan: Plan) -> list[str]:
    workloads = plan.drain.on_one_node if plan.drain else ()
    count = have(len(workloads), "workload", "has all its", "have all their")
    text = f"Afterwards, {count} replicas on one node: {some_of(workloads, _NAMED)}."
    return [text] * bool(workloads)


def _restarts(plan: Plan) -> list[str]:
    plain = (m for m in plan.moves if m.target and m.pod.is_up and not (m.surge or m.outage))
    count = len({move.workload for move in plain if not move.pod.is_placeholder})
    short = have(count, "workload", "runs short", "run short")
    return [f"{short} until each replacement is Ready."] * bool(count)


def contentment(plan: Plan) -> str:
    """For a plan with no findings. Of protected pods, the goals cannot judge everything."""
    if not plan.protections:
        return "Every goal is met"
    goals = joined([goal.name for goal in plan.goals], "or")
    return f"Nothing to do for {goals or 'any goal'}"


def _protected(plan: Plan) -> str:
    if not (protected := len({each.pod for each in plan.protections})):
        return ""
    pods = counted(plan.workload_pods, "workload pod")
    return f"{protected:,} of {pods} {'is' if protected == 1 else 'are'} protected"


def reach(plan: Plan) -> str:
    """For a status. Empty if no workload's pod is protected."""
    return (text := _protected(plan)) and f"{text}; trimtab advise shows what would free more."


def nodes_kept(plan: Plan) -> dict[str, Finding]:
    """By name, those that a goal would have emptied and that stay in use."""
    unmet = (each for each in plan.findings if each.about_emptying and not each.met)
    return {node: finding for finding in unmet for node in finding.after}


def _proof(plan: Plan) -> str:
    if plan.optimal:
        return f"{len(plan.moves):,} is the proved minimum."
    if not plan.goals:
        return "It is a saved plan, and each wave is checked against the cluster first."
    if plan.lower_bound < len(plan.moves):
        return f"Not proved minimal: this result takes at least {plan.lower_bound:,}."
    return "No plan gains this with fewer evictions, but one that gains more may exist."


def _packing(plan: Plan) -> Iterator[str]:
    emptied, kept = sum(len(wave.empties) for wave in plan.waves), nodes_kept(plan)
    if emptied:
        opened = sum(f.about_emptying and not any(f.before.values()) for f in plan.findings)
        yield f"It empties {counted(emptied, 'node')}{f' and opens {opened}' * bool(opened)}."
    elif kept:
        protected = len(kept.keys() & {each.node for each in plan.protections})
        why = f": protected pods are on {protected:,} of the {len(kept):,} in use" * bool(protected)
        yield f"It empties no node{why}."
