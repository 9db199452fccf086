"""Each goal, carried out."""

import time

from support.command import finish
from support.live.control_plane import eventually
from support.live.policies import Operator
from support.live.proxy import EVICTION
from support.live.stage import PODS
from support.manifests import App, node, preferring, resource, taint
from trimtab.model.names import EMPTIED

PACK = [{"pack": {}}]


def taints(stage):
    found = (
        (n["metadata"]["name"], n["spec"].get("taints", ())) for n in stage.items("/api/v1/nodes")
    )
    return {(name, each["key"]) for name, listed in found for each in listed}


def light_nodes(stage):
    apps = App("web", {"a": 1, "c": 2}), App("pin", {"b": 1}, kind="Pod")
    stage.set_up(node("a"), node("b"), node("c"), *apps)


def test_pack_empties_nodes_on_the_stock_scheduler(stage):
    light_nodes(stage)

    run = stage.run(goals=PACK)

    assert (run.results, run.json["emptied"], stage.layout("web")) == (
        ["Landed"] * 3,
        ["a", "c"],
        {"b": 3},
    )
    assert stage.fewest_ready("web") == 2
    assert not stage.run(goals=PACK).results
    assert not taints(stage)


def test_a_hold_keeps_new_pods_off_emptied_nodes_until_cleanup(stage):
    light_nodes(stage)

    stage.run(goals=[{"pack": {"hold": "1h"}}])
    stage.run(goals=PACK)
    stage.create(App("late", {"": 1}).controller())

    assert taints(stage) == {(name, EMPTIED) for name in "ac"}
    assert eventually(lambda: stage.layout("late"), "a new pod") == {"b": 1}
    assert "Removed 2 taints" in finish(stage.start("cleanup")).out
    assert not taints(stage)


def test_the_operator_lifts_an_expired_hold_also_under_its_earlier_key(stage, policies):
    until = str(int(time.time()) + 6)
    stage.set_up(
        node(
            "a",
            taints=[taint("trimtab.dev/emptied-until", "PreferNoSchedule", until), taint("other")],
        )
    )

    Operator(stage)

    eventually(lambda: taints(stage) == {("a", "other")}, "the hold to end")
    assert time.time() >= int(until)


def test_taints_steer_without_a_webhook_and_are_lifted(stage):
    light_nodes(stage)
    stage.create(node("empty"))
    stage.grant(
        without=[
            ("patch", "pods"),
            ("patch", "pods/status"),
            ("create", "mutatingwebhookconfigurations"),
        ]
    )

    run = stage.run(goals=PACK, steer=False, execution={"steering": "Taint"})

    assert (run.json["run"]["steering"], stage.layout("web"), len(run.results)) == (
        "Taint",
        {"b": 3},
        3,
    )
    assert not taints(stage)


def test_taints_need_their_permission_before_the_first_eviction(stage):
    light_nodes(stage)
    stage.grant(without=[("patch", "nodes")])

    run = stage.run(goals=PACK, steer=False, execution={"steering": "Taint"})

    assert (run.error, stage.evictions()) == ("not allowed to patch nodes", [])


def test_the_next_run_lifts_a_taint_that_a_crash_left(stage):
    stage.set_up(node("a", taints=[taint("trimtab.dev/relieving", "PreferNoSchedule")]))

    stage.grant(without=[("patch", "nodes")])
    assert (stage.run(mode="Plan").status, len(taints(stage))) == (0, 1)
    stage.grant()

    stage.run(mode="Plan")

    assert not taints(stage)


def test_taints_are_lifted_though_the_rest_of_the_clean_up_fails(stage, proxy):
    light_nodes(stage)
    broken = "GET .*/mutatingwebhookconfigurations", lambda _: (400, {}, b"broken")
    proxy.before(EVICTION, lambda _: proxy.before(*broken, times=1000))

    run = stage.run(goals=PACK)

    assert ("cleaning up failed" in run.error, taints(stage)) == (True, set())


def test_balance_and_repair_in_one_run(stage):
    fleet = node("hot"), node("cool"), node("spot", labels={"buy": "spot"}), node("bad")
    web = App("web", {"cool": 2}, cpu=1, pod=preferring("buy", "spot"))
    stage.set_up(*fleet, web, App("api", {"hot": 3, "bad": 1}, cpu=2))
    stage.patch_node("bad", spec={"taints": [taint("broken")]})
    goals = [{"repair": {"preferred": True}}, {"balance": {"maxUtilization": {"cpu": 50}}}]

    run = stage.run(goals=goals)

    assert (run.results, stage.layout("web")) == (["Landed"] * 4, {"spot": 2})
    assert (stage.layout("api")["hot"], stage.layout("api")["bad"]) == (2, 0)
    assert not stage.run(goals=goals).json["findings"]


def a_large_pod_waits(stage):
    pin = App("pin", {"b": 1}, cpu=5, kind="Pod")
    stage.set_up(node("a"), node("b"), pin, App("web", {"a": 3}, cpu=1))
    stage.create(App("big", {"": 1}, cpu=8).controller())
    eventually(
        lambda: [p for p in stage.pods("big") if p["status"].get("conditions")], "an attempt"
    )
    stage.kubelets.termination_seconds = 0.5


def assert_seated(stage, run):
    assert [(each["to"], each["landedOn"]) for each in run.json["run"]["starts"]] == [("a", "a")]
    assert (run.results, run.json["run"]["replans"]) == (["Landed"] * 3, 0)
    assert not taints(stage)


def test_room_is_made_over_several_waves_with_no_right_to_taint(stage):
    a_large_pod_waits(stage)
    stage.grant(without=[("patch", "nodes")])

    assert_seated(stage, stage.run(goals=[{"makeRoom": {}}]))


def test_room_is_reserved_against_a_smaller_pending_pod(stage):
    a_large_pod_waits(stage)
    stage.create(
        App("rival", {"": 1}, 6, labels={"scheduling.x-k8s.io/pod-group": "g"}).controller()
    )
    eventually(lambda: stage.pods("rival"), "the rival")

    assert_seated(stage, stage.run(goals=[{"makeRoom": {}}]))


def test_an_autoscalers_event_is_read_from_the_cluster(stage):
    stage.set_up(node("a"), node("b"), App("web", {"a": 2, "b": 3}, 1), App("big", {"": 1}, cpu=7))
    about = {"kind": "Pod", "namespace": "default", "uid": stage.pods("big")[0]["metadata"]["uid"]}
    assert stage.plan(goals=[{"makeRoom": {}}]).json["starts"]

    stage.create(
        resource(
            "Event", "up", {"namespace": "default"}, involvedObject=about, reason="TriggeredScaleUp"
        )
    )

    assert not stage.plan(goals=[{"makeRoom": {}}]).json["moves"]


def test_retire_replaces_restarting_pods_in_place_and_removes_failed_ones(stage):
    stage.set_up(
        node("a", cpu=4), App("web", {"a": 2}, cpu=1), App("db", {"a": 2}, 1, "StatefulSet")
    )
    stage.set_status(stage.pods("web")[0], phase="Failed", conditions=[])
    eventually(lambda: stage.layout("web") == {"a": 2}, "a replacement")
    stage.settle()
    status = {"name": "main", "restartCount": 9, "image": "app:1", "imageID": "", "ready": True}
    for pod in stage.pods("db"):
        stage.set_status(pod, containerStatuses=[status])
    goals = [{"retire": {"maxRestarts": 5}}]

    run = stage.run(goals=goals)

    assert sorted(run.results) == ["Landed", "Landed", "Removed"]
    assert (len(stage.items(PODS)), stage.fewest_ready("db")) == (4, 1)
    assert not stage.run(goals=goals).results
    stage.assert_nothing_left()


def test_retire_takes_a_stuck_pod_and_a_succeeded_one_by_their_states(stage):
    web = App("web", {"a": 2}, budget={"minAvailable": 2})
    stage.set_up(node("a"), web, App("batch", {"a": 1}, kind="Job"))
    waiting = {"name": "main", "image": "app:1", "imageID": "", "ready": False, "restartCount": 0}
    waiting["state"] = {"waiting": {"reason": "ImagePullBackOff"}}
    unready = [{"type": "Ready", "status": "False"}]
    stage.set_status(
        stage.pods("web")[0], phase="Pending", containerStatuses=[waiting], conditions=unready
    )
    stage.set_status(stage.pods("batch")[0], phase="Succeeded", conditions=unready)
    stage.settle()
    matching = [{"reasons": ["ImagePullBackOff"]}, {"phases": ["Succeeded"]}]

    run = stage.run(goals=[{"retire": {"failed": False, "matching": matching}}])

    assert sorted(run.results) == ["Landed", "Removed"]
    assert (stage.layout("web"), stage.fewest_ready("web")) == ({"a": 2}, 1)


def test_a_crashing_pod_whose_replacement_crashes_too_is_backed_off_from(stage):
    stage.set_up(node("a"), App("web", {"a": 2}, budget={"maxUnavailable": 1}))
    status = {"name": "main", "restartCount": 9, "image": "app:1", "imageID": "", "ready": False}
    stage.set_status(stage.pods("web")[0], conditions=[], containerStatuses=[status])
    stage.settle()
    stage.kubelets.starts = lambda pod: False

    run = stage.run(goals=[{"retire": {"maxRestarts": 5}}], execution={"readyTimeout": "1s"})

    assert (run.status, run.results, run.logged("warning")) == (0, ["NotReady"], ["backing off"])
