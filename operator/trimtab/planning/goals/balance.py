"""No node is too full, or too far from the mean."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trimtab.model.goals import BalanceSettings
from trimtab.planning.bounds import UNLIMITED, Rank, Want
from trimtab.planning.census import Census
from trimtab.planning.goals.loads import load_of, share_of


def balance(settings: BalanceSettings, census: Census) -> Iterator[Rank]:
    resources = sorted({*settings.max_utilization, *settings.max_deviation})
    yield Rank("requests", [_want(resource, settings, census) for resource in resources])


def _want(resource: str, settings: BalanceSettings, census: Census) -> Want:
    load, sizes = load_of(census, resource), census.allocatable(resource)
    judged = census.open & (sizes > 0)
    total = sum(sizes[judged].tolist()) or 1
    # In percent, times the total.
    low, high = 0, settings.max_utilization.get(resource, 100) * total
    if deviation := settings.max_deviation.get(resource):
        mean = 100 * sum(census.per_node(load.weights)[judged].tolist())
        high = min(high, mean + deviation * total)
        low = max(0, min(mean - deviation * total, high))
    at_most = share_of(sizes, high, 100 * total)
    at_least = np.minimum(-share_of(sizes, -low, 100 * total), at_most)
    load = replace(load, at_least=at_least * judged, at_most=np.where(judged, at_most, UNLIMITED))
    window = f"{low / total:.0f}% to" if low else "at most"
    return Want(load, frozenset(load.weights), "nodes", f"{resource} {window} {high / total:.0f}%")
