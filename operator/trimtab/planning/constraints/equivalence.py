"""The cluster as counts of interchangeable pods on each node."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, cached_property
from itertools import filterfalse
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.rules import PodTerm, Rules, SpreadRule
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload, title_of
from trimtab.model.selectors import LabelIndex, Selector
from trimtab.planning.constraints.types import OUTSIDE, DomainCount, Mask, Numbers, Partition
from trimtab.planning.disruption.health import closed_because
from trimtab.planning.disruption.suitability import Suitability
from trimtab.scheduling.nodes import node_objection
from trimtab.scheduling.placement import Placement, as_term, covers
from trimtab.scheduling.volumes import Reach, disks_of, volumes_of

_IDENTITY = ("namespace", "controller", "labels", "gang", "terminating")
_traits = attrgetter(*_IDENTITY, "requests", "rules", "claims", "priority", "gates")


class Role(Enum):
    RUNNING = auto()
    EXPIRED = auto()
    """Its replacements are another group, so that one can take its predecessor's very place."""
    RENEWED = auto()
    """The replacements of an expired group. It starts with no pods."""
    WAITING = auto()
    """Its pods have no node yet, so they arrive without leaving."""
    FAILED = auto()
    """Its pods leave without arriving."""
    DISPLACEABLE = auto()
    """Placeholders that do so too, and give their room up. No goal gains by that alone."""

    @property
    def only_leaves(self) -> bool:
        return self in (Role.FAILED, Role.DISPLACEABLE)


@dataclass(frozen=True)
class Extras:
    """What some goals add to an index."""

    expired: Callable[[Pod], object] | None = None
    failed: Sequence[Pod] = ()
    waiting: Sequence[Pod] = ()
    opened: Collection[str] | None = None
    """The empty nodes that count as being in use. None unless a goal tells the two apart."""
    filled: Collection[str] = ()
    """The nodes that an earlier wave has brought a pod to."""
    tasks_stay: bool = False
    """Whether pods that run once are protected."""
    filters_only: bool = False
    """For a design, in which no pod has yet shown where it works."""
    only: Collection[str] | None = None
    """If given, the uids of the only pods that may move, besides their like."""
    keep_apart: bool = False
    """Whether, all else being equal, a replacement goes where its workload has the fewest pods."""
    displaceable: Collection[str] = ()
    """The uids of the placeholders whose room other pods may take."""


@dataclass(frozen=True, eq=False)
class Group:
    """Pods of one controller that no scheduling rule can tell apart."""

    id: int
    sample: Pod
    replacement: Pod
    workload: Workload | None
    role: Role
    replacement_group: int
    """The group of its pods' replacements."""
    family: int
    """The same for a group and its replacement group."""
    pods: dict[int, list[Pod]] = field(default_factory=dict)
    """By node."""
    waiting: list[Pod] = field(default_factory=list)

    @cached_property
    def occupies_node(self) -> bool:
        """Whether its pods keep a node in use."""
        pod = self.sample
        return not (pod.belongs_to_node or pod.terminating or self.role.only_leaves)

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.pods.values())) + len(self.waiting)

    @property
    def title(self) -> str:
        return title_of(self.sample, self.workload)

    def replacement_of(self, pod: Pod) -> Pod:
        """The pods of a StatefulSet are alike but for their claims."""
        return replace(self.replacement, claims=pod.claims, claim_volumes=pod.claim_volumes)


class EquivalenceIndex:
    """Nodes and groups go by their index from here on."""

    def __init__(self, placement: Placement, node_scope: Selector, extras: Extras) -> None:
        self.placement, self.snapshot = placement, placement.snapshot
        self.node_scope, self.extras = node_scope, extras
        self.nodes = list(self.snapshot.nodes.values())
        self.node_index = {node.name: number for number, node in enumerate(self.nodes)}
        self.groups: list[Group] = []
        self.group_of: dict[str, Group] = {}
        """By the pod's uid."""
        self._by_labels: LabelIndex[Group] = LabelIndex()
        self.open = np.array([not closed_because(node, node_scope) for node in self.nodes], bool)
        self.suitability = Suitability(self.snapshot)
        self._admitting: dict[object, Mask] = {}
        self._admitting_group: dict[Group, Mask] = {}
        self._partitions: dict[object, Partition] = {}
        self.requests = cache(self._requests)
        self._open_to: dict[Group, tuple[Sequence[Group], list[Mask], list[int]]] = {}
        """By the first of some groups: them, where they are admitted, and where else they run."""
        self._count_pods()

    def _count_pods(self) -> None:
        keys, extras = _selected_keys(self.snapshot), self.extras
        known: dict[object, Group] = {}
        last_traits, running = None, Role.RUNNING
        for pod in (*self.placement.pods.values(), *extras.waiting, *extras.failed):
            if pod.finished:
                role = Role.FAILED
            elif pod.uid in extras.displaceable:
                role = Role.DISPLACEABLE
            elif pod.node:
                role = Role.EXPIRED if extras.expired and extras.expired(pod) else running
            else:
                role = running if pod.nominated_node else Role.WAITING
            # Replicas follow one another, and comparing with the last is quicker than a look-up.
            traits = _traits(pod), role, bool(pod.node), pod.annotations
            if traits != last_traits or pod.claims:
                last_traits, signature = traits, self._signature(pod, role, keys)
                if signature not in known:
                    known[signature] = self._new_group(pod, role)
                    if role is Role.EXPIRED:
                        self._new_group(pod, Role.RENEWED)
                group = known[signature]
            if node_name := pod.node or pod.nominated_node:
                group.pods.setdefault(self.node_index[node_name], []).append(pod)
            else:
                group.waiting.append(pod)
            self.group_of[pod.uid] = group

    def _signature(self, pod: Pod, role: Role, keys: Collection[str]) -> object:
        labels = tuple(sorted(item for item in pod.labels.items() if item[0] in keys))
        identity = pod.namespace, pod.controller, labels, pod.gang, pod.terminating
        storage = self._storage_shape(pod) if pod.claims else None
        needs = tuple(pod.requests.items()), pod.rules, storage
        standing = pod.priority if role is Role.WAITING else pod.is_marked_for_node
        return identity, needs, role, bool(pod.node), pod.quota_gated, standing, pod.ruled_by

    def _new_group(self, pod: Pod, role: Role) -> Group:
        if role is Role.FAILED:  # It takes nothing, and no rule sees it.
            pod = replace(pod, requests={}, rules=Rules(), claims=())
        elif role is Role.DISPLACEABLE:
            pod = replace(pod, rules=Rules())
        replaced = not (role is Role.WAITING or role.only_leaves)
        replacement = self.snapshot.replacement_for(pod) if replaced else pod
        number, workload = len(self.groups), self.snapshot.workload_of(pod)
        replacement_group, family = number + (role is Role.EXPIRED), number - (role is Role.RENEWED)
        group = Group(number, pod, replacement, workload, role, replacement_group, family)
        self.groups.append(group)
        if not role.only_leaves:
            self._by_labels.add(group, pod.labels)
        return group

    def _storage_shape(self, pod: Pod) -> object:
        return self._reaches(pod), tuple(sorted(d.driver for d in disks_of(pod, self.snapshot)))

    def _reaches(self, pod: Pod) -> frozenset[Reach]:
        return frozenset(map(Reach.of, volumes_of(pod, self.snapshot)))

    @cached_property
    def running(self) -> Sequence[Group]:
        """The groups that keep a node in use and are not waiting for one."""
        return [g for g in self.groups if g.occupies_node and g.role is not Role.WAITING]

    @cached_property
    def workloads(self) -> Mapping[Workload, list[Group]]:
        """The groups of each workload, without terminating pods, node agents and placeholders.

        Given `Extras.only`, it has just the workloads of those pods: no move concerns the others.
        """
        members = defaultdict(list)
        for group in self.groups:
            if group.workload and group.occupies_node and not group.sample.is_placeholder:
                members[group.workload].append(group)
        if self.extras.only is None:
            return members
        moving = {self.group_of[uid].workload for uid in self.extras.only if uid in self.group_of}
        return {workload: groups for workload, groups in members.items() if workload in moving}

    def per_node(self, weights: Mapping[int, int]) -> Numbers:
        groups, nodes = self._places
        by_group, sums = np.zeros(len(self.groups), np.int64), np.zeros(len(self.nodes), np.int64)
        by_group[list(weights)] = list(weights.values())
        np.add.at(sums, nodes, by_group[groups])
        return sums

    def rows_per_node(self, by_group: Numbers) -> Numbers:
        """As `per_node`, for a row of amounts."""
        groups, nodes = self._places
        sums = np.zeros((len(self.nodes), by_group.shape[1]), np.int64)
        np.add.at(sums, nodes, by_group[groups])
        return sums

    @cached_property
    def _places(self) -> tuple[Numbers, Numbers]:
        """Each pod's group and node."""
        sizes = [group.size - len(group.waiting) for group in self.groups]
        nodes = [node for group in self.groups for node, pods in group.pods.items() for _ in pods]
        groups = np.repeat(np.arange(len(sizes)), np.array(sizes, np.int64))
        return groups, np.array(nodes, np.int64)

    @cached_property
    def occupants(self) -> Mapping[int, int]:
        """The groups that keep a node in use, each with a weight of 1."""
        return {group.id: 1 for group in self.groups if group.occupies_node}

    @cached_property
    def in_use(self) -> Mask:
        used = self.per_node(self.occupants) > 0
        used[[self.node_index[n] for n in self.extras.opened or () if n in self.node_index]] = True
        return used

    def _requests(self, resource: str) -> tuple[Mapping[int, int], Mapping[int, int]]:
        """By group, what a pod asks for and what its replacement will. Dying pods aside."""
        now, later = {}, {}
        for group in self.groups:
            amount = group.replacement.asks(resource)
            if amount and not group.sample.terminating and not group.role.only_leaves:
                now[group.id], later[group.id] = group.sample.asks(resource), amount
        return now, later

    def allocatable(self, resource: str) -> Numbers:
        return np.array([node.allocatable.get(resource, 0) for node in self.nodes], dtype=np.int64)

    def selected_by(self, term: PodTerm) -> Iterator[Group]:
        if term.selector is not None:
            for group in self._by_labels.select(term.selector):
                if covers(term, group.sample.namespace, self.snapshot):
                    yield group

    def admitting(self, group: Group) -> Mask:
        """The nodes where a pod of the group would start and work, if they had room."""
        if group not in self._admitting_group:
            self._admitting_group[group] = self._admitting_like(group.replacement)
        return self._admitting_group[group]

    def _admitting_like(self, pod: Pod) -> Mask:
        reaches = self._reaches(pod) if pod.claims else frozenset()
        unsuitable = None if self.extras.filters_only else self.suitability.filter_for(pod)
        if (signature := (rules := pod.rules.node, reaches, unsuitable)) not in self._admitting:
            passes = [
                not (node_objection(rules, node) or (unsuitable and unsuitable(node)))
                and all(reach.includes(node) for reach in reaches)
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
        if (known := self._open_to.get(groups[0])) is None or known[0] != groups:
            masks = list({id(mask): mask for mask in map(self.admitting, groups)}.values())
            places = {node for group in groups for node in group.pods}
            strays = sorted(filterfalse(masks[0].item, places))
            known = self._open_to[groups[0]] = groups, masks, strays
        _, masks, strays = known
        usual = self._domains_of(masks, key, in_use)
        outside = (node for node in strays if usual.of_node[node] == OUTSIDE)
        beyond = [node for node in outside if self.nodes[node].topology(key) is not None]
        return self._domains_of(masks, key, in_use, *beyond) if beyond else usual

    def _domains_of(self, masks: Sequence[Mask], key: str, in_use: bool, *more: int) -> Partition:
        if (signature := (key, in_use, frozenset(map(id, masks)), more)) not in self._partitions:
            if key not in self._partitions:
                self._partitions[key] = Partition.of(key, (n.topology(key) for n in self.nodes))
            nodes = np.logical_or.reduce(masks) & (self.in_use if in_use else True)
            nodes[list(more)] = True
            self._partitions[signature] = self._partitions[key].touching(nodes)
        return self._partitions[signature]

    def spread_measure(self, group: Group, rule: SpreadRule) -> DomainCount:
        """One of a pod's own topologySpreadConstraints, counted as the scheduler counts."""
        pod = group.replacement
        domains = self.placement.spread_domains(pod.rules, rule)
        # The placement keeps one mapping for equal rules, so its identity can stand for them.
        if id(domains) not in self._partitions:
            values = (domains.get(node.name) for node in self.nodes)
            self._partitions[id(domains)] = Partition.of(rule.topology_key, values)
        partition = self._partitions[id(domains)]
        counted = self.selected_by(as_term(rule, pod.namespace))
        weights = {each.id: 1 for each in counted if not each.sample.terminating}
        if len(partition.names) < rule.min_domains:
            return DomainCount(weights, partition, at_most=rule.max_skew)
        return DomainCount(weights, partition, skew=rule.max_skew)


def _selected_keys(snapshot: Snapshot) -> set[str]:
    """The label keys that some rule selects on. StatefulSet pods differ in others."""
    everything = {pod.rules for pod in snapshot.pods}
    everything |= {owner.template.rules for owner in snapshot.owners.values() if owner.template}
    selectors = [t.selector for rules in everything for t in rules.affinity + rules.anti_affinity]
    selectors += (rule.selector for rules in everything for rule in rules.spread)
    return {each.key for selector in selectors if selector for each in selector.requirements}
