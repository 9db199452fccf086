"""Places Pending pods where the scheduler is likely to."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from msgspec import structs

from trimtab.model import names
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.planning.constraints.types import by_key
from trimtab.planning.simulation.scheduler import schedule
from trimtab.quotas.usage import Usage, in_turn
from trimtab.scheduling.filters import filter_for, shape_of
from trimtab.scheduling.placement import Placement
from trimtab.scheduling.scoring import ranked_nodes

_ALL_SCORED = 100
_SAMPLE = 8


class Scheduler:
    """In a large cluster it scores a few nodes from a start that moves on, as the real one does."""

    def __init__(self, snapshot: Snapshot, ceilings: Usage | None, born: float) -> None:
        self._snapshot, self._placement = snapshot, Placement(snapshot)
        self._ceilings, self._born = ceilings, born
        self._nodes = [node for node in snapshot.nodes.values() if node.ready]
        self._next = 0
        self.placed: dict[str, Pod] = {}
        self.unplaced: dict[str, tuple[Pod, str]] = {}
        """Both by uid."""

    def place(self, new: Collection[str]) -> Snapshot:
        """Pods that were Pending anyway come first, and `new` ones may be gated at a ceiling."""
        pods = self._snapshot.pods
        pending = (p for p in pods if not (p.node_or_nominated or p.gates or p.terminating))
        queue = [pod for pod in in_turn(pending) if pod.uid not in new or not self._gated(pod)]
        queue.sort(key=lambda pod: (-pod.priority, pod.uid in new))
        targets, reasons = dict(schedule(queue, self._placement, self._choice)), dict[object, str]()
        preempted = self._preempting([pod for pod in queue if pod.uid not in targets], targets)
        for pod in queue:
            if node := targets.get(pod.uid):
                started = structs.replace(pod, node=node, started=self._born, ready_since=0)
                self.placed[pod.uid] = started
            else:
                why = reasons.get(shape := shape_of(pod)) or self._why_not(pod)
                self.unplaced[pod.uid] = pod, reasons.setdefault(shape, why)
        changed = preempted | self.placed | {uid: pod for uid, (pod, _) in self.unplaced.items()}
        return replace(self._snapshot, pods=tuple(changed.get(pod.uid, pod) for pod in pods))

    def _preempting(self, left: Sequence[Pod], targets: dict[str, str]) -> dict[str, Pod]:
        """Gives them the room of placeholders, and by uid returns those that are then Pending."""
        placement, pending = self._placement, dict[str, Pod]()
        spare = by_key((p.node, p) for p in self._snapshot.pods if p.node and p.is_placeholder)
        for pod in (p for p in left if spare and p.can_preempt and not p.is_placeholder):
            for name, there in spare.items():
                if victims := self._victims(pod, name, there):
                    for each in victims:
                        there.remove(each)
                        pending[each.uid] = structs.replace(
                            placement.remove(each.uid), node="", ready_since=None
                        )
                    placement.add(structs.replace(pod, node=name))
                    targets[pod.uid] = name
                    break
        return pending

    def _victims(self, pod: Pod, name: str, there: Sequence[Pod]) -> Sequence[Pod]:
        node = self._snapshot.nodes.get(name)
        lower = [each for each in there if each.priority < pod.priority]
        for count in range(1, len(lower) + 1) if node and node.ready else ():
            with self._placement.changed(without=lower[:count]):
                if node and not filter_for(pod, self._placement)(node):
                    return lower[:count]
        return ()

    def _gated(self, pod: Pod) -> bool:
        if self._ceilings is None:
            return False
        if why := self._ceilings.objection(pod):
            self.unplaced[pod.uid] = structs.replace(pod, gates=(names.QUOTA_GATE,)), why
        else:
            self._ceilings.add([pod])
        return bool(why)

    def _choice(self, pod: Pod, placement: Placement) -> Node | None:
        nodes, objection = self._nodes, filter_for(pod, placement)
        turn = range(self._next, self._next + len(nodes))
        open_places = (place for place in turn if not objection(nodes[place % len(nodes)]))
        places = list(islice(open_places, _SAMPLE if len(nodes) > _ALL_SCORED else None))
        if not places:
            return None
        self._next = (places[-1] + 1) % len(nodes) if len(nodes) > _ALL_SCORED else 0
        return ranked_nodes(pod, [nodes[p % len(nodes)] for p in places], placement)[0][1]

    def _why_not(self, pod: Pod) -> str:
        found = Counter(map(filter_for(pod, self._placement), self._nodes)).most_common(3)
        reasons = (f"{why} ({n} of {len(self._nodes)} nodes)" for why, n in found)
        return "; ".join(reasons) or "no node is left"
