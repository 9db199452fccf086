"""From a snapshot to a checked plan."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from trimtab.model.errors import TrimtabError
from trimtab.model.plan import Cut, GoalScore, Move, Plan, RankScore, Wave
from trimtab.model.policy import Policy
from trimtab.model.snapshot import Snapshot
from trimtab.model.units import seconds
from trimtab.planning.check import Objection, replay, total
from trimtab.planning.cuts import cuts_of
from trimtab.planning.deadline import Deadline
from trimtab.planning.explain import Explainer
from trimtab.planning.history import History
from trimtab.planning.layout import Layout
from trimtab.planning.ordering import best_ordered, follow_up
from trimtab.planning.problem import Problem
from trimtab.planning.rehearsal import Handover
from trimtab.planning.search import Progress, Search
from trimtab.planning.unsteered import unsteered_moves
from trimtab.planning.waves import Order


def make_plan(
    snapshot: Snapshot,
    policy: Policy,
    history: History | None = None,
    steered: bool = True,
    progress: Progress = lambda stage, layout: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> Plan:
    deadline = Deadline(seconds(policy.limits.max_planning_time), interrupted)
    history = history or History()
    problem = Problem.of(snapshot, policy, history)
    search = Search(problem, deadline, progress)
    layout, as_good = search.layout, {}
    unordered = extended = second_moves = False
    if steered:
        order, unordered = best_ordered(search, deadline)
        extended, second_moves = follow_up(search, order, policy, history, deadline)
    else:
        moves = list(unsteered_moves(layout, search.proof.floors, deadline))
        order = Order([([handover], False) for handover, _ in moves])
        as_good = {handover.old.uid: nodes for handover, nodes in moves}

    optimal = search.proof.is_optimal(layout) and not (extended or second_moves)
    lost_to_order = second_moves or (unordered and not search.proof.is_best(layout))
    cuts = dict(cuts_of(search, policy, deadline, lost_to_order, steered))
    explainer = Explainer(layout, order.handovers, _undone(cuts, steered))

    def move(handover: Handover) -> Move:
        old, new = handover
        group = problem.census.group_of[old.uid]
        owner = group.workload.top if group.workload else None
        reason = explainer.reason(handover)
        return Move(old, group.title, new.node, reason, owner, as_good.get(old.uid, frozenset()))

    waves = [Wave(tuple(map(move, wave)), swap) for wave, swap in order.waves]
    return Plan(
        waves=_checked(layout, waves),
        goals=tuple(_goal_scores(layout)),
        findings=tuple(explainer.findings()),
        refusals=tuple(each for found in problem.refusals.values() for each in found),
        lower_bound=search.proof.lower_bound(layout),
        optimal=optimal,
        cut_short=cuts,
        steered=steered,
        nodes=len(snapshot.nodes),
        pods=len(snapshot.pods),
    )


def recheck(
    waves: Sequence[Wave], snapshot: Snapshot, policy: Policy, history: History
) -> list[Objection]:
    """What speaks against the rest of a plan, now that the cluster looks like this."""
    result = replay(Problem.of(snapshot, policy, history), waves)
    if not result.objections and total(result.gains) != total([wave.gain for wave in waves]):
        return [Objection("the moves no longer gain what was planned")]
    return result.objections


def _undone(cuts: Mapping[Cut, str], steered: bool) -> str:
    if cuts:
        return next(iter(cuts.values()))
    if not steered:
        return "without steering, the scheduler cannot be expected to pick a better node"
    return "a further move would cost as much or more under another rule"


def _checked(layout: Layout, waves: Sequence[Wave]) -> tuple[Wave, ...]:
    result, before = replay(layout.problem, waves), Layout(layout.problem).score()
    promised = tuple(old - new for old, new in zip(before, layout.score(), strict=True))
    faults = [objection.message for objection in result.objections]
    if waves and not faults and not (total(result.gains) == promised > (0,) * len(promised)):
        faults = ["the moves do not gain what the search promised"]
    if faults:
        raise TrimtabError(f"the plan failed its own check, which is a bug in Trimtab: {faults[0]}")
    return tuple(replace(wave, gain=gain) for wave, gain in zip(waves, result.gains, strict=True))


def _goal_scores(layout: Layout) -> Iterator[GoalScore]:
    for name, ranks in layout.problem.goals:
        yield GoalScore(
            name,
            tuple(
                RankScore(
                    rank.name,
                    sum(layout.problem.origin[want].penalty for want in rank.wants),
                    sum(map(layout.penalty, rank.wants)),
                )
                for rank in ranks
            ),
        )
