"""The RebalancePolicy, with its defaults and the range of each field."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from trimtab.model import names
from trimtab.model.selectors import Requirement, Selector

API_VERSION = "trimtab.dev/v1alpha1"
KIND = "RebalancePolicy"

Count = Annotated[int, Meta(ge=0, le=1_000_000)]
Positive = Annotated[int, Meta(ge=1, le=1_000_000)]
Duration = Annotated[str, Meta(title="duration")]
LabelKey = Annotated[str, Meta(title="label key")]

Liftable = Literal[
    "SystemCritical", "LocalStorage", "SingleReplica", "Job", "Gang", "OtherScheduler"
]
Optional = Literal["PersistentVolume", "WithoutBudget"]
Steering = Literal["Auto", "Nominate", "None"]


class Section(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Expression(Section, frozen=True):
    key: LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")


class LabelSelector(Section, frozen=True):
    match_labels: dict[LabelKey, str] = {}
    match_expressions: tuple[Expression, ...] = ()

    def selector(self) -> Selector:
        more = (
            Requirement(each.key, each.operator, each.values) for each in self.match_expressions
        )
        return Selector.of(self.match_labels, *more)


class Scope(Section, frozen=True):
    node_selector: LabelSelector = LabelSelector()
    namespace_selector: LabelSelector = LabelSelector()
    pod_selector: LabelSelector = LabelSelector()


class SpreadSettings(Section, frozen=True):
    topology_keys: Annotated[tuple[LabelKey, ...], Meta(max_length=8)] = (
        names.ZONE,
        names.HOSTNAME,
    )
    max_skew: Positive = 1

    def __post_init__(self) -> None:
        if len(set(self.topology_keys)) < len(self.topology_keys):
            raise ValueError("topologyKeys lists a key twice")


class GoalEntry(Section, frozen=True):
    """Exactly one field is set."""

    spread: SpreadSettings | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in self.__struct_fields__) != 1:
            raise ValueError("name exactly one goal, as in `- spread: {}`")


class Protect(Section, frozen=True):
    min_pod_age: Duration = "5m"
    allow: tuple[Liftable, ...] = ()
    also: tuple[Optional, ...] = ()


class Limits(Section, frozen=True):
    max_evictions: Count = 50
    max_in_flight: Positive = 10
    max_unhealthy_nodes_percent: Annotated[int, Meta(ge=0, le=100)] = 25
    max_planning_time: Duration = "60s"


class Execution(Section, frozen=True):
    steering: Steering = "Auto"
    surge: Literal["Never"] = "Never"
    ready_timeout: Duration = "5m"


class Schedule(Section, frozen=True):
    interval: Duration = "10m"
    settle: Duration = "1m"
    windows: tuple[object, ...] = ()

    def __post_init__(self) -> None:
        if self.windows:
            raise ValueError("this release cannot keep to windows; leave the list empty")


class Policy(Section, frozen=True):
    mode: Literal["Plan", "Apply"] = "Plan"
    suspend: bool = False
    scope: Scope = Scope()
    goals: Annotated[tuple[GoalEntry, ...], Meta(max_length=16)] = (GoalEntry(SpreadSettings()),)
    protect: Protect = Protect()
    limits: Limits = Limits()
    execution: Execution = Execution()
    schedule: Schedule = Schedule()
