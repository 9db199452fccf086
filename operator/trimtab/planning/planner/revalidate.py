"""Whether the rest of a plan still holds on a later snapshot."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.model.results.plan import Violation, Wave
from trimtab.model.results.refusal import Reason
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.policy_view import under_policy
from trimtab.planning.problem.definition import Problem
from trimtab.planning.problem.goal import listed
from trimtab.planning.sequencing.validate import total_gain, validate
from trimtab.planning.strategies.steered import idle_move_violations


def revalidate(
    waves: Sequence[Wave], snapshot: Snapshot, policy: Policy, history: History, saved: bool = False
) -> list[Violation]:
    """What speaks against the rest of a plan, now that the cluster looks like this.

    It need only still be worth each of its moves, whether or not it was `saved`.
    """
    snapshot = under_policy(snapshot, policy)
    if first := list(takewhile(lambda wave: wave.reclaim, waves)):
        for goal, _ in listed(policy):
            if goal.revalidate:
                return goal.revalidate(first, snapshot, policy, history)
        return [Violation("the policy no longer has the goal that the first waves are for")]
    problem = problem_for(waves, snapshot, policy, history)
    # Earlier waves can make a bystander of a pod. While the gain is as planned, its move stands.
    result = validate(problem, waves, excused={Reason.BYSTANDER})
    if result.violations:
        return result.violations
    gain = total_gain(result.gains)
    if all(len(w.gain) == len(gain) for w in waves) and gain == total_gain([w.gain for w in waves]):
        return []
    if violations := validate(problem, waves).violations:
        return violations
    if gain > (0,) * len(gain):
        return list(idle_move_violations(problem, waves))
    return [Violation("the moves no longer gain what was planned")]


def problem_for(
    waves: Sequence[Wave],
    snapshot: Snapshot,
    policy: Policy,
    history: History,
    only: Collection[str] | None = None,
) -> Problem:
    opened = {move.target for wave in waves for move in wave.moves}
    displaced = {move.pod.uid for wave in waves for move in wave.moves if move.gives_room_up}
    return Problem.of(snapshot, policy, history, opened, only, displaced)
