"""`trimtab explain`."""

import time
from dataclasses import replace
from itertools import islice

import click

from trimtab.analysis.evictions import Question
from trimtab.analysis.explain import Explainer
from trimtab.analysis.lookup import find
from trimtab.cli import options
from trimtab.cli.measuring import with_prometheus
from trimtab.cli.next_steps import after_explanation
from trimtab.cli.printing import policy_notes, print_as, with_policy
from trimtab.cli.source import Source, with_source
from trimtab.execution.logged_planning import plan_with_logs
from trimtab.kube.files.policy_choice import Choice, SeveralPoliciesError, governing
from trimtab.logs import log
from trimtab.model.cluster.objects import Node, Pod
from trimtab.model.cluster.record import DAY
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.cluster.workload import Workload
from trimtab.model.errors import InputError, TrimtabError
from trimtab.model.results.eviction import Eviction
from trimtab.report.explanation import explanation_document, explanation_text
from trimtab.report.screen import command

_MOST_RECENT = 5


def _kinds(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    kinds = "pod/", "node/", "deployment/", "statefulset/"
    return [each for each in kinds if each.startswith(begun)]


@options.command_with_examples(
    "trimtab explain deployment/orders -n shop",
    "trimtab explain node/node-a -f dump.json --policy policy.yaml",
)
@click.argument("subject", metavar="KIND/NAME", shell_complete=_kinds)
@options.namespace
@with_prometheus
@with_source
@options.output
@options.lines
def explain(
    subject: str, namespace: str | None, source: Source, output: str, lines: int | None
) -> None:
    """Say why pods move or stay, or what keeps a node in use."""
    try:
        choice, name = source.choice, source.policy_name
    except SeveralPoliciesError as several:
        choice = _governing(several, subject, namespace, source)
        name = choice.policy.name
    policy, (snapshot, history) = choice.policy.spec, source.read(choice)
    found = _find(subject, namespace, snapshot, source)
    plan = plan_with_logs(snapshot, policy, history, policy.execution.may_nominate)
    answer = Explainer(plan, snapshot, policy, history).explain(found)
    if not source.files:
        about = snapshot.title_of(found) if isinstance(found, Pod) else answer.subject
        answer = replace(answer, recent=_recent_moves(about, source))
    notes = policy_notes(choice)
    then = after_explanation(answer, replace(source, policy_name=name))
    print_as(
        output,
        lambda: with_policy(explanation_document(answer), choice),
        table=lambda: explanation_text(answer, notes, then, lines),
    )


def _find(
    subject: str, namespace: str | None, snapshot: Snapshot, source: Source
) -> Pod | Node | Workload:
    try:
        return find(subject, snapshot, namespace)
    except InputError as error:
        if source.files or not str(error).startswith("there is no pod "):
            raise
        past = command("history", subject, *source.login_flags)
        raise InputError(f"{error} (if it was evicted, this says why: {past})") from None


def _governing(
    several: SeveralPoliciesError, subject: str, namespace: str | None, source: Source
) -> Choice:
    """One policy governs a workload, but a node's pods may each have another."""
    if not several.choices:
        raise several
    snapshot, _ = source.read(several.choices[0])
    if isinstance(found := _find(subject, namespace, snapshot, source), Node):
        raise several
    return governing(several.choices, [found] if isinstance(found, Pod) else found.pods, snapshot)


def _recent_moves(subject: str, source: Source) -> list[Eviction] | None:
    from trimtab.kube.live.journal import read_history

    try:
        wanted = Question().about(subject).matches
        found, _ = read_history(source.api, wanted, time.time() - 7 * DAY)
        return sorted(islice(found, _MOST_RECENT), key=lambda each: -each.time)
    except TrimtabError as error:
        log.warning(f"recent moves are left out: {error}")
        return None
