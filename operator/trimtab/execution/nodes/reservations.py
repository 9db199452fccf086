"""Reserves the room that is being made for Pending pods, until they have it."""

from collections.abc import Collection, Sequence

from trimtab.execution.core.move_state import MoveState
from trimtab.execution.core.ports import Clock, Cluster
from trimtab.execution.nodes.reservation_taints import ReservationTaints
from trimtab.logs import log
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Start, Wave


class Reservations:
    """A nomination lasts until the pod's next failed attempt, which each departure brings on.
    Other Pending pods are tried in that same instant, so against those it takes a taint."""

    def __init__(self, cluster: Cluster, clock: Clock) -> None:
        self._cluster, self._clock = cluster, clock
        self.nominated: dict[str, Pod] = {}
        """By uid."""
        self.seen: dict[str, Pod | None] = {}
        self._due: Sequence[Start] = ()
        self._reserved: list[Start] = []
        self._leaving: list[Pod] = []
        self._contested: set[str] = set()
        self.taints = ReservationTaints(cluster, clock)
        self._under_way = False
        self._lingering: list[Pod] = []
        """Displaced pods that are not gone yet."""
        self._uncleared: set[str] = set()
        """Uids of the wave's victims that are still on contested nodes."""

    def begin(self, waves: Sequence[Wave], snapshot: Snapshot) -> None:
        """For the first of these. A nominee would be in the way of pods that have yet to arrive."""
        self._due, self._reserved = waves[0].starts, []
        relieved, awaited = {move.source for move in waves[0].moves}, set[str]()
        due_on = {start.target for start in self._due}
        for wave in waves:
            awaited |= {move.target for move in wave.moves if wave is not waves[0]}
            self._reserved += (
                start
                for start in wave.starts
                if start.target not in awaited
                # Nominees count against one another, so a later one would keep the due ones out.
                if wave is waves[0] or start.target not in due_on
                # A displaced pod would take the free room that a later Pending pod counts on.
                if start.target in relieved
                or wave is waves[0]
                or wave.reclaim
                or start.pod.uid in self.nominated
            )
        self.let_go(but=self._reserved)
        self.taints.lift([move.target for move in waves[0].moves])
        self.taints.stir()
        self._leaving = [move.pod for move in waves[0].moves if not move.pod.finished]
        self._lingering = [move.pod for move in waves[0].moves if move.displaces and move.source]
        # Replacements of displaced pods are rivals too. But a gated pod's nomination never lapses.
        rivals = {pod.controller or pod.uid for pod in snapshot.waiting}
        self._contested = {
            s.target
            for s in self._reserved
            if rivals - {s.pod.controller or s.pod.uid}
            or ((waves[0].reclaim or self._lingering) and not s.pod.quota_gated)
        }
        if self._contested and not self._cluster.may_taint():
            log.warning("other Pending pods may take the room first; allow taints to prevent that")
            self._contested = set()

    def reserve(
        self, states: Sequence[MoveState], upcoming: Sequence[str] = (), under_way: bool = False
    ) -> None:
        """Each failed attempt of the scheduler clears a nomination, so this is repeated."""
        self._under_way = under_way
        awaited = {each.move.target for each in states if not each.landing}.union(upcoming)
        lapsed = []
        for start in self._reserved:
            self.seen[start.pod.uid] = pod = self._cluster.same(start.pod)
            if pod and not pod.node_or_nominated and start.target not in awaited:
                if pod.uid not in self.nominated:
                    log.info("holding room", pod=pod.key, node=start.target)
                elif under_way:
                    lapsed.append(pod)
                self.nominated[pod.uid] = pod
                self._cluster.nominate(pod, start.target)
        self._tend_taints(sorted({*self._contested, *self.taints.by_node} - awaited), lapsed)
        if under_way:
            there = {uid for node in {p.node for p in self._lingering} for uid in self._on(node)}
            self._lingering = [pod for pod in self._lingering if pod.uid in there]

    def _on(self, node: str) -> set[str]:
        return {p.uid for p in self._cluster.pods_on(node, self._under_way) if not p.finished}

    def _tend_taints(self, nodes: Sequence[str], lapsed: Sequence[Pod]) -> None:
        victims = {pod.uid for pod in self._leaving}
        left = {node: self._on(node) & victims for node in nodes}
        if (uncleared := set[str]().union(*left.values())) != self._uncleared:
            self._uncleared = uncleared
            self.taints.stir()
        for pod in lapsed:
            self.taints.note_lapse(pod)
        due_on = {start.target for start in self._due}
        for node in nodes:
            if left[node] or node not in due_on:
                self.taints.close(node)
            else:
                self.taints.open_to(node, [s.pod for s in self.unplaced() if s.target == node])

    def do_without(self, staying: Collection[Pod]) -> None:
        """These were not evicted after all. The room on other nodes stays reserved."""
        self._due = [s for s in self._due if all(pod.node != s.target for pod in staying)]
        self._lingering = [pod for pod in self._lingering if pod not in staying]

    def landing(self, start: Start) -> str:
        pod = self.seen.get(start.pod.uid)
        return pod.node if pod else ""

    def unplaced(self) -> list[Start]:
        """Of the wave's own, those that are still Pending."""
        pods = ((start, self.seen.get(start.pod.uid, start.pod)) for start in self._due)
        return [start for start, pod in pods if pod and not (pod.node or pod.terminating)]

    def is_awaited(self) -> bool:
        return bool(self.unplaced() or self._lingering)

    def let_go(self, but: Sequence[Start] = ()) -> None:
        self.taints.lift(self.taints.by_node.keys() - {start.target for start in but})
        for uid in self.nominated.keys() - {start.pod.uid for start in but}:
            pod = self.nominated.pop(uid)
            if not ((seen := self.seen.get(uid)) and seen.node):
                self._cluster.nominate(pod, None)
