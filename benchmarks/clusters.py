"""Seeded cluster dumps of a few kinds and any size."""

import random
from collections import Counter
from dataclasses import dataclass

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
SINCE = "2026-01-01T00:00:00Z"
READY = [{"type": "Ready", "status": "True", "lastTransitionTime": SINCE}]


@dataclass(frozen=True)
class Recipe:
    nodes: int
    fill: float
    """The share of CPU requested on the nodes that have pods."""
    lost_zone: bool = False
    """Whether zone c is back and still empty."""
    bunching: float = 0
    """The odds that a replica starts beside the one before it."""
    rules: bool = False
    """Whether workloads have spread constraints, anti-affinity and budgets."""


def objects(recipe, seed):
    dice = random.Random(seed)
    zones = {f"node-{index:04}": "abc"[index % 3] for index in range(recipe.nodes)}
    usable = [name for name, zone in zones.items() if not (recipe.lost_zone and zone == "c")]
    workloads = list(_workloads(dice, pods=30 * recipe.nodes))
    shapes = {name: dice.choice([1, 2, 2, 3]) for name in zones}
    demand = sum(replicas * cpu for _, replicas, cpu in workloads)
    unit = demand / recipe.fill / sum(shapes[name] for name in usable)
    free = Counter({name: round(unit * shape) for name, shape in shapes.items()})
    for name, zone in zones.items():
        room = {"cpu": f"{free[name]}m", "memory": f"{6 * free[name]}Mi", "pods": "250"}
        status = {"allocatable": room, "conditions": READY}
        yield _object("v1", "Node", name, {"labels": {HOST: name, ZONE: zone}}, status=status)
    yield _object("v1", "Namespace", "default", {})
    for name, replicas, cpu in sorted(workloads, key=lambda workload: -workload[2]):
        spec = _pod_spec(dice, name, replicas, cpu, recipe.rules)
        seats = []
        while len(seats) < replicas:
            seat = seats[-1] if seats and dice.random() < recipe.bunching else dice.choice(usable)
            if free[seat] >= cpu and not ("affinity" in spec and seat in seats):
                free[seat] -= cpu
                seats.append(seat)
        yield from _workload(name, spec, seats, budget=recipe.rules and dice.random() < 0.5)


def _workloads(dice, pods):
    """Most have a few replicas, and a few have hundreds."""
    while pods > 0:
        replicas = min(200, 1 + int(dice.lognormvariate(1.2, 1.3)))
        yield f"app{pods}", replicas, dice.choice([50, 100, 200, 250, 500, 500, 1000, 2000])
        pods -= replicas


def _pod_spec(dice, name, replicas, cpu, rules):
    requests = {"cpu": f"{cpu}m", "memory": f"{cpu * dice.choice([1, 2, 4])}Mi"}
    env = [{"name": f"OPTION_{index}", "value": "x" * 30} for index in range(20)]
    spec = {"containers": [{"name": "main", "env": env, "resources": {"requests": requests}}]}
    own, kind = {"labelSelector": {"matchLabels": {"app": name}}}, dice.random()
    if rules and kind < 0.33:
        when = dice.choice(["DoNotSchedule", "ScheduleAnyway"])
        rule = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": when}
        spec["topologySpreadConstraints"] = [own | rule]
    elif rules and kind < 0.43 and replicas < 10:
        terms = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOST}]}
        spec["affinity"] = {"podAntiAffinity": terms}
    return spec


def _workload(name, spec, seats, budget):
    labels = {"labels": {"app": name}}
    selector = {"selector": {"matchLabels": {"app": name}}}
    wanted = {"replicas": len(seats), "template": {"metadata": labels, "spec": spec}, **selector}
    yield _object("apps/v1", "ReplicaSet", name, {"uid": name}, spec=wanted)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name}
    metadata = labels | {"ownerReferences": [owner | {"controller": True}]}
    status = {"phase": "Running", "startTime": SINCE, "conditions": READY}
    for index, seat in enumerate(seats):
        placed = spec | {"nodeName": seat}
        yield _object("v1", "Pod", f"{name}-{index}", metadata, spec=placed, status=status)
    if budget:
        status = {"disruptionsAllowed": max(1, len(seats) // 4)}
        yield _object("policy/v1", "PodDisruptionBudget", name, {}, spec=selector, status=status)


def _object(version, kind, name, metadata, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}, **fields}
