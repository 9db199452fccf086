"""Words for a layout: why each pod moves, what was wrong, and what stands in the way."""

from collections import Counter
from collections.abc import Iterator, Sequence

from trimtab.model.objects import Pod
from trimtab.model.plan import Finding
from trimtab.planning.bounds import OUTSIDE, Want
from trimtab.planning.health import closed_because
from trimtab.planning.layout import Layout
from trimtab.planning.rehearsal import Handover, carry_out
from trimtab.planning.tally import Tally
from trimtab.scheduling.filters import filter_for
from trimtab.scheduling.placement import Placement

_GROUPS_TRIED = 3
_NODES_NAMED = 3
_EMPTY_DOMAINS_NAMED = 8


class Explainer:
    def __init__(self, layout: Layout, handovers: Sequence[Handover], undone: str) -> None:
        """`undone` says why a gain that the scheduler would allow is not in the plan."""
        self._layout, self._problem, self._undone = layout, layout.problem, undone
        self._census = layout.problem.census
        self._handovers = handovers
        self._goal_of = {
            want: name for name, ranks in self._problem.goals for r in ranks for want in r.wants
        }
        self._evicted = {old.uid for old, _ in handovers}
        self._newcomer = {new.node: old for old, new in reversed(handovers)}
        self._after: Placement | None = None

    def reason(self, handover: Handover) -> str:
        census, (old, new) = self._census, handover
        ends = census.node_index[old.node], census.node_index[new.node]
        for want in self._problem.wants_counting[census.group_of[old.uid].index]:
            before, after = self._problem.origin[want], self._layout.tallies[want]
            domains = want.bound.domains
            source, target = (domains.of_node[node] for node in ends)
            gives = source == OUTSIDE or after.counts.get(source, 0) < before.counts[source]
            takes = after.counts.get(target, 0) > before.counts.get(target, 0)
            if gives and takes and self._layout.penalty(want) < before.penalty:
                counts = (
                    f"{domains.names[domain]} has {before.counts.get(domain, 0)}"
                    for domain in (source, target)
                    if domain != OUTSIDE
                )
                key = domains.key.rpartition("/")[2]
                return f"{self._goal_of[want]} by {key}: {', '.join(counts)}"
        if newcomer := self._newcomer.get(old.node):
            return f"makes room on {old.node} for {census.group_of[newcomer.uid].title}"
        return "makes way for the other moves"

    def findings(self) -> Iterator[Finding]:
        for want, goal in self._goal_of.items():
            before, after = self._problem.origin[want], self._layout.tallies[want]
            met = not self._layout.penalty(want)
            if before.penalty or not met:
                yield Finding(
                    goal=goal,
                    subject=want.subject,
                    topology_key=want.bound.domains.key,
                    wants=want.text,
                    before=_named(before),
                    after=_named(after),
                    domains=len(want.bound.domains.names),
                    met=met,
                    obstacles=() if met else tuple(self._obstacles(want)) or (self._undone,),
                )

    def _obstacles(self, want: Want) -> Iterator[str]:
        problem, tally = self._problem, self._layout.tallies[want]
        if tally.highest - tally.lowest < 2:  # As even as it can be.
            domains = len(want.bound.domains.names)
            yield f"it has only {domains} domain{'s' * (domains != 1)} that it can run in"
            return
        staying: Counter[str] = Counter()
        movable: dict[int, tuple[int, Pod]] = {}
        for group in want.bound.weights:
            for node, pods in self._census.groups[group].pods.items():
                count = tally.counts.get(want.bound.domains.of_node[node], 0)
                if not tally.could_spare(count):
                    continue
                for pod in pods:
                    staying.update(refusal.message for refusal in problem.refusals.get(pod.uid, ()))
                    fuller = count > movable.get(group, (0,))[0]
                    if fuller and pod.uid in problem.price and pod.uid not in self._evicted:
                        movable[group] = count, pod
        for message, pods_held in staying.most_common():
            yield f"{pods_held} {'pod stays' if pods_held == 1 else 'pods stay'}: {message}"
        tried = list(movable.values())[:_GROUPS_TRIED]
        yield from dict.fromkeys(text for entry in tried for text in self._no_place(tally, *entry))

    def _no_place(self, tally: Tally, count: int, pod: Pod) -> list[str]:
        """What the nodes of the emptier domains have against this pod."""
        if self._after is None:
            self._after = self._census.placement.copy()
            carry_out(self._after, self._handovers)
        self._after.remove(pod.uid)
        objection = filter_for(self._census.group_of[pod.uid].replacement, self._after)
        refusing: dict[str, list[str]] = {}
        for node, domain in zip(self._census.nodes, tally.bound.domains.of_node, strict=True):
            if domain != OUTSIDE and tally.counts.get(domain, 0) <= count - 2:
                message = closed_because(node, self._census.node_scope) or objection(node)
                if not message:
                    refusing = {}
                    break
                refusing.setdefault(message, []).append(node.name)
        self._after.add(pod)
        found = [f"{_some_of(nodes)}: {message}" for message, nodes in refusing.items()]
        return found or [self._undone]


def _some_of(nodes: Sequence[str]) -> str:
    more = len(nodes) - _NODES_NAMED
    return ", ".join(nodes[:_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")


def _named(tally: Tally) -> dict[str, int]:
    names = tally.bound.domains.names
    shown = range(len(names)) if len(names) <= _EMPTY_DOMAINS_NAMED else sorted(tally.counts)
    return {names[domain]: tally.counts.get(domain, 0) for domain in shown}
