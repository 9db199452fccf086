"""Where a read-only command gets its cluster and its policy from."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, wraps
from typing import Any

import click

from trimtab.cli import options
from trimtab.kube.captures import Cover
from trimtab.kube.dumps import Dump
from trimtab.kube.kinds import EVENTS, collector_paused
from trimtab.kube.policies import named_policy, read_policy
from trimtab.model.errors import InputError
from trimtab.model.goals import MakeRoomSettings, QuotaSettings
from trimtab.model.policy import NamedPolicy, Policy
from trimtab.model.record import Record
from trimtab.model.snapshot import Snapshot
from trimtab.planning.history import History


@dataclass(frozen=True)
class Source:
    files: tuple[str, ...]
    policy_file: str | None
    kubeconfig: str | None
    context: str | None

    @cached_property
    def _dump(self) -> Dump:
        with collector_paused():
            dump = Dump(self.files)
            gc.freeze()
        return dump

    @cached_property
    def policy(self) -> NamedPolicy:
        return self.policy_or_that_of(lambda: self._dump.cover)

    def policy_or_that_of(self, read_cover: Callable[[], Cover | None]) -> NamedPolicy:
        if self.policy_file == "-" and "-" in self.files:
            raise InputError("only one of -f and --policy can read standard input")
        if self.policy_file is not None:
            return read_policy(self.policy_file)
        if self.files and (cover := read_cover()) and cover.policy:
            return named_policy(cover.policy, "the snapshot's policy")
        return NamedPolicy("default", Policy())

    def read(self) -> tuple[Snapshot, History]:
        policy = self.policy
        if not self.files:
            from trimtab.cycle import Assignment, Cycle

            return Cycle(options.connect(self.kubeconfig, self.context)).read(Assignment(policy))
        snapshot, cover = self._dump.snapshot(time.time()), self._dump.cover
        if not cover:
            return snapshot, History()
        needed = [EVENTS.name] * bool(policy.spec.goal(MakeRoomSettings))
        if quota := policy.spec.goal(QuotaSettings):
            needed += [
                EVENTS.name,
                *quota.kinds,
                *["PodGroup"] * any(p.gang for p in snapshot.pods),
            ]
        if lacking := [kind for kind in cover.unreadable if kind in needed]:
            raise InputError(
                f"the policy needs {lacking[0]}s, which could not be read for the snapshot"
            )
        return snapshot, History.of(cover.record or Record(), policy.name, snapshot.now, ())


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
        help="A RebalancePolicy. [default: that of a snapshot, or repair and spread]",
    )
    @options.cluster
    @wraps(command)
    def gathered(**flags: Any) -> None:
        command(source=Source(*(flags.pop(field.name) for field in fields(Source))), **flags)

    return gathered
