"""A checkup as text and as a document."""

from trimtab.doctor.checkup import Checkup
from trimtab.doctor.findings import Level, sentence
from trimtab.report.data import Document
from trimtab.report.screen import LINES, Next, Table, screen
from trimtab.report.text import counted


def conclusion(checkup: Checkup) -> str:
    failures, warnings, unchecked = map(
        checkup.count, (Level.FAILURE, Level.WARNING, Level.UNCHECKED)
    )
    found = [counted(failures, "failure")] * bool(failures)
    found += [counted(warnings, "warning")] * bool(warnings)
    if found:
        verdict = f"Found {' and '.join(found)}."
    else:
        verdict = "Found nothing to mend." if unchecked or checkup.unfinished else "All is well."
    if unchecked:
        return f"{verdict} {counted(unchecked, 'check')} could not be made."
    return f"{verdict} {sentence(checkup.unfinished)}" if checkup.unfinished else verdict


def checkup_text(checkup: Checkup, then: Next | None = None, lines: int | None = LINES) -> str:
    rows = []
    for check, each in checkup.findings:
        rows.append((str(each.level), check, each.message))
        rows += [("", "", f"-> {each.remedy}")] * bool(each.remedy)
    return screen([conclusion(checkup)], [Table("", (), rows)], (), then, lines)


def checkup_document(checkup: Checkup) -> Document:
    return {
        "conclusion": conclusion(checkup),
        "counts": {level.lower(): checkup.count(level) for level in Level},
        "findings": [
            {
                "check": check,
                "level": str(each.level),
                "reason": each.reason,
                "message": each.message,
                "remedy": each.remedy or None,
            }
            for check, each in checkup.findings
        ],
    }
