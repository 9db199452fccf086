"""The policy that the descheduler's Helm chart makes of some values."""

from typing import Any

from trimtab.kube.descheduler.evictor import FLAGS
from trimtab.kube.descheduler.fields import Effect, Field
from trimtab.kube.descheduler.strategies import STRATEGIES, extension_point
from trimtab.kube.descheduler.versions import V1, V2

_RESOURCES = ("cpu", "memory", "pods")
_AFFINITY = {"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]}
_UTILIZATION = {
    "thresholds": dict.fromkeys(_RESOURCES, 20),
    "targetThresholds": dict.fromkeys(_RESOURCES, 50),
}
# The last charts of v1alpha1 and those of v1alpha2 enable the same seven.
_ARGS: dict[str, dict[str, Any]] = {
    "RemoveDuplicates": {},
    "RemovePodsViolatingNodeTaints": {},
    "RemovePodsViolatingNodeAffinity": _AFFINITY,
    "RemovePodsViolatingInterPodAntiAffinity": {},
    "LowNodeUtilization": _UTILIZATION,
    "RemovePodsViolatingTopologySpreadConstraint": {},
    "RemovePodsHavingTooManyRestarts": {
        "podRestartThreshold": 100,
        "includingInitContainers": True,
    },
}
_STRATEGIES = {
    name: {"enabled": True, "params": {section: args} if (section := STRATEGIES[name][1]) else args}
    for name, args in _ARGS.items()
}
_EVICTOR = {"DefaultEvictor": {"ignorePvcPods": True, "evictLocalStoragePods": True}}
_PROFILE = {
    "pluginConfig": [{"name": name, "args": args} for name, args in (_ARGS | _EVICTOR).items()],
    "plugins": {
        point: {"enabled": [name for name in _ARGS if extension_point(name) == point]}
        for point in ("deschedule", "balance")
    },
}


def with_defaults(given: Field) -> tuple[Field, str]:
    """The values as Helm merges them, and the API version of their policy."""
    policy = given["deschedulerPolicy"]
    if "deschedulerPolicy" in given.value and not policy:
        raise policy.error("is null, so the chart has no policy; convert the ConfigMap in use")
    is_old = any(policy[name] for name in ("strategies", *FLAGS)) and not policy["profiles"]
    version = given["deschedulerPolicyAPIVersion"].text() or (V1 if is_old else V2)
    key, default = ("strategies", _STRATEGIES) if version == V1 else ("profiles", [_PROFILE])
    if version == V1 or key not in policy.entries():
        policy[key].remark(
            Effect.WIDER,
            "the chart's default strategies are added, as Helm does, but they vary by release; "
            "convert the output of `helm get manifest` to be sure",
        )
        if version != V1:
            policy[key].remark(
                Effect.WIDER,
                "protect.allow has LocalStorage from the chart's default profile; "
                "remove it if the release used v1alpha1, whose defaults spared those pods",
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
