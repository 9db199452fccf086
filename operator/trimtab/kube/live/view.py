"""One list and one watch of each kind, for all that read the cluster in one process."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from trimtab.kube.client.api import CONNECTIONS, Api
from trimtab.kube.decode import kinds
from trimtab.kube.decode.kinds import Kind
from trimtab.kube.live.list_cache import SUCCEEDED, ListCache, PodCache
from trimtab.model.errors import ClusterError

_PROMPT_SECONDS = 0.5
Listing = tuple[Kind, str]
"""With a field selector."""


class WatchedView:
    def __init__(
        self, api: Api, period: int = 0, shared: Mapping[Kind, ListCache] | None = None
    ) -> None:
        """With no `period` it opens no lasting watch. `shared` caches have no selector."""
        self._api, self._period, self._shared = api, period, shared or {}
        self._caches: dict[Listing, ListCache] = {}
        self._stop = threading.Event()
        self.pods: PodCache | None = None

    def close(self) -> None:
        self._stop.set()

    def read(self, kind: Kind, fields: str = "") -> list[Any]:
        shared = self._shared.get(kind) if fields != SUCCEEDED else None
        if (kind, fields) not in self._caches:
            make = PodCache if kind is kinds.PODS and fields != SUCCEEDED else ListCache
            self._caches[kind, fields] = shared or make(self._api, kind, fieldSelector=fields)
        found = (cache := self._caches[kind, fields]).current()
        if self._period and not (kind.custom_versions or shared):
            cache.follow(self._period, self._stop)
        if isinstance(cache, PodCache):
            self.pods = cache
        return found

    def read_again(self, listings: list[Listing]) -> dict[Listing, list[Any]]:
        """All at once. One that fails is left out, since this reader may not need it."""
        found: dict[Listing, list[Any]] = {}

        def prove(listing: Listing) -> float:
            found.pop(listing, None)
            with suppress(ClusterError):
                found[listing] = self.read(*listing)
            return time.monotonic()

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            proved_at = dict(zip(listings, list(pool.map(prove, listings)), strict=True))
            long_ago = time.monotonic() - _PROMPT_SECONDS
            # If some took long, the proofs of the others have aged.
            list(pool.map(prove, [each for each in found if proved_at[each] < long_ago]))
        if any(each[0] is kinds.PODS and each not in found for each in listings):
            return {}  # The others would age while the pods are listed.
        for listing in filter(found.__contains__, listings):
            if (latest := self._caches[listing].held()) is not None:
                found[listing] = latest
        return found
