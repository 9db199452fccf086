"""A DeschedulerPolicy becomes a RebalancePolicy, and nothing is lost or widened silently."""

import itertools
import random

import pytest
import yaml

from support.command import ROOT, trimtab
from support.descheduler import NAMESPACES, policy, profile, random_policy
from trimtab.kube.descheduler.conversion import convert_documents
from trimtab.kube.descheduler.fields import Effect
from trimtab.kube.policies import parse_policy
from trimtab.model.errors import InputError


def spec(*documents):
    return convert_documents(list(documents)).document["spec"]


def places(document, *effects):
    notes = convert_documents([document]).notes
    return [path for note in notes if note.effect in (effects or Effect) for path in note.paths]


def fields(value, path=""):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        inner = f"{path}.{key}".lstrip(".") if isinstance(value, dict) else f"{path}[{key}]"
        yield value, key, inner
        if isinstance(value[key], dict | list):
            yield from fields(value[key], inner)


@pytest.mark.parametrize("seed", range(60))
def test_a_field_added_anywhere_is_reported_or_refused(seed):
    document = random_policy(random.Random(seed))
    for parent, key, path in list(fields(document)):
        if isinstance(parent[key], dict):
            parent[key]["made up"] = "x"
            try:
                assert f"{path}.made up" in places(document)
            except InputError as error:
                assert f"{path}.made up" in str(error)
            del parent[key]["made up"]


@pytest.mark.parametrize("seed", range(15))
def test_a_value_of_the_wrong_type_never_crashes(seed):
    document = random_policy(random.Random(seed))
    for parent, key, _ in list(fields(document)):
        kept = parent[key]
        for parent[key] in (None, "x", -1, True, [[]], {1: 2}):
            try:
                assert spec(document)["mode"] == "Plan"
            except InputError as error:
                assert str(error)
        parent[key] = kept


@pytest.mark.parametrize("seed", range(200))
def test_the_scope_holds_no_pod_that_a_strategy_spared(seed):
    document = random_policy(random.Random(seed))
    result = parse_policy(yaml.safe_load(convert_documents([document]).text()))
    left_out = places(document, Effect.LEFT_OUT)
    kept = [
        (each["pluginConfig"][0]["args"], config["args"])
        for i, each in enumerate(document["profiles"])
        for j, config in enumerate(each["pluginConfig"])
        if j and f"profiles[{i}].pluginConfig[{j}]" not in left_out
    ]

    for name, tier in itertools.product(NAMESPACES, ["y", "1e3", "other"]):
        theirs = all(
            name in args.get("namespaces", {}).get("include", NAMESPACES)
            and name not in args.get("namespaces", {}).get("exclude", [])
            and args.get("labelSelector", {}).get("matchLabels") in (None, {"tier": tier})
            for _, args in kept
        )
        assert theirs == (
            result.scope.namespace_selector.selector().matches(
                {"kubernetes.io/metadata.name": name}
            )
            and result.scope.pod_selector.selector().matches({"tier": tier})
        )
    assert bool(result.protect.allow) == all(e["evictLocalStoragePods"] for e, _ in kept)
    assert bool(result.protect.also) == any(e["ignorePvcPods"] for e, _ in kept)


@pytest.mark.parametrize(
    ("name", "args", "goal"),
    [
        ("HighNodeUtilization", {"thresholds": {"cpu": 20}}, {"pack": {}}),
        ("RemovePodsViolatingInterPodAntiAffinity", {}, {"repair": {}}),
        ("RemovePodsViolatingTopologySpreadConstraint", {}, {"spread": {"topologyKeys": []}}),
        ("RemoveFailedPods", {}, {"retire": {"failed": True}}),
        (
            "RemovePodsHavingTooManyRestarts",
            {"podRestartThreshold": 5},
            {"retire": {"maxRestarts": 4, "failed": False}},
        ),
    ],
)
def test_a_goal_that_does_more_than_its_strategy_says_so(name, args, goal):
    document = policy(profile({name: args}))

    assert spec(document)["goals"] == [goal]
    assert places(document, Effect.WIDER)[0].startswith("profiles[0].pluginConfig[1]")


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 600, "states": ["Pending"]}),
        ("RemoveFailedPods", {"reasons": ["OutOfcpu"]}),
        ("RemoveDuplicates", {"excludeOwnerKinds": ["StatefulSet"]}),
        ("RemovePodsViolatingNodeTaints", {"includedTaints": ["a"]}),
        ("LowNodeUtilization", {"metricsUtilization": {"source": "Prometheus"}}),
        ("RemoveDupes", {}),
    ],
)
def test_a_strategy_that_cannot_be_held_to_its_filter_is_left_out(name, args):
    document = policy(profile({name: args}))

    assert spec(document)["goals"] == []
    assert places(document, Effect.LEFT_OUT) == ["profiles[0].pluginConfig[1]"]


def test_a_priority_threshold_is_warned_of():
    document = policy(profile({"RemoveDuplicates": {}}, {"priorityThreshold": {"value": 0}}))

    assert "profiles[0].pluginConfig[0].args.priorityThreshold.value" in places(
        document, Effect.WIDER
    )


def test_rendered_manifests_give_the_schedule_and_flags():
    text = yaml.dump(policy(profile({"RemoveDuplicates": {}})))
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "d"}}
    pod = {
        "volumes": [{"configMap": {"name": "d"}}],
        "containers": [{"args": ["--node-selector=a=b", "--max-pods-to-evict-per-node", "2"]}],
    }
    job = {"spec": {"template": {"spec": pod}}}
    cron = config | {
        "kind": "CronJob",
        "spec": {"schedule": "5 */3 * * *", "suspend": True, "jobTemplate": job},
    }

    result = spec({"kind": "List", "items": [cron, config | {"data": {"policy.yaml": text}}]})

    assert (result["schedule"], result["suspend"]) == ({"interval": "3h"}, True)
    assert result["scope"] == {"nodeSelector": {"matchLabels": {"a": "b"}}}
    assert result["limits"]["maxEvictionsPerNode"] == 2


def test_values_without_profiles_get_the_charts_own():
    result = spec({"kind": "Deployment"})

    assert [name for g in result["goals"] for name in g] == [
        "repair",
        "spread",
        "balance",
        "retire",
    ]
    assert result["schedule"] == {"interval": "5m"}


def test_the_command_merges_old_values_with_the_charts_strategies():
    done = trimtab("convert", "-", stdin=(ROOT / "examples/descheduler/values.yaml").read_bytes())

    goals = parse_policy(yaml.safe_load(done.out)).goals
    assert [goal.named[0] for goal in goals] == ["repair", "spread", "retire"]
    assert any("default strategies are added" in each for each in done.logged("warning"))


def test_a_file_without_a_policy_is_bad_input():
    done = trimtab("convert", ROOT / "examples/policy.yaml")

    assert (done.status, done.out) == (2, "")
    assert "holds no DeschedulerPolicy" in done.error
