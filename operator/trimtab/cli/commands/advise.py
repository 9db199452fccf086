"""`trimtab advise`."""

from trimtab.analysis.advice.adviser import advice_for
from trimtab.cli import advising, options
from trimtab.cli.measuring import with_prometheus
from trimtab.cli.next_steps import after_advice
from trimtab.cli.printing import PLAN_FORMS, policy_notes, print_as, with_policy
from trimtab.cli.source import Source, with_source
from trimtab.planning.problem.deadline import Deadline
from trimtab.report.advice import advice_document, advice_overview, advice_text, options_table
from trimtab.report.page import tables_page


@options.command_with_examples(
    "trimtab advise", "trimtab advise -f dump.json --policy policy.yaml --all"
)
@with_prometheus
@with_source
@options.output_in(*PLAN_FORMS)
@advising.time_limit
@options.lines
def advise(source: Source, output: str, time_limit: float, lines: int | None) -> None:
    """Rank the changes that would let a plan gain more."""
    policy, (snapshot, history) = (
        source.policy.spec,
        source.read(for_sizing=bool(source.prometheus or source.files)),
    )
    advice = advice_for(snapshot, policy, history, Deadline(time_limit), advising.signs_of_life())
    flags, notes = source.login_flags, policy_notes(source.choice)
    then = after_advice(advice, source)

    def page() -> str:
        text, table = advice_text(advice, flags, True, notes), options_table(advice, flags)
        return tables_page(advice_overview(advice), [table], text, snapshot.now)

    print_as(
        output,
        lambda: with_policy(advice_document(advice, flags), source.choice),
        table=lambda: advice_text(advice, flags, lines is None, notes, then),
        html=page,
    )
