"""A headless Chromium that has no network, and notes all that a page should not do."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
OFF_THE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
]


@contextmanager
def chromium():
    chosen = os.environ.get("TRIMTAB_TEST_BROWSER")
    names = (chosen,) if chosen else NAMES
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        raise FileNotFoundError(
            f"found no {' or '.join(names)}: install Chromium, or set TRIMTAB_TEST_BROWSER"
        )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=OFF_THE_NETWORK)
        yield browser
        browser.close()


def visit(browser, file, width=1280, height=900, theme="light", **settings):
    """The page, and a list that gathers its errors, dialogs and requests."""
    size = {"width": width, "height": height}
    page = browser.new_page(viewport=size, color_scheme=theme, offline=True, **settings)
    faults, address = [], file.as_uri()
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == address or faults.append(sent.url))
    page.goto(address)
    return page, faults
