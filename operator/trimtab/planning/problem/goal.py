"""What a goal tells the planner. Each module in `goals/` has one `Goal`, named GOAL."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy
from trimtab.model.results.plan import Plan, Violation, Wave
from trimtab.model.results.refusal import Refusal
from trimtab.planning.constraints.equivalence import EquivalenceIndex, Extras
from trimtab.planning.constraints.types import Rank
from trimtab.planning.disruption.history import History
from trimtab.planning.problem.deadline import Deadline
from trimtab.scheduling.placement import Placement

if TYPE_CHECKING:
    from trimtab.planning.problem.definition import Problem

Ranks = Callable[[Any, EquivalenceIndex], Iterable[Rank]]
Planner = Callable[[Snapshot, History], Plan]
PolicyPlanner = Callable[[Snapshot, Policy, History], Plan]


@dataclass
class Inputs:
    """What a problem is made from. A goal's `prepare` may change the last three."""

    policy: Policy
    history: History
    opened: Collection[str]
    """What `nodes_to_open` gave."""
    placement: Placement
    extras: Extras
    refusals: dict[str, list[Refusal]] = field(default_factory=dict)


@dataclass(frozen=True)
class Goal:
    ranks: Ranks
    """From its settings, the soft constraints. All else is optional."""
    prepare: Callable[[Any, Inputs], None] | None = None
    """Brings in pods that do not run, or sets some that do apart."""
    nodes_to_open: Callable[["Problem", Deadline], Collection[str]] | None = None
    """Empty nodes that are to count as being in use. The problem is then made anew."""
    view: Callable[[Snapshot, Policy], Snapshot] | None = None
    """The snapshot with the rules that the goal adds to pods."""
    plan_first: Callable[[Snapshot, Policy, History, bool, Deadline, Planner], Plan] | None = None
    """Plans waves of its own, and has the `Planner` plan the other goals on their result."""
    revalidate: Callable[[Sequence[Wave], Snapshot, Policy, History], list[Violation]] | None = None
    """For those waves."""
    hindrance: Callable[[Any, Snapshot], str | None] | None = None
    """What measured use it lacks, if any. It then stands down."""
    guards: Ranks | None = None
    """Its ranks while it stands down. They must be met, so that they only restrain later goals."""
    fills_nodes: bool = False
    """If so, it also stands down behind a goal that does, which alone kept it in check."""
    cordon: Callable[[Snapshot, Policy, History, PolicyPlanner], Plan] | None = None
    """Tries plans to choose the nodes to cordon, and gives the plan for its choice."""
    needs_room: Callable[[Snapshot], bool] | None = None
    """Whether it has pods to place now that may take the room of placeholders."""

    def __call__(self, settings: Any, index: EquivalenceIndex) -> Iterable[Rank]:
        return self.ranks(settings, index)


def listed(policy: Policy) -> Iterator[tuple[Goal, Any]]:
    """Each with its settings. Goals build on all of planning, so they are looked up by name."""
    known = import_module("trimtab.planning.goals").GOALS
    for name, settings in (entry.named for entry in policy.goals):
        yield known[name] if isinstance(known[name], Goal) else Goal(known[name]), settings


def goals_of(policy: Policy, index: EquivalenceIndex) -> Iterator[tuple[str, list[Rank]]]:
    goals = zip(policy.goals, listed(policy), _hindrances(policy, index.snapshot), strict=True)
    for entry, (goal, settings), hindrance in goals:
        ranks = goal.guards if hindrance else goal
        yield entry.named[0], list(ranks(settings, index)) if ranks else []


def hindrances(policy: Policy, snapshot: Snapshot) -> dict[str, str]:
    """By name, why a goal stands down."""
    found = zip(policy.goals, _hindrances(policy, snapshot), strict=True)
    return {entry.named[0]: why for entry, why in found if why}


def _hindrances(policy: Policy, snapshot: Snapshot) -> Iterator[str | None]:
    behind = None
    for entry, (goal, settings) in zip(policy.goals, listed(policy), strict=True):
        if why := goal.hindrance and goal.hindrance(settings, snapshot):
            behind = f"it is ranked below {entry.named[0]}"
        yield why or (behind if goal.fills_nodes else None)
