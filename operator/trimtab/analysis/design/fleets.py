"""Finds the cheapest fleet: fleets are proposed by price, and each is tried."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import cycle

from trimtab.analysis.design.feasibility import FeasibilityCheck, Targets
from trimtab.analysis.design.hosts import room_on
from trimtab.analysis.design.inputs import MOST_NODES, fresh
from trimtab.model import names
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.results.design import Demand, DesignInput, Fleet, Runs, Survives
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.search.solver import Program
from trimtab.scheduling.nodes import node_objection

_PROPOSALS = 60
_BRANCHES = 2_000
_GROWTH = 1.04
_ALL_TYPES_FROM = 2


class FleetSearch:
    def __init__(self, inputs: DesignInput, demands: Sequence[Demand], deadline: Deadline) -> None:
        self._inputs, self._demands, self._deadline = inputs, demands, deadline
        self._prices = [each.price or 1 for each in inputs.machines]
        rooms = [room_on(each.model, inputs, demands) for each in inputs.machines]
        self._rooms = [Counter[str]() if -room else room for room in rooms]
        titles = (each.workload for each in demands if isinstance(each, Runs))
        self._pods = {title: inputs.workloads[title] for title in titles}
        self._hosts = {title: self._hosts_of(pods[0]) for title, pods in self._pods.items()}
        self._program = Program()
        self._counts = [self._program.variable(MOST_NODES * bool(room)) for room in self._rooms]
        self._program.require(dict.fromkeys(self._counts, 1), at_most=MOST_NODES)
        self._require_room()

    def _hosts_of(self, pod: Pod) -> frozenset[int]:
        def admits(model: Node) -> bool:
            nodes = (fresh(model, model.name, zone) for zone in self._inputs.zones or [""])
            return not all(node_objection(pod.rules.node, node) for node in nodes)

        asked, machines = pod.requests.items(), self._inputs.machines
        large = (m for m, room in enumerate(self._rooms) if all(room[r] >= n for r, n in asked))
        return frozenset(number for number in large if admits(machines[number].model))

    def _require_room(self) -> None:
        """What any fleet must have, however its pods lie."""
        for hosts in {*self._hosts.values(), frozenset(self._counts)}:
            confined = [p for t, own in self._pods.items() if self._hosts[t] <= hosts for p in own]
            for name in {"pods"}.union(*(pod.requests for pod in confined)):
                if total := sum(pod.asks(name) for pod in confined):
                    unit = max(1, *(room[name] for room in self._rooms))
                    supply = {m: self._rooms[m][name] / unit for m in hosts}
                    self._program.require(supply, at_least=total / unit - 1e-9)
        most: dict[str, int] = defaultdict(lambda: MOST_NODES**2)
        own_zones = {each.model.topology(names.ZONE) for each in self._inputs.machines}
        zones = len(self._inputs.zones or own_zones - {None})
        for each in (each for each in self._demands if isinstance(each, Survives)):
            if each.workload in self._pods:
                size = len(self._pods[each.workload])
                most[each.workload] = min(most[each.workload], losable := size - each.least)
                if each.key == names.ZONE and losable * zones < size:
                    self._program.require({}, at_least=1)
        for title, pods in self._pods.items():
            asked = pods[0].footprint.items()
            rooms = ((m, self._rooms[m]) for m in self._hosts[title])
            fit = {m: min(most[title], *(room[r] // n for r, n in asked)) for m, room in rooms}
            self._program.require(fit, at_least=len(pods))

    def proposal(self) -> tuple[list[int] | None, float]:
        """The cheapest that is not ruled out, and what none of them costs less than."""
        unit = min(self._prices)
        prices = {count: price / unit for count, price in enumerate(self._prices)}
        solution = self._program.minimise(prices, 1e-6, _BRANCHES, self._deadline)
        return solution.values and solution.values[: len(self._counts)], solution.lower_bound * unit

    def search(self) -> tuple[Fleet, list[Node], Targets] | None:
        counts, bound = self.proposal()
        if not (best := counts and self._grown(counts)):
            return None
        # Only then does a fleet that fails rule out those within it, for certain.
        spreading = any(pods[0].rules.hard_spread for pods in self._pods.values())
        certain = len(self._inputs.zones) < 2 and not spreading
        for _ in range(_PROPOSALS):
            if not counts or self._price(counts) >= self._price(best[0]) or self._deadline.passed():
                break
            check = FeasibilityCheck(self._inputs, self.nodes_of(counts), self._demands)
            if (targets := check.targets(self._deadline)) is not None:
                best = counts, targets
                break
            certain &= check.impossible
            more = {self._program.variable(1): (m, n + 1) for m, n in enumerate(counts)}
            for switch, (machine, least) in more.items():
                self._program.require({machine: 1, switch: -least}, at_least=0)
            self._program.require(dict.fromkeys(more, 1), at_least=1)
            counts, next_bound = self.proposal()
            bound = max(bound, next_bound) if certain else bound
        price = self._price(best[0])
        chosen = list(zip(self._inputs.machines, best[0], strict=True))
        bound = price if math.isclose(bound, price, rel_tol=1e-5) else max(0, min(bound, price))
        return Fleet(chosen, price, bound), self.nodes_of(best[0]), best[1]

    def _grown(self, counts: list[int]) -> tuple[list[int], Targets] | None:
        """Some fleet that works: more of the same, faster and faster, and soon of every type."""
        factor = 1.0
        while sum(grown := [math.ceil(n * factor) for n in counts]) <= MOST_NODES:
            check = FeasibilityCheck(self._inputs, self.nodes_of(grown), self._demands)
            with self._deadline.share(0.25) as deadline:
                if (targets := check.targets(deadline)) is not None:
                    return grown, targets
            if self._deadline.passed():
                break
            while [math.ceil(n * factor) for n in counts] == grown:
                factor *= _GROWTH if factor < 1.3 else 1.25
            if factor > _ALL_TYPES_FROM:
                counts = [n or int(bool(room)) for n, room in zip(counts, self._rooms, strict=True)]
        return None

    def _price(self, counts: Sequence[int]) -> float:
        return round(sum(n * price for n, price in zip(counts, self._prices, strict=True)), 9)

    def nodes_of(self, counts: Sequence[int]) -> list[Node]:
        zones = cycle(self._inputs.zones or [""])
        return [
            fresh(machine.model, f"{machine.model.name}-{number:0{len(str(count))}}", next(zones))
            for machine, count in zip(self._inputs.machines, counts, strict=True)
            for number in range(1, count + 1)
        ]
