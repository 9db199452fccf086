import pytest

from support.dumps import failed_copy, named, objects, plan, reasons, restarted, routes
from support.manifests import App, mounting, node, taint
from trimtab.model.crd.policy import NamedPolicy, Policy
from trimtab.model.errors import InputError
from trimtab.planning.disruption.history import History


def retire(**settings):
    return [{"retire": settings}]


@pytest.mark.parametrize("steered", [True, False])
def test_old_pods_are_replaced_one_at_a_time_even_on_a_full_node(steered):
    things = node("a", cpu=3), App("web", {"a": 3}, cpu=1)

    made = plan(*things, goals=retire(maxAge="12h"), steered=steered)

    assert (routes(made), len(made.waves)) == ({("web", "a", "a"): 3}, 3)
    assert made.moves[0].reason == "retire: older than 12h"
    assert not plan(*things, goals=retire(maxAge="25h")).findings


def test_a_pod_whose_replacement_has_no_place_stays():
    made = plan(node("a", taints=[taint("kept")]), App("web", {"a": 2}), goals=retire(maxAge="1h"))

    assert not made.moves
    assert made.findings[0].obstacles == ("a: taint kept=yes:NoSchedule is not tolerated",)


def test_one_eviction_serves_two_goals():
    items = objects(node("a"), node("b"), App("web", {"a": 2}))
    restarted(named(items, "web-0"), 9)

    made = plan(items, goals=[{"spread": {}}, *retire(maxRestarts=5)])

    assert [(move.pod.name, move.target) for move in made.moves] == [("web-0", "b")]


@pytest.mark.parametrize(
    ("budget", "moves"),
    [(None, 1), ({"maxUnavailable": 1}, 1), ({"minAvailable": 3}, 0)],
)
def test_a_crashing_pod_is_replaced_if_the_eviction_api_would_let_it_go(budget, moves):
    items = objects(node("a"), App("web", {"a": 3}, budget=budget))
    restarted(pod := named(items, "web-0"), 9)
    pod["status"]["conditions"] = []
    if budget:
        named(items, "web", "PodDisruptionBudget")["status"] |= {
            "currentHealthy": 2,
            "disruptionsAllowed": 0,
        }

    assert len(plan(items, goals=retire(maxRestarts=8)).moves) == moves
    assert not plan(items, goals=retire(maxRestarts=9, maxAge="1h")).moves


def with_failed(*apps):
    items = objects(node("a"), *apps)
    return items + [failed_copy(named(items, f"{app.name}-0"), f"dead-{app.name}") for app in apps]


def test_failed_pods_go_with_no_replacement_whatever_the_budget():
    items = with_failed(App("solo", {"a": 1}, budget={"maxUnavailable": 0}))

    assert [(m.pod.name, m.target) for m in plan(items, goals=retire()).moves] == [
        ("dead-solo", "")
    ]
    assert not plan(items, goals=retire(failed=False, maxRestarts=1)).moves
    assert not plan(items, goals=retire(), limits={"maxEvictions": 0}).moves
    assert not plan(items).findings


def test_protections_hold_for_failed_pods():
    kept = App("kept", {"a": 2}, annotations={"trimtab.dev/protect": "true"})
    apps = kept, App("job", {"a": 1}, kind="Job"), App("bare", {"a": 1}, kind="Pod")

    made = plan(with_failed(*apps), goals=retire())

    assert not made.moves
    assert [reasons(made, f"dead-{app.name}") for app in apps] == [
        {"OptOut"},
        {"Job"},
        {"Unmanaged"},
    ]


def test_a_failed_pod_with_a_claim_stays_if_the_policy_protects_those():
    items = with_failed(App("db", {"a": 1}, pod=mounting("data")))

    assert plan(items, goals=retire()).moves
    made = plan(items, goals=retire(), protect={"also": ["PersistentVolume"]})
    assert (made.moves, reasons(made, "dead-db")) == ([], {"PersistentVolume"})


def matching(*entries):
    return retire(failed=False, matching=list(entries))


def evicted(items, *entries, **spec):
    return {
        move.pod.name: move.reason for move in plan(items, goals=matching(*entries), **spec).moves
    }


def waiting_for(pod, reason, containers="containerStatuses"):
    pod["status"] |= {"phase": "Pending", "conditions": []}
    pod["status"][containers] = [{"name": "main", "state": {"waiting": {"reason": reason}}}]


def ended(items, phase="Failed", code=1, **status):
    pod = named(items, "dead-web")
    state = {"terminated": {"reason": "Error", "exitCode": code}}
    pod["status"] |= {"phase": phase, "containerStatuses": [{"state": state}], **status}
    return items


def test_a_pod_that_is_stuck_is_replaced_though_its_budget_has_nothing_to_spare():
    items = objects(node("a"), App("web", {"a": 2}, budget={"minAvailable": 2}))
    waiting_for(named(items, "web-0"), "ImagePullBackOff")

    assert evicted(items, {"reasons": ["ImagePullBackOff"], "maxAge": "1h"}) == {
        "web-0": "retire: ImagePullBackOff, older than 1h"
    }
    assert not evicted(items, {"reasons": ["ImagePullBackOff"], "maxAge": "25h"})
    assert not evicted(items, {"reasons": ["ErrImagePull"]})


def test_init_containers_count_unless_the_entry_says_otherwise():
    items = objects(node("a"), App("web", {"a": 2}))
    waiting_for(named(items, "web-0"), "CrashLoopBackOff", "initContainerStatuses")
    entry = {"reasons": ["CrashLoopBackOff"]}

    assert list(evicted(items, entry)) == ["web-0"]
    assert not evicted(items, entry | {"initContainers": False})


@pytest.mark.parametrize(
    ("entry", "is_due"),
    [
        ({}, True),
        ({"reasons": ["OutOfcpu"]}, True),
        ({"reasons": ["Error"], "exitCodes": [1, 2]}, True),
        ({"reasons": ["Error"], "exitCodes": [2]}, False),
        ({"ownerKinds": ["ReplicaSet"]}, True),
        ({"ownerKinds": ["Job"]}, False),
        ({"excludeOwnerKinds": ["ReplicaSet"]}, False),
        ({"namespaces": ["other"]}, False),
        ({"excludeNamespaces": ["default"]}, False),
        ({"maxRestarts": 0}, False),
    ],
)
def test_a_failed_pod_goes_only_if_it_passes_every_field(entry, is_due):
    items = ended(with_failed(App("web", {"a": 2})), reason="OutOfcpu")

    assert list(evicted(items, {"phases": ["Failed"]} | entry)) == ["dead-web"] * is_due


def test_a_finished_pod_is_taken_only_by_an_entry_that_lists_its_phase():
    items = ended(with_failed(App("web", {"a": 2})), "Succeeded", 0)

    assert not evicted(items, {"exitCodes": [0]}, {"phases": ["Failed"]})
    assert not plan(items, goals=retire()).moves
    assert evicted(items, {"phases": ["Succeeded"]}) == {"dead-web": "retire: it is Succeeded"}


def test_the_succeeded_pod_of_a_job_goes_once_its_condition_is_old_enough():
    done = {"type": "Initialized", "status": "True", "reason": "PodCompleted"}
    conditions = [done | {"lastTransitionTime": "2026-01-01T20:00:00Z"}]
    items = ended(with_failed(App("web", {"a": 1}, kind="Job")), "Succeeded", conditions=conditions)

    def after(length):
        wanted = {"reason": "PodCompleted", "status": "True", "unchangedFor": length}
        return list(evicted(items, {"phases": ["Succeeded"], "conditions": [wanted]}))

    assert (after("4h"), after("4h1s")) == (["dead-web"], [])


def test_a_running_job_stays_though_an_entry_takes_it():
    items = objects(node("a"), App("batch", {"a": 2}, kind="Job"))

    assert reasons(plan(items, goals=matching({"maxAge": "1h"})), "batch-0") == {"Job"}


def test_the_usual_conditions_of_a_ready_pod_date_from_when_it_turned_ready():
    items, ready = objects(node("a"), App("web", {"a": 2})), {"type": "ContainersReady"}

    assert len(evicted(items, {"conditions": [ready | {"unchangedFor": "24h"}]})) == 2
    assert not evicted(items, {"conditions": [ready | {"unchangedFor": "25h"}]})


@pytest.mark.parametrize(
    "entry",
    [
        {"maxAge": "0s"},
        {"conditions": [{"type": "Ready"}]},
        {"conditions": [{"type": "Ready", "status": "False"}, {"status": "True"}]},
        {"conditions": [{"type": "Ready", "unchangedFor": "0s"}]},
    ],
)
def test_an_entry_that_a_healthy_new_pod_would_match_is_refused(entry):
    with pytest.raises(InputError, match="every replacement too"):
        plan(node("a"), goals=matching(entry))


@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
def test_a_custom_tasks_finished_pod_stays_while_another_of_its_pods_runs(phase):
    items = objects(node("a"), App("step", {"a": 2}, kind="Pod", pod={"restartPolicy": "Never"}))
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "w", "uid": "u"}
    for name, own_phase in (("step-0", "Succeeded"), ("step-1", phase)):
        named(items, name)["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        named(items, name)["status"]["phase"] = own_phase

    assert len(evicted(items, {"phases": ["Succeeded"]})) == (0 if phase == "Running" else 2)


def test_an_older_policy_governs_a_workload_that_has_only_finished_pods():
    items = objects(node("a"), App("batch", {"a": 1}, kind="Job"))
    named(items, "batch-0")["status"]["phase"] = "Succeeded"
    older = History(older_policies=(NamedPolicy("team", Policy()),))

    made = plan(items, goals=matching({"phases": ["Succeeded"]}), history=older)

    assert (made.moves, reasons(made, "batch-0")) == ([], {"OtherPolicy"})
