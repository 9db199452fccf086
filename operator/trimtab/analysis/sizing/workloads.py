"""The requests of every workload that keeps running."""

from collections.abc import Iterator

from msgspec.structs import replace

from trimtab.analysis.sizing.pods import PodSizes, Room
from trimtab.analysis.sizing.requests import Sizer, confidence_of
from trimtab.model.cluster.objects import OwnerRef, Pod
from trimtab.model.cluster.sizing import (
    ALL_CONTAINERS,
    ContainerSize,
    HorizontalAutoscaler,
    LimitRange,
    VerticalAutoscaler,
)
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.use import MEASURABLE, Profile
from trimtab.model.cluster.workload import REPLICATED_KINDS, Workload
from trimtab.model.errors import InputError, UseError
from trimtab.model.results.sizing import Recommendation, Sizing, Unsized
from trimtab.planning.constraints.types import by_key

SIZING_KINDS = ("HorizontalPodAutoscaler", "VerticalPodAutoscaler", "LimitRange")
_PATCHED_KINDS = (*REPLICATED_KINDS, "DaemonSet")


def sizing_of(snapshot: Snapshot) -> Sizing:
    if not (use := snapshot.use):
        raise InputError("no use was measured; give --prometheus URL, or a snapshot taken with it")
    if use.trouble:
        raise UseError(use.trouble)
    for kind in (each for each in SIZING_KINDS if each in snapshot.unreadable):
        raise UseError(f"requests cannot be sized while a {kind} may be unreadable")
    cluster, found = _Cluster(snapshot), list[Recommendation | Unsized]()
    for workload in snapshot.workloads.values():
        # A static pod's owner is its node, and a task's next pod may have other work.
        if workload.pods and workload.kind != "Node" and not workload.pods[0].is_task:
            found += cluster.advise(workload, use.profiles.get(workload.key, {}))
    advice = [each for each in found if isinstance(each, Recommendation)]
    worth = dict.fromkeys((each.workload for each in advice), 0.0)
    for each in advice:
        worth[each.workload] += sum(each.freed(r) / (cluster.total[r] or 1) for r in MEASURABLE)
    advice.sort(key=lambda each: (not each.changes, -worth[each.workload], each.workload))
    return Sizing(use, advice, [each for each in found if isinstance(each, Unsized)], worth)


class _Cluster:
    def __init__(self, snapshot: Snapshot) -> None:
        rules, rooms = snapshot.sizing_rules, [n.allocatable for n in snapshot.nodes.values()]
        self._snapshot = snapshot
        self._hpas = by_key((r.workload, r) for r in rules if isinstance(r, HorizontalAutoscaler))
        self._vpas = by_key((r.workload, r) for r in rules if isinstance(r, VerticalAutoscaler))
        ranges = (each for each in rules if isinstance(each, LimitRange))
        self._ranges = by_key((each.namespace, limit) for each in ranges for limit in each.limits)
        self._room = Room(snapshot)
        self.total = {r: sum(each.get(r, 0) for each in rooms) for r in MEASURABLE}

    def advise(
        self, workload: Workload, profiles: dict[str, Profile]
    ) -> Iterator[Recommendation | Unsized]:
        """By the newest pod, which has the defaults and sidecars that admission adds."""
        pod = max(workload.pods, key=lambda each: each.started)
        sizers, ranges = dict[str, Sizer](), self._ranges[workload.namespace]
        for size in (each for each in pod.sizes if each.keeps_running):
            if reason := self._why_not(workload, pod, size, profiles):
                yield Unsized(workload.key, size.name, reason)
                continue
            killed = any(size.name in p.oom_killed and size in p.sizes for p in workload.pods)
            facts = pod.qos == "Guaranteed", killed, [each for each in ranges if not each.of_pod]
            sizers[size.name] = Sizer(size, profiles[size.name], *facts)
        sizes = PodSizes(pod, (self._sized(workload, each) for each in sizers.values()))
        notes = list(sizes.mend(workload, [each for each in ranges if each.of_pod], self._room))
        for name, sizer in sizers.items():
            advised, (patched, instead) = (
                sizes.advised[name],
                self._where_set(workload, pod, sizer.size),
            )
            instead += ["its limits change with its requests"] * (
                advised.limits != sizer.size.limits
            )
            said = dict.fromkeys((*sizer.notes, *notes, *instead * (advised != sizer.size)))
            yield Recommendation(
                workload=workload.key,
                replicas=len(workload.pods),
                now=sizer.size,
                advised=advised,
                profile=sizer.profile,
                confidence=confidence_of(sizer.profile),
                notes=tuple(said),
                patched=patched,
                listed_with=tuple(self._stated(workload, advised.is_init) or [name]),
            )

    def _why_not(
        self, workload: Workload, pod: Pod, size: ContainerSize, profiles: dict[str, Profile]
    ) -> str | None:
        if pod.is_placeholder:
            return "it is a placeholder, whose requests are the room that it keeps free"
        if all(vpas := [self._vpa_of(workload, size.name, each) for each in MEASURABLE]):
            return f"VerticalPodAutoscaler {vpas[0]} manages it"
        if pod.sized_as_whole:
            return "its pod has requests of its own"
        own = (self._stated(workload, size.is_init) or {}).get(size.name, size)
        for resource in (name for name, vpa in zip(MEASURABLE, vpas, strict=True) if not vpa):
            pairs = (own.requests, size.requests), (own.limits, size.limits)
            if any(resource in new and new[resource] != old.get(resource) for new, old in pairs):
                return "its template has other resources than its pods, as in a rollout"
        return None if size.name in profiles else "its use is not known yet"

    def _vpa_of(self, workload: Workload, container: str, resource: str) -> str | None:
        for each in (vpa for key in _targets(workload) for vpa in self._vpas[key]):
            if resource in each.controlled.get(container, each.controlled.get(ALL_CONTAINERS, ())):
                return each.name
        return None

    def _hpa_of(self, workload: Workload, container: str, resource: str) -> str | None:
        wanted = {(container, resource), (ALL_CONTAINERS, resource)}
        hpas = (hpa for key in _targets(workload) for hpa in self._hpas[key])
        return next((each.name for each in hpas if wanted.intersection(each.utilizations)), None)

    def _sized(self, workload: Workload, sizer: Sizer) -> ContainerSize:
        size = sizer.size
        requests, limits = dict(size.requests), dict(size.limits)
        for resource in MEASURABLE:
            if name := self._vpa_of(workload, size.name, resource):
                sizer.notes.append(f"{resource} stays: VerticalPodAutoscaler {name} manages it")
            elif name := self._hpa_of(workload, size.name, resource):
                why = f"HorizontalPodAutoscaler {name} scales by use over this request"
                sizer.notes.append(f"{resource} stays: {why}")
            else:
                requests[resource], limit = sizer.advise(resource)
                limits |= {resource: limit} if limit else {}
        return replace(size, requests=requests, limits=limits)

    def _where_set(
        self, workload: Workload, pod: Pod, size: ContainerSize
    ) -> tuple[OwnerRef | None, list[str]]:
        """The object to patch, or else a note."""
        top, owner = workload.top, self._snapshot.workload_owner(workload.pods[0])
        if parent := owner and owner.controller:
            top = parent
        if not top or top.is_custom or top.kind not in _PATCHED_KINDS:
            return None, [f"no patch: set it in {top.kind} {top.name}"] if top else []
        stated = self._stated(workload, size.is_init)
        if stated is None and (size.is_init or sum(not e.is_init for e in pod.sizes) > 1):
            return None, [f"no patch: the template of its {top.kind} is not known"]
        if stated is not None and size.name not in stated:
            return None, ["no patch: admission adds this container, so set it there"]
        return top, []

    def _stated(self, workload: Workload, is_init: bool) -> dict[str, ContainerSize] | None:
        """The template's containers or init containers, in their order."""
        owner = self._snapshot.workload_owner(workload.pods[0])
        if not (owner and owner.template):
            return None
        return {each.name: each for each in owner.template.sizes if each.is_init == is_init}


def _targets(workload: Workload) -> set[str]:
    """An operator's autoscaler may name the custom resource, and not what that owns."""
    parents = filter(None, (owner.controller for owner in workload.owners))
    keys = workload.key, *(f"{workload.namespace}/{ref.kind}/{ref.name}" for ref in parents)
    return {key.lower() for key in keys}
