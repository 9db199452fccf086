"""The cluster during a wave: the snapshot taken before it, refreshed only where the wave acts."""

from collections.abc import Callable, Iterable, Sequence

from trimtab.execution.ports import Cluster
from trimtab.model.objects import Node, Pod
from trimtab.model.snapshot import Snapshot
from trimtab.scheduling.placement import Placement


class View:
    def __init__(self, snapshot: Snapshot, cluster: Cluster) -> None:
        self.snapshot, self._cluster = snapshot, cluster
        self.placement = Placement(snapshot)
        self.detached: set[str] = set()
        """Uids of pods that run on, though their controller has let go of them."""
        self.preempted: dict[str, Pod] = {}

    def siblings(self, evicted: Iterable[Pod]) -> list[Pod]:
        """Read again all pods of these pods' controllers."""
        samples = {pod.controller: pod for pod in evicted}
        queries = dict.fromkeys(
            (pod.namespace, owner.selector if (owner := self.snapshot.owner_of(pod)) else None)
            for pod in samples.values()
        )
        listed = (pod for query in queries for pod in self._cluster.pods_in(*query))
        pods = list({pod.uid: pod for pod in listed if pod.controller in samples}.values())
        self._replace(lambda pod: pod.controller in samples and pod.uid not in self.detached, pods)
        return pods

    def node(self, name: str) -> Node | None:
        """Read again a node and its pods."""
        self._replace(lambda pod: pod.node == name, self._cluster.pods_on(name))
        return self._cluster.node(name)

    def _replace(self, outdated: Callable[[Pod], bool], pods: Sequence[Pod]) -> None:
        fresh = {pod.uid for pod in pods}
        for pod in [p for p in self.placement.pods.values() if p.uid in fresh or outdated(p)]:
            self.placement.remove(pod.uid)
        for pod in pods:
            if pod.seat in self.snapshot.nodes and not pod.finished:
                self.placement.add(pod)
            before = self.snapshot.pods_by_uid.get(pod.uid)
            if pod.preempted and before and not before.preempted:
                self.preempted[pod.uid] = pod
