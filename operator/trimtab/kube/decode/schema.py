"""The fields of Kubernetes' JSON that are decoded. The decoder skips all others unread."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Raw, Struct, field

from trimtab.model.known import CLASS_ANNOTATION

Amounts = dict[str, str | int | float]

_UNREAD = Raw(b"null")


class Wire(Struct, rename="camel", gc=False, omit_defaults=True):
    pass


class OwnerReference(Wire):
    kind: str
    name: str
    uid: str = ""
    api_version: str = "apps/v1"
    controller: bool | None = None


class Metadata(Wire):
    name: str = ""
    namespace: str | None = None
    uid: str = ""
    generation: int = 0
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[OwnerReference] | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Object(Wire):
    metadata: Metadata


class Expression(Wire):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] | None = None


class LabelSelector(Wire):
    match_labels: dict[str, str] | None = None
    match_expressions: list[Expression] | None = None


class NodeSelectorTerm(Wire):
    match_expressions: list[Expression] | None = None
    match_fields: list[Expression] | None = None


class NodeSelector(Wire):
    node_selector_terms: list[NodeSelectorTerm] | None = None


class PreferredNodeTerm(Wire):
    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(Wire):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: list[PreferredNodeTerm] | None = None


class PodAffinityTerm(Wire):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] | None = None
    namespace_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None


class WeightedPodTerm(Wire):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Wire):
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] | None = None
    preferred_during_scheduling_ignored_during_execution: list[WeightedPodTerm] | None = None


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(Wire):
    topology_key: str
    max_skew: int
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    min_domains: int | None = None
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    node_taints_policy: Literal["Honor", "Ignore"] | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.max_skew < 2**31:
            raise ValueError("maxSkew must be a 32-bit number above 0")


class Toleration(Wire):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None
    toleration_seconds: int | None = None


class Requirements(Wire):
    requests: Amounts | None = None
    limits: Amounts | None = None


class Port(Wire):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class RestartRule(Wire):
    action: str = ""


class Container(Wire):
    name: str = ""
    resources: Requirements | None = None
    ports: list[Port] | None = None
    restart_policy: str | None = None
    image: Any = None
    command: Any = None
    args: Any = None
    # Long, and seldom needed.
    env: Raw = _UNREAD
    env_from: Raw = _UNREAD
    restart_policy_rules: list[RestartRule] | None = None


class Named(Wire):
    name: str = ""


class Present(Wire):
    pass


class EmptyDir(Wire):
    medium: str = ""


class ClaimSource(Wire):
    claim_name: str


class InTreeDisk(Wire):
    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")
    volume_path: str = ""


class InTreeSources(Wire):
    aws_elastic_block_store: InTreeDisk | None = None
    gce_persistent_disk: InTreeDisk | None = None
    azure_disk: InTreeDisk | None = None
    cinder: InTreeDisk | None = None
    vsphere_volume: InTreeDisk | None = None
    portworx_volume: InTreeDisk | None = None


class InlineCsi(Wire):
    driver: str = ""


class NewClaimSpec(Wire):
    storage_class_name: str | None = None
    resources: Requirements | None = None
    volume_name: str = ""
    selector: Present | None = None
    data_source: Present | None = None
    data_source_ref: Present | None = None


class NewClaimAnnotations(Wire):
    storage_class: str | None = field(default=None, name=CLASS_ANNOTATION)


class NewClaimMetadata(Wire):
    annotations: NewClaimAnnotations | None = None


class NewClaim(Wire):
    spec: NewClaimSpec
    metadata: NewClaimMetadata | None = None


class Ephemeral(Wire):
    volume_claim_template: NewClaim | None = None


class PodVolume(InTreeSources):
    name: str = ""
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Ephemeral | None = None
    iscsi: Present | None = None
    rbd: Present | None = None
    fc: Present | None = None
    csi: InlineCsi | None = None


class GroupReference(Wire):
    name: str = ""
    pod_group: str = ""
    pod_group_name: str = ""


class PodResourceClaim(Wire):
    name: str = ""
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class PodSpec(Wire):
    containers: list[Container] = []
    init_containers: list[Container] | None = None
    resources: Requirements | None = None
    overhead: Amounts | None = None
    node_name: str | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: list[Toleration] | None = None
    topology_spread_constraints: list[SpreadConstraint] | None = None
    host_network: bool = False
    volumes: list[PodVolume] | None = None
    resource_claims: list[PodResourceClaim] | None = None
    scheduling_gates: list[Named] | None = None
    scheduling_group: GroupReference | None = None
    workload_ref: GroupReference | None = None
    scheduler_name: str | None = None
    priority: int | None = None
    priority_class_name: str | None = None
    preemption_policy: str | None = None
    termination_grace_period_seconds: int | None = None
    restart_policy: str | None = None
    runtime_class_name: str | None = None
    host_users: bool | None = None


class Condition(Wire):
    type: str
    status: str | bool
    reason: str | None = None
    last_transition_time: datetime | None = None

    @property
    def holds(self) -> bool:
        return self.status in ("True", True)


class Ending(Wire):
    reason: str | None = None
    exit_code: int = 0


class Waiting(Wire):
    reason: str | None = None


class ContainerState(Wire):
    terminated: Ending | None = None
    waiting: Waiting | None = None


class ContainerStatus(Wire):
    name: str = ""
    restart_count: int = 0
    resources: Requirements | None = None
    allocated_resources: Amounts | None = None
    last_state: ContainerState | None = None
    state: ContainerState | None = None

    @property
    def was_oom_killed(self) -> bool:
        ending = self.last_state.terminated if self.last_state else None
        return ending is not None and ending.reason == "OOMKilled"


class PodStatus(Wire):
    phase: str = "Pending"
    start_time: datetime | None = None
    nominated_node_name: str = ""
    qos_class: Literal["BestEffort", "Burstable", "Guaranteed"] | None = None
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    resources: Requirements | None = None
    allocated_resources: Amounts | None = None
    reason: str | None = None


class Pod(Object):
    spec: PodSpec
    status: PodStatus | None = None


class Taint(Wire):
    key: str
    effect: str
    value: str | None = None


class NodeSpec(Wire):
    unschedulable: bool = False
    taints: list[Taint] | None = None


class NodeStatus(Wire):
    allocatable: Amounts | None = None
    capacity: Amounts | None = None
    conditions: list[Condition] | None = None
    declared_features: list[str] | None = None


class Node(Object):
    spec: NodeSpec | None = None
    status: NodeStatus | None = None


class Namespace(Object):
    pass


class BudgetSpec(Wire):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str | None = None


class BudgetStatus(Wire):
    disruptions_allowed: int = 0
    expected_pods: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    observed_generation: int = 0


class Budget(Object):
    spec: BudgetSpec
    status: BudgetStatus | None = None


class PodTemplate(Wire):
    spec: PodSpec
    metadata: Metadata | None = None


class RollingUpdate(Wire):
    max_surge: int | str | None = None


class Strategy(Wire):
    type: str | None = None
    rolling_update: RollingUpdate | None = None


class OwnerSpec(Wire):
    strategy: Strategy | None = None
    template: PodTemplate | None = None
    selector: LabelSelector | None = None
    replicas: int = 1
    min_ready_seconds: int = 0
    pod_management_policy: str = "OrderedReady"


class OwnerStatus(Wire):
    observed_generation: int = 0
    update_revision: str = ""
    ready_replicas: int = 0


class Owner(Object):
    spec: OwnerSpec
    status: OwnerStatus | None = None


class RolloutSpec(Wire):
    replicas: int = 1
    min_ready_seconds: int = 0


class Rollout(Object):
    """Its template may be elsewhere, and its status is unlike a Deployment's."""

    spec: RolloutSpec


class ClaimSpec(Wire):
    volume_name: str = ""
    access_modes: tuple[str, ...] = ()


class Claim(Object):
    spec: ClaimSpec


class VolumeAffinity(Wire):
    required: NodeSelector | None = None


class CsiSource(Wire):
    driver: str
    volume_handle: str


class VolumeSpec(InTreeSources):
    node_affinity: VolumeAffinity | None = None
    csi: CsiSource | None = None
    host_path: Present | None = None
    local: Present | None = None


class Volume(Object):
    spec: VolumeSpec


class DriverLimit(Wire):
    count: int | None = None


class Driver(Wire):
    name: str
    allocatable: DriverLimit | None = None


class CsiNodeSpec(Wire):
    drivers: list[Driver] | None = None


class CsiNode(Object):
    spec: CsiNodeSpec


class AttachmentSource(Wire):
    persistent_volume_name: str = ""


class AttachmentSpec(Wire):
    node_name: str
    source: AttachmentSource


class Attachment(Object):
    spec: AttachmentSpec


class Involved(Wire):
    uid: str = ""


class Event(Object):
    involved_object: Involved | None = None
    reason: str = ""
    last_timestamp: datetime | None = None


class Quota(Wire):
    name: str = ""
    min: Amounts | None = None
    max: Amounts | None = None
    namespaces: tuple[str, ...] | None = None
    attributes: dict[str, str] | None = None
    children: "list[Quota] | None" = None


class QuotaTreeSpec(Wire):
    root: Quota = field(default_factory=Quota)


class QuotaTree(Object):
    spec: QuotaTreeSpec = field(default_factory=QuotaTreeSpec)


class ElasticQuota(Object):
    spec: Quota = field(default_factory=Quota)


class FlavorSpec(Wire):
    node_labels: dict[str, str] | None = None


class Flavor(Object):
    spec: FlavorSpec | None = None


class PodGroupSpec(Wire):
    min_member: int = 1


class PodGroup(Object):
    spec: PodGroupSpec = field(default_factory=PodGroupSpec)


class Target(Wire):
    kind: str = ""
    name: str = ""


class MetricTarget(Wire):
    type: str = ""


class ResourceMetric(Wire):
    name: str
    container: str = "*"
    target: MetricTarget | None = None


class Metric(Wire):
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class HorizontalSpec(Wire):
    scale_target_ref: Target
    metrics: list[Metric] | None = None


class HorizontalAutoscaler(Object):
    spec: HorizontalSpec


class UpdatePolicy(Wire):
    update_mode: str | bool | None = None
    """In YAML, a bare Off is false."""


class ContainerPolicy(Wire):
    container_name: str = "*"
    mode: str | bool | None = None
    controlled_resources: tuple[str, ...] | None = None


class ResourcePolicy(Wire):
    container_policies: list[ContainerPolicy] | None = None


class VerticalSpec(Wire):
    target_ref: Target | None = None
    update_policy: UpdatePolicy | None = None
    resource_policy: ResourcePolicy | None = None


class VerticalAutoscaler(Object):
    spec: VerticalSpec


class Limit(Wire):
    type: str = "Container"
    min: Amounts | None = None
    max: Amounts | None = None
    default: Amounts | None = None
    max_limit_request_ratio: Amounts | None = None


class LimitRangeSpec(Wire):
    limits: list[Limit] | None = None


class LimitRange(Object):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)


class Rule(Object):
    spec: Any = None
    """Anything decodes: a bad rule must not keep the rest of the cluster from being read."""


# Dumps may hold the earlier versions of resource.k8s.io, so none of its fields is required.
class Cel(Wire):
    expression: str = ""


class DeviceSelector(Wire):
    cel: Cel | None = None


class DeviceClassSpec(Wire):
    selectors: list[DeviceSelector] | None = None
    extended_resource_name: str | None = None


class DeviceClass(Object):
    spec: DeviceClassSpec = field(default_factory=DeviceClassSpec)


class DeviceAttribute(Wire):
    text: str | None = field(default=None, name="string")
    number: int | None = field(default=None, name="int")
    truth: bool | None = field(default=None, name="bool")


class DeviceCapacity(Wire):
    value: str | int | float


class DeviceTaint(Wire):
    effect: str = ""


class Device(Wire):
    name: str = ""
    attributes: dict[str, DeviceAttribute] | None = None
    capacity: dict[str, DeviceCapacity] | None = None
    taints: list[DeviceTaint] | None = None
    consumes_counters: list[Present] | None = None
    allow_multiple_allocations: bool | None = None
    binding_conditions: list[str] | None = None
    basic: Present | None = None


class Pool(Wire):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Wire):
    driver: str = ""
    pool: Pool = field(default_factory=Pool)
    node_name: str = ""
    devices: list[Device] | None = None


class ResourceSlice(Object):
    spec: SliceSpec = field(default_factory=SliceSpec)


class ExactRequest(Wire):
    device_class_name: str = ""
    selectors: list[DeviceSelector] | None = None
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool | None = None
    tolerations: list[Present] | None = None
    capacity: Present | None = None


class DeviceRequest(Wire):
    exactly: ExactRequest | None = None
    first_available: list[Present] | None = None


class DeviceRequests(Wire):
    requests: list[DeviceRequest] | None = None
    constraints: list[Present] | None = None


class ResourceClaimSpec(Wire):
    devices: DeviceRequests = field(default_factory=DeviceRequests)


class ResourceClaimTemplateSpec(Wire):
    spec: ResourceClaimSpec = field(default_factory=ResourceClaimSpec)


class ResourceClaimTemplate(Object):
    spec: ResourceClaimTemplateSpec = field(default_factory=ResourceClaimTemplateSpec)


class AllocatedDevice(Wire):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool | None = None


class AllocatedDevices(Wire):
    results: list[AllocatedDevice] | None = None


class Allocation(Wire):
    devices: AllocatedDevices = field(default_factory=AllocatedDevices)


class ResourceClaimStatus(Wire):
    allocation: Allocation | None = None
    reserved_for: list[Involved] | None = None


class ResourceClaim(Object):
    status: ResourceClaimStatus = field(default_factory=ResourceClaimStatus)


class TopologyExpression(Wire):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Wire):
    match_label_expressions: list[TopologyExpression] | None = None


class StorageClass(Object):
    provisioner: str = ""
    volume_binding_mode: str | None = None
    allowed_topologies: list[TopologyTerm] | None = None


class CsiDriverSpec(Wire):
    storage_capacity: bool | None = None


class CsiDriver(Object):
    spec: CsiDriverSpec = field(default_factory=CsiDriverSpec)


class StorageCapacity(Object):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: str | int | float | None = None
    maximum_volume_size: str | int | float | None = None
