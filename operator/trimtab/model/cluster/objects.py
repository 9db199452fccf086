"""Kubernetes objects, reduced to what rebalancing needs. Times are seconds since the epoch."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, structs

from trimtab.model import known, names
from trimtab.model.cluster.claims.objects import ClaimObject
from trimtab.model.cluster.pod_state import NO_STATE, PodState
from trimtab.model.cluster.rules import DeviceSelector, Needs, NodeChoice, Rules, Taint
from trimtab.model.cluster.sizing import ContainerSize, SizingRule
from trimtab.model.crd.quotas import QuotaSpec
from trimtab.model.crd.rule import KIND as RULE
from trimtab.model.crd.rule import RuleSpec
from trimtab.model.selectors import Labels, Selector

Resources = Mapping[str, int]
"""CPU in millicores, everything else in whole units."""

QosClass = Literal["BestEffort", "Burstable", "Guaranteed"]


class OwnerRef(Struct, frozen=True, cache_hash=True):
    kind: str
    name: str
    uid: str
    group: str = "apps"

    @property
    def is_custom(self) -> bool:
        return "." in self.group

    @property
    def qualified_kind(self) -> str:
        """As Kind.group, or as Kind alone for Kubernetes' own."""
        return f"{self.kind}.{self.group}" if self.is_custom else self.kind

    @property
    def runs(self) -> known.Runs | None:
        return known.runs(self.qualified_kind)


class Container(Struct, frozen=True):
    name: str
    database: str = ""
    """The one that its image is named after, if any."""
    digest: str = ""
    """Of its image, command, arguments and environment. Only under a custom owner."""


class Pod(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    uid: str
    labels: Labels
    annotations: Labels
    controller: OwnerRef | None
    requests: Resources
    rules: Rules
    node: str = ""
    nominated_node: str = ""
    claims: tuple[str, ...] = ()
    local_volumes: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    scheduler: str = names.DEFAULT_SCHEDULER
    priority: int = 0
    priority_class: str = ""
    can_preempt: bool = True
    qos: QosClass = "Burstable"
    gang: str = ""
    """The name of its PodGroup."""
    grace_seconds: int = 30
    phase: str = "Running"
    started: float = 0
    ready_since: float | None = None
    terminating: bool = False
    unschedulable: bool = False
    preempted: bool = False
    restarts: int = 0
    evicted: bool = False
    host_paths: tuple[str, ...] = ()
    """Those of `local_volumes` that are no emptyDir."""
    claim_volumes: tuple[str, ...] = ()
    """For each of `claims`, the name of the pod's volume."""
    ephemeral: tuple[str, ...] = ()
    """Those of `claim_volumes` whose claim is deleted with the pod."""
    drivers: tuple[str, ...] = ()
    """Of its inline CSI volumes."""
    containers: tuple[Container, ...] = ()
    runs_once: bool = False
    """Whether its restartPolicy lets it end."""
    runtime_class: str = ""
    sizes: tuple[ContainerSize, ...] = ()
    sized_as_whole: bool = False
    """Whether it has requests or limits of its own, beside those of its containers."""
    oom_killed: tuple[str, ...] = ()
    """The containers that last ended so."""
    ruled_by: tuple[str, ...] = ()
    """In a snapshot, the keys of the RebalanceRules that select it."""
    unready_since: float = 0
    state: PodState = NO_STATE
    idle: bool = False
    """Whether it has a negative priority, and by all appearances runs nothing."""
    due: str = ""
    """Under a policy, why an entry of `retire.matching` takes it."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def gated(self) -> bool:
        """Whether it is behind Trimtab's steering gate."""
        return names.STEERING_GATE in self.gates

    @property
    def quota_gated(self) -> bool:
        """Whether it is behind Trimtab's gate for a quota's ceiling."""
        return names.QUOTA_GATE in self.gates

    @property
    def in_gang(self) -> bool:
        return bool(self.gang)

    @property
    def gang_key(self) -> str:
        return self.gang and f"{self.namespace}/{self.gang}"

    @property
    def belongs_to_node(self) -> bool:
        return self.is_marked_for_node or self.has_per_node_owner

    @property
    def keeps_node_in_use(self) -> bool:
        return not (self.terminating or self.belongs_to_node)

    @property
    def is_marked_for_node(self) -> bool:
        marks = self.annotations
        return names.MIRROR in marks or marks.get(names.DAEMON_SET_POD, "").lower() == "true"

    @property
    def has_per_node_owner(self) -> bool:
        return self.controller is not None and self.controller.runs is known.Runs.ONE_PER_NODE

    @property
    def is_task(self) -> bool:
        """Whether it runs once for its owner, and then ends."""
        ref = self.controller
        return ref is not None and (self.runs_once or ref.runs is known.Runs.TASKS)

    @property
    def is_placeholder(self) -> bool:
        """Whether it only keeps room free. Real work runs at a negative priority too."""
        if self.priority >= 0 or self.controller is None:
            return False
        mark = self.annotations.get(names.PLACEHOLDER)
        return self.idle and not self.claims if mark is None else mark.strip().lower() == "true"

    @property
    def may_preempt(self) -> bool:
        """Whether ordinary pods are at risk if it is released with room nowhere."""
        return self.can_preempt and self.priority > 0

    @property
    def node_or_nominated(self) -> str:
        """The node where the pod holds room, bound or nominated."""
        return self.node or self.nominated_node

    @property
    def is_up(self) -> bool:
        return self.ready_since is not None and not (self.terminating or self.finished)

    @property
    def footprint(self) -> Resources:
        """Its requests, and the pod slot that it takes."""
        return {**self.requests, "pods": 1}

    def asks(self, resource: str) -> int:
        """One entry of `footprint`, or 0."""
        return 1 if resource == "pods" else self.requests.get(resource, 0)

    @property
    def lasting_claims(self) -> tuple[str, ...]:
        """Those of `claims` that its replacement will have too."""
        if not self.ephemeral:
            return self.claims
        named = zip(self.claim_volumes, self.claims, strict=False)
        return tuple(claim for volume, claim in named if volume not in self.ephemeral)

    @property
    def claims_devices(self) -> bool:
        """In a snapshot, also through an extended resource that a DeviceClass stands behind."""
        return bool(self.rules.device_claims or self.rules.needs.devices)

    def asking(self, amounts: Resources) -> "Pod":
        """With at least these requests."""
        more = {name: max(amount, self.asks(name)) for name, amount in sorted(amounts.items())}
        return structs.replace(self, requests={**self.requests, **more}) if more else self

    def needing(self, needs: Needs, amounts: Resources, unmodelled: tuple[str, ...]) -> "Pod":
        """With these needs, and more amounts among them."""
        needs = structs.replace(needs, amounts=tuple(sorted({*needs.amounts, *amounts.items()})))
        unmodelled = (*self.rules.unmodelled, *unmodelled)
        rules = structs.replace(self.rules, needs=needs, unmodelled=unmodelled)
        return structs.replace(self, rules=rules)


class Node(Struct, frozen=True):
    name: str
    labels: Labels
    annotations: Labels
    allocatable: Resources
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    cordoned: bool = False
    terminating: bool = False
    created: float = 0
    drain: Literal["", "Later", "Now"] = ""
    """Set under a policy whose goal drain selects it. Now means that it is cordoned."""
    features: frozenset[str] = frozenset()
    """Its declared features."""
    devices: Mapping[DeviceSelector, str] = {}
    """In a snapshot, the selectors that it has devices for, each with any doubt about the count."""
    largest_volumes: Mapping[str, int] = {}
    """In a snapshot, by each StorageClass of ephemeral volumes that allows this node."""

    @property
    def draining(self) -> bool:
        leaving = any(taint.key in names.DRAINING_TAINTS for taint in self.taints)
        return self.cordoned or self.terminating or leaving

    @property
    def has_emptied_taint(self) -> bool:
        """Whether Trimtab has emptied it and keeps it unattractive."""
        return any(taint.key == names.EMPTIED for taint in self.taints)

    @property
    def virtual(self) -> bool:
        """Whether it stands for a service that runs pods, and not for a machine."""
        labelled = any(self.labels.get(key) == value for key, value in known.VIRTUAL_NODE_LABELS)
        return labelled or any(taint.key in known.VIRTUAL_NODE_TAINTS for taint in self.taints)

    def copy_named(self, name: str, labels: Labels, taints: tuple[Taint, ...]) -> "Node":
        """A new and healthy node that offers what this one does."""
        new = Node(name, labels, {}, self.allocatable, taints, features=self.features)
        return structs.replace(new, devices=self.devices, largest_volumes=self.largest_volumes)

    def topology(self, key: str) -> str | None:
        """The node's domain for a key of the policy, under either of the label's names."""
        other_name = names.LEGACY_LABEL.get(key) or names.CURRENT_LABEL.get(key, key)
        unlabelled = self.name if key == names.HOSTNAME else None
        return self.labels.get(key, self.labels.get(other_name, unlabelled))


class Namespace(Struct, frozen=True):
    name: str
    labels: Labels
    annotations: Labels
    terminating: bool = False


class Budget(Struct, frozen=True):
    namespace: str
    name: str
    selector: Selector | None
    allowed: int
    current: bool = True
    """Whether its status answers to its latest spec."""
    expected: int = 0
    healthy: int = 0
    desired: int = 0
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    frees_unhealthy: bool = False
    """Whether pods that are not Ready may always go."""

    @property
    def allows_nothing(self) -> bool:
        """Even with all its pods Ready."""
        return 0 < self.expected <= self.desired

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Template(Struct, frozen=True):
    labels: Labels
    requests: Resources
    rules: Rules
    sets_node_name: bool = False
    annotations: Labels = {}
    sizes: tuple[ContainerSize, ...] = ()


class Owner(Struct, frozen=True):
    """A controller of pods, or of their ReplicaSets."""

    namespace: str
    ref: OwnerRef
    controller: OwnerRef | None
    template: Template | None
    selector: Selector | None
    replicas: int | None
    min_ready_seconds: int = 0
    current: bool = True
    """Whether its controller has seen its latest spec."""
    revision: str = ""
    """The revision that a StatefulSet gives its new pods."""
    ordered: bool = False
    terminating: bool = False
    surges: bool = False
    """Whether it is a Deployment whose own rollouts run an extra pod."""
    labels: Labels = {}
    annotations: Labels = {}
    generation: int = 0
    ready: int = 0
    """Its Ready pods, by its controller's own count."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.ref.kind}/{self.ref.name}"


class PersistentVolumeClaim(Struct, frozen=True):
    namespace: str
    name: str
    volume: str
    access_modes: tuple[str, ...] = ()
    terminating: bool = False
    goes_with_pod: bool = False
    """Whether it may be deleted when its pod is."""
    pod: str = ""
    """The uid of the pod that it was made for."""

    @property
    def shareable(self) -> bool:
        """Whether pods on several nodes can mount it at once."""
        return not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(self.access_modes)


class Disk(Struct, frozen=True):
    """What counts against a node's attach limit."""

    driver: str
    handle: str


class Volume(Struct, frozen=True):
    name: str
    labels: Labels
    affinity: NodeChoice | None = None
    disk: Disk | None = None
    node_local: bool = False
    """Whether it is a path on the node, and so holds other data on each."""


class AttachLimits(Struct, frozen=True):
    node: str
    by_driver: Mapping[str, int]
    drivers: frozenset[str] = frozenset()
    """All that the node has, with a limit or without."""


class Attachment(Struct, frozen=True):
    name: str
    node: str
    volume: str


class Event(Struct, frozen=True):
    about: str
    """The object's uid."""
    reason: str
    last_seen: float


class StoredQuota(Struct, frozen=True):
    """An ElasticQuotaTree, or an ElasticQuota as a leaf."""

    kind: str
    namespace: str
    name: str
    spec: QuotaSpec


class Flavor(Struct, frozen=True):
    name: str
    node_labels: Labels


class PodGroup(Struct, frozen=True):
    key: str
    min_members: int


class RebalanceRule(Struct, frozen=True):
    namespace: str
    name: str
    spec: RuleSpec
    """Of a bad rule, no more than its selector, if that can be read."""
    problem: str = ""
    uid: str = ""
    generation: int = 0

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def __str__(self) -> str:
        return f"{RULE} {self.key}"


ClusterObject = (
    Pod
    | Node
    | Namespace
    | Budget
    | Owner
    | PersistentVolumeClaim
    | Volume
    | AttachLimits
    | Attachment
    | Event
    | StoredQuota
    | Flavor
    | PodGroup
    | SizingRule
    | RebalanceRule
    | ClaimObject
)
