"""The four questions that a reviewer of a change asks."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Overview:
    """In whole sentences."""

    title: str
    wrong: Sequence[str]
    action: Sequence[str]
    gain: Sequence[str]
    risk: Sequence[str]
    premise: Sequence[str] = ()
    """For a what-if."""
