"""Each state of the page says its conclusion, fits a phone, and has no serious fault of access."""

import pytest
from playwright.sync_api import expect

from support.browser import serious_faults
from support.command import ROOT, trimtab
from support.manifests import App, zones
from support.pages import answers, find, overflows, page_of, rows, section

SCALE_UP, MEASURED, SHOP = (
    ROOT / "examples" / n for n in ("scale-up.yaml", "measured.json", "shop.yaml")
)
TOO_SMALL = SHOP.read_bytes().replace(b"cpu: 5}", b"cpu: 1}")


def printed(*arguments, **more):
    return lambda: trimtab(*arguments, "-o", "html", **more).out


def planned(*apps, **spec):
    return lambda: page_of(zones("ab"), *apps, **spec)


STATES = {
    "nothing to do": (
        planned(App("web", {"a": 1, "b": 1})),
        "Every goal is met",
        ("action", "Nothing is evicted."),
    ),
    "pending": (
        planned(App("web", {"a": 1, "b": 1}), App("big", {"": 1}, cpu=9)),
        "No eviction is planned",
        ("wrong", "1 pod is Pending."),
    ),
    "blocked": (
        planned(App("db", {"a": 2}, budget={"maxUnavailable": 0})),
        "No eviction is planned",
        ("gain", "2 of 2 workload pods are protected."),
    ),
    "cut short": (
        planned(App("web", {"a": 6}), limits={"maxEvictions": 1}),
        "Plan: 1 eviction",
        ("action", "Cut short: "),
    ),
    "what-if": (
        printed("plan", "-f", SCALE_UP, "--lose-zone", "a", "--lose-zone", "b", "--lose-zone", "c"),
        "3 workloads would be down, and 9 pods would not fit.",
        ("wrong", "With no replica at all: shop/Deployment/orders"),
    ),
    "by use": (printed("plan", "-f", MEASURED), "Plan: 4 evictions", ("gain", "That saves 280")),
    "advise": (printed("advise", "-f", MEASURED), "With 1 change", ("action", "Right-size")),
    "size": (printed("size", "-f", MEASURED), "New requests for 4", ("risk", "rollout")),
    "drain": (
        printed("drain", "node-a", "--dry-run", "-f", SCALE_UP),
        "The drain of 1 node can finish.",
        ("action", "It cordons 1 node."),
    ),
    "blocked drain": (
        printed("drain", "-l", "kubernetes.io/hostname", "--dry-run", "-f", SCALE_UP),
        "cannot finish",
        ("action", "Nothing is changed. These nodes would give every pod a place"),
    ),
    "place": (printed("place", "-f", SHOP), "can run on 4 nodes", ("risk", "currency")),
    "conflict": (
        printed("place", "-f", "-", stdin=TOO_SMALL),
        "CPU wanted",
        ("action", "Add 1 node"),
    ),
}


@pytest.mark.parametrize("state", STATES)
def test_a_state_leads_with_its_conclusion_and_is_accessible(show, state):
    make, title, (question, answer) = STATES[state]

    page = show(make())

    expect(page.locator("h1")).to_contain_text(title)
    assert answer in answers(page)[question]
    assert all(answers(page).values())
    assert not serious_faults(page)
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    assert not overflows(page)
    assert not serious_faults(page)


def test_a_page_of_tables_keeps_to_the_workload_that_is_found(show):
    page = show(trimtab("size", "-f", MEASURED, "-o", "html").out)

    find(page, "mailer")

    expect(page.get_by_role("status")).to_contain_text("default/Deployment/mailer")
    assert [row[0] for row in rows(section(page, "Requests"))] == ["default/Deployment/mailer"]
