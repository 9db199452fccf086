"""Placeholders are room for makeRoom and drain, and no service that must stay up."""

import json
import random

import pytest

from support.command import trimtab
from support.dumps import after, objects, plan, reasons, routes, snapshot
from support.manifests import App, node, placeholder, policy
from trimtab.analysis.what_if.impact import try_out
from trimtab.kube.files.policies import parse_policy
from trimtab.model.crd.policy import Policy
from trimtab.model.results.what_if import WhatIf
from trimtab.planning.planner.pipeline import make_plan

MAKE_ROOM, PACK, SPREAD = {"makeRoom": {}}, {"pack": {}}, {"spread": {}}
DRAIN_A = {"drain": {"nodes": ["a"]}}
BALLOON = {"priority": -1, "priorityClassName": "balloon"}
SIDECAR = {"name": "api", "image": "acme/api", "restartPolicy": "Always"}
CLAIM = {"name": "home", "persistentVolumeClaim": {"claimName": "home"}}
FULL = node("a"), node("b"), App("web", {"a": 2}, cpu=3), placeholder("spare", {"b": 2}, 4)


def starts(made):
    return [(start.pod.name, start.target) for wave in made.waves for start in wave.starts]


@pytest.mark.parametrize(
    ("pod", "container", "annotations", "expected"),
    [
        ({"priority": -1}, {"image": "registry.k8s.io/pause:3.10"}, {}, True),
        ({"priority": -1}, {"image": "gcr.io/google_containers/pause-amd64@sha256:0"}, {}, True),
        (BALLOON, {"command": ["sleep"], "args": ["infinity"]}, {}, True),
        (BALLOON, {"command": ["/bin/sh", "-c", "while true; do sleep 9; done"]}, {}, True),
        (BALLOON, {}, {}, False),
        ({"priority": -1}, {"command": ["sleep", "infinity"]}, {}, False),
        ({"priority": -1}, {"image": "acme/pause-detector:2"}, {}, False),
        ({"priority": -1}, {"image": "pause", "ports": [{"containerPort": 80}]}, {}, False),
        ({"priority": -1, "initContainers": [SIDECAR]}, {"image": "pause"}, {}, False),
        ({"priority": -1, "volumes": [CLAIM]}, {"image": "pause"}, {}, False),
        ({"priority": -1}, {}, {"trimtab.dev/placeholder": "true"}, True),
        ({"priority": -1}, {}, {}, False),
        (BALLOON, {"command": ["sh", "-c", "sleep 5; exec server"]}, {}, False),
        ({"priority": -1}, {"image": "pause"}, {"trimtab.dev/placeholder": "false"}, False),
        ({"priority": 0}, {"image": "pause"}, {"trimtab.dev/placeholder": "true"}, False),
    ],
)
def test_a_placeholder_has_a_negative_priority_and_runs_nothing(
    pod, container, annotations, expected
):
    app = App("spare", {"a": 1}, pod=pod, container=container, annotations=annotations)

    assert snapshot(node("a"), app).pods[0].is_placeholder == expected


def test_a_drain_takes_the_room_of_placeholders_one_by_one():
    made = plan(*FULL, goals=[DRAIN_A])

    assert made.drain.can_finish
    assert [[(m.pod.labels["app"], m.target) for m in wave.moves] for wave in made.waves] == [
        [("web", "b"), ("spare", "")]
    ] * 2
    assert made.moves[1].reason == "makes room on b for default/Deployment/web"


def test_real_work_at_a_negative_priority_is_not_displaced():
    batch = App("batch", {"b": 2}, cpu=4, pod={"priority": -10})

    made = plan(*FULL[:3], batch, goals=[DRAIN_A])

    assert (made.moves, made.drain.can_finish) == ([], False)


@pytest.mark.parametrize(
    "more", [{"budget": {"maxUnavailable": 1}}, {"annotations": {"trimtab.dev/protect": "true"}}]
)
def test_a_placeholder_with_a_budget_or_an_opt_out_is_not_displaced(more):
    assert not plan(*FULL[:3], placeholder("spare", {"b": 2}, 4, **more), goals=[DRAIN_A]).moves


@pytest.mark.parametrize(("priority", "gives_way"), [(-100, False), (-10, True)])
@pytest.mark.parametrize(("goal", "seat"), [(DRAIN_A, "a"), (MAKE_ROOM, "")])
def test_a_placeholder_gives_no_room_to_a_pod_that_it_would_preempt(
    goal, seat, priority, gives_way
):
    batch = App("batch", {seat: 2}, cpu=3, pod={"priority": priority})
    nodes = [node(name) for name in "ab" if name in ("b", seat)]

    made = plan(nodes, batch, placeholder("spare", {"b": 1}, 8), goals=[goal])

    assert any(move.displaces for move in made.moves) == gives_way


def test_min_replicas_holds_a_placeholder_too():
    things = node("a"), node("b"), App("web", {"a": 3}, 2), placeholder("spare", {"b": 2}, 4)

    assert not plan(*things, goals=[DRAIN_A], protect={"minReplicas": 3}).moves


def test_free_room_is_used_before_a_placeholders():
    assert routes(plan(*FULL, node("c"), goals=[DRAIN_A])) == {("web", "a", "c"): 2}


@pytest.mark.parametrize("steered", [True, False])
def test_a_placeholder_with_no_place_left_does_not_hold_a_drain_up(steered):
    things = (
        node("a"),
        node("b"),
        placeholder("spare", {"a": 1}, 4),
        App("web", {"a": 1, "b": 1}, 4),
    )

    made = plan(*things, goals=[DRAIN_A], steered=steered)

    assert made.drain.can_finish
    assert routes(made) == {("web", "a", "b"): 1, ("spare", "a", ""): 1}


def test_without_steering_no_pod_is_sent_into_a_placeholders_room():
    assert not plan(*FULL, goals=[DRAIN_A], steered=False).moves


def test_a_pending_pod_gets_the_room_of_a_placeholder_before_that_of_a_service():
    things = (
        node("a"),
        node("b"),
        App("web", {"a": 2, "b": 3}, 1),
        placeholder("spare", {"a": 1}, 5),
    )

    made = plan(*things, App("big", {"": 1}, cpu=6), goals=[MAKE_ROOM])

    assert (routes(made), starts(made)) == ({("spare", "a", ""): 1}, [("big-0", "a")])


def test_no_room_is_made_for_a_pending_placeholder():
    things = node("a"), node("b"), App("web", {"a": 2, "b": 3}, 1), placeholder("spare", {"": 1}, 7)

    made = plan(*things, goals=[MAKE_ROOM])

    assert (made.moves, reasons(made, "spare-0")) == ([], {"Served"})


@pytest.mark.parametrize("goals", [[PACK], [PACK, MAKE_ROOM], [MAKE_ROOM, PACK]])
def test_pack_keeps_the_room_that_placeholders_reserve(goals):
    assert not plan(*FULL, App("huge", {"": 1}, cpu=9), goals=goals).moves


def test_pack_takes_a_single_placeholder_along():
    things = node("a"), node("b"), App("web", {"a": 3}, 1), placeholder("spare", {"b": 1}, 4)

    assert routes(plan(*things, goals=[PACK])) == {("spare", "b", "a"): 1}


def test_a_goal_that_outranks_make_room_does_not_get_the_placeholders_room():
    things = node("a"), node("b"), App("web", {"a": 2}, 3), placeholder("spare", {"b": 1}, 8)

    made = plan(*things, App("big", {"": 1}, cpu=7), goals=[PACK, MAKE_ROOM])

    assert not any(made.waves[n].empties for n in range(len(made.waves)))


def test_placeholders_are_neither_spread_nor_made_to_survive():
    made = plan(
        node("a"), node("b"), placeholder("spare", {"a": 4}, 1), goals=[SPREAD, {"survive": {}}]
    )

    assert (made.moves, made.findings) == ([], ())


def test_a_what_if_lets_pods_preempt_placeholders_and_counts_none_as_down():
    lost, impact = try_out(WhatIf(lose_nodes=["a"]), snapshot(*FULL), Policy())

    assert [(e.workload, e.after) for e in impact.effects] == [("default/Deployment/web", 2)]
    assert not impact.unplaced
    assert [pod.labels["app"] for pod in lost.pods if not pod.node] == ["spare", "spare"]
    assert not try_out(WhatIf(lose_nodes=["b"]), snapshot(*FULL), Policy())[1].harmful


@pytest.mark.parametrize("flags", [[], ["--anonymize"]])
def test_a_snapshot_keeps_what_tells_a_placeholder(flags):
    spare = App("spare", {"b": 2}, 4, pod=BALLOON, container={"command": ["sleep", "infinity"]})
    items = [*objects(*FULL[:3], spare), policy(goals=[DRAIN_A])]
    dump = json.dumps({"kind": "List", "apiVersion": "v1", "items": items}).encode()

    taken = trimtab("snapshot", "-f", "-", *flags, stdin=dump).out.encode()

    assert trimtab("plan", "-f", "-", "-ojson", stdin=taken).json["evictions"] == 4


def test_a_large_pool_drains_into_the_room_of_placeholders():
    old, new = ([f"{pool}{n:02}" for n in range(40)] for pool in ("old", "new"))
    apps = [App(f"app{n}", dict.fromkeys(old, 1), cpu=0.2) for n in range(30)]
    things = list(map(node, old + new)), apps, placeholder("spare", dict.fromkeys(new, 2), 4)
    goals = [{"drain": {"nodes": old, "maxNodes": 0}}]

    made = plan(*things, goals=goals, limits={"maxEvictions": 5000, "maxPlanningTime": "20s"})

    assert made.drain.can_finish
    assert sum(move.displaces for move in made.moves) <= 61


@pytest.mark.parametrize("seed", range(30))
def test_only_placeholders_are_displaced_and_a_second_plan_displaces_none(seed):
    rng, free = random.Random(seed), dict.fromkeys("abcd", 8)

    def seats(cpu, most):
        on = {name: rng.randint(0, min(most, room // cpu)) for name, room in free.items()}
        free.update({name: free[name] - cpu * count for name, count in on.items()})
        return on

    apps = [App(f"app{cpu}", seats(cpu, 2), cpu) for cpu in (1, 2)]
    apps += [placeholder(f"spare{cpu}", seats(cpu, 2), cpu) for cpu in (3, 1)]
    goals = rng.sample([SPREAD, PACK, MAKE_ROOM, DRAIN_A], rng.randint(2, 4))
    cluster = snapshot(list(map(node, free)), apps, App("big", {"": 1}, rng.randint(3, 7)))
    spec = parse_policy(policy(goals=goals))

    made = make_plan(cluster, spec)

    displaced = [move.pod for move in made.moves if move.displaces]
    assert all(pod.is_placeholder for pod in displaced)
    assert not displaced or starts(made) or made.cordons
    if not made.cordons:
        assert not any(move.displaces for move in make_plan(after(cluster, made), spec).moves)
