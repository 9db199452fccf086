"""A list that is read once, and then kept current by asking what has changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import msgspec

from trimtab.kube.client.api import Api, Resource
from trimtab.kube.client.reflector import Reflector, Sink
from trimtab.kube.decode.kinds import OWNERS, Kind
from trimtab.logs import log
from trimtab.model.cluster.objects import Pod
from trimtab.model.errors import ClusterError

_PROGRESS_EVERY = 10_000
_FEW = 100
NOT_SUCCEEDED, SUCCEEDED = "status.phase!=Succeeded", "status.phase=Succeeded"
NODE, NAMESPACE = "spec.nodeName ", "metadata.namespace "
"""Keys for `PodCache.having` that no label can have."""
Shelves = Sequence[tuple[str, Sequence[str]]]


class ListCache(Reflector):
    def __init__(self, api: Api, kind: Kind, namespace: str = "", **selectors: str) -> None:
        self._kind, self._store = kind, _Store(kind)
        resource = Resource(kind.group, kind.plural, namespace)
        super().__init__(api, resource, self._store, **selectors)

    def also_feed(self, sink: Sink) -> None:
        """Before the first list. The watch goes on for it, even if the cache cannot read a pod."""
        self._first, self._sinks = sink, {sink: 0, self._store: 0}

    def current(self) -> list[Any]:
        while not self._kind.custom_versions:
            self.catch_up()
            with self._lock:
                self._join(self._store)
                if (found := self.held()) is not None:
                    return found
        # Roles grant no watch on custom kinds. There are few of them, and a CRD may come and go.
        for version in self._kind.custom_versions:
            self.resource = replace(self.resource, version=version)
            if self._api.serves(self.resource):
                self.relist()
                return list(self._store.objects.values())
        self.version = ""
        return []

    @property
    def _is_quick_to_list(self) -> bool:
        """A proof by watch takes a second."""
        return self._kind in OWNERS and len(self._store.objects) <= _FEW

    def held(self) -> list[Any] | None:
        """What the watches have brought so far, unless the list has failed."""
        with self._lock:
            is_whole = self.version and self._store in self._sinks
            return list(self._store.objects.values()) if is_whole else None


class PodCache(ListCache):
    """Its selectors keep the list short. Pods that finish later stay, as a replacement may."""

    def __init__(self, api: Api, kind: Kind, **selectors: str) -> None:
        super().__init__(api, kind, **selectors)
        self._watch_selectors = {}

    def having(self, wanted: Shelves, since: int) -> tuple[list[Pod], int] | None:
        """The pods with one of the values for each key, and the version, if it is not older."""
        if not self._lock.acquire(timeout=0.1):  # It is being listed.
            return None
        try:
            if not (self._soon_reaches(since) and self._store in self._sinks):
                return None
            choices = ([self._store.by(key).get(v, {}) for v in values] for key, values in wanted)
            everything = [self._store.objects]
            shelves = min(choices, key=lambda each: sum(map(len, each)), default=everything)
            pods = (pod for shelf in shelves for pod in shelf.values())
            found = [p for p in pods if all(_value(p, key) in values for key, values in wanted)]
            return sorted(found, key=attrgetter("key")), max(since, int(self.version))
        finally:
            self._lock.release()


class _Store(Sink):
    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self.objects: dict[object, Any] = {}
        self._indexes: dict[str, dict[str | None, dict[object, Pod]]] = {}

    def relisting(self) -> None:
        self.objects, self._indexes = {}, {}

    def by(self, key: str) -> dict[str | None, dict[object, Pod]]:
        """Pods by their value for a key, which is indexed once it is asked for."""
        if key not in self._indexes:
            shelves = self._indexes[key] = defaultdict(dict)
            for name, pod in self.objects.items():
                shelves[_value(pod, key)][name] = pod
        return self._indexes[key]

    def saw(self, event: str | None, raw: msgspec.Raw) -> None:
        kind = self._kind
        try:
            item = kind.decode(raw)
            new = None if event == "DELETED" else kind.convert(item)
        except ValueError as error:
            raise ClusterError(f"cannot make sense of one of the {kind.plural}: {error}") from None
        self._put((item.metadata.namespace, item.metadata.name), new)
        kind.check_count(len(self.objects), "the cluster")
        if not event and len(self.objects) % _PROGRESS_EVERY == 0:
            log.info("reading the cluster", **{kind.plural: len(self.objects)})

    def _put(self, name: object, new: Any) -> None:
        old = self.objects.pop(name, None)
        if new:
            self.objects[name] = new
        for key, shelves in self._indexes.items():
            if old:
                del shelves[value := _value(old, key)][name]
                if not shelves[value]:
                    del shelves[value]
            if new:
                shelves[_value(new, key)][name] = new


def _value(pod: Pod, key: str) -> str | None:
    return pod.node if key == NODE else pod.namespace if key == NAMESPACE else pod.labels.get(key)
