"""Snapshots from the output of `kubectl get -o yaml|json`."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, filterfalse
from pathlib import Path
from typing import Literal

import msgspec
import structlog

from trimtab.kube import captures, convert, kinds, wire
from trimtab.kube.documents import (
    MIB,
    display_name,
    is_json,
    json_documents,
    read_text,
    starts_as_json,
    yaml_documents,
)
from trimtab.kube.kinds import KINDS, Kind
from trimtab.model.errors import InputError
from trimtab.model.objects import ClusterObject
from trimtab.model.policy import GROUP
from trimtab.model.snapshot import Snapshot

LARGEST_JSON = 2048 * MIB
LARGEST_YAML = 256 * MIB
SLOW_YAML = 4 * MIB
SUFFIXES = (".json", ".yaml", ".yml")
COMMAND = f"kubectl get {','.join(kind.plural for kind in KINDS)} -A -o json"
_is_namespace_name = lru_cache(re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?").fullmatch)
_BY_NAME = {(kind.group, kind.name): kind for kind in (*KINDS, *kinds.FOR_SOME_GOALS)}

log = structlog.get_logger()


class _Identity(msgspec.Struct):
    name: str = ""
    namespace: str | None = None
    more_pages: str | None = msgspec.field(default=None, name="continue")


class _Head(msgspec.Struct, rename="camel"):
    kind: str = ""
    api_version: str = ""
    metadata: _Identity | None = None
    items: list[msgspec.Raw] | dict[str, msgspec.Raw] | str | float | bool | None = None
    """A list in a List, and anything in other kinds."""


class _Versioned(msgspec.Struct):
    version: int


class _NamedPod(wire.Pod, kw_only=True):
    kind: Literal["Pod"]
    api_version: Literal["v1"]


_HEADS, _PODS = msgspec.json.Decoder(_Head), msgspec.json.Decoder(_NamedPod)


def read_snapshot(sources: Sequence[str], now: float) -> Snapshot:
    return Dump(sources).snapshot(now)


def _gaps(snapshot: Snapshot, seen: Collection[Kind]) -> Iterator[str]:
    if lacking := [kind.plural for kind in _needed(snapshot) if kind not in seen]:
        stay = ", and leaving pods whose volumes are unknown" * any(p.claims for p in snapshot.pods)
        yield f"the dump has no {', '.join(lacking)}: planning as if the cluster had none{stay}"
    if unknown := sorted({pod.node for pod in snapshot.pods if pod.node} - snapshot.nodes.keys()):
        yield f"pods on nodes that the dump lacks, such as {unknown[0]}, do not count"


def _files(source: str) -> list[str]:
    if source == "-" or not Path(source).is_dir():
        return [source]
    found = sorted(
        str(path)
        for path in Path(source).rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(source).parts)
    )
    if not found:
        raise InputError(f"{source} holds no {', '.join(SUFFIXES)} file")
    return found


def _needed(snapshot: Snapshot) -> Iterator[Kind]:
    yield from (kinds.PODS, kinds.NAMESPACES, kinds.BUDGETS)
    refs = [pod.controller for pod in snapshot.pods]
    refs += [owner.controller for owner in snapshot.owners.values()]
    referenced = {(ref.group, ref.kind) for ref in refs if ref}
    yield from (kind for kind in kinds.OWNERS if (kind.group, kind.name) in referenced)
    if any(pod.claims for pod in snapshot.pods):
        yield from (kinds.CLAIMS, kinds.VOLUMES)
    if any(volume.disk for volume in snapshot.volumes.values()):
        yield kinds.CSI_NODES


class Dump:
    """Reads files, folders and `-`. Kinds that rebalancing does not need are passed over."""

    def __init__(
        self,
        sources: Sequence[str],
        trimming: bool = False,
        more_kinds: Collection[Kind] = (),
        kindless: Callable[[msgspec.Raw, str], None] | None = None,
    ) -> None:
        """`kindless` gets each document that is no Kubernetes object, and the file's name."""
        self._objects: dict[tuple[str, str], dict[tuple[str, str], ClusterObject]] = defaultdict(
            dict
        )
        """By group and kind, then namespace and name."""
        self._kinds = _BY_NAME | {(kind.group, kind.name): kind for kind in more_kinds}
        self._trimming, self._kindless = trimming, kindless
        self._seen: set[Kind] = set()
        self._kinds_named: set[str] = set()
        self._misspelt: set[str] = set()
        self._name = ""
        self.cover: captures.Cover | None = None
        self.trimmed: list[captures.Item] = []
        with kinds.collector_paused():
            for path in dict.fromkeys(file for source in sources for file in _files(source)):
                self._read(path)

    @property
    def objects(self) -> Iterator[ClusterObject]:
        return chain.from_iterable(map(dict.values, self._objects.values()))

    def snapshot(self, now: float) -> Snapshot:
        """As of `now`, unless it says when it was taken."""
        listed = [kind for kind in KINDS if self.cover and kind.name in self.cover.listed]
        owners = [(kind.group, kind.name) for kind in listed if kind in kinds.OWNERS]
        with kinds.collector_paused():
            taken = self.cover.taken_at.timestamp() if self.cover else now
            snapshot = Snapshot.of(self.objects, taken, owners)
        if not snapshot.nodes:
            kinds_read = ", ".join(sorted(self._kinds_named)[:10]) or "none"
            raise InputError(
                f"the dump has no Node (its kinds: {kinds_read}); make one with: {COMMAND}"
            )
        if gaps := list(_gaps(snapshot, {*self._seen, *listed})):
            log.warning(f"{'; '.join(gaps)}. For a full dump: {COMMAND}")
        return snapshot

    def _take_cover(self, raw: msgspec.Raw) -> None:
        if msgspec.json.decode(raw, type=_Versioned).version > captures.FORMAT_VERSION:
            raise InputError(f"{self._name} is a snapshot from a newer Trimtab")
        if self.cover:
            raise InputError(f"{self._name} is a second snapshot; give only one")
        self.cover = msgspec.json.decode(raw, type=captures.Cover)

    def _read(self, source: str) -> None:
        self._name = display_name(source)
        text = read_text(source, LARGEST_JSON)
        try:
            if head := _sole_head(text):
                self._add(msgspec.Raw(), _Head(), head)
                return
            documents = self._documents(text)
            if not documents:
                raise InputError(f"{self._name} is empty")
            for document in documents:
                for item in _items(document) if _is_array(document) else [document]:
                    self._add(item, _Head())
        except (msgspec.MsgspecError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(
                f"{self._name} does not hold Kubernetes objects ({error}); make it with: {COMMAND}"
            ) from None

    def _documents(self, text: str) -> list[msgspec.Raw]:
        if is_json(text):
            return json_documents(text, self._name)
        if len(text) > LARGEST_YAML:
            raise InputError(f"{self._name} is over {LARGEST_YAML // MIB} MiB of YAML; use -o json")
        if len(text) > SLOW_YAML:
            log.warning(
                f"{self._name} is large, and YAML takes seconds per thousand pods; use -o json"
            )
        return [msgspec.Raw(msgspec.json.encode(each)) for each in yaml_documents(text, self._name)]

    def _add(self, raw: msgspec.Raw, enclosing: _Head, head: _Head | None = None) -> None:
        head = head or _HEADS.decode(raw)
        meta = head.metadata or _Identity()
        # Items of a list that came straight from the API say neither kind nor version.
        name = head.kind or enclosing.kind.removesuffix("List")
        group = (head.api_version or enclosing.api_version).rpartition("/")[0]
        if not name and self._kindless:
            self._kindless(raw, self._name)
            return
        if (name, group) == (captures.KIND, GROUP):
            self._take_cover(raw)
            return
        if not name:
            raise InputError(f"{self._name} holds an object with no kind. Was the file cut short?")
        self._kinds_named.add(name)
        kind = self._kinds.get((group, name.removesuffix("List")))
        if kind:
            self._seen.add(kind)
        if name == "List" or (kind and name != kind.name):
            if meta.more_pages:
                raise InputError(f"{self._name} holds only one page of a longer list")
            self._add_items(head)
        elif kind:
            self._keep(kind, meta, raw)
        elif not (head.api_version or enclosing.api_version):
            raise InputError(f"{self._name} holds a {name} with no apiVersion")
        elif "." not in group and name not in self._misspelt:  # Any custom group has a dot.
            for known in (each for each in self._kinds.values() if each.name == name):
                self._misspelt.add(name)
                text = f"its group is {group!r:.60}, not {known.group!r}"
                log.warning(f"{self._name}: a {name} is passed over: {text}")

    def _add_items(self, head: _Head) -> None:
        if not isinstance(head.items, list | None):
            raise InputError(f"{self._name} holds a {head.kind} whose items are no list")
        items = head.items or ()
        for item in items if self._trimming else filterfalse(self._took_as_pod, items):
            self._add(item, head)

    def _took_as_pod(self, raw: msgspec.Raw) -> bool:
        """Most items are sound pods, and those need only one pass."""
        try:
            pod = convert.pod(_PODS.decode(raw))
        except ValueError:
            return False
        pods = self._objects["", "Pod"]
        sound = pod.name and _is_namespace_name(pod.namespace) and 0 < len(pods) < kinds.PODS.most
        return bool(sound) and pods.setdefault((pod.namespace, pod.name), pod) is pod

    def _keep(self, kind: Kind, meta: _Identity, raw: msgspec.Raw) -> None:
        if not meta.name:
            raise InputError(f"{self._name} holds a {kind.name} with no metadata.name")
        title = f"{kind.name} {meta.namespace + '/' if meta.namespace else ''}{meta.name}"
        if meta.namespace and not _is_namespace_name(meta.namespace):
            raise InputError(f"{self._name}: {title}: {meta.namespace!r} cannot name a namespace")
        try:
            item = kind.read(raw)
        except ValueError as error:
            raise InputError(f"{self._name}: {title}: {error}") from None
        known = self._objects[kind.group, kind.name]
        if self._trimming and (meta.namespace or "default", meta.name) not in known:
            self.trimmed.append(captures.trimmed(kind, kind.decode(raw)))
        if known.setdefault((meta.namespace or "default", meta.name), item) != item:
            raise InputError(f"{self._name}: {title} appears twice, and the copies differ")
        kind.check_count(len(known), "the dump")


def _sole_head(text: str) -> _Head | None:
    """The usual dump, one List in JSON, needs only one pass to find its items."""
    with suppress(msgspec.DecodeError, RecursionError):
        if starts_as_json(text) and (head := _HEADS.decode(text)).kind == "List":
            return head
    return None


def _is_array(raw: msgspec.Raw) -> bool:
    return memoryview(raw)[0] == ord("[")


def _items(raw: msgspec.Raw) -> list[msgspec.Raw]:
    items: list[msgspec.Raw] | None = msgspec.json.decode(raw, type=list[msgspec.Raw] | None)
    return items or []
