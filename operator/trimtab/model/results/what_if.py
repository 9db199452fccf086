"""Changes to try out on a cluster, and what comes of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.model.results.sizing import Saving


@dataclass(frozen=True)
class WhatIf:
    add_nodes: Sequence[tuple[str, int]] = ()
    """Each a node to copy, and the number of copies."""
    lose_nodes: Sequence[str] = ()
    lose_zones: Sequence[str] = ()
    scale: Sequence[tuple[str, int]] = ()
    right_size: bool | Collection[str] = False
    """All workloads, or these."""

    def __bool__(self) -> bool:
        return any((self.add_nodes, self.lose_nodes, self.lose_zones, self.scale, self.right_size))


@dataclass(frozen=True)
class Effect:
    """What the changes do to the number of a workload's pods."""

    workload: str
    before: int
    """Those that are available."""
    surviving: int
    """Of those, the ones that are left at the moment of the change."""
    after: int
    """Those with a node, once the scheduler has placed what it can."""
    wanted: int

    @property
    def down(self) -> bool:
        return bool(self.before and self.wanted and not self.surviving)


@dataclass(frozen=True)
class Unplaced:
    pod: str
    workload: str
    why: str


@dataclass(frozen=True)
class Impact:
    changes: Sequence[str]
    effects: Sequence[Effect]
    unplaced: Sequence[Unplaced]
    stalled: Sequence[Unplaced]
    """These fit only once the lost nodes have been deleted."""
    savings: tuple[Saving, Saving] | None = None
    """With today's requests, and with the right-sized ones."""
    lost: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By lost node, the workload of each pod that it ran."""

    @property
    def harmful(self) -> bool:
        return bool(self.unplaced) or any(effect.down for effect in self.effects)
