"""Prints an answer in the form that -o asks for."""

from collections.abc import Callable, Sequence

import click

from trimtab.kube.files.policy_choice import Choice
from trimtab.logs import log
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.results.plan import Plan
from trimtab.renamed import serve_old_names
from trimtab.report.data import Document, plan_document, policy_document, serialised
from trimtab.report.screen import LINES, Next
from trimtab.report.table import plan_table

PLAN_FORMS = ("table", "json", "yaml", "html")


def policy_notes(choice: Choice) -> list[str]:
    """For the end of a table, unless the command line names the policy."""
    return [f"Policy: {choice.origin}."] * bool(choice.origin)


def with_policy(document: Document, choice: Choice) -> Document:
    return document | ({"policy": policy_document(choice.policy)} if choice.origin else {})


def print_as(form: str, document: Callable[[], Document], **others: Callable[[], str]) -> None:
    """Only the form that is asked for is made."""
    click.echo(others[form]() if form in others else serialised(document(), form))


def print_plan(
    plan: Plan,
    snapshot: Snapshot,
    form: str,
    notes: Sequence[str] = (),
    then: Next | None = None,
    lines: int | None = LINES,
) -> None:
    def page() -> str:
        from trimtab.report.page import plan_page

        return plan_page(plan, snapshot)

    print_as(
        form,
        lambda: plan_document(plan),
        table=lambda: plan_table(plan, notes, then, lines),
        html=page,
    )


def log_next(then: Next) -> None:
    """For a command whose standard output is a file to keep."""
    log.info(f"next, to {then.purpose}: {'; '.join(then.commands)}")


serve_old_names(__name__)
