"""`trimtab history`."""

import math
import re
import time
from contextlib import suppress
from datetime import UTC, datetime

import click

from trimtab.analysis.evictions import Question
from trimtab.cli import options
from trimtab.cli.next_steps import after_history
from trimtab.cli.printing import print_as
from trimtab.logs import log
from trimtab.model.cluster.record import DAY
from trimtab.model.errors import InputError
from trimtab.model.units import seconds
from trimtab.report.evictions import history_document, history_text


def _moment(text: str) -> float:
    with suppress(ValueError):
        days = re.fullmatch("([0-9]{1,5})d", text)
        return time.time() - (int(days[1]) * DAY if days else seconds(text))
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise ValueError(f"{text!r:.60} is not like 90m, 7d or 2026-03-01T14:00:00Z")


@options.command_with_examples(
    "trimtab history --since 2h",
    "trimtab history deployment/orders -n shop",
    "trimtab history --node node-a --since 2026-03-01T14:00 --until 2026-03-01T15:00 -o json",
)
@click.argument("subject", metavar="[KIND/NAME]", required=False)
@options.namespace
@click.option("--node", metavar="NAME", help="Only moves from or to this node.")
@options.policy_name
@click.option("--since", type=_moment, metavar="TIME", help="So long ago, or a time in UTC.")
@click.option("--until", type=_moment, metavar="TIME", help="As --since.")
@click.option(
    "--stored-in", metavar="NAMESPACE", help="Where the history is. [default: by the Lease]"
)
@options.output
@options.lines
@options.cluster
def history(
    subject: str | None,
    namespace: str | None,
    node: str | None,
    policy_name: str | None,
    since: float | None,
    until: float | None,
    stored_in: str | None,
    output: str,
    lines: int | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Show what Trimtab has evicted in the last 30 days, and why."""
    from trimtab.kube.live.journal import read_history

    question = Question(namespace, node, policy_name, math.inf if until is None else until)
    if since is not None and since > question.until:
        raise InputError("--since is later than --until")
    question = question if subject is None else question.about(subject)
    api = options.connect(kubeconfig, context)
    found, bare = read_history(api, question.matches, since or 0, stored_in)
    if bare:
        log.warning(f"no history is stored in namespace {bare}; --stored-in names another")
    evictions = sorted(found, key=lambda each: -each.time)
    then = after_history(evictions, options.login_flags(kubeconfig, context))
    print_as(
        output,
        lambda: history_document(evictions),
        table=lambda: history_text(evictions, then, lines),
    )
