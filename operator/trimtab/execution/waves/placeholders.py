"""Displaces the placeholders whose room a wave's replacements need."""

from collections.abc import Callable, Sequence

from trimtab.execution.core.move_state import GATE_MARGIN, MoveState
from trimtab.execution.core.ports import Cluster
from trimtab.execution.waves.cluster_view import View
from trimtab.model.results.plan import Move, Wave


class Placeholders:
    """Each goes once the gated replacements are nominated for its node. Any earlier, its own
    replacement or another Pending placeholder would take the room at once."""

    def __init__(
        self, wave: Wave, states: Sequence[MoveState], view: View, cluster: Cluster
    ) -> None:
        self._states, self._view, self._cluster = states, view, cluster
        targets = {move.target for move in wave.moves}
        self.waiting = [m for m in wave.moves if m.gives_room_up and m.source in targets]
        self._leaving: list[tuple[Move, float]] = []
        """Each with when it is due to be gone."""
        self._nominated: set[str] = set()

    def displace_those_due(self, now: float, evict: Callable[[Move], bool]) -> None:
        for move in list(self.waiting):
            own = (each for each in self._states if each.move.target == move.source)
            coming = [each for each in own if not (each.superseded or each.undone or each.released)]
            if coming and all(each.gated for each in coming):
                for pod in filter(None, (each.gated for each in coming)):
                    if pod.uid not in self._nominated:
                        self._cluster.nominate(pod, move.source)
                        self._nominated.add(pod.uid)
                self.waiting.remove(move)
                if evict(move):
                    self._leaving.append((move, now + move.pod.grace_seconds + GATE_MARGIN))

    def are_in_the_way(self, state: MoveState, now: float) -> bool:
        node = state.move.target
        if any(move.source == node for move in self.waiting):
            return now <= state.gate_deadline(self._states)
        leaving = [move.pod for move, due in self._leaving if move.source == node and now <= due]
        if leaving:
            self._view.read_pods_on(node)
        return any(pod.uid in self._view.placement.pods for pod in leaving)
