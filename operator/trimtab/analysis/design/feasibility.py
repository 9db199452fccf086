"""Tries to meet some demands on some nodes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from trimtab.analysis.design.completion import completed
from trimtab.analysis.design.hosts import capped, daemons_on
from trimtab.analysis.design.shortages import Counting
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.model.results.design import Demand, DesignInput, Runs, Survives
from trimtab.model.selectors import Selector
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Extras
from trimtab.planning.disruption.history import History
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.problem.definition import WHOLE_CELLS, Problem
from trimtab.planning.search.formulation import Formulation
from trimtab.planning.simulation.scheduler import schedule
from trimtab.renamed import serve_old_names
from trimtab.scheduling.filters import filter_for
from trimtab.scheduling.placement import Placement

Targets = Mapping[str, str]
"""Each pod's node, by uid."""
_BRANCHES = 300


class FeasibilityCheck:
    def __init__(
        self, inputs: DesignInput, nodes: Sequence[Node], demands: Sequence[Demand]
    ) -> None:
        titles = [each.workload for each in demands if isinstance(each, Runs)]
        self._pods = [pod for title in titles for pod in inputs.workloads[title]]
        self._workloads = len(titles)
        self._nodes = [capped(node, demands) for node in nodes]
        daemons = [pod for node in nodes for pod in daemons_on(node, inputs)]
        self.snapshot = Snapshot.of([*self._nodes, *daemons, *self._pods, *inputs.namespaces], 0)
        self._most: dict[str, dict[str, int]] = defaultdict(dict)
        """By workload, how many of its pods a domain of some key may hold."""
        for each in demands:
            if isinstance(each, Survives) and each.workload in titles:
                losable = len(inputs.workloads[each.workload]) - each.least
                most = self._most[each.workload]
                most[each.key] = min(losable, most.get(each.key, losable))
        self.impossible = bool(Counting(inputs, nodes, demands).shortage())
        """Whether a failure has been proved."""

    def targets(self, deadline: Deadline) -> Targets | None:
        if self.impossible:
            return None
        if len(start := self._placed(None, deadline)) == len(self._pods):
            return start
        targets: Targets | None
        if self._workloads * len(self._nodes) > WHOLE_CELLS:
            targets = completed(self.snapshot.after(start), self._most, deadline)
        else:
            targets = self._solved(Placement(self.snapshot), deadline)
        return targets if targets is not None and self.allows(targets) else None

    def allows(self, targets: Targets) -> bool:
        """By the scheduler's filters, whatever the solver has said."""
        return len(self._placed(targets, Deadline(math.inf))) == len(self._pods)

    def _placed(self, given: Targets | None, deadline: Deadline) -> Targets:
        """All that it can: the largest first, each where most room is left in its proportions."""
        counts = Counter[object]()
        total = sum((Counter(node.allocatable) for node in self._nodes), Counter[str]())

        placed, place_of = Placement(self.snapshot), {n.name: i for i, n in enumerate(self._nodes)}
        asked = {resource for pod in self._pods for resource in pod.requests}
        free = {r: np.array([placed.free(node, r) for node in self._nodes], float) for r in asked}

        def by_appeal(pod: Pod) -> Iterator[int]:
            """The best nearly always does, so the others are sorted only if it does not."""
            shares = (n * free[r] / (total[r] or 1) ** 2 for r, n in pod.requests.items())
            appeal = sum(shares, np.zeros(len(self._nodes)))
            yield from [int(appeal.argmax())] if self._nodes else ()
            yield from np.argsort(-appeal, kind="stable")[1:].tolist()

        def choose(pod: Pod, placement: Placement) -> Node | None:
            objection, rules = filter_for(pod, placement), self._most[_title(pod)].items()
            places = [place_of[given[pod.uid]]] if given else by_appeal(pod)
            for node in () if deadline.passed() else map(self._nodes.__getitem__, places):
                domains = {(_title(pod), key, node.topology(key)): most for key, most in rules}
                survives = all(d[2] and counts[d] < most for d, most in domains.items())
                if survives and not objection(node):
                    counts.update(domains.keys())
                    for resource, amount in pod.requests.items():
                        free[resource][place_of[node.name]] -= amount
                    return node
            return None

        def ease(pod: Pod) -> tuple[bool, float]:
            shares = (amount / (total[name] or 1) for name, amount in pod.requests.items())
            return not pod.rules.node.required, -max([0, *shares])

        queue = sorted(self._pods, key=ease)
        return schedule(queue, placed, choose, alike=lambda pod: pod.uid)

    def _solved(self, placement: Placement, deadline: Deadline) -> Targets | None:
        extras = Extras(waiting=self._pods, filters_only=True)
        index = EquivalenceIndex(placement, Selector(), extras)
        groups = [group for group in index.groups if group.waiting]
        problem = Problem.assemble(index, [], {}, {}, Policy(), History())
        # The constraint for pod affinity sees only pods that have a node. The filters judge it.
        hard = [each for each in problem.hard_constraints if not each.measure.at_least]
        scope = {group.id: range(len(index.nodes)) for group in groups}
        model = Formulation(Assignment(replace(problem, hard_constraints=hard)), scope, ())
        for group in groups:
            arriving = model.net[group.id]
            model.program.require({v: 1 for each in arriving.values() for v in each}, group.size)
            for key, most in self._most[_title(group.sample)].items():
                by_domain: dict[str | None, dict[int, float]] = defaultdict(dict)
                for node, terms in arriving.items():
                    by_domain[index.nodes[node].topology(key)] |= terms
                for domain, terms in by_domain.items():
                    model.program.require(terms, at_most=most if domain else 0)
        solution = model.program.minimise({}, 0, _BRANCHES, deadline)
        self.impossible = solution.lower_bound == math.inf
        if solution.values is None:
            return None
        unplaced = [iter(group.waiting) for group in index.groups]
        return {
            next(unplaced[group]).uid: index.nodes[node].name
            for (group, node), count in model.changes(solution.values).items()
            for _ in range(count)
        }


def _title(pod: Pod) -> str:
    return pod.controller.uid if pod.controller else ""


serve_old_names(__name__)
