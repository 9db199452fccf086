"""Each field of the descheduler's API types is converted, or is reported with the reason.

A case sets one field in an otherwise plain policy. It expects either a value at a place in the
result, or a note about that field with a certain effect.
"""

from dataclasses import dataclass

import pytest

from support.descheduler import policy, profile
from trimtab.kube.descheduler.conversion import convert_documents
from trimtab.kube.descheduler.fields import Effect
from trimtab.kube.descheduler.selectors import NAMESPACE_NAME
from trimtab.kube.descheduler.strategies import STRATEGIES
from trimtab.kube.descheduler.versions import V1

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
LOW, HIGH, TAINTS = "LowNodeUtilization", "HighNodeUtilization", "RemovePodsViolatingNodeTaints"
AFFINITY, TOPOLOGY = (
    "RemovePodsViolatingNodeAffinity",
    "RemovePodsViolatingTopologySpreadConstraint",
)
LIFETIME, FAILED, RESTARTS = "PodLifeTime", "RemoveFailedPods", "RemovePodsHavingTooManyRestarts"
DUPLICATES, ANTI_AFFINITY = "RemoveDuplicates", "RemovePodsViolatingInterPodAntiAffinity"
PLAIN = dict.fromkeys(STRATEGIES, {}) | {  # noqa: RUF024 (nothing changes them)
    LOW: {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 70, "pods": 80}},
    HIGH: {"thresholds": {"cpu": 20}},
    AFFINITY: {"nodeAffinityType": [REQUIRED]},
    LIFETIME: {"maxPodLifeTimeSeconds": 3600},
    RESTARTS: {"podRestartThreshold": 10, "includingInitContainers": True},
}
ALL_PHASES = ["Pending", "Running", "Succeeded", "Failed", "Unknown"]
WEB, ENTRY = {"matchLabels": {"app": "web"}}, "goals.0.retire.matching.0"
NOT_A = {"matchExpressions": [{"key": NAMESPACE_NAME, "operator": "NotIn", "values": ["a"]}]}
IN_A = {"matchLabels": {NAMESPACE_NAME: "a"}}


@dataclass
class Becomes:
    place: str
    value: object

    def check(self, conversion, field):
        found = conversion.document["spec"]
        for key in self.place.split("."):
            found = found[int(key)] if key.isdigit() else found.get(key)
        assert found == self.value
        assert not [note for note in conversion.notes if "not known here" in note.text]


@dataclass
class Reported:
    effect: Effect
    reason: str

    def check(self, conversion, field):
        about = [n for n in conversion.notes if field in " ".join((*n.paths, n.text))]
        assert [n.effect for n in about if self.reason in n.text] == [self.effect]


def left_out(reason):
    return Reported(Effect.LEFT_OUT, reason)


def approximate(reason):
    return Reported(Effect.APPROXIMATE, reason)


def wider(reason):
    return Reported(Effect.WIDER, reason)


def as_without(goal):
    """For a field that asks for what Trimtab does anyway."""
    return Becomes("goals", [goal])


SPREAD, OWN_SPREAD = (
    {"spread": {"topologyKeys": ["kubernetes.io/hostname"]}},
    {"spread": {"topologyKeys": []}},
)
LIMITS = [
    ("nodeSelector", "pool=a", Becomes("scope.nodeSelector", {"matchLabels": {"pool": "a"}})),
    ("maxNoOfPodsToEvictPerNode", 2, Becomes("limits.maxEvictionsPerNode", 2)),
    ("maxNoOfPodsToEvictPerNamespace", 3, Becomes("limits.maxEvictionsPerNamespace", 3)),
    ("maxNoOfPodsToEvictTotal", 7, Becomes("limits.maxEvictions", 7)),
]
TOP_LEVEL = [
    *LIMITS,
    ("gracePeriodSeconds", 0, left_out("its own grace period")),
    ("evictionFailureEventNotification", True, left_out("policy's status")),
    ("metricsCollector", {"enabled": True}, left_out("metrics API")),
    ("metricsProviders", [{"source": "KubernetesMetrics"}], left_out("--prometheus")),
    (
        "metricsProviders",
        [
            {
                "source": "Prometheus",
                "prometheus": {
                    "url": "https://prometheus.example",
                    "authToken": {"secretReference": {"namespace": "a", "name": "b"}},
                },
            }
        ],
        left_out("prometheus.url"),
    ),
]
FLAGS = [
    ("evictLocalStoragePods", True, Becomes("protect.allow", ["LocalStorage"])),
    ("evictSystemCriticalPods", True, Becomes("protect.allow", ["SystemCritical"])),
    ("evictDaemonSetPods", True, left_out("always stay")),
    ("evictFailedBarePods", True, left_out("always stay")),
    ("ignorePvcPods", True, Becomes("protect.also", ["PersistentVolume"])),
    ("ignorePodsWithoutPDB", True, Becomes("protect.also", ["WithoutBudget"])),
]
EVICTOR = [
    *FLAGS,
    ("nodeSelector", "pool=a", left_out("no effect without nodeFit")),
    ("nodeFit", True, as_without(SPREAD)),
    ("labelSelector", WEB, Becomes("scope.podSelector", WEB)),
    ("namespaceLabelSelector", WEB, Becomes("scope.namespaceSelector", WEB)),
    ("priorityThreshold", {"value": -5}, Becomes("protect.priorityThreshold", -5)),
    ("priorityThreshold", {"name": "high"}, Becomes("protect.priorityClassThreshold", "high")),
    ("priorityThreshold", {"name": "high"}, approximate("while none has that class")),
    ("priorityThreshold", {"value": 2_000_000_000}, Becomes("protect", {"minPodAge": "5m"})),
    ("minReplicas", 3, Becomes("protect.minReplicas", 3)),
    ("minPodAge", "90s", Becomes("protect.minPodAge", "1m30s")),
    ("noEvictionPolicy", "Mandatory", as_without(SPREAD)),
    ("noEvictionPolicy", "Preferred", approximate("always stay")),
    *(
        ("podProtections", {side: [theirs]}, expected)
        for side, theirs, expected in [
            ("defaultDisabled", "PodsWithLocalStorage", Becomes("protect.allow", ["LocalStorage"])),
            ("defaultDisabled", "SystemCriticalPods", Becomes("protect.allow", ["SystemCritical"])),
            ("defaultDisabled", "DaemonSetPods", left_out("always stay")),
            ("defaultDisabled", "FailedBarePods", left_out("always stay")),
            ("extraEnabled", "PodsWithPVC", Becomes("protect.also", ["PersistentVolume"])),
            ("extraEnabled", "PodsWithoutPDB", Becomes("protect.also", ["WithoutBudget"])),
            ("extraEnabled", "PodsWithResourceClaims", Becomes("protect.also", ["ResourceClaim"])),
        ]
    ),
    (
        "podProtections",
        {"config": {"PodsWithPVC": {"protectedStorageClasses": [{"name": "fast"}]}}},
        approximate("all storage classes"),
    ),
]
BY_USE = Becomes("goals.0.balance", {"maxUtilization": {"pods": 80}, "maxUsage": {"cpu": 70}})
OWN_ARGS = [
    (DUPLICATES, "excludeOwnerKinds", ["Job"], as_without(SPREAD)),
    (LOW, "thresholds", {"cpu": 10}, wider("even if no node is below")),
    (LOW, "targetThresholds", {"memory": 60}, Becomes("goals.0.balance.maxUtilization.memory", 60)),
    (LOW, "useDeviationThresholds", True, Becomes("goals.0.balance.maxDeviation.cpu", 70)),
    (LOW, "numberOfNodes", 2, wider("does not wait")),
    (LOW, "evictableNamespaces", {"exclude": ["a"]}, Becomes("scope.namespaceSelector", NOT_A)),
    (LOW, "evictionLimits", {"node": 4}, Becomes("limits.maxEvictionsPerNode", 4)),
    (LOW, "metricsUtilization", {"source": "KubernetesMetrics"}, BY_USE),
    (LOW, "metricsUtilization", {"metricsServer": True}, BY_USE),
    (LOW, "metricsUtilization", {"metricsServer": True}, approximate("days of use")),
    (LOW, "metricsUtilization", {"prometheus": {"query": "up"}}, left_out("without a source")),
    (HIGH, "thresholds", {"memory": 30}, wider("not only those below")),
    (HIGH, "numberOfNodes", 2, wider("does not wait")),
    (HIGH, "evictableNamespaces", {"exclude": ["a"]}, Becomes("scope.namespaceSelector", NOT_A)),
    (AFFINITY, "nodeAffinityType", [PREFERRED], Becomes("goals.0.repair.preferred", True)),
    (TAINTS, "excludedTaints", ["a"], Becomes("goals.0.repair.ignoreTaints", ["a"])),
    (TAINTS, "excludedTaints", ["a=b"], approximate("with any value")),
    (TAINTS, "includePreferNoSchedule", True, left_out("PreferNoSchedule")),
    (TOPOLOGY, "includeSoftConstraints", True, as_without(OWN_SPREAD)),
    (TOPOLOGY, "constraints", ["DoNotSchedule", "ScheduleAnyway"], as_without(OWN_SPREAD)),
    (TOPOLOGY, "topologyBalanceNodeFit", True, as_without(OWN_SPREAD)),
    (RESTARTS, "podRestartThreshold", 5, Becomes("goals.0.retire.maxRestarts", 4)),
    (RESTARTS, "includingInitContainers", False, Becomes(f"{ENTRY}.initContainers", False)),
    (
        RESTARTS,
        "states",
        ["CrashLoopBackOff"],
        Becomes(ENTRY, {"reasons": ["CrashLoopBackOff"], "maxRestarts": 9}),
    ),
    (LIFETIME, "maxPodLifeTimeSeconds", 7200, Becomes("goals.0.retire.maxAge", "2h")),
    (LIFETIME, "maxPodLifeTimeSeconds", 7200, Becomes(f"{ENTRY}.phases", ["Succeeded", "Failed"])),
    (
        LIFETIME,
        "states",
        ["Pending", "PodInitializing"],
        Becomes(
            "goals.0.retire.matching",
            [
                {"phases": ["Pending"], "maxAge": "1h"},
                {
                    "phases": ALL_PHASES,
                    "reasons": ["PodInitializing"],
                    "maxAge": "1h",
                    "initContainers": False,
                },
            ],
        ),
    ),
    (LIFETIME, "podStatusPhases", ["Pending"], Becomes(f"{ENTRY}.phases", ["Pending"])),
    (LIFETIME, "exitCodes", [1, 137], Becomes(f"{ENTRY}.exitCodes", [1, 137])),
    (LIFETIME, "ownerKinds", {"include": ["Job"]}, Becomes(f"{ENTRY}.ownerKinds", ["Job"])),
    (LIFETIME, "ownerKinds", {"exclude": ["Job"]}, Becomes(f"{ENTRY}.excludeOwnerKinds", ["Job"])),
    (
        LIFETIME,
        "conditions",
        [{"type": "A", "status": "True", "reason": "B", "minTimeSinceLastTransitionSeconds": 60}],
        Becomes(
            f"{ENTRY}.conditions",
            [{"type": "A", "status": "True", "reason": "B", "unchangedFor": "1m"}],
        ),
    ),
    (LIFETIME, "includingInitContainers", True, Becomes("goals.0.retire.maxAge", "1h")),
    (LIFETIME, "includingEphemeralContainers", True, approximate("ephemeral containers")),
    (FAILED, "reasons", ["OutOfcpu"], Becomes(f"{ENTRY}.reasons", ["OutOfcpu"])),
    (FAILED, "reasons", ["OutOfcpu"], Becomes(f"{ENTRY}.initContainers", False)),
    (FAILED, "exitCodes", [2], Becomes(f"{ENTRY}.exitCodes", [2])),
    (FAILED, "excludeOwnerKinds", ["Job"], Becomes(f"{ENTRY}.excludeOwnerKinds", ["Job"])),
    (FAILED, "minPodLifetimeSeconds", 120, Becomes(f"{ENTRY}.maxAge", "2m")),
    (
        FAILED,
        "includingInitContainers",
        True,
        Becomes(ENTRY, {"phases": ["Failed"], "maxAge": "1h"}),
    ),
]
FILTERS = [
    ("namespaces", {"include": ["a"]}, Becomes("scope.namespaceSelector", IN_A)),
    ("namespaces", {"exclude": ["a"]}, Becomes("scope.namespaceSelector", NOT_A)),
    ("labelSelector", WEB, Becomes("scope.podSelector", WEB)),
]
FILTERED = (DUPLICATES, ANTI_AFFINITY, AFFINITY, TAINTS, TOPOLOGY, RESTARTS, LIFETIME, FAILED)


def old_policy(name, params=None, **fields):
    args, section = PLAIN[name], STRATEGIES[name][1]
    entry = {"enabled": True, "params": ({section: args} if section else args) | (params or {})}
    return {"apiVersion": V1, "kind": "DeschedulerPolicy", "strategies": {name: entry}, **fields}


@pytest.mark.parametrize(("field", "value", "expected"), TOP_LEVEL)
def test_a_field_of_the_policy(field, value, expected):
    expected.check(convert_documents([policy(profile({DUPLICATES: {}}), **{field: value})]), field)


@pytest.mark.parametrize(("field", "value", "expected"), EVICTOR)
def test_a_field_of_the_evictor(field, value, expected):
    expected.check(convert_documents([policy(profile({DUPLICATES: {}}, {field: value}))]), field)


@pytest.mark.parametrize(
    ("name", "field", "value", "expected"),
    [*OWN_ARGS, *((name, *case) for name in FILTERED for case in FILTERS)],
)
def test_a_field_of_a_strategy(name, field, value, expected):
    document = policy(profile({name: PLAIN[name] | {field: value}}))

    expected.check(convert_documents([document]), field)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        (DUPLICATES, "excludeOwnerKinds", ["StatefulSet"]),
        (HIGH, "evictionModes", ["OnlyThresholdingResources"]),
        (TAINTS, "includedTaints", ["a"]),
    ],
)
def test_a_field_that_leaves_its_strategy_out(name, field, value):
    document = policy(profile({name: PLAIN[name] | {field: value}, FAILED: {}}))

    left_out(name).check(convert_documents([document]), field)


def test_a_plain_query_for_cpu_becomes_a_ceiling_on_its_use():
    query = "1 - avg by (instance) (rate(node_cpu_seconds_total{mode='idle'}[5m]))"
    args = {
        "thresholds": {"MetricResource": 30},
        "targetThresholds": {"MetricResource": 75},
        "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": query}},
    }
    conversion = convert_documents([policy(profile({LOW: args}))])

    Becomes("goals", [{"balance": {"maxUsage": {"cpu": 75}}}]).check(conversion, "query")
    wider("its own query").check(conversion, "query")


@pytest.mark.parametrize("point", ["presort", "sort", "filter", "preevictionfilter", "evict"])
def test_a_plugin_at_another_extension_point_is_reported_unless_it_is_the_default(point):
    document = policy(profile({DUPLICATES: {}}))
    document["profiles"][0]["plugins"][point] = {"enabled": ["DefaultEvictor", "Custom"]}

    wider("unknown plugin").check(convert_documents([document]), f"{point}.enabled[1]")


def test_a_strategy_that_is_disabled_too_is_left_out():
    document = policy(profile({DUPLICATES: {}, FAILED: {}}))
    document["profiles"][0]["plugins"]["deschedule"]["disabled"] = [FAILED]

    left_out("listed as disabled").check(convert_documents([document]), "enabled[1]")


@pytest.mark.parametrize(("field", "value", "expected"), [*LIMITS, *FLAGS])
def test_a_field_of_a_v1alpha1_policy(field, value, expected):
    expected.check(convert_documents([old_policy(DUPLICATES, **{field: value})]), field)


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        *FILTERS,
        ("nodeFit", True, as_without(SPREAD)),
        ("thresholdPriority", 100, Becomes("protect.priorityThreshold", 100)),
        ("thresholdPriorityClassName", "high", Becomes("protect.priorityClassThreshold", "high")),
    ],
)
def test_a_parameter_that_all_v1alpha1_strategies_have(field, value, expected):
    expected.check(convert_documents([old_policy(DUPLICATES, {field: value})]), field)


@pytest.mark.parametrize(
    ("name", "field", "value", "expected"),
    [case for case in OWN_ARGS if case[1] != "evictableNamespaces"],
)
def test_a_parameter_of_one_v1alpha1_strategy(name, field, value, expected):
    args, section = PLAIN[name] | {field: value}, STRATEGIES[name][1]

    conversion = convert_documents([old_policy(name, {section: args} if section else args)])

    expected.check(conversion, field)


def test_the_weight_of_a_v1alpha1_strategy_is_reported():
    document = old_policy(DUPLICATES)
    document["strategies"][DUPLICATES]["weight"] = 5

    left_out("in the order listed").check(convert_documents([document]), "weight")
