"""A first policy, as YAML with comments."""

from collections.abc import Iterator
from textwrap import wrap

from trimtab.model.crd.policy import API_VERSION, KIND, Policy
from trimtab.model.results.advice import FirstPolicy, Kind
from trimtab.report.advice import data_warning, todays_plan_text
from trimtab.report.policy_text import flow, merge_patch
from trimtab.report.text import counted, sections

_WIDTH = 100
_GOALS = {
    "repair": "Move pods off nodes that would not take them today.",
    "spread": "Even replicas out: by their own constraints, then over topologyKeys.",
    "survive": "Keep a replica of each workload when any one node fails.",
    "pack": "Empty whole nodes, which an autoscaler can then remove.",
}


def _comment(text: str, indent: str = "") -> list[str]:
    return wrap(text, _WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def first_policy_text(first: FirstPolicy) -> str:
    return sections(_lines(first))


def _lines(first: FirstPolicy) -> Iterator[str]:
    advice, policy = first.advice, first.advice.policy
    if today := advice.today:
        yield from _comment(f"Today its plan {todays_plan_text(today, advice)}.")
        if today.data_lost:
            yield from _comment(f"{data_warning(today.data_lost)} Someone marked it as disposable.")
    if first.nodes_at_last > max(0, today.gain.nodes if today else 0):
        nodes = counted(first.nodes_at_last, "node")
        yield f"# With no limit on evictions or on a pod's age, it would free {nodes} or more."
    if not first.finished:
        yield "# Time ran out before all changes were tried. A longer --time-limit may find more."
    yield f"apiVersion: {API_VERSION}"
    yield f"kind: {KIND}"
    yield "metadata:"
    yield "  name: default"
    yield "spec:"
    yield f"  mode: {policy.mode} # Apply lets Trimtab evict."
    yield "  goals: # Ranked: a later one never costs an earlier one anything."
    for name, settings in (goal.named for goal in policy.goals):
        yield from _comment(_GOALS[name], "    ")
        yield f"    - {name}: {flow(merge_patch(settings))}"
    for section, fields in merge_patch(policy, Policy(goals=policy.goals)).items():
        yield f"  {section}:"
        for change in first.made:
            if change.kind is not Kind.GOAL and change.subject.startswith(f"{section}."):
                yield from _comment(f"{change.summary}. {change.caution}", "    ")
        yield from (f"    {name}: {flow(value)}" for name, value in fields.items())
    yield "  limits:"
    yield f"    maxEvictions: {policy.limits.max_evictions} # In one run. The next one goes on."
    yield "# See the plan with: trimtab plan --policy FILE"
