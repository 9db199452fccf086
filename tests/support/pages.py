"""Reads the HTML report in a browser."""

from support.dumps import plan, snapshot
from trimtab.report.page import plan_page


def page_of(*things, **spec):
    return plan_page(plan(*things, **spec), snapshot(*things))


def section(page, name):
    return page.locator(f"section[aria-label='{name}']")


def rows(within):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return within.locator("tbody tr").evaluate_all(cells)


def card(page, name):
    return page.locator(".card").filter(has=page.locator("h4").get_by_text(name, exact=True))


def fills(page, name):
    """Each resource's, before and after."""
    return card(page, name).locator(".gauge").all_text_contents()


def marks(page, name, side):
    pods = card(page, name).locator(f".pods.{side} .pod")
    return sorted(pods.evaluate_all("pods => pods.map(pod => pod.classList[1])"))


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def moves(page):
    """Each one's pod, kind, route and reason."""
    return [row[1:] for row in rows(section(page, "Pods that go"))]


def answers(page):
    """To the four questions of the first screen."""
    parts = {
        name: page.locator(f".answers .{name} p") for name in ("wrong", "action", "gain", "risk")
    }
    return {name: " ".join(each.all_text_contents()) for name, each in parts.items()}


def find(page, name):
    page.get_by_role("searchbox").fill(name)
    page.keyboard.press("Enter")
