"""The skewed cluster of the demo and of the manual's examples."""

import os
from datetime import UTC, datetime, timedelta

from support.command import ROOT, TRIMTAB, isolated_environment
from support.live.control_plane import free_port
from support.manifests import App, node

_SCRATCH = {
    "pod": {"volumes": [{"name": "tmp", "emptyDir": {}}]},
    "container": {"volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}]},
}


def skew(stage):
    """As after a scale-up: the new nodes, in the zones that had none, are empty."""
    old = [node(f"old-{n}", "a", cpu=4, labels={"pool": "old"}) for n in (1, 2, 3, 4)]
    new = [node(f"new-{zone}", zone, cpu=4, labels={"pool": "new"}) for zone in "bc"]
    apps = [
        App("orders", {"old-1": 3}, namespace="shop"),
        App("payment", {"old-1": 3}, namespace="shop", budget={"maxUnavailable": 1}),
        App("admin", {"old-2": 1}, namespace="shop"),
        App("render", {"old-3": 1}, namespace="shop", **_SCRATCH),
        App("mailer", {"old-4": 1}, namespace="shop"),
    ]
    stage.set_up(old, new, apps)
    # Young pods are protected.
    yesterday = f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"
    for pod in stage.pods():
        stage.set_status(pod, startTime=yesterday)


def shell_environment(plane, folder):
    """Prepares `folder` as the working directory of a shell that knows only this cluster."""
    for name in ("examples", "manifests"):
        (folder / name).symlink_to(ROOT / name)
    (programs := folder / ".bin").mkdir()
    (programs / "kubectl").symlink_to(plane.programs / "kubectl")
    return isolated_environment() | {
        "PATH": os.pathsep.join(map(str, (TRIMTAB.parent, programs, os.environ["PATH"]))),
        "KUBECONFIG": str(plane.kubeconfig("admin")),
        "KUBECACHEDIR": str(folder / ".cache"),
        "ADDRESS": f"127.0.0.1:{free_port()}",
    }
