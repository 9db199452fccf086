"""Which moves of a plan must wait for which others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

from msgspec import structs

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Move, Wave
from trimtab.planning.disruption.wave_limits import shares
from trimtab.planning.simulation.moves import PodReplacement, start
from trimtab.scheduling.filters import order_matters
from trimtab.scheduling.placement import Placement, selects


class Dependencies:
    """The edges of the plan's graph. They give an order; each move is still validated by itself."""

    def __init__(self, waves: Sequence[Wave], snapshot: Snapshot) -> None:
        self._snapshot, self._arrivals = snapshot, defaultdict[str, list[Move]](list)
        self._shares: dict[str, set[str]] = {}
        for move in (move for wave in waves for move in wave.moves):
            self._arrivals[move.target].append(move)
            self._shares[move.pod.uid] = set(dict(shares(move.pod, snapshot)))
        self._linked: dict[tuple[str, str], bool] = {}
        self._is_crowded = cache(self._needs_departures)

    def parts_of(self, wave: Wave) -> list[Wave]:
        """Its moves in the smallest sets that were not planned to go together."""
        if wave.swap:
            return [wave]
        parts: list[list[Move]] = []
        for move in wave.moves:
            tied = [part for part in parts if any(self._goes_with(move, o) for o in part)]
            joined = sorted([*(m for part in tied for m in part), move], key=wave.moves.index)
            parts = [*(part for part in parts if part not in tied), joined]
        return [replace(wave, moves=tuple(part), gain=(), empties=()) for part in parts]

    def wait(self, move: Move, earlier: Move) -> str | None:
        """What the move needs of one that comes before it, if anything."""
        if move.target and move.target == earlier.source and self._is_crowded(move.target):
            return f"the room of {earlier.pod.key}"
        # The replacement of a placeholder that only has to leave would take others' room.
        if move.gives_room_up and earlier.target and move.source not in self._arrivals:
            return f"{earlier.pod.key} to have its place"
        return self._tie(move, earlier)

    def share(self, move: Move, other: Move) -> bool:
        """Whether both draw on one workload or one budget."""
        return not self._shares[move.pod.uid].isdisjoint(self._shares[other.pod.uid])

    def _goes_with(self, move: Move, other: Move) -> bool:
        pairs = (move, other), (other, move)
        makes_way = any(one.gives_room_up and one.source == two.target for one, two in pairs)
        return makes_way or bool(self._tie(move, other))

    def _tie(self, move: Move, other: Move) -> str | None:
        if self.share(move, other):
            return f"the replacement of {other.pod.key}"
        if (pair := (move.workload, other.workload)) not in self._linked:
            self._linked[pair] = are_linked(move.pod, other.pod, self._snapshot)
        return f"{other.pod.key}, which a rule ties it to" if self._linked[pair] else None

    @cached_property
    def _placement(self) -> Placement:
        return Placement(self._snapshot)

    def _needs_departures(self, node: str) -> bool:
        """Whether its arrivals would not all fit beside the pods that it has."""
        if node not in self._snapshot.nodes:
            return True
        arrivals = [PodReplacement.of(m.pod, "", self._snapshot).new for m in self._arrivals[node]]
        placed = [
            pod for pod in map(_for_room_alone, arrivals) if not start(self._placement, pod, node)
        ]
        for pod in placed:
            self._placement.remove(pod.uid)
        return len(placed) < len(arrivals)


def _for_room_alone(pod: Pod) -> Pod:
    """Its rules tie it to the pods that they select, and not to all that leave its target."""
    rules = structs.replace(pod.rules, affinity=(), anti_affinity=(), spread=())
    return structs.replace(pod, rules=rules)


def are_linked(first: Pod, second: Pod, snapshot: Snapshot) -> bool:
    def repels(pod: Pod, other: Pod) -> bool:
        return any(selects(term, other, snapshot) for term in pod.rules.anti_affinity)

    return order_matters(first, second, snapshot) or repels(first, second) or repels(second, first)
