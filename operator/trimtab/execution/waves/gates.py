"""Decides when a gated replacement is let go, and towards which node."""

from collections.abc import Sequence

from msgspec.structs import replace

from trimtab.execution.core.move_state import MoveState
from trimtab.execution.core.ports import Cluster
from trimtab.execution.waves.cluster_view import View
from trimtab.execution.waves.placeholders import Placeholders
from trimtab.logs import log
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.selectors import Selector
from trimtab.planning.disruption.health import closed_because
from trimtab.scheduling.filters import filter_for, order_matters


class Gatekeeper:
    def __init__(
        self,
        states: Sequence[MoveState],
        view: View,
        cluster: Cluster,
        placeholders: Placeholders | None = None,
    ) -> None:
        self._states, self._view, self._cluster = states, view, cluster
        self._placeholders = placeholders

    def release_those_due(self, now: float, last_chance: bool = False) -> None:
        # Those that fit go first, so that one on its own takes nobody's room.
        blocked = []
        for state in self._states:
            if not (pod := state.gated) or (state.surging and state.failed_on):
                continue
            if state.failed_on or state.undone:
                state.note = state.note or f"a replacement failed on {state.failed_on}"
                self._release(state, pod, now, nominate=None)
                continue
            late = last_chance or now > state.gate_deadline(self._states)
            if self._must_follow_another(state) and not late:
                continue
            if (
                not last_chance
                and self._placeholders
                and self._placeholders.are_in_the_way(state, now)
            ):
                continue
            target = self._view.node(state.move.target)
            if objection := self._objection(pod, target):
                blocked.append((state, pod, target, objection, late))
            elif late or not self._awaits_claims(pod, state.move.target):
                self._release(state, pod, now, nominate=state.move.target)
        for state, pod, target, objection, late in blocked:
            if state.surging:  # The note has it undone, which costs nothing yet.
                state.note = f"{state.move.target}: {objection}"
            elif late or not self._worth_waiting(pod, target):
                state.note = f"{state.move.target}: {objection}"
                self._release(state, pod, now, nominate=None)

    def _must_follow_another(self, state: MoveState) -> bool:
        earlier = self._states[: self._states.index(state)]
        open_moves = (e.move for e in earlier if not (e.landing or (e.new and e.new.unschedulable)))
        return any(order_matters(m.pod, state.move.pod, self._view.snapshot) for m in open_moves)

    def _awaits_claims(self, pod: Pod, node: str) -> bool:
        """Until then the scheduler's attempt would fail, and clear the nomination."""
        if not (pod.ephemeral or pod.claims_devices):
            return False
        before, now = self._view.snapshot.pods, self._view.placement.pods
        departed = [each for each in before if each.node == node and each.uid not in now]
        return self._cluster.awaits_claims(pod, departed)

    def _objection(self, pod: Pod, node: Node | None) -> str | None:
        """Judges the pod that really came, which may differ from the one in the plan."""
        if node is None:
            return "the node is gone"
        placement = self._view.placement
        if pod.uid in placement.pods:
            placement.remove(pod.uid)
        return closed_because(node, Selector()) or filter_for(pod, placement)(node)

    def _worth_waiting(self, pod: Pod, target: Node | None) -> bool:
        """Whether the wave's terminating pods are in its way.

        Released with room nowhere, it could preempt bystanders or make an autoscaler add a node.
        """
        placement = self._view.placement
        evicted = (each.move.pod.uid for each in self._states if not each.kept)
        leaving = [placement.pods[uid] for uid in evicted if uid in placement.pods]
        if not leaving:
            return False
        objection = filter_for(pod, placement)
        if all(map(objection, self._view.snapshot.nodes.values())):
            return True
        with placement.changed(without=leaving):
            return not self._objection(pod, target)

    def _release(self, state: MoveState, pod: Pod, now: float, nominate: str | None) -> None:
        self._cluster.release(pod, nominate)
        state.released, state.free_at = True, state.free_at or now
        state.preempted_before = frozenset((*self._view.preempted, *self._view.vanished))
        if nominate:
            self._view.placement.add(replace(pod, nominated_node=nominate))
            log.info("steering a replacement", pod=pod.key, node=nominate)
        else:
            log.warning("released a replacement unsteered", pod=pod.key, reason=state.note)
