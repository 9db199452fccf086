"""Which pods the entries of `retire.matching` take, and why."""

from collections.abc import Iterator

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.pod_state import Condition
from trimtab.model.crd.retire import ConditionFilter, PodFilter
from trimtab.model.names import USUAL_CONDITIONS
from trimtab.model.units import seconds


class Filter:
    def __init__(self, settings: PodFilter, now: float) -> None:
        self._settings, self._now = settings, now
        self._born_by = now - seconds(settings.max_age or "0")

    def why_due(self, pod: Pod) -> str:
        """Empty if the pod does not pass."""
        said = []
        for text in self._findings(pod) if pod.node and self._covers(pod) else ():
            if not text:
                return ""
            said.append(text)
        return ", ".join(said)

    def _covers(self, pod: Pod) -> bool:
        own, kind = self._settings, pod.controller.kind if pod.controller else ""
        return (
            (pod.phase in own.phases if own.phases else not pod.finished)
            and (kind in own.owner_kinds or not own.owner_kinds)
            and kind not in own.exclude_owner_kinds
            and (pod.namespace in own.namespaces or not own.namespaces)
            and pod.namespace not in own.exclude_namespaces
        )

    def _findings(self, pod: Pod) -> Iterator[str | None]:
        """For each test that is set, what passes it."""
        own, state = self._settings, pod.state
        containers = (state.containers, *[state.init_containers] * own.init_containers)
        if own.phases and pod.phase != "Running":
            yield f"it is {pod.phase}"
        if own.reasons:
            reasons = (state.reason, *(reason for each in containers for reason in each.reasons))
            yield next((reason for reason in reasons if reason in own.reasons), None)
        if own.exit_codes:
            codes = (code for each in containers for code in each.exit_codes)
            yield next((f"exit code {code}" for code in codes if code in own.exit_codes), None)
        if own.conditions:
            pairs = ((wanted, each) for wanted in own.conditions for each in _conditions(pod))
            met = (each for wanted, each in pairs if self._passes(each, wanted))
            yield next((f"{each.type} is {each.status}" for each in met), None)
        if own.max_restarts is not None:
            restarts = sum(each.restarts for each in containers)
            yield f"{restarts:,} restarts" if restarts > own.max_restarts else None
        if own.max_age:
            yield f"older than {own.max_age}" if 0 < pod.started < self._born_by else None

    def _passes(self, condition: Condition, wanted: ConditionFilter) -> bool:
        length = wanted.unchanged_for
        return (
            wanted.type in (None, condition.type)
            and wanted.status in (None, condition.status)
            and wanted.reason in (None, condition.reason)
            and not (length and not 0 < condition.since <= self._now - seconds(length))
        )


def _conditions(pod: Pod) -> Iterator[Condition]:
    """None of the usual ones has changed since the pod turned Ready."""
    yield from pod.state.conditions
    if pod.ready_since is not None:
        yield from (Condition(name, "True", "", pod.ready_since) for name in USUAL_CONDITIONS)
