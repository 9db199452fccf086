"""The settings of each goal."""

from typing import Annotated, Literal

from msgspec.structs import asdict, astuple

from trimtab.model import names
from trimtab.model.crd.label_selector import LabelSelector
from trimtab.model.crd.quotas import QuotaSpec, QuotaTree
from trimtab.model.crd.retire import MOST_FILTERS, Phase, PodFilter
from trimtab.model.crd.section import (
    Count,
    Duration,
    LabelKey,
    LabelValue,
    Liftable,
    NodeName,
    Percent,
    Positive,
    Price,
    Priority,
    ResourceName,
    Section,
    Share,
    doc,
)
from trimtab.model.units import seconds

Percentages = dict[ResourceName, Percent]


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


class RepairSettings(Section, frozen=True):
    preferred: Annotated[bool, doc("Also follow preferred node and pod affinity.")] = False
    ignore_taints: Annotated[
        tuple[LabelKey, ...], doc("Keys of taints that running pods need not leave for.", most=64)
    ] = ()
    pod_affinity: Annotated[
        bool, doc("Move pods for their pod affinity, and for their preferred pod anti-affinity.")
    ] = True


class UsageCeilings(Section, frozen=True, omit_defaults=True):
    cpu: Annotated[Percent | None, doc("In percent of allocatable.")] = None
    memory: Annotated[Percent | None, doc("In percent of allocatable.")] = None

    def __post_init__(self) -> None:
        if not self.percents:
            raise ValueError("set cpu or memory, as in `maxUsage: {cpu: 80}`")

    @property
    def percents(self) -> dict[str, int]:
        return {name: each for name, each in asdict(self).items() if each}


MinHistory = Annotated[Duration, doc("For maxUsage: with less measured use, requests stand in.")]


def _check_history(length: str) -> None:
    if seconds(length) > seconds("168h"):
        raise ValueError("minHistory must be at most 168h, which is all that is kept")


class BalanceSettings(Section, frozen=True):
    max_utilization: Annotated[
        Percentages, doc("By resource, the most of a node's allocatable to have requested.", 16)
    ] = {}
    max_deviation: Annotated[
        Percentages, doc("By resource, how many points a node may lie from the mean.", most=16)
    ] = {}
    max_usage: Annotated[
        UsageCeilings | None, doc("The most that a node's pods may use, day after day.")
    ] = None
    min_history: MinHistory = "48h"

    def __post_init__(self) -> None:
        if not (self.max_utilization or self.max_deviation or self.max_usage):
            raise ValueError(
                "set maxUtilization, maxDeviation or maxUsage, as in `maxUtilization: {cpu: 70}`"
            )
        _check_history(self.min_history)


class Prices(Section, frozen=True):
    label: Annotated[LabelKey, doc("The node label that decides the price.")]
    values: Annotated[dict[LabelValue, Price], doc("By the label's value, in any unit.", 1000)]
    default: Annotated[Price | None, doc("Of other nodes. If unset, the mean of values.")] = None

    def __post_init__(self) -> None:
        if not self.values:
            raise ValueError("values must name a price")


class PackSettings(Section, frozen=True):
    max_utilization: Annotated[
        Percentages, doc("By resource, the percentage of allocatable to fill a node to.", most=16)
    ] = {}
    prices: Annotated[Prices | None, doc("With these, the bill counts, not the nodes.")] = None
    hold: Annotated[Duration, doc("How long an emptied node keeps a PreferNoSchedule taint.")] = (
        "0s"
    )
    max_usage: Annotated[
        UsageCeilings | None,
        doc("How far to fill a node by its pods' use, in any hour of the day."),
    ] = None
    min_history: MinHistory = "48h"

    def __post_init__(self) -> None:
        _check_history(self.min_history)


class MakeRoomSettings(Section, frozen=True):
    min_priority: Annotated[
        Priority | None, doc("Pending pods of a lower priority are left waiting.")
    ] = None


class RetireSettings(Section, frozen=True):
    max_age: Annotated[Duration | None, doc("Older pods are replaced.")] = None
    max_restarts: Annotated[
        Count | None, doc("Pods whose containers restarted more often in all are replaced.")
    ] = None
    failed: Annotated[bool, doc("Whether Failed pods are removed.")] = True
    matching: Annotated[
        tuple[PodFilter, ...],
        doc("A pod that passes all the fields of any one entry goes too.", MOST_FILTERS),
    ] = ()

    def __post_init__(self) -> None:
        if (
            self.max_age is None
            and self.max_restarts is None
            and not (self.failed or self.matching)
        ):
            raise ValueError("with failed: false, set maxAge or maxRestarts, or list matching")
        if self.max_age is not None and seconds(self.max_age) < 1:
            raise ValueError("maxAge must be 1s or longer")

    def takes(self, phase: Phase) -> bool:
        """For a phase in which a pod has ended."""
        listed = any(phase in each.phases for each in self.matching)
        return listed or (self.failed and phase == "Failed")


class QuotaSettings(Section, frozen=True):
    root: Annotated[QuotaSpec | None, doc("The tree. If unset, it is read from source.")] = None
    source: Annotated[
        Literal["Auto", "ElasticQuotaTree", "ElasticQuota"],
        doc("The kind of object to read. Auto takes the first of the two that there is any of."),
    ] = "Auto"
    enforce_max: Annotated[bool, doc("Whether the operator holds new pods at the ceilings.")] = (
        False
    )

    def __post_init__(self) -> None:
        if self.root and self.source != "Auto":
            raise ValueError("give root or source, not both")
        if self.root:
            QuotaTree(self.root)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Those that the tree may be read from."""
        if self.root:
            return ()
        return ("ElasticQuotaTree", "ElasticQuota") if self.source == "Auto" else (self.source,)


Leavable = Literal["Job", "Unmanaged", "Trimtab", "Protected"]
LiftableToDrain = Literal[Liftable, "Rollout", "OutOfScope", "Priority", "FewReplicas"]


class DrainSettings(Section, frozen=True):
    node_selector: Annotated[
        LabelSelector, doc("The nodes to drain. An empty selector selects none.")
    ] = LabelSelector()
    nodes: Annotated[tuple[NodeName, ...], doc("More nodes to drain, by name.", most=15_000)] = ()
    max_nodes: Annotated[
        Count,
        doc("How many are drained at a time. 0 drains all at once, and none unless all can be."),
    ] = 3
    leave: Annotated[
        tuple[Leavable, ...], doc("Pods that stay, and do not keep their node from a drain.", 8)
    ] = ("Job", "Trimtab")
    allow: Annotated[
        tuple[LiftableToDrain, ...], doc("Protections to lift on these nodes alone.", most=16)
    ] = ()
    free_stuck: Annotated[
        bool, doc("Whether to surge the pods whose budget holds up another tool's drain.")
    ] = False


class GoalEntry(Section, frozen=True, omit_defaults=True):
    """The registry of goals: each field has a module in `planning/goals`. Exactly one is set."""

    spread: Annotated[
        SpreadSettings | None,
        doc("Even replicas out: by their topologySpreadConstraints, then over topologyKeys."),
    ] = None
    survive: Annotated[
        SurviveSettings | None, doc("Keep enough replicas running when any one domain fails.")
    ] = None
    repair: Annotated[
        RepairSettings | None, doc("Move pods off nodes that would not take them today.")
    ] = None
    balance: Annotated[
        BalanceSettings | None, doc("Keep each node under a ceiling, or near the mean.")
    ] = None
    pack: Annotated[PackSettings | None, doc("Empty whole nodes.")] = None
    make_room: Annotated[
        MakeRoomSettings | None, doc("Move running pods so that Pending ones can start.")
    ] = None
    retire: Annotated[
        RetireSettings | None,
        doc("Replace old, restarting or stuck pods, and remove finished ones."),
    ] = None
    quota: Annotated[
        QuotaSettings | None, doc("Give each team its guaranteed share back from borrowers.")
    ] = None
    drain: Annotated[
        DrainSettings | None, doc("Cordon and empty some nodes, and report drains that are stuck.")
    ] = None

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in self.__struct_fields__) != 1:
            raise ValueError("name exactly one goal, as in `- spread: {}`")

    @property
    def named(self) -> tuple[str, Section]:
        """The goal's name as it is written, and its settings."""
        fields = zip(self.__struct_encode_fields__, astuple(self), strict=True)
        return next(field for field in fields if field[1] is not None)


LISTED_ONCE = ("pack", "makeRoom", "retire", "quota", "drain")
