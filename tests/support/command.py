"""Runs the installed `trimtab` command."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.forked import Forked

ROOT = Path(__file__).parents[2]
TRIMTAB = Path(sys.executable).with_name("trimtab")


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def logged(self, level):
        lines = map(json.loads, self.err.splitlines())
        return [line["event"] for line in lines if line["level"] == level]

    @property
    def error(self):
        (message,) = self.logged("error")
        return message

    @property
    def results(self):
        return [attempt["result"] for attempt in self.json["run"]["attempts"]]


def isolated_environment():
    # A test must never find the developer's own cluster.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
    # NumPy's idle threads would spin at every start.
    return inherited | {"KUBECONFIG": "/nonexistent", "OMP_NUM_THREADS": "1"}


def start(*arguments, env=None, forked=False):
    environment = isolated_environment() | (env or {})
    if forked:
        return Forked(list(map(str, arguments)), environment)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([TRIMTAB, *map(str, arguments)], env=environment, **pipes)


def finish(process, stdin=b""):
    try:
        out, err = process.communicate(stdin, timeout=180)
    finally:
        process.kill()
    print(err.decode())  # pytest shows it if the test fails.
    assert b"Traceback" not in err
    return Finished(process.returncode, out.decode(), err.decode())


def trimtab(*arguments, stdin=b"", env=None):
    """Much of the environment is read at import, so a run with one of its own is not forked."""
    return finish(start(*arguments, env=env, forked=env is None), stdin)
