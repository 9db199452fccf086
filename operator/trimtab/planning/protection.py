"""Which pods must stay, each with every reason."""

from collections.abc import Iterator

from msgspec.structs import replace

from trimtab.model import names
from trimtab.model.goals import QuotaSettings, RetireSettings
from trimtab.model.objects import Pod
from trimtab.model.policy import Policy
from trimtab.model.refusal import Reason, Refusal
from trimtab.model.snapshot import Snapshot
from trimtab.model.units import seconds
from trimtab.model.workload import Workload
from trimtab.planning.budgets import lets_go, shortfall
from trimtab.planning.history import History
from trimtab.planning.opt_outs import guarded_local_volumes, has_marks, opt_outs
from trimtab.planning.scope import ScopeTest
from trimtab.planning.surge import surge_hindrance, surges
from trimtab.scheduling.volumes import claims_of, unusable_claim

Grounds = Iterator[tuple[Reason, str]]

_CRITICAL_PRIORITY = 2_000_000_000
_CRITICAL_CLASSES = ("system-node-critical", "system-cluster-critical")
_ANY_PLAIN_NODE = "*"  # Not "", which stands for no node.


class Protection:
    def __init__(
        self, snapshot: Snapshot, policy: Policy, history: History, reclaiming: bool = False
    ) -> None:
        """When `reclaiming`, replicas with no node do not count: a borrower often has some."""
        self._reclaiming = reclaiming
        self._keeps_gangs = not reclaiming and policy.goal(QuotaSettings) is not None
        self._snapshot, self._protect, self._refused = snapshot, policy.protect, history.refused
        self._surge = policy.execution.surge
        retire = policy.goal(RetireSettings)
        self._most_restarts = retire.max_restarts if retire else None
        self._back_offs = history.record.active(snapshot.now)
        self._min_age = seconds(policy.protect.min_pod_age)
        self._scope = ScopeTest(policy.scope, snapshot)
        waits = (owner.min_ready_seconds for owner in snapshot.owners.values())
        self._long_ago = snapshot.now - max(self._min_age, *waits, 0)
        in_scope = policy.scope.node_selector.selector().matches
        self._plain_nodes = {
            name
            for name, node in snapshot.nodes.items()
            if node.ready and in_scope(node.labels) and not has_marks(node)
        }
        self._last_essentials: Pod | None = None
        self._last_grounds: list[tuple[Reason, str]] = []
        self._claimed = {
            snapshot.workload_of(pod): senior.name
            for senior in reversed(history.seniors)
            for pod in filter(ScopeTest(senior.spec.scope, snapshot).includes, snapshot.pods)
        }

    def refusals(self, pod: Pod) -> list[Refusal]:
        """Replicas follow one another, so the last answer often serves again."""
        if (essentials := self._essentials(pod)) != self._last_essentials:
            self._last_essentials, self._last_grounds = essentials, list(self._grounds(pod))
        return [Refusal(pod.key, reason, message) for reason, message in self._last_grounds]

    def _essentials(self, pod: Pod) -> Pod:
        """Without what sets replicas apart and makes no difference here."""
        aged = pod.started <= self._long_ago and not pod.annotations
        ready = pod.ready_since is not None and pod.ready_since <= self._long_ago
        return replace(
            pod,
            name="",
            uid="",
            node=_ANY_PLAIN_NODE if pod.node in self._plain_nodes else pod.node,
            started=0 if aged else pod.started,
            ready_since=0 if ready else pod.ready_since,
        )

    def _grounds(self, pod: Pod) -> Grounds:
        workload = self._snapshot.workload_of(pod)
        if names.MIRROR in pod.annotations or (workload and workload.kind == "Node"):
            yield Reason.MIRROR, "a static pod belongs to its node"
        elif pod.terminating:
            yield Reason.TERMINATING, "it is already terminating"
        elif workload is None:
            yield Reason.UNMANAGED, "it has no controller, so nothing would recreate it"
        elif workload.kind.endswith("DaemonSet"):
            yield Reason.DAEMON_SET, "a DaemonSet's pod belongs to its node"
        else:
            yield from ((Reason.OPT_OUT, mark) for mark in opt_outs(pod, self._snapshot))
            yield from self._circumstances(pod, workload)
            if not pod.finished:
                yield from self._recreation(pod, workload)
            if pod.node and not pod.finished:
                yield from self._availability(pod, workload)
            if pod.node and pod.claims:
                yield from self._storage(pod)
            for reason, message in self._liftable(pod, workload):
                if reason not in self._protect.allow:
                    yield reason, f"{message} (protect.allow: [{reason}] lifts this)"
                elif reason is Reason.GANG and self._keeps_gangs and not pod.finished:
                    yield reason, f"{message}, which under quota goes only whole"

    def _circumstances(self, pod: Pod, workload: Workload) -> Grounds:
        if pod.labels.get(names.APP_NAME) == "trimtab":
            yield Reason.TRIMTAB, "it is Trimtab itself"
        node = self._snapshot.nodes.get(pod.node)
        if pod.node and (node is None or not node.ready):
            yield Reason.NODE_NOT_READY, f"node {pod.node} is {'not Ready' if node else 'unknown'}"
        for exclusion in self._scope.exclusions(pod):
            yield Reason.OUT_OF_SCOPE, exclusion
        if workload in self._claimed and self._scope.includes(pod):
            yield Reason.OTHER_POLICY, f"the older policy {self._claimed[workload]} governs it"
        if self._min_age and self._snapshot.now - pod.started < self._min_age:
            yield Reason.TOO_YOUNG, f"younger than protect.minPodAge ({self._protect.min_pod_age})"
        if back_off := self._back_offs.get(workload.key):
            yield Reason.BACK_OFF, str(back_off)
        if workload.key in self._refused:
            yield Reason.EVICTION_REFUSED, self._refused[workload.key]

    def _recreation(self, pod: Pod, workload: Workload) -> Grounds:
        """Whether a replacement would come, and be the pod that the plan expects."""
        snapshot, ref = self._snapshot, pod.controller
        owner, namespace = snapshot.owner_of(pod), snapshot.namespaces.get(pod.namespace)
        if ref and not owner and (ref.group, ref.kind) in snapshot.owner_kinds:
            yield Reason.UNMANAGED, f"its {ref.kind} {ref.name} was not found"
        if any(each.terminating for each in workload.owners):
            yield Reason.UNMANAGED, "its controller is being deleted"
        if namespace and namespace.terminating:
            yield Reason.UNMANAGED, "its namespace is being deleted"
        if workload.rolling_out:
            yield Reason.ROLLOUT, f"{workload.kind} {workload.name} is in mid-rollout"
        elif len(workload.pods) != workload.replicas and not self._is_stalled(workload):
            counts = f"{len(workload.pods)} pods and wants {workload.replicas}"
            yield Reason.SCALING, f"{workload.kind} {workload.name} has {counts}"
        template = owner.template if owner else None
        if template and template.sets_node_name:
            yield Reason.NODE_NAME, "its template sets nodeName"
        if template and not template.labels.items() <= pod.labels.items():
            yield Reason.UNMODELLED, "its replacement would have other labels"
        for what in dict.fromkeys(pod.rules.unmodelled + (template or pod).rules.unmodelled):
            yield Reason.UNMODELLED, what

    def _is_stalled(self, workload: Workload) -> bool:
        """An ordered set creates no pod after one that is Pending."""
        short = workload.bound < len(workload.pods) < workload.replicas
        return self._reclaiming and workload.ordered and short

    def _availability(self, pod: Pod, workload: Workload) -> Grounds:
        budgets = self._snapshot.budgets_for(pod)
        if len(budgets) > 1:
            listed = ", ".join(budget.name for budget in budgets)
            yield Reason.SEVERAL_BUDGETS, f"the API server evicts no pod under {listed} at once"
        # Evicting a pod that keeps crashing takes nothing from its workload.
        crashing = pod.ready_since is None and self._restarts_too_often(pod)
        for budget in budgets:
            if not budget.current:
                yield Reason.BUDGET, f"budget {budget.name} has no up-to-date status"
            elif not lets_go(budget, crashing, surges(pod, self._snapshot, self._surge)):
                yield Reason.BUDGET, shortfall(budget)
        if not budgets and Reason.WITHOUT_BUDGET in self._protect.also:
            yield Reason.WITHOUT_BUDGET, "it has no budget, and protect.also asks for one"

        if crashing:
            return
        if not workload.is_available(pod):
            yield Reason.UNAVAILABLE, "it is not available yet"
        elif workload.available < len(workload.pods):
            down = not self._reclaiming or workload.available < workload.bound
            if down and (not budgets or workload.ordered):
                yield Reason.UNAVAILABLE, "another replica is already unavailable"
            elif down and workload.available == 1:
                yield Reason.UNAVAILABLE, "it is the last available replica"

    def _restarts_too_often(self, pod: Pod) -> bool:
        return self._most_restarts is not None and pod.restarts > self._most_restarts

    def _storage(self, pod: Pod) -> Grounds:
        if Reason.PERSISTENT_VOLUME in self._protect.also:
            yield Reason.PERSISTENT_VOLUME, "it has a persistent volume, which protect.also lists"
        if pod.finished:
            return
        if problem := unusable_claim(pod, self._snapshot):
            yield Reason.VOLUME, problem
        for claim in claims_of(pod, self._snapshot):
            # The scheduler would let it go, and it would then wait for ever to attach the volume.
            shared = any(user.uid != pod.uid for user in self._snapshot.users_of(claim))
            if shared and not claim.shareable:
                yield Reason.VOLUME, f"claim {claim.name} is for one node, and other pods use it"

    def _liftable(self, pod: Pod, workload: Workload) -> Grounds:
        if pod.priority >= _CRITICAL_PRIORITY or pod.priority_class in _CRITICAL_CLASSES:
            yield Reason.SYSTEM_CRITICAL, "it has a system-critical priority"
        runs = bool(pod.node) and not pod.finished
        if runs and (volumes := guarded_local_volumes(pod)):
            yield Reason.LOCAL_STORAGE, f"it would lose local volume {', '.join(volumes)}"
        if runs and workload.single and not surges(pod, self._snapshot, self._surge):
            hindrance = self._surge != "Never" and surge_hindrance(pod, self._snapshot)
            why_not = f", and cannot surge: {hindrance}" if hindrance else ""
            yield Reason.SINGLE_REPLICA, f"it is the only replica{why_not}"
        if workload.kind == "Job":
            yield Reason.JOB, "a Job's pod would lose its work"
        if pod.in_gang:
            yield Reason.GANG, "it is part of a gang"
        if pod.scheduler != "default-scheduler":
            yield Reason.OTHER_SCHEDULER, f"it is placed by {pod.scheduler}"
