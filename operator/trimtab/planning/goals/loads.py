"""What `balance` and `pack` share: a window on each node's requests."""

import numpy as np

from trimtab.model.objects import Pod
from trimtab.planning.bounds import UNLIMITED, Load, Numbers
from trimtab.planning.census import Census, Role

# A penalty of 1 is a thousandth of an average node.
_UNITS_PER_NODE = 1000


def load_of(census: Census, resource: str) -> Load:
    """With a window that anything fits in."""

    def amount(pod: Pod) -> int:
        return 1 if resource == "pods" else pod.requests.get(resource, 0)

    groups = [
        group
        for group in census.groups
        if amount(group.replacement)
        and not group.sample.terminating
        and group.role is not Role.FAILED
    ]
    sizes, nodes = census.allocatable(resource), len(census.nodes)
    mean_size = sum(sizes.tolist()) // max(1, int(np.count_nonzero(sizes)))
    return Load(
        resource,
        weights={group.index: amount(group.sample) for group in groups},
        arriving={group.index: amount(group.replacement) for group in groups},
        at_least=np.zeros(nodes, np.int64),
        at_most=np.full(nodes, UNLIMITED),
        unit=max(1, mean_size // _UNITS_PER_NODE),
    )


def share_of(sizes: Numbers, parts: int, whole: int = 100) -> Numbers:
    """Rounded down, and in Python's integers: bytes times parts would overflow."""
    return np.array([size * parts // whole for size in sizes.tolist()], dtype=np.int64)
