"""What `trimtab plan -f` does, for Python programs. Import these names from `trimtab`."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec

from trimtab.analysis.advice.gains import Baseline
from trimtab.analysis.what_if.impact import try_out
from trimtab.execution.logged_planning import plan_with_logs
from trimtab.kube.files.dumps import read_snapshot
from trimtab.kube.files.policies import named_policy, read_policy
from trimtab.kube.files.policy_choice import Choice, choice_in
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.goals import PackSettings
from trimtab.model.crd.policy import NamedPolicy, Policy
from trimtab.model.errors import InputError
from trimtab.model.results.plan import Plan
from trimtab.model.results.what_if import WhatIf
from trimtab.planning.disruption.history import History
from trimtab.report.data import plan_document, policy_document

StrPath = str | os.PathLike[str]


def load_snapshot(paths: StrPath | Iterable[StrPath], *more: StrPath) -> Snapshot:
    """Read a cluster from dumps, folders of them, or a file from `trimtab snapshot`."""
    given: list[object] = [paths, *more]
    if isinstance(paths, Iterable) and not isinstance(paths, str | bytes | os.PathLike):
        given = [*paths, *more]
    if not given:
        raise InputError("load_snapshot needs at least one path")
    return read_snapshot(list(map(_file_name, given)), time.time())


def load_policy(path: StrPath) -> NamedPolicy:
    """Read the one RebalancePolicy in a YAML or JSON file."""
    return read_policy(_file_name(path))


def plan(
    snapshot: Snapshot,
    policy: NamedPolicy | Policy | None = None,
    *,
    policy_name: str | None = None,
) -> Plan:
    """Plan the evictions. With no policy, use the snapshot's, the installed one, or the default."""
    if not isinstance(snapshot, Snapshot):
        raise _wrong_type("a Snapshot from load_snapshot", snapshot)
    if not isinstance(policy_name, str | None):
        raise _wrong_type("a policy's name", policy_name)
    if policy is not None and policy_name is not None:
        raise InputError("give policy or policy_name, not both")
    choice = choice_in(snapshot, policy_name) if policy is None else Choice(_validated(policy))
    return plan_under(choice.policy, snapshot, choice.history(snapshot))[0]


def to_dict(plan: Plan) -> dict[str, Any]:
    """Return what `trimtab plan -o json` prints, as `json.loads` would read it."""
    if not isinstance(plan, Plan):
        raise _wrong_type("a Plan", plan)
    return msgspec.json.decode(msgspec.json.encode(plan_document(plan)), type=dict[str, Any])


def plan_under(
    policy: NamedPolicy, snapshot: Snapshot, history: History, what_if: WhatIf | None = None
) -> tuple[Plan, Snapshot]:
    """For `plan` and the commands: the plan, and the cluster that it starts from."""
    if what_if and what_if.right_size:
        return _right_sized(policy, snapshot, history, what_if)
    spec = policy.spec
    snapshot, impact = try_out(what_if, snapshot, spec) if what_if else (snapshot, None)
    made = plan_with_logs(snapshot, spec, history, spec.execution.may_nominate)
    priced = (pack := spec.goal(PackSettings)) and pack.prices and made.moves
    saving = Baseline(snapshot, spec, made).summary.gain.money if priced else None
    return replace(made, policy=policy, what_if=impact, saving=saving), snapshot


def _right_sized(
    policy: NamedPolicy, snapshot: Snapshot, history: History, what_if: WhatIf
) -> tuple[Plan, Snapshot]:
    """Plans twice, to tell the gain of right-sizing from that of packing."""
    from trimtab.analysis.advice.right_sizing import packing_fully, savings

    spec, notes = packing_fully(policy.spec, snapshot)
    policy, (resized, impact) = NamedPolicy(policy.name, spec), try_out(what_if, snapshot, spec)
    today, snapshot = plan_under(policy, snapshot, history, replace(what_if, right_size=False))
    made, _ = plan_under(policy, resized, history)
    saved = savings(snapshot, spec, today, resized, made)
    impact = replace(impact, changes=[*impact.changes, *notes], savings=saved)
    return replace(made, what_if=impact, use=resized.use), resized


def _file_name(path: Any) -> str:
    try:
        encoded = os.fsencode(path)
    except (TypeError, ValueError):
        encoded = b""
    if not encoded or b"\0" in encoded:
        raise InputError(f"expected a path, not {path!r:.60}")
    # A library leaves its host's standard input alone.
    return "./-" if encoded == b"-" else os.fsdecode(encoded)


def _validated(policy: NamedPolicy | Policy) -> NamedPolicy:
    """A constructor checks no types or ranges, so it is read back as if from a file."""
    named = NamedPolicy("default", policy) if isinstance(policy, Policy) else policy
    if not (isinstance(named, NamedPolicy) and isinstance(named.spec, Policy)):
        raise _wrong_type("a Policy, or a NamedPolicy from load_policy", policy)
    try:
        return named_policy(policy_document(named), "the policy")
    except (TypeError, ValueError) as error:
        raise InputError(f"the policy: {error}") from None


def _wrong_type(wanted: str, given: object) -> InputError:
    return InputError(f"expected {wanted}, not {type(given).__name__}")
