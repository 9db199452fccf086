"""A DeschedulerPolicy becomes a RebalancePolicy, and nothing is lost or widened silently."""

import random

import pytest
import yaml

from support.command import ROOT, trimtab
from support.descheduler import policy, profile, random_policy
from trimtab.kube.descheduler.conversion import convert_documents
from trimtab.kube.descheduler.fields import Effect
from trimtab.kube.descheduler.selectors import NAMESPACE_NAME
from trimtab.kube.descheduler.versions import V1
from trimtab.kube.files.policies import parse_policy
from trimtab.model.errors import InputError

LIFETIME = {"PodLifeTime": {"maxPodLifeTimeSeconds": 900}}
BY_QUERY = {
    "targetThresholds": {"MetricResource": 70},
    "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": "my_pressure"}},
}
MOUNT = {"configMap": {"name": "d"}}
FLAGS = ["--policy-config-file", "/policy.yaml", "--node-selector", "a=b"]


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


@pytest.mark.parametrize(
    ("name", "args", "goal"),
    [
        ("HighNodeUtilization", {"thresholds": {"cpu": 20}}, {"pack": {}}),
        ("RemovePodsViolatingInterPodAntiAffinity", {}, {"repair": {"podAffinity": False}}),
        ("RemovePodsViolatingTopologySpreadConstraint", {}, {"spread": {"topologyKeys": []}}),
    ],
)
def test_a_goal_that_does_more_than_its_strategy_says_so(name, args, goal):
    document = policy(profile({name: args}))

    assert spec(document)["goals"] == [goal]
    assert any(p.startswith("profiles[0].pluginConfig[1]") for p in places(document, Effect.WIDER))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("PodLifeTime", {"states": ["Running"]}),
        ("RemoveDuplicates", {"excludeOwnerKinds": ["StatefulSet"]}),
        ("RemovePodsViolatingNodeTaints", {"includedTaints": ["a"]}),
        ("LowNodeUtilization", BY_QUERY),
        ("RemoveDupes", {}),
    ],
)
def test_a_strategy_that_cannot_be_held_to_its_filter_is_left_out(name, args):
    document = policy(profile({name: args, "HighNodeUtilization": {}}))

    assert spec(document)["goals"] == [{"pack": {}}]
    assert places(document, Effect.LEFT_OUT) == ["profiles[0].pluginConfig[1]"]


def test_a_conversion_that_leaves_no_goal_is_an_error_that_says_why():
    document = policy(profile({"RemovePodsViolatingNodeTaints": {"includedTaints": ["a"]}}))

    done = trimtab("convert", "-", stdin=yaml.dump(document).encode())

    assert (done.status, done.out) == (2, "")
    assert "no goal, because profiles[0].pluginConfig[1]: " in done.error
    assert "no filter like includedTaints" in done.error


def test_a_policy_with_nothing_enabled_is_an_error_too():
    with pytest.raises(InputError, match="no goal, because no strategy is enabled"):
        spec(policy(profile({})))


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
    assert "holds a RebalancePolicy; try: trimtab plan --policy" in done.error


def warnings(*documents):
    notes = convert_documents(list(documents)).notes
    return "\n".join(note.text for note in notes if note.effect is Effect.WIDER)


def old_policy(**strategies):
    return {"apiVersion": V1, "kind": "DeschedulerPolicy", "strategies": strategies}


def config_map():
    text = yaml.dump(policy(profile(LIFETIME)))
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "d"}}
    return head | {"data": {"policy.yaml": text}}


def runner(kind, *containers, volume=MOUNT):
    pod = {"volumes": [volume], "containers": list(containers)}
    head = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "d"}}
    return head | {"spec": pod if kind == "Pod" else {"template": {"spec": pod}}}


def test_older_flags_lift_nothing_beside_pod_protections():
    evictor = {
        "evictSystemCriticalPods": True,
        "evictLocalStoragePods": True,
        "ignorePodsWithoutPDB": True,
        "priorityThreshold": {"value": 10},
        "podProtections": {"extraEnabled": ["PodsWithPVC", "PodsWithResourceClaims"]},
    }
    document, args = policy(profile(LIFETIME, evictor)), "profiles[0].pluginConfig[0].args"

    assert spec(document)["protect"] == {
        "minPodAge": "5m",
        "also": ["PersistentVolume", "ResourceClaim", "WithoutBudget"],
        "priorityThreshold": 10,
    }
    assert places(document, Effect.LEFT_OUT) == [
        f"{args}.evictLocalStoragePods",
        f"{args}.evictSystemCriticalPods",
    ]


def test_older_flags_hold_beside_empty_pod_protections():
    evictor = {"evictLocalStoragePods": True, "podProtections": {"extraEnabled": []}}

    assert spec(policy(profile(LIFETIME, evictor)))["protect"]["allow"] == ["LocalStorage"]


def test_a_blank_namespace_to_include_does_not_open_the_cluster():
    args = LIFETIME["PodLifeTime"] | {"namespaces": {"include": [None]}}

    result = parse_policy(convert_documents([policy(profile({"PodLifeTime": args}))]).document)

    assert not result.scope.namespace_selector.selector().matches({NAMESPACE_NAME: "default"})


def test_protections_that_lapse_for_failed_pods_are_named():
    failed = {"RemoveFailedPods": {"minPodLifetimeSeconds": 60}}

    assert ": LocalStorage will not keep them" in warnings(
        policy(profile(failed, {"ignorePvcPods": True}))
    )
    assert "finished" not in warnings(policy(profile({"RemoveDuplicates": {}})))


def test_failed_pods_were_spared_for_an_hour_in_v1alpha1_too():
    (goal,) = spec(old_policy(RemoveFailedPods={"enabled": True}))["goals"]

    assert goal["retire"]["matching"] == [{"phases": ["Failed"], "maxAge": "1h"}]


def test_goals_that_have_all_their_strategies_still_say_what_else_they_move():
    said = warnings({"kind": "CronJob"})

    assert "only their nodeSelector" in said
    assert "2/2/0" in said
    assert "breaks no rule" in said
    assert "ran nothing" not in said


@pytest.mark.parametrize(
    ("plugins", "flaw"),
    [
        ({"balance": {"enabled": ["PodLifeTime"]}}, "PodLifeTime belongs under deschedule"),
        ({"balance": {"enabled": ["RemoveDuplicates"]}}, "has no entry in pluginConfig"),
    ],
)
def test_a_profile_that_the_descheduler_skipped_is_warned_of(plugins, flaw):
    assert flaw in warnings(policy(profile(LIFETIME) | {"plugins": plugins}))
    assert "ran nothing" not in warnings(policy(profile(LIFETIME)))


def test_the_settings_of_a_misspelt_evictor_are_not_lost_quietly():
    document = policy(profile(LIFETIME, {"ignorePvcPods": True}))
    document["profiles"][0]["pluginConfig"][0]["name"] = "defaultEvictor"

    assert "did you mean DefaultEvictor?" in warnings(document)


@pytest.mark.parametrize(
    ("shares", "goals"),
    [({"cpu": 10, "memory": 0}, [{"balance": {"maxDeviation": {"cpu": 10}}}]), ({"memory": 0}, [])],
)
def test_a_deviation_of_zero_does_not_become_the_strictest(shares, goals):
    args = {"useDeviationThresholds": True, "thresholds": shares, "targetThresholds": shares}
    document = policy(profile({"LowNodeUtilization": args} | LIFETIME))

    assert spec(document)["goals"][:-1] == goals
    assert any(each.endswith("thresholds.memory") for each in places(document, Effect.LEFT_OUT))


def test_values_with_flags_of_v1alpha1_do_not_get_the_newer_charts_evictor():
    values = {"deschedulerPolicy": {"evictLocalStoragePods": False, "ignorePvcPods": True}}

    assert spec(values)["protect"] == {"minPodAge": "5m", "also": ["PersistentVolume"]}


def test_values_say_when_the_charts_profile_gives_up_local_storage():
    assert "protect.allow has LocalStorage" in warnings({"schedule": "@hourly"})
    assert "protect.allow" not in warnings({"deschedulerPolicy": {"profiles": [profile(LIFETIME)]}})


def test_both_charts_have_the_same_goals():
    strategies = {"RemovePodsHavingTooManyRestarts": {"enabled": True}}

    old = spec({"deschedulerPolicy": {"strategies": strategies}})

    assert old["goals"] == spec({"kind": "CronJob"})["goals"]
    assert old["goals"][-1] == {"retire": {"maxRestarts": 99, "failed": False}}


@pytest.mark.parametrize(
    "workload",
    [
        runner("Job", {"args": FLAGS}),
        runner("Pod", {"args": FLAGS}),
        runner("Deployment", {"args": ["--proxy"]}, {"args": FLAGS}),
        runner("Deployment", {"args": FLAGS}, volume={"projected": {"sources": [MOUNT]}}),
        runner("Deployment", {"command": ["sh", "-ec", " \\\n".join(["descheduler", *FLAGS])]}),
    ],
)
def test_a_node_selector_is_found_however_the_descheduler_is_started(workload):
    assert spec(config_map(), workload)["scope"] == {"nodeSelector": {"matchLabels": {"a": "b"}}}
    assert ("ran once" in warnings(config_map(), workload)) == (workload["kind"] != "Deployment")


def test_a_deployment_counts_before_its_pods():
    timed = runner("Deployment", {"args": ["--descheduling-interval=1h"]})

    assert spec(config_map(), runner("Pod", {}), timed)["schedule"] == {"interval": "1h"}


def test_a_number_too_long_to_print_is_no_crash():
    huge = 16**5000

    with pytest.raises(InputError, match="must be a whole number"):
        spec({"cmdOptions": {"max-pods-to-evict-per-node": huge}})
    assert spec(config_map(), runner("Job", {"args": [huge]}) | {"metadata": {"name": huge}})


def test_more_namespaces_than_a_policy_holds_are_bad_input():
    args = LIFETIME["PodLifeTime"] | {"namespaces": {"include": [f"n{i}" for i in range(50_000)]}}

    with pytest.raises(InputError, match="does not fit"):
        spec(policy(profile({"PodLifeTime": args})))


@pytest.mark.parametrize(
    "args",
    [{"maxPodLifeTimeSeconds": 0, "states": ["Running"]}, {"conditions": [{"type": "Ready"}]}],
)
def test_a_lifetime_that_every_new_pod_would_match_is_left_out(args):
    with pytest.raises(InputError, match="that a new pod would lack"):
        convert_documents([policy(profile({"PodLifeTime": args}))])
