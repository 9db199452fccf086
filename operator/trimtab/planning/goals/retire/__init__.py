"""No pod is too old, restarts too often, is stuck, or lies there finished."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import RetireSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.units import seconds
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Role
from trimtab.planning.constraints.types import PlacementCost, Rank, SoftConstraint
from trimtab.planning.goals.retire.filters import Filter
from trimtab.planning.problem.goal import Goal, Inputs


def retire(settings: RetireSettings, index: EquivalenceIndex) -> Iterator[Rank]:
    due: dict[tuple[str, Role], dict[int, int]] = defaultdict(dict)
    for group in index.groups:
        if group.role is Role.FAILED or (group.role is Role.EXPIRED and group.occupies_node):
            due[group.title, group.role][group.id] = 1
    anywhere = np.ones(len(index.nodes), np.int64)
    why = partial(expiry, settings, index.snapshot.now)
    finished = "finished" if settings.takes("Succeeded") else "Failed"
    texts = {Role.FAILED: f"no {finished} pod", Role.EXPIRED: "no pod past its time"}
    constraints = [
        SoftConstraint.on_all(PlacementCost(weights, anywhere, why), title, texts[role])
        for (title, role), weights in due.items()
    ]
    yield Rank("pods", constraints)


def expiry(settings: RetireSettings, now: float, pod: Pod) -> str:
    """Why the pod is due, if it is."""
    if pod.due or pod.finished:
        return pod.due or "it has failed"
    if settings.max_restarts is not None and pod.restarts > settings.max_restarts:
        return f"{pod.restarts:,} restarts"
    if settings.max_age and 0 < pod.started < now - seconds(settings.max_age):
        return f"older than {settings.max_age}"
    return ""


def _view(snapshot: Snapshot, policy: Policy) -> Snapshot:
    (settings,) = policy.listed(RetireSettings)
    if not (filters := [Filter(each, snapshot.now) for each in settings.matching]):
        return snapshot

    def marked(pod: Pod) -> Pod:
        why = next(filter(None, (each.why_due(pod) for each in filters)), "")
        return structs.replace(pod, due=why) if why else pod

    done = list(map(marked, snapshot.succeeded))
    return replace(
        snapshot,
        pods=tuple(map(marked, snapshot.pods)),
        failed=(*map(marked, snapshot.failed), *(pod for pod in done if pod.due)),
        succeeded=tuple(pod for pod in done if not pod.due),
    )


def _prepare(settings: RetireSettings, inputs: Inputs) -> None:
    snapshot = inputs.placement.snapshot
    on_nodes = (pod for pod in snapshot.failed if pod.node in snapshot.nodes)
    failed = [pod for pod in on_nodes if (settings.failed or pod.due) and not pod.terminating]
    expired = partial(expiry, settings, snapshot.now)
    inputs.extras = replace(inputs.extras, expired=expired, failed=failed)


GOAL = Goal(retire, _prepare, view=_view)
