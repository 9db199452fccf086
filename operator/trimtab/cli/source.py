"""Where a read-only command gets its cluster and its policy from."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from typing import Any

import click

from trimtab.cli import options
from trimtab.kube.dumps import read_snapshot
from trimtab.kube.kinds import collector_paused
from trimtab.kube.policies import read_policy
from trimtab.model.errors import InputError
from trimtab.model.policy import NamedPolicy, Policy
from trimtab.model.snapshot import Snapshot
from trimtab.planning.history import History


@dataclass(frozen=True)
class Source:
    files: tuple[str, ...]
    policy_file: str | None
    kubeconfig: str | None
    context: str | None

    @cached_property
    def policy(self) -> NamedPolicy:
        if self.policy_file is None:
            return NamedPolicy("default", Policy())
        if self.policy_file == "-" and "-" in self.files:
            raise InputError("only one of -f and --policy can read standard input")
        return read_policy(self.policy_file)

    def read(self) -> tuple[Snapshot, History]:
        policy = self.policy
        if not self.files:
            from trimtab.cycle import Assignment, Cycle

            return Cycle(options.connect(self.kubeconfig, self.context)).read(Assignment(policy))
        with collector_paused():
            snapshot = read_snapshot(self.files, time.time())
            gc.freeze()
        return snapshot, History()


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes them on as `source`."""

    @click.option(
        "-f",
        "--filename",
        "files",
        type=options.FILE,
        multiple=True,
        help="Output of kubectl get -o yaml|json: a file, a folder, or - for stdin. Repeatable. "
        "[default: the live cluster]",
    )
    @click.option(
        "--policy",
        "policy_file",
        type=options.FILE,
        help="A RebalancePolicy. [default: repair, spread]",
    )
    @options.cluster
    @wraps(command)
    def gathered(**flags: Any) -> None:
        command(source=Source(*(flags.pop(field.name) for field in fields(Source))), **flags)

    return gathered
