"""Tries a wave out against the scheduler's filters."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.model import names
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.scheduling.filters import filter_for
from trimtab.scheduling.placement import Placement


class PodReplacement(NamedTuple):
    old: Pod
    new: Pod
    """Without a node if there is no replacement."""
    surge: bool = False

    @classmethod
    def of(cls, pod: Pod, target: str, snapshot: Snapshot, surge: bool = False) -> "PodReplacement":
        new = snapshot.replacement_for(pod)
        return cls(pod, replace(new, uid=f"{pod.uid}/replacement", node=target), surge)

    @property
    def gives_room_up(self) -> bool:
        """Whether a placeholder is displaced."""
        return self.old.is_placeholder and not (self.new.node or self.old.finished)

    @property
    def surged(self) -> Pod:
        """The old pod while it waits for its replacement."""
        labels = {key: text for key, text in self.old.labels.items() if key != names.TEMPLATE_HASH}
        return replace(self.old, labels=labels)


class FilterFailure(NamedTuple):
    uid: str
    """Of the old pod."""
    message: str

    def position(self, wave: Sequence[PodReplacement]) -> int:
        return [each.old.uid for each in wave].index(self.uid)


def simulate_wave(
    placement: Placement, wave: Sequence[PodReplacement], swap: bool
) -> FilterFailure | None:
    """The first replacement that would not be placed. The placement is left as it was.

    Outside a swap, each must fit whether or not the wave's other pods have finished terminating.
    Only placeholders count as gone, since the replacements wait for those with a nomination.
    """
    making_way = [e.old for e in wave if e.gives_room_up and e.old.uid in placement.pods]
    if not (wave := [each for each in wave if each.new.node]):
        return None
    surged = [each.surged for each in wave if each.surge]
    with placement.changed(without=[*(each.old for each in wave), *making_way], plus=surged):
        if swap:
            return _place(placement, wave, []) or _contested(placement, wave)
        if len(wave) == 1:
            return _place(placement, wave, [])
        lingering = [replace(each.old, terminating=True) for each in wave if not each.surge]
        needs_company = any(each.new.rules.affinity for each in wave)
        failure = _place(placement, wave, lingering)
        return failure or (_place(placement, wave, []) if needs_company else None)


def carry_out(placement: Placement, wave: Sequence[PodReplacement]) -> None:
    for old, new, _ in wave:
        if old.uid in placement.pods:  # A Failed or Pending pod is not.
            placement.remove(old.uid)
        if new.node:
            placement.add(new)


def start(placement: Placement, pod: Pod, target: str) -> str | None:
    """Place a Pending pod, or give the scheduler's objection."""
    if not (objection := filter_for(pod, placement)(placement.snapshot.nodes[target])):
        placement.add(replace(pod, node=target))
    return objection


def _place(
    placement: Placement, wave: Sequence[PodReplacement], lingering: list[Pod]
) -> FilterFailure | None:
    added, failure = list(lingering), None
    for pod in lingering:
        placement.add(pod)
    for old, new, surge in wave:
        # A replacement can always wait for its own predecessor.
        own = placement.remove(old.uid) if lingering and not surge else None
        objection = filter_for(new, placement)(placement.node_of(new))
        if own:
            placement.add(own)
        if objection:
            failure = FilterFailure(old.uid, objection)
            break
        placement.add(new)
        added.append(new)
    for pod in added:
        placement.remove(pod.uid)
    return failure


def _contested(placement: Placement, wave: Sequence[PodReplacement]) -> FilterFailure | None:
    """A waiting pod would take the room that a swap frees, and leave a replacement with none."""
    for waiting in placement.snapshot.waiting:
        objection = filter_for(waiting, placement)
        for old, new, _ in wave if waiting.uid not in placement.pods else ():
            if not objection(placement.node_of(new)):
                message = f"Pending pod {waiting.key} could take the room first"
                return FilterFailure(old.uid, message)
    return None
