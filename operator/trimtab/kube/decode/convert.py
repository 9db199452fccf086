"""From decoded JSON to the model's values."""

import sys
from datetime import UTC, datetime
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from trimtab.kube.decode import schema
from trimtab.kube.decode.containers import container_of, is_idle
from trimtab.kube.decode.resource_requests import allocatable, effective_requests, qos_class
from trimtab.kube.decode.scheduling_rules import (
    IN_TREE_DRIVERS,
    is_unmodelled,
    node_choice,
    rules_of,
    selector_of,
)
from trimtab.kube.decode.sizing import sizes_of
from trimtab.model import known, names
from trimtab.model.cluster import objects
from trimtab.model.cluster.objects import OwnerRef, QosClass
from trimtab.model.cluster.pod_state import (
    NO_STATE,
    Condition,
    ContainerStates,
    PodState,
)
from trimtab.model.cluster.rules import Taint
from trimtab.model.crd.quotas import QuotaSpec
from trimtab.model.selectors import Labels, Selector

_NONE: Labels = {}
_NO_STATUS = schema.PodStatus()
_ENCODER = msgspec.json.Encoder()
_Stamp = tuple[
    str, dict[str, str] | None, list[schema.OwnerReference] | None, schema.PodSpec, QosClass | None
]
_STAMPS = msgspec.json.Decoder(_Stamp)
_shared_state = lru_cache(maxsize=256)(PodState)


def pod(item: schema.Pod) -> objects.Pod:
    meta, spec, status = item.metadata, item.spec, item.status or _NO_STATUS
    namespace, annotations, volumes = _namespace(meta), _annotations(meta), spec.volumes
    ready = scheduled = disruption = None
    for condition in status.conditions or ():
        if condition.type == "Ready":
            ready = condition
        elif condition.type == "PodScheduled":
            scheduled = condition
        elif condition.type == "DisruptionTarget" and condition.holds:
            disruption = condition.reason
    containers = (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
    # What replicas have in common is worked out once, and shared.
    stamp = (
        namespace,
        meta.labels,
        meta.owner_references,
        replace(spec, node_name=None, volumes=volumes and list(filter(_is_shared, volumes))),
        status.qos_class,
    )
    alike = _alike(_ENCODER.encode(stamp))
    claimed = [v for v in volumes if v.persistent_volume_claim or v.ephemeral] if volumes else ()
    return replace(
        alike,
        name=meta.name,
        uid=meta.uid or f"{namespace}/{meta.name}",
        annotations=annotations,
        requests=effective_requests(spec, status)
        if containers or status.resources
        else alike.requests,
        node=sys.intern(spec.node_name or ""),
        nominated_node=status.nominated_node_name,
        claims=tuple(_claim_name(meta.name, each) for each in claimed) if claimed else (),
        claim_volumes=tuple(each.name for each in claimed) if claimed else (),
        gang=alike.gang or annotations.get(names.VOLCANO_GROUP, ""),
        phase=sys.intern(status.phase),
        started=time_of(status.start_time or meta.creation_timestamp),
        ready_since=time_of(ready.last_transition_time) if ready and ready.holds else None,
        unready_since=time_of(ready.last_transition_time) if ready and not ready.holds else 0,
        terminating=meta.deletion_timestamp is not None,
        unschedulable=scheduled is not None and scheduled.reason == "Unschedulable",
        preempted=disruption == "PreemptionByScheduler",
        evicted=disruption == "EvictionByEvictionAPI",
        restarts=sum(each.restart_count for each in containers) if containers else 0,
        oom_killed=tuple(c.name for c in containers if c.was_oom_killed) if containers else (),
        state=_state(status, is_ready=bool(ready and ready.holds)),
    )


def _state(status: schema.PodStatus, is_ready: bool) -> PodState:
    unusual = [
        Condition(
            each.type, str(each.status), each.reason or "", time_of(each.last_transition_time)
        )
        for each in status.conditions or ()
        if not (is_ready and each.type in names.USUAL_CONDITIONS)
    ]
    own, init = status.container_statuses, status.init_container_statuses
    if not (unusual or own or init or status.reason):
        return NO_STATE
    return _shared_state(status.reason or "", _states(own), _states(init), tuple(unusual))


def _states(containers: list[schema.ContainerStatus] | None) -> ContainerStates:
    reasons, exit_codes, restarts = list[str](), list[int](), 0
    for each in containers or ():
        restarts += each.restart_count
        if each.state and (stopped := each.state.waiting or each.state.terminated):
            reasons += filter(None, [stopped.reason])
            exit_codes += [stopped.exit_code] if isinstance(stopped, schema.Ending) else ()
    return ContainerStates(tuple(reasons), tuple(exit_codes), restarts)


@lru_cache(maxsize=4096)
def _alike(stamp: bytes) -> objects.Pod:
    namespace, labels, owners, spec, qos = _STAMPS.decode(stamp)
    labels, grace = labels or {}, spec.termination_grace_period_seconds
    controller = _controller(schema.Metadata(namespace=namespace, owner_references=owners))
    volumes, is_custom = spec.volumes or (), bool(controller and controller.is_custom)
    return objects.Pod(
        namespace=namespace,
        name="",
        uid="",
        labels=labels,
        annotations=_NONE,
        controller=controller,
        requests=effective_requests(spec),
        rules=rules_of(spec, namespace, labels),
        gates=tuple(gate.name for gate in spec.scheduling_gates or ()),
        scheduler=spec.scheduler_name or names.DEFAULT_SCHEDULER,
        priority=spec.priority or 0,
        priority_class=spec.priority_class_name or "",
        can_preempt=spec.preemption_policy != "Never",
        qos=qos or qos_class(spec),
        gang=_gang(spec.scheduling_group or spec.workload_ref) or labels.get(names.POD_GROUP, ""),
        grace_seconds=30 if grace is None else grace,
        local_volumes=tuple(each.name for each in volumes if _is_local(each)),
        host_paths=tuple(each.name for each in volumes if each.host_path),
        ephemeral=tuple(each.name for each in volumes if each.ephemeral),
        drivers=tuple(each.csi.driver for each in volumes if each.csi),
        containers=tuple(
            container_of(each, is_custom)
            for each in (*spec.containers, *(spec.init_containers or ()))
        ),
        runs_once=spec.restart_policy in ("Never", "OnFailure"),
        runtime_class=spec.runtime_class_name or "",
        sizes=sizes_of(spec),
        idle=is_idle(spec),
        sized_as_whole=bool(spec.resources and (spec.resources.requests or spec.resources.limits)),
    )


def _gang(ref: schema.GroupReference | None) -> str:
    return (ref.pod_group_name or f"{ref.name}/{ref.pod_group}") if ref else ""


def _claim_name(pod_name: str, volume: schema.PodVolume) -> str:
    named = volume.persistent_volume_claim
    return named.claim_name if named else f"{pod_name}-{volume.name}"


def _is_shared(volume: schema.PodVolume) -> bool:
    """Whether it matters, and has the same name in all replicas."""
    source = volume.empty_dir or volume.host_path or volume.csi or volume.ephemeral
    return bool(source) or is_unmodelled(volume)


def _is_local(volume: schema.PodVolume) -> bool:
    return bool(volume.host_path or (volume.empty_dir and volume.empty_dir.medium != "Memory"))


def node(item: schema.Node) -> objects.Node:
    meta, spec = item.metadata, item.spec or schema.NodeSpec()
    status = item.status or schema.NodeStatus()
    return objects.Node(
        name=meta.name,
        labels=meta.labels or {},
        annotations=_annotations(meta),
        allocatable=allocatable(status.allocatable or status.capacity),
        taints=tuple(Taint.of(each.key, each.effect, each.value) for each in spec.taints or ()),
        ready=any(each.type == "Ready" and each.holds for each in status.conditions or ()),
        cordoned=spec.unschedulable,
        terminating=meta.deletion_timestamp is not None,
        created=time_of(meta.creation_timestamp),
        features=frozenset(status.declared_features or ()),
    )


def namespace(item: schema.Namespace) -> objects.Namespace:
    meta = item.metadata
    terminating = meta.deletion_timestamp is not None
    return objects.Namespace(meta.name, meta.labels or {}, _annotations(meta), terminating)


def budget(item: schema.Budget) -> objects.Budget:
    meta, spec, status = item.metadata, item.spec, item.status or schema.BudgetStatus()
    return objects.Budget(
        _namespace(meta),
        meta.name,
        selector_of(spec.selector),
        allowed=status.disruptions_allowed,
        current=item.status is not None and status.observed_generation >= meta.generation,
        expected=status.expected_pods,
        healthy=status.current_healthy,
        desired=status.desired_healthy,
        min_available=spec.min_available,
        max_unavailable=spec.max_unavailable,
        frees_unhealthy=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
    )


def owner(group: str, kind: str, item: schema.Owner) -> objects.Owner:
    meta, spec, status = item.metadata, item.spec, item.status or schema.OwnerStatus()
    namespace = _namespace(meta)
    template = _template(spec.template, namespace) if spec.template else None
    selector = selector_of(spec.selector)
    if kind == "ReplicationController":  # Its selector is a plain map, which the template matches.
        selector = Selector.of(template.labels) if template else None
    return objects.Owner(
        namespace=namespace,
        ref=OwnerRef(kind, meta.name, meta.uid or f"{namespace}/{kind}/{meta.name}", group),
        controller=_controller(meta),
        template=template,
        selector=selector,
        replicas=None if kind == "Job" else spec.replicas,
        min_ready_seconds=spec.min_ready_seconds,
        current=kind == "Job" or status.observed_generation >= meta.generation,
        revision=status.update_revision if kind == "StatefulSet" else "",
        ordered=kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        terminating=meta.deletion_timestamp is not None,
        generation=meta.generation,
        ready=status.ready_replicas,
        surges=kind == "Deployment" and _surges(spec.strategy or schema.Strategy()),
        labels=meta.labels or _NONE,
        annotations=_annotations(meta),
    )


def rollout(group: str, item: schema.Rollout) -> objects.Owner:
    own = item.spec
    spec = schema.OwnerSpec(replicas=own.replicas, min_ready_seconds=own.min_ready_seconds)
    # Its ReplicaSets show whether it is in mid-rollout.
    return replace(owner(group, "Rollout", schema.Owner(item.metadata, spec)), current=True)


def _surges(strategy: schema.Strategy) -> bool:
    extra = strategy.rolling_update and strategy.rolling_update.max_surge
    return strategy.type != "Recreate" and extra not in (0, "0%")


def _template(template: schema.PodTemplate, namespace: str) -> objects.Template:
    spec, meta = template.spec, template.metadata or schema.Metadata()
    labels = meta.labels or {}
    rules = rules_of(spec, namespace, labels)
    if spec.scheduling_gates:
        rules = replace(rules, unmodelled=(*rules.unmodelled, "its template has scheduling gates"))
    requests, marks = effective_requests(spec), _annotations(meta)
    return objects.Template(labels, requests, rules, bool(spec.node_name), marks, sizes_of(spec))


def claim(item: schema.Claim) -> objects.PersistentVolumeClaim:
    meta, spec = item.metadata, item.spec
    terminating = meta.deletion_timestamp is not None
    kinds = (
        OwnerRef(ref.kind, "", "", ref.api_version.rpartition("/")[0]).qualified_kind
        for ref in meta.owner_references or ()
    )
    doomed = not known.CLAIM_DELETERS.isdisjoint(kinds)
    state = spec.volume_name, spec.access_modes, terminating, doomed, controlling_pod(meta)
    return objects.PersistentVolumeClaim(_namespace(meta), meta.name, *state)


def volume(item: schema.Volume) -> objects.Volume:
    meta, spec = item.metadata, item.spec
    disk = objects.Disk(spec.csi.driver, spec.csi.volume_handle) if spec.csi else None
    for field, driver in IN_TREE_DRIVERS.items():
        if source := getattr(spec, field):
            handle = source.volume_id or source.pd_name or source.disk_uri or source.volume_path
            disk = objects.Disk(driver, handle)
    required = spec.node_affinity.required if spec.node_affinity else None
    affinity = node_choice(required) if required else None
    node_local = bool(spec.host_path or spec.local)
    return objects.Volume(meta.name, meta.labels or {}, affinity, disk, node_local)


def attach_limits(item: schema.CsiNode) -> objects.AttachLimits:
    limits = {
        driver.name: driver.allocatable.count
        for driver in item.spec.drivers or ()
        if driver.allocatable and driver.allocatable.count is not None
    }
    drivers = frozenset(driver.name for driver in item.spec.drivers or ())
    return objects.AttachLimits(item.metadata.name, limits, drivers)


def attachment(item: schema.Attachment) -> objects.Attachment:
    meta, spec = item.metadata, item.spec
    return objects.Attachment(meta.name, spec.node_name, spec.source.persistent_volume_name)


def event(item: schema.Event) -> objects.Event:
    seen = time_of(item.last_timestamp or item.metadata.creation_timestamp)
    return objects.Event((item.involved_object or schema.Involved()).uid, item.reason, seen)


def quota_tree(item: schema.QuotaTree) -> objects.StoredQuota:
    meta, root = item.metadata, _quota(item.spec.root)
    return objects.StoredQuota("ElasticQuotaTree", _namespace(meta), meta.name, root)


def elastic_quota(item: schema.ElasticQuota) -> objects.StoredQuota:
    namespace, name, spec = _namespace(item.metadata), item.metadata.name, item.spec
    leaf = QuotaSpec(f"{namespace}/{name}", spec.min or {}, spec.max or {}, (namespace,))
    return objects.StoredQuota("ElasticQuota", namespace, name, leaf)


def _quota(item: schema.Quota) -> QuotaSpec:
    amounts, children = (item.min or {}, item.max or {}), tuple(map(_quota, item.children or ()))
    return QuotaSpec(item.name, *amounts, item.namespaces or (), item.attributes or {}, children)


def flavor(item: schema.Flavor) -> objects.Flavor:
    return objects.Flavor(item.metadata.name, (item.spec and item.spec.node_labels) or {})


def pod_group(item: schema.PodGroup) -> objects.PodGroup:
    meta = item.metadata
    return objects.PodGroup(f"{_namespace(meta)}/{meta.name}", item.spec.min_member)


def _namespace(meta: schema.Metadata) -> str:
    return meta.namespace or "default"


def _annotations(meta: schema.Metadata) -> Labels:
    if not meta.annotations:
        return _NONE
    kept = {key: text for key, text in meta.annotations.items() if key in names.ANNOTATIONS}
    return kept or _NONE


def _controller(meta: schema.Metadata) -> OwnerRef | None:
    for ref in meta.owner_references or ():
        if ref.controller:
            uid = ref.uid or f"{_namespace(meta)}/{ref.kind}/{ref.name}"
            return OwnerRef(ref.kind, ref.name, uid, ref.api_version.rpartition("/")[0])
    return None


def controlling_pod(meta: schema.Metadata) -> str:
    """Its uid, if a pod is the object's controller."""
    ref = _controller(meta)
    return ref.uid if ref and ref.kind == "Pod" else ""


def time_of(moment: datetime | None) -> float:
    if moment is None:
        return 0
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
