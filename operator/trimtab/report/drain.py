"""How far a drain gets, for people and for programs."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from trimtab.model import names
from trimtab.model.cluster.objects import Node
from trimtab.model.results.drain import Cause, Drain, Remaining
from trimtab.model.suggestions import some_of
from trimtab.model.units import amount_number, amount_text
from trimtab.planning.constraints.types import by_key
from trimtab.report.screen import Table
from trimtab.report.text import counted, have

HEADER = "PODS", "NODES", "CAUSE", "WHY"
_NAMED = 2
_FLAGS = {
    Cause.UNMANAGED: "--force evicts the pods that have no controller, which are then lost.",
    Cause.JOB: "--allow Job evicts the pods that run once, and their work starts again.",
}


def verdict(drain: Drain, cordons: int) -> Iterator[str]:
    nodes = counted(len(drain.nodes), "node")
    unplaced = len(drain.left_as(Cause.NO_PLACE))
    if drain.can_finish:
        staying = len(drain.remaining) - len(drain.left_as(Cause.SETTLING, *drain.given_up))
        but = f", but for {counted(staying, 'pod')} that cannot move" * bool(staying)
        waiting = len(drain.postponed)
        yield f"The drain of {nodes} {'can go on' if waiting else 'can finish'}{but}."
    else:
        held = sum(each.blocks for each in drain.remaining) - unplaced
        causes = [f"there is no place for {counted(unplaced, 'pod')}"] * bool(unplaced)
        causes += [f"{counted(held, 'pod')} cannot move"] * bool(held)
        yield f"The drain of {nodes} cannot finish: {', and '.join(causes)}."
    if drain.more_nodes:
        more = (f"{count:,} more like {_shape(node)}" for node, count in drain.more_nodes)
        yield f"These nodes would give every pod a place: {' and '.join(more)}."
    if drain.needs_steering:
        yield "With --steer-address every pod would have a place."
    if cordons:
        later = f", and leaves {len(drain.postponed):,} for later" * bool(drain.postponed)
        yield f"It cordons {counted(cordons, 'node')}{later}."


def losses(drain: Drain | None) -> list[str]:
    """The evictions that are not among a plan's moves."""
    last = drain.evicted_last if drain else []
    lost = [each.pod.key for each in last if each.cause is Cause.UNMANAGED]
    count = have(len(lost), "pod", "has no controller, and is", "have no controller, and are")
    text = f"{count} evicted for good: {some_of(lost, _NAMED)}."
    own = "Trimtab's own pod is evicted last, with no place planned for it."
    return [text] * bool(lost) + [own] * (len(last) > len(lost))


def _shape(node: Node) -> str:
    sizes = (f"{amount_text(r, node.allocatable.get(r, 0))} {r}" for r in ("cpu", "memory"))
    zone = node.topology(names.ZONE)
    return f"{node.name} ({', '.join(sizes)}{f', zone {zone}' * bool(zone)})"


def tables(drain: Drain) -> Iterator[Table]:
    passed = [each for each in drain.remaining if not each.blocks]
    for title, pods in (
        ("Pods in the way", [each for each in drain.remaining if each.blocks]),
        ("Pods that are evicted last", [each for each in passed if each.cause in drain.given_up]),
        ("Pods that this plan does not move", [e for e in passed if e.cause not in drain.given_up]),
    ):
        if rows := list(_rows(pods)):
            yield Table(title, HEADER, rows)


def _rows(remaining: Sequence[Remaining]) -> Iterator[Sequence[str]]:
    alike = by_key(((each.workload, each.cause, *each.reasons), each.pod) for each in remaining)
    for (_, cause, *reasons), pods in alike.items():
        nodes = some_of(sorted({pod.node for pod in pods}), _NAMED)
        first, *others = reasons or [""]
        yield some_of([pod.key for pod in pods], _NAMED), nodes, cause, first
        yield from (("", "", "", each) for each in others)


def with_flags(text: str) -> str:
    """A protection names the field that lifts it, and `trimtab drain` has a flag for that."""
    text = re.sub(r"protect\.allow: \[(\w+)\]", r"--allow \1", text)
    return re.sub(r"execution\.surge(: \w+)?", "--surge WhenNeeded", text)


def ways_out(drain: Drain) -> Iterator[str]:
    """For `trimtab drain`."""
    blocking = [each for each in drain.remaining if each.blocks and each.cause != Cause.NO_PLACE]
    yield from (text for cause, text in _FLAGS.items() if any(e.cause is cause for e in blocking))
    if any("local volume" in reason for each in blocking for reason in each.reasons):
        yield "--delete-emptydir-data moves the pods with local volumes, and discards those."
    if any("mid-rollout" in reason for each in blocking for reason in each.reasons):
        yield "--allow Rollout moves pods in a stalled rollout, which may bring them up to date."
    if blocking:
        yield "--leave drains all but the pods that cannot move. --wait also waits for them to go."


def drain_document(drain: Drain) -> dict[str, Any]:
    return {
        "nodes": list(drain.nodes),
        "canFinish": drain.can_finish,
        "remaining": list(map(remaining_document, drain.remaining)),
        "moreNodes": [
            {
                "count": count,
                "like": node.name,
                "zone": node.topology(names.ZONE),
                "allocatable": {r: amount_number(r, n) for r, n in node.allocatable.items()},
            }
            for node, count in drain.more_nodes
        ],
        "needsSteering": drain.needs_steering,
        "postponed": [{"node": n, "reasons": list(why)} for n, why in drain.postponed.items()],
    }


def remaining_document(remaining: Remaining) -> dict[str, Any]:
    return {
        "pod": remaining.pod.key,
        "workload": remaining.workload,
        "node": remaining.pod.node,
        "cause": remaining.cause.value,
        "reasons": list(remaining.reasons),
        "blocks": remaining.blocks,
    }
