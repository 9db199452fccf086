import itertools
import json
import random
from collections import Counter

import pytest
import yaml

from support.command import ROOT, trimtab
from support.dumps import objects, plan
from support.manifests import (
    ZONE,
    App,
    apart_from,
    beside,
    node,
    policy,
    spread_rule,
    spreading,
    taint,
    term,
    zones,
)
from trimtab.analysis.design.designer import design
from trimtab.analysis.design.inputs import design_input_of
from trimtab.kube.files.design_inputs import DesignInputReader
from trimtab.kube.files.policies import parse_policy
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.errors import InputError
from trimtab.report.design import design_document

SHOP = yaml.safe_load((ROOT / "examples/shop.yaml").read_text())


@pytest.fixture
def place(tmp_path):
    def place(*documents, **spec):
        (path := tmp_path / "design.yaml").write_text(yaml.dump_all(documents))
        given = DesignInputReader([str(path)])
        cluster = Snapshot.of(given.objects, 0)
        inputs = design_input_of(cluster, list(cluster.nodes.values()), given.machines, given.zones)
        return design_document(design(inputs, parse_policy(policy(**spec))))

    return place


def layout(found):
    return {each["workload"].rpartition("/")[2]: each["nodes"] for each in found["workloads"]}


def test_the_shop_outlasts_any_one_node_and_a_plan_leaves_it_so():
    found = layout(trimtab("place", "-f", ROOT / "examples/shop.yaml", "-o", "json").json)

    for each in SHOP["workloads"]:
        counts = found[each["name"]].values()
        assert (sum(counts), sum(counts) - max(counts) >= each["minSurvivors"]) == (
            each["replicas"],
            True,
        )
    for host in SHOP["nodes"]:
        assert (
            sum(w["cpu"] * found[w["name"]].get(host["name"], 0) for w in SHOP["workloads"])
            <= host["cpu"]
        )
    apps = [App(w["name"], found[w["name"]], w["cpu"]) for w in SHOP["workloads"]]
    assert not plan([node(n["name"], cpu=n["cpu"]) for n in SHOP["nodes"]], apps).moves


def can_hold(sizes, workloads):
    """Each is replicas, survivors and CPUs."""

    def splits(replicas, least):
        every = itertools.product(range(replicas + 1), repeat=len(sizes))
        return [each for each in every if sum(each) == replicas and replicas - max(each) >= least]

    return bool(sizes) and any(
        all(
            sum(on[n] * w[2] for on, w in zip(choice, workloads, strict=True)) <= size
            for n, size in enumerate(sizes)
        )
        for choice in itertools.product(*(splits(*each[:2]) for each in workloads))
    )


def random_workloads(dice, count):
    own = [(n := dice.randint(1, 3), dice.randrange(n), dice.randint(1, 3)) for _ in range(count)]
    fields = ("replicas", "minSurvivors", "cpu")
    return own, [
        {"name": f"w{n}", **dict(zip(fields, each, strict=True))} for n, each in enumerate(own)
    ]


@pytest.mark.parametrize("seed", range(40))
def test_a_layout_or_the_smallest_conflict_is_found_as_by_trying_all(place, seed):
    dice = random.Random(seed)
    sizes, (own, workloads) = [dice.randint(2, 6) for _ in range(3)], random_workloads(dice, 3)

    found = place(
        {
            "nodes": [{"name": f"n{n}", "cpu": cpu} for n, cpu in enumerate(sizes)],
            "workloads": workloads,
        }
    )

    # Of each workload nothing is demanded, or that it runs, or that it also survives.
    conflicts = [
        sum(depths)
        for depths in itertools.product(range(3), repeat=3)
        if not can_hold(
            sizes, [(w[0], w[1] * (d == 2), w[2]) for w, d in zip(own, depths, strict=True) if d]
        )
    ]
    assert len(found.get("conflict", ())) == min(conflicts, default=0)


@pytest.mark.parametrize("seed", range(20))
def test_the_fleet_is_the_cheapest_of_all(place, seed):
    dice = random.Random(seed)
    types = [(dice.randint(3, 5), dice.randint(3, 6)), (dice.randint(6, 9), dice.randint(5, 11))]
    own, workloads = random_workloads(dice, 2)

    found = place(
        {
            "machines": [{"name": f"m{cpu}", "cpu": cpu, "price": price} for cpu, price in types],
            "workloads": workloads,
        }
    )

    fleets = (
        f for size in range(1, 7) for f in itertools.combinations_with_replacement(types, size)
    )
    by_price = sorted(fleets, key=lambda fleet: sum(price for _, price in fleet))
    best = next(fleet for fleet in by_price if can_hold([cpu for cpu, _ in fleet], own))
    assert (found["fleet"]["price"], found["fleet"]["optimal"]) == (
        sum(price for _, price in best),
        True,
    )


def test_manifests_bring_their_rules_and_daemon_sets_take_their_share(place):
    fleet = [*zones("abc", cpu=4), node("gpu", "a", taints=[taint("gpu")])]
    for each in fleet:
        del each["status"]["conditions"]
    apps = (
        App("agent", {}, 1, "DaemonSet"),
        App("cache", {"": 3}, 0.5, pod=beside(term("db"))),
        App("db", {"": 2}, 1.5, "StatefulSet", pod=apart_from(term("db"))),
        App("web", {"": 3}, 0.5, pod=spreading(spread_rule("web", ZONE))),
    )

    found = layout(place(*fleet, *(each.controller() for each in apps)))

    assert found["agent"] == found["web"] == dict.fromkeys("abc", 1)
    assert (list(found["db"].values()), found["cache"].keys() <= found["db"].keys()) == (
        [1, 1],
        True,
    )


def test_a_policys_goals_size_the_fleet_for_a_dumps_workloads(place):
    dump = objects(node("old"), App("web", {"old": 4}, 1), App("agent", {"old": 1}, 1, "DaemonSet"))
    machines = {"machines": [{"name": "m", "cpu": 5, "memory": "8Gi"}], "zones": ["a", "b"]}
    survive, ceiling = (
        {"survive": {"topologyKey": ZONE}},
        {"balance": {"maxUtilization": {"cpu": 40}}},
    )

    fleets = [place(*dump, machines, goals=goals) for goals in ([], [survive], [ceiling])]

    assert [each["fleet"]["machines"] for each in fleets] == [{"m": 1}, {"m": 2}, {"m": 4}]
    assert (fleets[0]["gibPerCpu"], Counter(n["zone"] for n in fleets[1]["nodes"])) == (
        0.25,
        {"a": 1, "b": 1},
    )


def test_a_pod_that_no_machine_holds_is_the_conflict(place):
    found = place({"machines": [{"name": "m", "cpu": 1.8}], "workloads": SHOP["workloads"]})

    assert [each["text"] for each in found["conflict"]] == [
        "default/Deployment/recommendation runs 2 replicas"
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes": [{"name": "n", "cpus": 1}]}, "did you mean cpu?"),
        ({"nodes": [{"name": "n", "cpu": "2 cores"}]}, "n: '2 cores' is not a quantity"),
        ({"nodes": SHOP["nodes"][:1] * 2}, "node node-a is there twice"),
        ({"nodes": []}, "give nodes or machines"),
        ({"machines": [{"name": "a", "price": 1}, {"name": "b"}]}, "every machine a price"),
        ({"workloads": [{"name": "w", "replicas": 999_999}]}, "1 to 20,000"),
    ],
)
def test_a_mistake_is_named(place, change, message):
    with pytest.raises(InputError) as error:
        place(json.loads(json.dumps(SHOP | change)))

    assert message in str(error.value)


def machine(name, cpu, price, **more):
    return {"name": name, "cpu": cpu, "memory": "8Gi", "price": price, **more}


def counts(found):
    return found["fleet"]["machines"]


def test_daemon_sets_must_fit(place):
    agent = App("agent", {}, 0.1, "DaemonSet", container={"resources": {"requests": {"a.b/c": 1}}})
    web = {"workloads": [{"name": "web", "cpu": 1}]}
    machines = [machine("s", 4, 1), machine("l", 4, 2, resources={"a.b/c": 1})]

    assert counts(place(web, agent.controller(), {"machines": machines})) == {"l": 1}
    with pytest.raises(InputError, match=r"DaemonSets ask for more a\.b/c than node n has"):
        place(web, agent.controller(), {"nodes": [{"name": "n", "cpu": 4, "memory": "8Gi"}]})


def test_a_policy_does_not_weaken_a_workloads_own_survivors(place):
    web = {"workloads": [{"name": "web", "replicas": 2, "minSurvivors": 2}]}

    assert not place(web, *zones("ab"), goals=[{"survive": {}}])["feasible"]


def test_a_fleet_takes_types_that_only_its_rules_call_for(place):
    zoned = [machine(zone, 4, 1, labels={ZONE: zone}) for zone in "ab"]
    web = {"workloads": [{"name": "web", "cpu": 1, "replicas": 2}]}
    pair = App("db", {"": 1}, 2), App("cache", {"": 1}, 2, pod=beside(term("db")))
    sizes = {"machines": [machine("s", 2, 1), machine("l", 8, 5)]}

    assert counts(place(web, {"machines": zoned}, goals=[{"survive": {"topologyKey": ZONE}}])) == {
        "a": 1,
        "b": 1,
    }
    assert counts(place(sizes, *(each.controller() for each in pair))) == {"l": 1}


def test_a_node_keeps_its_own_hostname_and_its_limit_on_pods(place):
    hostname = {"kubernetes.io/hostname": "short"}
    nodes = [{"name": "short.example", "labels": hostname}, {"name": "b", "resources": {"pods": 0}}]
    wanted = [{"name": "db", "nodeSelector": hostname}, {"name": "web", "replicas": 2}]

    found = layout(place({"nodes": nodes, "workloads": wanted}))

    assert found == {"db": {"short.example": 1}, "web": {"short.example": 2}}


def test_a_demand_that_cannot_be_read_is_not_passed_over(place):
    vague = App("web", {"": 2}, annotations={"trimtab.dev/min-survivors": "one"})
    with pytest.raises(InputError, match="is no count or percentage"):
        place(*zones("ab"), vague.controller())
    with pytest.raises(InputError, match="is not a quantity"):
        place(*zones("ab"), {"workloads": [{"name": "web", "cpu": float("inf")}]})


def small(nodes, **workloads):
    return {
        "nodes": [{"name": f"n{n}", "cpu": cpu} for n, cpu in enumerate(nodes)],
        "workloads": [{"name": name, **fields} for name, fields in workloads.items()],
    }


@pytest.mark.parametrize(
    ("asked", "cause", "remedy"),
    [
        (
            small([4, 4], db={"replicas": 2, "cpu": 3}, web={"replicas": 4, "cpu": 1}),
            "10 CPU wanted, 8 there",
            "Lower the cpu request of default/Deployment/db from 3 to 2",
        ),
        (
            small([4, 4], db={"cpu": 4.5}),
            "a pod of default/Deployment/db wants 4.5 CPU, and a node has 4 CPU at most",
            "Lower the cpu request of default/Deployment/db from 4500m to 4",
        ),
        (
            small([5] * 9, db={"replicas": 10, "cpu": 3}),
            "10 pods want 3 CPU each, and there is room for 9",
            "Scale default/Deployment/db from 10 to 9",
        ),
        (
            small([4] * 4, db={"replicas": 5, "minSurvivors": 4}),
            "default/Deployment/db may have 1 in one node for 4 to survive, "
            "so only 4 of its 5 replicas have a place",
            "Add 1 node like n0 (4 CPU)",
        ),
        (
            small([4], db={"nodeSelector": {"disk": "ssd"}}),
            "no node admits default/Deployment/db: ",
            None,
        ),
        (
            small([5, 5], a={"cpu": 4}, b={"cpu": 2, "replicas": 3}),
            "10 CPU wanted and 10 there, but their sizes and rules fit no layout",
            "Lower the cpu request of default/Deployment/b from 2 to 1600m",
        ),
    ],
)
def test_a_conflict_gives_its_cause_and_the_smallest_change(place, asked, cause, remedy):
    found = place(asked)

    assert found["cause"].startswith(cause)
    assert [each["text"] for each in found["remedies"][:1]] == [remedy] * bool(remedy)


def test_a_ceiling_that_is_too_low_is_raised_by_as_little_as_will_do(place):
    ceiling = [{"balance": {"maxUtilization": {"cpu": 70}}}]

    found = place(small([4, 4], web={"replicas": 6, "cpu": 1}), goals=ceiling)

    assert found["remedies"][0]["text"] == "Raise the ceiling on cpu from 70% to 75%"


@pytest.mark.parametrize("seed", range(20))
def test_a_smaller_number_of_replicas_that_is_advised_is_the_largest_that_fits(place, seed):
    dice = random.Random(seed)
    sizes, cpu = [dice.randint(3, 6) for _ in range(3)], dice.randint(2, 3)
    fitting = sum(size // cpu for size in sizes)

    found = place(small(sizes, web={"replicas": fitting + dice.randint(1, 4), "cpu": cpu}))

    (scaling,) = [each["text"] for each in found["remedies"] if each["text"].startswith("Scale")]
    assert scaling.endswith(f" to {fitting}")


def test_a_large_layout_that_no_greedy_pass_finds_is_finished_by_the_planners_search(place):
    """Taken largest first, the last 3 finds each node with 1 or 2 CPU left."""
    tight = {
        f"t{n}": {"cpu": cpu, "nodeSelector": {"pool": "t"}}
        for n, cpu in enumerate([5, 5, 4, 4, 3, 3, 3])
    }
    asked = small([9] * 3 + [1] * 60, **tight, **{f"w{n}": {"cpu": 1} for n in range(60)})
    for each in asked["nodes"][:3]:
        each["labels"] = {"pool": "t"}

    found = place(asked)

    assert all(each["requested"]["cpu"] == each["allocatable"]["cpu"] for each in found["nodes"])


def test_a_large_conflict_is_proved_within_the_nodes_that_admit_its_workloads(place):
    asked = small([4] * 70, db={"replicas": 9, "cpu": 1, "nodeSelector": {"pool": "t"}})
    asked["workloads"] += ({"name": f"w{n}"} for n in range(60))
    for each in asked["nodes"][:2]:
        each["labels"] = {"pool": "t"}

    found = place(asked)

    assert found["cause"] == "9 CPU wanted, 8 there on the 2 of 70 nodes that admit them"
    assert found["remedies"][0]["text"] == "Add 1 node like n0 (4 CPU)"


def test_manifests_keep_what_was_written_and_need_a_source_for_each_workload():
    web = App("web", {"a": 3}, container={"env": [{"name": "MODE", "value": "on"}]})

    parts = list(yaml.safe_load_all(written_for(zones("ab"), web).out))

    assert [(p["metadata"], p["spec"]["replicas"], "status" in p) for p in parts] == [
        ({"name": "web", "namespace": "default"}, 2, False),
        ({"name": "web-x1", "namespace": "default"}, 1, False),
    ]
    assert (
        parts[1]["spec"]["template"]["spec"]["containers"] == web.template()["spec"]["containers"]
    )
    assert (
        "none for default/Pod/bare-0"
        in written_for(zones("ab"), App("bare", {"a": 1}, kind="Pod")).error
    )


def written_for(*things):
    dump = yaml.dump_all(objects(*things)).encode()
    return trimtab("place", "-f", "-", "-omanifests", stdin=dump)


def test_a_manifests_spread_constraint_counts_no_pod_of_another_workload():
    canary = App("canary", {"a": 2}, labels={"app": "web", "track": "canary"})
    canary.spec = {"selector": {"matchLabels": {"track": "canary"}}}

    text = written_for(zones("ab"), App("web", {"a": 2}), canary).out

    templates = [each["spec"]["template"] for each in yaml.safe_load_all(text)]
    assert len(templates) == 2
    for own in templates:
        wanted = own["spec"]["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"].items()
        assert [t for t in templates if wanted <= t["metadata"]["labels"].items()] == [own]


def test_a_part_whose_name_is_taken_is_refused():
    done = written_for(zones("ab"), App("web", {"a": 3}), App("web-x1", {"a": 2}))

    assert "would be a second default/Deployment/web-x1" in done.error
