"""Everything that a search needs: what is wanted, what may move, and where to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from trimtab.model import names
from trimtab.model.objects import Pod
from trimtab.model.policy import Policy
from trimtab.model.refusal import Reason, Refusal
from trimtab.model.rules import NodeRules
from trimtab.model.selectors import int64
from trimtab.model.snapshot import Snapshot
from trimtab.planning.allowance import Allowance
from trimtab.planning.bounds import Mask, Numbers, Rank, Want
from trimtab.planning.capacity import Capacity
from trimtab.planning.census import Census
from trimtab.planning.goals import goals_of
from trimtab.planning.guards import Guard, guards_of
from trimtab.planning.health import turmoil
from trimtab.planning.history import History
from trimtab.planning.protection import Protection
from trimtab.planning.tally import Tally
from trimtab.scheduling.nodes import preference, soft_taints

_QOS_ORDER = ("BestEffort", "Burstable", "Guaranteed")


@dataclass(frozen=True)
class Problem:
    census: Census
    goals: Sequence[tuple[str, Sequence[Rank]]]
    refusals: Mapping[str, Sequence[Refusal]]
    """By the pod's uid."""
    movable: Mapping[int, Mapping[int, Sequence[Pod]]]
    """By group and node, the cheapest victim first. Only groups that have any are listed."""
    price: Mapping[str, int]
    """By uid, a movable pod's place in the order of victims."""
    capacity: Capacity
    guards: Sequence[Guard]
    allowance: Allowance
    max_in_flight: int
    barred: Mapping[int, Mask] = field(default_factory=dict)
    """By group, nodes that are ruled out besides those that the rules above rule out."""

    @classmethod
    def of(cls, snapshot: Snapshot, policy: Policy, history: History) -> "Problem":
        census = Census(snapshot, policy.scope.node_selector.selector())
        goals = list(goals_of(policy, census))
        wants = [want for _, ranks in goals for rank in ranks for want in rank.wants]
        refusals = _refusals(census, Protection(snapshot, policy, history), wants)
        free = [
            pod
            for pod in census.placement.pods.values()
            if pod.node and pod.uid not in history.moved
        ]
        worth = {pod.uid: _worth(pod) for pod in free if pod.uid not in refusals}
        order = {value: place for place, value in enumerate(sorted(set(worth.values())))}
        price = {uid: order[value] for uid, value in worth.items()}
        movable: dict[int, dict[int, list[Pod]]] = defaultdict(dict)
        for group in census.groups:
            for node, pods in sorted(group.pods.items()):
                # Last names first: a StatefulSet's first ordinal is often its leader.
                if victims := [pod for pod in reversed(pods) if pod.uid in price]:
                    movable[group.index][node] = sorted(victims, key=lambda p: price[p.uid])
        allowance = Allowance.of(policy.limits, history, snapshot)
        most = 0 if turmoil(snapshot, policy.limits) else min(allowance.total, len(price))
        return cls(
            census=census,
            goals=goals,
            refusals=refusals,
            movable=dict(movable),
            price=price,
            capacity=Capacity.of(census, movable),
            guards=list(guards_of(census, movable)),
            allowance=replace(allowance, total=most),
            max_in_flight=policy.limits.max_in_flight,
        )

    def unlimited(self) -> "Problem":
        return replace(self, allowance=Allowance(len(self.price)))

    @cached_property
    def ranks(self) -> list[Rank]:
        return [rank for _, ranks in self.goals for rank in ranks]

    @cached_property
    def rank_of(self) -> Mapping[Want, int]:
        return {want: index for index, rank in enumerate(self.ranks) for want in rank.wants}

    @cached_property
    def origin(self) -> Mapping[Want | Guard, Tally]:
        """The counts before any move. Not to be changed."""
        rules: list[Want | Guard] = [*self.rank_of, *self.guards]
        return {rule: Tally.of(rule.bound, self.census) for rule in rules}

    @cached_property
    def wants_counting(self) -> Sequence[list[Want]]:
        """By group."""
        counting: list[list[Want]] = [[] for _ in self.census.groups]
        for want in self.rank_of:
            for group in want.bound.weights:
                counting[group].append(want)
        return counting

    @cached_property
    def guards_involving(self) -> Sequence[list[Guard]]:
        """By group, those that a move of its pods could break."""
        involving: list[list[Guard]] = [[] for _ in self.census.groups]
        for guard in self.guards:
            for group in {guard.group, *guard.bound.weights}:
                involving[group].append(guard)
        return involving

    @cached_property
    def most_room(self) -> Numbers:
        """The room there would be if every movable pod left."""
        room = self.capacity.room.copy()
        for group, by_node in self.movable.items():
            counts = [len(pods) for pods in by_node.values()]
            room[:, list(by_node)] += np.outer(self.capacity.frees[group], counts)
        return room

    @cached_property
    def destinations(self) -> Mapping[int, Mask]:
        """By group, the nodes that some layout could send one of its pods to."""
        large_enough: dict[bytes, Mask] = {}
        masks = {}
        for group, needs in self.capacity.needs.items():
            if (size := needs.tobytes()) not in large_enough:
                large_enough[size] = fits(needs, self.most_room)
            masks[group] = self.census.admitting(self.census.groups[group]) & large_enough[size]
        for group, barred in self.barred.items():
            masks[group] &= ~barred
        # Leaving a want's domains would lower its counts without meeting it.
        confined = [(group, want.bound) for want in self.rank_of for group in want.groups]
        confined += [(guard.group, guard.bound) for guard in self.guards if guard.needs_domain]
        for group, bound in confined:
            if group in masks:
                masks[group] &= bound.domains.inside
        return masks

    @cached_property
    def unwelcome(self) -> Mapping[int, Mask]:
        """By group, the nodes that its pods would rather avoid. It only breaks ties."""
        known: dict[NodeRules, Mask] = {}
        masks = {}
        for group in self.movable:
            rules = self.census.groups[group].replacement.rules.node
            if rules not in known:
                appeal = [(-soft_taints(rules, n), preference(rules, n)) for n in self.census.nodes]
                best = max(appeal)
                known[rules] = np.array([each < best for each in appeal])
            masks[group] = known[rules]
        return masks


def fits(needs: Numbers, room: Numbers) -> Mask:
    """By node. A resource that is not asked for never stands in the way."""
    enough = (room[resource] >= need for resource, need in enumerate(needs.tolist()) if need)
    return np.asarray(reduce(np.logical_and, enough))


def _worth(pod: Pod) -> tuple[int, int, int]:
    deletion_cost = pod.annotations.get(names.DELETION_COST)
    return pod.priority, _QOS_ORDER.index(pod.qos), (deletion_cost and int64(deletion_cost)) or 0


def _bystanders(census: Census, wants: Sequence[Want]) -> dict[int, Want]:
    """Groups that are content themselves, and would be moved only for another workload's rule."""
    counted = {g: want for want in wants for g in want.bound.weights.keys() - want.groups}
    if not counted:
        return {}
    unmet = [want for want in wants if Tally.of(want.bound, census).penalty]
    tempting = {group: want for want in unmet for group in want.bound.weights}
    subjects = {group for want in wants for group in want.groups}
    discontent = {group for want in unmet for group in want.groups}
    return {
        group: tempting.get(group, want)
        for group, want in counted.items()
        if group not in discontent and (group in tempting or group not in subjects)
    }


def _refusals(
    census: Census, protection: Protection, wants: Sequence[Want]
) -> dict[str, list[Refusal]]:
    bystanders = _bystanders(census, wants)
    refusals = {}
    for pod in census.snapshot.pods:
        if not pod.node:
            continue
        found = protection.refusals(pod)
        group = census.group_of.get(pod.uid)
        if not found and group and group.index in bystanders:
            message = f"it only matches the selector of {bystanders[group.index].subject}"
            found = [Refusal(pod.key, Reason.BYSTANDER, message)]
        if found:
            refusals[pod.uid] = found
    return refusals
