"""Policies for the benchmarks, and the measuring of one whole process."""

import json
import subprocess
import sys
import time

from clusters import ZONE

TRIMTAB = [sys.executable, "-m", "trimtab"]
NO_LIMIT = 1_000_000
BY_ZONE = [{"spread": {"topologyKeys": [ZONE]}}]
ALL_GOALS = [
    {"repair": {}},
    {"spread": {}},
    {"survive": {}},
    {"pack": {"maxUtilization": {"cpu": 90, "memory": 90}}},
]
# A child's peak memory starts from its parent's, so a small process stands between them.
_METER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
print(usage.ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(bool(status))
"""


def policy(goals, limit, **more):
    head = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "RebalancePolicy"}
    spec = {"goals": goals, "limits": {"maxEvictions": limit}, **more}
    return head | {"metadata": {"name": "default"}, "spec": spec}


def timed(arguments, output):
    """The JSON that the command prints, its seconds, and its peak megabytes."""
    peak = output.with_suffix(".peak")
    with output.open("w") as file:
        started = time.monotonic()
        command = [sys.executable, "-S", "-c", _METER, peak, *TRIMTAB, *arguments, "-ojson"]
        subprocess.run(command, stdout=file, check=True)
        seconds = time.monotonic() - started
    return json.loads(output.read_text()), seconds, int(peak.read_text()) / 1024
