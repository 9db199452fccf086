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
from trimtab.logs import log
from trimtab.model.cluster.objects import Pod
from trimtab.model.cluster.record import DAY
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
    policy, (snapshot, history) = source.policy.spec, source.read()
    try:
        found = find(subject, snapshot, namespace)
    except InputError as error:
        if source.files or not str(error).startswith("there is no pod "):
            raise
        past = command("history", subject, *source.login_flags)
        raise InputError(f"{error} (if it was evicted, this says why: {past})") from None
    plan = plan_with_logs(snapshot, policy, history, policy.execution.may_nominate)
    answer = Explainer(plan, snapshot, policy, history).explain(found)
    if not source.files:
        about = snapshot.title_of(found) if isinstance(found, Pod) else answer.subject
        answer = replace(answer, recent=_recent_moves(about, source))
    notes, then = (
        policy_notes(source.choice),
        after_explanation(answer, source),
    )
    print_as(
        output,
        lambda: with_policy(explanation_document(answer), source.choice),
        table=lambda: explanation_text(answer, notes, then, lines),
    )


def _recent_moves(subject: str, source: Source) -> list[Eviction] | None:
    from trimtab.kube.live.journal import read_history

    try:
        wanted = Question().about(subject).matches
        found, _ = read_history(source.api, wanted, time.time() - 7 * DAY)
        return sorted(islice(found, _MOST_RECENT), key=lambda each: -each.time)
    except TrimtabError as error:
        log.warning(f"recent moves are left out: {error}")
        return None
