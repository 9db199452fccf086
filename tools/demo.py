"""Starts a local control plane and skews it. Then shows Trimtab mend it, or opens a shell on it."""

import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from support.live import shop
from support.live.control_plane import ControlPlane
from support.live.kubelets import Kubelets
from support.live.stage import Stage, is_ready

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_BASHRC = """PS1='sandbox$ '
unset HISTFILE
trap 'kill -9 $(jobs -p) 2>/dev/null' EXIT
"""
_STEPS = (
    ("What would Trimtab do? Planning only reads.", "trimtab plan"),
    ("Save that plan, as you would for a review.", "trimtab plan -o json > plan.json"),
    ("Carry it out.", 'trimtab run --plan plan.json --steer-address "$ADDRESS"'),
    ("What was evicted, and why?", "trimtab history"),
    ("Is anything left to do?", "trimtab plan"),
)


def _end(number, frame):
    """A second signal must not cut the clean-up short."""
    for each in _ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


@contextmanager
def _skewed_cluster():
    with ExitStack() as stack:
        stack.callback(click.echo, "\nThe cluster is stopped, and its files are deleted.")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trimtab-demo-")))
        click.echo("Starting etcd and Kubernetes on 127.0.0.1. The first time downloads them.")
        plane = ControlPlane(folder)
        stack.callback(plane.stop)
        plane.start()
        kubelets = Kubelets(plane)
        stack.callback(kubelets.stop)
        stage = Stage(plane, kubelets, folder)
        shop.skew(stage)
        kubelets.startup_seconds = 2  # Slow enough to watch.
        (home := folder / "home").mkdir()
        yield stage, {"cwd": home, "env": shop.shell_environment(plane, home)}


def _show_layout(stage, title):
    click.secho(f"\n{title}", bold=True)
    pods = [pod for pod in stage.pods() if is_ready(pod)]
    for meta in (node["metadata"] for node in stage.items("/api/v1/nodes")):
        here = (p for p in pods if p["spec"]["nodeName"] == meta["name"])
        apps = " ".join(sorted(pod["metadata"]["labels"]["app"] for pod in here))
        zone = meta["labels"]["topology.kubernetes.io/zone"]
        click.echo(f"  {meta['name']}  zone {zone}  {apps or '-'}")


def _run(command, **where):
    """With `exec`, no shell stands between, so the command itself ends when the demo does."""
    return subprocess.run(f"exec {command}", shell=True, **where).returncode


@click.command(help=__doc__)
@click.option("--shell", is_flag=True, help="Open a shell on the skewed cluster.")
def demo(shell):
    for number in _ENDING_SIGNALS:
        signal.signal(number, _end)
    with _skewed_cluster() as (stage, where):
        _show_layout(stage, "Two zones have been added, and Kubernetes leaves their nodes idle.")
        if shell:
            click.echo("\nIn this shell, kubectl and trimtab reach that cluster. `exit` stops it.")
            # The user's own start-up file might point KUBECONFIG at a real cluster.
            (where["cwd"] / ".bashrc").write_text(_BASHRC)
            _run("bash --rcfile .bashrc -i", **where)
            return
        for question, command in _STEPS:
            click.secho(f"\n{question}\n$ {command}", bold=True)
            click.pause("Press a key to run it.")
            if status := _run(command, **where):
                sys.exit(status)
        _show_layout(stage, "Each replica of orders and payment now has a zone of its own.")
        click.echo("\nNext, to try it yourself with docs/tutorial.md: make sandbox")


if __name__ == "__main__":
    demo()
