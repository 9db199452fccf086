"""Which policy a plan goes by, when it is given none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trimtab.kube.decode.kinds import EVENTS, RULES
from trimtab.kube.files.documents import Json
from trimtab.kube.files.policies import named_policy
from trimtab.kube.files.snapshot_format import Item
from trimtab.kube.files.stored_policies import StoredPolicy, older_policies_of, stored_policies
from trimtab.logs import log
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import MakeRoomSettings, QuotaSettings
from trimtab.model.crd.policy import KIND, NamedPolicy, Policy
from trimtab.model.errors import InputError
from trimtab.planning.disruption.history import History
from trimtab.planning.disruption.scope import ScopeTest

DEFAULT = NamedPolicy("default", Policy())


@dataclass(frozen=True)
class Choice:
    policy: NamedPolicy = DEFAULT
    origin: str = ""
    """For people. Empty where the command line says it all."""
    older_policies: Sequence[NamedPolicy] = ()

    def history(self, snapshot: Snapshot) -> History:
        """For a snapshot from files, which must hold every kind that the policy needs."""
        spec = self.policy.spec
        needed = [EVENTS.name] * bool(spec.goal(MakeRoomSettings))
        if quota := spec.goal(QuotaSettings):
            gangs = ["PodGroup"] * any(pod.gang for pod in snapshot.pods)
            needed += [EVENTS.name, *quota.kinds, *gangs]
        if RULES.name in snapshot.unreadable and spec.rules.enabled:
            log.warning(f"the plan disregards {RULES.name}s, which the snapshot lacks")
        for kind in snapshot.unreadable:
            if kind in needed:
                raise InputError(
                    f"the policy needs {kind}s, which could not be read for the snapshot"
                )
        return History.of(snapshot.record, self.policy.name, snapshot.now, self.older_policies)


class SeveralPoliciesError(InputError):
    def __init__(self, message: str, choices: Sequence[Choice] = ()) -> None:
        super().__init__(message)
        self.choices = choices
        """The valid ones, the oldest first."""


def governing(choices: Sequence[Choice], pods: Sequence[Pod], snapshot: Snapshot) -> Choice:
    """The oldest that selects one of the pods, and of those first the ones that may evict."""

    def precedence(choice: Choice) -> tuple[bool, bool]:
        scope = ScopeTest(choice.policy.spec.scope, snapshot)
        return all(any(scope.exclusions(pod)) for pod in pods), choice.policy.spec.mode != "Apply"

    return min(choices, key=precedence)


def choice_in(snapshot: Snapshot, name: str | None) -> Choice:
    if KIND in snapshot.unreadable and not snapshot.own_policy:
        log.warning("the snapshot lacks the installed policies, which could not be listed")
    return choose(snapshot.installed_policies, name, snapshot.own_policy)


def choose(documents: Iterable[Json], name: str | None, own_policy: Item | None = None) -> Choice:
    """By the name, or else a snapshot's own, or else the only one that is installed."""
    installed = stored_policies(documents)
    if own_policy:
        own = named_policy(own_policy, "the snapshot's policy")
        if any((each.name, each.spec) == (own.name, own.spec) for each in installed):
            name = name or own.name  # It was picked by name for the snapshot.
        elif name is None or (name == own.name and not installed):
            return Choice(own, f"{own.name}, from the snapshot")
    if name is None and not installed:
        return Choice()
    names = ", ".join(sorted(each.name for each in installed))
    if name is None and len(installed) > 1:
        raise SeveralPoliciesError(
            f"{len(installed)} policies are installed ({names}); pick one with --policy-name NAME",
            [_choice_of(each, installed) for each in installed if isinstance(each.spec, Policy)],
        )
    stored = next((each for each in installed if name in (None, each.name)), None)
    if stored is None:
        others = f"there {'are' if len(installed) > 1 else 'is'} {names or 'none'}"
        raise InputError(f"no {KIND} {name!r:.260} is installed; {others}")
    return _choice_of(stored, installed)


def _choice_of(stored: StoredPolicy, installed: Sequence[StoredPolicy]) -> Choice:
    if not isinstance(spec := stored.spec, Policy):
        raise InputError(f"the installed {KIND} {stored.name}: {spec}. Fix it, or pass --policy")
    origin = f"the installed {KIND} {stored.name} (mode {spec.mode}{', suspended' * spec.suspend})"
    if older_policies := older_policies_of(stored.name, installed):
        origin += f"; older policies come first: {', '.join(each.name for each in older_policies)}"
    return Choice(NamedPolicy(stored.name, spec), origin, older_policies)
