"""Checks that the installation runs, and what its policies say of themselves."""

from trimtab.doctor.facts import Facts
from trimtab.doctor.findings import EXAMPLES, Finding, Findings, Level, sentence
from trimtab.kube.files.stored_policies import StoredPolicy
from trimtab.kube.live.release_policy import ReleasePolicy
from trimtab.model.crd.policy import KIND, Policy
from trimtab.model.suggestions import some_of

# By a condition's type and status. Only the first that a policy has is reported.
_CONDITIONS = {
    ("Stalled", "True"): (Level.FAILURE, "Stalled", "is stalled"),
    ("Ready", "False"): (Level.WARNING, "CycleFailed", "failed in its last cycle"),
    ("Conflicted", "True"): (Level.WARNING, "Conflicted", "is in conflict"),
}


def running(facts: Facts) -> Findings:
    if not (own := facts.installation):
        facts.cron_jobs  # noqa: B018 (one that has made no Job yet would have gone unseen)
        yield Finding(Level.INFO, "NotInstalled", "Trimtab is not installed in the cluster.")
        return
    kubectl = f"kubectl -n {own.namespace}"
    if own.stopped:
        state = "scaled to 0" if own.kind == "Deployment" else "suspended"
        remedy = "Start it again; until then no policy is carried out."
        yield Finding(Level.WARNING, "Stopped", f"{own} is {state}.", remedy)
    elif own.kind == "Deployment" and not own.ready:
        logs = f"`{kubectl} logs deployment/{own.name}`"
        remedy = f"`{kubectl} describe pods -l app.kubernetes.io/name=trimtab` and {logs} say why."
        yield Finding(Level.FAILURE, "NotReady", f"{own} has no Ready pod.", remedy)
    else:
        state = "is Ready" if own.kind == "Deployment" else "is installed"
        yield Finding(Level.PASSED, "Installed", f"{own} {state}.")
    if len(active := [str(each) for each in facts.installations if not each.stopped]) > 1:
        message = f"Trimtab is installed more than once: {some_of(active, EXAMPLES)}."
        yield Finding(Level.WARNING, "InstalledTwice", message, "Uninstall all but one.")


def policies(facts: Facts) -> Findings:
    if facts.stored:
        troubles = [found for each in facts.stored if (found := _trouble(each))]
        modes = [f"{each.name} ({each.spec.mode})" for each in facts.installed_policies]
        message = f"No trouble is recorded for {some_of(modes, EXAMPLES)}."
        yield from troubles or [Finding(Level.PASSED, "Valid", message)]
    elif not facts.installation:
        yield Finding(Level.INFO, "NoPolicy", f"The cluster has no {KIND}.")
    elif facts.has_crd:
        message = f"The cluster has no {KIND}, so the installation does nothing."
        remedy = "Create one; `trimtab init` prints a first."
        yield Finding(Level.WARNING, "NoPolicy", message, remedy)
    else:
        remedy = "Apply manifests/crd.yaml, or set the chart's crds.enabled."
        yield Finding(Level.FAILURE, "NoCRD", f"The CRD of {KIND} is not installed.", remedy)


def release(facts: Facts) -> Findings:
    if not ((own := facts.installation) and (source := own.flag("policy-from"))):
        return
    values = ReleasePolicy(facts.api, source, own.namespace)
    for each in (p for p in facts.installed_policies if p.spec.mode == "Apply"):
        if not each.spec.suspend and (why := values.bars_evictions(each.name)):
            message = f"Policy {each.name} says Apply, but evicts nothing: {why}."
            remedy = "Set it in the chart's values. The pod's log says if it cannot apply them."
            yield Finding(Level.WARNING, "BarredByValues", message, remedy)


def _trouble(policy: StoredPolicy) -> Finding | None:
    if not isinstance(policy.spec, Policy):
        message = sentence(f"policy {policy.name} is invalid: {policy.spec}")
        return Finding(Level.FAILURE, "InvalidPolicy", message, f"Edit rbp/{policy.name}.")
    conditions = policy.status.conditions
    current = (c for c in conditions if c.observed_generation == policy.generation)
    said = {(each.type, str(each.status)): each.message for each in current}
    for key, (level, reason, state) in _CONDITIONS.items():
        if key in said:
            message = sentence(f"policy {policy.name} {state}: {said[key]}")
            remedy = f"Mend that; `kubectl describe rbp {policy.name}` has its Events."
            if any((each.type, each.reason) == (key[0], "OlderPolicy") for each in conditions):
                remedy = "If that is as you meant it, do nothing. Otherwise keep the scopes apart."
            return Finding(level, reason, message, remedy)
    return None
