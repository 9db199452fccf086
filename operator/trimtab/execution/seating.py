"""Holds the room that is being made for Pending pods, until they have it."""

from collections.abc import Sequence

import structlog

from trimtab.execution.flight import Flight
from trimtab.execution.ports import Clock, Cluster
from trimtab.execution.tainting import SCHEDULER_LAG
from trimtab.model.objects import Pod
from trimtab.model.plan import Start, Wave
from trimtab.model.rules import RESERVED
from trimtab.model.snapshot import Snapshot

log = structlog.get_logger()


class Seating:
    """A nomination holds room until the pod's next failed attempt, which each departure brings on.
    Other Pending pods are tried in that same instant, so against those it takes a taint."""

    def __init__(self, cluster: Cluster, clock: Clock) -> None:
        self._cluster, self._clock = cluster, clock
        self.nominated: dict[str, Pod] = {}
        """By uid."""
        self.seen: dict[str, Pod | None] = {}
        self._due: Sequence[Start] = ()
        self._holds: list[Start] = []
        self._leaving: list[Pod] = []
        self._contested: set[str] = set()
        self._fenced: set[str] = set()
        self._under_way = False
        self._lingering: list[Pod] = []
        """Displaced pods that are not gone yet."""
        self._calm_since: dict[str, float] = {}
        """By node, since when it has been clear with no nomination lapsing."""

    def begin(self, waves: Sequence[Wave], snapshot: Snapshot) -> None:
        """For the first of these. A nominee would be in the way of pods that have yet to arrive."""
        self._due, self._holds = waves[0].starts, []
        relieved, awaited = {move.source for move in waves[0].moves}, set[str]()
        due_on = {start.target for start in self._due}
        for wave in waves:
            awaited |= {move.target for move in wave.moves if wave is not waves[0]}
            self._holds += (
                start
                for start in wave.starts
                if start.target not in awaited
                # Nominees count against one another, so a later one would keep the due ones out.
                if wave is waves[0] or start.target not in due_on
                if start.target in relieved or wave is waves[0] or start.pod.uid in self.nominated
            )
        self.let_go(but=self._holds)
        self._leaving = [move.pod for move in waves[0].moves if not move.pod.finished]
        self._lingering = [move.pod for move in waves[0].moves if move.displaces and move.source]
        self._calm_since = {}
        # In a reclaim the replacements are rivals too. But a held pod's nomination never lapses.
        rivals = {pod.controller or pod.uid for pod in snapshot.waiting}
        self._contested = {
            s.target
            for s in self._holds
            if rivals - {s.pod.controller or s.pod.uid} or (waves[0].reclaim and not s.pod.held)
        }
        if self._contested and not self._cluster.may_taint():
            log.warning("other Pending pods may take the room first; allow taints to prevent that")
            self._contested = set()

    def hold(
        self, flights: Sequence[Flight], upcoming: Sequence[str] = (), under_way: bool = False
    ) -> None:
        """Each failed attempt of the scheduler clears a nomination, so this is repeated."""
        self._under_way = under_way
        awaited = {each.move.target for each in flights if not each.landing}.union(upcoming)
        for start in self._holds:
            self.seen[start.pod.uid] = pod = self._cluster.same(start.pod)
            if pod and not pod.seat and start.target not in awaited:
                if pod.uid not in self.nominated:
                    log.info("holding room", pod=pod.key, node=start.target)
                self.nominated[pod.uid] = pod
                self._cluster.nominate(pod, start.target)
                self._calm_since.pop(start.target, None)
        for node in sorted((self._contested | self._fenced) - awaited):
            self._fence(node, not self._is_clear(node))
        if under_way:
            there = {uid for node in {p.node for p in self._lingering} for uid in self._on(node)}
            self._lingering = [pod for pod in self._lingering if pod.uid in there]

    def _on(self, node: str) -> set[str]:
        return {p.uid for p in self._cluster.pods_on(node, self._under_way) if not p.finished}

    def _is_clear(self, node: str) -> bool:
        """The attempt that the last departure brings on must have failed before the taint goes."""
        if all(start.target != node for start in self._due):
            return False
        if not self._on(node).isdisjoint(pod.uid for pod in self._leaving):
            return False
        now = self._clock.monotonic()
        return (
            node not in self._fenced or now > self._calm_since.setdefault(node, now) + SCHEDULER_LAG
        )

    def _fence(self, node: str, closed: bool) -> None:
        if closed and node not in self._fenced:
            self._fenced.add(node)
            self._cluster.set_taint(node, RESERVED.key, RESERVED)
        elif node in self._fenced and not closed:
            self._cluster.set_taint(node, RESERVED.key, None)
            self._fenced.remove(node)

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
        for node in self._fenced - {start.target for start in but}:
            self._fence(node, closed=False)
        for uid in self.nominated.keys() - {start.pod.uid for start in but}:
            pod = self.nominated.pop(uid)
            if not ((seen := self.seen.get(uid)) and seen.node):
                self._cluster.nominate(pod, None)
