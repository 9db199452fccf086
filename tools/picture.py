"""Takes docs/report.png, the picture of the HTML report."""

import tempfile
from pathlib import Path

from support.browser import chromium, visit
from support.dumps import plan, snapshot
from support.manifests import App, node, taint
from trimtab.report.page import plan_page

PICTURE = Path(__file__).parents[1] / "docs/report.png"
GOALS = [
    {"repair": {}},
    {"makeRoom": {}},
    {"spread": {"topologyKeys": ["topology.kubernetes.io/zone"]}},
]


def shop():
    """Zone c is nearly empty, a node has gone bad, and a large pod is waiting."""
    nodes = [node(f"node-{z}{n}", f"eu-west-1{z}") for z in "abc" for n in (1, 2)]
    nodes[3] = node("node-b2", "eu-west-1b", taints=[taint("faulty", value="disk")])

    def app(name, on, cpu, memory, **more):
        seats = {seat and f"node-{seat}": count for seat, count in on.items()}
        container = {"resources": {"requests": {"cpu": str(cpu), "memory": f"{memory}Gi"}}}
        return App(name, seats, namespace="shop", container=container, **more)

    return [
        nodes,
        app("frontend", {"a1": 4, "a2": 2, "b1": 3}, 0.75, 2, budget={"maxUnavailable": 2}),
        app("cart", {"a1": 2, "a2": 2, "b2": 2}, 1, 3),
        app("payment", {"a1": 1, "b1": 2}, 1, 2, budget={"maxUnavailable": 0}),
        app("postgres", {"a2": 1}, 2, 12, kind="StatefulSet"),
        app("search", {"b1": 1, "c1": 1, "c2": 1}, 2, 6),
        app("reports", {"": 1}, 7, 16),
    ]


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        file = Path(folder) / "plan.html"
        file.write_text(plan_page(plan(shop(), goals=GOALS), snapshot(shop())))
        page, _ = visit(browser, file, width=1200)
        last = page.locator("section[aria-label='Pods that go'] table").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": last["y"] + last["height"] + 16}
        page.screenshot(path=PICTURE, full_page=True, clip=clip)


if __name__ == "__main__":
    main()
