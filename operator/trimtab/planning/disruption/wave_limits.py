"""How many pods may be down at once."""

from collections.abc import Iterator

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot


def shares(pod: Pod, snapshot: Snapshot) -> Iterator[tuple[str, int]]:
    """Each thing that the pod's eviction draws on, and how many evictions it bears in one wave."""
    if pod.finished or not pod.node:
        return
    budgets, workload = snapshot.budgets_for(pod), snapshot.workload_of(pod)
    for budget in budgets:
        yield f"budget {budget.key}", max(1, budget.allowed)
    for rule in snapshot.rules_for(pod):
        if most := rule.spec.limits.max_in_flight:
            yield str(rule), most
    if workload and not pod.is_placeholder:
        several = budgets and not workload.ordered
        yield workload.key, max(1, workload.available - 1) if several else 1


class WaveLimits:
    """The evictions of one wave, by what they draw on."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}
        self._bearable: dict[str, int] = {}

    def allows(self, drawn_on: dict[str, int]) -> bool:
        return all(
            self._taken.get(share, 0) < min(most, self._bearable.get(share, most))
            for share, most in drawn_on.items()
        )

    def add(self, drawn_on: dict[str, int]) -> None:
        for share, most in drawn_on.items():
            self._taken[share] = self._taken.get(share, 0) + 1
            self._bearable[share] = min(most, self._bearable.get(share, most))
