"""Where a read-only command gets its cluster and its policy from."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import click

from trimtab.cli import options
from trimtab.cli.measuring import meter_of
from trimtab.kube.decode.kinds import collector_paused
from trimtab.kube.files.dumps import read_snapshot
from trimtab.kube.files.policies import read_policy
from trimtab.kube.files.policy_choice import Choice, choice_in, choose
from trimtab.kube.files.snapshot_format import SnapshotHeader
from trimtab.kube.use.settings import PrometheusSettings
from trimtab.logs import log
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import KIND, NamedPolicy
from trimtab.model.errors import ForbiddenError, InputError
from trimtab.planning.disruption.history import History

if TYPE_CHECKING:
    from trimtab.kube.client.api import Api

_NO_SIZING_RULES = (
    "the dump has no HorizontalPodAutoscalers: sizing as if the cluster had none. "
    "For all that bears on requests, add hpa, vpa and limitranges to what you kubectl get"
)


@dataclass(frozen=True)
class Source:
    files: tuple[str, ...]
    policy_file: str | None
    kubeconfig: str | None
    context: str | None
    policy_name: str | None = None
    prometheus: PrometheusSettings | None = None

    def __post_init__(self) -> None:
        if self.policy_file == "-" and "-" in self.files:
            raise InputError("only one of -f and --policy can read standard input")

    @property
    def login_flags(self) -> list[str]:
        return options.login_flags(self.kubeconfig, self.context)

    @property
    def cluster_flags(self) -> list[str]:
        """For another command about the same cluster. Standard input cannot be read again."""
        files = (word for each in self.files for word in ("-f", "FILE" if each == "-" else each))
        return [*files, *self.login_flags]

    @property
    def flags(self) -> list[str]:
        """With the same policy too."""
        file = "FILE" if self.policy_file == "-" else self.policy_file
        given = {"--policy": file, "--policy-name": self.policy_name}
        return [
            *self.cluster_flags,
            *(w for flag, value in given.items() if value for w in (flag, value)),
        ]

    @cached_property
    def api(self) -> "Api":
        return options.connect(self.kubeconfig, self.context)

    @cached_property
    def _snapshot(self) -> Snapshot:
        with collector_paused():
            snapshot = read_snapshot(self.files, time.time())
            gc.freeze()
        return snapshot

    @cached_property
    def choice(self) -> Choice:
        if self.policy_file is not None:
            return Choice(read_policy(self.policy_file, self.policy_name))
        if self.files:
            return choice_in(self._snapshot, self.policy_name)
        return self._choice_in_cluster()

    @property
    def policy(self) -> NamedPolicy:
        return self.choice.policy

    def policy_or_that_of(self, read_header: Callable[[], SnapshotHeader | None]) -> NamedPolicy:
        """For a cluster that does not exist yet: an installed policy counts only if it is named."""
        if self.policy_file is not None:
            return self.policy
        if self.policy_name is not None:
            return self._choice_in_cluster().policy
        header = read_header() if self.files else None
        return choose((), None, header.policy if header else None).policy

    def _choice_in_cluster(self) -> Choice:
        from trimtab.kube.live.policy_store import PolicyStore

        try:
            installed = PolicyStore(self.api).documents()
        except ForbiddenError as error:
            if self.policy_name is not None:
                raise
            log.warning(f"the plan disregards any installed policy: {error}")
            return Choice(origin="the default, because the installed ones may not be listed")
        if not installed and self.policy_name is None:
            return Choice(origin=f"the default, because no {KIND} is installed")
        return choose(installed, self.policy_name)

    def read(
        self, choice: Choice | None = None, for_sizing: bool = False
    ) -> tuple[Snapshot, History]:
        """Given a `choice`, it does not look for an installed policy."""
        choice, meter = choice or self.choice, meter_of(self.prometheus)
        if self.files:
            snapshot, history = self._snapshot, choice.history(self._snapshot)
            if for_sizing and snapshot.lacks_autoscalers and (meter or snapshot.use):
                log.warning(_NO_SIZING_RULES)
        else:
            from trimtab.cycle import Cycle, CycleRequest

            cycle = Cycle(self.api, meter=meter)
            snapshot, history = cycle.read(CycleRequest(choice.policy, choice.older_policies))
            snapshot = cycle.for_sizing(snapshot) if for_sizing else snapshot
        return replace(snapshot, use=meter.use_of(snapshot)) if meter else snapshot, history


dump_files = click.option(
    "-f",
    "--filename",
    "files",
    type=options.FILE,
    multiple=True,
    help="The input, in place of a live cluster: a file, a folder, or - for stdin.",
)


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes them on as `source`."""

    @dump_files
    @options.policy
    @options.cluster
    @wraps(command)
    def gathered(**flags: Any) -> None:
        command(source=Source(*(flags.pop(field.name, None) for field in fields(Source))), **flags)

    return gathered
