"""Meta's Rebalancer on the benchmark clusters, with the best settings found for each job.

It needs `rebalancer` 1.0.4 and Python 3.12 or later. The measures at the end need neither.
"""

import math
import time
from collections import Counter

CEILING_PERCENT = 60
MAX_PODS = 250
RESOURCES = ("cpu", "memory", "pods")
# Version 1.0.4 takes its enums as numbers.
ABSOLUTE = 1
AT_MOST, AT_LEAST = 1, 2
# Samples can miss the last few gaps, so a scan of every node follows when they find nothing.
SCAN = {"singleGreedyMoveTypeSpec": {}}


def solve(job, cluster, seconds):
    """The moves that the peer finds. The time to state the problem counts against the limit."""
    from rebalancer import ProblemSolver

    deadline = time.monotonic() + seconds
    solver = ProblemSolver(service_name="trimtab", service_scope="benchmark")
    solver.set_log_level("ERR")
    homes = _describe(solver, cluster)
    kind, search = {"spread": _spread, "balance": _balance, "pack": _pack}[job](solver, cluster)
    solver.add_solver({kind: search | {"solveTime": max(1, int(deadline - time.monotonic()))}})
    found = solver.solve()["assignment"]
    return [{"pod": pod, "to": found[pod]} for pod, home in homes.items() if found[pod] != home]


def _describe(solver, cluster):
    """States the pods, the nodes and the hard rules, and returns each pod's node."""
    owners = {pod: each for each in cluster.workloads for pod in _pods(each)}
    seats = (seat.name for each in cluster.workloads for seat in each.seats)
    homes = dict(zip(owners, seats, strict=True))
    residents = {node.name: [] for node in cluster.nodes}
    for pod, home in homes.items():
        residents[home].append(pod)
    solver.set_object_name("pod")
    solver.set_container_name("node")
    solver.set_assignment(residents)
    solver.add_scope("zone", {node.name: node.zone for node in cluster.nodes})
    for name in RESOURCES:
        solver.add_object_dimension(name, {pod: _need(each, name) for pod, each in owners.items()})
        solver.add_container_dimension(name, {n.name: _room(n, name) for n in cluster.nodes})
        solver.add_constraint({"capacitySpec": {"name": name, "scope": "node", "dimension": name}})
    singles = [pod for pod, each in owners.items() if each.replicas == 1]
    solver.add_constraint({"avoidMovingSpec": {"name": "singles", "objects": singles}})
    return homes


# No job has a goal for fewest moves: it cost more time and saved less than the order of search.


def _spread(solver, cluster):
    zones = Counter({node.zone: 0 for node in cluster.nodes})
    zones.update(seat.zone for each in cluster.workloads for seat in each.seats)
    solver.add_partition("workload", {each.name: _pods(each) for each in cluster.workloads})
    for position, (bound, rounded) in enumerate([(AT_MOST, math.ceil), (AT_LEAST, math.floor)]):
        shares = {each.name: rounded(each.replicas / len(zones)) for each in cluster.workloads}
        spec = {"name": rounded.__name__, "scope": "zone", "partitionName": "workload"}
        spec |= {"bound": bound, "limit": {"type": ABSOLUTE, "groupLimits": shares}}
        solver.add_goal({"groupCountSpec": spec}, tuple_pos=position)
    # Surplus pods go first, and to the emptiest zone if they can. One stage moves 3% more pods.
    surplus = [_sample(4, scopeItems=[min(zones, key=zones.get)]), _sample(6)]
    # No SCAN here: it finds nothing more and takes several times as long.
    stages = [
        {"name": "surplus", "begin": 0, "end": 1, "solverSpec": {"moveTypeList": surplus}},
        {"name": "rest", "begin": 0, "end": 2, "solverSpec": {"moveTypeList": [_sample(6)]}},
    ]
    return "localSearchStageSolverSpec", {"stageSpecs": stages}


def _balance(solver, cluster):
    limit = {"type": ABSOLUTE, "scopeItemLimits": {n.name: _ceiling(n) for n in cluster.nodes}}
    spec = {"name": "ceiling", "scope": "node", "dimension": "cpu", "limit": limit}
    solver.add_goal({"capacitySpec": spec})
    return _largest_first(_sample(10))


def _pack(solver, cluster):
    # Told how many nodes can be freed at most, it stops shuffling pods when it gets there.
    step = math.gcd(*(each.cpu for each in cluster.workloads))
    usable = max(node.cpu for node in cluster.nodes) // step * step
    spare = len(cluster.nodes) - math.ceil(_used(cluster, "cpu").total() / usable)
    # By pods, not CPU, so that the nodes it empties are those that take the fewest moves.
    spec = {"name": "pack", "scope": "node", "dimension": "pods", "maxFreeLimit": spare}
    solver.add_goal({"minimizeContainersSpec": spec})
    # One move changes this goal by too little for the default tolerance to notice.
    solver.set_precision({"absolute": 1e-15, "relative": 1e-15})
    # It cannot tell that it is done, so a second without progress ends the search.
    return _largest_first(_sample(15), allowedPlateauTime=1)


def _largest_first(sample, **more):
    search = {"moveTypeList": [sample, SCAN], "objectOrderingDimension": "cpu"}
    return "localSearchSolverSpec", search | more


def _sample(size, **only):
    """Tries a pod on a few random nodes, which is about ten times faster than on all of them."""
    zones = {"moveToScopeItems": {"defaultScopeItems": {"scopeName": "zone", **only}}}
    spec = {"stratifiedSampleSize": {"defaultSampleSize": size}, "destinationsToExplore": zones}
    return {"singleRandomStratifiedMoveTypeSpec": spec}


def distance(job, cluster):
    """Moves still needed (spread), millicores over the ceilings (balance) or nodes used (pack)."""
    if job == "spread":
        zones = len({node.zone for node in cluster.nodes})
        return sum(_surplus(each, zones) for each in cluster.workloads)
    used = _used(cluster, "cpu")
    over = sum(max(0, used[node.name] - _ceiling(node)) for node in cluster.nodes)
    return {"balance": over, "pack": len(used)}[job]


def is_valid(cluster):
    used = {name: _used(cluster, name) for name in RESOURCES}
    return all(used[name][n.name] <= _room(n, name) for name in RESOURCES for n in cluster.nodes)


def _surplus(workload, zones):
    """The fullest zones keep the replicas that do not divide evenly."""
    share, extra = divmod(workload.replicas, zones)
    counts = sorted(Counter(seat.zone for seat in workload.seats).values(), reverse=True)
    return sum(max(0, count - share - (rank < extra)) for rank, count in enumerate(counts))


def _used(cluster, resource):
    used = Counter()
    for workload in cluster.workloads:
        for seat in workload.seats:
            used[seat.name] += _need(workload, resource)
    return used


def _pods(workload):
    return [f"default/{workload.name}-{index}" for index in range(len(workload.seats))]


def _need(workload, resource):
    return 1 if resource == "pods" else getattr(workload, resource)


def _room(node, resource):
    return MAX_PODS if resource == "pods" else getattr(node, resource)


def _ceiling(node):
    return node.cpu * CEILING_PERCENT // 100
