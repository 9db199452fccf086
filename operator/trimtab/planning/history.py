"""What planning must know that a snapshot does not show."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from trimtab.model.record import Record


@dataclass(frozen=True)
class History:
    record: Record = field(default_factory=Record)
    evictions: int = 0
    """Made by this run so far."""
    moved: Collection[str] = ()
    """The uids of pods that stand for replacements which do not exist yet."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """By workload, the API server's reason for refusing an eviction in this run."""
