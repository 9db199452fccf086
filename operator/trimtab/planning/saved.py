"""Fits a saved plan to the cluster as it is now."""

from collections import defaultdict
from collections.abc import Sequence

from trimtab.model.errors import StalePlanError
from trimtab.model.plan import Move, Plan, Start, Wave
from trimtab.model.saved_plan import SavedPlan, SavedWave
from trimtab.model.snapshot import Snapshot
from trimtab.planning.census import title_of


def waves_of(saved: SavedPlan, snapshot: Snapshot) -> list[Wave]:
    pods = {pod.key: pod for pod in (*snapshot.failed, *snapshot.pods)}
    details = {each.wave: each for each in saved.waves}
    moves, starts = defaultdict[int, list[Move]](list), defaultdict[int, list[Start]](list)
    for each in saved.moves:
        if not (pod := pods.get(each.pod)) or (pod.uid, pod.node) != (each.uid, each.source):
            raise StalePlanError(f"{each.pod} is gone, or is another pod by now")
        workload = snapshot.workload_of(pod)
        owner, title = workload.top if workload else None, title_of(pod, workload)
        as_good = details.setdefault(each.wave, SavedWave(each.wave)).as_good
        move = Move(pod, title, each.target or "", each.reason, owner, as_good, each.surge)
        moves[each.wave].append(move)
    for start in saved.starts:
        if not (pod := pods.get(start.pod)) or pod.node:
            raise StalePlanError(f"{start.pod} is no longer Pending")
        if start.wave not in moves:
            raise StalePlanError(f"no move is left in the wave that makes room for {start.pod}")
        starts[start.wave].append(
            Start(pod, title_of(pod, snapshot.workload_of(pod)), start.target)
        )
    swaps, waves = {each.wave for each in saved.moves if each.swap}, []
    for number in sorted(moves):
        own = details[number]
        waves.append(
            Wave(
                tuple(moves[number]),
                number in swaps,
                own.gain,
                tuple(starts[number]),
                own.tainted & snapshot.nodes.keys(),
                own.empties,
                own.reclaim,
            )
        )
    return waves


def as_plan(waves: Sequence[Wave], saved: SavedPlan, snapshot: Snapshot) -> Plan:
    """Its scores and proofs were about another moment, and are left out."""
    return Plan(
        waves=tuple(waves),
        goals=(),
        findings=(),
        refusals=(),
        lower_bound=0,
        optimal=False,
        cut_short={},
        steered=saved.steering == "Nominate",
        nodes=len(snapshot.nodes),
        pods=len(snapshot.pods),
        tainting=saved.steering == "Taint",
    )
