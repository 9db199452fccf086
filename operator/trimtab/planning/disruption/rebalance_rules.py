"""What a team's RebalanceRules change for one of its pods."""

from collections.abc import Iterator
from typing import get_args

from msgspec.structs import replace

from trimtab.model.cluster.objects import Pod, RebalanceRule
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import Policy, Protect, Surge
from trimtab.model.results.refusal import Grounds, Reason
from trimtab.model.units import seconds
from trimtab.planning.disruption.losses import guarded_volumes

_EXTENT = get_args(Surge).index


def surge_mode(pod: Pod, snapshot: Snapshot, policy: Policy) -> str:
    """Of several rules, the most cautious counts."""
    wanted = [rule.spec.surge for rule in snapshot.rules_for(pod) if rule.spec.surge]
    if not (wanted and "Surge" in policy.rules.consent):
        wanted.append(policy.execution.surge)
    return min(wanted, key=_EXTENT)


def with_consent(protect: Protect, pod: Pod, snapshot: Snapshot, policy: Policy) -> Protect:
    if not (pod.ruled_by and "DisposableVolumes" in policy.rules.consent):
        return protect
    named = (v for rule in snapshot.rules_for(pod) for v in rule.spec.protect.disposable_volumes)
    return replace(protect, disposable_volumes=(*protect.disposable_volumes, *named))


def ignored_fields(rule: RebalanceRule, policy: Policy) -> list[str]:
    """Those that ask for more than the policy allows."""
    spec, consent = rule.spec, policy.rules.consent
    more_surge = spec.surge and _EXTENT(spec.surge) > _EXTENT(policy.execution.surge)
    volumes = spec.protect.disposable_volumes and "DisposableVolumes" not in consent
    surge = more_surge and "Surge" not in consent
    return ["surge"] * bool(surge) + ["protect.disposableVolumes"] * bool(volumes)


def rule_grounds(pod: Pod, snapshot: Snapshot, surging: bool) -> Grounds:
    for rule in snapshot.rules_for(pod):
        for text in _objections(rule, pod, snapshot, surging):
            yield Reason.RULE, f"{rule} {text}"


def _objections(rule: RebalanceRule, pod: Pod, snapshot: Snapshot, surging: bool) -> Iterator[str]:
    spec = rule.spec
    if rule.problem:
        yield f"is invalid: {rule.problem}"
    if spec.suspend:
        yield "has suspend: true"
    if spec.windows and not any(window.contains(snapshot.now) for window in spec.windows):
        yield "has no window open"
    if (age := spec.protect.min_pod_age) and snapshot.now - pod.started < seconds(age):
        yield f"protects pods younger than {age}"
    for kind in spec.protect.also:
        if _is_of_kind(kind, rule, pod, snapshot, surging):
            yield f"lists {kind} in protect.also"


def _is_of_kind(
    kind: str, rule: RebalanceRule, pod: Pod, snapshot: Snapshot, surging: bool
) -> bool:
    runs = bool(pod.node) and not (pod.finished or pod.is_placeholder)
    match kind:
        case Reason.LOCAL_STORAGE:  # What this very rule calls disposable is no loss to it.
            own = Protect(disposable_volumes=rule.spec.protect.disposable_volumes)
            return bool(guarded_volumes(pod, snapshot, own))
        case Reason.SINGLE_REPLICA:
            workload = snapshot.workload_of(pod)
            return runs and not surging and (workload is None or workload.single)
        case Reason.JOB:
            return pod.is_task
        case Reason.GANG:
            return pod.in_gang
        case Reason.PERSISTENT_VOLUME:
            return bool(pod.claims)
    return runs and not snapshot.budgets_for(pod)
