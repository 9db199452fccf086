"""Several profiles become several policies, of which a pod follows the first that selects it."""

import itertools
import random

import pytest
import yaml

from support.command import ROOT, trimtab
from support.descheduler import NAMESPACES, policy, profile, random_policy
from trimtab.kube.descheduler.conversion import convert_documents
from trimtab.kube.descheduler.fields import Effect
from trimtab.kube.descheduler.selectors import NAMESPACE_NAME
from trimtab.kube.descheduler.strategies import STRATEGIES
from trimtab.kube.files.policies import parse_policy

SPREAD, REPAIR = "RemoveDuplicates", "RemovePodsViolatingInterPodAntiAffinity"
GOALS = dict.fromkeys(STRATEGIES, "repair") | {
    SPREAD: "spread",
    "RemovePodsViolatingTopologySpreadConstraint": "spread",
    "LowNodeUtilization": "balance",
    "HighNodeUtilization": "pack",
    **dict.fromkeys(
        ("PodLifeTime", "RemoveFailedPods", "RemovePodsHavingTooManyRestarts"), "retire"
    ),
}


def named(name, strategy, evictor=None, **args):
    return profile({strategy: args}, evictor) | {"name": name}


def only(*namespaces):
    return {"include": list(namespaces)}


def goals_by_name(*profiles):
    documents = convert_documents([policy(*profiles)]).documents
    return [(d["metadata"]["name"], [n for g in d["spec"]["goals"] for n in g]) for d in documents]


def test_profiles_for_different_namespaces_keep_their_own_goals_and_protections():
    loose = named("Team A", SPREAD, {"evictLocalStoragePods": True}, namespaces=only("a"))
    strict = named("b", REPAIR, namespaces=only("b"))

    first, second = convert_documents([policy(loose, strict)]).documents

    assert goals_by_name(loose, strict) == [("team-a", ["spread"]), ("b", ["repair"])]
    assert first["spec"]["protect"]["allow"] == ["LocalStorage"]
    assert "allow" not in second["spec"]["protect"]


def test_a_profile_within_anothers_scope_comes_first_and_has_the_goals_of_both():
    everywhere, inner = named("all", SPREAD), named("dev", REPAIR, namespaces=only("dev"))

    assert goals_by_name(everywhere, inner) == [
        ("p1-dev", ["repair", "spread"]),
        ("p2-all", ["spread"]),
    ]


def test_profiles_with_one_scope_share_a_policy_since_a_second_would_get_no_pod():
    assert goals_by_name(named("a", SPREAD), named("b", REPAIR)) == [
        ("default", ["repair", "spread"])
    ]


def test_scopes_that_cross_are_reported():
    labelled = named("b", REPAIR, labelSelector={"matchLabels": {"tier": "web"}})

    notes = convert_documents([policy(named("a", SPREAD, namespaces=only("a")), labelled)]).notes

    assert [n.paths for n in notes if "follow only that one" in n.text] == [
        ("profiles[1].pluginConfig[1]",)
    ]


def test_the_namespaces_of_a_retiring_strategy_do_not_narrow_the_others():
    old = {"maxPodLifeTimeSeconds": 900, "states": ["Running"], "namespaces": only("dev")}

    spec = convert_documents([policy(profile({SPREAD: {}, "PodLifeTime": old}))]).document["spec"]

    assert "scope" not in spec
    assert spec["goals"][1]["retire"]["matching"] == [
        {"phases": ["Running"], "maxAge": "15m", "namespaces": ["dev"]}
    ]


def test_one_of_the_policies_is_planned_by_its_name(tmp_path):
    profiles = (named(name, SPREAD, namespaces=only(name)) for name in ("shop", "other"))
    (file := tmp_path / "policies.yaml").write_text(convert_documents([policy(*profiles)]).text())
    asked = "plan", "-f", ROOT / "examples/scale-up.yaml", "--policy", file, "-ojson"

    assert trimtab(*asked, "--policy-name", "shop").json["evictions"] == 6
    assert trimtab(*asked, "--policy-name", "other").json["evictions"] == 0
    assert "(shop, other); pick one with --policy-name" in trimtab(*asked).error


def touches(args, namespace, tier):
    listed = args.get("namespaces", {})
    return (
        namespace in listed.get("include", NAMESPACES)
        and namespace not in listed.get("exclude", [])
        and args.get("labelSelector", {}).get("matchLabels") in (None, {"tier": tier})
    )


def goals_over(spec, namespace, tier):
    selected = spec.scope.namespace_selector.selector().matches({NAMESPACE_NAME: namespace})
    if not (selected and spec.scope.pod_selector.selector().matches({"tier": tier})):
        return
    for name, settings in (goal.named for goal in spec.goals):
        entries = getattr(settings, "matching", ())
        in_entries = any(
            namespace in (each.namespaces or NAMESPACES)
            and namespace not in each.exclude_namespaces
            for each in entries
        )
        if not entries or in_entries or settings.max_age or settings.max_restarts is not None:
            yield name


@pytest.mark.parametrize("seed", range(200))
def test_no_goal_reaches_a_pod_that_its_strategies_spared(seed):
    document = random_policy(random.Random(seed))
    conversion = convert_documents([document])
    specs = list(map(parse_policy, yaml.safe_load_all(conversion.text())))
    strategies = [
        (GOALS[config["name"]], config["args"], each["pluginConfig"][0]["args"])
        for each in document["profiles"]
        for config in each["pluginConfig"][1:]
    ]

    for spec, namespace, tier in itertools.product(specs, NAMESPACES, ["y", "1e3", "other"]):
        for goal in goals_over(spec, namespace, tier):
            evictors = [
                e for g, args, e in strategies if g == goal and touches(args, namespace, tier)
            ]
            assert any(
                (evictor["evictLocalStoragePods"] or not spec.protect.allow)
                and (spec.protect.also or not evictor["ignorePvcPods"])
                for evictor in evictors
            )
    assert (len(specs) > 1) == any(
        note.effect is Effect.WIDER and "to itself" in note.text for note in conversion.notes
    )


def test_a_profiles_accents_give_one_name_however_they_are_encoded():
    names = "Caf\u00e9 A", "Cafe\u0301 B"
    profiles = (named(name, SPREAD, namespaces=only(name[-1].lower())) for name in names)

    assert [name for name, _ in goals_by_name(*profiles)] == ["cafe-a", "cafe-b"]
