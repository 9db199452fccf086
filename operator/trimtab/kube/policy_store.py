"""The RebalancePolicies in the cluster."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from trimtab.kube.api import MERGE_PATCH, Api, Resource
from trimtab.kube.policies import parse_policy
from trimtab.model import names
from trimtab.model.errors import InputError
from trimtab.model.policy import API_VERSION, GROUP, PLURAL, VERSION, Policy
from trimtab.model.status import Status

POLICIES = Resource(GROUP, PLURAL, version=VERSION)


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    uid: str
    generation: int
    creation_timestamp: datetime
    annotations: dict[str, str] = {}


class _Object(msgspec.Struct):
    metadata: _Metadata
    spec: dict[str, Any] | None = None
    status: dict[str, Any] | None = None


@dataclass(frozen=True)
class StoredPolicy:
    name: str
    uid: str
    generation: int
    requested_at: str | None
    spec: Policy | InputError
    """Or what is wrong with it: the API server cannot check everything."""
    status: Status


class PolicyStore:
    def __init__(self, api: Api) -> None:
        self._api = api

    def installed(self) -> bool:
        return self._api.insist("list", POLICIES, query={"limit": 1}).checked(404).code != 404

    def all(self, **selectors: str) -> list[StoredPolicy]:
        """The oldest first."""
        found = [
            msgspec.json.decode(r, type=_Object) for r in self._api.items(POLICIES, **selectors)
        ]
        found.sort(key=lambda each: (each.metadata.creation_timestamp, each.metadata.name))
        return list(map(_stored, found))

    def write_status(self, policy: StoredPolicy, status: Status) -> None:
        """A policy that has been deleted meanwhile is no error."""
        resource = Resource(GROUP, PLURAL, "", policy.name, "status", VERSION)
        fields = msgspec.to_builtins(status)
        if status.last_run == policy.status.last_run:  # Another process may have a newer one.
            del fields["lastRun"]
        change = {"metadata": {"uid": policy.uid}, "status": fields}
        self._api.insist("patch", resource, change, media=MERGE_PATCH).checked(404, 409)

    def delete(self, name: str) -> None:
        self._api.insist("delete", Resource(GROUP, PLURAL, name=name, version=VERSION)).checked(404)


def _stored(item: _Object) -> StoredPolicy:
    meta = item.metadata
    spec: Policy | InputError
    try:
        spec = parse_policy({"apiVersion": API_VERSION, "spec": item.spec})
    except InputError as error:
        spec = error
    try:
        status = msgspec.convert(item.status or {}, Status)
    except msgspec.ValidationError:  # Someone else wrote it; the next cycle writes it anew.
        status = Status()
    requested_at = meta.annotations.get(names.REQUESTED_AT)
    return StoredPolicy(meta.name, meta.uid, meta.generation, requested_at, spec, status)
