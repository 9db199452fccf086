"""Signals, crashes and rivals."""

import json
import signal
import time

import pytest

from support.command import finish
from support.live.control_plane import eventually
from support.live.proxy import EVICTION
from support.live.stage import LEASES, PODS, WEBHOOKS
from support.manifests import App, resource, zones

LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/trimtab"


def in_mid_swap(stage, *more):
    """A run whose two replacements are gated, because their predecessors are slow to go."""
    stage.set_up(zones("ab"), App("api", {"a": 2}, cpu=3), App("web", {"b": 2}, cpu=3), *more)
    stage.kubelets.termination_seconds = 3
    process = stage.start_run()
    eventually(lambda: len(stage.gated()) >= 2, "gated replacements")
    return process


def test_sigterm_lets_the_wave_land_and_leaves_nothing(stage):
    process = in_mid_swap(stage)

    process.terminate()
    run = finish(process)

    assert (run.status, run.error) == (1, "interrupted by SIGTERM")
    stage.assert_nothing_left()
    eventually(lambda: stage.layout("api") == stage.layout("web") == {"a": 1, "b": 1}, "the swap")


def test_sigint_between_waves_evicts_no_more(stage):
    stage.set_up(zones("abc"), App("web", {"a": 3}))
    stage.kubelets.starts = lambda pod: False
    process = stage.start_run()
    eventually(stage.evictions, "the first eviction")

    process.send_signal(signal.SIGINT)
    run = finish(process)

    assert (run.status, run.results, len(stage.evictions())) == (1, ["Unverified"], 1)
    stage.assert_nothing_left()


def test_after_sigkill_new_pods_start_and_the_next_run_cleans_up_and_finishes(stage):
    process = in_mid_swap(stage, App("tiny", {"a": 4}, cpu=0.1, budget={"maxUnavailable": 1}))
    process.kill()
    process.wait()
    held = stage.gated()
    assert stage.items(WEBHOOKS)

    stage.call("POST", PODS, _twin_of(stage.pods("api")[0]), tolerate=[409])
    assert stage.gated() == held

    run = stage.run()

    assert run.status == 0
    assert "released a pod that was left gated" in run.logged("info")
    assert stage.layout("tiny") == {"a": 2, "b": 2}
    assert stage.layout("api") == stage.layout("web") == {"a": 1, "b": 1}
    stage.assert_nothing_left()


def test_after_sigkill_the_next_run_waits_for_a_budget_that_lags(stage, proxy):
    stage.set_up(zones("abc"), App("web", {"a": 3}, budget={"maxUnavailable": 1}))
    proxy.before(r"PATCH .*/pods/[^/]*/status", lambda path: first.kill())
    (first := stage.start_run()).wait()
    stage.call("PATCH", LEASE, {"spec": {"holderIdentity": None}})

    with stage.plane.controllers_frozen():
        second = stage.start_run()
        eventually(lambda: stage.layout("web").total() == 3, "the released replacement")
        time.sleep(4)

    assert (finish(second).status, stage.layout("web")) == (0, {"a": 1, "b": 1, "c": 1})


def _twin_of(pod):
    """A pod that the dead run's webhook configuration matches."""
    meta = pod["metadata"]
    owners = [owner | {"controller": False} for owner in meta["ownerReferences"]]
    metadata = {"name": "twin", "labels": {"app": "twin"}, "ownerReferences": owners}
    return {"metadata": metadata, "spec": App("twin", {}, cpu=0).template()["spec"]}


def test_cleanup_removes_its_own_gate_and_no_other(stage):
    stage.set_up(zones("a"))
    for name, gates in {"ours": [], "both": ["example.com/quota"]}.items():
        gates = [{"name": gate} for gate in ("trimtab.dev/steering", *gates)]
        template = App(name, {}, pod={"schedulingGates": gates}).template()
        stage.call("POST", PODS, template | {"metadata": template["metadata"] | {"name": name}})
    stage.call("POST", WEBHOOKS, {"metadata": {"name": "trimtab-steering"}})

    done = finish(stage.start("cleanup"))

    assert done.out.startswith("Released 2 gated pods. Removed the webhook.\n\n")
    assert stage.pods("both")[0]["spec"]["schedulingGates"] == [{"name": "example.com/quota"}]
    assert (stage.gated(), stage.items(WEBHOOKS)) == (["both"], [])


def test_two_runs_from_different_namespaces_never_act_at_once(stage):
    stage.set_up(resource("Namespace", "elsewhere"), zones("abc"), App("web", {"a": 6}))
    configs = [stage.plane.kubeconfig("trimtab", namespace=n) for n in ("default", "elsewhere")]

    runs = [finish(process) for process in [stage.start_run(kubeconfig=c) for c in configs]]

    assert sorted(run.json["run"]["evictions"] for run in runs) == [0, 4]
    assert stage.fewest_ready("web") == 5
    assert len(stage.items(f"{LEASES}?fieldSelector=metadata.name%3Dtrimtab")) == 1


def test_a_live_holder_is_never_displaced(stage):
    stage.set_up(zones("abc"), App("web", {"a": 3}))
    stage.kubelets.starts = lambda pod: False
    first = stage.start_run()
    eventually(stage.evictions, "the first run's eviction")

    second = stage.run()

    assert (second.status, first.poll(), len(stage.evictions())) == (1, None, 1)
    assert "holds Lease default/trimtab" in second.error


def test_a_run_that_loses_the_lease_evicts_no_more(stage, proxy):
    stage.set_up(zones("abc"), App("web", {"a": 3}))
    stage.kubelets.startup_seconds = 5
    usurp = {"spec": {"holderIdentity": "usurper"}}
    proxy.before(EVICTION, lambda path: stage.call("PATCH", LEASE, usurp))

    run = stage.run()

    assert (run.status, run.error, len(stage.evictions())) == (1, "the Lease was lost", 1)
    assert stage.call("GET", LEASE)["spec"]["holderIdentity"] == "usurper"
    assert (stage.gated(), stage.items(WEBHOOKS)) == ([], [])


def record_lease(stage, record):
    metadata = {"namespace": "default", "annotations": {"trimtab.dev/record": record}}
    stage.create(resource("Lease", "trimtab", metadata))


def test_a_record_in_format_1_is_honoured_until_it_is_forgotten(stage):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    back_off = {"until": "2999-01-01T00:00:00Z", "misses": 1, "cause": "it came back"}
    record_lease(
        stage, json.dumps({"version": 1, "backOffs": {"default/Deployment/web": back_off}})
    )

    assert stage.run().results == []
    finish(stage.start("cleanup", "--forget-back-offs"))
    assert stage.run().results == ["Landed"]


def test_a_damaged_record_is_an_error_not_a_clean_slate(stage):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    record_lease(stage, "{oops")

    run = stage.run()

    assert (run.status, stage.evictions()) == (1, [])
    assert "trimtab.dev/record" in run.error


def test_a_closed_stderr_does_not_break_off_the_clean_up(stage):
    process = in_mid_swap(stage)

    process.stderr.close()
    process.send_signal(signal.SIGINT)
    process.wait(60)

    stage.assert_nothing_left()


@pytest.mark.parametrize(("number", "termination"), [(signal.SIGTERM, 19), (signal.SIGKILL, 8)])
def test_an_interrupted_swap_preempts_no_bystander(stage, number, termination):
    urgent = {"cpu": 3, "pod": {"priorityClassName": "urgent"}}
    stage.set_up(
        resource("PriorityClass", "urgent", value=1000),
        zones("ab", cpu=9),
        [App("api", {"a": 2}, **urgent), App("web", {"b": 2}, **urgent)],
        App("bystander", {"a": 1, "b": 1}, cpu=3, kind="Pod"),
    )
    stage.kubelets.termination_seconds = termination
    process = stage.start_run()
    eventually(lambda: len(stage.gated()) == 2, "gated replacements")

    process.send_signal(number)
    finish(process)
    stage.call("PATCH", LEASE, {"spec": {"holderIdentity": None}})
    finish(stage.start("cleanup"))

    eventually(lambda: (stage.layout("api") + stage.layout("web")).total() == 4, "the replacements")
    assert stage.layout("bystander") == {"a": 1, "b": 1}


def test_a_report_is_not_held_up_by_a_live_run(stage):
    stage.set_up(zones("ab"), App("web", {"a": 2}))
    stage.kubelets.starts = lambda pod: False
    live = stage.start_run()
    eventually(stage.evictions, "the live run's eviction")

    assert (stage.run(mode="Plan").status, live.poll(), len(stage.items(WEBHOOKS))) == (0, None, 1)
