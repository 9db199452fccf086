"""Tries a wave out against the scheduler's filters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.model.objects import Pod
from trimtab.model.snapshot import Snapshot
from trimtab.model.workload import replacement_for
from trimtab.scheduling.filters import filter_for
from trimtab.scheduling.placement import Placement


class Handover(NamedTuple):
    old: Pod
    new: Pod

    @classmethod
    def of(cls, pod: Pod, target: str, snapshot: Snapshot) -> "Handover":
        new = replacement_for(pod, snapshot.owner_of(pod))
        return cls(pod, replace(new, uid=f"{pod.uid}/replacement", node=target))


class Snag(NamedTuple):
    position: int
    message: str


def rehearse(placement: Placement, wave: Sequence[Handover], swap: bool) -> Snag | None:
    """The first replacement that would not be placed. The placement is left as it was.

    Outside a swap, each must fit whether or not the wave's other pods have finished terminating.
    """
    with _evicted(placement, wave):
        if swap:
            return _place(placement, wave, []) or _contested(placement, wave)
        if len(wave) == 1:
            return _place(placement, wave, [])
        lingering = [replace(each.old, terminating=True) for each in wave]
        needs_company = any(each.new.rules.affinity for each in wave)
        snag = _place(placement, wave, lingering)
        return snag or (_place(placement, wave, []) if needs_company else None)


def carry_out(placement: Placement, wave: Sequence[Handover]) -> None:
    for old, new in wave:
        placement.remove(old.uid)
        placement.add(new)


@contextmanager
def _evicted(placement: Placement, wave: Sequence[Handover]) -> Iterator[None]:
    removed = [placement.remove(each.old.uid) for each in wave]
    yield
    for pod in removed:
        placement.add(pod)


def _place(placement: Placement, wave: Sequence[Handover], lingering: list[Pod]) -> Snag | None:
    added, snag = list(lingering), None
    for pod in lingering:
        placement.add(pod)
    for position, (old, new) in enumerate(wave):
        # A replacement can always wait for its own predecessor.
        own = placement.remove(old.uid) if lingering else None
        objection = filter_for(new, placement)(placement.node_of(new))
        if own:
            placement.add(own)
        if objection:
            snag = Snag(position, objection)
            break
        placement.add(new)
        added.append(new)
    for pod in added:
        placement.remove(pod.uid)
    return snag


def _contested(placement: Placement, wave: Sequence[Handover]) -> Snag | None:
    """A waiting pod would take the room that a swap frees, and leave a replacement with none."""
    for waiting in placement.snapshot.waiting:
        objection = filter_for(waiting, placement)
        for position, (_, new) in enumerate(wave):
            if not objection(placement.node_of(new)):
                return Snag(position, f"Pending pod {waiting.key} could take the room first")
    return None
