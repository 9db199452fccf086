"""Finds the policy in a file, and how the descheduler is run with it."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from trimtab.kube.descheduler.chart import with_defaults
from trimtab.kube.descheduler.fields import Effect, Field, Note, word
from trimtab.kube.descheduler.versions import V1, V2
from trimtab.kube.descheduler.wishes import duration
from trimtab.kube.files.documents import yaml_documents
from trimtab.model.errors import InputError

KIND = "DeschedulerPolicy"
_VALUES = ("deschedulerPolicy", "deschedulerPolicyAPIVersion", "deschedulingInterval", "cmdOptions")
# A CronJob comes before the Jobs that it made, and those before their pods.
_RUNNERS = ("CronJob", "Deployment", "Job", "Pod")
_POLICY_FLAG = "policy-config-file"
_EVEN_CRON = (
    (r"\*(?:/([1-9][0-9]?))? \* \* \* \*", 60),
    (r"[0-9]{1,2} \*(?:/([1-9][0-9]?))? \* \* \*", 3600),
    (r"@hourly()", 3600),
)


@dataclass(frozen=True)
class Setup:
    policy: Field
    version: str
    flags: Field
    cron: Field
    interval: Field
    suspend: Field


def find(documents: list[Any], notes: list[Note]) -> Setup:
    objects = [
        each
        for document in documents
        for each in _listed(_at(document, "items") or [document])
        if isinstance(each, dict)
    ]
    found = [setup for each in objects for setup in _setups(each, objects, notes)]
    if not found:
        raise InputError(f"holds no {KIND}: bare, in a ConfigMap, or as the values of its chart")
    if len(found) > 1:
        places = ", ".join(each.policy.path or "a bare one" for each in found[:5])
        raise InputError(f"holds {len(found)} policies ({places}); convert one at a time")
    if len(objects) > 1:
        text = "of other objects, only the schedule and flags of one that mounts the policy count"
        notes.append(Note(Effect.NOTE, text))
    return found[0]


def _setups(item: dict[str, Any], objects: list[Any], notes: list[Note]) -> Iterator[Setup]:
    kind = item.get("kind")
    if kind == KIND:
        yield _manifest(Field(item, "", notes), Field(None, "", notes))
    elif kind == "ConfigMap" and isinstance(data := item.get("data"), dict):
        for key, text in data.items():
            path = f"{_title(item)}[{key}]"
            mentions = isinstance(text, str) and KIND in text
            for each in yaml_documents(text, path) if mentions else ():
                if _at(each, "kind") == KIND:
                    runner = _runner(_at(item, "metadata", "name"), objects, notes)
                    yield _manifest(Field(each, path, notes), runner)
    elif "apiVersion" not in item:
        if isinstance(nested := item.get("descheduler"), dict):  # As a dependency of a chart.
            yield _values(Field(nested, "descheduler", notes))
        elif kind in ("CronJob", "Deployment") or item.keys() & {"schedule", *_VALUES}:
            yield _values(Field(item, "", notes))


def _values(given: Field) -> Setup:
    values, version = with_defaults(given)
    for key, each in values.entries().items():
        if key not in ("kind", "schedule", "suspend", *_VALUES):
            each.settle(Effect.NOTE, "not part of the policy; Trimtab's chart has its own values")
    nothing, flags = Field(None, "", values.notes), values["cmdOptions"]
    policy = values["deschedulerPolicy"]
    if values["kind"].text() == "Deployment":
        if given["suspend"].value or given["schedule"]:
            values["kind"].remark(Effect.NOTE, "schedule and suspend apply only to a CronJob")
        return Setup(policy, version, flags, nothing, values["deschedulingInterval"], nothing)
    given["deschedulingInterval"].settle(Effect.NOTE, "it applies only to a Deployment")
    return Setup(policy, version, flags, values["schedule"], nothing, values["suspend"])


def _manifest(policy: Field, runner: Field) -> Setup:
    policy["kind"].take()
    policy["metadata"].settle(Effect.NOTE, "a new policy is named default, or after its profile")
    version = policy["apiVersion"].text() or (V1 if policy["strategies"] else V2)
    given = [_flags(_words(each)) for each in _listed(_at(_pod(runner.value), "containers"))]
    own = next((each for each in given if _POLICY_FLAG in each), given[0] if given else {})
    own.pop(_POLICY_FLAG, None)
    flags = Field(own, f"{runner.path} args", runner.notes)
    if _at(runner.value, "kind") in ("Job", "Pod") and not flags["descheduling-interval"]:
        runner.remark(Effect.WIDER, "it ran once, where the operator runs again and again")
    nothing = Field(None, "", runner.notes)
    spec = runner["spec"]
    return Setup(policy, version, flags, spec["schedule"], nothing, spec["suspend"])


def _runner(config_map: object, objects: list[Any], notes: list[Note]) -> Field:
    for each in (each for kind in _RUNNERS for each in objects if each.get("kind") == kind):
        mounted = [
            _at(source, "configMap", "name")
            for volume in _listed(_at(_pod(each), "volumes"))
            for source in (volume, *_listed(_at(volume, "projected", "sources")))
        ]
        if config_map and config_map in mounted:
            return Field(each, _title(each), notes)
    return Field(None, "", notes)


def _words(container: Any) -> list[str]:
    """Its command line or, if that hands the descheduler to a shell, the shell's."""
    words = [word(each) for part in ("command", "args") for each in _listed(_at(container, part))]
    for each in words:
        if not each.startswith("-") and f"--{_POLICY_FLAG}" in each:
            try:
                return shlex.split(each.replace("\\\n", ""))
            except ValueError as error:
                raise InputError(f"cannot read the command {each!r:.60}: {error}") from None
    return words


def _flags(words: list[str]) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    name = None
    for each in words:
        if each.startswith("-"):
            name, _, value = each.lstrip("-").partition("=")
            flags[name] = value or True
        elif name and flags[name] is True:
            flags[name] = each
    return flags


def _pod(workload: Any) -> Any:
    if _at(workload, "kind") == "Pod":
        return _at(workload, "spec")
    job = _at(workload, "spec", "jobTemplate") or workload
    return _at(job, "spec", "template", "spec")


def _title(item: dict[str, Any]) -> str:
    return f"{item['kind']}/{word(_at(item, 'metadata', 'name'))}"


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def interval(setup: Setup) -> str | None:
    """How often the descheduler ran, as a policy's interval."""
    flag = setup.flags["descheduling-interval"]
    source = flag or setup.interval or setup.cron
    if not source:
        return None
    length = _period(source.text()) if source is setup.cron else source.duration()
    if not length:
        text = "the operator evicts at any hour; set schedule.windows to keep to these times"
        source.remark(Effect.WIDER, text)
        return None
    text = "schedule.interval is the longest pause: the operator also runs when the cluster changes"
    source.remark(Effect.APPROXIMATE, text)
    if source is flag:
        for other in (setup.interval, setup.cron):
            other.settle(Effect.LEFT_OUT, "the flag descheduling-interval takes its place")
    return duration(length)


def _period(cron: str) -> int | None:
    for pattern, unit in _EVEN_CRON:
        if match := re.fullmatch(pattern, " ".join(cron.split())):
            return int(match[1] or 1) * unit
    return None
