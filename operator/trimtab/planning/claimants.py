"""Which Pending pods room may be made for."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from trimtab.model import names
from trimtab.model.goals import MakeRoomSettings
from trimtab.model.objects import Node, Pod
from trimtab.model.policy import Policy
from trimtab.model.refusal import Reason, Refusal
from trimtab.model.units import seconds
from trimtab.planning.census import title_of
from trimtab.planning.history import History
from trimtab.planning.protection import Grounds
from trimtab.scheduling.filters import filter_for
from trimtab.scheduling.nodes import node_objection
from trimtab.scheduling.placement import Placement
from trimtab.scheduling.volumes import unusable_claim

# As long as Cluster Autoscaler itself waits for a node.
PROVISIONING_SECONDS = 15 * 60


def without_stale_nominations(placement: Placement) -> Placement:
    """Such as a crashed run leaves: the pod does not fit there, and nothing is making way."""
    snapshot, stale = placement.snapshot, set()
    for pod in (p for p in snapshot.pods if not p.node and p.nominated_node in snapshot.nodes):
        node = placement.node_of(pod)
        short = any(placement.free(node, resource) < 0 for resource in pod.requests)
        if short and not any(other.terminating for other in placement.on(node).values()):
            stale.add(pod.uid)
    return Placement(snapshot.without_nominations(stale)) if stale else placement


class Claimants:
    def __init__(self, placement: Placement, policy: Policy, history: History) -> None:
        self._placement, self._snapshot, self._protect = (
            placement,
            placement.snapshot,
            policy.protect,
        )
        self._back_offs = history.record.active(self._snapshot.now)
        self._fitting: dict[object, str | None] = {}
        self.pods: list[Pod] = []
        self.refusals: dict[str, list[Refusal]] = {}
        if settings := policy.goal(MakeRoomSettings):
            self._sort_out(settings)

    def _sort_out(self, settings: MakeRoomSettings) -> None:
        least = settings.min_priority
        pending = (p for p in self._snapshot.pods if not (p.node or p.gates or p.terminating))
        for pod in sorted(pending, key=lambda pod: pod.started):
            if least is None or pod.priority >= least:
                if found := next(self._grounds(pod), None):
                    reason, message = found
                    refusal = Refusal(pod.key, reason, f"no room is made for it: {message}")
                    self.refusals[pod.uid] = [refusal]
                else:
                    self.pods.append(pod)

    def _grounds(self, pod: Pod) -> Grounds:
        snapshot = self._snapshot
        if pod.nominated_node:
            yield Reason.SERVED, f"it is nominated for {pod.nominated_node}"
        if pod.uid in self._promised:
            yield Reason.SERVED, "an autoscaler is adding a node for it"
        if pod.scheduler != "default-scheduler":
            yield Reason.OTHER_SCHEDULER, f"it is placed by {pod.scheduler}"
        if pod.in_gang:
            yield Reason.GANG, "it is part of a gang"
        yield from ((Reason.UNMODELLED, what) for what in pod.rules.unmodelled)
        if problem := unusable_claim(pod, snapshot):
            yield Reason.VOLUME, problem
        if back_off := self._back_offs.get(title_of(pod, snapshot.workload_of(pod))):
            yield Reason.BACK_OFF, str(back_off)
        if 0 < seconds(self._protect.min_pod_age) > snapshot.now - pod.started:
            yield Reason.TOO_YOUNG, f"younger than protect.minPodAge ({self._protect.min_pod_age})"
        shape = pod.controller or pod.uid, pod.rules, pod.claims, tuple(pod.requests.items())
        if shape not in self._fitting:
            self._fitting[shape] = next(self._prospects(pod), None)
        if prospect := self._fitting[shape]:
            yield Reason.SERVED, prospect

    def _prospects(self, pod: Pod) -> Iterator[str]:
        objection = filter_for(pod, self._settled)
        for node in self._snapshot.nodes.values():
            if node.ready and not objection(node):
                yield f"it fits on {node.name} without any move"
            elif self._is_starting(node) and _would_hold(node, pod):
                yield f"node {node.name}, which can hold it, is starting"

    def _is_starting(self, node: Node) -> bool:
        new = self._snapshot.now - node.created < PROVISIONING_SECONDS
        return new and not node.draining and (not node.ready or any(t.passing for t in node.taints))

    @cached_property
    def _promised(self) -> set[str]:
        since = self._snapshot.now - PROVISIONING_SECONDS
        return {
            event.about
            for event in self._snapshot.events
            if event.reason in names.SCALE_UP_REASONS and event.last_seen > since
        }

    @cached_property
    def _settled(self) -> Placement:
        """As it will be when the terminating pods are gone."""
        placement = self._placement.copy()
        for pod in self._placement.pods.values():
            if pod.terminating:
                placement.remove(pod.uid)
        return placement


def _would_hold(node: Node, pod: Pod) -> bool:
    """A starting node has not announced its devices yet."""
    started = replace(node, taints=tuple(taint for taint in node.taints if not taint.passing))
    asked = pod.requests.items()
    large_enough = all(amount <= node.allocatable.get(name, amount) for name, amount in asked)
    return large_enough and not node_objection(pod.rules.node, started)
