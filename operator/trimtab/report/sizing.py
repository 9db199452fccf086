"""Recommended requests, for people, for programs, and as patches."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import yaml

from trimtab.model.cluster.use import MEASURABLE, Use
from trimtab.model.results.sizing import Confidence, Recommendation, Sizing
from trimtab.model.units import amount_text
from trimtab.report.data import Document, use_document
from trimtab.report.overview import Overview
from trimtab.report.screen import LINES, Next, Table, screen
from trimtab.report.text import counted, have

_MIB, _GIB = 2**20, 2**30


def sizing_text(sizing: Sizing, everything: bool = False, then: Next | None = None) -> str:
    notes = [] if everything else _unlisted(sizing)
    tables = sizing_tables(sizing, everything)
    return screen(_conclusion(sizing), tables, notes, then, None if everything else LINES)


def sizing_tables(sizing: Sizing, everything: bool) -> list[Table]:
    listed = [each for each in sizing.recommendations if everything or each.changes]
    header = "WORKLOAD", "CONTAINER", "CPU", "MEDIAN/MOST", "MEMORY", "MEDIAN/MOST", "CONFIDENCE"
    notes = [(e.workload, e.now.name, note) for e in sizing.recommendations for note in e.notes]
    unsized = [(each.workload, each.container, each.reason) for each in sizing.unsized]
    return [
        Table("Requests", header, list(map(_row, listed))),
        Table("Notes", ("WORKLOAD", "CONTAINER", "NOTE"), notes),
        Table("Not sized", ("WORKLOAD", "CONTAINER", "WHY"), unsized * everything),
    ]


def sizing_overview(sizing: Sizing) -> Overview:
    title, *evidence = _conclusion(sizing)
    changed = [each for each in sizing.recommendations if each.changes]
    if not changed:
        nothing = ["Nothing."]
        return Overview(title, evidence, ["No request is changed."], nothing, nothing)
    raised = sum(any(each.freed(resource) < 0 for resource in MEASURABLE) for each in changed)
    lowered = sum(any(each.freed(resource) > 0 for resource in MEASURABLE) for each in changed)
    wrong = [
        f"{have(count, 'container', 'requests', 'request')} {amount} than measured use calls for."
        for count, amount in ((lowered, "more"), (raised, "less"))
        if count
    ]
    replicas = {each.workload: each.replicas for each in changed}
    by_hand = sum(not each.patched for each in changed)
    action = [f"You patch {counted(len(replicas), 'workload')}. Trimtab edits none."]
    action += [f"{have(by_hand, 'change', 'has', 'have')} no patch; see the notes."] * bool(by_hand)
    risk = [f"Each patch starts a rollout, of {counted(sum(replicas.values()), 'pod')} in all."]
    if brief := sum(each.confidence is not Confidence.HIGH for each in changed):
        risk.append(f"{have(brief, 'change', 'rests', 'rest')} on less than six days of use.")
    if limits := sum(each.advised.limits != each.now.limits for each in changed):
        risk.append(f"The limits of {counted(limits, 'container')} change too.")
    return Overview(title, [*wrong, *evidence], action, [f"They {_freed(changed)}."], risk)


def _freed(changed: Sequence[Recommendation]) -> str:
    cores, memory = (sum(each.freed(resource) for each in changed) for resource in MEASURABLE)
    effects = _effect(cores / 1000, "cores"), _effect(memory / _GIB, "GiB")
    return " and ".join(effects).replace(" and free", " and", cores >= 0)


def _conclusion(sizing: Sizing) -> Iterator[str]:
    known = sizing.recommendations
    if changed := [each for each in known if each.changes]:
        containers = counted(len(known), "container")
        yield f"New requests for {len(changed):,} of {containers} would {_freed(changed)}."
    else:
        yield f"No request should change ({counted(len(known), 'container')})."
    yield f"Use: {sizing.use}."
    if unsure := sum(each.confidence is Confidence.LOW for each in known):
        yield f"Nothing is lowered for {counted(unsure, 'container')} with too little recent use."


def _effect(freed: float, unit: str) -> str:
    return f"free {freed:,.1f} {unit}" if freed >= 0 else f"take {-freed:,.1f} {unit} more"


def _row(each: Recommendation) -> Sequence[str]:
    cells = [each.workload, each.now.name]
    for resource in MEASURABLE:
        now, then = (_text(size.requests, resource, "none") for size in (each.now, each.advised))
        use = _evidence(each.profile.of(resource), resource)
        cells += now if now == then else f"{now} -> {then}", f"{use['median']}/{use['highest']}"
    return *cells, f"{each.confidence} ({each.profile.hours}h)"


def _unlisted(sizing: Sizing) -> list[str]:
    hidden = sum(not each.changes for each in sizing.recommendations) + len(sizing.unsized)
    unsized = f", {len(sizing.unsized):,} of them not sized" * bool(sizing.unsized)
    return [f"--all lists {counted(hidden, 'more container')}{unsized}."] * bool(hidden)


def _text(amounts: Mapping[str, int], resource: str, otherwise: str = "0") -> str:
    return amount_text(resource, amounts[resource]) if resource in amounts else otherwise


def _quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {resource: _text(amounts, resource) for resource in MEASURABLE if resource in amounts}


def _evidence(use: Use, resource: str) -> dict[str, str]:
    def text(amount: int) -> str:
        return f"{amount}m" if resource == "cpu" else f"{math.ceil(amount / _MIB)}Mi"

    return {"median": text(use.median), "highest": text(use.highest), "atStart": text(use.at_start)}


def sizing_document(sizing: Sizing) -> Document:
    def recommendation(each: Recommendation) -> Document:
        profile = each.profile
        return {
            "workload": each.workload,
            "container": each.now.name,
            **{resource: _text(each.advised.requests, resource) for resource in MEASURABLE},
            "limits": _quantities(each.advised.limits),
            "changes": each.changes,
            "current": {
                "requests": _quantities(each.now.requests),
                "limits": _quantities(each.now.limits),
            },
            "replicas": each.replicas,
            "confidence": each.confidence.value,
            "evidence": {
                "hours": profile.hours,
                **{resource: _evidence(profile.of(resource), resource) for resource in MEASURABLE},
            },
            "notes": list(each.notes),
        }

    return {
        "use": use_document(sizing.use),
        "recommendations": list(map(recommendation, sizing.recommendations)),
        "unsized": list(map(asdict, sizing.unsized)),
    }


def patches_text(sizing: Sizing) -> str:
    """One strategic merge patch for each workload."""
    patches: dict[str, Document] = {}
    for each in sizing.recommendations:
        if each.changes and (ref := each.patched):
            pod: Document = {}
            patch = {
                "apiVersion": f"{ref.group}/v1".lstrip("/"),
                "kind": ref.kind,
                "metadata": {"name": ref.name, "namespace": each.workload.partition("/")[0]},
                "spec": {"template": {"spec": pod}},
            }
            pod = patches.setdefault(each.workload, patch)["spec"]["template"]["spec"]
            field = "initContainers" if each.now.is_init else "containers"
            # kustomize would put a container that is named alone first, and order matters.
            listed = pod.setdefault(field, [{"name": name} for name in each.listed_with])
            listed[each.listed_with.index(each.now.name)]["resources"] = _resources(each)
    return yaml.safe_dump_all([patches[key] for key in sorted(patches)], sort_keys=False)


def _resources(each: Recommendation) -> Document:
    """Only what changes, so that the patch leaves the rest to whoever sets it."""
    sides = {
        "requests": (each.now.requests, each.advised.requests),
        "limits": (each.now.limits, each.advised.limits),
    }
    changed = {
        side: {r: amount_text(r, amount) for r, amount in new.items() if amount != old.get(r)}
        for side, (old, new) in sides.items()
    }
    return {side: amounts for side, amounts in changed.items() if amounts}
