"""Each goal turns its settings and the census into ranked wants. It is named after its field."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from trimtab.model.policy import Policy
from trimtab.planning.bounds import Rank
from trimtab.planning.census import Census
from trimtab.planning.goals.spread import spread
from trimtab.planning.goals.survive import survive

GOALS: dict[str, Callable[[Any, Census], Iterable[Rank]]] = {"spread": spread, "survive": survive}


def goals_of(policy: Policy, census: Census) -> Iterator[tuple[str, list[Rank]]]:
    for entry in policy.goals:
        for name, goal in GOALS.items():
            if (settings := getattr(entry, name)) is not None:
                yield name, list(goal(settings, census))
