"""Watches pods. kopf would hold its whole first list in memory, and start a task for each pod."""

import threading
from collections.abc import Callable

import msgspec
import structlog

from trimtab.controller.changes import Changes
from trimtab.kube.api import Api, ListExpiredError, Resource
from trimtab.model.errors import ClusterError

PODS = Resource("", "pods")
_RETRY_PAUSE = 2

log = structlog.get_logger()


def watch_pods(
    api: Api, changes: Changes, period: int, stop: threading.Event, opened: Callable[[], None]
) -> None:
    version = ""
    while not stop.is_set():
        try:
            version = version or _list(api, changes)
            for change in api.watch(PODS, version, period, opened):
                if change.type != "BOOKMARK":
                    changes.saw(PODS.plural, change.type, msgspec.json.decode(change.object))
                version = change.version
        except ListExpiredError:
            version = ""
        except ClusterError as error:
            log.warning("the watch of pods failed and starts again", error=str(error))
            stop.wait(_RETRY_PAUSE)


def _list(api: Api, changes: Changes) -> str:
    version = ""
    for page in api.pages(PODS):
        if not version:
            changes.relisting(PODS.plural)
        version = page.metadata.resource_version
        for raw in page.items or ():
            changes.saw(PODS.plural, None, msgspec.json.decode(raw))
    return version
