"""A headless Chromium that has no network, and notes all that a page should not do."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

from playwright.sync_api import sync_playwright

from support.live.binaries import cache_folder

AXE = "axe-core@4.14.1"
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


def serious_faults(page):
    """What axe-core, the accessibility checker, rates as serious or critical."""
    page.evaluate(_axe())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [
        (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]


@cache
def _axe():
    """From npm, once for each version."""
    with cache_folder(AXE) as folder:
        if not (script := folder / "node_modules/axe-core/axe.min.js").exists():
            quiet = ["--no-save", "--no-audit", "--no-fund", "--ignore-scripts", "--silent"]
            subprocess.run(["npm", "install", "--prefix", folder, *quiet, AXE], check=True)
    return script.read_text()
