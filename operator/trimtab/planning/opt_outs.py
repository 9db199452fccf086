"""The marks by which people, and other tools, ask that a pod be left alone."""

from collections.abc import Iterator

from trimtab.model import names
from trimtab.model.objects import Node, Pod
from trimtab.model.selectors import Labels
from trimtab.model.snapshot import Snapshot
from trimtab.model.units import seconds

_POD_MARKS = {
    names.DESCHEDULER_EVICT: ("false",),
    names.SAFE_TO_EVICT: ("false", "on-completion"),
    names.EVICTION_COST: ("2147483647",),
}


def opt_outs(pod: Pod, snapshot: Snapshot) -> Iterator[str]:
    node, namespace = snapshot.nodes.get(pod.node), snapshot.namespaces.get(pod.namespace)
    for title, holder in (("the pod", pod), ("its node", node), ("its namespace", namespace)):
        if holder and (_protects(holder.annotations) or _protects(holder.labels)):
            yield f"{title} is marked {names.PROTECT}"
    if node and _value(node.annotations, names.DO_NOT_DISRUPT) == "true":
        yield f"its node is marked {names.DO_NOT_DISRUPT}"
    if not pod.annotations:
        return
    if names.PREFER_NO_EVICTION in pod.annotations:
        yield f"the pod is marked {names.PREFER_NO_EVICTION}"
    for key, values in _POD_MARKS.items():
        if (value := _value(pod.annotations, key)) in values:
            yield f"the pod is marked {key}: {value}"
    if _not_to_be_disrupted(pod, snapshot.now):
        yield f"the pod is marked {names.DO_NOT_DISRUPT}"


def has_marks(node: Node) -> bool:
    return bool(node.annotations) or names.PROTECT in node.labels


def guarded_local_volumes(pod: Pod) -> list[str]:
    """Its local volumes, less those that it declares disposable."""
    if not pod.local_volumes or _value(pod.annotations, names.SAFE_TO_EVICT) == "true":
        return []
    listed = pod.annotations.get(names.SAFE_LOCAL_VOLUMES, "").split(",")
    return [name for name in pod.local_volumes if name not in map(str.strip, listed)]


def _value(marks: Labels, key: str) -> str:
    return marks.get(key, "").strip().lower()


def _protects(marks: Labels) -> bool:
    # Whoever wrote "yes" or "True" meant it too.
    return names.PROTECT in marks and _value(marks, names.PROTECT) != "false"


def _not_to_be_disrupted(pod: Pod, now: float) -> bool:
    value = _value(pod.annotations, names.DO_NOT_DISRUPT)
    if value in ("", "false"):
        return False
    try:
        return now < pod.started + seconds(value)
    except ValueError:
        return True
