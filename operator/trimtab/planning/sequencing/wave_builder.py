"""Fills waves one after another, within the limits and the scheduler's filters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Move, Start
from trimtab.planning.disruption.losses import lost_volumes
from trimtab.planning.disruption.wave_limits import WaveLimits, shares
from trimtab.planning.simulation.moves import PodReplacement, simulate_wave
from trimtab.planning.simulation.state import ClusterState


class DraftWave(NamedTuple):
    replacements: list[PodReplacement]
    swap: bool = False
    starts: tuple[Start, ...] = ()
    shunned: frozenset[str] = frozenset()


@dataclass
class Order:
    waves: list[DraftWave] = field(default_factory=list)
    stuck: frozenset[int] = frozenset()
    """The nodes of the groups that have moves left over."""

    @property
    def replacements(self) -> list[PodReplacement]:
        return [each for wave in self.waves for each in wave.replacements]

    @property
    def starts(self) -> list[Start]:
        return [each for wave in self.waves for each in wave.starts]

    @property
    def targets(self) -> dict[str, str]:
        """By the uid of each pod that is evicted or started."""
        moved = {each.old.uid: each.new.node for each in self.replacements}
        return moved | {each.pod.uid: each.target for each in self.starts}


class WaveBuilder:
    """The caller picks the moves and their order. `cluster` is as the closed waves leave it."""

    def __init__(self, cluster: ClusterState, max_in_flight: int) -> None:
        self.cluster, self._most = cluster, max_in_flight
        self.waves: list[DraftWave] = []
        self.open: list[PodReplacement] = []
        self._limits = WaveLimits()
        self._shares: dict[str, dict[str, int]] = {}

    def shares_of(self, pod: Pod) -> dict[str, int]:
        if pod.uid not in self._shares:
            self._shares[pod.uid] = dict(shares(pod, self.cluster.placement.snapshot))
        return self._shares[pod.uid]

    def has_room(self, moves: int = 1) -> bool:
        return len(self.open) + moves <= self._most

    def allows(self, pod: Pod) -> bool:
        """Whether its workload and its budgets can spare it in the open wave."""
        return self._limits.allows(self.shares_of(pod))

    def try_add(self, move: PodReplacement, beside: Sequence[PodReplacement] | None = None) -> bool:
        """`beside` are the moves of the open wave that bear on it, if not all do."""
        if not (self.has_room() and self.allows(move.old)):
            return False
        together = [*(self.open if beside is None else beside), move]
        if fits := not simulate_wave(self.cluster.placement, together, swap=False):
            self.add(move)
        return fits

    def add(self, move: PodReplacement, paced: bool = True) -> None:
        """Without a check. A move that is not `paced` draws on no budget."""
        self.open.append(move)
        self._limits.add(self.shares_of(move.old) if paced else {})

    def close(
        self,
        swap: bool = False,
        starts: Callable[[], tuple[Start, ...]] = tuple,
        shunned: frozenset[str] = frozenset(),
    ) -> None:
        """`starts` is asked once the wave has been applied."""
        self.cluster.apply(self.open)
        self.waves.append(DraftWave(self.open, swap, starts(), shunned))
        self.open, self._limits = [], WaveLimits()

    def take_back(self, keep: int) -> None:
        """All but so many waves, which must have had no starts."""
        while len(self.waves) > keep:
            moves = self.waves.pop().replacements
            self.cluster.apply([PodReplacement(new, old) for old, new, _ in moves])


def move_of(
    pod: Pod,
    target: str,
    surge: bool,
    reason: str,
    snapshot: Snapshot,
    as_good: frozenset[str] = frozenset(),
) -> Move:
    title, owner = snapshot.title_of(pod), snapshot.top_owner_of(pod)
    workload = snapshot.workload_of(pod)
    serves = pod.is_up and not (pod.is_task or pod.is_placeholder)
    outage = bool(serves and workload and workload.available == 1 and not surge)
    return Move(
        pod, title, target, reason, owner, as_good, surge, lost_volumes(pod, snapshot), outage
    )
