"""From a snapshot to a validated plan."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import NamedPolicy, Policy
from trimtab.model.errors import TrimtabError
from trimtab.model.results.plan import GoalScore, Move, Plan, RankScore, StopReason, Wave
from trimtab.model.units import seconds
from trimtab.planning.constraints.types import PenaltyBounds, Rank, SoftConstraint
from trimtab.planning.diagnosis.findings import Findings
from trimtab.planning.diagnosis.move_reasons import Reasons
from trimtab.planning.diagnosis.stop_reasons import stop_reasons_of
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.policy_view import under_policy
from trimtab.planning.problem.assignment import Assignment
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.problem.definition import Problem
from trimtab.planning.problem.goal import hindrances, listed
from trimtab.planning.search.driver import Progress, Search
from trimtab.planning.search.joint_bound import joint_bound
from trimtab.planning.sequencing.validate import total_gain, validate
from trimtab.planning.sequencing.wave_builder import DraftWave, move_of
from trimtab.planning.simulation.moves import PodReplacement
from trimtab.planning.strategies.convergence import settle, settle_unsteered
from trimtab.planning.strategies.placeholders import serves_other_goals, to_displace
from trimtab.planning.strategies.steered import best_ordered
from trimtab.planning.strategies.unsteered import Unsteered

# To order, validate and explain a move takes about as long as to set the problem up for so many
# pods. Timing the set-up thus allows for the machine and for the cluster's rules.
_MOVE_COST = 5


def make_plan(
    snapshot: Snapshot,
    policy: Policy | NamedPolicy,
    history: History | None = None,
    steered: bool | None = None,
    progress: Progress = lambda stage, state: None,
    interrupted: Callable[[], bool] = lambda: False,
) -> Plan:
    """Unless `steered` is given, the policy's `execution.steering` decides."""
    spec = policy.spec if isinstance(policy, NamedPolicy) else policy
    nominating = spec.execution.may_nominate if steered is None else steered
    deadline = Deadline(seconds(spec.limits.max_planning_time), interrupted)
    snapshot, history = under_policy(snapshot, spec), history or History()

    def rebalance(snapshot: Snapshot, history: History) -> Plan:
        cordon = next((goal.cordon for goal, _ in listed(spec) if goal.cordon), None)
        return cordon(snapshot, spec, history, under) if cordon else under(snapshot, spec, history)

    def under(snapshot: Snapshot, policy: Policy, history: History) -> Plan:
        displaceable = to_displace(snapshot, policy, history, nominating, deadline)
        return _rebalance(snapshot, policy, history, nominating, progress, deadline, displaceable)

    if first := next((goal.plan_first for goal, _ in listed(spec) if goal.plan_first), None):
        plan = first(snapshot, spec, history, nominating, deadline, rebalance)
    else:
        plan = rebalance(snapshot, history)
    return _with_use(plan, snapshot, spec) if spec.needs_use else plan


def _with_use(plan: Plan, snapshot: Snapshot, policy: Policy) -> Plan:
    said = [f"{goal} moves nothing, as {why}" for goal, why in hindrances(policy, snapshot).items()]
    reasons = {StopReason.USE: "; ".join(said)} if said else {}
    return replace(plan, use=snapshot.use, cut_short={**plan.cut_short, **reasons})


def _rebalance(
    snapshot: Snapshot,
    policy: Policy,
    history: History,
    steered: bool,
    progress: Progress,
    deadline: Deadline,
    displaceable: Collection[str] = (),
) -> Plan:
    had = deadline.remaining
    problem = Problem.of(snapshot, policy, history, displaceable=displaceable)
    per_pod = (had - deadline.remaining) / max(1, len(snapshot.pods))
    for goal, _ in listed(policy):
        if goal.nodes_to_open and (opened := goal.nodes_to_open(problem, deadline)):
            problem = Problem.of(snapshot, policy, history, opened, displaceable=displaceable)
    search = Search(problem, deadline, progress)
    state, as_good = search.state, {}
    deadline.kept_back = lambda: per_pod * (len(snapshot.pods) / 2 + _MOVE_COST * state.moves)
    tainting = not steered and policy.execution.steering == "Taint"
    unordered = extended = False
    if steered:
        order, unordered = best_ordered(search, deadline)
        if serves_other_goals(state):
            return _rebalance(snapshot, policy, history, steered, progress, deadline)
        unsettled, extended = settle(search, order, policy, history, deadline)
    else:
        unsteered = Unsteered(search, deadline, tainting)
        order = unsteered.in_fewer_waves(unsteered.order(), history.spent.total)
        as_good = unsteered.as_good
        unsettled = settle_unsteered(search, order, policy, history, deadline)

    if state.moves > search.bounds.lower_bound(state):
        search.bounds.note(state.score(), joint_bound(state, search.bounds.least, deadline), False)
    settled = not extended and unsettled in (None, StopReason.EVICTIONS)
    optimal = search.bounds.is_optimal(state) and settled
    known = {unsettled}
    if unordered and not search.bounds.is_best(state):
        known.add(StopReason.ORDER)
    stop_reasons = dict(stop_reasons_of(search, policy, deadline, known, steered))
    deadline.kept_back = float
    reasons = Reasons(state, order)

    def move(replacement: PodReplacement) -> Move:
        old, new, surge = replacement
        others = as_good.get(old.uid, frozenset())
        return move_of(old, new.node, surge, reasons.of(replacement), snapshot, others)

    waves = [
        Wave(tuple(map(move, wave.replacements)), wave.swap, (), wave.starts, wave.shunned, empties)
        for wave, empties in zip(order.waves, _emptied(state, order.waves), strict=True)
    ]
    scheduled = (pod for pod in (*snapshot.pods, *problem.index.extras.failed) if pod.node)
    return Plan(
        waves=_checked(state, waves),
        goals=tuple(_goal_scores(state, search.bounds.least)),
        findings=tuple(Findings(state, order, _undone(stop_reasons, steered), deadline)),
        refusals=tuple(each for found in problem.refusals.values() for each in found),
        lower_bound=search.bounds.lower_bound(state),
        optimal=optimal,
        cut_short=stop_reasons,
        steered=steered,
        nodes=len(snapshot.nodes),
        pods=len(snapshot.pods),
        tainting=tainting,
        workload_pods=sum(not (pod.belongs_to_node or pod.terminating) for pod in scheduled),
        pending=snapshot.count_pending(),
    )


def _emptied(state: Assignment, waves: Sequence[DraftWave]) -> list[tuple[str, ...]]:
    """By wave, the nodes that are then empty for good, and were worth emptying."""
    emptied: list[tuple[str, ...]] = [() for _ in waves]
    last = {e.old.node: n for n, wave in enumerate(waves) for e in wave.replacements if e.new.node}
    for name, number in last.items():
        if state.vacancy and state.vacancy.is_vacated(state.problem.index.node_index[name]):
            emptied[number] += (name,)
    return emptied


def _undone(stop_reasons: Mapping[StopReason, str], steered: bool) -> str:
    if stop_reasons:
        return next(iter(stop_reasons.values()))
    if not steered:
        return "without steering, the scheduler cannot be expected to pick a better node"
    return "a further move would cost as much or more under another rule"


def _checked(state: Assignment, waves: Sequence[Wave]) -> tuple[Wave, ...]:
    result, before = validate(state.problem, waves), state.problem.score
    promised = tuple(old - new for old, new in zip(before, state.score(), strict=True))
    errors = [violation.message for violation in result.violations]
    if waves and not errors and not (total_gain(result.gains) == promised > (0,) * len(promised)):
        errors = ["the moves do not gain what the search promised"]
    if errors:
        raise TrimtabError(f"the plan failed its own check, which is a bug in Trimtab: {errors[0]}")
    return tuple(replace(wave, gain=gain) for wave, gain in zip(waves, result.gains, strict=True))


def _may_be_waived(soft: SoftConstraint, problem: Problem) -> bool:
    return soft.gives_way and any(map(problem.preferences.own, soft.groups))


def _goal_scores(state: Assignment, least: PenaltyBounds) -> Iterator[GoalScore]:
    def score(rank: Rank) -> RankScore:
        problem, constraints = state.problem, rank.constraints
        before = (problem.penalties[soft] for soft in constraints if soft not in problem.waived)
        after = (state.penalty(soft) for soft in constraints if not state.is_waived(soft))
        lowest = (least[soft] for soft in constraints if not _may_be_waived(soft, problem))
        was, now, bound = (max(0, sum(each)) for each in (before, after, lowest))
        return RankScore(rank.name, was, now, min(bound, now))

    return (GoalScore(name, tuple(map(score, ranks))) for name, ranks in state.problem.goals)
