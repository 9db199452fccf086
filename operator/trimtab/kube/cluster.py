"""The live cluster."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import structlog

from trimtab.execution.ports import Answer, Verdict
from trimtab.kube import kinds
from trimtab.kube.api import (
    MERGE_PATCH,
    STRATEGIC_PATCH,
    Api,
    ListExpiredError,
    Resource,
    Response,
)
from trimtab.kube.kinds import Kind
from trimtab.model import names
from trimtab.model.errors import ClusterError
from trimtab.model.objects import Node, Owner, Pod
from trimtab.model.selectors import Selector
from trimtab.model.snapshot import Snapshot

_PROGRESS_EVERY = 10_000
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"

log = structlog.get_logger()


class LiveCluster:
    def __init__(self, api: Api) -> None:
        self._api = api

    def snapshot(self) -> Snapshot:
        with kinds.collector_paused():
            # Pods first: whatever a pod refers to is older than it, and so is in a later list.
            pods = self._list(kinds.PODS, fieldSelector=_UNFINISHED)
            wanted = [kinds.NODES, kinds.NAMESPACES, kinds.BUDGETS, *kinds.OWNERS]
            wanted += kinds.STORAGE if any(pod.claims for pod in pods) else ()
            others = [item for kind in wanted for item in self._list(kind)]
            listed = [(kind.group, kind.name) for kind in kinds.OWNERS]
            return Snapshot.of([*pods, *others], time.time(), listed)

    def node(self, name: str) -> Node | None:
        node: Node | None = self._get(kinds.NODES, "", name)
        return node

    def pod(self, namespace: str, name: str) -> Pod | None:
        pod: Pod | None = self._get(kinds.PODS, namespace, name)
        return pod

    def owner(self, known: Owner) -> Owner | None:
        kind = next(each for each in kinds.OWNERS if each.name == known.ref.kind)
        found: Owner | None = self._get(kind, known.namespace, known.ref.name)
        return found if found and found.ref == known.ref else None

    def pods_in(self, namespace: str, selector: Selector | None) -> Sequence[Pod]:
        # Any part of a selector will do: it only has to keep the list short.
        anchors = selector.anchors() if selector else []
        query = (f"{each[0][0]} in ({','.join(value for _, value in each)})" for each in anchors)
        return self._list(kinds.PODS, namespace, labelSelector=",".join(query))

    def pods_on(self, node: str) -> Sequence[Pod]:
        return self._list(kinds.PODS, fieldSelector=f"spec.nodeName={node}")

    def gated_pods(self) -> list[Pod]:
        return [pod for pod in self.pods_on("") if pod.gated]

    def predecessors_linger(self, pod: Pod) -> bool:
        siblings = self.pods_in(pod.namespace, None)
        return any(p.controller == pod.controller and p.terminating and p.node for p in siblings)

    def _get(self, kind: Kind, namespace: str, name: str) -> Any:
        """By a list of one, so that `list` is the only permission that reading needs."""
        found = self._list(kind, namespace, fieldSelector=f"metadata.name={name}")
        return found[0] if found else None

    def _list(self, kind: Kind, namespace: str = "", **selectors: str) -> list[Any]:
        with suppress(ListExpiredError):
            return self._list_once(kind, namespace, selectors)
        return self._list_once(kind, namespace, selectors)

    def _list_once(self, kind: Kind, namespace: str, selectors: dict[str, str]) -> list[Any]:
        found = []
        for raw in self._api.items(Resource(kind.group, kind.plural, namespace), **selectors):
            try:
                found.append(kind.read(raw))
            except ValueError as error:
                raise ClusterError(
                    f"cannot make sense of one of the {kind.plural}: {error}"
                ) from None
            if len(found) % _PROGRESS_EVERY == 0:
                log.info("reading the cluster", **{kind.plural: len(found)})
        return found

    def evict(self, pod: Pod, dry_run: bool) -> Answer:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        resource = Resource("", "pods", pod.namespace, pod.name, "eviction")
        try:
            response = self._api.send(
                "create", resource, eviction, {"dryRun": "All"} if dry_run else {}
            )
        except ClusterError as error:
            return Answer(Verdict.UNKNOWN, str(error))
        return _meaning(response)

    def release(self, pod: Pod, nominate: str | None = None) -> None:
        # The uid makes either patch fail on a namesake, with 409 or 422.
        same_pod, is_gone = {"metadata": {"uid": pod.uid}}, (404, 409, 422)
        if nominate:
            status = Resource("", "pods", pod.namespace, pod.name, "status")
            nomination = same_pod | {"status": {"nominatedNodeName": nominate}}
            try:
                self._api.insist("patch", status, nomination, media=MERGE_PATCH).checked(*is_gone)
            except ClusterError as error:  # Better on any node than on none.
                log.warning("cannot nominate", pod=pod.key, error=str(error))
        gates = [{"$patch": "delete", "name": names.STEERING_GATE}]
        resource = Resource("", "pods", pod.namespace, pod.name)
        patch = same_pod | {"spec": {"schedulingGates": gates}}
        response = self._api.insist("patch", resource, patch, media=STRATEGIC_PATCH).checked(
            *is_gone
        )
        if response.code in is_gone:
            found = self.pod(pod.namespace, pod.name)
            if found and found.uid == pod.uid and found.gated:
                response.checked()

    def require_permissions(self, namespaces: Collection[str], steering: bool) -> None:
        needs = [("create", "eviction"), *([("patch", ""), ("patch", "status")] * steering)]
        for verb, subresource in needs:
            if namespaces and not self._api.may(
                verb, Resource("", "pods", subresource=subresource)
            ):
                for namespace in sorted(namespaces):
                    self._api.require(verb, Resource("", "pods", namespace, "", subresource))


def _meaning(response: Response) -> Answer:
    code, status, wait = response.code, response.status, response.retry_after
    causes = {cause.reason: cause.message for cause in status.details.causes}
    message = " ".join((status.message, *causes.values()))
    if 200 <= code < 300:
        return Answer(Verdict.EVICTED)
    if code == 404 or (code == 409 and "UID" in message):
        return Answer(Verdict.GONE, "the pod is gone")
    if code == 409:  # The write to its budget kept colliding with others.
        return Answer(Verdict.BUSY, message)
    if code == 429:
        # With no Retry-After, a budget is spent or an admission webhook says "not now".
        return Answer(Verdict.BUSY, message, wait) if wait else Answer(Verdict.REFUSED, message)
    if code == 401 or (code == 403 and "cannot create resource" in message):
        response.checked()
    if code >= 500 and "more than one PodDisruptionBudget" not in message:
        return Answer(Verdict.UNKNOWN, f"HTTP {code} {message}", wait or 1)
    return Answer(Verdict.REFUSED, message)
