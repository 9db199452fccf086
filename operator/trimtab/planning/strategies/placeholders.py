"""Chooses the placeholders that give their room up, for the goals that may take it."""

from collections.abc import Collection

from msgspec.structs import replace

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.planning.disruption.history import History
from trimtab.planning.disruption.wave_limits import shares
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.problem.definition import Problem
from trimtab.planning.problem.goal import listed
from trimtab.planning.search.driver import Search
from trimtab.planning.strategies.steered import best_ordered


def to_displace(
    snapshot: Snapshot, policy: Policy, history: History, steered: bool, deadline: Deadline
) -> Collection[str]:
    """By uid. Beside other goals, only those that a trial plan without these goals displaces."""
    goals = zip(policy.goals, listed(policy), strict=True)
    needy = tuple(e for e, (goal, _) in goals if goal.needs_room and goal.needs_room(snapshot))
    placed = (p for p in snapshot.pods if p.is_placeholder and p.node in snapshot.nodes)
    # A displaced pod would not come back to refill its budget.
    free = [p for p in placed if not (p.terminating or any(shares(p, snapshot)))] if needy else []
    # The replacement of a placeholder would preempt a pod that it outranks, and take the room back.
    lowest = _lowest_priority(snapshot, policy) if free else 0
    free = [pod for pod in free if pod.priority <= lowest or snapshot.nodes[pod.node].drain]
    # Without steering, nothing could hold the room until the pod that needs it has come.
    uids = {pod.uid for pod in free if steered or snapshot.nodes[pod.node].drain == "Now"}
    if not (uids and steered) or needy == policy.goals:
        return uids
    trial = Problem.of(snapshot, replace(policy, goals=needy), history, displaceable=uids)
    with deadline.share(0.4) as part:
        order, _ = best_ordered(Search(trial, part), part)
    return uids & order.targets.keys()


def _lowest_priority(snapshot: Snapshot, policy: Policy) -> int:
    """Of the pods that might be sent into a placeholder's room, if only to make way."""
    tasks_stay = "Job" not in policy.protect.allow
    undrained = {name for name, node in snapshot.nodes.items() if not node.drain}
    others = (pod for pod in snapshot.pods if not (pod.is_placeholder or pod.belongs_to_node))
    mobile = (p for p in others if not (tasks_stay and p.is_task and p.node in undrained))
    return min((pod.priority for pod in mobile), default=0)


def serves_other_goals(state: Assignment) -> bool:
    """Whether placeholders are displaced, and the goals that may ask for that gain nothing."""
    problem, score = state.problem, state.score()
    if not any(state.deltas[g] for groups in problem.placeholders.values() for g in groups):
        return False
    goals = zip(problem.goals, listed(problem.policy), strict=True)
    needy = [bool(goal.needs_room) for (_, ranks), (goal, _) in goals for _ in ranks]
    return not any(
        now < was for now, was, own in zip(score, problem.score, needy, strict=True) if own
    )
