"""Names a file that was given to the wrong command or flag, and says where it belongs."""

import shlex
from collections.abc import Iterable
from enum import Enum
from typing import Any

from trimtab.model.cluster.workload import REPLICATED_KINDS
from trimtab.model.crd import policy, rule


class Content(Enum):
    """What it is called, and the command that takes it. The first that fits a file names it."""

    DUMP = "a dump of a cluster", "trimtab plan -f {}"
    SAVED_PLAN = "a saved plan", "trimtab run --plan {}"
    DESCHEDULER = "a descheduler's policy", "trimtab convert {}"
    POLICY = f"a {policy.KIND}", "trimtab plan --policy {}"
    DESIGN = "a list of nodes, machines or workloads to design for", "trimtab place -f {}"
    MANIFESTS = "workloads' manifests with no cluster", "trimtab place -f {} -f NODES"
    RULE = f"a {rule.KIND}", "kubectl apply -f {}"
    KUBECONFIG = "a kubeconfig", "trimtab plan --kubeconfig {}"


_BY_KIND = {
    **dict.fromkeys(("Node", "NodeList", "Snapshot"), Content.DUMP),
    **dict.fromkeys((*REPLICATED_KINDS, "DaemonSet"), Content.MANIFESTS),
    "DeschedulerPolicy": Content.DESCHEDULER,
    policy.KIND: Content.POLICY,
    rule.KIND: Content.RULE,
    "Config": Content.KUBECONFIG,
}
_DESIGN_LISTS = {"nodes", "machines", "workloads", "zones"}


def misplaced(documents: Iterable[Any], name: str, but: Content | None = None) -> str | None:
    """The message for a file that holds something other than what was wanted of it."""
    found = {content for each in documents for content in _contents(each)}
    return _message(found, name, but)


def misplaced_kinds(kinds: Iterable[str], name: str) -> str | None:
    """For a dump that has no node."""
    named = set(kinds)
    # With pods, it is a dump that lacks its nodes.
    return None if "Pod" in named else _message(set(map(_BY_KIND.get, named)), name, Content.DUMP)


def _message(found: set[Any], name: str, but: Content | None) -> str | None:
    content = next((each for each in Content if each in found), None)
    if content is None or (but and but in found):
        return None
    what, command = content.value
    path = "-" if name == "standard input" else shlex.quote(name)
    return f"{name} holds {what}; try: {command.format(path)}"


def _contents(document: Any) -> Iterable[Content | None]:
    if not isinstance(document, dict):
        return ()
    kind, items, data = document.get("kind"), document.get("items"), document.get("data")
    if kind == "List" and isinstance(items, list):
        return [_BY_KIND.get(str(each.get("kind"))) for each in items if isinstance(each, dict)]
    if kind == "ConfigMap" and isinstance(data, dict):
        return [Content.DESCHEDULER for text in data.values() if "DeschedulerPolicy" in str(text)]
    if "deschedulerPolicy" in document:
        return [Content.DESCHEDULER]
    if kind is not None:
        return [_BY_KIND.get(str(kind))]
    if document.keys() >= {"moves", "evictions"}:
        return [Content.SAVED_PLAN]
    return [Content.DESIGN] if document and document.keys() <= _DESIGN_LISTS else ()
