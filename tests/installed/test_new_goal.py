"""Follows the manual's page on a new goal, in a copy of the source."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support.command import ROOT, trimtab
from support.dumps import objects
from support.manifests import App, policy, zones

SETTINGS, FIELD, MODULE = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/internals/new-goal.md").read_text(), re.S
)
CONFINE = {"confine": {"namespace": "shop", "maxNodes": 1}}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    package = shutil.copytree(ROOT / "operator/trimtab", tmp_path_factory.mktemp("src") / "trimtab")
    registry = package / "model/crd/goals.py"
    head, entry = registry.read_text().split("class GoalEntry")
    entry = entry.replace("\n    def __post_init__", f"    {FIELD}\n    def __post_init__", 1)
    registry.write_text(f"{head}{SETTINGS}\n\nclass GoalEntry{entry}")
    (package / "planning/goals/confine.py").write_text(MODULE)
    return package.parent


def plan_with(source, goals, *apps):
    (path := source / "policy.json").write_text(json.dumps(policy(goals=goals)))
    dump, env = json.dumps(objects(zones("abc"), *apps)).encode(), {"PYTHONPATH": str(source)}
    return trimtab("plan", "-f", "-", "--policy", path, "-o", "json", stdin=dump, env=env).json


def test_the_goal_gets_the_fewest_moves_with_a_proof(source):
    web = App("web", {"a": 3, "b": 2, "c": 2}, namespace="shop")

    made = plan_with(source, [CONFINE], web, App("other", {"b": 1, "c": 1}))

    assert [(move["to"], move["reason"]) for move in made["moves"]] == [
        ("a", "confine: maxNodes 1")
    ] * 4
    assert made["optimal"]


def test_the_goal_says_what_is_in_its_way(source):
    web = App("web", {"a": 2, "b": 2}, namespace="shop")

    made = plan_with(source, [{"survive": {}}, CONFINE], web)

    (finding,) = made["findings"]
    assert (made["moves"], finding["goal"], finding["met"]) == ([], "confine", False)
    assert finding["obstacles"]


@pytest.mark.slow
def test_the_example_is_well_typed(source):
    module = source / "trimtab/planning/goals/confine.py"
    command = [sys.executable, "-m", "mypy", "--strict", "--ignore-missing-imports", module]

    checked = subprocess.run(command, cwd=source, capture_output=True, text=True)

    assert "confine.py" not in checked.stdout
    assert "source file" in checked.stdout
