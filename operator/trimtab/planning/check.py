"""Replays waves on a snapshot, trusting nothing that the search or the solver worked out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trimtab.model.plan import Move, Score, Wave
from trimtab.model.refusal import Reason
from trimtab.planning.bounds import Want
from trimtab.planning.health import closed_because
from trimtab.planning.problem import Problem
from trimtab.planning.rehearsal import Handover, carry_out, rehearse
from trimtab.planning.tally import Tally
from trimtab.scheduling.placement import Placement

# Controllers and budgets take a moment to notice that a wave has ended.
_PASSING = {Reason.BUDGET, Reason.UNAVAILABLE, Reason.SCALING, Reason.ROLLOUT}


@dataclass(frozen=True)
class Objection:
    message: str
    may_pass: bool = False


@dataclass
class Replay:
    objections: list[Objection] = field(default_factory=list)
    """To the first wave that has any."""
    gains: list[Score] = field(default_factory=list)
    """Of each wave before that one."""


def replay(problem: Problem, waves: Sequence[Wave]) -> Replay:
    snapshot, result = problem.census.snapshot, Replay()
    result.objections += _to_limits(problem, [move for wave in waves for move in wave.moves])
    placement, tallies = problem.census.placement.copy(), dict[Want, Tally]()
    for wave in waves:
        result.objections += (o for move in wave.moves for o in _to_move(problem, placement, move))
        if len({move.pod.uid for move in wave.moves}) < len(wave.moves):
            result.objections.append(Objection("a wave evicts one pod twice"))
        if result.objections:
            break
        handovers = [Handover.of(placement.pods[m.pod.uid], m.target, snapshot) for m in wave.moves]
        result.objections += _to_pace(problem, handovers)
        if snag := rehearse(placement, handovers, wave.swap):
            old, new = handovers[snag.position]
            result.objections.append(
                Objection(f"{old.key} cannot go to {new.node}: {snag.message}")
            )
        if result.objections:
            break
        carry_out(placement, handovers)
        result.gains.append(_gain(problem, tallies, handovers))
    return result


def total(gains: Sequence[Score]) -> Score:
    return tuple(map(sum, zip(*gains, strict=True)))


def _to_limits(problem: Problem, moves: Sequence[Move]) -> Iterator[Objection]:
    allowance = problem.allowance
    if len(moves) > allowance.total:
        yield Objection(f"{len(moves)} evictions are more than are allowed")
    for cap, count in Counter(cap for move in moves for cap in allowance.caps_on(move.pod)).items():
        if count > allowance.caps[cap]:
            yield Objection(f"{count} evictions in {cap[1]} are more than limits.{cap[0]} allows")


def _to_move(problem: Problem, placement: Placement, move: Move) -> Iterator[Objection]:
    pod, target = placement.pods.get(move.pod.uid), placement.snapshot.nodes.get(move.target)
    if pod is None or pod.node != move.source:
        yield Objection(f"{move.pod.key} is no longer on {move.source}")
    for refusal in problem.refusals.get(move.pod.uid, ()):
        yield Objection(f"{refusal.pod}: {refusal.message}", refusal.reason in _PASSING)
    if move.target == move.source:
        yield Objection(f"{move.pod.key} would stay on {move.source}")
    if closed := closed_because(target, problem.census.node_scope) if target else "gone":
        yield Objection(f"node {move.target} is {closed}")


def _to_pace(problem: Problem, wave: Sequence[Handover]) -> Iterator[Objection]:
    snapshot = problem.census.snapshot
    if len(wave) > problem.max_in_flight:
        yield Objection(f"a wave of {len(wave)} is more than limits.maxInFlight")
    drawn = Counter(budget for old, _ in wave for budget in snapshot.budgets_for(old))
    for budget, evictions in drawn.items():
        if evictions > budget.allowed:
            yield Objection(f"budget {budget.key} cannot spare {evictions} pods", may_pass=True)
    down = Counter(snapshot.workload_of(old) for old, _ in wave)
    for old, _ in wave:
        workload = snapshot.workload_of(old)
        if workload and down[workload] > 1:
            if workload.ordered or not snapshot.budgets_for(old):
                yield Objection(f"{workload.key} may lose only one replica at a time")
            elif down[workload] >= workload.available:
                yield Objection(f"{workload.key} would have no ready replica", may_pass=True)


def _gain(problem: Problem, tallies: dict[Want, Tally], wave: Sequence[Handover]) -> Score:
    census, gain = problem.census, [0] * len(problem.ranks)
    for old, new in wave:
        group = census.group_of[old.uid].index
        for want in problem.wants_counting[group]:
            tally = tallies.get(want) or tallies.setdefault(want, Tally.of(want.bound, census))
            before = tally.penalty
            tally.shift(group, census.node_index[old.node], -1)
            tally.shift(group, census.node_index[new.node], 1)
            gain[problem.rank_of[want]] += before - tally.penalty
    return tuple(gain)
