"""The policy that the descheduler's Helm chart makes of some values."""

from typing import Any

from trimtab.kube.descheduler.fields import Effect, Field
from trimtab.kube.descheduler.versions import V1, V2

_RESOURCES = ("cpu", "memory", "pods")
_AFFINITY = {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]}
_UTILIZATION = {
    "thresholds": dict.fromkeys(_RESOURCES, 20),
    "targetThresholds": dict.fromkeys(_RESOURCES, 50),
}
_PARAMS = {
    "RemoveDuplicates": {},
    "RemovePodsViolatingNodeTaints": {},
    "RemovePodsViolatingNodeAffinity": _AFFINITY,
    "RemovePodsViolatingInterPodAntiAffinity": {},
    "LowNodeUtilization": {"nodeResourceUtilizationThresholds": _UTILIZATION},
}
_ARGS = _PARAMS | {
    "LowNodeUtilization": _UTILIZATION,
    "RemovePodsViolatingTopologySpreadConstraint": {},
    "RemovePodsHavingTooManyRestarts": {
        "podRestartThreshold": 100,
        "includingInitContainers": True,
    },
    "DefaultEvictor": {"ignorePvcPods": True, "evictLocalStoragePods": True},
}
_STRATEGIES = {name: {"enabled": True, "params": params} for name, params in _PARAMS.items()}
_PROFILE = {
    "pluginConfig": [{"name": name, "args": args} for name, args in _ARGS.items()],
    # Which of the two extension points a strategy is under makes no difference to a goal.
    "plugins": {"deschedule": {"enabled": [name for name in _ARGS if name != "DefaultEvictor"]}},
}


def with_defaults(given: Field) -> tuple[Field, str]:
    """The values as Helm merges them, and the API version of their policy."""
    policy = given["deschedulerPolicy"]
    if "deschedulerPolicy" in given.value and not policy:
        raise policy.error("is null, so the chart has no policy; convert the ConfigMap in use")
    is_old = policy["strategies"] and not policy["profiles"]
    version = given["deschedulerPolicyAPIVersion"].text() or (V1 if is_old else V2)
    key, default = ("strategies", _STRATEGIES) if version == V1 else ("profiles", [_PROFILE])
    if version == V1 or key not in policy.entries():
        policy[key].remark(
            Effect.WIDER,
            "the chart's default strategies are added, as Helm does, but they vary by release; "
            "convert the output of `helm get manifest` to be sure",
        )
    defaults = {
        "schedule": "*/2 * * * *",
        "deschedulingInterval": "5m",
        "deschedulerPolicy": {key: default},
    }
    values = Field(_merged(defaults, given.value), given.path, given.notes)
    values["deschedulerPolicyAPIVersion"].take()
    return values, version


def _merged(default: Any, given: Any) -> Any:
    """Mappings merge. All else replaces, lists and null included."""
    if not (isinstance(default, dict) and isinstance(given, dict)):
        return given
    return default | {key: _merged(default.get(key), value) for key, value in given.items()}
