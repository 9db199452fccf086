"""The RebalancePolicy: each field's default, range and description. The CRD is made from this."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from trimtab.model import names
from trimtab.model.selectors import Requirement, Selector
from trimtab.model.units import seconds

GROUP, VERSION = "trimtab.dev", "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND, PLURAL = "RebalancePolicy", "rebalancepolicies"

Count = Annotated[int, Meta(ge=0, le=1_000_000)]
Positive = Annotated[int, Meta(ge=1, le=1_000_000)]
# A title names one of the forms in forms.py.
Duration = Annotated[str, Meta(title="duration", max_length=32)]
LabelKey = Annotated[str, Meta(title="label key", max_length=317)]
LabelValue = Annotated[str, Meta(max_length=63)]
Share = Annotated[str, Meta(title="count or percentage", max_length=16)]
TimeOfDay = Annotated[str, Meta(title="time of day", max_length=16)]
TimeZone = Annotated[str, Meta(title="time zone", max_length=64)]

Liftable = Literal[
    "SystemCritical", "LocalStorage", "SingleReplica", "Job", "Gang", "OtherScheduler"
]
Optional = Literal["PersistentVolume", "WithoutBudget"]
Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def doc(text: str, most: int | None = None) -> Meta:
    return Meta(description=text, max_length=most)


class Section(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Expression(Section, frozen=True):
    key: Annotated[LabelKey, doc("The label to test.")]
    operator: Annotated[Literal["In", "NotIn", "Exists", "DoesNotExist"], doc("The test.")]
    values: Annotated[tuple[LabelValue, ...], doc("For In and NotIn.", most=1000)] = ()

    def __post_init__(self) -> None:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")


class LabelSelector(Section, frozen=True):
    match_labels: Annotated[dict[LabelKey, LabelValue], doc("Labels to have.", most=64)] = {}
    match_expressions: Annotated[tuple[Expression, ...], doc("Tests to pass.", most=64)] = ()

    def selector(self) -> Selector:
        more = (Requirement(e.key, e.operator, e.values) for e in self.match_expressions)
        return Selector.of(self.match_labels, *more)


class Scope(Section, frozen=True):
    node_selector: Annotated[LabelSelector, doc("The nodes that pods may leave and go to.")] = (
        LabelSelector()
    )
    namespace_selector: Annotated[LabelSelector, doc("The namespaces whose pods may move.")] = (
        LabelSelector()
    )
    pod_selector: Annotated[LabelSelector, doc("The pods that may move.")] = LabelSelector()


class SpreadSettings(Section, frozen=True):
    topology_keys: Annotated[
        tuple[LabelKey, ...],
        doc("Node labels, ranked, for workloads with no constraint of their own on them.", most=8),
    ] = (names.ZONE, names.HOSTNAME)
    max_skew: Annotated[Positive, doc("The allowed difference between domains of those keys.")] = 1

    def __post_init__(self) -> None:
        if len(set(self.topology_keys)) < len(self.topology_keys):
            raise ValueError("topologyKeys lists a key twice")


class SurviveSettings(Section, frozen=True):
    topology_key: Annotated[LabelKey, doc("The node label whose domains may fail.")] = (
        names.HOSTNAME
    )
    min_survivors: Annotated[
        Count | Share, doc("Replicas to keep: a count, or a percentage, which is rounded up.")
    ] = 1


class GoalEntry(Section, frozen=True, omit_defaults=True):
    """Exactly one field is set."""

    spread: Annotated[
        SpreadSettings | None,
        doc("Even replicas out: by their topologySpreadConstraints, then over topologyKeys."),
    ] = None

    survive: Annotated[
        SurviveSettings | None, doc("Keep enough replicas running when any one domain fails.")
    ] = None

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in self.__struct_fields__) != 1:
            raise ValueError("name exactly one goal, as in `- spread: {}`")


class Protect(Section, frozen=True):
    min_pod_age: Annotated[Duration, doc("Younger pods stay.")] = "5m"
    allow: Annotated[tuple[Liftable, ...], doc("Protections to lift.", most=16)] = ()
    also: Annotated[tuple[Optional, ...], doc("Protections to add.", most=16)] = ()


class Limits(Section, frozen=True):
    max_evictions: Annotated[Count, doc("The most evictions in one run.")] = 50
    max_evictions_per_node: Annotated[Count | None, doc("The most from one node in a run.")] = None
    max_evictions_per_namespace: Annotated[
        Count | None, doc("The most in one namespace in a run.")
    ] = None
    max_evictions_per_day: Annotated[Count | None, doc("The most in any 24 hours.")] = None
    max_in_flight: Annotated[Positive, doc("The most in one wave. A swap needs 2.")] = 10
    max_unhealthy_nodes_percent: Annotated[
        int,
        Meta(ge=0, le=100),
        doc("Nothing is evicted while a larger share of nodes is not Ready or is draining."),
    ] = 25
    max_planning_time: Annotated[Duration, doc("Then the best plan so far is taken.")] = "60s"


class Execution(Section, frozen=True):
    steering: Annotated[
        Literal["Auto", "Nominate", "None"],
        doc("Nominate sends each replacement to its planned node. Auto does so if it can."),
    ] = "Auto"
    surge: Annotated[Literal["Never"], doc("Whether a replacement starts first.")] = "Never"
    ready_timeout: Annotated[Duration, doc("How long a replacement may take to turn Ready.")] = "5m"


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
        tuple[Window, ...], doc("Waves start only within one of these; always if empty.", most=32)
    ] = ()

    def __post_init__(self) -> None:
        if seconds(self.interval) < 1:
            raise ValueError("interval must be 1s or longer")

    def is_open(self, moment: float) -> bool:
        return not self.windows or any(window.contains(moment) for window in self.windows)


class Policy(Section, frozen=True):
    mode: Annotated[Literal["Plan", "Apply"], doc("Plan only reports. Apply evicts.")] = "Plan"
    suspend: Annotated[bool, doc("Stops further evictions, even in the middle of a run.")] = False
    scope: Annotated[Scope, doc("What may move. Pods outside it still count.")] = Scope()
    goals: Annotated[
        tuple[GoalEntry, ...], doc("Ranked: a later goal never costs an earlier one.", most=16)
    ] = (GoalEntry(SpreadSettings()),)
    protect: Annotated[Protect, doc("Which pods stay where they are.")] = Protect()
    limits: Annotated[Limits, doc("How much may be done, and how fast.")] = Limits()
    execution: Annotated[Execution, doc("How moves are made.")] = Execution()
    schedule: Annotated[Schedule, doc("When cycles run and may evict.")] = Schedule()

    def bars_evictions(self, moment: float) -> str | None:
        if self.suspend:
            return "spec.suspend is true"
        if self.mode == "Plan":
            return "spec.mode is Plan, not Apply"
        return None if self.schedule.is_open(moment) else "no window of spec.schedule is open"


class NamedPolicy(Struct, frozen=True):
    name: str
    spec: Policy
