"""Finds what a user has named, as kubectl would write it."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload
from trimtab.model.errors import InputError
from trimtab.model.suggestions import suggestion

Found = TypeVar("Found")
_SHORT = {"po": "pod", "no": "node", "deploy": "deployment", "sts": "statefulset"}
_SHORT |= {"rs": "replicaset", "ds": "daemonset", "rc": "replicationcontroller"}
_USUAL = ("pod", "node", "deployment", "statefulset")


def parts_of(text: str, namespace: str | None) -> tuple[str | None, str, str]:
    """Of KIND/NAME, or as plans write it, NAMESPACE/KIND/NAME. The kind is in lower case."""
    *scope, kind, name = parts = text.split("/") if "/" in text else ["", text]
    if not (kind and name) or len(parts) > 3:
        forms = "KIND/NAME or NAMESPACE/KIND/NAME"
        raise InputError(f"{text!r:.80} is not {forms}, as in deployment/web")
    kind = kind.lower().partition(".")[0]
    return scope[0] if scope else namespace, _SHORT.get(kind, kind.removesuffix("s")), name


def find(text: str, snapshot: Snapshot, namespace: str | None = None) -> Pod | Node | Workload:
    namespace, kind, name = parts_of(text, namespace)
    if kind == "node":
        return node_named(name, snapshot)
    if kind == "pod":
        pods = (*snapshot.pods, *snapshot.finished)
        return _one(kind, name, namespace, {(pod.namespace, pod.name): pod for pod in pods})
    workloads = all_workloads(snapshot)
    if kind not in (kinds := {*_USUAL, *_SHORT.values(), *(w.kind.lower() for w in workloads)}):
        raise InputError(f"there is no kind {kind!r:.60}{suggestion(kind, sorted(kinds))}")
    own = {(each.namespace, each.name): each for each in workloads if each.kind.lower() == kind}
    return _one(kind, name, namespace, own)


def node_named(name: str, snapshot: Snapshot) -> Node:
    if name not in snapshot.nodes:
        raise InputError(f"there is no node {name!r:.80}{suggestion(name, snapshot.nodes)}")
    return snapshot.nodes[name]


def all_workloads(snapshot: Snapshot) -> list[Workload]:
    """Also those that are scaled to zero."""
    pods: Iterable[Pod] = (*snapshot.pods, *snapshot.failed)
    found = {each.key: each for each in map(snapshot.workload_of, pods) if each}
    for owner in snapshot.owners.values():
        if (ref := owner.ref).kind in ("Deployment", "StatefulSet"):
            idle = Workload(owner.namespace, ref.kind, ref.name, (), (owner,), snapshot.now)
            found.setdefault(idle.key, idle)
    return list(found.values())


def _one(
    kind: str, name: str, namespace: str | None, known: Mapping[tuple[str, str], Found]
) -> Found:
    homes = sorted(where for where, each in known if each == name)
    if namespace in homes or (namespace is None and len(homes) == 1):
        return known[namespace or homes[0], name]
    if homes:
        listed = ", ".join(f"{where}/{kind}/{name}" for where in homes[:5])
        problem = f"namespace {namespace} has no {kind} {name}" if namespace else "it is ambiguous"
        raise InputError(f"{kind}/{name}: {problem}; there is {listed}")
    names = sorted({each for where, each in known if namespace in (None, where)})
    where = f" in namespace {namespace}" * bool(namespace)
    raise InputError(f"there is no {kind} {name!r:.80}{where}{suggestion(name, names)}")
