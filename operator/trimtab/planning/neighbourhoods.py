"""Small sets of nodes on which the ILP is likely to find a gain."""

import random
from collections.abc import Sequence

import numpy as np

from trimtab.planning.bounds import OUTSIDE, Want
from trimtab.planning.formulation import Scope
from trimtab.planning.layout import Layout
from trimtab.planning.proof import Part

_OF_EACH_SORT = 3


def for_score(layout: Layout, want: Want, attempt: int) -> Scope:
    """Nodes with too many of the want's pods, nodes with too few, and nodes with room to spare.

    It depends on the counts alone, so that planning again on the result looks in the same places.
    """
    problem, dice = layout.problem, random.Random(attempt)
    tally = layout.tallies[want]
    groups = [group for group in tally.bound.weights if group in problem.movable]
    counts = [tally.counts.get(domain, 0) for domain in tally.bound.domains.of_node]
    occupied = {node for group in groups for node in _holding(layout, group)}
    crowded = [
        node
        for node in sorted(occupied)
        if tally.bound.domains.of_node[node] == OUTSIDE or tally.could_spare(counts[node])
    ]
    open_nodes = np.logical_or.reduce([problem.destinations[group] for group in groups])
    lacking = [n for n in _roomiest(layout) if open_nodes[n] and counts[n] <= tally.highest - 2]
    sorts = (sorted(crowded, key=lambda node: -counts[node]), lacking, _roomiest(layout))
    return _on(layout, {node for nodes in sorts for node in _some(nodes, dice, attempt)})


def for_moves(layout: Layout, part: Part, attempt: int) -> Scope:
    """Nodes that the part's pods leave or go to, and nodes with room to spare."""
    dice = random.Random(attempt)
    changes = [change for group in part.groups for change in sorted(layout.deltas[group].items())]
    sources = [node for node, delta in changes if delta < 0]
    targets = [node for node, delta in changes if delta > 0]
    homes = sorted({node for group in part.groups for node in _holding(layout, group)})
    sorts = (sources, targets, homes, _roomiest(layout))
    return _on(layout, {node for nodes in sorts for node in _some(nodes, dice, attempt + 1)})


def _some(nodes: Sequence[int], dice: random.Random, attempt: int) -> list[int]:
    """The first few, and on later attempts a few from further down."""
    pool = nodes[: _OF_EACH_SORT * (1 + 3 * attempt)]
    return dice.sample(pool, min(len(pool), _OF_EACH_SORT))


def _roomiest(layout: Layout) -> list[int]:
    share = (layout.room / layout.problem.capacity.size).min(axis=0)
    return list(np.argsort(-share, kind="stable").tolist())


def _holding(layout: Layout, group: int) -> list[int]:
    movable = layout.problem.movable[group]
    nodes = {*movable, *layout.deltas[group]}
    return [node for node in nodes if len(movable.get(node, ())) + layout.delta(group, node) > 0]


def _on(layout: Layout, nodes: set[int]) -> Scope:
    """Every group that has a pod there. One that left may come back from where it went."""
    scope = {}
    for group, movable in layout.problem.movable.items():
        deltas = layout.deltas[group]
        if not (nodes.isdisjoint(movable) and nodes.isdisjoint(deltas)):
            involved = sorted(deltas)[: 2 * _OF_EACH_SORT] if nodes & deltas.keys() else []
            scope[group] = dict.fromkeys(sorted({*nodes, *involved}))
    return scope
