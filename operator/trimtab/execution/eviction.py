"""Asks for one eviction until the answer is definite."""

from collections.abc import Callable

from trimtab.execution.ports import Answer, Clock, Cluster, Verdict
from trimtab.model.errors import ClusterError
from trimtab.model.objects import Pod

# A dry run can wait. During the real ones, earlier replacements of the wave sit gated.
DRY_RUN_PATIENCE = 30
PATIENCE = 12


def evict(
    pod: Pod, dry_run: bool, cluster: Cluster, clock: Clock, stopped: Callable[[], object]
) -> Answer:
    """The verdict stays UNKNOWN only if the API server is out of reach to the end."""
    give_up = clock.monotonic() + (DRY_RUN_PATIENCE if dry_run else PATIENCE)
    in_doubt = False
    while True:
        answer = cluster.evict(pod, dry_run)
        if answer.verdict is Verdict.GONE and in_doubt:
            return Answer(Verdict.EVICTED)
        if answer.verdict not in (Verdict.BUSY, Verdict.UNKNOWN):
            return answer
        in_doubt |= answer.verdict is Verdict.UNKNOWN and not dry_run
        clock.sleep(min(answer.retry_after, max(0, give_up - clock.monotonic())))
        leaving = _is_leaving(pod, cluster) if in_doubt else False
        if leaving:
            return Answer(Verdict.EVICTED)
        if stopped() or clock.monotonic() >= give_up:
            return Answer(
                Verdict.UNKNOWN if leaving is None else Verdict.REFUSED,
                answer.message,
                by_budget=answer.by_budget,
            )


def _is_leaving(pod: Pod, cluster: Cluster) -> bool | None:
    try:
        found = cluster.same(pod)
    except ClusterError:
        return None
    return found is None or found.terminating
