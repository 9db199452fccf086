"""A cluster at one moment."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, get_args

from msgspec import structs

from trimtab.model import names
from trimtab.model.cluster.claims.counting import Counting
from trimtab.model.cluster.objects import (
    AttachLimits,
    Attachment,
    Budget,
    ClusterObject,
    Event,
    Flavor,
    Namespace,
    Node,
    Owner,
    OwnerRef,
    PersistentVolumeClaim,
    Pod,
    PodGroup,
    RebalanceRule,
    StoredQuota,
    Volume,
)
from trimtab.model.cluster.pod_state import NO_STATE
from trimtab.model.cluster.record import Record
from trimtab.model.cluster.ruled_pods import RuledPods
from trimtab.model.cluster.rules import Toleration
from trimtab.model.cluster.sizing import SizingRule
from trimtab.model.cluster.use import MeasuredUse
from trimtab.model.cluster.workload import (
    Workload,
    added_tolerations,
    replacement_for,
    title_of,
    workloads_of,
)
from trimtab.model.selectors import Labels, SelectorIndex


@dataclass(frozen=True)
class Snapshot:
    """Everything is ordered by name, so that the order of the input cannot change a plan."""

    now: float
    nodes: Mapping[str, Node]
    pods: tuple[Pod, ...]
    namespaces: Mapping[str, Namespace]
    budgets: tuple[Budget, ...]
    owners: Mapping[str, Owner]
    claims: Mapping[tuple[str, str], PersistentVolumeClaim]
    volumes: Mapping[str, Volume]
    attach_limits: Mapping[str, Mapping[str, int]]
    attachments: tuple[Attachment, ...]
    owner_kinds: frozenset[tuple[str, str]]
    """Groups and kinds of owner that were listed: one of these that is absent is gone."""
    failed: tuple[Pod, ...] = ()
    """They hold no room, and are not among `pods`."""
    events: tuple[Event, ...] = ()
    quotas: tuple[StoredQuota, ...] = ()
    flavors: Mapping[str, Labels] = field(default_factory=dict)
    gang_minimums: Mapping[str, int] = field(default_factory=dict)
    drivers: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By node, the CSI drivers that have registered there."""
    record: Record = field(default_factory=Record)
    """This and the next three are known only of a cluster that was read from files."""
    unreadable: tuple[str, ...] = ()
    """The kinds that `trimtab snapshot` was not allowed to list."""
    own_policy: dict[str, Any] | None = None
    installed_policies: tuple[bytes, ...] = ()
    """As JSON, and unchecked: a bad one matters only to a plan that would use it."""
    use: MeasuredUse | None = None
    sizing_rules: tuple[SizingRule, ...] = ()
    lacks_autoscalers: bool = field(default=False, compare=False)
    """Whether it is from a dump that may have left them out."""
    rebalance_rules: Mapping[str, RebalanceRule] = field(default_factory=dict)
    counting: Counting = field(default_factory=Counting, compare=False)
    """It has been applied to `nodes` and `pods`."""
    succeeded: tuple[Pod, ...] = ()
    """Under a policy, those that it retires are among `failed`."""

    @classmethod
    def of(
        cls,
        objects: Iterable[ClusterObject],
        now: float,
        owner_kinds: Iterable[tuple[str, str]] = (),
        unreadable: Collection[str] = (),
    ) -> "Snapshot":
        """Pods stay if their claims rest on a kind that is `unreadable`."""
        kinds: dict[type, list[Any]] = defaultdict(list)
        for item in objects:
            kinds[type(item)].append(item)
        listed = {(owner.ref.group, owner.ref.kind) for owner in kinds[Owner]}
        if (ruled := RuledPods(kinds[RebalanceRule])).rules:
            kinds[Pod] = list(ruled.marked(kinds[Pod]))
        if counting := Counting.of(kinds, unreadable):
            kinds[Node] = list(map(counting.node, kinds[Node]))
            kinds[Pod] = [counting.pod(pod, is_new=not pod.node) for pod in kinds[Pod]]
        return cls(
            now=now,
            nodes={node.name: node for node in sorted(kinds[Node], key=lambda node: node.name)},
            pods=_unfinished(kinds[Pod]),
            namespaces={namespace.name: namespace for namespace in kinds[Namespace]},
            budgets=tuple(sorted(kinds[Budget], key=lambda budget: budget.key)),
            owners={owner.ref.uid: owner for owner in kinds[Owner]},
            claims={(claim.namespace, claim.name): claim for claim in kinds[PersistentVolumeClaim]},
            volumes={volume.name: volume for volume in kinds[Volume]},
            attach_limits={limits.node: limits.by_driver for limits in kinds[AttachLimits]},
            attachments=tuple(kinds[Attachment]),
            owner_kinds=frozenset({*owner_kinds, *listed}),
            failed=_sorted(pod for pod in kinds[Pod] if pod.phase == "Failed"),
            events=tuple(kinds[Event]),
            quotas=tuple(sorted(kinds[StoredQuota], key=attrgetter("namespace", "name"))),
            flavors={flavor.name: flavor.node_labels for flavor in kinds[Flavor]},
            gang_minimums={group.key: group.min_members for group in kinds[PodGroup]},
            drivers={limits.node: limits.drivers for limits in kinds[AttachLimits]},
            sizing_rules=tuple(each for kind in get_args(SizingRule) for each in kinds[kind]),
            rebalance_rules=ruled.rules,
            counting=counting,
            succeeded=_sorted(pod for pod in kinds[Pod] if pod.phase == "Succeeded"),
        )

    def counted(self, pod: Pod) -> Pod:
        """A pod that was read later, with its devices and ephemeral volumes as they count here."""
        if not self.counting:
            return pod
        known = self.pods_by_uid.get(pod.uid)
        return self.counting.pod(pod, is_new=not (known and known.node))

    def with_pods(self, pods: Iterable[Pod]) -> "Snapshot":
        return replace(self, pods=_unfinished(pods))

    def without_nominations(self, uids: Collection[str]) -> "Snapshot":
        pods = (structs.replace(p, nominated_node="") if p.uid in uids else p for p in self.pods)
        return replace(self, pods=tuple(pods))

    def after(self, targets: Mapping[str, str]) -> "Snapshot":
        """With these Pending pods, and the replacements of these others, on these nodes.

        A replacement goes by the uid of the pod that it replaces. One with no target is behind
        gates, so that no room is made for it, and its budgets are left without it.
        """
        drawn = Counter[Budget]()

        def moved(pod: Pod) -> Pod:
            if not (node := targets[pod.uid]):
                drawn.update(self.budgets_for(pod) if pod.node else ())
                gates = (names.QUOTA_GATE, names.STEERING_GATE)
                new = structs.replace(pod, ready_since=None, gates=gates)
            elif pod.node:
                new = self.replacement_for(pod)
            else:
                new = structs.replace(pod, ready_since=0, gates=())
            return structs.replace(
                new, node=node, started=self.now, restarts=0, state=NO_STATE, due=""
            )

        pods = tuple(moved(pod) if pod.uid in targets else pod for pod in self.pods)
        failed = tuple(pod for pod in self.failed if pod.uid not in targets)
        budgets = tuple(
            structs.replace(b, allowed=b.allowed - drawn[b], healthy=b.healthy - drawn[b])
            for b in self.budgets
        )
        succeeded = tuple(pod for pod in self.succeeded if pod.uid not in targets)
        return replace(self, pods=pods, failed=failed, succeeded=succeeded, budgets=budgets)

    def namespace_labels(self, name: str) -> Labels:
        namespace = self.namespaces.get(name)
        return {"kubernetes.io/metadata.name": name, **(namespace.labels if namespace else {})}

    def budgets_for(self, pod: Pod) -> list[Budget]:
        index = self._budget_indexes.get(pod.namespace)
        return list(index.matching(pod.labels)) if index else []

    def rules_for(self, pod: Pod) -> list[RebalanceRule]:
        return [self.rebalance_rules[key] for key in pod.ruled_by if key in self.rebalance_rules]

    def workload_of(self, pod: Pod) -> Workload | None:
        return self._workloads.get(pod.controller.uid) if pod.controller else None

    def title_of(self, pod: Pod) -> str:
        """Its workload, or else itself, as namespace/kind/name."""
        return title_of(pod, self.workload_of(pod))

    def top_owner_of(self, pod: Pod) -> OwnerRef | None:
        return workload.top if (workload := self.workload_of(pod)) else None

    def owner_of(self, pod: Pod) -> Owner | None:
        return self.owners.get(pod.controller.uid) if pod.controller else None

    def workload_owner(self, pod: Pod) -> Owner | None:
        """The object that people annotate: the Deployment, say, and not its ReplicaSet."""
        top = self.top_owner_of(pod)
        return (top and self.owners.get(top.uid)) or self.owner_of(pod)

    def replacement_for(self, pod: Pod) -> Pod:
        return replacement_for(pod, self.owner_of(pod), self.added_tolerations(pod))

    def added_tolerations(self, pod: Pod) -> tuple[Toleration, ...]:
        """Those that its template lacks, and that its replacement will have all the same."""
        if (key := (pod.controller, pod.rules)) not in self._added_tolerations:
            found = added_tolerations(pod, self.owner_of(pod), self.workload_of(pod), self.nodes)
            self._added_tolerations[key] = found
        return self._added_tolerations[key]

    def users_of(self, claim: PersistentVolumeClaim) -> list[Pod]:
        return self._claim_users.get((claim.namespace, claim.name), [])

    @property
    def finished(self) -> tuple[Pod, ...]:
        return (*self.failed, *self.succeeded)

    @cached_property
    def pods_by_uid(self) -> Mapping[str, Pod]:
        return {pod.uid: pod for pod in self.pods}

    @cached_property
    def workloads(self) -> Mapping[str, Workload]:
        """Those that have a pod, by key."""
        return {workload.key: workload for workload in self._workloads.values()}

    @cached_property
    def occupied(self) -> set[str]:
        """The namespaces that have pods."""
        return {pod.namespace for pod in (*self.pods, *self.failed)}

    def count_pending(self) -> int:
        """Placeholders are left out, since nobody waits for them."""
        return sum(not (pod.node or pod.terminating or pod.is_placeholder) for pod in self.pods)

    @cached_property
    def waiting(self) -> list[Pod]:
        """Pods that the scheduler is trying to place: one for each controller."""
        pods = (p for p in self.pods if not (p.node_or_nominated or p.gates or p.terminating))
        return list({pod.controller or pod.uid: pod for pod in pods}.values())

    @cached_property
    def _added_tolerations(self) -> dict[object, tuple[Toleration, ...]]:
        return {}

    @cached_property
    def _workloads(self) -> Mapping[str, Workload]:
        return workloads_of((*self.pods, *self.failed), self.owners, self.now)

    @cached_property
    def _budget_indexes(self) -> Mapping[str, SelectorIndex[Budget]]:
        indexes: dict[str, SelectorIndex[Budget]] = defaultdict(SelectorIndex)
        for budget in self.budgets:
            if budget.selector is not None:
                indexes[budget.namespace].add(budget, budget.selector)
        return indexes

    @cached_property
    def _claim_users(self) -> Mapping[tuple[str, str], list[Pod]]:
        users = defaultdict(list)
        for pod in self.pods:
            for claim in pod.claims:
                users[pod.namespace, claim].append(pod)
        return users


def _unfinished(pods: Iterable[Pod]) -> tuple[Pod, ...]:
    return _sorted(pod for pod in pods if not pod.finished)


def _sorted(pods: Iterable[Pod]) -> tuple[Pod, ...]:
    return tuple(sorted(pods, key=attrgetter("namespace", "name", "uid")))
