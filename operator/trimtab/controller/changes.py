"""Tells the watch events that could change a plan from those that cannot."""

import threading
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from trimtab.model import names
from trimtab.model.policy import PLURAL

Object = Mapping[str, Any]


def _marks(item: Object) -> object:
    meta = item["metadata"]
    annotations = {k: v for k, v in meta.get("annotations", {}).items() if k in names.ANNOTATIONS}
    conditions = item.get("status", {}).get("conditions") or ()
    ready = [each["status"] for each in conditions if each["type"] == "Ready"]
    return (
        meta.get("labels"),
        annotations,
        meta.get("generation"),
        "deletionTimestamp" in meta,
        ready,
    )


def _node(node: Object) -> object:
    return _marks(node), node.get("spec"), node.get("status", {}).get("allocatable")


def _pod(pod: Object) -> object:
    return _marks(pod), pod["spec"].get("nodeName"), pod.get("status", {}).get("phase")


def _budget(budget: Object) -> object:
    return budget["metadata"]["generation"], budget.get("status", {}).get(
        "disruptionsAllowed", 0
    ) > 0


def _policy(policy: Object) -> object:
    meta = policy["metadata"]
    return meta["generation"], meta.get("annotations", {}).get(names.REQUESTED_AT)


ESSENCE: dict[str, Callable[[Object], object]] = {
    "nodes": _node,
    "pods": _pod,
    "poddisruptionbudgets": _budget,
    PLURAL: _policy,
}


class Changes:
    """Keeps a hash of each object and no more. The watches write; the operator's loop reads."""

    def __init__(self) -> None:
        self.in_cluster, self.in_policies = threading.Event(), threading.Event()
        self._known: dict[str, dict[str, int]] = {}
        self._gated_since: dict[str, float] = {}

    def relisting(self, plural: str) -> None:
        """A new list does not say what was deleted while the watch was down, so assume anything."""
        if plural in self._known or plural == PLURAL:
            self._signal(plural)
        self._known[plural] = {}
        if plural == "pods":
            self._gated_since = {}

    def saw(self, plural: str, event: str | None, item: Object) -> None:
        """`event` is None for the objects of a list."""
        known, uid = self._known.setdefault(plural, {}), item["metadata"]["uid"]
        before = known.pop(uid, None)
        if event != "DELETED":
            known[uid] = hash(repr(ESSENCE[plural](item)))
        if known.get(uid) != before and (event or plural == PLURAL):
            self._signal(plural)
        gates = item.get("spec", {}).get("schedulingGates") or ()
        if event != "DELETED" and {"name": names.STEERING_GATE} in gates:
            created = datetime.fromisoformat(item["metadata"]["creationTimestamp"])
            self._gated_since[uid] = created.timestamp()
        else:
            self._gated_since.pop(uid, None)

    def oldest_gate_seconds(self) -> float:
        now = time.time()
        return max(0, now - min(list(self._gated_since.values()), default=now))

    def _signal(self, plural: str) -> None:
        (self.in_policies if plural == PLURAL else self.in_cluster).set()
