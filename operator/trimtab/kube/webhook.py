"""Gates the replacements of evicted pods, through a webhook that exists only during a run."""

import base64
import json
import secrets
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from trimtab.kube import wire
from trimtab.kube.address import Address
from trimtab.kube.admission import AdmissionServer, Patch, Request
from trimtab.kube.api import MERGE_PATCH, Api, Resource
from trimtab.kube.lease import Lease
from trimtab.model import names
from trimtab.model.errors import ClusterError

NAME = "trimtab-steering"
_COLLECTION = Resource("admissionregistration.k8s.io", "mutatingwebhookconfigurations")
CONFIGURATION = Resource(_COLLECTION.group, _COLLECTION.plural, name=NAME)
PROOF_SECONDS = 10
# Each API server of a cluster learns of a change by itself.
_PROOFS_IN_A_ROW = 3
_PROBE = "trimtab.dev/probe"


class _Stored(msgspec.Struct):
    metadata: wire.Metadata


class Webhook:
    def __init__(
        self, api: Api, address: Address, lease: Lease, stopped: Callable[[], object]
    ) -> None:
        self._api, self._address, self._lease, self._stopped = api, address, lease, stopped
        self._lock = threading.Lock()
        self._owners: frozenset[str] | None = None
        self._secret = self._edition = secrets.token_urlsafe()
        self._gating, self._gated = False, 0
        self._uid: str | None = None
        self._server = AdmissionServer(address, self._mutate)

    def aim(self, owners: Collection[str]) -> None:
        if self._owners != frozenset(owners):
            self._owners, self._edition = frozenset(owners), secrets.token_hex(8)
            self._register(sorted(owners))
        self._prove()

    def start_gating(self) -> None:
        with self._lock:
            self._gating, self._gated = True, 0

    def stop_gating(self) -> int:
        with self._lock:
            self._gating = False
            return self._gated

    def close(self) -> None:
        """By uid: a process that took the Lease over has made a configuration of its own."""
        self.stop_gating()
        try:
            if self._uid:
                own = {"preconditions": {"uid": self._uid}}
                self._api.send("delete", CONFIGURATION, own).checked(404, 409)
        finally:
            self._server.close()

    def _register(self, owners: list[str]) -> None:
        lease = self._lease.resource
        is_probe = f"request.dryRun && request.name == {json.dumps(lease.name)}"
        hooks = [self._hook("probe", lease.group, lease.plural, "UPDATE", is_probe)]
        hooks[0]["objectSelector"] = {"matchLabels": {_PROBE: "true"}}
        if owners:
            is_theirs = (
                "has(object.metadata.ownerReferences) && "
                f"object.metadata.ownerReferences.exists(owner, owner.uid in {json.dumps(owners)})"
            )
            hooks.append(self._hook("gate", "", "pods", "CREATE", is_theirs))
        if self._uid:
            change = {"metadata": {"uid": self._uid}, "webhooks": hooks}
            self._api.send("patch", CONFIGURATION, change, media=MERGE_PATCH).checked()
        else:
            for verb in ("get", "patch", "delete"):
                self._api.require(verb, CONFIGURATION)
            metadata = {"name": NAME, "labels": {"app.kubernetes.io/name": "trimtab"}}
            response = self._api.send(
                "create", _COLLECTION, {"metadata": metadata, "webhooks": hooks}
            )
            self._uid = response.decoded(_Stored).metadata.uid

    def _hook(
        self, name: str, group: str, plural: str, verb: str, condition: str
    ) -> dict[str, Any]:
        return {
            "name": f"{name}.trimtab.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 2,
            "clientConfig": {
                "url": f"https://{self._address}/{self._secret}/{name}/{self._edition}",
                "caBundle": base64.b64encode(self._server.certificate).decode(),
            },
            "rules": [
                {"apiGroups": [group], "apiVersions": ["v1"], "resources": [plural]}
                | {"operations": [verb]}
            ],
            "matchConditions": [{"name": name, "expression": condition}],
        }

    def _prove(self) -> None:
        """A dry-run write to the Lease must come back marked with this edition of the hooks."""
        give_up, proofs = time.monotonic() + PROOF_SECONDS, 0
        probe = {"metadata": {"labels": {_PROBE: "true"}}}
        while proofs < _PROOFS_IN_A_ROW:
            if time.monotonic() > give_up or self._stopped():
                raise ClusterError(f"the API server does not reach the webhook at {self._address}")
            response = self._api.send(
                "patch", self._lease.resource, probe, {"dryRun": "All"}, MERGE_PATCH
            )
            labels = response.decoded(_Stored).metadata.labels or {}
            proofs = proofs + 1 if labels.get(_PROBE) == self._edition else 0
            time.sleep(0 if proofs else 0.1)

    def _mutate(self, path: str, request: Request) -> Patch:
        _, secret, hook, edition = path.split("/")
        if not secrets.compare_digest(secret.encode(), self._secret.encode()):
            raise ValueError("not from the API server")
        if hook == "probe":
            label = _PROBE.replace("/", "~1")
            return [{"op": "add", "path": f"/metadata/labels/{label}", "value": edition}]
        pod = msgspec.json.decode(request.object, type=wire.Pod)
        owners = {ref.uid for ref in pod.metadata.owner_references or () if ref.controller}
        gates = [gate.name for gate in pod.spec.scheduling_gates or ()]
        # The API server rejects a gate on a pod that names its node.
        if request.dry_run or pod.spec.node_name or names.STEERING_GATE in gates:
            return []
        with self._lock:
            if not (self._gating and owners & (self._owners or set()) and self._lease.held()):
                return []
            self._gated += 1
        value = [{"name": name} for name in (*gates, names.STEERING_GATE)]
        return [{"op": "add", "path": "/spec/schedulingGates", "value": value}]
