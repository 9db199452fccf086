"""The strategies that are switched on, in either version of a DeschedulerPolicy."""

from collections.abc import Iterator
from dataclasses import dataclass

from trimtab.kube.descheduler.evictor import Reach, evictor, flagged, priority
from trimtab.kube.descheduler.fields import Effect, Field
from trimtab.kube.descheduler.strategies import STRATEGIES, extension_point
from trimtab.kube.descheduler.wishes import InexpressibleError, Wish
from trimtab.model.suggestions import did_you_mean

V1, V2 = "descheduler/v1alpha1", "descheduler/v1alpha2"
_EVICTOR = "DefaultEvictor"
_POINTS = ("deschedule", "balance")
_UNKNOWN = "an unknown plugin: pods that it spared may move"


@dataclass(frozen=True)
class Strategy:
    place: Field
    wish: Wish
    reach: Reach
    profile: Field | None = None


def enabled(policy: Field, version: str) -> list[Strategy]:
    if version not in (V1, V2):
        raise policy.error(f"the API version must be {V1} or {V2}")
    unused = policy["profiles" if version == V1 else "strategies"]
    unused.settle(Effect.LEFT_OUT, f"{version} has no such field; check the API version")
    if version == V1:
        return list(_strategies(policy))
    return [each for profile in policy["profiles"].items() for each in _profile(profile)]


def _strategies(policy: Field) -> Iterator[Strategy]:
    reach = flagged(policy)
    for name, entry in policy["strategies"].entries().items():
        if not entry["enabled"].flag():
            entry.settle(Effect.NOTE, "not enabled")
            continue
        params, section = entry["params"], STRATEGIES.get(name, (None, None))[1]
        args = params[section] if section else params
        if wish := _wish(name, entry, args):
            entry["weight"].settle(Effect.LEFT_OUT, "goals rank in the order listed")
            params["nodeFit"].flag()
            threshold = params["thresholdPriority"], params["thresholdPriorityClassName"]
            yield Strategy(entry, wish, priority(*threshold, reach).within(params))


def _profile(profile: Field) -> Iterator[Strategy]:
    profile["name"].take()
    configs: dict[str, Field] = {}
    for config in profile["pluginConfig"].items():
        if configs.setdefault(config["name"].text(), config) is not config:
            config.settle(Effect.LEFT_OUT, "only the first entry for a plugin counts")
    reach = evictor(configs.pop(_EVICTOR)["args"]) if _EVICTOR in configs else Reach()
    for name, mention in _plugins(profile["plugins"]).items():
        place = configs.pop(name, mention)
        args = Field(None, f"{place.path}.args", place.notes) if place is mention else place["args"]
        if wish := _wish(name, place, args):
            yield Strategy(place, wish, reach.within(args), profile)
    for name, config in configs.items():
        if name in STRATEGIES:
            config.settle(Effect.NOTE, "not enabled")
        else:
            hint = did_you_mean(name, [_EVICTOR, *STRATEGIES])
            config.settle(Effect.WIDER, f"{_UNKNOWN}{hint}")
    _report_if_idle(profile)


def _report_if_idle(profile: Field) -> None:
    """The descheduler logs an error for such a profile, and goes on without it."""
    configured = {config["name"].text() for config in profile["pluginConfig"].items()}
    for point in _POINTS:
        for each in profile["plugins"][point]["enabled"].items():
            if (name := each.text()) not in STRATEGIES:
                continue
            if point != extension_point(name):
                flaw = f"{name} belongs under {extension_point(name)}"
            elif name not in configured:
                flaw = f"{name} has no entry in pluginConfig"
            else:
                continue
            each.remark(Effect.WIDER, f"{flaw}, so the descheduler ran nothing of this profile")


def _plugins(plugins: Field) -> dict[str, Field]:
    found = {}
    for point, lists in plugins.entries().items():
        disabled = lists["disabled"].texts()
        for each in lists["enabled"].items():
            if (name := each.text()) in disabled:
                each.remark(Effect.LEFT_OUT, "it is listed as disabled too")
            elif point in _POINTS:
                found[name] = each
            elif name in STRATEGIES:
                each.remark(Effect.LEFT_OUT, "a strategy belongs under deschedule or balance")
            elif name != _EVICTOR:
                each.remark(Effect.WIDER, _UNKNOWN)
    return found


def _wish(name: str, place: Field, args: Field) -> Wish | None:
    if name not in STRATEGIES:
        place.settle(Effect.LEFT_OUT, f"unknown strategy{did_you_mean(name, STRATEGIES)}")
        return None
    try:
        return STRATEGIES[name][0](args)
    except InexpressibleError as reason:
        place.settle(Effect.LEFT_OUT, f"{name}: {reason}")
        return None
