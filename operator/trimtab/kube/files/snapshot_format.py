"""What `trimtab snapshot` writes: a List of trimmed objects, after one that says when and how."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from trimtab.kube.decode import schema
from trimtab.kube.decode.containers import conceal, is_idle
from trimtab.kube.decode.kinds import CUSTOM_OWNERS, FOR_SIZING, KINDS, Kind
from trimtab.model import known, names
from trimtab.model.cluster.objects import ClusterObject
from trimtab.model.cluster.record import Record
from trimtab.model.cluster.use import MeasuredUse
from trimtab.model.crd.policy import API_VERSION

KIND = "Snapshot"
FORMAT_VERSION = 1
REVISION = 3
"""It rises when planning comes to read more of the objects."""

Item = dict[str, Any]
_NAMESPACED = (schema.Pod, schema.Owner, schema.Rollout, schema.Budget, schema.Claim)
_ANNOTATIONS = {*names.ANNOTATIONS, *known.DEFAULT_CLASS_ANNOTATIONS}


class SnapshotHeader(msgspec.Struct, rename="camel", omit_defaults=True):
    version: int
    taken_at: datetime
    listed: tuple[str, ...] = ()
    """The kinds of which it holds all there were."""
    unreadable: tuple[str, ...] = ()
    record: Record | None = None
    policy: Item | None = None
    revision: int = 0
    use: MeasuredUse | None = None


def header_at(now: float) -> SnapshotHeader:
    """For a dump that has none."""
    return SnapshotHeader(FORMAT_VERSION, datetime.fromtimestamp(now, UTC), revision=REVISION)


def trimmed(kind: Kind, decoded: Any) -> Item:
    """The decoder has dropped every field that planning does not read."""
    item: Item = msgspec.to_builtins(decoded, enc_hook=msgspec.json.decode)
    if kind.shape is schema.Rule:  # Its spec may be anything, and holds no pod.
        meta = decoded.metadata
        item["metadata"] = {"name": meta.name, "namespace": meta.namespace or "default"}
        return {"apiVersion": API_VERSION, "kind": kind.name, **item}
    idle = kind.shape is schema.Pod and is_idle(decoded.spec)
    template = item.get("spec", {}).get("template", {})
    for part in (item, template):
        metadata, spec = part.get("metadata", {}), part.get("spec", {})
        kept = {k: v for k, v in metadata.pop("annotations", {}).items() if k in _ANNOTATIONS}
        metadata.update({"annotations": kept} if kept else {})
        # Of a Secret's or a ConfigMap's volume only the name is left.
        if volumes := [each for each in spec.pop("volumes", ()) if each.keys() - {"name"}]:
            spec["volumes"] = volumes
        for container in (*spec.get("containers", ()), *(spec.get("initContainers") or ())):
            conceal(container, part is item and _has_custom_owner(metadata), idle)
    if kind.shape in _NAMESPACED or kind in FOR_SIZING:
        item["metadata"].setdefault("namespace", "default")
    version = f"{kind.group}/{(*kind.custom_versions, 'v1')[0]}".lstrip("/")
    return {"apiVersion": version, "kind": kind.name, **item}


def _has_custom_owner(metadata: Item) -> bool:
    refs = metadata.get("ownerReferences") or ()
    return any("." in ref.get("apiVersion", "") for ref in refs if ref.get("controller"))


def objects_of(items: list[Item]) -> Iterator[ClusterObject]:
    """Without those that only some goals need."""
    kinds = {(kind.group, kind.name): kind for kind in (*KINDS, *CUSTOM_OWNERS)}
    for item in items:
        if kind := kinds.get((item["apiVersion"].rpartition("/")[0], item["kind"])):
            yield kind.read(msgspec.json.encode(item))


def lines_of(header: SnapshotHeader, items: list[Item]) -> Iterator[bytes]:
    """One object a line, so that grep and diff are of use."""
    head = {"apiVersion": API_VERSION, "kind": KIND, **msgspec.to_builtins(header)}
    yield b'{"apiVersion": "v1", "kind": "List", "items": [\n' + msgspec.json.encode(head)
    for item in items:
        yield b",\n" + msgspec.json.encode(item)
    yield b"\n]}\n"
