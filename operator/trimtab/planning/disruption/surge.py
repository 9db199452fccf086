"""Which pods stay until their replacement is available."""

from trimtab.model import names
from trimtab.model.cluster.objects import Owner, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.planning.disruption.rebalance_rules import surge_mode
from trimtab.scheduling.volumes import claims_of


def surges(pod: Pod, snapshot: Snapshot, mode: str) -> bool:
    if mode == "Never" or pod.ready_since is None or pod.finished or pod.is_placeholder:
        return False
    if not (workload := snapshot.workload_of(pod)):
        return False
    wanted = mode == "Always" or workload.single
    if mode == "WhenNeeded" and not wanted:
        budgets = snapshot.budgets_for(pod)
        broken = sum(map(workload.is_broken, workload.pods)) if workload.has_broken_pod else 0
        # Not by what the budgets allow now, which the moves in flight would change.
        spares = budgets and all(b.expected - broken > max(1, b.desired) for b in budgets)
        wanted = bool(broken and not spares) or any(each.allows_nothing for each in budgets)
    return wanted and not surge_hindrance(pod, snapshot)


def surges_under(policy: Policy, pod: Pod, snapshot: Snapshot) -> bool:
    mode = surge_mode(pod, snapshot, policy) if pod.ruled_by else policy.execution.surge
    return surges(pod, snapshot, mode)


def surge_hindrance(pod: Pod, snapshot: Snapshot) -> str | None:
    """Why a second copy of the pod cannot be started, or would be unsafe."""
    deployment, replica_set = deployment_of(pod, snapshot), snapshot.owner_of(pod)
    if not (deployment and replica_set and replica_set.selector):
        return "it is no Deployment's pod"
    if all(each.key != names.TEMPLATE_HASH for each in replica_set.selector.requirements):
        return f"its ReplicaSet does not select by {names.TEMPLATE_HASH}"
    if not deployment.surges:
        return "its Deployment's strategy (Recreate, or maxSurge 0) allows no extra pod"
    for claim in claims_of(pod, snapshot):
        if not claim.shareable:
            return f"claim {claim.name} is for one node at a time"
    return None


def deployment_of(pod: Pod, snapshot: Snapshot) -> Owner | None:
    owner = snapshot.owner_of(pod)
    parent = snapshot.owners.get(owner.controller.uid) if owner and owner.controller else None
    return parent if parent and parent.ref.kind == "Deployment" else None
