"""The PodDisruptionBudgets and RebalanceRules that keep pods in place, each by its name."""

from collections.abc import Iterator

from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Plan
from trimtab.model.results.refusal import Reason, Refusal
from trimtab.planning.constraints.types import by_key
from trimtab.report.data import Document

_OF_BUDGETS = (Reason.BUDGET, Reason.SEVERAL_BUDGETS)


def holders_document(plan: Plan, snapshot: Snapshot) -> list[Document]:
    """Those that hold the most pods come first."""
    refusals = [each for each in plan.refusals if each.reason in (*_OF_BUDGETS, Reason.RULE)]
    pods = {pod.key: pod for pod in (*snapshot.pods, *snapshot.finished)} if refusals else {}
    held = by_key(
        (key, each) for each in refusals for key in _holders(each, pods[each.pod], snapshot)
    )
    return [
        {
            "key": key,
            "pods": list(dict.fromkeys(each.pod for each in own)),
            "reasons": list(dict.fromkeys(each.message for each in own)),
        }
        for key, own in sorted(held.items(), key=lambda each: (-len(each[1]), each[0]))
    ]


def _holders(refusal: Refusal, pod: Pod, snapshot: Snapshot) -> Iterator[str]:
    """Of those that select the pod, the ones that the refusal names."""
    is_rule, words = refusal.reason is Reason.RULE, refusal.message.replace(",", " ").split()
    kind = "RebalanceRule" if is_rule else "PodDisruptionBudget"
    selecting = snapshot.rules_for(pod) if is_rule else snapshot.budgets_for(pod)
    names = [each.name for each in selecting]
    named = [n for n in names if n in words or f"{pod.namespace}/{n}" in words]
    return (f"{pod.namespace}/{kind}/{name}" for name in named or names)
