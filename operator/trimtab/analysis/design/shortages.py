"""Proofs by counting that some demands cannot be met, each with its cause in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trimtab.analysis.design.hosts import room_on
from trimtab.model import names
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.rules import NodeRules
from trimtab.model.results.design import Ceiling, Demand, DesignInput, Runs, Survives
from trimtab.model.units import amount_words
from trimtab.planning.constraints.types import Mask, Numbers
from trimtab.scheduling.nodes import node_objection


class Shortage(NamedTuple):
    cause: str
    demands: Sequence[Demand]
    """Those that it takes."""
    resource: str = ""


class Counting:
    def __init__(
        self, inputs: DesignInput, nodes: Sequence[Node], demands: Sequence[Demand]
    ) -> None:
        self._nodes, self._demands = nodes, demands
        self._runs = {
            each: inputs.workloads[each.workload][0] for each in demands if isinstance(each, Runs)
        }
        self._rooms = [room_on(node, inputs, demands) for node in nodes]
        resources = sorted({"pods"}.union(*(pod.requests for pod in self._runs.values())))
        self._room = {
            r: np.array([max(0, own[r]) for own in self._rooms], np.int64) for r in resources
        }
        self._admitting: dict[NodeRules, Mask] = {}

    def shortage(self) -> Shortage | None:
        return next(self._shortages(), None)

    def _shortages(self) -> Iterator[Shortage]:
        for node, room in zip(self._nodes, self._rooms, strict=True):
            for resource in -room:
                cause = (
                    f"the DaemonSets alone take more {resource} than {node.name} may have requested"
                )
                yield Shortage(cause, self._ceilings(resource), resource)
        for runs, pod in self._runs.items():
            yield from self._of_workload(runs, pod)
        pools = {mask.tobytes(): mask for mask in self._admitting.values()}
        for pool in (np.ones(len(self._nodes), bool), *pools.values()):
            confined = [r for r, pod in self._runs.items() if not (self._hosts(pod) & ~pool).any()]
            for resource in self._room:
                yield from self._of_pool(pool, confined, resource)

    def _hosts(self, pod: Pod) -> Mask:
        if (rules := pod.rules.node) not in self._admitting:
            self._admitting[rules] = np.array(
                [not node_objection(rules, n) for n in self._nodes], bool
            )
        return self._admitting[rules]

    def _ceilings(self, *resources: str) -> list[Demand]:
        return [e for e in self._demands if isinstance(e, Ceiling) and e.resource in resources]

    def _of_workload(self, runs: Runs, pod: Pod) -> Iterator[Shortage]:
        hosts, name = self._hosts(pod), runs.workload
        if not hosts.any():
            why = Counter(node_objection(pod.rules.node, node) for node in self._nodes).most_common(
                1
            )
            yield Shortage(f"no node admits {name}: {why[0][0]}", [runs])
        places = np.where(hosts, runs.replicas, 0)
        for resource, need in pod.footprint.items():
            room = self._room[resource] * hosts
            if need > (most := int(room.max())):
                cause = f"a pod of {name} wants {amount_words(resource, need)}, and a node has"
                cause += f" {amount_words(resource, most)} at most"
                yield Shortage(cause, [runs, *self._ceilings(resource)], resource)
            places = np.minimum(places, room // need) if need else places
        taken = [runs, *self._ceilings(*pod.footprint)]
        for key, most, rule, demands in self._limits(runs, pod):
            if (count := self._places_within(places, key, most)) < runs.replicas:
                domain = key.rpartition("/")[2].replace("hostname", "node")
                cause = f"{name} may have {most:,} in one {domain} {rule}, so only {count:,}"
                yield Shortage(
                    f"{cause} of its {runs.replicas:,} replicas have a place", taken + demands
                )

    def _limits(self, runs: Runs, pod: Pod) -> Iterator[tuple[str, int, str, list[Demand]]]:
        """Each is a topology key, the most in one of its domains, why, and the demand behind it."""
        for term in pod.rules.anti_affinity:
            own = term.selector and term.selector.matches(pod.labels)
            labelled = all(term.topology_key in node.labels for node in self._nodes)
            if own and labelled and pod.namespace in term.namespaces:
                yield term.topology_key, 1, "by its anti-affinity", []
        for each in self._demands:
            if isinstance(each, Survives) and each.workload == runs.workload:
                most = max(0, runs.replicas - each.least)
                yield each.key, most, f"for {each.least:,} to survive", [each]

    def _places_within(self, places: Numbers, key: str, most: int) -> int:
        if key == names.HOSTNAME:
            return int(np.minimum(places, most).sum())
        by_domain = Counter[str | None]()
        for node, count in zip(self._nodes, places.tolist(), strict=True):
            by_domain[node.topology(key)] += count
        return sum(min(count, most) for domain, count in by_domain.items() if domain)

    def _of_pool(self, pool: Mask, confined: Sequence[Runs], resource: str) -> Iterator[Shortage]:
        room, ceilings = self._room[resource][pool], self._ceilings(resource)
        where = (
            "" if pool.all() else f" on the {len(room):,} of {len(pool):,} nodes that admit them"
        )
        under = "".join(
            f" under the ceiling of {e.percent}%" for e in ceilings[:1] if isinstance(e, Ceiling)
        )
        need = {runs: self._runs[runs].asks(resource) for runs in confined}
        there, wanted, taken = sum(room.tolist()), 0, list[Demand]()
        for runs in sorted(confined, key=lambda runs: -need[runs] * runs.replicas):
            wanted += need[runs] * runs.replicas
            taken.append(runs)
            if wanted > there:
                total = sum(need[each] * each.replicas for each in confined)
                amounts = amount_words(resource, total), amount_words(resource, there).split()[0]
                cause = f"{amounts[0]} wanted, {amounts[1]} there{where}{under}"
                yield Shortage(cause, taken + ceilings, resource)
        pods, taken = 0, []
        for runs in sorted((each for each in confined if need[each]), key=lambda each: -need[each]):
            pods += runs.replicas
            taken.append(runs)
            if pods > (places := int((room // need[runs]).sum())):
                size = amount_words(resource, need[runs]) + " or more" * (len(taken) > 1)
                cause = f"{pods:,} pods want {size} each, and there is room for {places:,}"
                yield Shortage(cause + where + under, taken + ceilings, resource)
