from collections import Counter

import pytest

from support.dumps import after, named, objects, obstacles, plan, routes, snapshot
from support.manifests import HOST, ZONE, App, node, policy, taint
from support.quotas import GPU
from trimtab.kube.files.policies import parse_policy
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.pipeline import make_plan
from trimtab.planning.search import driver

PACK = [{"pack": {}}]
FOR_COST = [{"spread": {"topologyKeys": [ZONE]}}, {"survive": {"topologyKey": HOST}}, *PACK]


@pytest.fixture(params=["whole", "constructed"])
def either_search(request, monkeypatch):
    if request.param == "constructed":
        monkeypatch.setattr(driver.Search, "is_small", False)


def emptied(made):
    return {name for wave in made.waves for name in wave.empties}


def nodes(*names, **more):
    return [node(name, **more) for name in names]


def pinned(where, cpu=1):
    return App(f"pin-{where}", {where: 1}, cpu=cpu, kind="Pod")


def test_the_nodes_on_both_sides_of_one_that_cannot_go_are_emptied_in_one_plan(either_search):
    made = plan(nodes("a", "b", "c"), App("web", {"a": 1, "c": 2}), pinned("b"), goals=PACK)

    assert (emptied(made), len(made.moves), made.optimal) == ({"a", "c"}, 3, True)
    assert obstacles(made, "node/b") == [
        "default/pin-b-0: it has no controller, so nothing would recreate it"
    ]


@pytest.mark.parametrize("lone", ["0", "z"])
def test_at_equal_cost_the_zone_with_more_nodes_loses_one(lone, either_search):
    fleet = [*nodes("a1", "a2", "a3", zone="a", cpu=4), node(lone, "b", cpu=4)]

    made = plan(fleet, App("web", {"a1": 3, "a2": 3, "a3": 3, lone: 3}, cpu=1), goals=PACK)

    assert [name[0] for name in emptied(made)] == ["a"]


def test_a_node_is_emptied_whole_or_left_alone(either_search):
    made = plan(nodes("a", "b", cpu=4), App("web", {"a": 3, "b": 2}, cpu=1), goals=PACK)

    assert not made.moves


def test_a_limit_buys_the_most_nodes(either_search):
    apps = App("web", {"a": 4, "b": 2, "c": 2, "d": 1}), pinned("e")

    made = plan(nodes(*"abcde"), *apps, goals=PACK, limits={"maxEvictions": 6})

    assert (emptied(made), len(made.moves)) == ({"b", "c", "d"}, 5)
    assert list(made.cut_short) == ["MaxEvictions"]


def test_daemon_sets_keep_no_node_in_use_but_take_its_room():
    agent = App("agent", {"a": 1, "b": 1}, cpu=1, kind="DaemonSet")

    def moves(cpu):
        return plan(
            nodes("a", "b", cpu=cpu), agent, App("web", {"a": 3, "b": 1}, 1), goals=PACK
        ).moves

    assert (len(moves(5)), len(moves(4))) == (1, 0)


@pytest.mark.parametrize(("percent", "moves"), [(74, 0), (75, 2)])
def test_no_node_is_filled_past_the_limit(percent, moves, either_search):
    goals = [{"pack": {"maxUtilization": {"cpu": percent}}}]

    assert len(plan(nodes("a", "b"), App("web", {"a": 4, "b": 2}, 1), goals=goals).moves) == moves


def test_a_node_that_is_past_the_limit_already_is_not_relieved():
    goals = [{"pack": {"maxUtilization": {"cpu": 50}}}]

    assert not plan(nodes("a", "b"), App("web", {"a": 7, "b": 1}, 1), goals=goals).moves


@pytest.mark.parametrize("room", [{}, {GPU: "0"}])
def test_a_node_that_lost_its_devices_in_mid_run_is_emptied(room):
    fleet = node("a", room=room), node("b", room={GPU: "8"})
    train = App("train", {"a": 2}, container={"resources": {"requests": {GPU: "1"}}})
    goals = [{"pack": {"maxUtilization": {GPU: 90}}}]

    made = plan(*fleet, train, goals=goals, history=History(filled={"a"}))

    assert [move.reason for move in made.moves] == [f"pack: a has no {GPU} to allocate"] * 2


def test_small_nodes_go_if_that_leaves_fewer(either_search):
    fleet = node("large", cpu=16), nodes("s1", "s2", "s3", cpu=4)

    made = plan(*fleet, App("web", {"large": 1, "s1": 3, "s2": 3, "s3": 3}, 1), goals=PACK)

    assert emptied(made) == {"s1", "s2", "s3"}


def test_with_prices_the_dear_node_goes_though_it_takes_more_evictions(either_search):
    fleet = node("dear", labels={"type": "metal"}), node("cheap", labels={"type": "spot"})
    prices = {"label": "type", "values": {"metal": 4.08, "spot": 0.3}}

    made = plan(*fleet, App("web", {"dear": 3, "cheap": 1}), goals=[{"pack": {"prices": prices}}])

    assert routes(made) == {("web", "dear", "cheap"): 3}


def test_emptying_a_node_that_may_not_be_removed_gains_nothing():
    kept = node(
        "kept", annotations={"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
    )

    made = plan(kept, node("b"), App("web", {"kept": 1, "b": 3}), goals=PACK)

    assert routes(made) == {("web", "b", "kept"): 3}


@pytest.mark.parametrize(
    ("budget", "advice"),
    [
        ({"maxUnavailable": 1}, "maxUnavailable: 2 or 10% in place of 1 would free it"),
        ({"minAvailable": 39}, "minAvailable: 38 in place of 39 would free it"),
    ],
)
def test_a_budget_that_holds_a_node_is_named_with_the_change_that_frees_it(budget, advice):
    def with_one_unready(budget):
        web = App("web", {"a": 38, "b": 1, "": 1}, cpu=0.1, budget=budget)
        return plan(nodes("a", "b"), web, goals=PACK)

    (obstacle,) = obstacles(with_one_unready(budget), "node/b")

    assert obstacle.endswith(
        f"budget web has no disruption to spare, with 39 of 40 pods ready; {advice}"
        ", and so would execution.surge: WhenNeeded"
    )
    for freed in ({"maxUnavailable": 2}, {"maxUnavailable": "10%"}, {"minAvailable": 38}):
        assert emptied(with_one_unready(freed)) == {"b"}


def test_a_node_whose_pod_has_no_other_place_says_which_and_why():
    fleet = node("gpu", labels={"gpu": "yes"}), node("plain")
    apps = App("train", {"gpu": 2}, pod={"nodeSelector": {"gpu": "yes"}}), pinned("plain")

    assert obstacles(plan(*fleet, *apps, goals=PACK), "node/gpu") == [
        "default/train-0: plain: node selector or affinity does not match"
    ]


def test_the_policy_for_cost_keeps_zones_even_and_survivors_apart(either_search):
    names = [f"{zone}{index}" for index in range(4) for zone in "abc"]
    apps = [
        App(f"app{i}", Counter(names[(i + 4 * j) % 12] for j in range(3)), 1) for i in range(12)
    ]
    cluster = snapshot([node(name, name[0]) for name in names], *apps)
    rules = parse_policy(policy(goals=FOR_COST))

    made = make_plan(cluster, rules)

    result = after(cluster, made)
    assert Counter(name[0] for name in {pod.node for pod in result.pods}) == Counter("aabbcc")
    assert ([goal.after for goal in made.goals[:2]], len(made.moves)) == ([0, 0], 18)
    assert not make_plan(result, rules).moves


def test_the_hostname_default_does_not_refill_empty_nodes():
    made = plan(
        nodes("a", "b", "empty"), App("web", {"a": 5, "b": 1}), goals=[{"spread": {}}, *PACK]
    )

    assert routes(made) == {("web", "a", "b"): 2}


def test_an_empty_zone_is_still_a_domain_and_gets_as_few_nodes_as_it_needs():
    fleet = node("a1", "a"), nodes("b1", "b2", "b3", zone="b")
    cluster = snapshot(*fleet, App("web", {"a1": 4}), App("api", {"a1": 2}))
    rules = parse_policy(policy(goals=[{"spread": {}}, *PACK]))

    made = make_plan(cluster, rules)

    assert (len(made.moves), len({move.target for move in made.moves})) == (3, 1)
    assert not make_plan(after(cluster, made), rules).moves


def test_an_earlier_goal_may_use_an_empty_node():
    fleet = node("a", taints=[taint("broken")]), node("full", cpu=1), node("empty")
    goals = [{"repair": {}}, {"spread": {}}, *PACK]

    made = plan(*fleet, App("web", {"a": 2}), pinned("full"), goals=goals)

    assert routes(made) == {("web", "a", "empty"): 2}


def test_a_node_under_a_hold_is_not_filled_again():
    held = node("held", cpu=64, taints=[taint("trimtab.dev/emptied-until", "PreferNoSchedule")])

    assert not plan(held, nodes("a", "b", cpu=4), App("web", {"a": 3, "b": 3}, 1), goals=PACK).moves


def test_a_node_that_an_earlier_goal_holds_names_it():
    made = plan(nodes("a", "b"), App("web", {"a": 1, "b": 1}), goals=FOR_COST)

    assert obstacles(made, "node/a") == [
        "default/web-0: moving it would cost survive (default/Deployment/web: 1 to survive)"
    ]


def test_a_terminating_pod_keeps_no_node_in_use():
    items = objects(nodes("a", "b"), App("web", {"a": 1, "b": 3}), pinned("a"))
    named(items, "pin-a-0")["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"

    assert emptied(plan(items, goals=PACK)) == {"a"}


def test_with_taints_whole_nodes_are_emptied_and_without_steering_none():
    things = nodes("a", "b", "c", "empty"), App("web", {"a": 1, "b": 2, "c": 6})

    tainted = plan(*things, goals=PACK, steered=False, execution={"steering": "Taint"})

    assert routes(tainted) == {("web", "a", "c"): 1, ("web", "b", "c"): 2}
    assert all(wave.shunned == {"a", "b", "empty"} for wave in tainted.waves)
    assert not plan(*things, goals=PACK, steered=False).moves
