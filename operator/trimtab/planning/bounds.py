"""The vocabulary that goals, hard rules, search, ILP and checker share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Partition:
    """Divides nodes into domains, such as zones. Some nodes may be `OUTSIDE` them all."""

    key: str
    names: Sequence[str]
    of_node: Sequence[int]

    @classmethod
    def of(cls, key: str, values: Iterable[str | None]) -> "Partition":
        """From each node's domain, in the order of the nodes."""
        listed = list(values)
        names = sorted({value for value in listed if value is not None})
        index: dict[str | None, int] = {name: number for number, name in enumerate(names)}
        return cls(key, names, [index.get(value, OUTSIDE) for value in listed])

    @cached_property
    def array(self) -> Numbers:
        return np.array(self.of_node, dtype=np.int64)

    @cached_property
    def inside(self) -> Mask:
        return self.array >= 0

    @cached_property
    def by_node(self) -> bool:
        return int(self.inside.sum()) == len(self.names)


@dataclass(frozen=True, eq=False)
class Bound:
    """In every domain, a weighted count of pods lies within a window.

    The window is `at_least` to `at_most`, or, with `skew`, any window that wide.
    """

    weights: Mapping[int, int]
    """By group."""
    domains: Partition
    at_least: int = 0
    at_most: int | None = None
    skew: int | None = None


@dataclass(frozen=True, eq=False)
class Want:
    """A soft bound. It is stated for the pods of `groups`, though it may count others too."""

    bound: Bound
    groups: frozenset[int]
    subject: str
    text: str


@dataclass(frozen=True)
class Rank:
    """Wants that weigh alike. No gain in a later rank is worth any loss in an earlier one."""

    name: str
    wants: Sequence[Want]
