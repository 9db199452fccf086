"""The RebalancePolicy: each field's default, range and description. The CRD is made from this."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, TypeVar, get_args
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct
from msgspec.structs import replace

from trimtab.model import names
from trimtab.model.crd.goals import (
    LISTED_ONCE,
    BalanceSettings,
    DrainSettings,
    GoalEntry,
    LiftableToDrain,
    PackSettings,
    QuotaSettings,
    RepairSettings,
    RetireSettings,
    SpreadSettings,
)
from trimtab.model.crd.label_selector import LabelSelector
from trimtab.model.crd.section import (
    ClassName,
    Count,
    Duration,
    KeyPattern,
    KindPattern,
    Liftable,
    Positive,
    Priority,
    SchedulerName,
    Section,
    TimeOfDay,
    TimeZone,
    VolumePattern,
    doc,
)
from trimtab.model.known import PACKING_SCHEDULERS
from trimtab.model.units import seconds
from trimtab.renamed import serve_old_names

GROUP, VERSION = "trimtab.dev", "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND, PLURAL = "RebalancePolicy", "rebalancepolicies"
_NO_LIMIT = 1_000_000

Optional = Literal[
    "PersistentVolume",
    "WithoutBudget",
    "MeshVolume",
    "EvictAnnotation",
    "SchedulerProfile",
    "AddedToleration",
    "ResourceClaim",
]
Surge = Literal["Never", "SingleReplicas", "WhenNeeded", "Always"]
"""Each takes in the pods of the one before."""
Settings = TypeVar("Settings", bound=Section)
Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


class Scope(Section, frozen=True):
    node_selector: Annotated[LabelSelector, doc("The nodes that pods may leave and go to.")] = (
        LabelSelector()
    )
    namespace_selector: Annotated[LabelSelector, doc("The namespaces whose pods may move.")] = (
        LabelSelector()
    )
    pod_selector: Annotated[LabelSelector, doc("The pods that may move.")] = LabelSelector()


class Protect(Section, frozen=True):
    min_pod_age: Annotated[Duration, doc("Younger pods stay.")] = "5m"
    allow: Annotated[tuple[Liftable, ...], doc("Protections to lift.", most=16)] = ()
    also: Annotated[tuple[Optional, ...], doc("Protections to add.", most=16)] = ()
    disposable_volumes: Annotated[
        tuple[VolumePattern, ...],
        doc("Names of local volumes that a move may discard. * stands for any text.", most=256),
    ] = ()
    priority_threshold: Annotated[
        Priority | None, doc("Pods of this priority or a higher one stay.")
    ] = None
    priority_class_threshold: Annotated[
        ClassName | None,
        doc("The same, by a PriorityClass. While no pod has that class, every pod stays."),
    ] = None
    min_replicas: Annotated[Count | None, doc("Workloads with fewer replicas stay.")] = None


class Known(Section, frozen=True):
    replicated_owners: Annotated[
        tuple[KindPattern, ...],
        doc("As Kind.group, owners that replace any one pod, and come to no harm by it.", most=64),
    ] = ()
    protected_owners: Annotated[
        tuple[KindPattern, ...], doc("As Kind.group, owners whose pods stay.", most=64)
    ] = ()
    transient_taints: Annotated[
        tuple[KeyPattern, ...],
        doc("Keys of taints that close a node for a while, and are no reason to leave it.", 64),
    ] = ()
    schedulers: Annotated[
        tuple[SchedulerName, ...],
        doc("Names of schedulers with the default filters that honour a nomination.", most=64),
    ] = ()


class Limits(Section, frozen=True):
    max_evictions: Annotated[Count, doc("The most evictions in one run.")] = 50
    max_evictions_per_node: Annotated[Count | None, doc("The most from one node in a run.")] = None
    max_evictions_per_namespace: Annotated[
        Count | None, doc("The most in one namespace in a run.")
    ] = None
    max_evictions_per_day: Annotated[Count | None, doc("The most in any 24 hours.")] = None
    max_in_flight: Annotated[Positive, doc("The most at one time. A swap needs 2.")] = 10
    max_unhealthy_nodes_percent: Annotated[
        int,
        Meta(ge=0, le=100),
        doc("Nothing is evicted while a larger share of nodes is not Ready, cordoned or going."),
    ] = 25
    max_planning_time: Annotated[
        Duration, doc("How long to plan before the best plan so far is taken.")
    ] = "60s"

    def without_totals(self) -> "Limits":
        """As many evictions as it takes, at the same pace."""
        return replace(
            self,
            max_evictions=_NO_LIMIT,
            max_evictions_per_node=None,
            max_evictions_per_namespace=None,
            max_evictions_per_day=None,
        )


class Execution(Section, frozen=True):
    steering: Annotated[
        Literal["Auto", "Nominate", "Taint", "None"],
        doc(
            "Nominate sends each replacement to its planned node. Auto does so if it can. "
            "Taint needs no webhook, and only keeps replacements off the nodes being relieved."
        ),
    ] = "Auto"
    surge: Annotated[
        Surge,
        doc(
            "For which Deployments the replacement is Ready before the old pod is evicted. "
            "WhenNeeded means single replicas, and others that cannot spare a pod."
        ),
    ] = "Never"
    ready_timeout: Annotated[
        Duration, doc("How long a replacement may take to turn Ready, before minReadySeconds.")
    ] = "5m"

    @property
    def may_nominate(self) -> bool:
        return self.steering in ("Auto", "Nominate")


class Window(Section, frozen=True):
    start: Annotated[TimeOfDay, doc("When it opens, as HH:MM.")]
    end: Annotated[TimeOfDay, doc("When it closes; on the next day if that is before start.")]
    time_zone: Annotated[TimeZone, doc("An IANA name, such as Europe/Berlin.")] = "UTC"
    days: Annotated[tuple[Day, ...], doc("The days on which it opens; all if empty.", most=7)] = ()

    def __post_init__(self) -> None:
        if self.start == self.end:
            raise ValueError("start and end must differ; for a whole day write 00:00 and 24:00")

    def contains(self, moment: float) -> bool:
        """By the wall clock, so the window follows daylight saving."""
        local = datetime.fromtimestamp(moment, ZoneInfo(self.time_zone))
        clock = f"{local:%H:%M}"
        if self.start < self.end:
            return self.start <= clock < self.end and self._opens_on(local)
        if clock < self.end:
            return self._opens_on(local - timedelta(days=1))
        return clock >= self.start and self._opens_on(local)

    def _opens_on(self, day: datetime) -> bool:
        return not self.days or get_args(Day)[day.weekday()] in self.days


class Schedule(Section, frozen=True):
    interval: Annotated[Duration, doc("The operator's longest pause between cycles.")] = "10m"
    settle: Annotated[Duration, doc("How long the operator lets a change come to rest.")] = "1m"
    windows: Annotated[
        tuple[Window, ...], doc("Moves start only within one of these; always if empty.", most=32)
    ] = ()

    def __post_init__(self) -> None:
        if seconds(self.interval) < 1:
            raise ValueError("interval must be 1s or longer")

    def is_open(self, moment: float) -> bool:
        return not self.windows or any(window.contains(moment) for window in self.windows)


class RuleHandling(Section, frozen=True):
    enabled: Annotated[bool, doc("Whether RebalanceRules count at all.")] = True
    consent: Annotated[
        tuple[Literal["Surge", "DisposableVolumes"], ...],
        doc("What a rule may allow for its own pods, beyond this policy.", most=8),
    ] = ()


class Policy(Section, frozen=True):
    mode: Annotated[Literal["Plan", "Apply"], doc("Plan only reports. Apply evicts.")] = "Plan"
    suspend: Annotated[
        bool, doc("Stops evictions. On a stored policy, it does so even in mid-run.")
    ] = False
    scope: Annotated[Scope, doc("What may move. Pods outside it still count.")] = Scope()
    goals: Annotated[
        tuple[GoalEntry, ...], doc("Ranked: a later goal never costs an earlier one.", most=16)
    ] = (GoalEntry(repair=RepairSettings()), GoalEntry(spread=SpreadSettings()))
    protect: Annotated[Protect, doc("Which pods stay where they are.")] = Protect()
    limits: Annotated[Limits, doc("How much may be done, and how fast.")] = Limits()
    execution: Annotated[Execution, doc("How moves are made.")] = Execution()
    schedule: Annotated[Schedule, doc("When cycles run and may evict.")] = Schedule()
    known: Annotated[Known, doc("Adds to what Trimtab knows of other software.")] = Known()
    rules: Annotated[RuleHandling, doc("How far teams speak for their own pods.")] = RuleHandling()

    def __post_init__(self) -> None:
        for name in LISTED_ONCE:
            if sum(goal.named[0] == name for goal in self.goals) > 1:
                raise ValueError(f"goals lists {name} twice; remove one")
        deviates = any(each.max_deviation for each in self.listed(BalanceSettings))
        if deviates and self.goal(PackSettings):
            raise ValueError(
                "balance.maxDeviation would refill the nodes that pack empties; "
                "use balance.maxUtilization"
            )
        max_age = retire.max_age if (retire := self.goal(RetireSettings)) else None
        if max_age and seconds(max_age) < seconds(self.protect.min_pod_age):
            raise ValueError("retire.maxAge must not be shorter than protect.minPodAge")
        frees = (drain := self.goal(DrainSettings)) and drain.free_stuck
        if frees and self.execution.surge not in ("WhenNeeded", "Always"):
            raise ValueError("drain.freeStuck needs execution.surge: WhenNeeded")

    def listed(self, kind: type[Settings]) -> list[Settings]:
        return [each for goal in self.goals if isinstance(each := goal.named[1], kind)]

    def goal(self, kind: type[Settings]) -> Settings | None:
        return next(iter(self.listed(kind)), None)

    @property
    def needs_use(self) -> bool:
        settings = (goal.balance or goal.pack for goal in self.goals)
        return any(each and each.max_usage for each in settings)

    @property
    def keeps_gangs_whole(self) -> bool:
        return self.goal(QuotaSettings) is not None

    @property
    def most_restarts(self) -> int | None:
        """A pod with more is to be replaced, even if it is not Ready."""
        return retire.max_restarts if (retire := self.goal(RetireSettings)) else None

    @property
    def allowed_to_drain(self) -> tuple[LiftableToDrain, ...]:
        """The protections that are lifted on the nodes being drained, and nowhere else."""
        return drain.allow if (drain := self.goal(DrainSettings)) else ()

    def models(self, scheduler: str) -> bool:
        """Whether it has the filters that Trimtab plans by."""
        profiles = () if "SchedulerProfile" in self.protect.also else PACKING_SCHEDULERS
        return scheduler in (names.DEFAULT_SCHEDULER, *profiles, *self.known.schedulers)

    def bars_evictions(self, moment: float) -> str | None:
        if self.suspend:
            return "spec.suspend is true"
        if self.mode == "Plan":
            return "spec.mode is Plan, not Apply"
        return None if self.schedule.is_open(moment) else "no window of spec.schedule is open"


class NamedPolicy(Struct, frozen=True):
    name: str
    spec: Policy


serve_old_names(__name__)
