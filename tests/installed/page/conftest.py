import pytest

from picture import GOALS, shop
from support import browser
from support.pages import page_of


@pytest.fixture(scope="package")
def chromium():
    with browser.chromium() as started:
        yield started


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a page. The test fails if that page logs, throws, alerts or requests anything."""
    visits = []

    def opened(text, **settings):
        (file := tmp_path / f"{len(visits)}.html").write_text(text, "ascii")
        visits.append(browser.visit(chromium, file, **settings))
        visits[-1][0].set_default_timeout(10_000)
        return visits[-1][0]

    opened.visits = visits
    yield opened
    for page, faults in visits:
        page.close()
        assert not faults


@pytest.fixture(scope="package")
def shop_page():
    return page_of(shop(), goals=GOALS)
