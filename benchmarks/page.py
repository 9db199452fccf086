"""How long a large plan's page takes to open in headless Chromium, and to follow a workload."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from clusters import Cluster, Recipe
from support import browser
from support.dumps import snapshot
from support.manifests import policy
from trimtab.kube.files.policies import parse_policy
from trimtab.planning.planner.pipeline import make_plan
from trimtab.report.page import plan_page

PAINTED = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)


def write_page(file, nodes, evictions):
    cluster = snapshot(
        list(Cluster(Recipe(nodes, 0.55, bunching=0.05, realistic=True), 1).objects())
    )
    made = make_plan(cluster, parse_policy(policy(limits={"maxEvictions": evictions})))
    file.write_text(plan_page(made, cluster))
    print(f"{nodes:,} nodes, {len(cluster.pods):,} pods, {len(made.moves):,} evictions")


def timed(chromium, file):
    """By the page's own clock, which starts when the browser is given the address."""
    page, _ = browser.visit(chromium, file)
    page.wait_for_selector("main")
    opened = page.evaluate(PAINTED)
    page.evaluate("document.querySelector('main .link').click()")
    page.wait_for_selector(".following strong")
    followed = page.evaluate(PAINTED)
    page.close()
    return opened / 1000, (followed - opened) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--evictions", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="Write the page to this file.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = (asked.keep or Path(folder) / "plan.html").resolve()
        write_page(file, asked.nodes, asked.evictions)
        with browser.chromium() as chromium:
            opening, following = map(
                median, zip(*(timed(chromium, file) for _ in range(5)), strict=True)
            )
        size = file.stat().st_size / 1e6
    print(f"{size:.1f} MB; opens in {opening:.2f} s, and follows a workload in {following:.2f} s")


if __name__ == "__main__":
    main()
