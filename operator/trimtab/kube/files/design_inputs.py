"""Reads what `trimtab place` is to design for: manifests, dumps, and short lists."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any

import msgspec
from msgspec import Meta, inspect

from trimtab.kube.decode import kinds, schema
from trimtab.kube.decode.resource_requests import allocatable
from trimtab.kube.decode.scheduling_rules import rules_of
from trimtab.kube.decode.sections import vetted
from trimtab.kube.files.dumps import Dump
from trimtab.kube.files.misplaced import Content, misplaced
from trimtab.model import known, names
from trimtab.model.cluster.objects import ClusterObject, Node, Owner, OwnerRef, Resources, Template
from trimtab.model.cluster.rules import Taint
from trimtab.model.crd.section import Count, Price, Section
from trimtab.model.errors import InputError
from trimtab.model.results.design import Machine
from trimtab.model.units import amount_text

_Amount = int | float | str


class _Entry(Section, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    cpu: _Amount = 0
    memory: _Amount = 0
    resources: dict[str, _Amount] = msgspec.field(default_factory=dict)

    def amounts(self) -> Resources:
        try:
            return allocatable({"cpu": self.cpu, "memory": self.memory, **self.resources})
        except ValueError as error:
            raise InputError(f"{self.name}: {error}") from None


class _Host(_Entry, frozen=True):
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    taints: tuple[schema.Taint, ...] = ()

    def node(self, zone: str = "") -> Node:
        labels = self.labels | ({names.ZONE: zone} if zone else {})
        taints = tuple(Taint(each.key, each.effect, each.value or "") for each in self.taints)
        stated = dict.fromkeys(self.resources.keys() & {"pods"}, 0)  # Even if that is 0.
        return Node(self.name, labels, {}, stated | dict(self.amounts()), taints)


class _Node(_Host, frozen=True):
    zone: str = ""


class _Machine(_Host, frozen=True):
    price: Price | None = None


class _Workload(_Entry, frozen=True):
    replicas: Count = 1
    min_survivors: Count | None = None
    node_selector: dict[str, str] = msgspec.field(default_factory=dict)

    def manifest(self) -> dict[str, Any]:
        """A short list names no image, so this Deployment only holds the room."""
        requests = {name: amount_text(name, n) for name, n in self.amounts().items()}
        # Kubernetes wants a limit for each extended resource.
        limits = {name: text for name, text in requests.items() if "/" in name}
        resources = {"requests": requests} | ({"limits": limits} if limits else {})
        pod: dict[str, Any] = {
            "containers": [{"name": "main", "image": known.PAUSE_IMAGE, "resources": resources}]
        }
        pod |= {"nodeSelector": self.node_selector} if self.node_selector else {}
        labels = {"app": self.name}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        metadata = {"name": self.name, "namespace": "default"}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}

    def owner(self) -> Owner:
        least = {} if self.min_survivors is None else {names.MIN_SURVIVORS: str(self.min_survivors)}
        rules = rules_of(schema.PodSpec(node_selector=self.node_selector), "default", {})
        template = Template({"app": self.name}, self.amounts(), rules, annotations=least)
        ref = OwnerRef("Deployment", self.name, f"default/Deployment/{self.name}")
        return Owner("default", ref, None, template, None, self.replicas)


class _ShortForm(Section, frozen=True):
    nodes: tuple[_Node, ...] = ()
    machines: tuple[_Machine, ...] = ()
    zones: tuple[str, ...] = ()
    workloads: tuple[_Workload, ...] = ()


class DesignInputReader:
    def __init__(self, sources: Sequence[str]) -> None:
        self.objects: list[ClusterObject] = []
        self.machines: list[Machine] = []
        self.zones: list[str] = []
        self._short: list[_Workload] = []
        whole = (*kinds.OWNERS, kinds.DAEMON_SETS)
        dump = Dump(sources, more_kinds=[kinds.DAEMON_SETS], kindless=self._take, whole=whole)
        self._written = {} if dump.header else dump.written  # A snapshot has no images.
        self.objects += dump.objects
        self.header = dump.header
        for twin in _twins(self.objects, self.machines):
            raise InputError(f"{twin} is there twice")

    def manifests(self) -> dict[str, dict[str, Any]]:
        """By the workload's title."""
        written = {
            f"{namespace}/{kind}/{name}": msgspec.json.decode(raw) | {"kind": kind}
            for (kind, namespace, name), raw in self._written.items()
        }
        return written | {each.owner().key: each.manifest() for each in self._short}

    def _take(self, raw: msgspec.Raw, name: str) -> None:
        if other := misplaced([document := msgspec.json.decode(raw)], name, Content.DESIGN):
            raise InputError(other)
        try:
            written = vetted(document, inspect.type_info(_ShortForm), "$")
            short = msgspec.convert(written, _ShortForm)
            self.objects += (each.node(each.zone) for each in short.nodes)
            self.objects += (each.owner() for each in short.workloads)
            self._short += short.workloads
            self.machines += (Machine(each.node(), each.price) for each in short.machines)
        except (msgspec.ValidationError, InputError) as error:
            raise InputError(f"{name}: {str(error).replace('$.', '')}") from None
        self.zones += (zone for zone in short.zones if zone not in self.zones)


def _twins(objects: Sequence[ClusterObject], machines: Sequence[Machine]) -> Iterator[str]:
    titles = [f"machine {each.model.name}" for each in machines]
    titles += (f"node {each.name}" for each in objects if isinstance(each, Node))
    titles += (each.key for each in objects if isinstance(each, Owner))
    return (title for title, following in pairwise(sorted(titles)) if title == following)
