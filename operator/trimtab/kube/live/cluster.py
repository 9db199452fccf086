"""The live cluster."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any, cast

import msgspec

from trimtab.execution.core.ports import Answer, Needs, Verdict
from trimtab.kube.client.api import (
    JSON_PATCH,
    MERGE_PATCH,
    STRATEGIC_PATCH,
    Api,
    Page,
    Resource,
    Response,
    version_of,
)
from trimtab.kube.decode import kinds
from trimtab.kube.decode.kinds import Kind
from trimtab.kube.live.claims import awaits_claims, read_claimed
from trimtab.kube.live.list_cache import (
    NAMESPACE,
    NODE,
    NOT_SUCCEEDED,
    SUCCEEDED,
    ListCache,
    Shelves,
)
from trimtab.kube.live.rule_store import RULES
from trimtab.kube.live.view import Listing, WatchedView
from trimtab.kube.use.meter import Meter
from trimtab.kube.use.metrics_api import MetricsApiReader
from trimtab.logs import log
from trimtab.model import names
from trimtab.model.cluster.objects import Node, Owner, OwnerRef, Pod, StoredQuota
from trimtab.model.cluster.rules import Taint
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import MakeRoomSettings, QuotaSettings, RetireSettings
from trimtab.model.crd.policy import Policy
from trimtab.model.crd.quotas import names_flavors
from trimtab.model.errors import ClusterError, ForbiddenError, TrimtabError
from trimtab.model.selectors import Selector

_UNFINISHED = f"{NOT_SUCCEEDED},status.phase!=Failed"
# With a uid in it, a patch fails on a namesake with 409 or 422.
_IS_GONE = (404, 409, 422)
_CONFLICT_ATTEMPTS = 8
_DEFAULTS = Policy()
_WATCH_SECONDS = 60
# So often a poll asks for the API server's version, which shows if the watch has fallen behind.
_CHECK_EVERY = 1


class LiveCluster:
    def __init__(
        self, api: Api, view: WatchedView | None = None, meter: Meter | None = None
    ) -> None:
        self._api, self._view = api, view
        self.meter = meter or Meter(MetricsApiReader(api))
        self._pods_version, self._checked_at = "0", -math.inf
        """Of the latest poll or write."""
        self._listings: list[Listing] = []
        """What the last snapshot read from the view."""
        self._may_list = cache(self._ask_to_list)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Meanwhile only the first snapshot lists the cluster. Later ones read what has changed."""
        if self._view:
            yield
            return
        with closing(WatchedView(self._api, _WATCH_SECONDS)) as self._view:
            try:
                yield
            finally:
                self._view, self._listings = None, []

    def snapshot(self, policy: Policy = _DEFAULTS) -> Snapshot:
        """With what the policy's goals need to know besides."""
        view, listings = self._view or WatchedView(self._api), list[Listing]()
        with kinds.collector_paused():
            before, self._listings = self._listings, []
            known = view.read_again(before)

            def read(kind: Kind, fields: str = "") -> list[Any]:
                listings.append(key := (kind, fields))
                return known[key] if key in known else view.read(kind, fields)

            # Pods first: whatever a pod refers to is older than it, and so is in a later list.
            failed_too = (retire := policy.goal(RetireSettings)) and retire.takes("Failed")
            pods = read(kinds.PODS, NOT_SUCCEEDED if failed_too or self._view else _UNFINISHED)
            left_out = ("Succeeded",) if failed_too else ("Succeeded", "Failed")
            pods = [pod for pod in pods if pod.phase not in left_out]
            if retire and retire.takes("Succeeded"):
                pods = list({p.uid: p for p in (*pods, *read(kinds.PODS, SUCCEEDED))}.values())
            wanted = [kinds.NODES, kinds.NAMESPACES, kinds.BUDGETS, *kinds.OWNERS]
            wanted += kinds.STORAGE if any(pod.claims or pod.drivers for pod in pods) else ()
            others = [item for kind in wanted for item in read(kind)]
            claimed, unreadable = read_claimed(self._api, read, pods, others)
            others += claimed
            others += self._custom_owners([*pods, *others], read)
            others += self._rules(read) if policy.rules.enabled else ()
            if quota := policy.goal(QuotaSettings):
                others += _quota_objects(quota, any(pod.gang for pod in pods), read)
            if (quota or policy.goal(MakeRoomSettings)) and not all(pod.node for pod in pods):
                for reason in names.SCALE_UP_REASONS:
                    others += read(kinds.EVENTS, f"reason={reason}")
            self._listings = listings if self._view else []
            listed = [(kind.group, kind.name) for kind in kinds.OWNERS]
            snapshot = Snapshot.of([*pods, *others], time.time(), listed, unreadable)
        return replace(snapshot, use=self.meter.use_of(snapshot)) if policy.needs_use else snapshot

    def for_sizing(self, snapshot: Snapshot) -> Snapshot:
        """With measured use, and all else that bears on requests."""
        rules, unreadable = list[Any](), list[str]()
        for kind in kinds.FOR_SIZING:
            try:
                rules += self._list(kind)
            except ForbiddenError as error:
                unreadable.append(kind.name)
                log.warning(f"requests cannot be sized: {error}")
        use = self.meter.use_of(snapshot)
        return replace(snapshot, use=use, sizing_rules=tuple(rules), unreadable=tuple(unreadable))

    def _rules(self, read: Callable[[Kind], list[Any]]) -> list[Any]:
        try:
            return read(kinds.RULES)
        except ForbiddenError as error:
            if not self._api.offers(RULES):
                return []
            if self._view:  # Only what may evict has one.
                raise ForbiddenError(f"{error}; with rules.enabled: false none is needed") from None
            log.warning(f"the plan disregards the teams' rules: {error}")
            return []

    def _custom_owners(self, owned: Sequence[Any], read: Callable[[Kind], list[Any]]) -> list[Any]:
        refs = {each.controller for each in owned if isinstance(each, Pod | Owner)}
        wanted, found = {(ref.group, ref.kind) for ref in refs if ref}, []
        for kind in kinds.CUSTOM_OWNERS:
            if (kind.group, kind.name) in wanted and self._may_list(kind):
                found += read(kind)
        return found

    def _ask_to_list(self, kind: Kind) -> bool:
        """Roles that were written for an earlier release lack the custom owners."""
        if not (allowed := self._api.may("list", Resource(kind.group, kind.plural))):
            log.warning(f"may not list {kind.plural}.{kind.group}, so opt-outs on them go unseen")
        return allowed

    def quotas(self, settings: QuotaSettings) -> Snapshot:
        """With nothing but quotas and flavors in it."""
        return Snapshot.of(_quota_objects(settings, False, self._list), time.time())

    def gang_minimums(self, namespace: str) -> Mapping[str, int]:
        groups = (group for kind in kinds.POD_GROUPS for group in self._list(kind, namespace))
        return {group.key: group.min_members for group in groups}

    def node(self, name: str) -> Node | None:
        node: Node | None = self._get(kinds.NODES, "", name)
        return node

    def pod(self, namespace: str, name: str) -> Pod | None:
        pod: Pod | None = self._get(kinds.PODS, namespace, name)
        return pod

    def owner(self, known: Owner) -> Owner | None:
        owners, ref = (*kinds.OWNERS, *kinds.CUSTOM_OWNERS), known.ref
        kind = next(each for each in owners if (each.group, each.name) == (ref.group, ref.kind))
        found: Owner | None = self._get(kind, known.namespace, known.ref.name)
        return found if found and found.ref == known.ref else None

    def pods_in(
        self, namespace: str, selector: Selector | None, polling: bool = False
    ) -> Sequence[Pod]:
        # Any part of a selector will do: it only has to keep the list short.
        anchors = selector.anchors() if selector else []
        shelves = [(each[0][0], [value for _, value in each]) for each in anchors]
        if polling and (pods := self._from_view(shelves or [(NAMESPACE, [namespace])])) is not None:
            return [pod for pod in pods if pod.namespace == namespace]
        query = (f"{key} in ({','.join(values)})" for key, values in shelves)
        return self._some_pods(namespace, polling, labelSelector=",".join(query))

    def pods_on(self, node: str, polling: bool = False) -> Sequence[Pod]:
        if polling and (pods := self._from_view([(NODE, [node])])) is not None:
            return pods
        return self._some_pods("", polling, fieldSelector=f"spec.nodeName={node}")

    def _from_view(self, shelves: Shelves) -> list[Pod] | None:
        if not (cache := self._view and self._view.pods):
            return None
        if (now := time.monotonic()) > self._checked_at + _CHECK_EVERY:
            latest = self._api.cached_version(cache.resource)
            self._pods_version, self._checked_at = max(self._pods_version, latest, key=int), now
        if not (found := cache.having(shelves, int(self._pods_version))):
            return None
        pods, self._pods_version = found[0], str(found[1])
        return pods

    def _some_pods(self, namespace: str, polling: bool, **selector: str) -> list[Pod]:
        """Polls go to the API server's cache: for other lists, some read every pod from etcd."""
        if polling:
            self._checked_at = time.monotonic()
            recent = {"resourceVersion": self._pods_version, "resourceVersionMatch": "NotOlderThan"}
            resource = Resource("", "pods", namespace)
            if (response := self._api.send("list", resource, query=selector | recent)).code == 200:
                page = response.decoded(Page)
                self._pods_version = page.metadata.resource_version
                with suppress(ValueError):  # The list below says what is wrong.
                    return [cast(Pod, kinds.PODS.read(raw)) for raw in page.items or ()]
        pods = (list_cache := ListCache(self._api, kinds.PODS, namespace, **selector)).current()
        if polling:  # Only then: the cache may not reach this version until some pod changes.
            self._pods_version = list_cache.version
        return pods

    def gated_pods(self, gate: str = names.STEERING_GATE) -> list[Pod]:
        return [pod for pod in self._all_pods(fieldSelector="spec.nodeName=") if gate in pod.gates]

    def surged_pods(self) -> list[Pod]:
        pods = self._all_pods(labelSelector=names.SURGED)
        return [pod for pod in pods if names.SURGED in pod.labels and not pod.terminating]

    def _all_pods(self, **narrowed: str) -> list[Pod]:
        """From the view if it has the last write. A clean-up does not wait for it to be well."""
        self._checked_at = -math.inf
        with suppress(TrimtabError), kinds.collector_paused():
            if self._view and not self._view.pods:
                return self._view.read(kinds.PODS, NOT_SUCCEEDED)
            if (pods := self._from_view([])) is not None:
                return pods
        return self._list(kinds.PODS, **narrowed)

    def nodes(self) -> list[Node]:
        return self._list(kinds.NODES)

    def replica_set_of(self, pod: Pod, template_hash: str) -> Owner | None:
        labels = {**pod.labels, names.TEMPLATE_HASH: template_hash}
        owners: list[Owner] = self._list(
            kinds.REPLICA_SETS,
            pod.namespace,
            labelSelector=f"{names.TEMPLATE_HASH}={template_hash}",
        )
        return next(
            (each for each in owners if each.selector and each.selector.matches(labels)), None
        )

    def predecessors_linger(self, pod: Pod) -> bool:
        siblings = self.pods_in(pod.namespace, None)
        return any(p.controller == pod.controller and p.terminating and p.node for p in siblings)

    def _get(self, kind: Kind, namespace: str, name: str) -> Any:
        """By a list of one, so that `list` is the only permission that reading needs."""
        found = self._list(kind, namespace, fieldSelector=f"metadata.name={name}")
        return found[0] if found else None

    def _list(self, kind: Kind, namespace: str = "", **selectors: str) -> list[Any]:
        return ListCache(self._api, kind, namespace, **selectors).current()

    def evict(self, pod: Pod, dry_run: bool) -> Answer:
        return self._evict(pod, dry_run, {"uid": pod.uid})

    def evict_detached(self, pod: Pod) -> Answer:
        if version := self._version_with(names.SURGED, pod):
            return self._evict(pod, False, {"uid": pod.uid, "resourceVersion": version})
        if (found := self.same(pod)) and not found.terminating:
            return Answer(Verdict.REFUSED, "its ReplicaSet has it back")
        return Answer(Verdict.GONE, "the pod is gone")

    def _version_with(self, label: str, pod: Pod) -> str | None:
        """While it has that label. A write that names the version cannot take effect late."""
        selectors = {"fieldSelector": f"metadata.name={pod.name}", "labelSelector": label}
        found = self._api.items(Resource("", "pods", pod.namespace), **selectors)
        return next(map(version_of, found), None)

    def _evict(self, pod: Pod, dry_run: bool, preconditions: Mapping[str, str]) -> Answer:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": preconditions},
        }
        resource = Resource("", "pods", pod.namespace, pod.name, "eviction")
        self._checked_at = -math.inf  # The next look at other replicas must not rest on a watch.
        try:
            response = self._api.send(
                "create", resource, eviction, {"dryRun": "All"} if dry_run else {}
            )
        except ClusterError as error:
            return Answer(Verdict.UNKNOWN, str(error))
        return _meaning(response)

    def awaits_claims(self, pod: Pod, departed: Sequence[Pod]) -> bool:
        return awaits_claims(self._api, pod, departed)

    def release(self, pod: Pod, nominate: str | None = None) -> None:
        if nominate:
            try:
                self.nominate(pod, nominate)
            except ClusterError as error:  # Better on any node than on none.
                log.warning("cannot nominate", pod=pod.key, error=str(error))
        self.ungate(pod, names.STEERING_GATE)

    def ungate(self, pod: Pod, gate: str) -> None:
        gates = [{"$patch": "delete", "name": gate}]
        response = self._patch(pod, {}, spec={"schedulingGates": gates}).checked(*_IS_GONE)
        if response.code in _IS_GONE and (found := self.same(pod)) and gate in found.gates:
            response.checked()

    def nominate(self, pod: Pod, node: str | None) -> None:
        status = Resource("", "pods", pod.namespace, pod.name, "status")
        nomination = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": node}}
        self._api.insist("patch", status, nomination, media=MERGE_PATCH).checked(*_IS_GONE)

    def detach(self, pod: Pod, deployment: OwnerRef, dry_run: bool) -> Answer:
        labels = {names.TEMPLATE_HASH: None, names.SURGED: pod.labels[names.TEMPLATE_HASH]}
        owner = {"apiVersion": "apps/v1", "kind": deployment.kind, "name": deployment.name}
        change = {"labels": labels, "ownerReferences": [owner | {"uid": deployment.uid}]}
        try:
            for _ in range(_CONFLICT_ATTEMPTS):
                if not (version := self._version_with(names.TEMPLATE_HASH, pod)):
                    return self._no_longer_attached(pod)
                response = self._patch(pod, change | {"resourceVersion": version}, dry_run)
                if response.code not in (404, 409):
                    break
        except ClusterError as error:
            return Answer(Verdict.REFUSED if dry_run else Verdict.UNKNOWN, str(error))
        if response.code < 300:
            return Answer(Verdict.EVICTED)
        in_doubt = response.code >= 500 and not dry_run
        return Answer(Verdict.UNKNOWN if in_doubt else Verdict.REFUSED, response.status.message)

    def _no_longer_attached(self, pod: Pod) -> Answer:
        if not (found := self.same(pod)):
            return Answer(Verdict.GONE, "the pod is gone")
        if names.SURGED in found.labels:  # The answer to an earlier attempt was lost.
            return Answer(Verdict.EVICTED)
        return Answer(Verdict.REFUSED, "something else took it from its ReplicaSet")

    def restore(self, pod: Pod, surplus: Pod | None = None) -> bool:
        if not (found := self.same(pod)) or found.terminating:
            return False
        template_hash = found.labels.get(names.SURGED)
        # With no ReplicaSet left to adopt it, it keeps the mark, and the clean-up evicts it.
        if template_hash and (owner := self.replica_set_of(found, template_hash)):
            if surplus:
                self._patch(surplus, {"annotations": {names.DELETION_COST: str(1 - 2**31)}})
            change = {
                "labels": {names.TEMPLATE_HASH: template_hash, names.SURGED: None},
                "ownerReferences": [
                    {"$patch": "delete", "uid": ref.uid} for ref in filter(None, [owner.controller])
                ],
            }
            response = self._patch(pod, change).checked(*_IS_GONE)
            if response.code in _IS_GONE and self.same(pod):
                response.checked()
        return True

    def same(self, pod: Pod) -> Pod | None:
        found = self.pod(pod.namespace, pod.name)
        return found if found and found.uid == pod.uid else None

    def _patch(
        self, pod: Pod, metadata: dict[str, Any], dry_run: bool = False, **more: Any
    ) -> Response:
        resource = Resource("", "pods", pod.namespace, pod.name)
        query = {"dryRun": "All"} if dry_run else {}
        patch = {"metadata": {"uid": pod.uid, **metadata}, **more}
        response = self._api.insist("patch", resource, patch, query, STRATEGIC_PATCH)
        if response.code == 200 and not dry_run:
            self._pods_version = version_of(response.body)
        return response

    def set_taint(self, node: str, key: str, taint: Taint | None) -> None:
        """Taints are one list, so the write holds only for the version that was read."""
        resource = Resource("", "nodes", name=node)
        for _ in range(_CONFLICT_ATTEMPTS):
            listed = self._api.items(Resource("", "nodes"), fieldSelector=f"metadata.name={node}")
            if not (found := next(map(msgspec.json.decode, listed), None)):
                return
            present = found["spec"].get("taints", ())
            taints = [
                t for t in present if key not in (t["key"], names.CURRENT_TAINT.get(t["key"]))
            ]
            taints += [msgspec.to_builtins(taint)] if taint else []
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            change = {"metadata": version, "spec": {"taints": taints or None}}
            response = self._api.insist("patch", resource, change, media=MERGE_PATCH)
            if response.code != 409:
                break
        response.checked(404)

    def tolerate(self, pod: Pod, taint: Taint) -> str | None:
        toleration = {"operator": "Equal", **msgspec.to_builtins(taint)}
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": pod.uid},
            {"op": "add", "path": "/spec/tolerations/-", "value": toleration},
        ]
        resource = Resource("", "pods", pod.namespace, pod.name)
        response = self._api.insist("patch", resource, patch, media=JSON_PATCH)
        return None if response.code == 200 else response.status.message or f"HTTP {response.code}"

    def may_taint(self) -> bool:
        return self._api.may("patch", Resource("", "nodes"))

    def require_permissions(self, needs: Needs) -> None:
        for verb, subresource, namespaces in (
            ("create", "eviction", needs.evict),
            ("patch", "", needs.patch),
            ("patch", "status", needs.nominate),
        ):
            anywhere = Resource("", "pods", subresource=subresource)
            if namespaces and not self._api.may(verb, anywhere):
                for namespace in sorted(namespaces):
                    self._api.require(verb, Resource("", "pods", namespace, "", subresource))
        if needs.taint:
            self._api.require("patch", Resource("", "nodes"))


def _quota_objects(
    settings: QuotaSettings, gangs: bool, read: Callable[[Kind], list[Any]]
) -> list[Any]:
    found: list[StoredQuota] = []
    for kind in (kind for kind in kinds.QUOTAS if kind.name in settings.kinds):
        found = found or read(kind)
    roots = [settings.root] if settings.root else [each.spec for each in found]
    wanted = [kinds.FLAVORS] * any(map(names_flavors, roots)) + [*kinds.POD_GROUPS] * gangs
    return [*found, *(item for kind in wanted for item in read(kind))]


def _meaning(response: Response) -> Answer:
    code, status, wait = response.code, response.status, response.retry_after
    causes = {cause.reason: cause.message for cause in status.details.causes}
    message = " ".join((status.message, *causes.values()))
    if 200 <= code < 300:
        return Answer(Verdict.EVICTED)
    if code == 404 or (code == 409 and "UID" in message):
        return Answer(Verdict.GONE, "the pod is gone")
    if code == 409:  # The pod has changed, or the write to its budget kept colliding.
        return Answer(Verdict.BUSY, message)
    if code == 429:
        # With no Retry-After, a budget is spent or an admission webhook says "not now".
        verdict = Verdict.BUSY if wait else Verdict.REFUSED
        return Answer(verdict, message, wait or 1, by_budget="DisruptionBudget" in causes)
    if code == 401 or (code == 403 and "cannot create resource" in message):
        response.checked()
    if code >= 500 and "more than one PodDisruptionBudget" not in message:
        return Answer(Verdict.UNKNOWN, f"HTTP {code} {message}", wait or 1)
    return Answer(Verdict.REFUSED, message)
