"""What to type after each command, with the flags that lead to the same cluster."""

from collections.abc import Sequence
from dataclasses import replace

from trimtab.cli.source import Source
from trimtab.cli.typed import measuring_flags, same_command, typed
from trimtab.kube.files.policy_choice import DEFAULT
from trimtab.model.crd.policy import NamedPolicy
from trimtab.model.results.advice import Advice
from trimtab.model.results.drain import Cause, Drain
from trimtab.model.results.eviction import Eviction
from trimtab.model.results.explanation import Explanation
from trimtab.model.results.outcome import Ending, Outcome
from trimtab.model.results.plan import Plan
from trimtab.report.screen import Next, command

STEERED = "--steer-address", "HOST:PORT"
_WHICH_ADDRESS = " (HOST:PORT is where the API server can reach this machine)"


def after_plan(plan: Plan, source: Source) -> Next:
    if plan.what_if and plan.what_if.unplaced:
        return Next(
            "see whether more nodes would help", [same_command("--add-nodes", "NODE=COUNT")]
        )
    if plan.what_if or (plan.has_work and source.files):
        page = same_command("-o", "html", to="plan.html")
        return Next("get this as a page for a change request", [page])
    if not plan.has_work:
        advise = command("advise", *source.flags, *measuring_flags())
        return Next("see what would let a plan gain more", [advise])
    flags = *source.login_flags, *measuring_flags(), *STEERED * plan.steered
    run = command("run", "--plan", "plan.json", *flags)
    save = command(*(word for word in typed() if word != "--check"), "-o", "json", to="plan.json")
    return Next("carry it out" + _WHICH_ADDRESS * plan.steered, [save, run])


def after_advice(advice: Advice, source: Source) -> Next:
    flags = [*source.flags, *measuring_flags()]
    if not advice.options and (advice.untried or not advice.today):
        return Next("try more", [command("advise", *flags, "--time-limit", "5m")])
    if not advice.options:
        return Next("see today's plan", [command("plan", *flags)])
    if source.choice.policy is DEFAULT and not source.policy_file:
        first = command("init", *source.cluster_flags, to="policy.yaml")
        plan = command("plan", *flags, "--policy", "policy.yaml")
        return Next("start a policy with the low-risk changes, and see its plan", [first, plan])
    return Next("see the plan once you have made an option's changes", [command("plan", *flags)])


def after_explanation(answer: Explanation, source: Source) -> Next:
    emptying, flags = answer.emptying, [*source.flags, *measuring_flags()]
    if not all(each.met for each in answer.findings) or (emptying and emptying.evictions is None):
        return Next("see what would let more pods move", [command("advise", *flags)])
    return Next("see the whole plan", [command("plan", *flags)])


def after_history(evictions: Sequence[Eviction], login: Sequence[str]) -> Next:
    if latest := next((each for each in evictions if "/Pod/" not in each.workload), None):
        again = command("explain", latest.workload, *login)
        return Next("see whether the latest workload would move again", [again])
    return Next("see what would be moved now", [command("plan", *login)])


def after_run(outcome: Outcome, policy: NamedPolicy, source: Source, is_saved: bool) -> Next:
    login = source.login_flags
    if outcome.ending is Ending.FAILED:
        return Next("look for the cause", [command("doctor", *login)])
    if is_saved and outcome.ending is not Ending.COMPLETED:
        return Next("plan again", [command("plan", *source.flags)])
    if outcome.evictions:
        return Next("look up what was evicted", [command("history", "--since", "1h", *login)])
    if not (source.policy_file or is_saved):
        source = replace(source, policy_name=policy.name)
    if outcome.ending is Ending.REPORTED and outcome.plan.has_work:
        if policy.spec.mode != "Apply":
            return Next(f"evict, set mode: Apply in policy {policy.name} and run", [same_command()])
        return Next("evict, once the policy allows it", [same_command()])
    return Next("see what would let a plan gain more", [command("advise", *source.flags)])


def after_dry_run(drain: Drain, source: Source) -> Next:
    if drain.can_finish:
        words = [word for word in typed() if word != "--dry-run"]
        if source.files:
            return Next("get this as a page", [same_command("-o", "html", to="drain.html")])
        is_steered = any(word.startswith("--steer-") for word in words)
        return Next(
            "drain them" + _WHICH_ADDRESS * (not is_steered),
            [command(*words, *STEERED * (not is_steered))],
        )
    if drain.left_as(Cause.NO_PLACE):
        how = "with steering" if drain.needs_steering else "once there is more room"
        return Next(f"try again {how}", [same_command(*STEERED * drain.needs_steering)])
    return Next("try it without the pods in the way", [same_command("--leave")])
