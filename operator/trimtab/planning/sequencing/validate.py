"""Validates waves on a snapshot, trusting nothing that the search or the solver worked out."""

from abc import ABC, abstractmethod
from collections import ChainMap, Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.record import count_by_rule
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.model.results.plan import Move, Score, Start, Violation, Wave
from trimtab.model.results.refusal import PASSING, Reason, Refusal
from trimtab.planning.constraints.equivalence import Role
from trimtab.planning.constraints.evaluator import Evaluator
from trimtab.planning.constraints.evaluators import evaluator_of
from trimtab.planning.constraints.types import SoftConstraint
from trimtab.planning.disruption.eviction_limits import EvictionLimits, is_of_rule
from trimtab.planning.disruption.suitability import Suitability
from trimtab.planning.disruption.surge import surges_under
from trimtab.planning.problem.definition import Problem
from trimtab.planning.simulation.moves import FilterFailure, PodReplacement, simulate_wave
from trimtab.planning.simulation.state import ClusterState


@dataclass
class Validation:
    violations: list[Violation] = field(default_factory=list)
    """To the first wave that has any."""
    gains: list[Score] = field(default_factory=list)
    """Of each wave before that one."""


class Validator(ABC):
    """The rules of every plan. A subclass says which pods it may evict and start."""

    def __init__(self, snapshot: Snapshot, policy: Policy, pods: Mapping[str, Pod]) -> None:
        """`pods` are those that a move may name, by uid."""
        self._snapshot, self._policy, self._pods = snapshot, policy, pods
        self._suitability = Suitability(snapshot)
        self._scope = policy.scope.node_selector.selector()

    def check(self, waves: Sequence[Wave], cluster: ClusterState) -> tuple[int, list[Violation]]:
        """Applies waves until one has violations. Gives the number of good ones, and those."""
        evicted = set[str]()
        for number, wave in enumerate(waves):
            found = [each for move in wave.moves for each in self._of_move(move, evicted)]
            if not found:
                found += self._of_wave(wave, cluster)
            if not found:
                found += self._of_starts(wave.starts, cluster)
            if found:
                return number, found
        return len(waves), []

    def sift(self, wave: Wave, cluster: ClusterState, evicted: set[str]) -> dict[str, str]:
        """Applies the moves that are legal at some pace. By uid, why each other one is not."""
        found = {m.pod.uid: v.message for m in wave.moves for v in [*self._of_move(m, evicted)][:1]}
        while not (found and wave.swap):
            moves = replacements_of(wave.without(found), self._pods, self._snapshot)
            if not (failure := simulate_wave(cluster.placement, moves, wave.swap)):
                cluster.apply(moves)
                return found
            found[failure.uid] = violation_of(failure, moves).message
        return {move.pod.uid: next(iter(found.values())) for move in wave.moves} | found

    def _of_move(self, move: Move, evicted: set[str]) -> Iterator[Violation]:
        pod, snapshot = self._pods.get(move.pod.uid), self._snapshot
        if pod is None or pod.node != move.source:
            where = f"on {move.source}" if move.source else "Pending"
            yield Violation(f"{move.pod.key} is no longer {where}")
            return
        if pod.uid in evicted:
            yield Violation(f"{pod.key} is no longer on {pod.node}: the plan evicts it twice")
        evicted.add(pod.uid)
        for refusal in self._refusals(pod):
            yield Violation(f"{refusal.pod}: {refusal.message}", refusal.reason in PASSING, pod)
        yield from map(Violation, self._objections_to(move, pod))
        would_surge = bool(move.target) and surges_under(self._policy, pod, snapshot)
        if move.surge != would_surge:
            yield Violation(f"whether {pod.key} can surge has changed")
        if move.target:
            yield from self._of_target(snapshot.replacement_for(pod), move.target)

    def _of_target(self, pod: Pod, node: str) -> Iterator[Violation]:
        if message := self._suitability.target_objection(pod, node, self._scope):
            yield Violation(message)

    def _of_wave(self, wave: Wave, cluster: ClusterState) -> Iterator[Violation]:
        snapshot, most = self._snapshot, self._policy.limits.max_in_flight
        moves = replacements_of(wave, self._pods, snapshot)
        yield from wave_limit_violations(snapshot, most, moves, whole_gangs=wave.reclaim)
        if failure := simulate_wave(cluster.placement, moves, wave.swap):
            yield violation_of(failure, moves)
        cluster.apply(moves)

    def _of_starts(self, starts: Sequence[Start], cluster: ClusterState) -> Iterator[Violation]:
        for each in starts:
            pod = structs.replace(each.pod, nominated_node="")
            if not self._awaits_room(pod):
                yield Violation(f"{pod.key} needs no room made any more")
            elif closed := list(self._of_target(pod, each.target)):
                yield from closed
            elif objection := cluster.start([replace(each, pod=pod)]):
                message = f"{pod.key} could not start on {each.target}: {objection}"
                yield Violation(message, start=each)

    @abstractmethod
    def _refusals(self, pod: Pod) -> Iterable[Refusal]: ...

    @abstractmethod
    def _awaits_room(self, pod: Pod) -> bool: ...

    def _objections_to(self, move: Move, pod: Pod) -> Iterable[str]:
        return ()


def replacements_of(
    wave: Wave, pods: Mapping[str, Pod], snapshot: Snapshot
) -> list[PodReplacement]:
    """`pods` has the victims as they are now, by uid."""
    return [
        PodReplacement.of(pods.get(move.pod.uid, move.pod), move.target, snapshot, move.surge)
        for move in wave.moves
    ]


def violation_of(failure: FilterFailure, moves: Sequence[PodReplacement]) -> Violation:
    old, new, _ = moves[failure.position(moves)]
    return Violation(f"{old.key} cannot go to {new.node}: {failure.message}", victim=old)


class _ProblemValidator(Validator):
    def __init__(self, problem: Problem, excused: Collection[Reason]) -> None:
        self._problem, self._index, self._excused = problem, problem.index, excused
        failed = {pod.uid: pod for pod in self._index.extras.failed}
        pods = ChainMap(self._index.placement.pods, failed)
        super().__init__(self._index.snapshot, problem.policy, pods)

    def _refusals(self, pod: Pod) -> Iterable[Refusal]:
        return (r for r in self._problem.refusals.get(pod.uid, ()) if r.reason not in self._excused)

    def _awaits_room(self, pod: Pod) -> bool:
        return bool((group := self._index.group_of.get(pod.uid)) and group.waiting)

    def _objections_to(self, move: Move, pod: Pod) -> Iterable[str]:
        if move.target == move.source and self._index.group_of[pod.uid].role is not Role.EXPIRED:
            yield f"{pod.key} would stay on {move.source}"
        if (pod.finished or (move.displaces and pod.is_placeholder)) == bool(move.target):
            yield f"{pod.key} {'gets no replacement' if pod.finished else 'has no target'}"


def validate(
    problem: Problem, waves: Sequence[Wave], excused: Collection[Reason] = ()
) -> Validation:
    cluster, evaluators = ClusterState(problem.index.placement), dict[SoftConstraint, Evaluator]()
    good, violations = _ProblemValidator(problem, excused).check(waves, cluster)
    violations += limit_violations(problem.limits, [m for wave in waves for m in wave.moves])
    return Validation(violations, [_gain(problem, evaluators, wave) for wave in waves[:good]])


def illegal_moves(problem: Problem, waves: Sequence[Wave]) -> dict[str, str]:
    """By uid, why a move is illegal, or would be without the illegal ones before it."""
    validator, cluster = _ProblemValidator(problem, ()), ClusterState(problem.index.placement)
    evicted = set[str]()
    return dict(pair for wave in waves for pair in validator.sift(wave, cluster, evicted).items())


def total_gain(gains: Sequence[Score]) -> Score:
    return tuple(map(sum, zip(*gains, strict=True)))


def limit_violations(limits: EvictionLimits, moves: Sequence[Move]) -> Iterator[Violation]:
    if len(moves) > limits.total:
        yield Violation(f"{len(moves)} evictions are more than are allowed")
    for cap, count in Counter(cap for move in moves for cap in limits.caps_on(move.pod)).items():
        if count > limits.caps[cap]:
            limit = cap[0] if is_of_rule(cap) else f"limits.{cap[0]}"
            yield Violation(f"{count} evictions in {cap[1]} are more than {limit} allows")


def wave_limit_violations(
    snapshot: Snapshot, most: int, wave: Sequence[PodReplacement], whole_gangs: bool = False
) -> Iterator[Violation]:
    wave = [each for each in wave if not each.gives_room_up] if not whole_gangs else wave
    if len(wave) > most:
        yield Violation(f"a wave of {len(wave)} is more than limits.maxInFlight")
    running = [each.old for each in wave if each.old.node and not each.old.finished]
    pods = [pod for pod in running if not (whole_gangs and pod.gang)]
    drawn = Counter(budget for old in pods for budget in snapshot.budgets_for(old))
    for budget, evictions in drawn.items():
        # Whether it can spare the first is a matter of that pod's protection.
        if evictions > max(1, budget.allowed):
            yield Violation(f"budget {budget.key} cannot spare {evictions} pods", transient=True)
    for key, evictions in count_by_rule(running).items():
        rule = snapshot.rebalance_rules.get(key)
        if rule and evictions > (rule.spec.limits.max_in_flight or evictions):
            message = f"a wave of {evictions} is more than limits.maxInFlight of {rule}"
            yield Violation(message, victim=next(pod for pod in running if key in pod.ruled_by))
    down = Counter(map(snapshot.workload_of, pods))
    for old in pods:
        workload = snapshot.workload_of(old)
        if workload and down[workload] > 1 and not old.is_placeholder:
            if workload.ordered or not snapshot.budgets_for(old):
                yield Violation(f"{workload.key} may lose only one replica at a time")
            elif down[workload] >= workload.available:
                yield Violation(f"{workload.key} would have no ready replica", transient=True)


def _gain(problem: Problem, evaluators: dict[SoftConstraint, Evaluator], wave: Wave) -> Score:
    index, gain, before = problem.index, [0] * len(problem.ranks), dict[SoftConstraint, int]()

    def shift(group: int, node: str, arrived: int, left: int) -> None:
        for soft in problem.counting[group] if node else ():
            if soft not in evaluators:
                evaluators[soft] = evaluator_of(soft.measure, index)
            if soft not in before:
                before[soft] = evaluators[soft].penalty
            evaluators[soft].shift(group, index.node_index[node], arrived, left)

    for move in wave.moves:
        group = index.group_of[move.pod.uid]
        shift(group.id, move.source, 0, 1)
        shift(group.replacement_group, move.target, 1, 0)
    for each in wave.starts:
        shift(index.group_of[each.pod.uid].id, each.target, 1, 0)
    for soft, penalty in before.items():
        gain[problem.rank_of[soft]] += penalty - evaluators[soft].penalty
    return tuple(gain)
