"""Which pods the goal retire takes."""

from typing import Annotated, Literal

from msgspec import Meta

from trimtab.model.crd.section import Count, Duration, Section, doc
from trimtab.model.names import USUAL_CONDITIONS
from trimtab.model.units import seconds

Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Unknown"]
Word = Annotated[str, Meta(min_length=1, max_length=317)]
ExitCode = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
MOST_FILTERS = 16
TAKES_ALL = (
    "it would take every replacement too; set maxAge, maxRestarts, reasons, exitCodes, "
    "conditions that a healthy pod fails, or phases without Running"
)


def _is_a_while(length: str | None) -> bool:
    return length is not None and seconds(length) >= 1


class ConditionFilter(Section, frozen=True, omit_defaults=True):
    type: Annotated[Word | None, doc("Such as Ready. Any, if unset.")] = None
    status: Annotated[Literal["True", "False", "Unknown"] | None, doc("Any, if unset.")] = None
    reason: Annotated[Word | None, doc("Such as PodCompleted. Any, if unset.")] = None
    unchanged_for: Annotated[Duration | None, doc("The least time since it last changed.")] = None

    def __post_init__(self) -> None:
        if not (self.type or self.status or self.reason or self.unchanged_for):
            raise ValueError("set type, status, reason or unchangedFor")

    @property
    def spares_new_pods(self) -> bool:
        """Whether a healthy pod that has just turned Ready fails it."""
        is_usual = self.type in (None, *USUAL_CONDITIONS) and self.status in (None, "True")
        return bool(self.reason) or _is_a_while(self.unchanged_for) or not is_usual


class PodFilter(Section, frozen=True, omit_defaults=True):
    """A pod must pass every field that is set, and in a list any one entry."""

    phases: Annotated[
        tuple[Phase, ...], doc("If empty, any but Succeeded and Failed.", most=5)
    ] = ()
    reasons: Annotated[
        tuple[Word, ...],
        doc("The pod's status.reason, or why a container is waiting or has terminated.", most=32),
    ] = ()
    exit_codes: Annotated[
        tuple[ExitCode, ...], doc("Of a container that is terminated now.", most=256)
    ] = ()
    conditions: Annotated[tuple[ConditionFilter, ...], doc("Of the pod's status.", most=16)] = ()
    max_age: Annotated[Duration | None, doc("Only pods that started longer ago.")] = None
    max_restarts: Annotated[Count | None, doc("Only pods with more restarts in all.")] = None
    init_containers: Annotated[
        bool, doc("Whether those count for reasons, exitCodes and maxRestarts.")
    ] = True
    owner_kinds: Annotated[
        tuple[Word, ...], doc("Only pods whose own controller is one, such as ReplicaSet.", most=32)
    ] = ()
    exclude_owner_kinds: Annotated[
        tuple[Word, ...], doc("No pod whose own controller is one, such as Job.", most=32)
    ] = ()
    namespaces: Annotated[tuple[Word, ...], doc("Only pods in these.", most=1000)] = ()
    exclude_namespaces: Annotated[tuple[Word, ...], doc("No pod in these.", most=1000)] = ()

    def __post_init__(self) -> None:
        by_condition = self.conditions and all(each.spares_new_pods for each in self.conditions)
        by_state = self.reasons or self.exit_codes or by_condition
        by_phase = self.phases and "Running" not in self.phases
        if not (by_state or by_phase or _is_a_while(self.max_age) or self.max_restarts is not None):
            raise ValueError(TAKES_ALL)
