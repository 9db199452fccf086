"""When packing, the hostname default spreads over the nodes in use. Other goals may add to them."""

from dataclasses import replace

import numpy as np

from trimtab.planning.bounds import Occupancy, Rank
from trimtab.planning.deadline import Deadline
from trimtab.planning.problem import Problem
from trimtab.planning.search import Search


def nodes_to_open(problem: Problem, deadline: Deadline) -> set[str]:
    """The fewest empty nodes that the other goals need."""
    census, packing, defaults = problem.census, problem.occupancy, problem.hostname_defaults
    empty = census.open & ~census.in_use
    if not (packing and isinstance(packing.bound, Occupancy) and defaults and empty.any()):
        return set()
    ranks, place = list(problem.ranks), problem.rank_of[packing]
    if defaults[0] < place:  # It would keep many of the nodes in use from being emptied.
        bound = replace(packing.bound, prices=packing.bound.prices * empty, least=0)
        ranks[place] = Rank("", [replace(packing, bound=bound)])
    others = [rank for number, rank in enumerate(ranks) if number not in defaults]
    with deadline.share(0.5) as half:
        search = Search(problem.with_goals([("", others)]), half)
        search.descend()
        search.improve()
    return {
        census.nodes[n].name for n in np.flatnonzero(empty).tolist() if search.layout.arrivals[n]
    }
