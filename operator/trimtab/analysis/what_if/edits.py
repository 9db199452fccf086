"""Adds and removes nodes and replicas. New pods have no node yet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

from msgspec import structs

from trimtab.model import names
from trimtab.model.cluster.objects import Budget, Node, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import REPLICATED_KINDS, Workload
from trimtab.model.errors import InputError
from trimtab.model.selectors import int64
from trimtab.model.suggestions import suggestion


def nodes_in(zone: str, snapshot: Snapshot) -> list[str]:
    zones = {name: node.topology(names.ZONE) for name, node in snapshot.nodes.items()}
    if not (found := [name for name, each in zones.items() if each == zone]):
        known = sorted(filter(None, zones.values()))
        raise InputError(f"no node is in zone {zone!r:.80}{suggestion(zone, known)}")
    return found


def with_copies(snapshot: Snapshot, model: Node, number: int) -> Snapshot:
    """They are healthy, and have the DaemonSet pods of their model."""
    unused = (name for n in count(1) if (name := f"{model.name}-new-{n}") not in snapshot.nodes)
    lasting = tuple(t for t in model.taints if not t.passing and t.key != names.EMPTIED)
    daemons = [pod for pod in snapshot.pods if pod.node == model.name and pod.belongs_to_node]
    nodes, limits, pods = dict(snapshot.nodes), dict(snapshot.attach_limits), list(snapshot.pods)
    drivers = dict(snapshot.drivers)
    for name in islice(unused, number):
        labels = {**model.labels, names.HOSTNAME: name}
        nodes[name] = model.copy_named(name, labels, lasting)
        limits[name] = limits.get(model.name, {})
        drivers[name] = drivers.get(model.name, frozenset())
        pods += (
            structs.replace(pod, name=f"{pod.name}-{name}", uid=f"{pod.uid}/{name}", node=name)
            for pod in daemons
        )
    nodes = dict(sorted(nodes.items()))
    return replace(snapshot, nodes=nodes, attach_limits=limits, drivers=drivers).with_pods(pods)


def without_nodes(snapshot: Snapshot, lost: set[str]) -> Snapshot:
    """A pod that has a controller comes back under its own name, with no node."""

    def pods() -> Iterator[Pod]:
        for pod in snapshot.pods:
            if pod.node_or_nominated not in lost:
                yield pod
            elif not pod.node or (pod.controller and pod.keeps_node_in_use):
                yield unborn(snapshot.replacement_for(pod))

    return replace(
        snapshot,
        nodes={name: node for name, node in snapshot.nodes.items() if name not in lost},
        pods=tuple(pods()),
        failed=tuple(pod for pod in snapshot.failed if pod.node not in lost),
        succeeded=tuple(pod for pod in snapshot.succeeded if pod.node not in lost),
    )


def unborn(pod: Pod) -> Pod:
    return structs.replace(pod, node="", nominated_node="", ready_since=None, restarts=0)


def scaled(snapshot: Snapshot, workload: Workload, replicas: int) -> Snapshot:
    if workload.kind not in REPLICATED_KINDS:
        kinds = ", ".join(REPLICATED_KINDS)
        raise InputError(f"{workload.key} cannot be scaled; only a {kinds} can")
    if workload.rolling_out:
        raise InputError(f"{workload.key} is in mid-rollout, so what scaling does is not known")
    gone = {pod.uid for pod in islice(_dropped(workload), max(0, len(workload.pods) - replicas))}
    new = list(islice(_newcomers(snapshot, workload), max(0, replicas - len(workload.pods))))
    live = {pod.controller for pod in (*workload.pods, *new)}
    owners = {
        owner.ref.uid: structs.replace(owner, replicas=replicas)
        for owner in workload.owners
        if owner.ref in live or owner.ref == workload.top
    }
    pods = (*(pod for pod in snapshot.pods if pod.uid not in gone), *new)
    return replace(snapshot, owners={**snapshot.owners, **owners}).with_pods(pods)


def _dropped(workload: Workload) -> Sequence[Pod]:
    """In the order of its controller."""
    if workload.kind == "StatefulSet":
        return sorted(workload.pods, key=lambda pod: (len(pod.name), pod.name), reverse=True)
    # The controller leaves ties to chance. Here the nodes take turns.
    company, seen, turn = Counter(pod.node for pod in workload.pods), Counter[str](), {}
    for pod in workload.pods:
        turn[pod.uid], seen[pod.node] = seen[pod.node], seen[pod.node] + 1

    def worth(pod: Pod) -> tuple[float, ...]:
        cost = int64(pod.annotations.get(names.DELETION_COST, "")) or 0
        ready = pod.ready_since is not None
        return bool(pod.node), ready, cost, -company[pod.node], -pod.started, turn[pod.uid]

    return sorted(workload.pods, key=worth)


def _newcomers(snapshot: Snapshot, workload: Workload) -> Iterator[Pod]:
    if workload.pods:
        model = unborn(snapshot.replacement_for(workload.pods[0]))
    elif workload.owners and (own := (owner := workload.owners[0]).template):
        traits = own.labels, own.annotations, owner.ref, own.requests, own.rules
        model = Pod(workload.namespace, "", "", *traits)
    else:
        raise InputError(f"{workload.key} has neither a pod nor a template to go by")
    # A StatefulSet's new replica gets volumes of its own, wherever it lands.
    named = zip(model.claim_volumes, model.claims, strict=False)
    shared = {volume: claim for volume, claim in named if not claim.endswith(f"-{model.name}")}
    model = structs.replace(model, claim_volumes=tuple(shared), claims=tuple(shared.values()))
    taken = {pod.name for pod in workload.pods}
    for name in (name for n in count(1) if (name := f"{workload.name}-new-{n}") not in taken):
        uid = f"{workload.key}/{name}"
        yield structs.replace(model, name=name, uid=uid, gates=())


def with_budgets_recounted(before: Snapshot, after: Snapshot) -> Snapshot:
    """Updates the status of PodDisruptionBudgets for changed pods, as their controller would."""
    expected, healthy = Counter[str](), Counter[str]()
    for sign, snapshot in ((-1, before), (1, after)):
        for pod in (pod for pod in snapshot.pods if not pod.terminating):
            for budget in snapshot.budgets_for(pod):
                expected[budget.key] += sign
                healthy[budget.key] += sign * (pod.ready_since is not None)
    budgets = (_recounted(each, expected[each.key], healthy[each.key]) for each in after.budgets)
    return replace(after, budgets=tuple(budgets))


def _recounted(budget: Budget, more: int, healthier: int) -> Budget:
    if not (more or healthier):
        return budget
    expected, healthy = budget.expected + more, budget.healthy + healthier

    def pods(amount: int | str | None) -> int:
        text = str(amount or 0)
        number = int(text.removesuffix("%")) if text.removesuffix("%").isdecimal() else expected
        return -(-number * expected // 100) if text.endswith("%") else number

    if budget.max_unavailable is None:
        desired = pods(budget.min_available)
    else:
        desired = max(0, expected - pods(budget.max_unavailable))
    allowed = max(0, healthy - desired)
    return structs.replace(
        budget, expected=expected, healthy=healthy, desired=desired, allowed=allowed
    )
