"""What a plan says first."""

from support.dumps import NOW, plan
from support.manifests import App, node
from support.neighbours import empty_dirs
from trimtab.model.crd.status import Status
from trimtab.planning.disruption.history import History
from trimtab.report.status import StatusWriter
from trimtab.report.table import plan_table

PACK = [{"pack": {}}]
NODES = [node(f"n{number:02}") for number in range(30)]


def on_each(name, **more):
    return App(name, {each["metadata"]["name"]: 1 for each in NODES}, **more)


def lines(*things, **spec):
    return plan_table(plan(NODES, *things, **spec)).splitlines()


def test_every_goal_is_met_where_only_daemon_sets_are_protected():
    first, second, *_ = lines(on_each("web"), on_each("agent", kind="DaemonSet"))

    assert (first, second) == ("Every goal is met (30 nodes, 60 pods).", "")


def test_with_protected_pods_it_says_what_was_looked_at():
    agent, db = on_each("agent", kind="DaemonSet"), on_each("db", pod=empty_dirs("data"))

    assert lines(on_each("web"), agent, db)[:2] == [
        "Nothing to do for spread (30 nodes, 90 pods).",
        "30 of 60 workload pods are protected.",
    ]


def test_the_status_says_how_many_pods_are_protected():
    writer = StatusWriter(Status(), 1)

    writer.planned(plan(NODES, on_each("db", pod=empty_dirs("data"))), History(), "", NOW)

    balanced = next(each for each in writer.status.conditions if each.type == "Balanced")
    assert balanced.reason == "GoalsMet"
    assert "30 of 30 workload pods are protected" in balanced.message


def test_pack_that_frees_nothing_leads_with_why():
    table = lines(on_each("db", pod=empty_dirs("data")), goals=PACK)

    assert table[1] == "It empties no node: protected pods are on 30 of the 30 in use."


def test_nodes_that_stay_in_use_are_summed_up_by_cause():
    singles = [App(f"one{n}", {f"n{n:02}": 1}) for n in range(5)]

    table = lines(on_each("db", pod=empty_dirs("data")), singles, goals=PACK)

    assert len(table) < 20
    assert "  30     n00, n01 and 28 more  protected pods: LocalStorage" in table
    assert "  5      n00, n01 and 3 more   protected pods: SingleReplica" in table


def test_the_bound_is_said_to_hold_under_these_protections():
    table = plan_table(plan(NODES, on_each("db", pod=empty_dirs("data")), goals=PACK), lines=None)

    assert "Scores (0 is met; under these protections, no plan goes below BOUND)" in table
