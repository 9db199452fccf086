"""What the table, the document and the status say of moves that were not made."""

from dataclasses import replace

import msgspec
import pytest

from support.fake.cluster import DENIED
from support.fake.run import FakeRun
from support.manifests import App, zones
from trimtab.model.crd.status import Status
from trimtab.model.results.outcome import Ending, Outcome, Skipped
from trimtab.report.data import outcome_document
from trimtab.report.outcome import account, outcome_table
from trimtab.report.status import StatusWriter


def cluster(apps):
    return FakeRun(zones("ab", cpu=64), *(App(f"app{n}", {"a": 2}) for n in range(apps)))


@pytest.fixture(scope="module")
def one_of_three():
    run = cluster(3)
    for app in ("app0", "app1"):
        run.cluster.answer("dry_evict", DENIED, app)
    return run.execute()


def test_the_table_groups_equal_reasons(one_of_three):
    table = outcome_table(one_of_three)
    (row,) = table.split("Not made\n")[1].split("\n\n")[0].splitlines()[1:]

    assert row.split()[0] == "2" and row.endswith("denied by admission")
    assert "Completed: 1 eviction of 3 planned, 1 landed as planned" in table


def test_the_account_says_why_no_more_was_done(one_of_three):
    assert account(one_of_three).endswith(". 2 not made: denied by admission")


def test_the_document_lists_each_skipped_move(one_of_three):
    run = outcome_document(one_of_three)["run"]

    assert run["planned"] == 3
    assert [(s["wave"], s["to"], s["whyNot"], s["needless"]) for s in run["skipped"]] == [
        (1, "b", "denied by admission", False)
    ] * 2


def test_the_status_counts_skipped_moves_by_reason(one_of_three):
    (writer := StatusWriter(Status(), 1)).ran(one_of_three, 0, 1)
    run = msgspec.to_builtins(writer.status.last_run)

    assert (run["planned"], run["skipped"], run["fellShort"]) == (3, 2, True)
    assert list(run["skipReasons"]) == [
        {"message": "denied by admission", "moves": 2, "needless": False}
    ]


def test_many_reasons_are_cut_short_and_the_needless_go_first():
    plan = cluster(8).plan()
    skipped = tuple(Skipped(move, f"cause {n}", n < 3) for n, move in enumerate(plan.moves))
    outcome = Outcome(plan, Ending.STOPPED, skipped=skipped)
    (writer := StatusWriter(Status(), 1)).ran(outcome, 0, 1)

    short = outcome_table(outcome, lines=11)
    assert "cause 3" in short
    assert "no longer needed" not in short
    assert [each.needless for each in writer.status.last_run.skip_reasons] == [False] * 5
    assert "no longer needed: cause 0" in outcome_table(replace(outcome, skipped=skipped[:1]))


def test_a_status_without_the_counts_still_opens():
    times = dict.fromkeys(("startTime", "endTime"), "2026-01-01T00:00:00Z")
    counts = {"evictions": 1, "landedAsPlanned": 1, "results": []}
    run = times | counts | {"ending": "Completed", "message": "", "steering": "None"}

    assert msgspec.convert({"lastRun": run}, Status).last_run.planned is None
