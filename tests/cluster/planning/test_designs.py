"""The real scheduler follows the manifests that `place` writes."""

from collections import Counter

import yaml

from support.command import ROOT, trimtab
from support.live.control_plane import eventually
from support.manifests import ZONE, App, apart_from, node, spread_rule, spreading, term


def assert_followed(stage, text, nodes):
    """`nodes` makes the cluster's from those of the design."""
    design, manifests = (
        trimtab("place", "-f", "-", "-o", o, stdin=text) for o in ("json", "manifests")
    )
    stage.set_up(nodes(design.json["nodes"]))
    wanted = {
        w["workload"].rpartition("/")[2]: Counter(w["nodes"]) for w in design.json["workloads"]
    }

    for each in yaml.safe_load_all(manifests.out):
        stage.create(each)

    eventually(
        lambda: {name: stage.layout(name) for name in wanted} == wanted, "the design's layout"
    )


def test_a_short_list_lands_pod_for_pod(stage):
    def nodes(designed):
        return [node(each["name"], cpu=each["allocatable"]["cpu"]) for each in designed]

    assert_followed(stage, (ROOT / "examples/shop.yaml").read_bytes(), nodes)


def test_manifests_with_rules_of_their_own_land_on_a_full_fleet(stage):
    apps = (
        App("agent", {}, 1, "DaemonSet"),
        App("db", {"": 2}, 2, "StatefulSet", pod=apart_from(term("db"))),
        App("web", {"": 8}, 1, pod=spreading(spread_rule("web", ZONE))),
    )
    fleet = {"machines": [{"name": "m", "cpu": 4, "memory": "32Gi"}], "zones": ["a", "b"]}
    text = yaml.dump_all([fleet, *(each.controller() for each in apps)]).encode()

    def nodes(designed):
        return [
            node(n["name"], n["zone"], 4, labels={"trimtab.dev/designed-as": n["name"]})
            for n in designed
        ]

    assert_followed(stage, text, nodes)
