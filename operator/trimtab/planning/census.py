"""The cluster as counts of interchangeable pods on each node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from trimtab.model.objects import Pod
from trimtab.model.rules import PodTerm, SpreadRule
from trimtab.model.selectors import LabelIndex, Selector
from trimtab.model.snapshot import Snapshot
from trimtab.model.workload import Workload, replacement_for
from trimtab.planning.bounds import Bound, Mask, Partition
from trimtab.planning.health import closed_because
from trimtab.scheduling.nodes import node_objection
from trimtab.scheduling.placement import Placement, as_term, covers
from trimtab.scheduling.volumes import Reach, disks_of, volumes_of

_PER_NODE = ("DaemonSet", "Node")


@dataclass(frozen=True, eq=False)
class Group:
    """Pods of one controller that no scheduling rule can tell apart."""

    index: int
    sample: Pod
    replacement: Pod
    workload: Workload | None
    pods: dict[int, list[Pod]] = field(default_factory=dict)
    """By node."""

    @property
    def size(self) -> int:
        return sum(map(len, self.pods.values()))

    @property
    def title(self) -> str:
        pod = self.sample
        return self.workload.key if self.workload else f"{pod.namespace}/Pod/{pod.name}"


class Census:
    """Nodes and groups go by their index from here on."""

    def __init__(self, snapshot: Snapshot, node_scope: Selector) -> None:
        self.snapshot, self.node_scope = snapshot, node_scope
        self.placement = Placement(snapshot)
        self.nodes = list(snapshot.nodes.values())
        self.node_index = {node.name: index for index, node in enumerate(self.nodes)}
        self.groups: list[Group] = []
        self.group_of: dict[str, Group] = {}
        """By the pod's uid."""
        self._by_labels: LabelIndex[Group] = LabelIndex()
        self._open = np.array([not closed_because(node, node_scope) for node in self.nodes], bool)
        self._admitting: dict[object, Mask] = {}
        self._partitions: dict[object, Partition] = {}
        self._count_pods()

    def _count_pods(self) -> None:
        telling = _telling_labels(self.snapshot)
        known: dict[object, Group] = {}
        for pod in self.placement.pods.values():
            signature = (
                pod.namespace,
                pod.controller,
                tuple(sorted(item for item in pod.labels.items() if item[0] in telling)),
                tuple(pod.requests.items()),
                pod.rules,
                self._storage_shape(pod) if pod.claims else None,
                pod.terminating,
                bool(pod.node),
            )
            if (group := known.get(signature)) is None:
                replacement = replacement_for(pod, self.snapshot.owner_of(pod))
                group = Group(len(self.groups), pod, replacement, self.snapshot.workload_of(pod))
                known[signature] = group
                self.groups.append(group)
                self._by_labels.add(group, pod.labels)
            group.pods.setdefault(self.node_index[pod.seat], []).append(pod)
            self.group_of[pod.uid] = group

    def _storage_shape(self, pod: Pod) -> object:
        return self._reaches(pod), tuple(sorted(d.driver for d in disks_of(pod, self.snapshot)))

    def _reaches(self, pod: Pod) -> frozenset[Reach]:
        return frozenset(map(Reach.of, volumes_of(pod, self.snapshot)))

    def workloads(self) -> Mapping[Workload, list[Group]]:
        """The groups of each workload that is not tied to its nodes, without terminating pods."""
        members = defaultdict(list)
        for group in self.groups:
            workload = group.workload
            if workload and not (group.sample.terminating or workload.kind.endswith(_PER_NODE)):
                members[workload].append(group)
        return members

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
            self._admitting[signature] = self._open & np.array(passes, bool)
        return self._admitting[signature]

    def by_label(self, key: str) -> Partition:
        """Domains as the scheduler sees them: by exactly this label."""
        if ("label", key) not in self._partitions:
            values = (node.labels.get(key) for node in self.nodes)
            self._partitions["label", key] = Partition.of(key, values)
        return self._partitions["label", key]

    def domains_open_to(self, groups: Sequence[Group], key: str) -> Partition:
        """For a key of the policy: the domains that the groups are in or could enter."""
        nodes = np.logical_or.reduce([self.admitting(group) for group in groups])
        nodes[[node for group in groups for node in group.pods]] = True
        signature = (key, nodes.tobytes())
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
