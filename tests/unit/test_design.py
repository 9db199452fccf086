import itertools
import random
from collections import Counter

import pytest

from trimtab.model.names import MIN_SURVIVORS
from trimtab.model.objects import Node, OwnerRef, Pod
from trimtab.model.policy import Policy
from trimtab.model.rules import Rules
from trimtab.model.snapshot import Snapshot
from trimtab.planning.design import Demand, design

SHOP = {
    "frontend": (4, 2, 1500),
    "cart": (4, 2, 1300),
    "email": (4, 2, 500),
    "ad": (3, 1, 200),
    "payment": (4, 2, 200),
    "currency": (1, 0, 200),
    "shipping": (6, 3, 100),
    "recommendation": (2, 1, 2000),
}


def designed(cpus, workloads):
    objects = [Node(f"n{i}", {}, {}, {"cpu": c * 1000, "pods": 110}) for i, c in enumerate(cpus)]
    demands = []
    for name, (replicas, least, cpu) in workloads.items():
        owner, key = OwnerRef("Deployment", name, name), f"shop/Deployment/{name}"
        for uid in (f"{name}-{i}" for i in range(replicas)):
            objects.append(
                Pod("shop", uid, uid, {}, {MIN_SURVIVORS: str(least)}, owner, {"cpu": cpu}, Rules())
            )
        demands += dict.fromkeys([Demand(key), Demand(key, least)])
    return design(Snapshot.of(objects, 0), demands, Policy())


def test_the_shop_fits_and_outlasts_any_one_node():
    cpus, used = [7, 5, 6, 5], Counter()
    seats = designed(cpus, SHOP).seats

    for name, (replicas, least, cpu) in SHOP.items():
        counts = Counter(seats[f"{name}-{i}"] for i in range(replicas))
        assert replicas - max(counts.values()) >= least
        used.update({node: count * cpu for node, count in counts.items()})
    assert all(used[f"n{i}"] <= c * 1000 for i, c in enumerate(cpus))


def test_a_conflict_names_only_the_demand_at_fault():
    found = designed([8, 1], {"big": (2, 1, 2000), "small": (2, 1, 100)})

    assert found.conflict == [Demand("shop/Deployment/big", 1)]


def possible(cpus, workloads, demands):
    def choices(name):
        replicas, key = workloads[name][0], f"shop/Deployment/{name}"
        least = max((d.survivors for d in demands if d.workload == key), default=0)
        for counts in itertools.product(range(replicas + 1), repeat=len(cpus)):
            total = sum(counts)
            if replicas * (Demand(key) in demands) <= total <= replicas:
                yield from [[n * workloads[name][2] for n in counts]] * (
                    total - max(counts) >= least
                )

    return any(
        all(sum(loads) <= size * 1000 for size, *loads in zip(cpus, *rows, strict=True))
        for rows in itertools.product(*map(choices, workloads))
    )


@pytest.mark.parametrize("seed", range(40))
def test_layouts_and_conflicts_agree_with_brute_force(seed):
    pick = random.Random(seed).randint
    cpus = [pick(1, 6) for _ in range(3)]
    workloads = {name: (n := pick(1, 3), pick(0, n - 1), 500 * pick(1, 4)) for name in "abc"}

    found = designed(cpus, workloads)

    if conflict := set(found.conflict):
        assert not possible(cpus, workloads, conflict)
        assert all(possible(cpus, workloads, conflict - {each}) for each in conflict)
        return
    used = Counter()
    for name, (replicas, least, cpu) in workloads.items():
        counts = Counter(found.seats[f"{name}-{i}"] for i in range(replicas))
        assert replicas - max(counts.values()) >= least
        used.update({node: count * cpu for node, count in counts.items()})
    assert all(used[f"n{i}"] <= size * 1000 for i, size in enumerate(cpus))
