"""Reads a short list of nodes and workloads."""

from typing import Annotated

import msgspec
from msgspec import Meta, inspect

from trimtab.kube.documents import MIB, display_name, read_text, yaml_documents
from trimtab.kube.policies import vetted
from trimtab.kube.requests import allocatable
from trimtab.model import names
from trimtab.model.errors import InputError
from trimtab.model.objects import Node, OwnerRef, Pod, Resources
from trimtab.model.rules import Rules
from trimtab.model.section import Section
from trimtab.model.snapshot import Snapshot
from trimtab.planning.design import Demand


class _Entry(Section, frozen=True):
    name: Annotated[str, Meta(min_length=1, max_length=253)]
    cpu: float | str = 0
    memory: float | str = 0

    @property
    def amounts(self) -> Resources:
        return allocatable({"cpu": self.cpu, "memory": self.memory})


class _Node(_Entry, frozen=True):
    zone: str = ""


class _Workload(_Entry, frozen=True):
    replicas: Annotated[int, Meta(ge=1, le=1000)] = 1
    min_survivors: Annotated[int, Meta(ge=0)] = 0


class _Sketch(Section, frozen=True):
    nodes: Annotated[tuple[_Node, ...], Meta(min_length=1, max_length=50)]
    workloads: Annotated[tuple[_Workload, ...], Meta(min_length=1, max_length=60)]

    def __post_init__(self) -> None:
        for entries in (self.nodes, self.workloads):
            if len({each.name for each in entries}) < len(entries):
                raise ValueError("two nodes or two workloads have the same name")


def read_sketch(source: str) -> tuple[Snapshot, list[Demand]]:
    name = display_name(source)
    if len(documents := yaml_documents(read_text(source, MIB), name)) != 1:
        raise InputError(f"{name} must hold one document, with nodes and workloads")
    try:
        sketch = msgspec.convert(vetted(documents[0], inspect.type_info(_Sketch), "$"), _Sketch)
        pods = [pod for each in sketch.workloads for pod in _pods(each)]
        snapshot = Snapshot.of([*map(_node, sketch.nodes), *pods], 0)
    except (ValueError, InputError) as error:
        raise InputError(f"{name}: {error}") from None
    demands = []
    for each in sketch.workloads:
        demands.append(Demand(key := f"default/Deployment/{each.name}"))
        # Capped as the goal `survive` caps it.
        if survivors := min(each.min_survivors, each.replicas - 1):
            demands.append(Demand(key, survivors))
    return snapshot, demands


def _node(node: _Node) -> Node:
    labels = {names.HOSTNAME: node.name} | ({names.ZONE: node.zone} if node.zone else {})
    return Node(node.name, labels, {}, {**node.amounts, "pods": 110})


def _pods(each: _Workload) -> list[Pod]:
    owner = OwnerRef("Deployment", each.name, each.name)
    notes, requests = {names.MIN_SURVIVORS: str(each.min_survivors)}, each.amounts
    uids = (f"{each.name}-{number}" for number in range(each.replicas))
    return [Pod("default", uid, uid, {}, notes, owner, requests, Rules()) for uid in uids]
