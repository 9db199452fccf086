"""Which Pending pods room may be made for."""

from functools import cached_property

from msgspec.structs import replace

from trimtab.model import names
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.crd.goals import MakeRoomSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.results.refusal import Grounds, Reason, Refusal
from trimtab.model.units import seconds
from trimtab.planning.disruption.history import History
from trimtab.planning.simulation.scheduler import first_fit
from trimtab.scheduling.filters import shape_of
from trimtab.scheduling.nodes import node_objection
from trimtab.scheduling.placement import Placement
from trimtab.scheduling.volumes import unusable_claim

# As long as Cluster Autoscaler itself waits for a node.
PROVISIONING_SECONDS = 15 * 60
_DEFAULTS = Policy()


def without_stale_nominations(placement: Placement) -> Placement:
    """Such as a crashed run leaves: the pod does not fit there, and nothing is making way."""
    snapshot, stale = placement.snapshot, set()
    for pod in (p for p in snapshot.pods if not p.node and p.nominated_node in snapshot.nodes):
        node = placement.node_of(pod)
        short = any(placement.free(node, resource) < 0 for resource in pod.requests)
        if short and not any(other.terminating for other in placement.on(node).values()):
            stale.add(pod.uid)
    return Placement(snapshot.without_nominations(stale)) if stale else placement


class Prospects:
    """What speaks against making room for a Pending pod, for whichever goal."""

    def __init__(self, placement: Placement, history: History, policy: Policy = _DEFAULTS) -> None:
        self._snapshot = snapshot = placement.snapshot
        self._policy = policy
        self._back_offs = history.record.active(snapshot.now)
        since = snapshot.now - PROVISIONING_SECONDS
        recent = (event for event in snapshot.events if event.last_seen > since)
        self._promised = {event.about for event in recent if event.reason in names.SCALE_UP_REASONS}
        new = (n for n in snapshot.nodes.values() if n.created > since and not n.draining)
        self._starting = [n for n in new if not n.ready or any(t.passing for t in n.taints)]

    def hindrances(self, pod: Pod) -> Grounds:
        snapshot = self._snapshot
        if pod.uid in self._promised:
            yield Reason.SERVED, "an autoscaler is adding a node for it"
        if not self._policy.models(pod.scheduler):
            yield Reason.OTHER_SCHEDULER, f"it is placed by {pod.scheduler}"
        yield from ((Reason.UNMODELLED, what) for what in pod.rules.unmodelled)
        if pod.claims_devices and Reason.RESOURCE_CLAIM in self._policy.protect.also:
            yield Reason.RESOURCE_CLAIM, "it claims devices, which protect.also lists"
        if problem := unusable_claim(pod, snapshot):
            yield Reason.VOLUME, problem
        if back_off := self._back_offs.get(snapshot.title_of(pod)):
            yield Reason.BACK_OFF, str(back_off)

    def starting_node(self, pod: Pod) -> Grounds:
        for node in (node for node in self._starting if _would_hold(node, pod)):
            yield Reason.SERVED, f"node {node.name}, which can hold it, is starting"


class PendingCandidates:
    def __init__(self, placement: Placement, policy: Policy, history: History) -> None:
        self._placement, self._snapshot = placement, placement.snapshot
        self._protect, self._prospects = policy.protect, Prospects(placement, history, policy)
        self._fitting: dict[object, Node | None] = {}
        self.pods: list[Pod] = []
        self.refusals: dict[str, list[Refusal]] = {}
        if not (settings := policy.goal(MakeRoomSettings)):
            return
        least = settings.min_priority
        pending = (p for p in self._snapshot.pods if not (p.node or p.gates or p.terminating))
        urgent = (pod for pod in pending if least is None or pod.priority >= least)
        for pod in sorted(urgent, key=lambda pod: pod.started):
            if found := next(self._grounds(pod), None):
                reason, message = found
                refusal = Refusal(pod.key, reason, f"no room is made for it: {message}")
                self.refusals[pod.uid] = [refusal]
            else:
                self.pods.append(pod)

    def _grounds(self, pod: Pod) -> Grounds:
        if pod.is_placeholder:
            yield Reason.SERVED, "it is a placeholder, which waits for an autoscaler"
        if pod.nominated_node:
            yield Reason.SERVED, f"it is nominated for {pod.nominated_node}"
        yield from self._prospects.hindrances(pod)
        if pod.in_gang:
            yield Reason.GANG, "it is part of a gang"
        if 0 < seconds(self._protect.min_pod_age) > self._snapshot.now - pod.started:
            yield Reason.TOO_YOUNG, f"younger than protect.minPodAge ({self._protect.min_pod_age})"
        if (shape := shape_of(pod)) not in self._fitting:
            self._fitting[shape] = first_fit(pod, self._settled)
        if node := self._fitting[shape]:
            yield Reason.SERVED, f"it fits on {node.name} without any move"
        yield from self._prospects.starting_node(pod)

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
