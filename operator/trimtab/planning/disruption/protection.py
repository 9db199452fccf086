"""Which pods must stay, each with every reason."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from trimtab.model import names
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.pod_state import NO_STATE
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload
from trimtab.model.crd.policy import Policy, Protect
from trimtab.model.results.refusal import Grounds, Reason, Refusal
from trimtab.model.units import seconds
from trimtab.planning.disruption.budgets import lets_go, shortfall
from trimtab.planning.disruption.eviction_limits import left_under
from trimtab.planning.disruption.history import History
from trimtab.planning.disruption.losses import loss_grounds
from trimtab.planning.disruption.opt_outs import has_marks, opt_outs
from trimtab.planning.disruption.rebalance_rules import rule_grounds, surge_mode, with_consent
from trimtab.planning.disruption.recreation import Recreation
from trimtab.planning.disruption.scope import ScopeTest
from trimtab.planning.disruption.surge import surge_hindrance, surges_under
from trimtab.planning.disruption.thresholds import Thresholds
from trimtab.scheduling.volumes import unusable_claim

_CRITICAL_PRIORITY = 2_000_000_000
_CRITICAL_CLASSES = ("system-node-critical", "system-cluster-critical")
_ANY_PLAIN_NODE = "*"  # Not "", which stands for no node.
# After so many misses that cost no replica, even a drain backs off.
_MOST_HARMLESS = 3


class Protection:
    def __init__(
        self, snapshot: Snapshot, policy: Policy, history: History, reclaiming: bool = False
    ) -> None:
        """When `reclaiming`, replicas with no node do not count: a borrower often has some."""
        self._reclaiming = reclaiming
        self._keeps_gangs = not reclaiming and policy.keeps_gangs_whole
        self._snapshot, self._protect, self._refused = snapshot, policy.protect, history.refused
        self._policy, self._history = policy, history
        self._drained = {name for name, node in snapshot.nodes.items() if node.drain == "Now"}
        self._lifted = policy.allowed_to_drain
        self._protect_drained = replace(policy.protect, allow=policy.protect.allow + self._lifted)
        self._recreation = Recreation(snapshot, policy.known, reclaiming)
        self._most_restarts = policy.most_restarts
        self._back_offs = history.record.active(snapshot.now)
        self._min_age = seconds(policy.protect.min_pod_age)
        self._scope = ScopeTest(policy.scope, snapshot)
        self._thresholds = Thresholds(policy.protect, snapshot)
        waits = (owner.min_ready_seconds for owner in snapshot.owners.values())
        ages = (rule.spec.protect.min_pod_age for rule in snapshot.rebalance_rules.values())
        longest = max(self._min_age, *waits, *map(seconds, filter(None, ages)), 0)
        self._long_ago = snapshot.now - longest
        if any(names.DO_NOT_DISRUPT in owner.annotations for owner in snapshot.owners.values()):
            self._long_ago = -math.inf  # It can protect a pod of any age.
        in_scope = policy.scope.node_selector.selector().matches
        self._plain_nodes = {
            name
            for name, node in snapshot.nodes.items()
            if node.ready and in_scope(node.labels) and not (has_marks(node) or node.virtual)
        } - self._drained
        self._last_essentials: Pod | None = None
        self._last_grounds: list[tuple[Reason, str]] = []
        self._owned_by_older_policy = {
            snapshot.workload_of(pod): older.name
            for older in reversed(history.older_policies)
            for pod in filter(
                ScopeTest(older.spec.scope, snapshot).includes, (*snapshot.pods, *snapshot.finished)
            )
        }

    def refusals(self, pod: Pod) -> list[Refusal]:
        """Replicas follow one another, so the last answer often serves again."""
        if (essentials := self._essentials(pod)) != self._last_essentials:
            self._last_essentials, self._last_grounds = essentials, list(self._grounds(pod))
        return [Refusal(pod.key, reason, text, pod.node) for reason, text in self._last_grounds]

    def _essentials(self, pod: Pod) -> Pod:
        """Without what sets replicas apart and makes no difference here."""
        ready = pod.ready_since is not None and pod.ready_since <= self._long_ago
        aged = pod.started <= self._long_ago and not pod.annotations and pod.ready_since is not None
        return replace(
            pod,
            name="",
            uid="",
            node=_ANY_PLAIN_NODE if pod.node in self._plain_nodes else pod.node,
            started=0 if aged else pod.started,
            ready_since=0 if ready else pod.ready_since,
            state=NO_STATE,
        )

    def _grounds(self, pod: Pod) -> Grounds:
        workload = self._snapshot.workload_of(pod)
        owned_by_node = pod.controller and pod.controller.qualified_kind == "Node"
        if names.MIRROR in pod.annotations or owned_by_node:
            yield Reason.MIRROR, "a static pod belongs to its node"
        elif pod.terminating:
            yield Reason.TERMINATING, "it is already terminating"
        elif pod.belongs_to_node:
            yield Reason.DAEMON_SET, "a DaemonSet's pod belongs to its node"
        elif workload is None:
            yield Reason.UNMANAGED, "it has no controller, so nothing would recreate it"
            if pod.node in self._drained:
                yield from self._against_giving_up(pod)
        else:
            protect = self._protect_for(pod)
            yield from ((Reason.OPT_OUT, mark) for mark in opt_outs(pod, self._snapshot))
            yield from self._circumstances(pod, workload)
            for reason, message in self._thresholds.grounds(pod, workload):
                if not self._is_lifted(reason, pod):
                    yield reason, message
            yield from self._recreation.owner_grounds(pod, workload)
            if not pod.finished:
                whole = len(workload.pods) >= workload.replicas
                for reason, message in self._recreation.grounds(pod, workload):
                    if not (whole and self._is_lifted(reason, pod)):
                        yield reason, message
            if pod.node and not pod.finished:
                yield from self._availability(pod, workload)
            if pod.node and pod.claims:
                yield from self._storage(pod)
            yield from loss_grounds(pod, self._snapshot, protect)
            if pod.ruled_by:
                yield from rule_grounds(pod, self._snapshot, self._surges(pod))
            for reason, message, way_out in self._allowable(pod, workload):
                if reason not in protect.allow:
                    yield reason, f"{message} ({way_out})"
                elif reason is Reason.GANG and self._keeps_gangs and not pod.finished:
                    yield reason, f"{message}, which under quota goes only whole"

    def _protect_for(self, pod: Pod) -> Protect:
        protect = self._protect_drained if pod.node in self._drained else self._protect
        return with_consent(protect, pod, self._snapshot, self._policy)

    def _is_lifted(self, reason: Reason, pod: Pod) -> bool:
        return pod.node in self._drained and reason in self._lifted

    def _surges(self, pod: Pod) -> bool:
        return surges_under(self._policy, pod, self._snapshot)

    def _against_giving_up(self, pod: Pod) -> Grounds:
        """What holds a pod with no controller even if a drain is told that it may be lost."""
        snapshot = self._snapshot
        yield from ((Reason.OPT_OUT, mark) for mark in opt_outs(pod, snapshot))
        yield from loss_grounds(pod, snapshot, self._protect_for(pod))
        yield from rule_grounds(pod, snapshot, surging=False)
        for rule in snapshot.rules_for(pod):
            spent = (limit for left, limit in left_under(rule, self._history) if left <= 0)
            yield from ((Reason.RULE, f"{limit} allows no more") for limit in spent)
        for budget in snapshot.budgets_for(pod):
            if not lets_go(budget, pod.ready_since is None, surging=False):
                yield Reason.BUDGET, shortfall(budget)

    def _circumstances(self, pod: Pod, workload: Workload) -> Grounds:
        if pod.labels.get(names.APP_NAME) == "trimtab":
            yield Reason.TRIMTAB, "it is Trimtab itself"
        node = self._snapshot.nodes.get(pod.node)
        if pod.node and (node is None or not node.ready):
            yield Reason.NODE_NOT_READY, f"node {pod.node} is {'not Ready' if node else 'unknown'}"
        if node and node.virtual and not pod.finished:
            yield Reason.VIRTUAL_NODE, f"node {node.name} is virtual, and takes no machine's room"
        if Reason.ADDED_TOLERATION in self._protect.also and self._snapshot.added_tolerations(pod):
            yield Reason.ADDED_TOLERATION, "admission added a toleration, which protect.also lists"
        if Reason.RESOURCE_CLAIM in self._protect.also and pod.claims_devices:
            yield Reason.RESOURCE_CLAIM, "it claims devices, which protect.also lists"
        in_any_scope = self._is_lifted(Reason.OUT_OF_SCOPE, pod)
        for exclusion in () if in_any_scope else self._scope.exclusions(pod):
            yield Reason.OUT_OF_SCOPE, exclusion
        if workload in self._owned_by_older_policy and self._scope.includes(pod):
            older = self._owned_by_older_policy[workload]
            yield Reason.OTHER_POLICY, f"the older policy {older} governs it"
        drained = pod.node in self._drained
        if self._min_age and self._snapshot.now - pod.started < self._min_age and not drained:
            yield Reason.TOO_YOUNG, f"younger than protect.minPodAge ({self._protect.min_pod_age})"
        if back_off := self._back_offs.get(workload.key):
            harmless = (back_off.fight or back_off.harmless) and back_off.misses <= _MOST_HARMLESS
            if not (drained and (harmless or workload.is_broken(pod))):
                yield Reason.BACK_OFF, str(back_off)
        if workload.key in self._refused:
            yield Reason.EVICTION_REFUSED, self._refused[workload.key]

    def _availability(self, pod: Pod, workload: Workload) -> Grounds:
        budgets = self._snapshot.budgets_for(pod)
        if len(budgets) > 1:
            listed = ", ".join(budget.name for budget in budgets)
            yield Reason.SEVERAL_BUDGETS, f"the API server evicts no pod under {listed} at once"
        # Evicting a pod that keeps crashing, or is stuck, takes nothing from its workload.
        crashing = pod.ready_since is None and bool(pod.due or self._restarts_too_often(pod))
        crashing |= pod.node in self._drained and workload.is_broken(pod)
        # The API server consults no budget for a pod that has not started.
        for budget in () if pod.due and pod.phase == "Pending" else budgets:
            if not budget.current:
                yield Reason.BUDGET, f"budget {budget.name} has no up-to-date status"
            elif not lets_go(budget, crashing, self._surges(pod)):
                yield Reason.BUDGET, shortfall(budget, not surge_hindrance(pod, self._snapshot))
        if not budgets and Reason.WITHOUT_BUDGET in self._protect.also:
            yield Reason.WITHOUT_BUDGET, "it has no budget, and protect.also asks for one"

        if pod.is_placeholder:
            return
        if crashing:
            if workload.ordered and workload.available < len(workload.pods) - 1:
                yield Reason.UNAVAILABLE, "another replica is down, so it may not be recreated"
            return
        if not workload.is_available(pod):
            yield Reason.UNAVAILABLE, "it is not available yet"
        elif workload.available < len(workload.pods) and not self._need_not_wait(pod, workload):
            down = not self._reclaiming or workload.available < workload.scheduled
            if down and (not budgets or workload.ordered):
                yield Reason.UNAVAILABLE, "another replica is already unavailable"
            elif down and workload.available == 1:
                yield Reason.UNAVAILABLE, "it is the last available replica"

    def _need_not_wait(self, pod: Pod, workload: Workload) -> bool:
        """A drain cannot wait for a broken replica, and a surge takes nothing from the others."""
        others = (each for each in workload.pods if not workload.is_available(each))
        return (
            pod.node in self._drained and all(map(workload.is_broken, others)) and self._surges(pod)
        )

    def _restarts_too_often(self, pod: Pod) -> bool:
        return self._most_restarts is not None and pod.restarts > self._most_restarts

    def _storage(self, pod: Pod) -> Grounds:
        if Reason.PERSISTENT_VOLUME in self._protect.also:
            yield Reason.PERSISTENT_VOLUME, "it has a persistent volume, which protect.also lists"
        if pod.finished:
            return
        if problem := unusable_claim(pod, self._snapshot):
            yield Reason.VOLUME, problem
        claims = (self._snapshot.claims.get((pod.namespace, name)) for name in pod.claims)
        for claim in filter(None, claims):
            # The scheduler would let it go, and it would then wait for ever to attach the volume.
            shared = any(user.uid != pod.uid for user in self._snapshot.users_of(claim))
            if shared and claim.name not in pod.lasting_claims:
                yield Reason.VOLUME, f"claim {claim.name} goes with it, and other pods use it"
            elif shared and not claim.shareable:
                yield Reason.VOLUME, f"claim {claim.name} is for one node, and other pods use it"

    def _allowable(self, pod: Pod, workload: Workload) -> Iterator[tuple[Reason, str, str]]:
        """Each with the narrowest way out, and what that would cost."""
        if pod.priority >= _CRITICAL_PRIORITY or pod.priority_class in _CRITICAL_CLASSES:
            way_out = _allowing(Reason.SYSTEM_CRITICAL, "restarts add-ons such as DNS")
            yield Reason.SYSTEM_CRITICAL, "it has a system-critical priority", way_out
        runs = bool(pod.node) and not (pod.finished or pod.is_placeholder)
        # A task is no service to keep up, and has a protection of its own.
        runs &= not (pod.node in self._drained and (pod.is_task or workload.is_broken(pod)))
        if runs and workload.single and not self._surges(pod):
            yield Reason.SINGLE_REPLICA, *self._of_single_replica(pod)
        # Only of a Job is it known that it does not run a pod again which has gone.
        is_of_job = pod.controller is not None and pod.controller.qualified_kind == "Job"
        if pod.is_task and not (pod.finished and pod.due and (is_of_job or not workload.pods)):
            way_out = _allowing(Reason.JOB, "the work starts again")
            yield Reason.JOB, "it runs once, and would lose its work", way_out
        if pod.in_gang:
            way_out = _allowing(Reason.GANG, "the gang may restart")
            yield Reason.GANG, "it is part of a gang", way_out
        if not self._policy.models(pod.scheduler):
            way_out = f"known.schedulers: [{pod.scheduler}] says that its filters are the usual"
            yield Reason.OTHER_SCHEDULER, f"it is placed by {pod.scheduler}", way_out

    def _of_single_replica(self, pod: Pod) -> tuple[str, str]:
        if not (hindrance := surge_hindrance(pod, self._snapshot)):
            for rule in (r for r in self._snapshot.rules_for(pod) if r.spec.surge == "Never"):
                return "it is the only replica", f"{rule} rules a surge out"
            way_out = "execution.surge: SingleReplicas lifts this, and briefly runs two copies"
            return "it is the only replica", way_out
        wanted = surge_mode(pod, self._snapshot, self._policy) != "Never"
        why_not = f", and cannot surge: {hindrance}" * wanted
        way_out = _allowing(Reason.SINGLE_REPLICA, "each move is an outage")
        return f"it is the only replica{why_not}", way_out


def _allowing(reason: Reason, cost: str) -> str:
    return f"protect.allow: [{reason}] lifts this, and {cost}"
