"""`make demo` and `make sandbox`, each with a control plane of its own."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support.command import ROOT
from support.live.control_plane import eventually


@pytest.fixture
def make(tmp_path):
    started = []

    def make(target):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        env = os.environ | {"TMPDIR": str(tmp_path), "KUBECONFIG": "/nonexistent"}
        # -o: the tests' own environment is installed, and must not change under them.
        command = ["make", "-o", "bytecode", target]
        started.append(
            subprocess.Popen(command, cwd=ROOT, env=env, text=True, start_new_session=True, **pipes)
        )
        return started[-1]

    yield make
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def running_under(folder):
    """Whatever the demo starts inherits its TMPDIR."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={folder}\0".encode() in (process / "environ").read_bytes():
                found.append((process / "comm").read_text().strip())
    return found


def test_the_demo_mends_the_cluster_and_leaves_nothing(make, tmp_path):
    demo = make("demo")

    shown, _ = demo.communicate("", timeout=300)

    assert demo.returncode == 0, shown
    before, after = shown.split("4 landed as planned (steering: Nominate)")
    assert "new-b  zone b  -" in before
    assert "new-b  zone b  orders payment" in after
    assert (running_under(tmp_path), list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_demo_that_is_interrupted_leaves_nothing(make, tmp_path, ending):
    demo = make("demo")
    eventually(lambda: "kube-apiserver" in running_under(tmp_path), "the API server")

    # Ctrl-C reaches the whole group, and `kill` only make.
    (os.killpg if ending is signal.SIGINT else os.kill)(demo.pid, ending)
    shown, _ = demo.communicate(timeout=60)

    assert "Traceback" not in shown
    assert (running_under(tmp_path), list(tmp_path.iterdir())) == ([], [])


@pytest.mark.slow
def test_the_sandbox_reaches_its_own_cluster_and_ends_its_background_jobs(make, tmp_path):
    shown, _ = make("sandbox").communicate("sleep 600 &\ntrimtab plan\n", timeout=300)

    assert "Plan: 4 evictions" in shown
    assert (running_under(tmp_path), list(tmp_path.iterdir())) == ([], [])
