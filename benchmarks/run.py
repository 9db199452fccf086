"""Measures whole `trimtab` processes, and prints the tables of docs/reference/performance.md."""

import argparse
import copy
import json
import sys
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import peer
from awkward import Complementary, Teams
from clusters import HOST, Cluster, Recipe
from measuring import ALL_GOALS, BY_ZONE, NO_LIMIT, policy, timed
from trimtab.cli import logs
from trimtab.kube.decode.kinds import collector_paused
from trimtab.kube.files.dumps import read_snapshot
from trimtab.kube.files.policies import parse_policy
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.pipeline import make_plan
from trimtab.planning.problem.deadline import Deadline
from trimtab.planning.problem.definition import Problem
from trimtab.planning.search.driver import Search

EXAMPLES = Path(__file__).parents[1] / "examples"
PEER_SECONDS = 60
REPEATS = 3
REALISTIC = Recipe(5000, 0.55, bunching=0.05, realistic=True)
PLAIN = {
    "spread": (Recipe(5000, 0.7, lost_zone=True, mixed=False), BY_ZONE),
    "balance": (
        Recipe(5000, 0.8, lost_zone=True, mixed=False),
        [{"balance": {"maxUtilization": {"cpu": 60}}}],
    ),
    "pack": (Recipe(5000, 0.45, mixed=False, singles=False), [{"pack": {}}]),
}


def table(header, rows):
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def plan(cluster, goals, limit, folder):
    dump, rules = folder / "dump.json", folder / "policy.json"
    dump.write_text(json.dumps({"kind": "List", "items": list(cluster.objects())}))
    rules.write_text(json.dumps(policy(goals, limit)))
    return timed(["plan", "-f", dump, "--policy", rules], folder / "plan.json")


def row(name, result, seconds, megabytes):
    counts = (f"{result[field]:,}" for field in ("nodes", "pods", "evictions", "lowerBound"))
    scores = ("{before:,} to {after:,} ({bound:,})".format(**goal) for goal in result["goals"])
    proved = "yes" if result["optimal"] else "no"
    return [name, *counts, "; ".join(scores), proved, f"{seconds:.1f}", f"{megabytes:.0f}"]


def plan_rows(folder, seed):
    example = ["plan", "-f", EXAMPLES / "scale-up.yaml", "--policy", EXAMPLES / "policy.yaml"]
    yield row("example", *timed(example, folder / "plan.json"))
    crowded = Cluster(Recipe(100, 0.9, bunching=0.3), seed)
    yield row("crowded", *plan(crowded, [{"spread": {"topologyKeys": [HOST]}}], NO_LIMIT, folder))
    for nodes in (90, 900):
        yield row("odd sizes", *plan(Complementary(nodes, seed), [{"pack": {}}], NO_LIMIT, folder))
    for nodes in (480, 4800):
        yield row("teams", *plan(Teams(nodes, seed), BY_ZONE, NO_LIMIT, folder))
    for name, (recipe, goals) in PLAIN.items():
        for nodes in (500, 5000):
            cluster = Cluster(replace(recipe, nodes=nodes), seed)
            yield row(name, *plan(cluster, goals, NO_LIMIT, folder))
    for nodes in (500, 5000):
        cluster = Cluster(replace(REALISTIC, nodes=nodes), seed)
        yield row("everyday", *plan(cluster, ALL_GOALS, 50, folder))
        yield row("realistic", *(measured := plan(cluster, ALL_GOALS, NO_LIMIT, folder)))
        cluster.carry_out(measured[0]["moves"])
        yield row("settled", *plan(cluster, ALL_GOALS, NO_LIMIT, folder))


def clocked(function, *arguments):
    started = time.monotonic()
    return function(*arguments), time.monotonic() - started


def assign(snapshot, spec):
    """What the peer does: state the problem, and find a node for each pod."""
    search = Search(Problem.of(snapshot, spec, History()), Deadline(PEER_SECONDS))
    search.descend()
    search.improve()


def from_memory(function, folder, spec):
    """Each time on a new snapshot, so that nothing is known from the time before."""
    with collector_paused():
        snapshots = (
            read_snapshot([str(folder / "dump.json")], time.time()) for _ in range(REPEATS)
        )
        return min(clocked(function, snapshot, spec)[1] for snapshot in snapshots)


def peer_rows(folder, seed):
    for name, (recipe, goals) in PLAIN.items():
        cluster = Cluster(replace(recipe, nodes=500), seed)
        result, seconds, _ = plan(cluster, goals, NO_LIMIT, folder)
        spec = parse_policy(policy(goals, NO_LIMIT))
        ours = [from_memory(each, folder, spec) for each in (assign, make_plan)]
        solves = [clocked(peer.solve, name, cluster, PEER_SECONDS) for _ in range(REPEATS)]
        theirs, solving = min(solves, key=lambda each: each[1])
        for solver, moves, taken in (
            ("Trimtab", result["moves"], [f"{each:.2f}" for each in (*ours, seconds)]),
            ("Rebalancer", theirs, [f"{solving:.2f}", "", ""]),
        ):
            (after := copy.deepcopy(cluster)).carry_out(moves)
            distance = f"{peer.distance(name, cluster):,} to {peer.distance(name, after):,}"
            valid = "yes" if peer.is_valid(after) else "no"
            yield [name, solver, f"{len(moves):,}", distance, valid, *taken]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["plans", "peer", "use", "live", "drain", "history"]
    parser.add_argument("parts", nargs="*", default=parts, help=" ".join(parts))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logs.configure()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "plans" in options.parts:
            header = "Job,Nodes,Pods,Evictions,At least,Scores (bound),Proved,Seconds,MB"
            table(header.split(","), plan_rows(folder, options.seed))
        if "peer" in options.parts and not find_spec("rebalancer"):
            print("No peer: with Python 3.12 or newer, pip install '.[peer]'", file=sys.stderr)
        elif "peer" in options.parts:
            header = "Job,Solver,Moves,Distance,Valid,Solving (s),Whole plan (s),Whole process (s)"
            table(header.split(","), peer_rows(folder, options.seed))
        if "use" in options.parts:
            import measured

            table(["Use", "Measured"], measured.rows(folder, 1000, options.seed))
        if "live" in options.parts:
            import live

            table(["Live", "Measured"], live.rows(folder, 1000, options.seed))
        if "drain" in options.parts:
            import drains

            table(drains.HEADER.split(","), drains.rows(folder, options.seed))
        if "history" in options.parts:
            import history

            table(["History", "Measured"], history.rows(folder, options.seed))


if __name__ == "__main__":
    main()
