import signal
from collections import Counter

import pytest


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would the runs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def figures(record_property):
    """Counts that are added up over all tests, and printed at the end."""
    yield (counts := Counter())
    record_property("figures", dict(counts))


def pytest_terminal_summary(terminalreporter):
    total = Counter()
    for report in terminalreporter.stats.get("", ()):
        if report.when == "teardown":
            total.update(dict(report.user_properties).get("figures", {}))
    for name, number in sorted(total.items()):
        terminalreporter.write_line(f"{name}: {number:,.0f}")
