"""The kinds of object that a snapshot is made of."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from trimtab.kube import convert, wire
from trimtab.model.errors import InputError
from trimtab.model.objects import ClusterObject


@dataclass(frozen=True)
class Kind:
    name: str
    group: str
    plural: str
    shape: type
    convert: Callable[[Any], ClusterObject]
    most: float = math.inf

    def check_count(self, count: int, holder: str) -> None:
        if count > self.most:
            raise InputError(
                f"{holder} has more than {self.most:,} {self.plural}, which is the limit"
            )

    def decode(self, raw: msgspec.Raw | bytes) -> Any:
        return msgspec.json.decode(raw, type=self.shape)

    def read(self, raw: msgspec.Raw | bytes) -> ClusterObject:
        """Raises ValueError, with the field's path, if the JSON is no such object."""
        return self.convert(self.decode(raw))


def _owner(name: str, group: str) -> Kind:
    return Kind(name, group, f"{name.lower()}s", wire.Owner, partial(convert.owner, group, name))


NODES = Kind("Node", "", "nodes", wire.Node, convert.node, most=15_000)
PODS = Kind("Pod", "", "pods", wire.Pod, convert.pod, most=450_000)
NAMESPACES = Kind("Namespace", "", "namespaces", wire.Namespace, convert.namespace)
BUDGETS = Kind("PodDisruptionBudget", "policy", "poddisruptionbudgets", wire.Budget, convert.budget)
CLAIMS = Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", wire.Claim, convert.claim)
VOLUMES = Kind("PersistentVolume", "", "persistentvolumes", wire.Volume, convert.volume)
CSI_NODES = Kind("CSINode", "storage.k8s.io", "csinodes", wire.CsiNode, convert.attach_limits)
ATTACHMENTS = Kind(
    "VolumeAttachment", "storage.k8s.io", "volumeattachments", wire.Attachment, convert.attachment
)
EVENTS = Kind("Event", "", "events", wire.Event, convert.event)
DEPLOYMENTS, REPLICA_SETS = _owner("Deployment", "apps"), _owner("ReplicaSet", "apps")
OWNERS = (
    DEPLOYMENTS,
    REPLICA_SETS,
    _owner("StatefulSet", "apps"),
    _owner("ReplicationController", ""),
    _owner("Job", "batch"),
)
STORAGE = (CLAIMS, VOLUMES, CSI_NODES, ATTACHMENTS)
KINDS = (NODES, PODS, NAMESPACES, BUDGETS, *OWNERS, *STORAGE)
"""Those of a full dump. Events are read if they are there."""


@contextmanager
def collector_paused() -> Iterator[None]:
    """Decoding makes many objects and no cycles; collecting meanwhile doubles its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
