"""What `balance` and `pack` share for `maxUsage`: a ceiling on each node's use, hour by hour."""

import numpy as np

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.use import HOURS_A_DAY
from trimtab.model.crd.goals import BalanceSettings, PackSettings
from trimtab.model.units import seconds
from trimtab.planning.constraints.equivalence import EquivalenceIndex
from trimtab.planning.constraints.hourly_load import HourlyLoad, HourlyLoadEvaluator
from trimtab.planning.constraints.types import UNLIMITED, Mask
from trimtab.planning.diagnosis.move_reasons import Step, move_reason
from trimtab.planning.goals.loads import load_of, share_of
from trimtab.profiles.expected import Level, expected_use

Settings = BalanceSettings | PackSettings


def hindrance(settings: Settings, snapshot: Snapshot) -> str | None:
    if not settings.max_usage:
        return None
    if not (use := snapshot.use):
        return "no use was measured; give --prometheus URL"
    if not use.trouble and use.hours < _least_hours(settings):
        return (
            f"{use.source} has {use.hours}h of use, less than minHistory ({settings.min_history})"
        )
    return use.trouble or None


def _least_hours(settings: Settings) -> float:
    return seconds(settings.min_history) / 3600


def hourly_load(
    index: EquivalenceIndex, settings: Settings, resource: str, level: Level, judged: Mask
) -> HourlyLoad:
    assert settings.max_usage
    by_group, least = np.zeros((len(index.groups), HOURS_A_DAY), np.int64), _least_hours(settings)
    for group in index.groups:
        if not (group.sample.terminating or group.role.only_leaves):
            by_group[group.id] = expected_use(group.sample, index.snapshot, resource, level, least)
    weights = {group: peak for group, peak in enumerate(by_group.max(axis=1).tolist()) if peak}
    requests, sizes = load_of(index, resource), index.allocatable(resource)
    ceilings = share_of(sizes, settings.max_usage.percents[resource])
    at_most = np.where(judged & (sizes > 0), ceilings, UNLIMITED)
    window = requests.at_least, at_most, requests.unit
    by_node = index.rows_per_node(by_group)
    return HourlyLoad(resource, weights, weights, *window, by_group=by_group, by_node=by_node)


@move_reason.register
def _cooled(after: HourlyLoadEvaluator, before: HourlyLoadEvaluator, move: Step) -> str | None:
    if after.outside[move.source] >= before.outside[move.source]:
        return None
    node, resource = move.cluster.nodes[move.source], before.measure.resource
    share = before.load[move.source] / node.allocatable[resource]
    hour = before.by_hour[move.source].argmax()
    return f": {node.name} uses {share:.0%} of its {resource} around {hour:02}:00 UTC"
