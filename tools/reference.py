"""The manual's tables that are made from the code, each between two comments that name it."""

import re
from collections import defaultdict
from pathlib import Path

import click
import yaml

from schemas import crd, rule_crd
from trimtab.cli.main import trimtab
from trimtab.controller.monitoring.metrics import Metrics

DOCS = Path(__file__).parents[1] / "docs"
_GENERATED = re.compile(r"(<!-- generated: (.*?) -->\n).*?(<!-- end -->)", re.S)


def pages():
    def filled(found):
        kind, *arguments = found[2].split()
        return f"{found[1]}\n{_table(*_TABLES[kind](*arguments))}\n\n{found[3]}"

    for page in sorted(DOCS.rglob("*.md")):
        if _GENERATED.search(text := page.read_text()):
            yield page, _GENERATED.sub(filled, text)


def _table(header, *rows):
    lines = ("| " + " | ".join(row) + " |" for row in (header, *rows))
    return "\n".join((next(lines), "|---" * len(header) + "|", *lines))


def _prose(text):
    return re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", text.replace("|", " or ")).replace(
        "*", r"\*"
    )


def _code(words):
    return ", ".join(f"`{word}`" for word in words)


def _all_commands():
    context = click.Context(trimtab)
    return [trimtab.get_command(context, name) for name in trimtab.list_commands(context)]


def _commands():
    yield "Command", "Does", "Forms for `-o`"
    for command in _all_commands():
        given = (each.metavar or "" for each in command.params if isinstance(each, click.Argument))
        forms = (each.type.choices for each in command.params if each.name == "output")
        usage = " ".join(("trimtab", command.name, *given)).strip()
        yield _code([usage]), _prose(command.get_short_help_str(200)), ", ".join(next(forms, ()))


def _flags():
    """Flags with the same commands share a run of rows, which names those commands once."""
    users = defaultdict(list)
    for command in _all_commands():
        for flag in command.params:
            if isinstance(flag, click.Option) and flag.name != "output":
                usage, text = flag.get_help_record(click.Context(command))
                users[usage.replace("|", ", "), " ".join(text.split())].append(command.name)
    yield "Of", "Flag", "Does"
    previous = None
    for (flag, text), names in sorted(users.items(), key=lambda each: (-len(each[1]), each[1])):
        yield ", ".join(names) * (names != previous), _code([flag]), _prose(text)
        previous = names


def _fields(kind, path, levels="1", *without):
    """So many levels below the path. A section has no row if its own fields have."""
    definition = {"policy": crd, "rule": rule_crd}[kind]()
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    for name in path.split("."):
        schema = _inner(schema)[name]
    rows = list(_rows(schema, "", int(levels), without))
    if not any(default for _, default, _ in rows):
        return [("Field", "Meaning"), *((name, meaning) for name, _, meaning in rows)]
    return [("Field", "Default", "Meaning"), *rows]


def _inner(schema):
    return schema.get("items", schema).get("properties", {})


def _rows(schema, prefix, levels, without):
    for name, field in _inner(schema).items():
        if name in without:
            continue
        if levels > 1 and "properties" in field and not name.endswith("Selector"):
            yield from _rows(field, f"{prefix}{name}.", levels - 1, without)
            continue
        default = field.get("default", {})
        shown = yaml.safe_dump([default], default_flow_style=True, width=200).strip()[1:-1]
        values = _code(field.get("items", field).get("enum", ()))
        meaning = _prose(field["description"]) + f" The values are {values}." * bool(values)
        yield f"`{prefix}{name}`", _code([shown] * (default != {})), meaning


def _metrics():
    yield "Metric", "Labels", "Meaning"
    metrics = Metrics(lambda: 0, lambda: True)
    # prometheus_client has no public way to the labels of a metric that has no series yet.
    for collector in metrics.registry._collector_to_names:
        for family in collector.collect():
            if family.name.startswith("trimtab_"):
                name = family.name + "_total" * (family.type == "counter")
                labels = (family if collector is metrics else collector)._labelnames
                yield _code([name]), _code(labels), family.documentation


_TABLES = {"commands": _commands, "flags": _flags, "fields": _fields, "metrics": _metrics}
