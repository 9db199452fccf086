"""States part of a layout as an integer program: pods leaving and arriving, by group and node."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from trimtab.planning.allowance import Cap
from trimtab.planning.bounds import OUTSIDE, Bound, Want
from trimtab.planning.guards import Guard
from trimtab.planning.ilp import Program, Terms
from trimtab.planning.layout import Cell, Changes, Layout

Scope = Mapping[int, Collection[int]]
"""By group, the nodes on which its count may change. All else stays as in the layout."""

# Larger coefficients than this make HiGHS's tolerances matter.
_LARGEST_COEFFICIENT = 10**5
_EXACT_PENALTY_CELLS = 400


@dataclass(frozen=True)
class DeadEnd:
    """Changes to some nodes for which no safe order was found."""

    nodes: frozenset[int]
    changes: Changes

    @classmethod
    def at(cls, nodes: frozenset[int], layout: Layout) -> "DeadEnd":
        return cls(nodes, {cell: n for cell, n in layout.changes().items() if cell[1] in nodes})

    def matches(self, layout: Layout) -> bool:
        return DeadEnd.at(self.nodes, layout) == self


@dataclass(frozen=True)
class Count:
    """`terms + base` in each of `domains` domains."""

    terms: Terms
    base: int
    domains: int = 1


def scaled(terms: Terms, factor: float) -> dict[int, float]:
    return {variable: factor * coefficient for variable, coefficient in terms.items()}


class Formulation:
    """Has the hard rules from the start, and `met` as hard too. Penalties come on request."""

    def __init__(self, layout: Layout, scope: Scope, met: Collection[Want]) -> None:
        self.program = Program()
        self._layout, self._problem, self._scope = layout, layout.problem, scope
        self._arriving: dict[int, dict[int, int]] = {}
        self._net: dict[int, dict[int, dict[int, float]]] = {}
        self.moves: dict[int, float] = {}
        self.price: dict[int, float] = {}
        self.unwelcome: dict[int, float] = {}
        self.moves_elsewhere = layout.moves
        self._leaving: dict[Cell, list[int]] = defaultdict(list)
        for group, nodes in scope.items():
            self._add_group(group, nodes, met)
        self._cells = sum(map(len, self._net.values()))
        self.program.require(
            self.moves, at_most=self._problem.allowance.total - self.moves_elsewhere
        )
        self._add_caps()
        self._add_capacity()
        involved = (guard for group in scope for guard in self._problem.guards_involving[group])
        for guard in dict.fromkeys(involved):
            self._add_guard(guard)
        for want in met:
            self._add_met(want)

    def changes(self, values: Sequence[int]) -> dict[Cell, int]:
        return {
            (group, node): round(sum(values[variable] * sign for variable, sign in terms.items()))
            for group, by_node in self._net.items()
            for node, terms in by_node.items()
        }

    def _add_group(self, group: int, nodes: Collection[int], met: Collection[Want]) -> None:
        problem, movable = self._problem, self._problem.movable[group]
        most = self._most_arrivals(group, met)
        arriving = self._arriving[group] = {}
        net = self._net[group] = defaultdict[int, dict[int, float]](dict)
        for node in nodes:
            if most[node] > 0:
                arriving[node] = variable = self.program.variable(most[node])
                net[node][variable] = 1
                if problem.unwelcome[group][node]:
                    self.unwelcome[variable] = 1
            for price, pods in groupby(movable.get(node, ()), lambda pod: problem.price[pod.uid]):
                variable = self.program.variable(len(list(pods)))
                net[node][variable] = -1
                self.moves[variable], self.price[variable] = 1, price
                self._leaving[group, node].append(variable)
        deltas = {
            node: delta for node, delta in self._layout.deltas[group].items() if node in nodes
        }
        for node in deltas:
            net.setdefault(node, {})
        self.moves_elsewhere += sum(min(0, delta) for delta in deltas.values())
        everything = {variable: sign for terms in net.values() for variable, sign in terms.items()}
        self.program.require(everything, sum(deltas.values()), sum(deltas.values()))

    def _most_arrivals(self, group: int, met: Collection[Want]) -> list[int]:
        problem = self._problem
        needs, present = (
            problem.capacity.needs[group],
            np.zeros(len(problem.census.nodes), np.int64),
        )
        for node, pods in problem.census.groups[group].pods.items():
            present[node] = len(pods)
        most = (problem.most_room[needs > 0] // needs[needs > 0, None]).min(axis=0)
        most = np.minimum(most, sum(map(len, problem.movable[group].values())))
        for want in problem.wants_counting[group]:
            if want in met and (ceiling := self._ceiling(want)) is not None:
                within = np.minimum(most, ceiling // want.bound.weights[group] - present)
                most = np.where(want.bound.domains.inside, within, most)
        for guard in problem.guards_involving[group]:
            bound = guard.bound
            if guard.group == group and group in bound.weights and bound.at_most is not None:
                most = np.where(
                    bound.domains.inside, np.minimum(most, bound.at_most - present), most
                )
        return list(np.where(problem.destinations[group], most, 0).tolist())

    def _ceiling(self, want: Want) -> int | None:
        """The most that a domain can hold when the want is met."""
        if want.bound.skew is None:
            return want.bound.at_most
        if not self._keeps_total(want):
            return None
        total, domains = self._layout.tallies[want].total, len(want.bound.domains.names)
        return -(-total // (domains or 1)) + want.bound.skew - 1

    def _keeps_total(self, want: Want) -> bool:
        problem, inside = self._problem, want.bound.domains.inside
        return all(
            inside[list(problem.movable[group])].all() and inside[problem.destinations[group]].all()
            for group in want.bound.weights
            if group in self._scope
        )

    def _add_caps(self) -> None:
        layout, elsewhere = self._layout, self._layout.capped.copy()
        rows: dict[Cap, dict[int, float]] = defaultdict(dict)
        for cell, variables in self._leaving.items():
            for cap in layout.caps_on(*cell):
                rows[cap].update(dict.fromkeys(variables, 1))
                elsewhere[cap] += min(0, layout.delta(*cell))
        for cap, terms in rows.items():
            self.program.require(terms, at_most=self._problem.allowance.caps[cap] - elsewhere[cap])

    def _add_capacity(self) -> None:
        capacity, layout = self._problem.capacity, self._layout
        tenants: dict[int, list[int]] = defaultdict(list)
        for group, by_node in self._net.items():
            for node in by_node:
                tenants[node].append(group)
        needs = {group: capacity.needs[group].tolist() for group in self._net}
        frees = {group: capacity.frees[group].tolist() for group in self._net}
        for node, groups in tenants.items():
            for resource, room in enumerate(layout.room[:, node].tolist()):
                terms: dict[int, int] = {}
                for group in groups:
                    need, freed = needs[group][resource], frees[group][resource]
                    delta = layout.delta(group, node)
                    room += delta * (need if delta > 0 else freed)
                    for variable, sign in self._net[group][node].items():
                        if amount := need if sign > 0 else -freed:
                            terms[variable] = amount
                self._add_room(terms, room, overcommitted=capacity.room[resource, node] < 0)

    def _add_room(self, terms: dict[int, int], room: int, overcommitted: bool) -> None:
        arrivals = [variable for variable, amount in terms.items() if amount > 0]
        if overcommitted and room < 0:  # It may stay so, as long as nothing arrives.
            terms[self._any_of(dict.fromkeys(arrivals, 1))], room = -room, 0
        if terms:
            divisor = math.gcd(*terms.values())
            unit = max(1, max(map(abs, terms.values())) / divisor / _LARGEST_COEFFICIENT)
            row = {variable: amount // divisor / unit for variable, amount in terms.items()}
            self.program.require(row, at_most=room // divisor / unit)

    def _any_of(self, terms: Terms, base: int = 0) -> int:
        """A 0/1 variable that is 1 if `terms + base` is above zero."""
        switch = self.program.variable(1)
        self.program.require(
            {**terms, switch: -(self.program.span(terms)[1] + base)}, at_most=-base
        )
        return switch

    def _most(self, bound: Bound) -> int:
        """The count if all the bound's pods were in one domain."""
        groups = self._problem.census.groups
        return sum(weight * groups[group].size for group, weight in bound.weights.items())

    def _counts(self, rule: Want | Guard) -> tuple[dict[int, Count], list[Count]]:
        """Those that can change, by domain; and the others, lumped by their value."""
        bound, tally = rule.bound, self._layout.tallies[rule]
        terms: dict[int, dict[int, float]] = defaultdict(dict)
        changed: Counter[int] = Counter()
        for group, weight in bound.weights.items():
            for node, net in self._net.get(group, {}).items():
                if (domain := bound.domains.of_node[node]) != OUTSIDE:
                    terms[domain].update(net if weight == 1 else scaled(net, weight))
                    changed[domain] += weight * self._layout.delta(group, node)
        fixed = Counter(tally.histogram) - Counter(tally.counts.get(domain, 0) for domain in terms)
        open_counts = {d: Count(terms[d], tally.counts.get(d, 0) - changed[d]) for d in terms}
        return open_counts, [Count({}, count, many) for count, many in sorted(fixed.items())]

    def _add_guard(self, guard: Guard) -> None:
        bound, program, tally = guard.bound, self.program, self._layout.tallies[guard]
        counts, fixed = self._counts(guard)
        lowest: Terms = {}
        if bound.skew is not None:
            lowest = {program.variable(self._most(bound), integer=False): -1}
            for count in (*counts.values(), *fixed):
                program.require({**count.terms, **lowest}, at_least=-count.base)
        ceiling = bound.skew if bound.skew is not None else bound.at_most
        for domain, switch in self._switches(guard).items():
            count = counts.get(domain) or Count({}, tally.counts.get(domain, 0))
            least, most = (count.base + end for end in program.span(count.terms))
            if ceiling is not None and (slack := most - ceiling) > 0:
                row = {**count.terms, **lowest, switch: slack}
                program.require(row, at_most=ceiling - count.base + slack)
            if (slack := bound.at_least - least) > 0:
                row = {**count.terms, switch: -slack}
                program.require(row, at_least=bound.at_least - count.base - slack)

    def _switches(self, guard: Guard) -> dict[int, int]:
        """By domain, a variable that is 1 where the guard is in force."""
        group, of_node = guard.group, guard.bound.domains.of_node
        pods, net = self._problem.census.groups[group].pods, self._net.get(group, {})
        causes: dict[int, dict[int, float]] = defaultdict(dict)
        staying: Counter[int] = Counter()
        for node, terms in net.items():
            if (domain := of_node[node]) in guard.kept:
                causes[domain].update(terms)
                staying[domain] += len(pods.get(node, ()))
            elif domain != OUTSIDE and node in self._arriving[group]:
                causes[domain][self._arriving[group][node]] = 1
        certain = self._layout.guarded_domains(guard, but=net)
        return {
            domain: self.program.variable(1, low=1)
            if domain in certain
            else self._any_of(causes[domain], staying[domain])
            for domain in sorted({*causes, *certain})
        }

    def _window(self, want: Want) -> tuple[Terms, float, float]:
        """A domain is within the window if its count plus these terms is between the ends."""
        bound = want.bound
        if bound.skew is None:
            return {}, bound.at_least, math.inf if bound.at_most is None else bound.at_most
        levels = self._layout.tallies[want].levels()
        if not self._keeps_total(want):
            levels = range(self._most(bound) + 1)
        if len(levels) == 1:
            return {}, levels[0], levels[0] + bound.skew
        return {self.program.variable(levels[-1], low=levels[0]): -1}, 0, bound.skew

    def _add_met(self, want: Want) -> None:
        (level, low, high), (counts, fixed) = self._window(want), self._counts(want)
        for count in (*counts.values(), *fixed):
            self.program.require({**count.terms, **level}, low - count.base, high - count.base)

    def penalty(self, want: Want) -> dict[int, float]:
        """Terms that the solver can bring down to the want's penalty."""
        (level, low, high), (counts, fixed) = self._window(want), self._counts(want)
        # Beyond this many steps the cost stops rising. That can only flatter a layout, so bounds
        # stay true, and every answer is scored again before it is taken.
        tallies = (self._problem.origin[want], self._layout.tallies[want])
        steps = 2 + max(tally.highest - tally.lowest for tally in tallies)
        if self._cells <= _EXACT_PENALTY_CELLS:
            steps = self._most(want.bound) + 1
        penalty: dict[int, float] = {}
        for count in (*counts.values(), *fixed):
            terms = {**count.terms, **level}
            for side, allowed in (
                (terms, high - count.base),
                (scaled(terms, -1), count.base - low),
            ):
                if (excess := self.program.span(side)[1] - allowed) > 0:
                    sizes = [1.0] * (min(steps, int(excess)) - 1)
                    sizes.append(excess - len(sizes))
                    units = [self.program.variable(size, integer=False) for size in sizes]
                    self.program.require({**side, **dict.fromkeys(units, -1)}, at_most=allowed)
                    penalty |= {unit: cost * count.domains for cost, unit in enumerate(units, 1)}
        return penalty

    def avoid(self, dead_end: DeadEnd) -> None:
        """Require some count on the dead end's nodes to differ from it."""
        cells = [(g, n) for g, net in self._net.items() for n in dead_end.nodes if n in net]
        elsewhere = {*dead_end.changes, *self._layout.changes()}.difference(cells)
        for cell in elsewhere:
            if cell[1] in dead_end.nodes and self._layout.delta(*cell) != dead_end.changes.get(
                cell, 0
            ):
                return
        differences = {}
        for group, node in cells:
            delta = dead_end.changes.get((group, node), 0)
            for sign in (1, -1):
                terms = scaled(self._net[group][node], sign)
                least, most = self.program.span(terms)
                if most > sign * delta:
                    differences[differs := self.program.variable(1)] = 1
                    self.program.require(
                        {**terms, differs: least - sign * delta - 1}, at_least=least
                    )
        self.program.require(differences, at_least=1)
