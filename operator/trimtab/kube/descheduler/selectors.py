"""The descheduler's filters as requirements on labels, and those as a policy's selectors."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from trimtab.kube.descheduler.fields import Effect, Field
from trimtab.model.crd.forms import has_form
from trimtab.model.crd.label_selector import LabelSelector
from trimtab.model.selectors import Requirement
from trimtab.model.suggestions import suggestion

NAMESPACE_NAME = "kubernetes.io/metadata.name"
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_OPPOSITE = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
_TERM = re.compile(
    r"\s*(?:!\s*(?P<absent>[\w./-]+)|(?P<key>[\w./-]+)(?:\s*(?P<sign>==?|!=|[<>])\s*"
    r"(?P<value>[\w.-]*+)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?)\s*(?:,|\Z)"
)


def from_text(field: Field) -> set[Requirement]:
    """As in `kubectl get -l`."""
    text, start, found = field.text().strip(), 0, set()
    while start < len(text):
        if not (term := _TERM.match(text, start)):
            raise field.error(f"{text[start:]!r:.60} is not a selector such as a=b,c notin (d,e)")
        start, key = term.end(), term["key"] or term["absent"]
        if term["sign"] in ("<", ">"):
            field.remark(Effect.WIDER, f"scope cannot compare numbers: any value of {key} matches")
            operator, values = "Exists", []
        elif term["sign"]:
            operator, values = "NotIn" if term["sign"] == "!=" else "In", [term["value"]]
        elif term["word"]:
            operator = "In" if term["word"] == "in" else "NotIn"
            values = [each.strip() for each in term["values"].split(",")]
        else:
            operator, values = "DoesNotExist" if term["absent"] else "Exists", []
        found.add(_requirement(field, key, operator, values))
    return found


def label_selector(text: str, flag: str) -> LabelSelector:
    """From a command line, where nothing may be read as wider than it is."""
    field = Field(text, flag, [])
    found = sorted(from_text(field))
    if field.notes or not found:
        raise field.error(f"{text!r:.60} is not a selector such as pool=old,zone notin (a,b)")
    return msgspec.convert(written(found), LabelSelector)


def from_labels(field: Field) -> set[Requirement]:
    labels = field["matchLabels"].entries()
    found = {_requirement(value, key, "In", [value.text()]) for key, value in labels.items()}
    for each in field["matchExpressions"].items():
        if (operator := each["operator"].text()) not in _OPERATORS:
            raise each.error(f"no such operator {operator!r:.60}{suggestion(operator, _OPERATORS)}")
        found.add(_requirement(each, each["key"].text(), operator, each["values"].texts()))
    return found


def from_namespaces(field: Field) -> set[Requirement]:
    return {
        _requirement(field[side], NAMESPACE_NAME, operator, names)
        for side, operator in (("include", "In"), ("exclude", "NotIn"))
        if (names := field[side].texts())
    }


def _requirement(field: Field, key: str, operator: str, values: list[str]) -> Requirement:
    if not has_form(key, "label key"):
        raise field.error(f"{key!r:.60} is not a label key")
    if bool(values) != (operator in ("In", "NotIn")):
        raise field.error(f"{operator} {'takes no' if values else 'needs'} values")
    if any(len(value) > 63 for value in values):
        raise field.error("a value is longer than 63 characters")
    return Requirement(key, operator, tuple(sorted(set(values))))


def combined(requirements: Iterable[Requirement]) -> tuple[list[Requirement], bool]:
    """The same demands in as few requirements as will do, and whether anything can meet them."""
    by_key: dict[str, list[Requirement]] = {}
    for each in sorted(requirements):
        by_key.setdefault(each.key, []).append(each)
    result, possible = [], True
    for key, group in by_key.items():
        operators = {each.operator for each in group}
        barred = {value for each in group if each.operator == "NotIn" for value in each.values}
        listed = [set(each.values) for each in group if each.operator == "In"]
        fitting: tuple[str, ...] = ()
        if listed and "DoesNotExist" not in operators:
            fitting = tuple(sorted(set.intersection(*listed) - barred))
        if operators == {"NotIn"}:
            group = [Requirement(key, "NotIn", tuple(sorted(barred)))]
        elif fitting:
            group = [Requirement(key, "In", fitting)]
        elif "In" in operators or {"Exists", "DoesNotExist"} <= operators:
            possible = False
        result += group
    return result, possible


def implies(narrow: Iterable[Requirement], wide: Requirement) -> bool:
    """Whether nothing can meet these and fail that one."""
    return not combined([*narrow, Requirement(wide.key, _OPPOSITE[wide.operator], wide.values)])[1]


def written(requirements: list[Requirement]) -> dict[str, Any]:
    labels: dict[str, str] = {}
    expressions = []
    for each in requirements:
        if each.operator == "In" and len(each.values) == 1 and each.key not in labels:
            labels[each.key] = each.values[0]
        else:
            values = {"values": list(each.values)} if each.values else {}
            expressions.append({"key": each.key, "operator": each.operator, **values})
    return {"matchLabels": labels, "matchExpressions": expressions}
