"""One ranked list of goals for all the strategies.

The scope is what all strategies share, so within it the most eager setting is the one that acted.
"""

from typing import Any

from trimtab.kube.descheduler.fields import Effect
from trimtab.kube.descheduler.strategies import AFFINITY, ANTI_AFFINITY, HARD, SOFT, TAINTS
from trimtab.kube.descheduler.versions import Strategy
from trimtab.kube.descheduler.wishes import Settings, duration
from trimtab.model import names
from trimtab.model.units import seconds


def compatible(strategies: list[Strategy]) -> list[Strategy]:
    packs, kept = _wanting("pack", strategies), []
    for each in strategies:
        if packs and "maxDeviation" in each.wish.settings:
            text = "balancing around the mean would refill the nodes that pack empties"
            each.place.remark(Effect.LEFT_OUT, text)
        else:
            kept.append(each)
    return kept


def goals(strategies: list[Strategy], min_age: float) -> list[Settings]:
    ranked: list[Settings] = []
    if found := _wanting("repair", strategies):
        ranked.append({"repair": _repair(found)})
    if found := _wanting("spread", strategies):
        _name_extras(found, (HARD, SOFT), "spread also follows pods' own {} constraints")
        for each in found:
            if "byNode" in each.wish.settings:
                text = "spread evens out replicas placed 2/2/0, which RemoveDuplicates let be"
                each.place.remark(Effect.WIDER, text)
        ranked.append({"spread": {"topologyKeys": [names.HOSTNAME] * any(_all("byNode", found))}})
    for each in _wanting("balance", strategies):
        if (goal := {"balance": each.wish.settings}) not in ranked:
            ranked.append(goal)
    if _wanting("pack", strategies):
        ranked.append({"pack": {}})
    if found := _wanting("retire", strategies):
        ranked.append({"retire": _retire(found, min_age)})
    return ranked


def _repair(found: list[Strategy]) -> Settings:
    _name_extras(found, (TAINTS, AFFINITY, ANTI_AFFINITY), "repair also moves pods that break {}")
    found[0].place.remark(Effect.WIDER, "repair also moves pods that break only their nodeSelector")
    ignored = {key for keys in _all("ignoreTaints", found) for key in keys}
    for each in found:
        if set(each.wish.settings.get("ignoreTaints", ignored)) != ignored:
            each.place.remark(Effect.APPROXIMATE, "the excludedTaints of all profiles are ignored")
    settings = {"preferred": any(_all("preferred", found)), "ignoreTaints": sorted(ignored)}
    # No strategy of the descheduler evicts for pod affinity.
    return {name: value for name, value in settings.items() if value} | {"podAffinity": False}


def _retire(found: list[Strategy], min_age: float) -> Settings:
    """An entry that tests only the age or the restarts is said more shortly."""
    ages, restarts, matching = list[float](), list[int](), list[Settings]()
    shortest = max(min_age, 1)
    for each in found:
        for entry in each.wish.settings["matching"]:
            if entry.keys() == {"maxAge"}:
                ages.append(max(seconds(entry["maxAge"]), shortest))
                if seconds(entry["maxAge"]) < shortest:
                    text = f"retire.maxAge is raised to {duration(shortest)}, for protect.minPodAge"
                    each.place.remark(Effect.APPROXIMATE, text)
            elif entry.keys() == {"maxRestarts"}:
                restarts.append(entry["maxRestarts"])
            elif entry not in matching:
                matching.append(entry)
    settings: Settings = {"maxAge": duration(min(ages))} if ages else {}
    settings |= {"maxRestarts": min(restarts)} if restarts else {}
    # It is true by default, and would take every Failed pod.
    return settings | {"failed": False} | ({"matching": matching} if matching else {})


def _name_extras(found: list[Strategy], mended: tuple[str, ...], text: str) -> None:
    covered = {part for each in found for part in each.wish.covers}
    if extras := [part for part in mended if part not in covered]:
        found[0].place.remark(Effect.WIDER, text.format(" and ".join(extras)))


def _wanting(goal: str, strategies: list[Strategy]) -> list[Strategy]:
    return [each for each in strategies if each.wish.goal == goal]


def _all(setting: str, found: list[Strategy]) -> list[Any]:
    return [each.wish.settings[setting] for each in found if setting in each.wish.settings]
