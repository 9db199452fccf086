"""The cluster as counts of interchangeable pods on each node."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from trimtab.model import names
from trimtab.model.objects import Pod
from trimtab.model.rules import PodTerm, Rules, SpreadRule
from trimtab.model.selectors import LabelIndex, Selector
from trimtab.model.snapshot import Snapshot
from trimtab.model.workload import Workload, replacement_for
from trimtab.planning.bounds import Bound, Mask, Numbers, Partition
from trimtab.planning.health import closed_because
from trimtab.scheduling.nodes import node_objection
from trimtab.scheduling.placement import Placement, as_term, covers
from trimtab.scheduling.volumes import Reach, disks_of, volumes_of

_PER_NODE = ("DaemonSet", "Node")


class Role(Enum):
    RUNNING = auto()
    EXPIRED = auto()
    """Its replacements are another group, so that one can take its predecessor's very place."""
    RENEWED = auto()
    WAITING = auto()
    """Its pods have no node yet, so they arrive without leaving."""
    FAILED = auto()
    """Its pods leave without arriving."""


@dataclass(frozen=True)
class Extras:
    """What some goals add to a census."""

    expired: Callable[[Pod], object] = lambda pod: False
    failed: Sequence[Pod] = ()
    waiting: Sequence[Pod] = ()
    opened: Collection[str] | None = None
    """When packing, the empty nodes that count as being in use."""


@dataclass(frozen=True, eq=False)
class Group:
    """Pods of one controller that no scheduling rule can tell apart."""

    index: int
    sample: Pod
    replacement: Pod
    workload: Workload | None
    role: Role
    pods: dict[int, list[Pod]] = field(default_factory=dict)
    """By node."""
    waiting: list[Pod] = field(default_factory=list)

    @property
    def heir(self) -> int:
        """The group of its pods' replacements."""
        return self.index + (self.role is Role.EXPIRED)

    @property
    def family(self) -> int:
        """The same for a group and its heir."""
        return self.index - (self.role is Role.RENEWED)

    @property
    def is_tenant(self) -> bool:
        """Whether its pods keep a node in use."""
        pod, workload = self.sample, self.workload
        tied = names.MIRROR in pod.annotations or (workload and workload.kind.endswith(_PER_NODE))
        return not (tied or pod.terminating or self.role is Role.FAILED)

    @property
    def size(self) -> int:
        return sum(map(len, self.pods.values())) + len(self.waiting)

    @property
    def title(self) -> str:
        return title_of(self.sample, self.workload)


def title_of(pod: Pod, workload: Workload | None) -> str:
    return workload.key if workload else f"{pod.namespace}/Pod/{pod.name}"


class Census:
    """Nodes and groups go by their index from here on."""

    def __init__(self, placement: Placement, node_scope: Selector, extras: Extras) -> None:
        self.placement, self.snapshot = placement, placement.snapshot
        self.node_scope, self.extras = node_scope, extras
        self.nodes = list(self.snapshot.nodes.values())
        self.node_index = {node.name: index for index, node in enumerate(self.nodes)}
        self.groups: list[Group] = []
        self.group_of: dict[str, Group] = {}
        """By the pod's uid."""
        self._by_labels: LabelIndex[Group] = LabelIndex()
        self.open = np.array([not closed_because(node, node_scope) for node in self.nodes], bool)
        self._admitting: dict[object, Mask] = {}
        self._partitions: dict[object, Partition] = {}
        self._count_pods()

    def _count_pods(self) -> None:
        telling, extras = _telling_labels(self.snapshot), self.extras
        known: dict[object, Group] = {}
        for pod in (*self.placement.pods.values(), *extras.waiting, *extras.failed):
            if pod.finished:
                role = Role.FAILED
            elif pod.node and extras.expired(pod):
                role = Role.EXPIRED
            else:
                role = Role.RUNNING if pod.seat else Role.WAITING
            signature = (
                pod.namespace,
                pod.controller,
                tuple(sorted(item for item in pod.labels.items() if item[0] in telling)),
                tuple(pod.requests.items()),
                pod.rules,
                self._storage_shape(pod) if pod.claims else None,
                pod.terminating,
                bool(pod.node),
                role.value,
                pod.priority if role is Role.WAITING else names.MIRROR in pod.annotations,
            )
            if (group := known.get(signature)) is None:
                group = known[signature] = self._new_group(pod, role)
                if role is Role.EXPIRED:
                    self._new_group(pod, Role.RENEWED)
            if role is Role.WAITING:
                group.waiting.append(pod)
            else:
                group.pods.setdefault(self.node_index[pod.seat], []).append(pod)
            self.group_of[pod.uid] = group

    def _new_group(self, pod: Pod, role: Role) -> Group:
        if role is Role.FAILED:  # It takes nothing, and no rule sees it.
            pod = replace(pod, requests={}, rules=Rules(), claims=())
        replaced = role not in (Role.WAITING, Role.FAILED)
        replacement = replacement_for(pod, self.snapshot.owner_of(pod)) if replaced else pod
        group = Group(len(self.groups), pod, replacement, self.snapshot.workload_of(pod), role)
        self.groups.append(group)
        if role is not Role.FAILED:
            self._by_labels.add(group, pod.labels)
        return group

    def _storage_shape(self, pod: Pod) -> object:
        return self._reaches(pod), tuple(sorted(d.driver for d in disks_of(pod, self.snapshot)))

    def _reaches(self, pod: Pod) -> frozenset[Reach]:
        return frozenset(map(Reach.of, volumes_of(pod, self.snapshot)))

    def workloads(self) -> Mapping[Workload, list[Group]]:
        """The groups of each workload that is not tied to its nodes, without terminating pods."""
        members = defaultdict(list)
        for group in self.groups:
            if group.workload and group.is_tenant:
                members[group.workload].append(group)
        return members

    def per_node(self, weights: Mapping[int, int]) -> Numbers:
        sums = [0] * len(self.nodes)
        for group, weight in weights.items():
            for node, pods in self.groups[group].pods.items():
                sums[node] += weight * len(pods)
        return np.array(sums, dtype=np.int64)

    @cached_property
    def tenants(self) -> Mapping[int, int]:
        """As weights."""
        return {group.index: 1 for group in self.groups if group.is_tenant}

    @cached_property
    def in_use(self) -> Mask:
        used = self.per_node(self.tenants) > 0
        used[[self.node_index[n] for n in self.extras.opened or () if n in self.node_index]] = True
        return used

    def allocatable(self, resource: str) -> Numbers:
        return np.array([node.allocatable.get(resource, 0) for node in self.nodes], dtype=np.int64)

    def selected_by(self, term: PodTerm) -> Iterator[Group]:
        if term.selector is not None:
            for group in self._by_labels.select(term.selector):
                if covers(term, group.sample.namespace, self.snapshot):
                    yield group

    def admitting(self, group: Group) -> Mask:
        """The nodes that would take a pod of the group if they were empty and large enough."""
        rules, reaches = signature = group.replacement.rules.node, self._reaches(group.sample)
        if signature not in self._admitting:
            passes = [
                not node_objection(rules, node) and all(reach.includes(node) for reach in reaches)
                for node in self.nodes
            ]
            self._admitting[signature] = self.open & np.array(passes, bool)
        return self._admitting[signature]

    def by_label(self, key: str) -> Partition:
        """Domains as the scheduler sees them: by exactly this label."""
        if ("label", key) not in self._partitions:
            values = (node.labels.get(key) for node in self.nodes)
            self._partitions["label", key] = Partition.of(key, values)
        return self._partitions["label", key]

    def domains_open_to(self, groups: Sequence[Group], key: str, in_use: bool = False) -> Partition:
        """For a key of the policy: the domains that the groups are in or could enter."""
        nodes = np.logical_or.reduce([self.admitting(group) for group in groups])
        if in_use:
            nodes &= self.in_use
        nodes[[node for group in groups for node in group.pods]] = True
        signature = (key, np.packbits(nodes).tobytes())
        if signature not in self._partitions:
            values = [node.topology(key) for node in self.nodes]
            kept = {value for value, chosen in zip(values, nodes, strict=True) if chosen}
            self._partitions[signature] = Partition.of(
                key, (v if v in kept else None for v in values)
            )
        return self._partitions[signature]

    def spread_bound(self, group: Group, rule: SpreadRule) -> Bound:
        """One of a pod's own topologySpreadConstraints, counted as the scheduler counts."""
        pod = group.replacement
        domains = self.placement.spread_domains(pod.rules, rule)
        # The placement keeps one mapping for equal rules, so its identity can stand for them.
        if id(domains) not in self._partitions:
            values = (domains.get(node.name) for node in self.nodes)
            self._partitions[id(domains)] = Partition.of(rule.topology_key, values)
        partition = self._partitions[id(domains)]
        counted = self.selected_by(as_term(rule, pod.namespace))
        weights = {each.index: 1 for each in counted if not each.sample.terminating}
        if len(partition.names) < rule.min_domains:
            return Bound(weights, partition, at_most=rule.max_skew)
        return Bound(weights, partition, skew=rule.max_skew)


def _telling_labels(snapshot: Snapshot) -> set[str]:
    """The label keys that some rule selects on. StatefulSet pods differ in others."""
    everything = {pod.rules for pod in snapshot.pods}
    everything |= {owner.template.rules for owner in snapshot.owners.values() if owner.template}
    return {
        requirement.key
        for rules in everything
        for selectors in (rules.affinity, rules.anti_affinity, rules.spread)
        for rule in selectors
        if rule.selector
        for requirement in rule.selector.requirements
    }
