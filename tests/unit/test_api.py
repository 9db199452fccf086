"""The functions and types that `trimtab` exports."""

import gc
import json
import logging
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
import structlog

import trimtab
from support.command import ROOT
from support.dumps import NOW, objects
from support.manifests import App, policy, zones
from trimtab import InputError, NamedPolicy, Policy, load_policy, load_snapshot, plan, to_dict
from trimtab.model.crd.policy import Limits

NODES, WEB = objects(zones("ab")), objects(App("web", {"a": 2}))


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (path := tmp_path / name).write_text(json.dumps(content))
        return path

    return write


@pytest.fixture
def load(write):
    return lambda *more: load_snapshot(write("dump.json", [*NODES, *WEB, *more]))


@pytest.fixture
def fresh_structlog():
    structlog.reset_defaults()


def header(**fields):
    taken = datetime.fromtimestamp(NOW, UTC).isoformat()
    head = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "Snapshot", "version": 1, "revision": 1}
    return head | {"takenAt": taken, **fields}


def installed(name):
    return policy() | {"metadata": {"name": name}}


def test_the_manuals_example_prints_what_it_shows(capsys, monkeypatch):
    code, shown = re.findall(
        r"```\w+\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.S
    )
    monkeypatch.chdir(ROOT)

    exec(code, {})

    assert capsys.readouterr() == (shown, "")


@pytest.mark.parametrize("name", trimtab.__all__)
def test_an_exported_name_loads(name):
    assert getattr(trimtab, name).__name__ == name


def test_several_paths_may_be_arguments_a_list_or_a_folder(write):
    nodes, web = write("one.json", NODES), write("two.json", WEB)

    ways = load_snapshot(nodes, str(web)), load_snapshot([nodes, web]), load_snapshot(web.parent)

    assert [(len(each.nodes), len(each.pods)) for each in ways] == [(2, 2)] * 3


def test_a_bare_policy_gives_the_plan_of_one_named_default(load, write):
    loaded = load_policy(write("policy.json", installed("default")))

    assert to_dict(plan(load(), loaded.spec)) == to_dict(plan(load(), loaded))


def test_with_no_policy_anywhere_the_default_is_used(load):
    assert plan(load()).policy == NamedPolicy("default", Policy())


def test_with_no_policy_given_the_installed_one_is_used(load):
    assert plan(load(installed("mine"))).policy.name == "mine"


def test_a_snapshots_own_policy_goes_before_an_installed_one(load):
    assert plan(load(header(policy=installed("own")), installed("mine"))).policy.name == "own"


def test_one_of_several_installed_policies_is_picked_by_name(load):
    snapshot = load(installed("one"), installed("two"))

    assert plan(snapshot, policy_name="two").policy.name == "two"


def test_an_invalid_installed_policy_does_not_hinder_a_given_one(load):
    assert len(plan(load(policy(limits={"most": 1})), Policy()).moves) == 1


def test_a_snapshot_is_as_of_the_time_when_it_was_taken(load):
    assert load(header()).now == NOW


def test_the_evictions_that_a_snapshot_records_count(load):
    record = {"ledgers": {"default": {"bySlot": {int(NOW): 1}}}}
    once_a_day = Policy(limits=Limits(max_evictions_per_day=1))

    assert len(plan(load(header()), once_a_day).moves) == 1
    assert not plan(load(header(record=record)), once_a_day).moves


def test_a_policy_that_needs_an_unreadable_kind_is_refused(load):
    snapshot = load(header(unreadable=["Event"]), policy(goals=[{"makeRoom": {}}]))

    with pytest.raises(InputError, match="the policy needs Events"):
        plan(snapshot)


def test_a_handler_gets_a_warning_as_a_plain_line(load, caplog, fresh_structlog):
    load()

    ((logger, level, message),) = caplog.record_tuples
    assert (logger, level) == ("trimtab", logging.WARNING)
    assert message.startswith("the dump has no namespaces")


def test_planning_leaves_the_collector_and_structlog_as_they_were(load, fresh_structlog):
    def state():
        return gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), structlog.is_configured()

    before = state()

    plan(load())

    assert state() == before


@pytest.mark.parametrize("loader", [load_snapshot, load_policy])
@pytest.mark.parametrize(
    "path", ["missing", Path(), "-", "", "a\0b", "\ud800", "x" * 300, None, 0, [], [None]]
)
def test_a_bad_path_is_an_input_error(loader, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(InputError):
        loader(path)


def test_a_policy_is_no_dump():
    with pytest.raises(InputError, match="the dump has no Node"):
        load_snapshot(ROOT / "examples/policy.yaml")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda snapshot: plan("dump.json"), "expected a Snapshot"),
        (lambda snapshot: plan(snapshot, "policy.yaml"), "expected a Policy"),
        (lambda snapshot: plan(snapshot, {}), "expected a Policy"),
        (lambda snapshot: plan(snapshot, policy_name=1), "expected a policy's name"),
        (lambda snapshot: plan(snapshot, Policy(), policy_name="a"), "not both"),
        (lambda snapshot: plan(snapshot, Policy(mode="apply")), "did you mean Apply"),
        (lambda snapshot: plan(snapshot, Policy(scope=object())), "the policy: "),
        (to_dict, "expected a Plan"),
    ],
)
def test_a_bad_argument_is_an_input_error(load, call, message):
    with pytest.raises(InputError, match=message):
        call(load())
