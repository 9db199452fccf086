"""Snapshots from the output of kubectl, and of the tools that collect a cluster's objects."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from mmap import mmap
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from trimtab.kube.decode import convert, kinds, schema
from trimtab.kube.decode.kinds import KINDS, Kind
from trimtab.kube.files import cluster_info, copies, snapshot_format
from trimtab.kube.files.documents import (
    MIB,
    check_decoded,
    display_name,
    is_json,
    json_documents,
    page_out,
    read_bytes,
    text_of,
    yaml_documents,
)
from trimtab.kube.files.folders import Found, PassedOver, files_in, is_object
from trimtab.kube.files.misplaced import Content, misplaced, misplaced_kinds
from trimtab.logs import log
from trimtab.model.cluster.objects import ClusterObject
from trimtab.model.cluster.record import Record
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import GROUP, KIND, PLURAL
from trimtab.model.errors import InputError
from trimtab.model.suggestions import suggestion

LARGEST_JSON = 2048 * MIB
LARGEST_YAML = 256 * MIB
SLOW_YAML = 4 * MIB
COMMAND = f"kubectl get {','.join(kind.plural for kind in KINDS)} -A -o json"
_is_namespace_name = lru_cache(re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?").fullmatch)
_ITEMS_IN_MEMORY = 10_000
_CUT_SHORT = "Was the file cut short?"
_DISCOVERY = ("APIResourceList", "APIGroupList", "APIVersions")
_BY_NAME = {(kind.group, kind.name): kind for kind in (*KINDS, *kinds.FOR_SOME_GOALS)}
_Key = tuple[str, str]


class _Identity(msgspec.Struct):
    name: str = ""
    namespace: str | None = None
    more_pages: str | None = msgspec.field(default=None, name="continue")


class _Head(msgspec.Struct, rename="camel"):
    kind: str = ""
    api_version: str = ""
    metadata: _Identity | None = None
    items: list[msgspec.Raw] | dict[str, msgspec.Raw] | str | float | bool | UnsetType | None = (
        UNSET
    )
    """A list in a List, and anything in other kinds."""


class _Versioned(msgspec.Struct):
    version: int


class _NamedPod(schema.Pod, kw_only=True):
    kind: Literal["Pod"]
    api_version: Literal["v1"]


_HEADS, _PODS = msgspec.json.Decoder(_Head), msgspec.json.Decoder(_NamedPod)


def read_snapshot(sources: Sequence[str], now: float) -> Snapshot:
    return Dump(sources).snapshot(now)


def _gaps(snapshot: Snapshot, seen: Collection[Kind]) -> Iterator[str]:
    if lacking := [kind.plural for kind in _needed(snapshot) if kind not in seen]:
        stay = ", and leaving pods whose volumes are unknown" * any(p.claims for p in snapshot.pods)
        yield f"the dump has no {', '.join(lacking)}: planning as if the cluster had none{stay}"
    if lacking := [kind.plural for kind in _needed_for_claims(snapshot) if kind not in seen]:
        yield (
            f"the dump has no {', '.join(lacking)}, so pods with device claims or ephemeral "
            "volumes may stay; add those kinds to the command"
        )
    if unknown := sorted({pod.node for pod in snapshot.pods if pod.node} - snapshot.nodes.keys()):
        yield f"pods on nodes that the dump lacks, such as {unknown[0]}, do not count"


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


def _needed_for_claims(snapshot: Snapshot) -> Iterator[Kind]:
    pods = snapshot.pods if snapshot.counting else ()
    if any(claim.template for pod in pods for claim in pod.rules.device_claims):
        yield from kinds.DEVICES
    if any(pod.ephemeral for pod in pods):
        yield kinds.STORAGE_CLASSES
        yield from [kinds.CSI_DRIVERS] * any(volume.disk for volume in snapshot.volumes.values())


class Dump:
    """Reads files, folders and `-`. Kinds that rebalancing does not need are passed over."""

    def __init__(
        self,
        sources: Sequence[str],
        trimming: bool = False,
        more_kinds: Collection[Kind] = (),
        kindless: Callable[[msgspec.Raw, str], None] | None = None,
        whole: Collection[Kind] = (),
    ) -> None:
        """`kindless` gets each document that is no Kubernetes object, and the file's name.

        Objects of the `whole` kinds are also kept as they were written.
        """
        self._objects: dict[_Key, dict[_Key, ClusterObject]] = defaultdict(dict)
        """By group and kind, then namespace and name."""
        self._raws: dict[_Key, dict[_Key, msgspec.Raw]] = defaultdict(dict)
        """What each was read from, should another copy of it come."""
        self._kinds = _BY_NAME | {(kind.group, kind.name): kind for kind in more_kinds}
        self._kind_names = {KIND, *(kind.name for kind in self._kinds.values())}
        self._kindless = kindless
        self._passed_over = PassedOver()
        self._seen: set[Kind] = set()
        self._kinds_named: set[str] = set()
        self._misspelt: set[str] = set()
        self._unreadable: list[str] = []
        self._name = ""
        self._data: bytes | mmap = b""
        self.header: snapshot_format.SnapshotHeader | None = None
        self.policies: list[bytes] = []
        self.trimmed: list[snapshot_format.Item] = []
        with kinds.collector_paused():
            files = self._files(sources)
            self._is_one_file = len(files) == 1
            for path, found in files.items():
                self._read(path, found)
            for key, raws in self._raws.items() if trimming else ():
                kind = self._kinds[key]
                decoded = map(kind.decode, raws.values())
                self.trimmed += (snapshot_format.trimmed(kind, each) for each in decoded)
        self.written = {
            (kind.name, *key): bytes(raw)
            for kind in whole
            for key, raw in self._raws[kind.group, kind.name].items()
        }
        """By kind, namespace and name."""
        self._raws.clear()  # They hold on to the text of their files.
        self._data = b""
        if warning := self._passed_over.warning():
            log.warning(warning)

    @property
    def objects(self) -> Iterator[ClusterObject]:
        return chain.from_iterable(map(dict.values, self._objects.values()))

    def header_at(self, now: float) -> snapshot_format.SnapshotHeader:
        """As of `now`, unless it says when it was taken."""
        header = self.header or snapshot_format.header_at(now)
        return msgspec.structs.replace(header, unreadable=(*header.unreadable, *self._unreadable))

    def snapshot(self, now: float) -> Snapshot:
        header = self.header_at(now)
        listed = [kind for kind in (*KINDS, *kinds.FOR_CLAIMS) if kind.name in header.listed]
        listed += (kind for kind in kinds.FOR_CLAIMS if kind.name in header.unreadable)
        owners = [(kind.group, kind.name) for kind in listed if kind in kinds.OWNERS]
        with kinds.collector_paused():
            snapshot = replace(
                Snapshot.of(self.objects, header.taken_at.timestamp(), owners, header.unreadable),
                record=header.record or Record(),
                unreadable=header.unreadable,
                own_policy=header.policy,
                installed_policies=tuple(self.policies),
                use=header.use,
                lacks_autoscalers=kinds.HPAS not in self._seen
                and kinds.HPAS.name not in header.listed,
            )
        if not snapshot.nodes:
            if self._is_one_file and (other := misplaced_kinds(self._kinds_named, self._name)):
                raise InputError(f"the dump has no Node: {other}")
            kinds_read = ", ".join(sorted(self._kinds_named)[:10]) or "none"
            raise InputError(
                f"the dump has no Node (its kinds: {kinds_read}); make one with: {COMMAND}"
            )
        if gaps := list(_gaps(snapshot, {*self._seen, *listed})):
            log.warning(f"{'; '.join(gaps)}. For a full dump: {COMMAND}")
        return snapshot

    def _take_header(self, raw: msgspec.Raw) -> None:
        if msgspec.json.decode(raw, type=_Versioned).version > snapshot_format.FORMAT_VERSION:
            raise InputError(f"{self._name} is a snapshot from a newer Trimtab")
        if self.header:
            raise InputError(f"{self._name} is a second snapshot; give only one")
        self.header = msgspec.json.decode(raw, type=snapshot_format.SnapshotHeader)
        # What revisions 1 and 2 lack only keeps pods in place.
        if self.header.revision < 1:
            log.warning(
                f"{self._name} is from an earlier Trimtab, which left out hostPath volumes, "
                "restart policies and more, so the plan may move pods that must stay; take it again"
            )

    def _files(self, sources: Sequence[str]) -> dict[str, Found | None]:
        """With None for each that the user named."""
        plurals = {PLURAL, *(kind.plural for kind in self._kinds.values())}
        files: dict[str, Found | None] = {}
        for source in sources:
            if source == "-" or not os.path.isdir(source):  # noqa: PTH112 (Path's may raise)
                files[source] = None
                continue
            for found in files_in(source, plurals):
                # What is no Kubernetes object is for `kindless` to judge, if there is one.
                files.setdefault(found.path, None if self._kindless else found)
        return files

    def _read(self, source: str, found: Found | None) -> None:
        self._name = display_name(source)
        self._data = read_bytes(source, LARGEST_JSON)
        enclosing = self._implied_by(found)
        try:
            if head := _sole_head(self._data):
                self._add(msgspec.Raw(), enclosing, head)
                return
            text = text_of(self._data, self._name, "surrogateescape")  # Logs may hold any bytes.
            self._data = b""
            items = self._objects_in(text, found) if found else self._items_in(text)
            heads = list(map(_HEADS.decode, items))
            cluster_info.check_complete([head.kind for head in heads], self._name)
            for item, head in zip(items, heads, strict=True):
                self._add(item, enclosing, head)
        except (
            msgspec.MsgspecError,
            UnicodeError,
            TypeError,
            OverflowError,
            RecursionError,
        ) as error:
            self._check_encoding()
            raise self._no_objects(f" ({error})") from None

    def _check_encoding(self) -> None:
        check_decoded(text_of(self._data, self._name, "surrogateescape"), self._name)

    def _no_objects(self, why: str = "") -> InputError:
        return InputError(
            f"{self._name} does not hold Kubernetes objects{why}; make it with: {COMMAND}"
        )

    def _implied_by(self, found: Found | None) -> _Head:
        """In older support bundles, only the path of a file says which kind it lists."""
        plural = found.plural if found and found.in_bundle else None
        named = [kind for kind in self._kinds.values() if kind.plural == plural]
        named = [kind for kind in named if not kind.custom_versions] or named
        return _Head(f"{named[0].name}List", f"{named[0].group}/v1") if len(named) == 1 else _Head()

    def _items_in(self, text: str) -> list[msgspec.Raw]:
        text = cluster_info.without_logs(text, self._name)
        check_decoded(text, self._name)
        if not (documents := self._documents(text)):
            raise InputError(f"{self._name} is empty")
        return [item for each in documents for item in _items(each)]

    def _objects_in(self, text: str, found: Found) -> list[msgspec.Raw]:
        """A file is passed over whole or not at all, and never if it may be a damaged one."""
        if found.in_bundle and text.strip() in ("null", "[]", "{}"):  # No objects, or no errors.
            if not found.is_report:
                self._seen.update(k for k in self._kinds.values() if k.plural == found.plural)
            return []
        try:
            items = self._items_in(text)
        except InputError:
            # A support bundle has an empty file for a kind that could not be listed.
            if found.may_hold_objects(text) and (text.strip() or not found.in_bundle):
                raise
            self._passed_over.unreadable.append(found)
            return []
        if not items or any(is_object(item, found, self._kind_names) for item in items):
            return items
        # Damaged JSON may still be valid YAML, as one long string.
        is_text = memoryview(items[0])[0] == ord('"') and not text.lstrip().startswith("[")
        if not found.in_bundle and (found.plural or (is_text and found.may_hold_objects(text))):
            raise self._no_objects()
        self._passed_over.foreign.append(found)
        return []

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
        if head.kind in ("", "List") and head.items is not UNSET and enclosing.kind:
            head = _Head(enclosing.kind, enclosing.api_version, meta, head.items)
        # Items of a list that came straight from the API say neither kind nor version.
        name = head.kind or enclosing.kind.removesuffix("List")
        group = (head.api_version or enclosing.api_version).rpartition("/")[0]
        if not name and self._kindless:
            self._kindless(raw, self._name)
            return
        if (name, group) == (snapshot_format.KIND, GROUP):
            self._take_header(raw)
            return
        if not name:
            other = misplaced([msgspec.json.decode(raw)], self._name, Content.DUMP) if raw else None
            raise InputError(other or f"{self._name} holds an object with no kind. {_CUT_SHORT}")
        self._kinds_named.add(name)
        kind = self._kinds.get((group, name.removesuffix("List")))
        if kind:
            self._seen.add(kind)
        is_policy = (name.removesuffix("List"), group) == (KIND, GROUP)
        if name == "List" or (name.endswith("List") and (kind or is_policy)):
            if meta.more_pages:
                raise InputError(f"{self._name} holds only one page of a longer list")
            self._add_items(head)
        elif kind:
            self._keep(kind, meta, raw)
        elif is_policy:
            self.policies.append(bytes(raw))
        elif not head.metadata and (head.api_version or head.items) and self._is_cut(name):
            raise InputError(f"{self._name} ends at `kind: {name}`. {_CUT_SHORT}")
        # Discovery leaves the version out for the core group.
        elif not (head.api_version or enclosing.api_version or name in _DISCOVERY):
            raise InputError(f"{self._name} holds a {name} with no apiVersion")
        elif group == GROUP and name not in self._misspelt:
            self._misspelt.add(name)
            hint = suggestion(name, (KIND, kinds.RULES.name))
            log.warning(f"{self._name}: kind {name!r:.60} is passed over{hint}")
        elif "." not in group and name not in self._misspelt:  # Any custom group has a dot.
            for known in (each for each in self._kinds.values() if each.name == name):
                self._misspelt.add(name)
                text = f"its group is {group!r:.60}, not {known.group!r}"
                log.warning(f"{self._name}: a {name} is passed over: {text}")

    def _is_cut(self, name: str) -> bool:
        """In YAML a list's kind follows its items, so a cut there leaves a valid document."""
        lists = (f"{each}List" for each in ("", *self._kind_names))
        return any(each != name and each.startswith(name) for each in lists)

    def _add_items(self, head: _Head) -> None:
        if not isinstance(head.items, list | UnsetType | None):
            raise InputError(f"{self._name} holds a {head.kind} whose items are no list")
        for number, item in enumerate(head.items or ()):
            if number % _ITEMS_IN_MEMORY == 0:
                page_out(self._data)
            if not self._took_as_pod(item):
                self._add(item, head)

    def _took_as_pod(self, raw: msgspec.Raw) -> bool:
        """Most items are sound pods, and those need only one pass."""
        try:
            pod = convert.pod(_PODS.decode(raw))
        except ValueError:
            return False
        pods = self._objects["", "Pod"]
        sound = pod.name and _is_namespace_name(pod.namespace) and 0 < len(pods) < kinds.PODS.most
        if not sound or pods.setdefault(key := (pod.namespace, pod.name), pod) is not pod:
            return False
        self._raws["", "Pod"][key] = raw
        return True

    def _keep(self, kind: Kind, meta: _Identity, raw: msgspec.Raw) -> None:
        if not meta.name:
            raise InputError(f"{self._name} holds a {kind.name} with no metadata.name")
        title = f"{kind.name} {meta.namespace + '/' if meta.namespace else ''}{meta.name}"
        if meta.namespace and not _is_namespace_name(meta.namespace):
            raise InputError(f"{self._name}: {title}: {meta.namespace!r} cannot name a namespace")
        try:
            item = kind.read(raw)
        except ValueError as error:
            if kind not in kinds.FOR_SIZING:
                self._check_encoding()
                raise InputError(f"{self._name}: {title}: {error}") from None
            log.warning(f"requests cannot be sized: {self._name}: {title}: {error}")
            self._unreadable.append(kind.name)
            return
        known, raws = self._objects[kind.group, kind.name], self._raws[kind.group, kind.name]
        if (key := (meta.namespace or "default", meta.name)) in known:
            # Its uid is what tells one cluster from another.
            if title == "Namespace kube-system" and copies.uids_differ(raws[key], raw):
                raise InputError(f"{self._name} is from another cluster: {title} has another uid")
            newer = copies.newer(raws[key], raw)
            if known[key] != item:
                if newer is None:
                    raise InputError(f"{self._name}: {title} appears twice, and the copies differ")
                self._passed_over.older_copies += 1
            if newer is not raw:
                return
        known[key], raws[key] = item, raw
        kind.check_count(len(known), "the dump")


def _sole_head(data: bytes | mmap) -> _Head | None:
    """The usual dump, one List in JSON, needs only one pass to find its items."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if (head := _HEADS.decode(data)).kind == "List":
            return head
    return None


def _items(raw: msgspec.Raw) -> list[msgspec.Raw]:
    is_array = memoryview(raw)[0] == ord("[")
    return msgspec.json.decode(raw, type=list[msgspec.Raw]) if is_array else [raw]
