"""Each answer of the Eviction API, provoked after the recheck has passed."""

import pytest

from support.control_plane import eventually
from support.manifests import App, resource, selecting, zones
from support.proxy import DRY_RUN, EVICTION, HOLD_BACK, LOSE_ANSWER
from support.stage import PODS

BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


def tighten(stage, name):
    stage.call("PATCH", f"{BUDGETS}/{name}", {"spec": {"maxUnavailable": 0}})
    stage.settle()


def test_a_budget_spent_at_the_last_moment_is_respected_and_others_go_on(stage, proxy):
    stage.set_up(
        zones("ab"), App("api", {"a": 2}, budget={"maxUnavailable": 1}), App("web", {"a": 2})
    )
    proxy.before(EVICTION, lambda path: tighten(stage, "api"))

    run = stage.run()

    assert (run.status, run.results) == (0, ["Refused", "Landed"])
    assert "disruption budget" in run.json["run"]["attempts"][0]["message"]
    assert (stage.layout("api"), stage.layout("web")) == ({"a": 2}, {"a": 1, "b": 1})


def test_a_second_budget_is_a_refusal_not_an_outage_of_the_api_server(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}, budget={"maxUnavailable": 1}))
    spec = {"selector": selecting("web"), "maxUnavailable": 1}
    second = resource("PodDisruptionBudget", "second", {"namespace": "default"}, spec=spec)
    proxy.before(EVICTION, lambda path: stage.create(second))

    run = stage.run()

    assert (run.status, run.results, stage.evictions()) == (0, ["Refused"], [])
    assert "more than one" in run.json["run"]["attempts"][0]["message"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_pod_replaced_meanwhile_is_not_mistaken_for_its_successor(stage, proxy, kind):
    stage.set_up(zones("ab"), App("web", {"a": 2}, kind=kind))

    def replace_victim(path):
        stage.call("DELETE", f"{PODS}/{path.split('/')[-2]}", {"gracePeriodSeconds": 0})
        eventually(lambda: len(stage.pods("web")) == 2, "its successor")

    proxy.before(EVICTION, replace_victim)

    run = stage.run()

    assert (run.status, run.results, stage.evictions()) == (0, ["Gone"], [])
    eventually(lambda: stage.layout("web").total() == 2, "the successor to start")
    stage.assert_nothing_left()


def test_throttling_is_waited_out(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    for pattern in (EVICTION, "GET /api/v1/nodes"):
        proxy.before(pattern, lambda path: (429, {"Retry-After": 1}, b"Too many requests"), times=2)

    assert stage.run().results == ["Landed"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_an_eviction_whose_answer_is_lost_is_not_made_twice(stage, proxy, kind):
    stage.set_up(zones("ab"), App("web", {"a": 2}, kind=kind))
    proxy.before(EVICTION, lambda path: LOSE_ANSWER)

    assert stage.run().results == ["Landed"]
    assert len(stage.evictions()) == 1


def test_a_server_error_that_evicted_nothing_is_tried_again(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    proxy.before(EVICTION, lambda path: (503, {}, b"upstream connect error"))

    assert stage.run().results == ["Landed"]


def test_while_an_eviction_may_still_arrive_no_run_takes_a_second_replica(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    proxy.before(EVICTION, lambda path: HOLD_BACK)
    proxy.before(EVICTION, lambda path: (429, {}, b'{"message": "not now"}'))

    assert stage.run().results == ["Refused"]

    plan = stage.plan().json
    assert (plan["moves"], {each["reason"] for each in plan["refusals"]}) == ([], {"BackOff"})


def full_pair(stage):
    budget = {"maxUnavailable": 1}
    apps = App("api", {"a": 2}, cpu=4, budget=budget), App("web", {"b": 2}, cpu=4, budget=budget)
    stage.set_up(zones("ab"), *apps)


def test_a_swap_does_not_begin_unless_both_budgets_allow_it(stage, proxy):
    full_pair(stage)
    proxy.before(DRY_RUN, lambda path: tighten(stage, "web"))

    assert stage.run().results == ["Refused"]
    assert not stage.evictions()


def test_half_a_swap_goes_back_to_where_it_came_from(stage, proxy):
    full_pair(stage)
    stage.kubelets.termination_seconds = 1
    proxy.before(EVICTION, lambda path: tighten(stage, path.split("/")[-2][:3]), skip=1)

    missed, refused = stage.run().json["run"]["attempts"]

    assert (missed["result"], refused["result"]) == ("Missed", "Refused")
    held = [each for each in stage.plan().json["refusals"] if each["reason"] == "BackOff"]
    assert refused["pod"] in [each["pod"] for each in held]
    assert len(held) == 2
    assert (stage.layout("api"), stage.layout("web")) == ({"a": 2}, {"b": 2})
    stage.assert_nothing_left()


def test_an_eviction_that_never_finds_its_pod_does_not_loop(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    proxy.before(DRY_RUN, lambda path: (404, {}, b"not found"), times=1000)

    run = stage.run()

    assert (run.json["run"]["ending"], run.results) == ("Stopped", ["Gone"] * 6)


def test_a_replica_that_fails_while_the_dry_run_waits_keeps_the_last_one(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}))

    def break_sibling(path):
        (sibling,) = [pod for pod in stage.pods() if pod["metadata"]["name"] not in path]
        stage.set_status(sibling, conditions=[{"type": "Ready", "status": "False"}])

    proxy.before(DRY_RUN, break_sibling)

    assert (stage.run().status, stage.evictions()) == (0, [])
