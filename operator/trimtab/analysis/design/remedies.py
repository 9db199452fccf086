"""The smallest changes that end a conflict. Each is proved by finding a layout with it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import gcd

from msgspec import structs

from trimtab.analysis.design.inputs import MOST_NODES, fresh
from trimtab.model import names
from trimtab.model.cluster.objects import Node
from trimtab.model.results.design import Ceiling, Demand, DesignInput, Remedy, Runs, Survives
from trimtab.model.units import amount_text, amount_words
from trimtab.planning.problem.deadline import Deadline

Possible = Callable[[DesignInput, Sequence[Demand], Deadline], bool | None]
_Asked = tuple[DesignInput, Sequence[Demand]]
_MOST_TRIED, _MOST_GIVEN = 4, 3
_STEPS = {"cpu": 100, "memory": 128 * 2**20}
# No one try may take the time of all the others.
_SHARE_OF_TIME = 0.1


def remedies_for(
    inputs: DesignInput,
    demands: Sequence[Demand],
    conflict: Sequence[Demand],
    resource: str,
    possible: Possible,
    deadline: Deadline,
) -> list[Remedy]:
    """Those that let all `demands` be met, or else those that end this conflict."""
    for wanted in (demands, conflict)[: 1 + (len(conflict) < len(demands))]:
        search = _RemedySearch(inputs, wanted, possible, deadline)
        if found := sorted(search.remedies(conflict, resource), key=lambda each: each.share):
            return [replace(each, ends_all=wanted is demands) for each in found[:_MOST_GIVEN]]
    return []


class _RemedySearch:
    def __init__(
        self, inputs: DesignInput, demands: Sequence[Demand], possible: Possible, deadline: Deadline
    ) -> None:
        self._inputs, self._demands = inputs, demands
        self._possible, self._deadline = possible, deadline

    def remedies(self, conflict: Sequence[Demand], resource: str) -> Iterator[Remedy]:
        """The best of each kind."""
        ceilings = [each for each in conflict if isinstance(each, Ceiling)]
        survives = [each for each in conflict if isinstance(each, Survives)]
        runs = [each for each in conflict if isinstance(each, Runs)]
        runs.sort(key=lambda e: -e.replicas * self._inputs.workloads[e.workload][0].asks(resource))
        kinds = (
            map(self._more_nodes, self._shapes()),
            map(self._higher_ceiling, ceilings[:_MOST_TRIED]),
            map(self._fewer_survivors, survives[:_MOST_TRIED]),
            map(self._fewer_replicas, runs[:_MOST_TRIED]),
            (self._smaller_request(each, resource) for each in runs[:_MOST_TRIED]),
        )
        for kind in kinds:
            yield from sorted(filter(None, kind), key=lambda each: each.share)[:1]

    def _least(self, most: int, changed: Callable[[int], _Asked]) -> int | None:
        """The smallest step from 1 to `most` that works, found by doubling and then by halving."""

        def works(step: int) -> bool:
            with self._deadline.share(_SHARE_OF_TIME) as part:
                return not self._deadline.passed() and bool(self._possible(*changed(step), part))

        failed, step = 0, 1
        while most and not works(step := min(step, most)):
            if step == most or self._deadline.passed():
                return None
            failed, step = step, 2 * step
        return failed + 1 + bisect_left(range(failed + 1, step), True, key=works) if most else None

    def _shapes(self) -> list[Node]:
        """One node of each kind, the smallest and the largest first."""

        def kind(node: Node) -> object:
            labels = {k: v for k, v in node.labels.items() if k != names.HOSTNAME}
            return frozenset(node.allocatable.items()), frozenset(labels.items()), node.taints

        kinds = {kind(node): node for node in reversed(self._inputs.nodes)}
        by_size = sorted(
            kinds.values(), key=lambda node: (node.allocatable.get("cpu", 0), node.name)
        )
        return (by_size[:1] + by_size[:0:-1])[: 2 * _MOST_TRIED]

    def _more_nodes(self, model: Node) -> Remedy | None:
        nodes = self._inputs.nodes

        def changed(count: int) -> _Asked:
            added = (fresh(model, f"{model.name}+{number}") for number in range(count))
            return replace(self._inputs, nodes=[*nodes, *added]), self._demands

        pods = sum(each.replicas for each in self._demands if isinstance(each, Runs))
        if not (count := self._least(min(pods, MOST_NODES), changed)):
            return None
        sizes = (amount_words(r, n) for r in ("cpu", "memory") if (n := model.allocatable.get(r)))
        size = model.allocatable.get("cpu", 0) or 1
        total = sum(node.allocatable.get("cpu", 0) or 1 for node in nodes)
        text = f"Add {count:,} node{'s' * (count > 1)} like {model.name}"
        shape = ", ".join(sizes)
        return Remedy(text + f" ({shape})" * bool(shape), count * size / total)

    def _with(self, old: Demand, *new: Demand) -> list[Demand]:
        return [*(each for each in self._demands if each != old), *new]

    def _higher_ceiling(self, old: Ceiling) -> Remedy | None:
        def changed(points: int) -> _Asked:
            return self._inputs, self._with(old, replace(old, percent=old.percent + points))

        if not (points := self._least(100 - old.percent, changed)):
            return None
        text = f"Raise the ceiling on {old.resource} from {old.percent}% to {old.percent + points}%"
        return Remedy(text, points / old.percent)

    def _fewer_survivors(self, old: Survives) -> Remedy | None:
        def changed(fewer: int) -> _Asked:
            new = [replace(old, least=old.least - fewer)] * (fewer < old.least)
            return self._inputs, self._with(old, *new)

        if not (fewer := self._least(old.least, changed)):
            return None
        text = (
            f"Let {old.workload} keep {old.least - fewer:,} in a failure, in place of {old.least:,}"
        )
        return Remedy(text, fewer / old.least)

    def _fewer_replicas(self, old: Runs) -> Remedy | None:
        def changed(fewer: int) -> _Asked:
            pods = self._inputs.workloads[old.workload][:-fewer]
            inputs = replace(self._inputs, workloads={**self._inputs.workloads, old.workload: pods})
            return inputs, self._with(old, replace(old, replicas=len(pods)))

        if not (fewer := self._least(old.replicas - 1, changed)):
            return None
        text = f"Scale {old.workload} from {old.replicas:,} to {old.replicas - fewer:,}"
        return Remedy(text, fewer / old.replicas)

    def _smaller_request(self, runs: Runs, resource: str) -> Remedy | None:
        pods = self._inputs.workloads[runs.workload]
        if not (old := pods[0].requests.get(resource, 0)):
            return None
        step = max(gcd(old, _STEPS.get(resource, 1)), old // 1000)

        def changed(steps: int) -> _Asked:
            requests = {**pods[0].requests, resource: old - steps * step}
            smaller = [structs.replace(pod, requests=requests) for pod in pods]
            workloads = {**self._inputs.workloads, runs.workload: smaller}
            return replace(self._inputs, workloads=workloads), self._demands

        if not (steps := self._least(old // step - 1, changed)):
            return None
        sides = " to ".join(amount_text(resource, each) for each in (old, old - steps * step))
        return Remedy(
            f"Lower the {resource} request of {runs.workload} from {sides}", steps * step / old
        )
