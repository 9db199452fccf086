"""Each answer of the Eviction API, provoked after the recheck has passed."""

import time

import pytest

from support.live.control_plane import eventually
from support.live.faults import LEASE
from support.live.proxy import DRY_RUN, EVICTION, HOLD_BACK, LOSE_ANSWER, NOT_NOW, THROTTLED
from support.live.stage import PODS
from support.manifests import App, resource, selecting, zones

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
        proxy.before(pattern, lambda path: THROTTLED, times=2)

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


def test_an_eviction_that_may_still_arrive_counts_and_keeps_its_workload_in_place(stage, proxy):
    stage.set_up(zones("ab"), App("api", {"a": 2}), App("web", {"a": 2}))

    def refuse_and_falter(path):
        proxy.before(r"PATCH .*/leases/", lambda path: (503, {}, b"busy"), times=2)
        return NOT_NOW

    proxy.before(EVICTION, lambda path: HOLD_BACK)
    proxy.before(EVICTION, refuse_and_falter)

    assert stage.run(limits={"maxEvictionsPerDay": 1}).results == ["Refused"]

    assert [each["reason"] for each in stage.plan().json["refusals"]] == ["BackOff"] * 2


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


@pytest.mark.parametrize("request_line", [pytest.param(DRY_RUN, marks=pytest.mark.slow), EVICTION])
def test_a_replica_that_fails_during_a_wait_keeps_the_last_one(stage, proxy, request_line):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    proxy.before(request_line, lambda path: stage.break_another("web", path) or THROTTLED)

    assert (stage.run().status, stage.evictions()) == (0, [])


def test_a_swap_is_not_seen_through_without_the_lease(stage, proxy):
    full_pair(stage)

    def usurp(path):
        stage.call("PATCH", LEASE, {"spec": {"holderIdentity": "usurper"}})
        eventually(lambda: 409 in (r["responseStatus"]["code"] for r in stage.requests()), "a loss")
        stage.call("PATCH", LEASE, {"spec": {"holderIdentity": None}})
        time.sleep(1)

    proxy.before(EVICTION, usurp)

    assert (stage.run().error, len(stage.evictions())) == ("the Lease was lost", 1)
