"""Fits a saved plan to the cluster as it is now."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.model.errors import StalePlanError
from trimtab.model.results.plan import Move, Plan, Start, StopReason, Violation, Wave
from trimtab.model.results.saved_plan import SavedPlan, SavedWave
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.policy_view import under_policy, with_cordons
from trimtab.planning.planner.revalidate import problem_for, revalidate
from trimtab.planning.problem.goal import hindrances
from trimtab.planning.sequencing.validate import validate
from trimtab.planning.sequencing.wave_builder import move_of
from trimtab.planning.simulation.moves import PodReplacement
from trimtab.scheduling.placement import Placement
from trimtab.scheduling.scoring import likely_nodes


def adopt(saved: SavedPlan, snapshot: Snapshot, policy: Policy, history: History) -> Plan:
    for goal, why in hindrances(policy, snapshot).items() if saved.moves else ():
        if StopReason.USE not in {each.get("reason") for each in saved.cut_short}:
            raise StalePlanError(f"it counts on measured use for {goal}, and {why}")
    selected = under_policy(snapshot, policy).nodes if saved.cordons else {}
    for name in (each for each in saved.cordons if not (each in selected and selected[each].drain)):
        raise StalePlanError(f"node {name} is gone, or the policy does not drain it")
    snapshot = with_cordons(snapshot, saved.cordons)
    waves = _waves_of(saved, snapshot)
    if saved.evictions != len(saved.moves) or not all(w.gain or w.reclaim for w in waves):
        waves = _weighed([replace(wave, gain=()) for wave in waves], snapshot, policy, history)
    moved = {move.pod.uid for wave in waves for move in wave.moves}
    staying = (p for p in snapshot.pods if not (p.belongs_to_node or p.terminating))
    vacated = snapshot.nodes.keys() - {pod.node for pod in staying if pod.uid not in moved}
    waves = [replace(w, empties=tuple(n for n in w.empties if n in vacated)) for w in waves]
    return replace(as_plan(waves, saved, snapshot), cordons=saved.cordons)


def _weighed(waves: list[Wave], snapshot: Snapshot, policy: Policy, history: History) -> list[Wave]:
    """What is left of an edited plan must be worth making by itself."""
    if not waves or waves[0].reclaim:
        return waves
    for violation in revalidate(waves, snapshot, policy, history):
        raise StalePlanError(violation.message)
    problem = problem_for(waves, under_policy(snapshot, policy), policy, history)
    gains = validate(problem, waves).gains
    return [replace(wave, gain=gain) for wave, gain in zip(waves, gains, strict=True)]


def landing_violations(wave: Wave, snapshot: Snapshot) -> Iterator[Violation]:
    """For a wave that is not steered."""
    placement = Placement(snapshot)
    for move in (each for each in wave.moves if each.target):
        replacement = PodReplacement.of(placement.remove(move.pod.uid), "", snapshot)
        if move.surge:
            placement.add(replacement.surged)
        for node in likely_nodes(replacement.new, placement, wave.shunned)[:1]:
            if node.name not in (move.target, *move.as_good):
                yield Violation(f"the scheduler would send {move.pod.key} to {node.name}")


def _waves_of(saved: SavedPlan, snapshot: Snapshot) -> list[Wave]:
    pods = {pod.key: pod for pod in (*snapshot.finished, *snapshot.pods)}
    details = {each.wave: each for each in saved.waves}
    moves, starts = defaultdict[int, list[Move]](list), defaultdict[int, list[Start]](list)
    for each in saved.moves:
        if not (pod := pods.get(each.pod)) or (pod.uid, pod.node) != (each.uid, each.source):
            raise StalePlanError(f"{each.pod} is gone, or is another pod by now")
        as_good = details.setdefault(each.wave, SavedWave(each.wave)).as_good
        move = move_of(pod, each.target or "", each.surge, each.reason, snapshot, as_good)
        moves[each.wave].append(move)
    for start in saved.starts:
        if not (pod := pods.get(start.pod)) or pod.node:
            raise StalePlanError(f"{start.pod} is no longer Pending")
        if start.wave not in moves:
            raise StalePlanError(f"no move is left in the wave that makes room for {start.pod}")
        starts[start.wave].append(Start(pod, snapshot.title_of(pod), start.target))
    swaps, waves = {each.wave for each in saved.moves if each.swap}, []
    for number in sorted(moves):
        own, swap = details[number], number in swaps
        moved, started = tuple(moves[number]), tuple(starts[number])
        shunned = own.tainted & snapshot.nodes.keys()
        waves.append(Wave(moved, swap, own.gain, started, shunned, own.empties, own.reclaim))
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
