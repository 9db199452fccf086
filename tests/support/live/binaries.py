"""Installs etcd, Kubernetes, Helm and Prometheus from conda-forge, once for each version."""

import asyncio
import fcntl
import os
from contextlib import contextmanager
from pathlib import Path

import rattler

KUBERNETES = os.environ.get("TRIMTAB_TEST_KUBERNETES", "1.34.3")
HELM = os.environ.get("TRIMTAB_TEST_HELM", "4")
PACKAGES = [
    "etcd",
    f"kubernetes-helm {HELM}.*",
    "prometheus",
    f"kubernetes-server =={KUBERNETES}",
    f"kubernetes-client =={KUBERNETES}",
]


def installed():
    return _programs(f"{KUBERNETES}-helm{HELM}", PACKAGES)


def helm_program(major):
    alone = [f"kubernetes-helm {major}.*"]
    return (installed() if major == HELM else _programs(f"helm{major}", alone)) / "helm"


def gitops_program(name):
    return _programs("gitops", ["argocd-cli 3.*", "flux 2.*"]) / name


@contextmanager
def cache_folder(name):
    """Meanwhile no other process installs anything."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trimtab-tests"
    (folder := cache / name).mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _programs(name, packages):
    with cache_folder(name) as prefix:
        done = prefix / "packages.txt"
        if not done.exists() or done.read_text() != str(packages):
            asyncio.run(_install(prefix, packages))
            done.write_text(str(packages))
    return prefix / "bin"


async def _install(prefix, packages):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)
