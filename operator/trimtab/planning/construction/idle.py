"""Undoes every move that the score does as well without."""

from trimtab.planning.construction.steps import Aim, meeting, scores_after
from trimtab.planning.layout import Layout


def drop_idle_moves(layout: Layout) -> None:
    moves = None
    while moves != (moves := layout.moves):
        for group, deltas in layout.deltas.items():
            homes = _homes(layout, group)
            for target in [node for node, delta in deltas.items() if delta > 0] if homes else ():
                while layout.delta(group, target) > 0 and _sent_home(layout, group, target, homes):
                    pass


def _homes(layout: Layout, group: int) -> list[int]:
    """The nodes that its pods leave; but not those that are emptied for their own sake."""
    deltas, packing = layout.deltas[group], layout.packing
    homes = [node for node, delta in deltas.items() if delta < 0]
    if packing and all(packing.counts[node] > 1 for node, delta in deltas.items() if delta > 0):
        return [node for node in homes if packing.counts[node] or not packing.bound.prices[node]]
    return homes


def _sent_home(layout: Layout, group: int, target: int, homes: list[int]) -> bool:
    aim = Aim(layout.score(), or_equal=True)
    layout.shift(group, target, -1)
    as_good = meeting(aim, layout, scores_after(layout, group, 0, -1))
    for home in homes:
        if as_good[home] and layout.delta(group, home) < 0:
            layout.shift(group, home, 1)
            if layout.is_legal([(group, home), (group, target)]):
                return True
            layout.shift(group, home, -1)
    layout.shift(group, target, 1)
    return False
