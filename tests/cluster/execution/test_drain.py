"""`trimtab drain`, and the goal drain in the operator."""

import json

import pytest

from support.command import finish
from support.live import promises
from support.live.control_plane import eventually, free_port
from support.live.policies import Operator
from support.live.proxy import EVICTION
from support.manifests import App, node, zones

OLD, STRICT = {"pool": "old"}, {"maxUnavailable": 0}
POOL = zones("xy", labels=OLD), zones("ab")
APPS = [
    App("solo", {"x": 1}),
    App("strict", {"x": 1, "y": 1}, budget=STRICT),
    App("db", {"x": 1, "y": 1}, kind="StatefulSet"),
]


def start(stage, *flags, steer=True, **more):
    address = ["--steer-address", f"127.0.0.1:{free_port()}"] * steer
    return stage.start("drain", "-l", "pool=old", *address, *flags, **more)


def apps_on(stage, nodes):
    there = (pod for pod in stage.pods() if pod["spec"].get("nodeName") in set(nodes))
    return sorted(pod["metadata"]["labels"]["app"] for pod in there)


@pytest.mark.parametrize("steer", [True, False])
def test_a_pool_is_emptied_with_no_outage_and_one_eviction_for_each_pod(stage, steer):
    stage.set_up(*POOL, APPS)

    done = finish(start(stage, "-ojson", steer=steer))

    assert (done.status, apps_on(stage, "xy"), stage.cordoned()) == (0, [], {"x", "y"})
    assert [stage.fewest_ready(app.name) for app in APPS] == [1, 2, 1]
    assert len(stage.evictions()) == done.json["run"]["evictions"] == 5
    assert stage.history()["summary"]["nodesFreed"] == 2
    promises.assert_no_marks(stage)


def test_a_drain_that_cannot_finish_writes_nothing(stage):
    stage.set_up(*POOL, App("web", {"x": 2}), App("bare", {"y": 1}, kind="Pod"))

    done = finish(start(stage))

    assert (done.status, done.error) == (1, "the drain cannot finish, so nothing was changed")
    assert "--force" in done.out
    assert {each["verb"] for each in stage.requests()} <= {"get", "list", "watch"}


def test_force_gives_a_bare_pod_up_last_and_the_history_has_it(stage):
    stage.set_up(*POOL, App("web", {"x": 2}), App("bare", {"y": 1}, kind="Pod"))

    assert finish(start(stage, "--force")).status == 0
    assert stage.evictions()[-1] == "bare-0"
    assert [each["result"] for each in stage.history("pod/bare-0")["evictions"]] == ["Removed"]


def test_wait_ends_when_the_job_does(stage):
    stage.set_up(*POOL, App("web", {"x": 2}), App("batch", {"y": 1}, kind="Job"))
    process = start(stage, "--wait")
    eventually(lambda: not apps_on(stage, "x"), "the other pods to move")
    assert process.poll() is None

    stage.set_status(stage.pods("batch")[0], phase="Succeeded")

    assert (finish(process).status, len(stage.evictions())) == (0, 2)


def test_a_killed_drain_goes_on_when_run_again(stage, proxy):
    stage.set_up(*POOL, APPS)
    proxy.before(EVICTION, lambda path: process.kill(), skip=1)
    process = start(stage)
    process.wait()

    again = finish(start(stage, keep_events=True))

    assert (again.status, apps_on(stage, "xy"), len(stage.evictions())) == (0, [], 5)
    assert [stage.fewest_ready(app.name) for app in APPS] == [1, 2, 1]
    promises.assert_no_marks(stage)
    assert promises.assert_history_matches_audit_log(stage) == 0


def test_undo_lifts_its_own_cordons_and_no_others(stage):
    stage.set_up(zones("wxy", labels=OLD), node("a"))
    stage.patch_node("w", spec={"unschedulable": True})
    assert finish(start(stage)).status == 0
    for cordoned in (None, True):
        stage.patch_node("x", spec={"unschedulable": cordoned})

    done = finish(start(stage, "--undo"))

    assert done.out.startswith("Uncordoned 1 node.\nSomething else has cordoned w, x.\n\n")
    assert stage.cordoned() == {"w", "x"}


def test_without_the_right_to_cordon_nothing_is_evicted(stage):
    stage.set_up(*POOL, App("web", {"x": 2}))
    stage.grant(without=[("patch", "nodes")])

    done = finish(start(stage))

    assert (done.status, done.error, stage.evictions()) == (1, "not allowed to patch nodes", [])


def test_the_plan_of_a_dry_run_can_be_saved_and_carried_out(stage):
    stage.set_up(*POOL, App("web", {"x": 1, "y": 1}))
    planned = finish(start(stage, "--dry-run", "-ojson"))
    assert not stage.cordoned()
    (saved := stage.folder / "plan.json").write_text(json.dumps(planned.json))

    address = "--steer-address", f"127.0.0.1:{free_port()}"
    done = finish(stage.start("run", "--plan", saved, *address))

    assert (done.status, apps_on(stage, "xy"), stage.cordoned()) == (0, [], {"x", "y"})


def test_the_operator_drains_a_pool_one_node_at_a_time(stage, policies):
    stage.set_up(zones("xyz", labels=OLD), zones("ab"), App("web", dict.fromkeys("xyz", 2)))
    policies.create(goals=[{"drain": {"nodeSelector": {"matchLabels": OLD}, "maxNodes": 1}}])

    Operator(stage)
    policies.await_condition("Balanced", "True")

    writes = (r for r in stage.requests() if r["verb"] in ("patch", "create") and "objectRef" in r)
    kinds = [r["objectRef"].get("subresource", r["objectRef"]["resource"]) for r in writes]
    steps = [k for k, last in zip(kinds, [None, *kinds], strict=False) if k == "nodes" != last]
    assert (apps_on(stage, "xyz"), stage.cordoned(), len(steps)) == ([], set("xyz"), 3)
    assert len(stage.evictions()) == 6


def test_the_operator_reports_a_stuck_drain_and_frees_it_once_told_to(stage, policies):
    stage.set_up(zones("xabc"), App("strict", {"x": 1, "a": 1}, budget=STRICT))
    stage.patch_node("x", spec={"unschedulable": True})
    policies.create(goals=[{"drain": {}}], execution={"surge": "WhenNeeded"})
    Operator(stage)
    stuck = policies.await_condition("Balanced", "False", "OutOfReach")
    assert "the drain of x is stuck" in stuck["message"]

    policies.patch(goals=[{"drain": {"freeStuck": True}}])

    policies.await_condition("Balanced", "True")
    assert (apps_on(stage, "x"), stage.fewest_ready("strict")) == ([], 2)
