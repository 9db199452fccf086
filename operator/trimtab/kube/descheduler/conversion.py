"""Puts the RebalancePolicies together, and reports every field that had no part in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from trimtab.kube.descheduler import selectors
from trimtab.kube.descheduler.evictor import Reach
from trimtab.kube.descheduler.fields import Effect, Note, word
from trimtab.kube.descheduler.goals import goals
from trimtab.kube.descheduler.retiring import FINISHED
from trimtab.kube.descheduler.scopes import Part, parts_of
from trimtab.kube.descheduler.sources import Setup, find, interval
from trimtab.kube.descheduler.versions import Strategy, enabled
from trimtab.kube.descheduler.wishes import duration
from trimtab.kube.files.documents import MIB, display_name, read_text, yaml_documents
from trimtab.kube.files.misplaced import Content, misplaced
from trimtab.kube.files.policies import parse_policy
from trimtab.model.crd.policy import API_VERSION, KIND, Limits, Protect
from trimtab.model.errors import InputError
from trimtab.model.units import seconds

LARGEST = 4 * MIB
_MOST_EVICTIONS = 1_000_000
_PER_NODE = "maxEvictionsPerNode"
_LIMITS = {
    "maxNoOfPodsToEvictTotal": "maxEvictions",
    "maxNoOfPodsToEvictPerNode": _PER_NODE,
    "maxNoOfPodsToEvictPerNamespace": "maxEvictionsPerNamespace",
}
_NO_COUNTERPART = {
    "gracePeriodSeconds": "each pod gets its own grace period",
    "evictionFailureEventNotification": "refused evictions show in the policy's status",
    "metricsCollector": "Trimtab reads the metrics API unless it is given --prometheus",
    "metricsProviders": "give Prometheus as --prometheus, or as the chart's prometheus.url",
    "tracing": "Trimtab does not trace",
}


@dataclass(frozen=True)
class Conversion:
    document: dict[str, Any]
    notes: list[Note]
    more: Sequence[dict[str, Any]] = ()
    """The policies after the first."""

    @property
    def documents(self) -> list[dict[str, Any]]:
        return [self.document, *self.more]

    def text(self) -> str:
        text: str = yaml.dump_all(self.documents, Dumper=_Dumper, sort_keys=False, width=100)
        return text.replace("  mode: Plan\n", "  mode: Plan # Apply lets Trimtab evict.\n")


class _Dumper(yaml.SafeDumper):
    """Indents lists, and keeps lists of words on one line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def words_or_block(self, items: list[Any]) -> yaml.Node:
        flow = all(isinstance(each, str | int) for each in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=flow)

    def text(self, value: str) -> yaml.Node:
        # kubectl takes y, n and 1e3 for no text, though PyYAML does.
        doubtful = value.lower() in ("y", "n") or (value[:1].isdigit() and value[-1] not in "hms")
        return self.represent_scalar("tag:yaml.org,2002:str", value, '"' if doubtful else None)


_Dumper.add_representer(list, _Dumper.words_or_block)
_Dumper.add_representer(str, _Dumper.text)


def convert_file(source: str) -> Conversion:
    name = display_name(source)
    documents = yaml_documents(read_text(source, LARGEST), name)
    try:
        return convert_documents(documents)
    except InputError as error:
        other = misplaced(documents, name, Content.DESCHEDULER)
        raise InputError(other or f"{name}: {error}") from None


def convert_documents(documents: list[Any]) -> Conversion:
    notes: list[Note] = []
    setup = find(documents, notes)
    if not (strategies := enabled(setup.policy, setup.version)):
        raise InputError(_why_no_goal(notes))
    parts, limits = parts_of(strategies), _limits(setup)
    first, *more = (_document(part, setup, limits) for part in parts)
    if more:
        text = f"each of the {len(parts)} policies has these limits to itself"
        notes.append(Note(Effect.WIDER, text))
    _report_the_rest(setup)
    return Conversion(first, _grouped(notes), more)


def _why_no_goal(notes: list[Note]) -> str:
    left_out = [each for each in _grouped(notes) if each.effect is Effect.LEFT_OUT]
    reasons = (f"{', '.join(each.paths[:2])}: {each.text}" for each in left_out[:5])
    return (
        f"the policy would have no goal, because {'; '.join(reasons) or 'no strategy is enabled'}"
    )


def _document(part: Part, setup: Setup, limits: dict[str, int]) -> dict[str, Any]:
    shared, strategies = part.reach, part.strategies
    min_age = seconds(Protect().min_pod_age) if shared.min_age is None else shared.min_age
    protect = {
        "minPodAge": duration(min_age),
        "allow": sorted(shared.allow),
        "also": sorted(shared.also),
        "priorityThreshold": shared.priority,
        "priorityClassThreshold": shared.priority_class or None,
        "minReplicas": shared.min_replicas if shared.min_replicas > 1 else None,
    }
    per_node = (limits.get(_PER_NODE), *(each.wish.most_per_node for each in strategies))
    least = min((each for each in per_node if each is not None), default=None)
    spec = {
        "mode": "Plan",
        **_pruned({"suspend": setup.suspend.flag() or None, "scope": _scope(setup, shared)}),
        "goals": goals(strategies, min_age),
        **_pruned({"protect": protect, "limits": {**limits, _PER_NODE: least}}),
        **_pruned({"schedule": {"interval": interval(setup)}}),
    }
    setup.policy.notes.extend(_differences(strategies, shared))
    _report_finished_pods(strategies, shared)
    metadata = {"name": part.name}
    document = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}
    try:
        parse_policy(document)
    except InputError as error:
        raise InputError(f"it does not fit in a {KIND}: {error}") from None
    return document


def _scope(setup: Setup, shared: Reach) -> dict[str, Any]:
    nodes = shared.nodes | selectors.from_text(setup.policy["nodeSelector"])
    nodes |= selectors.from_text(setup.flags["node-selector"])
    scope = {}
    for name, wanted in (("node", nodes), ("namespace", shared.namespaces), ("pod", shared.pods)):
        requirements, possible = selectors.combined(wanted)
        scope[f"{name}Selector"] = selectors.written(requirements)
        if not possible:
            text = f"no {name} passes all the filters, so nothing will move; split the profile"
            setup.policy.remark(Effect.LEFT_OUT, text)
    return scope


def _limits(setup: Setup) -> dict[str, int]:
    limits = {}
    for theirs, ours in _LIMITS.items():
        if limit := setup.policy[theirs]:
            limits[ours] = min(limit.whole(), _MOST_EVICTIONS)
            if limit.value > _MOST_EVICTIONS:
                limit.remark(Effect.APPROXIMATE, f"lowered to {_MOST_EVICTIONS:,}")
            elif limit.value == 0:
                limit.remark(Effect.APPROXIMATE, "0 allows no eviction; remove it to have no limit")
    if flag := setup.flags["max-pods-to-evict-per-node"]:
        given = word(flag.take())
        if not (given.isdecimal() and len(given) < 7):
            raise flag.error("must be a whole number below 1,000,000")
        if most := int(given):
            limits[_PER_NODE] = min(most, limits.get(_PER_NODE, most))
    if "maxEvictions" not in limits:
        most = Limits().max_evictions
        text = f"limits.maxEvictions is {most} a run, where the descheduler had no limit"
        setup.policy.notes.append(Note(Effect.NOTE, text))
        return {"maxEvictions": most, **limits}
    return limits


def _differences(strategies: list[Strategy], shared: Reach) -> list[Note]:
    stay = "single replicas, running Jobs, gangs and other schedulers' pods stay; see protect.allow"
    notes = [Note(Effect.NOTE, stay)]
    if shared.min_age is None:
        text = f"pods younger than {Protect().min_pod_age} stay; see protect.minPodAge"
        notes.append(Note(Effect.NOTE, text))
    if "LocalStorage" not in shared.allow:
        text = (
            "an emptyDir does not keep a pod in place if it is in memory, is a service mesh's "
            "or is marked safe-to-evict"
        )
        notes.append(Note(Effect.WIDER, text))
    if any(each.wish.goal != "retire" for each in strategies):
        notes.append(Note(Effect.NOTE, "a pod moves only if it fits elsewhere"))
        text = "a pod in scope that breaks no rule may move to make room for one that does"
        notes.append(Note(Effect.WIDER, text))
    return notes


def _report_finished_pods(strategies: list[Strategy], shared: Reach) -> None:
    """The descheduler's protections hold in any phase, and these of Trimtab's while a pod runs."""
    lapsed = sorted((shared.also - {"PersistentVolume"}) | ({"LocalStorage"} - shared.allow))
    text = (
        "retire evicts finished pods whatever their local storage or budget"
        + f": {', '.join(lapsed)} will not keep them" * bool(lapsed)
    )
    for each in strategies:
        entries = each.wish.settings.get("matching", ())
        if any(phase in FINISHED for entry in entries for phase in entry.get("phases", ())):
            each.place.remark(Effect.WIDER, text)


def _report_the_rest(setup: Setup) -> None:
    for name, reason in _NO_COUNTERPART.items():
        setup.policy[name].settle(Effect.LEFT_OUT, reason)
    for name, flag in setup.flags.entries().items():
        if name == "dry-run":
            flag.remark(Effect.NOTE, "mode: Plan is the dry run")
        elif name == "evict-local-storage-pods":
            flag.remark(Effect.LEFT_OUT, "add LocalStorage to protect.allow if this was in effect")
        elif next(flag.unread(), None) or not flag:
            flag.remark(Effect.NOTE, "a flag of the descheduler's process, not of its policy")
    for each, hint in setup.policy.unread():
        each.remark(Effect.WIDER, f"not known here, so whatever it spared may move{hint}")


def _grouped(notes: list[Note]) -> list[Note]:
    """Says each thing once, with all the places that it holds for."""
    paths: dict[Note, dict[str, None]] = {}
    for note in sorted(notes, key=lambda each: list(Effect).index(each.effect)):
        paths.setdefault(replace(note, paths=()), {}).update(dict.fromkeys(note.paths))
    return [replace(note, paths=tuple(places)) for note, places in paths.items()]


def _pruned(section: dict[str, Any]) -> dict[str, Any]:
    inner = {k: _pruned(v) if isinstance(v, dict) else v for k, v in section.items()}
    return {key: value for key, value in inner.items() if value not in (None, [], {})}
