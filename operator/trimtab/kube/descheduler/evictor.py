"""Which pods a strategy may touch: its own filters, and its evictor's settings."""

from dataclasses import dataclass, field, replace

from trimtab.kube.descheduler import selectors
from trimtab.kube.descheduler.fields import Effect, Field
from trimtab.model.selectors import Requirement

_CRITICAL_PRIORITY = 2_000_000_000
_CRITICAL_CLASSES = ("system-cluster-critical", "system-node-critical")
# By the name in podProtections: the older flag, and Trimtab's name.
_LIFTED = {
    "PodsWithLocalStorage": ("evictLocalStoragePods", "LocalStorage"),
    "SystemCriticalPods": ("evictSystemCriticalPods", "SystemCritical"),
    "DaemonSetPods": ("evictDaemonSetPods", None),
    "FailedBarePods": ("evictFailedBarePods", None),
}
_ADDED = {
    "PodsWithPVC": ("ignorePvcPods", "PersistentVolume"),
    "PodsWithoutPDB": ("ignorePodsWithoutPDB", "WithoutBudget"),
}
FLAGS = tuple(flag for flag, _ in (_LIFTED | _ADDED).values())


@dataclass(frozen=True)
class Reach:
    nodes: set[Requirement] = field(default_factory=set)
    namespaces: set[Requirement] = field(default_factory=set)
    pods: set[Requirement] = field(default_factory=set)
    allow: set[str] = field(default_factory=set)
    also: set[str] = field(default_factory=set)
    min_age: float | None = None
    priority: int | None = None
    priority_class: str = ""
    min_replicas: int = 0

    def within(self, args: Field) -> "Reach":
        """Narrowed by a strategy's own filters."""
        namespaces = selectors.from_namespaces(args["namespaces"])
        namespaces |= selectors.from_namespaces(args["evictableNamespaces"])
        pods = selectors.from_labels(args["labelSelector"])
        return replace(self, namespaces=self.namespaces | namespaces, pods=self.pods | pods)


def flagged(args: Field) -> Reach:
    """The flags, which v1alpha1 has at its top level."""
    allow, also = set[str](), set[str]()
    for table, chosen in ((_LIFTED, allow), (_ADDED, also)):
        for flag, name in table.values():
            if args[flag].flag():
                _choose(args[flag], name, chosen)
    return Reach(allow=allow, also=also)


def evictor(args: Field) -> Reach:
    reach, protections = flagged(args), args["podProtections"]
    if protections["defaultDisabled"].items() or protections["extraEnabled"].items():
        # Flags that protect are kept all the same, as they can only make for fewer evictions.
        reach.allow.clear()
        for flag, name in _LIFTED.values():
            if name:
                text = "it has no effect beside podProtections; see protect.allow"
                args[flag].settle(Effect.LEFT_OUT, text)
    for each in protections["defaultDisabled"].items():
        if isinstance(each.value, str) and each.value in _LIFTED:
            _choose(each, _LIFTED[each.text()][1], reach.allow)
    for each in protections["extraEnabled"].items():
        if each.value == "PodsWithResourceClaims":
            each.take()
            reach.also.add("ResourceClaim")
        elif isinstance(each.value, str) and each.value in _ADDED:
            reach.also.add(_ADDED[each.text()][1])
    text = "Trimtab protects the claims of all storage classes or of none"
    protections["config"]["PodsWithPVC"].settle(Effect.APPROXIMATE, text)
    threshold, fewest = args["priorityThreshold"], args["minReplicas"]
    reach = priority(threshold["value"], threshold["name"], reach)
    if args["noEvictionPolicy"].text() not in ("", "Mandatory"):
        text = "pods annotated prefer-no-eviction always stay"
        args["noEvictionPolicy"].remark(Effect.APPROXIMATE, text)
    nodes = set()
    if args["nodeFit"].flag():
        nodes = selectors.from_text(args["nodeSelector"])
        text = "it limited only where pods must fit; scope also limits the nodes that they leave"
        args["nodeSelector"].settle(Effect.APPROXIMATE, text)
    else:
        args["nodeSelector"].settle(Effect.LEFT_OUT, "it has no effect without nodeFit")
    return replace(
        reach,
        nodes=nodes,
        namespaces=selectors.from_labels(args["namespaceLabelSelector"]),
        pods=selectors.from_labels(args["labelSelector"]),
        min_age=args["minPodAge"].duration() if args["minPodAge"] else None,
        min_replicas=fewest.whole() if fewest else 0,
    )


def priority(value: Field, name: Field, reach: Reach) -> Reach:
    """Trimtab keeps system-critical pods anyway, so only a lower threshold needs a field."""
    least = value.whole(-(2**31)) if value else _CRITICAL_PRIORITY
    title = "" if name.text() in _CRITICAL_CLASSES else name.text()
    if "SystemCritical" in reach.allow:
        for each in [value] * (least < _CRITICAL_PRIORITY) + [name] * bool(title):
            each.remark(Effect.LEFT_OUT, "it has no effect where critical pods may be evicted")
        return reach
    if title:
        text = (
            "every pod stays while none has that class; protect.priorityThreshold takes its value"
        )
        name.remark(Effect.APPROXIMATE, text)
    lower = least if least < _CRITICAL_PRIORITY else None
    return replace(reach, priority=lower, priority_class=title)


def _choose(source: Field, name: str | None, chosen: set[str]) -> None:
    if name:
        chosen.add(name)
    else:
        source.remark(Effect.LEFT_OUT, "DaemonSet pods and pods with no controller always stay")
