"""Everything that a search needs: what is wanted, what may move, and where to."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from itertools import chain, groupby

import numpy as np

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.model.results.plan import Score
from trimtab.model.results.refusal import Reason, Refusal
from trimtab.planning.constraints.capacity import Capacity, fits
from trimtab.planning.constraints.domain_counts import DomainCountEvaluator
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Extras, Role
from trimtab.planning.constraints.evaluator import Evaluator, VacancyEvaluator
from trimtab.planning.constraints.evaluators import evaluator_of
from trimtab.planning.constraints.hard import HardConstraint, HardIndex, hard_constraints_of
from trimtab.planning.constraints.hourly_load import HourlyLoad
from trimtab.planning.constraints.types import (
    DomainCount,
    Mask,
    Numbers,
    Partition,
    Rank,
    SoftConstraint,
    by_key,
)
from trimtab.planning.disruption.eviction_limits import EvictionLimits
from trimtab.planning.disruption.health import unhealthy_nodes_reason
from trimtab.planning.disruption.history import History
from trimtab.planning.disruption.protection import Protection
from trimtab.planning.disruption.surge import surges_under
from trimtab.planning.problem.eviction_order import bystanders, movable_of, prices_of
from trimtab.planning.problem.goal import Inputs, goals_of, listed
from trimtab.planning.problem.preferences import (
    Preferences,
    is_even_where_preferred,
    less_preferred_by,
)
from trimtab.scheduling.placement import Placement

WHOLE_CELLS = 3_000
"""Up to so many groups on nodes, the solver takes the whole cluster at once."""

Goals = Sequence[tuple[str, Sequence[Rank]]]
"""Each by its name, with its ranks."""
Evaluators = Mapping[SoftConstraint, Evaluator]


@dataclass(frozen=True)
class Problem:
    index: EquivalenceIndex
    goals: Goals
    origin: Evaluators
    """Before any move. Not to be changed."""
    refusals: Mapping[str, Sequence[Refusal]]
    """By the pod's uid."""
    movable: Mapping[int, Mapping[int, Sequence[Pod]]]
    """By group and node, the cheapest victim first. Only groups whose counts may change."""
    price: Mapping[str, int]
    """By uid, a movable pod's place in the order of victims."""
    capacity: Capacity
    hard_constraints: Sequence[HardConstraint]
    limits: EvictionLimits
    policy: Policy
    preferences: Preferences
    within: Mapping[int, Mask] = field(default_factory=dict)
    """By group, if given, the only nodes to consider."""

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        policy: Policy,
        history: History,
        opened: Collection[str] = (),
        only: Collection[str] | None = None,
        displaceable: Collection[str] = (),
    ) -> "Problem":
        """`opened` are empty nodes that count as being in use.

        Given `only` some uids, no pods may move but those and their like, which is quicker.
        """
        extras = Extras(filled=history.filled, only=only, displaceable=displaceable)
        inputs = Inputs(policy, history, opened, Placement(snapshot), extras)
        for goal, settings in listed(policy):
            if goal.prepare:
                goal.prepare(settings, inputs)
        placement, extras = inputs.placement, inputs.extras
        index = EquivalenceIndex(placement, policy.scope.node_selector.selector(), extras)
        goals = list(goals_of(policy, index))
        pods: Iterable[Pod] = (*placement.snapshot.pods, *extras.failed)
        if only is not None:
            groups = sorted({index.group_of[uid].id for uid in only if uid in index.group_of})
            pods = (p for g in groups for alike in index.groups[g].pods.values() for p in alike)
        origin, bound = _evaluators(index, goals, {}), [pod for pod in pods if pod.node]
        protection = Protection(placement.snapshot, policy, history)
        preferences = Preferences.of(index, origin)
        why_stay = bystanders(origin, len(index.groups), _waived(index, origin, preferences))
        refusals = _refusals(bound, index, protection, why_stay, history) | inputs.refusals
        staying = {*refusals, *history.moved}
        placed = (pod for pod in bound if pod.uid in placement.pods or pod.finished)
        price = prices_of(pod for pod in placed if pod.uid not in staying)
        return cls.assemble(index, goals, refusals, price, policy, history, origin, preferences)

    @classmethod
    def assemble(
        cls,
        index: EquivalenceIndex,
        goals: Goals,
        refusals: Mapping[str, Sequence[Refusal]],
        price: Mapping[str, int],
        policy: Policy,
        history: History,
        origin: Evaluators | None = None,
        preferences: Preferences | None = None,
    ) -> "Problem":
        origin = origin or _evaluators(index, goals, {})
        movable, snapshot = movable_of(index, price), index.snapshot
        limits = EvictionLimits.of(policy.limits, history, snapshot)
        unhealthy = unhealthy_nodes_reason(snapshot, policy.limits)
        limits = replace(limits, total=0 if unhealthy else min(limits.total, len(price)))
        uses = (soft.measure for soft in origin if isinstance(soft.measure, HourlyLoad))
        capacity = Capacity.of(index, movable).with_use([e for e in uses if e.only_arrivals])
        hard = list(hard_constraints_of(index, movable))
        rules = hard, limits, policy, preferences or Preferences.of(index, origin)
        return cls(index, goals, origin, refusals, movable, price, capacity, *rules)

    def unlimited(self) -> "Problem":
        return replace(self, limits=EvictionLimits(len(self.price)))

    def with_goals(self, goals: Goals) -> "Problem":
        return replace(self, goals=goals, origin=_evaluators(self.index, goals, self.origin))

    @property
    def max_in_flight(self) -> int:
        return self.policy.limits.max_in_flight

    @property
    def surge(self) -> str:
        return self.policy.execution.surge

    def surges(self, pod: Pod) -> bool:
        return surges_under(self.policy, pod, self.index.snapshot)

    @cached_property
    def open_beside_surged(self) -> Callable[[int], Mask | None]:
        """For a group that surges under hard rules, the nodes that take one more pod today."""

        def nodes(group: int) -> Mask | None:
            own, everywhere = self.hard.own[group], np.arange(len(self.index.nodes))
            if not (own and self.surges(self.index.groups[group].sample)):
                return None
            counts = (DomainCountEvaluator.of(hard.measure, self.index) for hard in own)
            masks = (each.admits(each.measure.weights.get(group, 0), everywhere) for each in counts)
            return reduce(np.logical_and, masks)

        return cache(nodes)

    def replacement_nodes(self, group: int) -> Mask:
        """The destinations of the replacements of the group's pods."""
        return self.destinations[self.index.groups[group].replacement_group]

    def domains_open_to(self, groups: Iterable[int], domains: Partition) -> Numbers:
        """In order. Many groups share their destinations, and so this answer."""
        masks = {id(mask): mask for mask in map(self.destinations.__getitem__, groups)}
        if (signature := (domains, *masks)) not in self._open_domains:
            reachable = np.logical_or.reduce(list(masks.values()))
            self._open_domains[signature] = np.flatnonzero(np.bincount(domains.array[reachable]))
        return self._open_domains[signature]

    @cached_property
    def _open_domains(self) -> dict[object, Numbers]:
        return {}

    @cached_property
    def by_rank(self) -> Callable[[int], Mapping[int, list[SoftConstraint]]]:
        """For a group, the constraints that count it, by rank."""
        counting, rank_of = self.counting, self.rank_of.__getitem__
        return cache(lambda group: {r: list(run) for r, run in groupby(counting[group], rank_of)})

    def most_arrivals(self, group: int) -> int:
        found = self.index.groups[group]
        return len(found.waiting) + sum(map(len, self.movable[found.family].values()))

    @cached_property
    def vacancy(self) -> SoftConstraint | None:
        """The constraint that gains by emptying nodes."""
        return next((s for s, e in self.origin.items() if isinstance(e, VacancyEvaluator)), None)

    @cached_property
    def emptiable(self) -> Mask:
        """The nodes that are worth emptying, and whose occupants may all move."""
        if not (self.vacancy and isinstance(now := self.origin[self.vacancy], VacancyEvaluator)):
            return np.zeros(len(self.index.nodes), bool)
        groups, nodes = self.movable_places
        nodes = nodes[np.isin(groups, list(now.measure.weights))]
        movable = np.bincount(nodes, minlength=len(now.counts))
        return np.asarray((now.counts == movable) & now.rewarded)

    @cached_property
    def residents(self) -> Sequence[list[int]]:
        """By node, the groups that have a movable pod there."""
        residents: list[list[int]] = [[] for _ in self.index.nodes]
        for group, by_node in self.movable.items():
            for node in by_node:
                residents[node].append(group)
        return residents

    @cached_property
    def placeholders(self) -> Mapping[int, list[int]]:
        """By node, the groups that can be displaced from it."""
        groups = (g for g in self.movable if self.index.groups[g].role is Role.DISPLACEABLE)
        return dict(by_key((node, group) for group in groups for node in self.movable[group]))

    @cached_property
    def ranks(self) -> list[Rank]:
        return [rank for _, ranks in self.goals for rank in ranks]

    @cached_property
    def ranks_over_nodes_in_use(self) -> list[int]:
        return [number for number, rank in enumerate(self.ranks) if rank.over_nodes_in_use]

    @cached_property
    def giving_way(self) -> frozenset[int]:
        """The ranks that give way to the pods' preferences, if the pods have any."""
        ranks = self.rank_of.items() if self.preferences.origin else ()
        return frozenset(rank for soft, rank in ranks if soft.gives_way)

    @cached_property
    def keeps_preferences(self) -> bool:
        """Whether no goal that may go against them has anything to gain."""
        return not any(p > 0 for rank, p in enumerate(self.score) if rank not in self.giving_way)

    @cached_property
    def waived(self) -> Collection[SoftConstraint]:
        """Before any move, those that are met as far as the pods' preferences let them be."""
        return _waived(self.index, self.origin, self.preferences)

    @cached_property
    def goal_of(self) -> Mapping[SoftConstraint, str]:
        return {soft: name for name, ranks in self.goals for r in ranks for soft in r.constraints}

    @cached_property
    def rank_of(self) -> Mapping[SoftConstraint, int]:
        return {soft: number for number, rank in enumerate(self.ranks) for soft in rank.constraints}

    @cached_property
    def penalties(self) -> Mapping[SoftConstraint, int]:
        """Before any move."""
        return {soft: evaluator.penalty for soft, evaluator in self.origin.items()}

    @cached_property
    def score(self) -> Score:
        """Before any move."""
        return tuple(sum(map(self.penalties.__getitem__, rank.constraints)) for rank in self.ranks)

    @cached_property
    def counting(self) -> Sequence[list[SoftConstraint]]:
        """By group."""
        counting: list[list[SoftConstraint]] = [[] for _ in self.index.groups]
        for soft in self.rank_of:
            for group in soft.measure.weights:
                counting[group].append(soft)
        return counting

    @cached_property
    def hard_involving(self) -> Sequence[list[HardConstraint]]:
        """For all groups at once, which can be quadratic. `hard.involving` is for one."""
        return [self.hard.involving(group.id) for group in self.index.groups]

    @cached_property
    def hard(self) -> HardIndex:
        return HardIndex(self.hard_constraints, len(self.index.groups))

    @cached_property
    def most_room(self) -> Numbers:
        """The room there would be if every movable pod left."""
        room = self.capacity.room.copy()
        groups, nodes = self.movable_places
        for row, amounts in zip(room, self.capacity.freed, strict=True):
            np.add.at(row, nodes, amounts[groups])
        return room

    @cached_property
    def movable_places(self) -> tuple[Numbers, Numbers]:
        """Each movable pod's group and node."""
        nodes = [[n for n, pods in each.items() for _ in pods] for each in self.movable.values()]
        sizes = np.array(list(map(len, nodes)), np.int64)
        groups = np.repeat(np.array(list(self.movable), np.int64), sizes)
        return groups, np.fromiter(chain.from_iterable(nodes), np.int64)

    @cached_property
    def destinations(self) -> Mapping[int, Mask]:
        """By group, the nodes that some assignment could send one of its pods to."""
        allowed = {group: [self.within[group]] if self.within else [] for group in self.movable}
        # Leaving a constraint's domains would lower its counts without meeting it.
        confined = [(group, soft.measure) for soft in self.origin for group in soft.groups]
        confined += ((h.group, h.measure) for h in self.hard_constraints if h.needs_domain)
        for group, measure in confined:
            domains = measure.domains if isinstance(measure, DomainCount) else None
            if domains and group in allowed and not domains.is_whole:
                allowed[group].append(domains.inside)
        masks, known = {}, dict[object, Mask]()
        only_in_use = self.vacancy and self.ranks_over_nodes_in_use
        for group, limits in allowed.items():
            found, needs = self.index.groups[group], self.capacity.needs[group]
            limits.append(self.index.admitting(found))
            if only_in_use:
                limits.append(self.index.in_use)
            if found.role is Role.RENEWED and self.surges(found.sample):
                # In place, both copies must fit.
                elsewhere = self.index.per_node({found.family: 1}) == 0
                limits.append(elsewhere | fits(needs, self.capacity.room))
            arrives = not (found.role is Role.EXPIRED or found.role.only_leaves)
            if (signature := (arrives, needs.tobytes(), *map(id, limits))) not in known:
                possible = fits(needs, self.most_room) & arrives
                known[signature] = reduce(np.logical_and, limits, possible)
            masks[group] = known[signature]
        return masks

    @cached_property
    def less_preferred(self) -> Mapping[int, Mask]:
        """By group, the nodes that its pods would rather avoid. It only breaks ties."""
        masks = less_preferred_by(self.movable, self.index)
        if len(masks) * len(self.index.nodes) > WHOLE_CELLS:
            return masks
        # Where the solver can choose, a node that has room today makes a chain out of a swap.
        room, needs, groups = self.capacity.room, self.capacity.needs, self.index.groups
        return {
            g: mask if groups[g].family != g else mask | ~fits(needs[g], room)
            for g, mask in masks.items()
        }


def _evaluators(index: EquivalenceIndex, goals: Goals, known: Evaluators) -> Evaluators:
    constraints = (soft for _, ranks in goals for rank in ranks for soft in rank.constraints)
    return {soft: known.get(soft) or evaluator_of(soft.measure, index) for soft in constraints}


def _waived(
    index: EquivalenceIndex, origin: Evaluators, preferences: Preferences
) -> set[SoftConstraint]:
    return {
        soft
        for soft, evaluator in (origin.items() if preferences.origin else ())
        if isinstance(evaluator, DomainCountEvaluator) and evaluator.penalty
        if is_even_where_preferred(soft, preferences.origin, evaluator, preferences, index, {})
    }


def _refusals(
    pods: Iterable[Pod],
    index: EquivalenceIndex,
    protection: Protection,
    staying: Mapping[int, str],
    history: History,
) -> dict[str, list[Refusal]]:
    """`staying` says by group why a bystander stays."""
    refusals, snapshot = {}, index.snapshot
    for pod in pods:
        excused = history.excused.get(snapshot.title_of(pod), ()) if history.excused else ()
        if found := [each for each in protection.refusals(pod) if each.reason not in excused]:
            refusals[pod.uid] = found
        elif (
            staying
            and Reason.BYSTANDER not in excused
            and (group := index.group_of[pod.uid].id) in staying
        ):
            refusals[pod.uid] = [Refusal(pod.key, Reason.BYSTANDER, staying[group])]
    return refusals
