"""What a strategy asks for, in the terms of one of Trimtab's goals."""

import math
from dataclasses import dataclass, field
from typing import Any

Settings = dict[str, Any]


class InexpressibleError(Exception):
    """The goal would reach far more pods than the strategy did."""


@dataclass(frozen=True)
class Wish:
    goal: str
    settings: Settings = field(default_factory=dict)
    # Of all that the goal mends, the part that the strategy did.
    covers: tuple[str, ...] = ()
    # For how many seconds the strategy spared a Failed pod.
    spares: int = 0
    most_per_node: int | None = None


def duration(length: float) -> str:
    minutes, rest = divmod(math.ceil(length), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"
