"""Pending pods get a node, the highest priority first."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import MakeRoomSettings
from trimtab.planning.constraints.equivalence import EquivalenceIndex
from trimtab.planning.constraints.types import PlacementCost, Rank, SoftConstraint
from trimtab.planning.goals.pending_pods import PendingCandidates, without_stale_nominations
from trimtab.planning.problem.goal import Goal, Inputs


def make_room(settings: MakeRoomSettings, index: EquivalenceIndex) -> Iterator[Rank]:
    constraints: dict[int, list[SoftConstraint]] = defaultdict(list)
    # Each Pending pod costs 1 in `base`, and any node that takes it pays that back.
    anywhere = np.full(len(index.nodes), -1)
    for group in index.groups:
        if group.waiting:
            cost = PlacementCost({group.id: 1}, anywhere, lambda _: "Pending", len(group.waiting))
            soft = SoftConstraint.on_all(cost, group.title, "no Pending pod")
            constraints[group.sample.priority].append(soft)
    for priority in sorted(constraints, reverse=True):
        yield Rank(f"priority {priority}", constraints[priority])


def _prepare(settings: MakeRoomSettings, inputs: Inputs) -> None:
    inputs.placement = without_stale_nominations(inputs.placement)
    candidates = PendingCandidates(inputs.placement, inputs.policy, inputs.history)
    inputs.extras = replace(inputs.extras, waiting=candidates.pods)
    inputs.refusals |= candidates.refusals


def _needs_room(snapshot: Snapshot) -> bool:
    return not all(pod.is_placeholder for pod in snapshot.waiting)


GOAL = Goal(make_room, _prepare, needs_room=_needs_room)
