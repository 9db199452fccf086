"""Times whole `trimtab plan` processes, and prints the table in docs/performance.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from clusters import HOST, ZONE, Recipe, objects

ALL = 1_000_000
JOBS = {
    "lost-zone": (Recipe(500, 0.7, lost_zone=True), [ZONE], ALL),
    "crowded": (Recipe(100, 0.9, bunching=0.3), [HOST], ALL),
    "rules": (Recipe(500, 0.7, lost_zone=True, bunching=0.1, rules=True), [ZONE, HOST], ALL),
    "everyday": (Recipe(500, 0.7, lost_zone=True, bunching=0.1, rules=True), [ZONE, HOST], 50),
}


def measure(name, seed, folder):
    recipe, keys, limit = JOBS[name]
    dump, policy, plan = (folder / f"{name}.{part}.json" for part in ("dump", "policy", "plan"))
    dump.write_text(json.dumps({"kind": "List", "items": list(objects(recipe, seed))}))
    spec = {"goals": [{"spread": {"topologyKeys": keys}}], "limits": {"maxEvictions": limit}}
    head = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "RebalancePolicy"}
    policy.write_text(json.dumps(head | {"spec": spec}))
    command = [sys.executable, "-m", "trimtab", "plan", "-f", dump, "--policy", policy, "-ojson"]
    with plan.open("w") as output:
        started = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        seconds = time.monotonic() - started
    if status:
        sys.exit(f"{name} failed")
    result = json.loads(plan.read_text())
    return [
        *(f"{result[field]:,}" for field in ("nodes", "pods", "evictions", "lowerBound")),
        "{before:,} to {after:,}".format(**result["goals"][0]),
        "yes" if result["optimal"] else "no",
        f"{seconds:.1f}",
        f"{usage.ru_maxrss / 1024:.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=" ".join(JOBS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder to leave the dumps and plans in")
    options = parser.parse_args()
    print("| Job | Nodes | Pods | Evictions | Lower bound | Score | Proved | Seconds | MB |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.jobs:
            row = measure(name, options.seed, options.keep or Path(scratch))
            print("|", " | ".join([name, *row]), "|", flush=True)


if __name__ == "__main__":
    main()
