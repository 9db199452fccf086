"""What Trimtab means to do, and what it leaves."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from trimtab.model.cluster.objects import OwnerRef, Pod, Resources
from trimtab.model.cluster.use import MeasuredUse
from trimtab.model.crd.policy import NamedPolicy
from trimtab.model.crd.quotas import Quota
from trimtab.model.results.drain import Drain
from trimtab.model.results.refusal import NOT_OF_A_WORKLOAD, Reason, Refusal
from trimtab.model.results.what_if import Impact

Score = tuple[int, ...]
"""How far the cluster is from each rank of the goals, the weightiest first. Zero is met."""
EMPTY = "empty"
"""What a goal wants of a node that it would rather not pay for."""


@dataclass(frozen=True)
class Move:
    pod: Pod
    workload: str
    target: str
    """Empty for a finished pod, and for a borrower or a placeholder that is displaced."""
    reason: str = ""
    owner: OwnerRef | None = None
    """The topmost controller that is known."""
    as_good: frozenset[str] = frozenset()
    """Other nodes that would also be a gain, when the scheduler chooses freely."""
    surge: bool = False
    """Whether the pod is evicted only once its replacement is available."""
    discards: tuple[str, ...] = ()
    """The volumes whose contents the eviction loses."""
    outage: bool = False
    """Whether its workload has no Ready replica until the replacement is."""

    @property
    def source(self) -> str:
        return self.pod.node

    @property
    def loss(self) -> str:
        return f"discards {', '.join(self.discards)}" if self.discards else ""

    @property
    def displaces(self) -> bool:
        return not (self.target or self.pod.finished)

    @property
    def gives_room_up(self) -> bool:
        """Whether it displaces a placeholder."""
        return self.displaces and self.pod.is_placeholder


@dataclass(frozen=True)
class Start:
    """A Pending pod, and the node where room is made for it."""

    pod: Pod
    workload: str
    target: str


@dataclass(frozen=True)
class Wave:
    """Pods that are evicted together. Their replacements are placed in this order."""

    moves: tuple[Move, ...]
    swap: bool = False
    """Whether the replacements need the room that this wave's own pods leave."""
    gain: Score = ()
    starts: tuple[Start, ...] = ()
    """These have room once the wave's pods are gone."""
    shunned: frozenset[str] = frozenset()
    """The nodes that are tainted meanwhile."""
    empties: tuple[str, ...] = ()
    reclaim: bool = False
    """Whether it is for quota. Such waves come first."""

    def without(self, uids: Collection[str]) -> "Wave":
        moves = tuple(move for move in self.moves if move.pod.uid not in uids)
        return self if len(moves) == len(self.moves) else replace(self, moves=moves)


@dataclass(frozen=True)
class Violation:
    """What speaks against carrying waves out."""

    message: str
    transient: bool = False
    victim: Pod | None = None
    """If another choice of victims could mend it."""
    start: Start | None = None
    """If another node for this Pending pod could."""


def targets_of(waves: Sequence[Wave]) -> dict[str, str]:
    """By the uid of each pod that is evicted or started, as `Snapshot.after` takes them."""
    moved = {move.pod.uid: move.target for wave in waves for move in wave.moves}
    return moved | {start.pod.uid: start.target for wave in waves for start in wave.starts}


@dataclass(frozen=True)
class Finding:
    """Something that a goal is not content with, before the plan or after it."""

    goal: str
    subject: str
    topology_key: str
    wants: str
    before: Mapping[str, int]
    after: Mapping[str, int]
    """By domain. Among many domains, the empty ones are left out."""
    domains: int
    met: bool
    obstacles: tuple[str, ...] = ()
    unit: str = "pods"
    skewed: bool = False
    """Whether the trouble is how the pods lie over the domains, and not their total."""
    was_met: bool = False
    """Whether only the plan makes it unmet, for an earlier goal's sake."""

    @property
    def about_emptying(self) -> bool:
        return self.wants == EMPTY


@dataclass(frozen=True)
class RankScore:
    name: str
    before: int
    after: int
    lower_bound: int = 0
    """No plan scores lower, however many evictions it has."""


@dataclass(frozen=True)
class GoalScore:
    name: str
    ranks: tuple[RankScore, ...]

    @property
    def before(self) -> int:
        return sum(rank.before for rank in self.ranks)

    @property
    def after(self) -> int:
        return sum(rank.after for rank in self.ranks)

    @property
    def lower_bound(self) -> int:
        return sum(rank.lower_bound for rank in self.ranks)


@dataclass(frozen=True)
class QuotaSummary:
    quota: Quota
    used: Resources
    """By the pods that have a node."""
    used_after: Resources
    pending: int
    pending_after: int = 0

    @property
    def borrowed(self) -> Resources:
        return self._above_min(self.used)

    @property
    def borrowed_after(self) -> Resources:
        return self._above_min(self.used_after)

    def _above_min(self, used: Resources) -> Resources:
        return {name: max(0, n - self.quota.min.get(name, 0)) for name, n in used.items()}

    @property
    def amounts(self) -> Mapping[str, Resources]:
        quota = self.quota
        return {"min": quota.min, "used": self.used, "borrowed": self.borrowed, "max": quota.max}


class StopReason(StrEnum):
    """What kept a plan from going further."""

    EVICTIONS = "MaxEvictions"
    TIME = "MaxPlanningTime"
    EFFORT = "SearchEffort"
    ORDER = "NoSafeOrder"
    UNHEALTHY_NODES = "UnhealthyNodes"
    USE = "UseUnknown"


@dataclass(frozen=True)
class Plan:
    waves: tuple[Wave, ...]
    goals: tuple[GoalScore, ...]
    findings: tuple[Finding, ...]
    refusals: tuple[Refusal, ...]
    lower_bound: int
    """No plan that does as well on every rank has fewer evictions."""
    optimal: bool
    """Proved: no plan within the limits scores better, or as well with fewer evictions."""
    cut_short: Mapping[StopReason, str]
    steered: bool
    nodes: int
    pods: int
    tainting: bool = False
    quotas: tuple[QuotaSummary, ...] = ()
    policy: NamedPolicy | None = None
    """Set if the plan may be saved, and carried out later."""
    what_if: Impact | None = None
    workload_pods: int = 0
    """Those with a node, but for the node's own and the terminating."""
    use: MeasuredUse | None = None
    """Set if a goal goes by it."""
    cordons: tuple[str, ...] = ()
    """The nodes that are cordoned before the first wave."""
    drain: Drain | None = None
    pending: int = 0
    """Before the plan, without placeholders."""
    saving: float | None = None
    """In the unit of `pack.prices`."""

    @property
    def has_work(self) -> bool:
        return bool(self.waves or self.cordons)

    @property
    def finds_fault(self) -> bool:
        """For `plan --check`. A goal out of reach is no fault: no run would change it."""
        held_back = self.cut_short.keys() & {StopReason.EVICTIONS, StopReason.UNHEALTHY_NODES}
        unmet = any(goal.before > goal.lower_bound for goal in self.goals)
        unsafe = StopReason.USE in self.cut_short or (self.what_if and self.what_if.harmful)
        return bool(self.has_work or (held_back and unmet) or unsafe)

    @property
    def protections(self) -> list[Refusal]:
        """Those that keep a workload's pod on its node."""
        others = NOT_OF_A_WORKLOAD | {Reason.BYSTANDER}
        return [each for each in self.refusals if each.node and each.reason not in others]

    @property
    def steering(self) -> str:
        return "Nominate" if self.steered else "Taint" if self.tainting else "None"

    @property
    def moves(self) -> list[Move]:
        return [move for wave in self.waves for move in wave.moves]
