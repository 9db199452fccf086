"""What each of the ten strategies asks for, in the terms of Trimtab's goals."""

import math
import re
from collections.abc import Callable, Container
from dataclasses import replace

from trimtab.kube.descheduler import retiring
from trimtab.kube.descheduler.fields import Effect, Field
from trimtab.kube.descheduler.wishes import InexpressibleError, Settings, Wish
from trimtab.model.cluster.use import MEASURABLE
from trimtab.model.crd.forms import has_form
from trimtab.model.suggestions import suggestion

TAINTS, ANTI_AFFINITY = "taints", "pod anti-affinity"
AFFINITY = "required node affinity"
HARD, SOFT = "DoNotSchedule", "ScheduleAnyway"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SIDES = ("thresholds", "targetThresholds")
_BALANCING = {
    "RemoveDuplicates",
    "LowNodeUtilization",
    "HighNodeUtilization",
    "RemovePodsViolatingTopologySpreadConstraint",
}
_PLAIN_USE = {
    "cpu": re.compile("node_cpu_seconds_total|container_cpu_usage|cpu_utili[sz]ation"),
    "memory": re.compile("node_memory_Mem|container_memory_|memory_utili[sz]ation"),
}
_NEVER_MOVED = {"Job", "CronJob", "DaemonSet", "Node"}


def extension_point(strategy: str) -> str:
    return "balance" if strategy in _BALANCING else "deschedule"


def _duplicates(args: Field) -> Wish:
    _refuse_owner_kinds(args)
    return Wish("spread", {"byNode": True})


def _topology(args: Field) -> Wish:
    kinds = _choices(args["constraints"], (HARD, SOFT)) or [HARD]
    args["topologyBalanceNodeFit"].flag()
    return Wish("spread", covers=(*kinds, *[SOFT] * args["includeSoftConstraints"].flag()))


def _anti_affinity(args: Field) -> Wish:
    return Wish("repair", covers=(ANTI_AFFINITY,))


def _affinity(args: Field) -> Wish:
    if not (kinds := _choices(args["nodeAffinityType"], (_REQUIRED, _PREFERRED))):
        raise InexpressibleError("it names no nodeAffinityType, and so evicts nothing")
    return Wish("repair", {"preferred": _PREFERRED in kinds}, (AFFINITY,) * (_REQUIRED in kinds))


def _taints(args: Field) -> Wish:
    _refuse(args, "includedTaints")
    if args["includePreferNoSchedule"].flag():
        text = "repair moves no pod for a PreferNoSchedule taint"
        args["includePreferNoSchedule"].remark(Effect.LEFT_OUT, text)
    keys = []
    for taint in args["excludedTaints"].items():
        key, has_value, _ = taint.text().partition("=")
        if not has_form(key, "label key"):
            raise taint.error(f"{key!r:.60} is not the key of a taint")
        if has_value:
            taint.remark(Effect.APPROXIMATE, "repair.ignoreTaints ignores the key with any value")
        keys.append(key)
    return Wish("repair", {"ignoreTaints": keys}, (TAINTS,))


def _low_utilization(args: Field) -> Wish:
    wish, limit = _balance(args), args["evictionLimits"]["node"]
    if limit:
        limit.remark(Effect.APPROXIMATE, "limits.maxEvictionsPerNode holds for all goals")
    return replace(wish, most_per_node=limit.whole() if limit else None)


def _balance(args: Field) -> Wish:
    measured, deviates = args["metricsUtilization"], args["useDeviationThresholds"].flag()
    source = measured["source"].text() or "KubernetesMetrics" * measured["metricsServer"].flag()
    measured["metricsServer"].flag()
    if source and deviates:
        raise InexpressibleError("balance holds measured use to a ceiling, and not to a mean")
    unjudged = _unjudged(args) if deviates else set()
    low, high = (_percentages(args[side], unjudged) for side in _SIDES)
    if unjudged and not high:
        raise InexpressibleError("every deviation is 0, which balance cannot hold nodes to")
    if not high:
        raise args["targetThresholds"].error("must name a resource, as in {cpu: 70}")
    settings = _by_use(measured, source, high) if source else {"maxUtilization": high}
    _number_of_nodes(args)
    if deviates:
        args["thresholds"].remark(
            Effect.WIDER,
            "balance.maxDeviation is the larger of the two thresholds, and acts when a node is "
            "too far from the mean on either side, not only when there is one on each",
        )
        wider = {name: max(share, low.get(name, 0)) for name, share in high.items()}
        return Wish("balance", {"maxDeviation": wider})
    text = "balance relieves a node above targetThresholds even if no node is below these"
    args["thresholds"].remark(Effect.WIDER, text)
    if not source:
        measured["prometheus"].settle(Effect.LEFT_OUT, "it has no effect without a source")
    return Wish("balance", settings)


def _by_use(measured: Field, source: str, high: dict[str, int]) -> Settings:
    query = measured["prometheus"]["query"]
    if source == "Prometheus":
        about = [name for name, series in _PLAIN_USE.items() if series.search(query.text())]
        if len(about) != 1 or list(high) != ["MetricResource"]:
            raise InexpressibleError(
                "Trimtab runs no query of yours, and this one is not plainly CPU or memory use; "
                "write balance.maxUsage for it"
            )
        query.remark(Effect.WIDER, f"Trimtab runs its own query, for the pods' {about[0]} use")
        high = {about[0]: high["MetricResource"]}
    elif source == "KubernetesMetrics":
        query.settle(Effect.LEFT_OUT, "it has no effect with this source")
    else:
        raise measured["source"].error("must be KubernetesMetrics or Prometheus")
    text = "balance.maxUsage goes by days of use, not by the last minute; it waits for minHistory"
    measured.remark(Effect.APPROXIMATE, text)
    by_use = {name: share for name, share in high.items() if name in MEASURABLE}
    sides = {"maxUtilization": {n: high[n] for n in high if n not in by_use}, "maxUsage": by_use}
    return {name: shares for name, shares in sides.items() if shares}


def _unjudged(args: Field) -> set[str]:
    """Some releases ignore a resource with a deviation of 0, which would round to the strictest."""
    low, high = (args[side].entries() for side in _SIDES)
    names = [name for name in high if name in low and low[name].value == high[name].value == 0]
    for name in names:
        for side in (low, high):
            side[name].percent()
            side[name].remark(Effect.LEFT_OUT, "balance does not judge a deviation of 0")
    return set(names)


def _high_utilization(args: Field) -> Wish:
    _refuse(args, "evictionModes")
    _percentages(args["thresholds"])
    _number_of_nodes(args)
    text = "pack empties any node whose pods fit elsewhere, not only those below these"
    args["thresholds"].remark(Effect.WIDER, text)
    return Wish("pack")


def _refuse(args: Field, *filters: str) -> None:
    for name in filters:
        if args[name].take():
            raise InexpressibleError(f"Trimtab has no filter like {name}, so it would evict more")


def _refuse_owner_kinds(args: Field) -> None:
    if kinds := set(args["excludeOwnerKinds"].texts()) - _NEVER_MOVED:
        listed = ", ".join(sorted(kinds))
        raise InexpressibleError(f"Trimtab cannot spare the excludeOwnerKinds {listed:.100}")


def _number_of_nodes(args: Field) -> None:
    if args["numberOfNodes"] and args["numberOfNodes"].whole():
        text = "Trimtab does not wait for a number of underused nodes"
        args["numberOfNodes"].remark(Effect.WIDER, text)


def _choices(listed: Field, known: tuple[str, ...]) -> list[str]:
    for each in listed.items():
        if each.text() not in known:
            raise each.error(f"cannot be {each.value!r:.60}{suggestion(each.value, known)}")
    return listed.texts()


def _percentages(thresholds: Field, without: Container[str] = ()) -> dict[str, int]:
    found = {}
    for name, each in thresholds.entries().items():
        if not has_form(name, "resource name"):
            raise each.error("is not a resource such as cpu, memory or nvidia.com/gpu")
        if each and name not in without:
            found[name] = max(1, math.ceil(each.percent()))
            if found[name] != each.value:
                each.remark(Effect.APPROXIMATE, "rounded up to a whole percentage of at least 1")
    return found


# With each, the section of v1alpha1's params that holds its own arguments.
STRATEGIES: dict[str, tuple[Callable[[Field], Wish], str | None]] = {
    "RemoveDuplicates": (_duplicates, "removeDuplicates"),
    "LowNodeUtilization": (_low_utilization, "nodeResourceUtilizationThresholds"),
    "HighNodeUtilization": (_high_utilization, "nodeResourceUtilizationThresholds"),
    "RemovePodsViolatingInterPodAntiAffinity": (_anti_affinity, None),
    "RemovePodsViolatingNodeAffinity": (_affinity, None),
    "RemovePodsViolatingNodeTaints": (_taints, None),
    "RemovePodsViolatingTopologySpreadConstraint": (_topology, None),
    "RemovePodsHavingTooManyRestarts": (retiring.restarts, "podsHavingTooManyRestarts"),
    "PodLifeTime": (retiring.lifetime, "podLifeTime"),
    "RemoveFailedPods": (retiring.failed, "failedPods"),
}
