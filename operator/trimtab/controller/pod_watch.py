"""Watches pods. kopf would hold its whole first list in memory, and start a task for each pod."""

import threading
from collections.abc import Callable
from functools import partial

import msgspec
import structlog

from trimtab.kube.api import Api, ListExpiredError, Resource
from trimtab.model.errors import ClusterError

PODS = Resource("", "pods")
_RETRY_PAUSE = 2
_FAILURES_BORNE = 2

Saw = Callable[[str | None, msgspec.Raw], None]
"""Gets the type of a change, or None for a pod of a list."""

log = structlog.get_logger()


def watch_pods(
    api: Api,
    relisting: Callable[[], None],
    saw: Saw,
    period: int,
    stop: threading.Event,
    alive: Callable[[bool], None],
) -> None:
    """`alive` hears of each sign of health, and whether a watch is then open."""
    version, failures = "", 0
    while not stop.is_set():
        try:
            version = version or _list(
                api, relisting, saw, alive if failures < _FAILURES_BORNE else lambda _: None
            )
            # One that opens and fails, over and over, is no sign of health.
            opened = partial(alive, True) if failures < _FAILURES_BORNE else lambda: None
            for change in api.watch(PODS, version, period, opened):
                if change.type != "BOOKMARK":
                    saw(change.type, change.object)
                version = change.version
                alive(True)
                if stop.is_set():
                    return
            failures = 0
        except Exception as error:  # Nothing would start this thread again.
            failures += 1
            if isinstance(error, ListExpiredError) or not isinstance(error, ClusterError):
                version = ""
            log.warning("the watch of pods failed and starts again", error=str(error))
            stop.wait(_RETRY_PAUSE)


def _list(api: Api, relisting: Callable[[], None], saw: Saw, alive: Callable[[bool], None]) -> str:
    version = ""
    for page in api.pages(PODS):
        if not version:
            relisting()
        version = page.metadata.resource_version
        for raw in page.items or ():
            saw(None, raw)
        alive(False)
    return version
