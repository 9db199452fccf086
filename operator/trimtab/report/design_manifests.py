"""A design as manifests that the default scheduler follows pod for pod.

A controller has one template, and a template can ask only for the same number on each of some
nodes. So a workload becomes one controller for each number that it has on a node.
"""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy

import yaml

from trimtab.model import names
from trimtab.model.errors import InputError
from trimtab.model.results.design import Design
from trimtab.model.suggestions import some_of
from trimtab.planning.constraints.types import by_key
from trimtab.report.data import Document

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NOT_DECLARED = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
)


def manifests_text(design: Design, sources: Mapping[str, Document]) -> str:
    """`sources` has each workload's manifest, by its title."""
    replicated = {title: source for title, source in sources.items() if source["kind"] != "Job"}
    if lacking := [title for title in design.inputs.workloads if title not in replicated]:
        raise InputError(
            "-o manifests needs the Deployment or StatefulSet of each workload in -f, "
            f"and there is none for {some_of(lacking, 3)}"
        )
    key = names.DESIGNED_AS if design.fleet else names.HOSTNAME
    labels = {n.name: n.name if design.fleet else n.labels[names.HOSTNAME] for n in design.nodes}
    documents = list[Document]()
    for title, pods in design.pods.items():
        if title in design.inputs.workloads:
            documents += _pinned(
                _declared(sources[title]), key, Counter(labels[p.node] for p in pods)
            )
        elif title in sources:
            documents.append(_declared(sources[title]))
    for identity, count in Counter(map(_identity, documents)).items():
        if count > 1:
            raise InputError(f"a part of a split workload would be a second {identity}; rename it")
    head = ""
    if design.fleet:
        head = f"# Label each node with its name in the design, such as {key}=NAME.\n"
    return head + yaml.safe_dump_all(documents, sort_keys=False).rstrip("\n")


def _identity(document: Document) -> str:
    metadata = document["metadata"]
    return f"{metadata.get('namespace', 'default')}/{document['kind']}/{metadata['name']}"


def _declared(source: Document) -> Document:
    """Without what an API server has added."""
    given = source["metadata"]
    marks = {k: v for k, v in (given.get("annotations") or {}).items() if k not in _NOT_DECLARED}
    metadata = {
        field: given[field] for field in ("name", "namespace", "labels") if given.get(field)
    }
    metadata |= {"annotations": marks} if marks else {}
    version = "v1" if source["kind"] == "ReplicationController" else "apps/v1"
    return {
        "apiVersion": version,
        "kind": source["kind"],
        "metadata": metadata,
        "spec": source["spec"],
    }


def _pinned(source: Document, key: str, counts: Mapping[str, int]) -> Iterator[Document]:
    """The part with the most replicas keeps the workload's name."""
    parts = by_key((count, node) for node, count in sorted(counts.items()))
    in_order = sorted(parts.items(), key=lambda each: (-each[0] * len(each[1]), each[0]))
    for place, (count, nodes) in enumerate(in_order):
        part = deepcopy(source)
        spec, mark = part["spec"], {names.PER_NODE: str(count)} if len(parts) > 1 else {}
        part["metadata"]["name"] += f"-x{count}" * bool(place)
        spec["replicas"] = count * len(nodes)
        metadata = _section(spec["template"], "metadata")
        # Other workloads may have all of this one's labels, and must not count in its spread.
        own = {names.LAYOUT_PART: f"{zlib.crc32(_identity(part).encode()):08x}"}
        metadata["labels"] = (metadata.get("labels") or {}) | mark | own
        if mark:
            selector = _section(spec, "selector")
            is_plain = part["kind"] == "ReplicationController"
            (selector if is_plain else _section(selector, "matchLabels")).update(mark)
        _confine(spec["template"]["spec"], key, nodes, own)
        yield part


def _confine(pod: Document, key: str, nodes: Sequence[str], labels: Mapping[str, str]) -> None:
    """The layout meets the pod's own rules for nodes and for spread, and so takes their place."""
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(nodes)}]}
    _section(_section(pod, "affinity"), "nodeAffinity")[_REQUIRED] = {"nodeSelectorTerms": [term]}
    pod.pop("nodeName", None)
    pod.pop("topologySpreadConstraints", None)
    if len(nodes) > 1:
        evenly = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
        pod["topologySpreadConstraints"] = [
            evenly | {"labelSelector": {"matchLabels": dict(labels)}}
        ]


def _section(parent: Document, name: str) -> Document:
    section: Document = parent.get(name) or {}
    parent[name] = section
    return section
