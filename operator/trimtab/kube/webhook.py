"""Gates the replacements of evicted pods, through a webhook that exists only during a run."""

import base64
import json
import secrets
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

import msgspec
import structlog

from trimtab.kube import wire
from trimtab.kube.address import Address
from trimtab.kube.admission import AdmissionServer, Patch, Request
from trimtab.kube.api import MERGE_PATCH, Api
from trimtab.kube.lease import Lease
from trimtab.kube.webhook_configuration import Configuration, arm, disarm
from trimtab.model import names
from trimtab.model.errors import ClusterError

PROOF_SECONDS = 10
# A new pod takes a while to appear behind its Service.
SERVICE_PROOF_SECONDS = 30
# Each API server of a cluster learns of a change by itself.
_PROOFS_IN_A_ROW = 3
_PROBE = "trimtab.dev/probe"

log = structlog.get_logger()


class _Stored(msgspec.Struct):
    metadata: wire.Metadata


class Webhook:
    def __init__(
        self, api: Api, address: Address, lease: Lease, stopped: Callable[[], object]
    ) -> None:
        self._api, self._address, self._lease, self._stopped = api, address, lease, stopped
        self._lock = threading.Lock()
        self._owners: frozenset[str] | None = None
        self._secret = self._edition = secrets.token_hex(24)
        self._gating, self._gated = False, 0
        self._armed: Configuration | None = None
        namespace = api.login.namespace
        name = f"{address.service}.{namespace}.svc" if address.service else address.host
        self._server = AdmissionServer(address, name, self._mutate)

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
        self.stop_gating()
        try:
            if self._armed:
                disarm(self._api, self._armed)
        except ClusterError as error:  # It fails open, and the sweep that follows tries again.
            log.warning("cannot disarm the webhook", error=str(error))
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
        self._armed = arm(self._api, hooks)

    def _destination(self, path: str) -> dict[str, Any]:
        address = self._address
        if not address.service:
            return {"url": f"https://{address}{path}"}
        service = {"namespace": self._api.login.namespace, "name": address.service}
        return {"service": service | {"port": address.port, "path": path}}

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
                **self._destination(f"/{self._secret}/{name}/{self._edition}"),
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
        patience = SERVICE_PROOF_SECONDS if self._address.service else PROOF_SECONDS
        give_up, proofs = time.monotonic() + patience, 0
        probe = {"metadata": {"labels": {_PROBE: "true"}}}
        while proofs < _PROOFS_IN_A_ROW:
            if time.monotonic() > give_up or self._stopped():
                raise ClusterError(f"the API server does not reach the webhook at {self._address}")
            response = self._api.insist(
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
