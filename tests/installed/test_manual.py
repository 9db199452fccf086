"""The manual's examples that need no cluster. tests/cluster has the others."""

import os
import re
import shlex

import click
import msgspec
import pytest
import yaml

from support import manual
from support.command import ROOT, TRIMTAB, isolated_environment
from trimtab.cli.main import trimtab
from trimtab.kube.files.policies import parse_policy
from trimtab.model.crd.rule import RuleSpec


@pytest.mark.parametrize("page", manual.with_examples(in_sandbox=False))
def test_a_pages_examples_print_what_it_shows(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = isolated_environment() | {"PATH": f"{TRIMTAB.parent}:{os.environ['PATH']}"}

    assert manual.follow(page, tmp_path, environment)


def test_every_command_that_is_only_shown_has_flags_that_exist():
    shown = "".join(block for page in manual.PAGES for block in manual.blocks(page, "sh"))
    lines = re.findall(r"(?:^|&& |-- )trimtab (\w[^>\n]*)", shown, re.M)

    assert len(lines) > 5
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        command = trimtab.get_command(click.Context(trimtab), name)
        _, unused, _ = command.make_parser(click.Context(command)).parse_args(words)
        assert not unused


def test_every_policy_and_rule_that_is_shown_is_valid():
    shown = [yaml.safe_load(each) for page in manual.PAGES for each in manual.blocks(page, "yaml")]
    built_in = [each for each in shown if "confine" not in str(each)]
    rules = [each for each in built_in if each.get("kind") == "RebalanceRule"]
    head = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "RebalancePolicy"}

    assert rules
    assert all(msgspec.convert(rule["spec"], RuleSpec) for rule in rules)
    for each in (each for each in built_in if each not in rules):
        assert parse_policy(each if "kind" in each else head | {"spec": each})
