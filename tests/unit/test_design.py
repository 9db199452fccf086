from collections import Counter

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
