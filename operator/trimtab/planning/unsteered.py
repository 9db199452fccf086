"""Plans for when nothing steers: only evictions that gain wherever the pod is likely to land."""

from collections.abc import Iterator

from trimtab.model.objects import Pod
from trimtab.planning.deadline import Deadline
from trimtab.planning.greedy import Floors, promising_sources, prospects
from trimtab.planning.layout import Layout
from trimtab.planning.rehearsal import Handover, carry_out
from trimtab.scheduling.placement import Placement
from trimtab.scheduling.scoring import likely_nodes


def unsteered_moves(
    layout: Layout, floors: Floors, deadline: Deadline
) -> Iterator[tuple[Handover, frozenset[str]]]:
    """Each move, with the other nodes where it would gain too. The layout follows along."""
    placement = layout.problem.census.placement.copy()
    moves = None
    while moves != (moves := layout.moves):
        for group in layout.deltas:
            for source in promising_sources(layout, group, floors):
                if layout.delta(group, source) > 0:
                    continue
                if deadline.passed():
                    return
                pod = layout.problem.movable[group][source][-layout.delta(group, source)]
                if found := _if_it_gains(layout, placement, pod):
                    carry_out(placement, [found[0]])
                    yield found
                    break


def _if_it_gains(
    layout: Layout, placement: Placement, pod: Pod
) -> tuple[Handover, frozenset[str]] | None:
    census, before = layout.problem.census, layout.score()
    group, source = census.group_of[pod.uid], census.node_index[pod.node]
    layout.shift(group.index, source, -1)
    gains = prospects(layout, group.index, before).better & layout.problem.destinations[group.index]
    likely = []
    if gains.any():
        placement.remove(pod.uid)
        likely = [census.node_index[n.name] for n in likely_nodes(group.replacement, placement)]
        placement.add(pod)
    # A pod arriving where one of its group has left would make both moves pointless.
    if likely and gains[likely].all() and layout.delta(group.index, likely[0]) >= 0:
        layout.shift(group.index, likely[0], 1)
        if layout.is_legal([(group.index, source), (group.index, likely[0])]):
            as_good = frozenset(census.nodes[node].name for node in gains.nonzero()[0])
            return Handover.of(pod, census.nodes[likely[0]].name, census.snapshot), as_good
        layout.shift(group.index, likely[0], -1)
    layout.shift(group.index, source, 1)
    return None
