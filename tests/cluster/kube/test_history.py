"""The history of evictions, in ConfigMaps."""

import base64
import gzip
import json
import time
from uuid import uuid4

import pytest

from support.command import finish
from support.live.control_plane import eventually
from support.live.proxy import EVICTION, NOT_NOW
from support.live.stage import PODS
from support.manifests import App, resource, zones
from trimtab.kube.client.api import Api
from trimtab.kube.client.kubeconfig import log_in
from trimtab.kube.live import history_store
from trimtab.kube.live.history_store import KEPT_FOR, NAME, PAGES, HistoryStore
from trimtab.model.cluster.record import DAY
from trimtab.model.results.eviction import Eviction

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
VERSION_1 = {
    "version": 1,
    "page": 0,
    "evictions": [
        {"uid": "u", "pod": "shop/web-1", "workload": "shop/Deployment/web", "from": "a", "to": "b"}
        | {"policy": "p", "reason": "why", "gain": {"spread": 2}, "result": "Landed"}
        | {"replacement": "shop/web-2", "landedOn": "b", "missingSeconds": 1.5, "freed": True}
    ],
}


def store_of(stage):
    return HistoryStore(Api(log_in(str(stage.kubeconfig), None)), "default")


def add(store, at, count=history_store.IN_THE_HEAD):
    def eviction():
        names = f"shop/{uuid4()}", "shop/Deployment/web", "a", "b", "p", "why"
        return Eviction(str(uuid4()), at, *names, result="Landed")

    made = {each.uid: each for each in (eviction() for _ in range(count))}
    store.edit(lambda known: known.update(made), at)
    return set(made)


def put_head(stage, content):
    data = {"evictions.json.gz": base64.b64encode(content).decode()}
    metadata = {"namespace": "default", "labels": {"app.kubernetes.io/name": "trimtab"}}
    stage.create(resource("ConfigMap", NAME, metadata, binaryData=data))


def test_a_run_s_evictions_are_there_after_it_with_their_results(stage):
    stage.set_up(zones("abc"), App("web", {"a": 3}))
    stage.kubelets.startup_seconds = 1

    attempts = stage.run().json["run"]["attempts"]

    history, shared = stage.history(), ("pod", "from", "to", "reason", "result", "replacement")
    assert [[e[key] for key in shared] for e in history["evictions"]] == [
        [each[key] for key in shared] for each in reversed(attempts)
    ]
    assert all(each["missingSeconds"] >= 1 and each["gain"] for each in history["evictions"])
    assert (history["summary"]["evictions"], history["summary"]["landedAsPlanned"]) == (2, 2)


def test_explain_shows_a_workload_s_recent_moves(stage):
    stage.set_up(zones("ab"), App("web", {"a": 2}), App("api", {"a": 2}))
    stage.run()

    answer = finish(stage.start("explain", "deployment/web", "-ojson")).json

    assert [each["workload"] for each in answer["recent"]] == ["default/Deployment/web"]


def test_a_refused_eviction_leaves_no_entry(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    proxy.before(EVICTION, lambda path: NOT_NOW, times=9)

    assert (stage.run().results, stage.history()["evictions"]) == (["Refused"], [])


def test_an_eviction_is_there_even_if_the_process_dies_as_it_asks_for_it(stage, proxy):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    stage.kubelets.termination_seconds = 30
    proxy.before(EVICTION, lambda path: process.kill())
    (process := stage.start_run()).wait()

    entries = stage.history()["evictions"]

    assert [each["pod"] for each in entries] == [f"default/{name}" for name in stage.evictions()]
    assert len(entries) == 1


def test_a_surged_pod_that_something_else_deletes_leaves_no_entry(stage):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    stage.kubelets.startup_seconds = 3
    process = stage.start_run(execution={"surge": "Always"})
    (surged,) = eventually(lambda: stage.items(f"{PODS}?labelSelector=trimtab.dev/surged"), "it")

    stage.call("DELETE", f"{PODS}/{surged['metadata']['name']}", {"gracePeriodSeconds": 0})

    assert (finish(process).status, stage.evictions(), stage.history()["evictions"]) == (0, [], [])


def test_once_the_lease_is_gone_it_says_where_it_looked_and_can_be_told_where_to(stage):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    stage.run()
    finish(stage.start("cleanup", "--delete-lease"))
    stage.kubeconfig = stage.plane.kubeconfig("trimtab", namespace="elsewhere")

    assert "no history is stored in namespace elsewhere" in finish(stage.start("history")).err
    assert stage.history("--stored-in", "default")["summary"]["evictions"] == 1


def test_version_1_opens_whole(stage):
    entry = VERSION_1["evictions"][0] | {"time": time.time()}
    put_head(stage, gzip.compress(json.dumps(VERSION_1 | {"evictions": [entry]}).encode()))

    (shown,) = stage.history()["evictions"]

    assert shown["freedNode"]
    assert all(shown[key] == entry[key] for key in entry.keys() - {"time", "freed"})


@pytest.mark.parametrize(
    ("content", "why"),
    [(b"text", "is damaged"), (gzip.compress(b'{"version": 2}'), "a newer")],
    ids=["damaged", "newer"],
)
def test_a_history_that_cannot_be_read_is_left_alone_and_holds_no_run_up(stage, content, why):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    put_head(stage, content)
    before = stage.call("GET", f"{CONFIG_MAPS}/{NAME}")

    assert stage.run().results == ["Landed"]
    assert stage.call("GET", f"{CONFIG_MAPS}/{NAME}") == before
    assert why in finish(stage.start("history")).error


def test_the_oldest_pages_give_way_once_the_ring_is_full(stage, monkeypatch):
    monkeypatch.setattr(history_store, "PAGE_BYTES", 100)
    store, now = store_of(stage), time.time()

    batches = [add(store, now) for _ in range(PAGES + 3)]

    assert {each.uid for each in store.read(0, now)} == set().union(*batches[3:])
    assert len([each for each in stage.items(CONFIG_MAPS) if "binaryData" in each]) == PAGES + 1


def test_what_is_older_than_30_days_is_not_shown_and_then_deleted(stage):
    store, now = store_of(stage), time.time()
    add(store, now - KEPT_FOR - DAY)
    assert not list(store.read(0, now))

    recent = add(store, now)

    assert {each.uid for each in store.read(0, now)} == recent
    assert stage.plane.send("GET", f"{CONFIG_MAPS}/{NAME}-0").status == 404


def test_two_writers_lose_none_of_each_other_s_entries(stage):
    stores, now = (store_of(stage), store_of(stage)), time.time()

    written = [add(stores[turn % 2], now, 20) for turn in range(6)]

    assert {each.uid for each in stores[0].read(0, now)} == set().union(*written)
