"""States part of an assignment as an integer program, in pods that leave and arrive."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from trimtab.planning.constraints.domain_counts import DomainCountEvaluator
from trimtab.planning.constraints.hard import HardConstraint
from trimtab.planning.constraints.types import OUTSIDE, DomainCount, Partition, SoftConstraint
from trimtab.planning.disruption.eviction_limits import Cap
from trimtab.planning.problem.assignment import Assignment, Cell, Changes
from trimtab.planning.search.solver import Program, Terms

Neighbourhood = Mapping[int, Collection[int]]
"""By group, the nodes on which its count may change. All else stays as in the assignment."""

# Larger coefficients than this make HiGHS's tolerances matter.
_LARGEST_COEFFICIENT = 10**5


@dataclass(frozen=True)
class NoGood:
    """Changes to some nodes for which no safe order was found."""

    nodes: frozenset[int]
    changes: Changes

    @classmethod
    def at(cls, nodes: frozenset[int], state: Assignment) -> "NoGood":
        return cls(nodes, {cell: n for cell, n in state.changes().items() if cell[1] in nodes})

    def matches(self, state: Assignment) -> bool:
        return NoGood.at(self.nodes, state) == self


@dataclass(frozen=True)
class Count:
    """`terms + base` in each of `domains` domains."""

    terms: Terms
    base: int
    domains: int = 1


def scaled(terms: Terms, factor: float) -> dict[int, float]:
    return {variable: factor * coefficient for variable, coefficient in terms.items()}


class Formulation:
    """The hard rules. `met` will be stated as hard too, and `shrinking` are groups
    whose pods may leave with no place to go."""

    def __init__(
        self,
        state: Assignment,
        neighbourhood: Neighbourhood,
        met: Collection[SoftConstraint],
        shrinking: Collection[int] = (),
    ) -> None:
        self._shrinking = shrinking
        self.program = Program()
        self.state, self._problem, self._neighbourhood = state, state.problem, neighbourhood
        self.met = met
        self._arriving: dict[int, dict[int, int]] = {}
        self.net: dict[int, dict[int, dict[int, float]]] = {}
        """By group and node, the variables that change its count, each with its sign."""
        self.groups_on: dict[int, list[int]] = defaultdict(list)
        self.in_use: dict[int, int] = {}
        """By node, a variable that is 1 while it has an occupant. Its first user fills this in."""
        self.moves: dict[int, float] = {}
        self.price: dict[int, float] = {}
        self.less_preferred: dict[int, float] = {}
        self.moves_elsewhere = state.moves
        self.leaving: dict[Cell, list[int]] = defaultdict(list)
        for group, nodes in neighbourhood.items():
            self._add_group(group, nodes)
        self._conserve_pods()
        self.cells = sum(map(len, self.net.values()))
        self.program.require(self.moves, at_most=self._problem.limits.total - self.moves_elsewhere)
        self._add_caps()
        self._add_capacity()
        self._hard_counts: dict[DomainCount, tuple[dict[int, Count], list[Count]]] = {}
        involved = (hard for group in neighbourhood for hard in self._problem.hard.involving(group))
        for hard in dict.fromkeys(involved):
            self._add_hard(hard)

    def changes(self, values: Sequence[int]) -> dict[Cell, int]:
        return {
            (group, node): round(sum(values[variable] * sign for variable, sign in terms.items()))
            for group, by_node in self.net.items()
            for node, terms in by_node.items()
        }

    def _add_group(self, group: int, nodes: Collection[int]) -> None:
        problem, movable = self._problem, self._problem.movable[group]
        most = self._most_arrivals(group)
        arriving = self._arriving[group] = {}
        net = self.net[group] = defaultdict[int, dict[int, float]](dict)
        for node in nodes:
            if most[node] > 0:
                arriving[node] = variable = self.program.variable(most[node])
                net[node][variable] = 1
                if problem.less_preferred[group][node]:
                    self.less_preferred[variable] = 1
            for price, pods in groupby(movable.get(node, ()), lambda pod: problem.price[pod.uid]):
                variable = self.program.variable(len(list(pods)))
                net[node][variable] = -1
                self.moves[variable], self.price[variable] = 1, price
                self.leaving[group, node].append(variable)
        deltas = {node: delta for node, delta in self.state.deltas[group].items() if node in nodes}
        for node in deltas:
            net.setdefault(node, {})
        self.moves_elsewhere += sum(min(0, delta) for delta in deltas.values())
        for node in net:
            self.groups_on[node].append(group)

    def _conserve_pods(self) -> None:
        groups, deltas = self._problem.index.groups, self.state.deltas
        rows: dict[int, dict[int, float]] = defaultdict(dict)
        inside: Counter[int] = Counter()
        for group, by_node in self.net.items():
            for node, terms in by_node.items():
                rows[groups[group].family] |= terms
                inside[groups[group].family] += deltas[group].get(node, 0)
        for family, terms in rows.items():
            if waiting := groups[family].waiting:
                placed_elsewhere = sum(deltas[family].values()) - inside[family]
                self.program.require(terms, at_most=len(waiting) - placed_elsewhere)
            elif family in self._shrinking:
                self.program.require(terms, at_most=inside[family])
            elif not groups[family].role.only_leaves:
                self.program.require(terms, inside[family], inside[family])

    def _most_arrivals(self, group: int) -> list[int]:
        problem = self._problem
        needs = problem.capacity.needs[group]
        present = np.zeros(len(problem.index.nodes), np.int64)
        for node, pods in problem.index.groups[group].pods.items():
            present[node] = len(pods)
        most = (problem.most_room[needs > 0] // needs[needs > 0, None]).min(axis=0)
        most = np.minimum(most, problem.most_arrivals(group))
        for soft in problem.counting[group]:
            evaluator = self.state.evaluators[soft]
            if not (soft in self.met and isinstance(evaluator, DomainCountEvaluator)):
                continue
            if (ceiling := self._ceiling(evaluator)) is not None:
                within = np.minimum(most, ceiling // evaluator.measure.weights[group] - present)
                most = np.where(evaluator.measure.domains.inside, within, most)
        for hard in problem.hard.own[group]:
            measure = hard.measure
            if group in measure.weights and measure.at_most is not None:
                within = np.minimum(most, measure.at_most - present)
                most = np.where(measure.domains.inside, within, most)
        return list(np.where(problem.destinations[group], most, 0).tolist())

    def _ceiling(self, evaluator: DomainCountEvaluator) -> int | None:
        """The most that a domain can hold when the constraint is met."""
        measure = evaluator.measure
        if measure.skew is None:
            return measure.at_most
        if not self.keeps_total(measure):
            return None
        return -(-evaluator.total // (len(measure.domains.names) or 1)) + measure.skew - 1

    def keeps_total(self, measure: DomainCount) -> bool:
        problem, inside = self._problem, measure.domains.inside
        return all(
            inside[list(problem.movable[group])].all()
            and inside[problem.destinations[group]].all()
            and not (problem.index.groups[group].waiting or group in self._shrinking)
            for group in measure.weights
            if group in self._neighbourhood
        )

    def _add_caps(self) -> None:
        state, elsewhere = self.state, self.state.capped.copy()
        rows: dict[Cap, dict[int, float]] = defaultdict(dict)
        for cell, variables in self.leaving.items():
            for cap in state.caps_on(*cell):
                rows[cap].update(dict.fromkeys(variables, 1))
                elsewhere[cap] += min(0, state.delta(*cell))
        for cap, terms in rows.items():
            self.program.require(terms, at_most=self._problem.limits.caps[cap] - elsewhere[cap])

    def _add_capacity(self) -> None:
        capacity, state = self._problem.capacity, self.state
        needs = {group: capacity.needs[group].tolist() for group in self.net}
        frees = {group: capacity.frees[group].tolist() for group in self.net}
        for node, groups in self.groups_on.items():
            for resource, room in enumerate(state.room[:, node].tolist()):
                if resource in capacity.hourly:
                    continue
                terms: dict[int, int] = {}
                for group in groups:
                    need, freed = needs[group][resource], frees[group][resource]
                    delta = state.delta(group, node)
                    room += delta * (need if delta > 0 else freed)
                    for variable, sign in self.net[group][node].items():
                        if amount := need if sign > 0 else -freed:
                            terms[variable] = amount
                if room < 0 and capacity.room[resource, node] < 0:
                    # It may stay overcommitted, as long as nothing arrives.
                    arrivals = {variable: 1 for variable, amount in terms.items() if amount > 0}
                    terms[self.any_of(arrivals)], room = -room, 0
                if terms:
                    self.require_within(terms, room)

    def require_within(self, terms: Mapping[int, int], room: int) -> None:
        """For amounts as large as bytes."""
        divisor = math.gcd(*terms.values()) or 1
        unit = max(1, max(map(abs, terms.values()), default=0) / divisor / _LARGEST_COEFFICIENT)
        row = {variable: amount // divisor / unit for variable, amount in terms.items()}
        self.program.require(row, at_most=room // divisor / unit)

    def any_of(self, terms: Terms, base: int = 0) -> int:
        """A 0/1 variable that is 1 if `terms + base` is above zero."""
        switch, most = self.program.variable(1), self.program.span(terms)[1] + base
        self.program.require({**terms, switch: -most}, at_most=-base)
        return switch

    def change_on(self, node: int, groups: Collection[int]) -> Count:
        """How many more of these groups' pods the node has than in the assignment."""
        counted = [group for group in self.groups_on.get(node, ()) if group in groups]
        terms = {v: sign for group in counted for v, sign in self.net[group][node].items()}
        return Count(terms, -sum(self.state.delta(group, node) for group in counted))

    def most(self, measure: DomainCount) -> int:
        """The count if all the measure's pods were in one domain."""
        groups = self._problem.index.groups
        return sum(weight * groups[group].size for group, weight in measure.weights.items())

    def by_domain(
        self, weights: Mapping[int, int], domains: Partition, now: Mapping[int, int]
    ) -> dict[int, Count]:
        """The weighted counts that can change, `OUTSIDE` too. `now` has them in the assignment."""
        terms: dict[int, dict[int, float]] = defaultdict(dict)
        changed: Counter[int] = Counter()
        for group, weight in weights.items():
            for node, net in self.net.get(group, {}).items():
                domain = domains.of_node[node]
                terms[domain].update(net if weight == 1 else scaled(net, weight))
                changed[domain] += weight * self.state.delta(group, node)
        return {d: Count(terms[d], now.get(d, 0) - changed[d]) for d in terms}

    def counts(self, evaluator: DomainCountEvaluator) -> tuple[dict[int, Count], list[Count]]:
        """Those that can change, by domain; and the others, lumped by their value."""
        measure, now = evaluator.measure, evaluator.counts
        counts = self.by_domain(measure.weights, measure.domains, now)
        counts.pop(OUTSIDE, None)
        fixed = Counter(evaluator.histogram) - Counter(now.get(domain, 0) for domain in counts)
        return counts, [Count({}, count, many) for count, many in sorted(fixed.items())]

    def _add_hard(self, hard: HardConstraint) -> None:
        measure, program, evaluator = hard.measure, self.program, self.state.hard_evaluators[hard]
        if not (hard.group in self.net or hard.kept or self.state.deltas.get(hard.group)):
            return
        if measure not in self._hard_counts:
            self._hard_counts[measure] = self.counts(evaluator)
        counts, fixed = self._hard_counts[measure]
        lowest: Terms = {}
        if measure.skew is not None:
            lowest = {program.variable(self.most(measure), integer=False): -1}
            for count in (*counts.values(), *fixed):
                program.require({**count.terms, **lowest}, at_least=-count.base)
        ceiling = measure.skew if measure.skew is not None else measure.at_most
        for domain, switch in self._switches(hard).items():
            count = counts.get(domain) or Count({}, evaluator.counts.get(domain, 0))
            least, most = (count.base + end for end in program.span(count.terms))
            if ceiling is not None and (slack := most - ceiling) > 0:
                row = {**count.terms, **lowest, switch: slack}
                program.require(row, at_most=ceiling - count.base + slack)
            if (slack := measure.at_least - least) > 0:
                row = {**count.terms, switch: -slack}
                program.require(row, at_least=measure.at_least - count.base - slack)

    def _switches(self, hard: HardConstraint) -> dict[int, int]:
        """By domain, a variable that is 1 where the hard constraint is in force."""
        group, of_node = hard.group, hard.measure.domains.of_node
        pods, net = self._problem.index.groups[group].pods, self.net.get(group, {})
        causes: dict[int, dict[int, float]] = defaultdict(dict)
        staying: Counter[int] = Counter()
        for node, terms in net.items():
            if (domain := of_node[node]) in hard.kept:
                causes[domain].update(terms)
                staying[domain] += len(pods.get(node, ()))
            elif domain != OUTSIDE and node in self._arriving[group]:
                causes[domain][self._arriving[group][node]] = 1
        certain = self.state.enforced_domains(hard, but=net)
        return {
            domain: self.program.variable(1, low=1)
            if domain in certain
            else self.any_of(causes[domain], staying[domain])
            for domain in sorted({*causes, *certain})
        }

    def avoid(self, no_good: NoGood) -> None:
        """Require some count on the no-good's nodes to differ from it."""
        cells = [(g, n) for g, net in self.net.items() for n in no_good.nodes if n in net]
        for cell in {*no_good.changes, *self.state.changes()}.difference(cells):
            stuck_at = no_good.changes.get(cell, 0)
            if cell[1] in no_good.nodes and self.state.delta(*cell) != stuck_at:
                return  # It differs already, outside the neighbourhood.
        differences = {}
        for group, node in cells:
            delta = no_good.changes.get((group, node), 0)
            for sign in (1, -1):
                terms = scaled(self.net[group][node], sign)
                least, most = self.program.span(terms)
                if most > sign * delta:
                    differences[differs := self.program.variable(1)] = 1
                    row = {**terms, differs: least - sign * delta - 1}
                    self.program.require(row, at_least=least)
        self.program.require(differences, at_least=1)
