"""How far a plan drains the nodes that it is to drain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from trimtab.model.cluster.objects import Node, Pod


class Cause(StrEnum):
    """Why a pod is still on its node after the plan. `drain.leave` takes the first four."""

    JOB = "Job"
    UNMANAGED = "Unmanaged"
    TRIMTAB = "Trimtab"
    PROTECTED = "Protected"
    SETTLING = "Settling"
    """It will go in a later run: its workload is between two states, or a limit is spent."""
    NO_PLACE = "NoPlace"


@dataclass(frozen=True)
class Remaining:
    pod: Pod
    workload: str
    cause: Cause
    reasons: Sequence[str]
    blocks: bool
    """Whether its node counts as one that cannot be drained."""


@dataclass(frozen=True)
class Drain:
    nodes: Sequence[str]
    remaining: Sequence[Remaining]
    """Without the pods of nodes that only wait for their turn."""
    more_nodes: Sequence[tuple[Node, int]] = ()
    """Copies of these nodes that would give every pod a place."""
    postponed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By node, why it is not cordoned yet."""
    needs_steering: bool = False
    """Whether every pod would have a place if the replacements were steered."""
    given_up: Sequence[Cause] = ()
    """Such pods are evicted last, with no place planned for them."""
    on_one_node: Sequence[str] = ()
    """The workloads of several replicas whose moves leave them all on one node."""

    @property
    def can_finish(self) -> bool:
        return not any(each.blocks for each in self.remaining)

    def left_as(self, *causes: Cause) -> list[Remaining]:
        return [each for each in self.remaining if each.cause in causes]

    @property
    def evicted_last(self) -> list[Remaining]:
        return self.left_as(*self.given_up) if self.can_finish else []
