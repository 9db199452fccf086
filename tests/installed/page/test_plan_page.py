"""A plan's page, in a real browser."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from clusters import Cluster, Recipe
from support import browser
from support.command import ROOT, trimtab
from support.dumps import failed_copy, named, objects, plan, snapshot
from support.manifests import App, node, policy, rule, selecting, taint, zones
from support.pages import (
    answers,
    card,
    fills,
    find,
    marks,
    moves,
    overflows,
    page_of,
    rows,
    section,
)
from support.quotas import GPU, app, quota, root, team
from trimtab.kube.files.policies import parse_policy
from trimtab.planning.planner.pipeline import make_plan
from trimtab.report.page import plan_page

CART = "shop/Deployment/cart"
HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "<!--<script>",
    "\"'&amp;$style${x}#%zz",
    "__proto__",
    "größe-節点",
    "w" * 253,
]


def test_the_command_draws_the_same_plan_that_it_prints(show):
    command = "plan", "-f", ROOT / "examples/scale-up.yaml"
    planned = trimtab(*command, "-o", "json").json["moves"]

    page = show(trimtab(*command, "-o", "html").out)

    expect(page.locator("h1")).to_have_text("Plan: 6 evictions in 2 waves (3 nodes, 9 pods).")
    expect(page.locator("header")).to_contain_text("6 is the proved minimum.")
    assert moves(page) == [
        [move["pod"], "move", f"{move['from']} → {move['to']}", move["reason"]] for move in planned
    ]
    assert marks(page, "node-a", "before") == ["leaves"] * 6 + ["stays"] * 3
    assert (marks(page, "node-b", "before"), marks(page, "node-b", "after")) == (
        [],
        ["arrives"] * 3,
    )
    assert rows(section(page, "Goals"))[1][2:] == ["9 → 0", "", "0", "met"]
    assert rows(section(page, "Findings"))[0][2:] == ["a3b0c0", "a1b1c1", "mended"]


def test_fill_is_of_each_resource_and_counts_the_larger_replacement(show):
    gpu = {"resources": {"requests": {"cpu": "2", "memory": "8Gi", GPU: "1"}}}
    items = objects(zones("ab", room={GPU: "4"}), App("web", {"a": 2}, container=gpu))
    template = named(items, "web-1", "ReplicaSet")["spec"]["template"]["spec"]
    template["containers"][0]["resources"]["requests"]["cpu"] = "6"

    page = show(page_of(items))

    assert fills(page, "a") == ["50%", "25%"] * 3
    assert fills(page, "b") == ["0%", "75%", "0%", "25%", "0%", "25%"]


def test_swaps_and_surges_are_named(show):
    swap = show(page_of(zones("ab"), App("web", {"a": 2}, cpu=4), App("api", {"b": 2}, cpu=4)))
    apps = App("web", {"a": 4}, annotations={"trimtab.dev/protect": "true"}), App("one", {"b": 1})
    surge = show(page_of(zones("ab"), *apps, goals=[{"pack": {}}], execution={"surge": "Always"}))

    assert [row[1] for row in moves(swap)] == ["swap", "swap"]
    assert [row[:3] for row in moves(surge)] == [["default/one-0", "surge", "b → a"]]
    expect(card(surge, "b")).to_contain_text("emptied")


def test_a_failed_pod_holds_no_room_and_goes_nowhere(show):
    items = objects(node("a"), App("web", {"a": 2}, cpu=2))
    items.append(failed_copy(named(items, "web-0"), "dead"))

    page = show(page_of(items, goals=[{"retire": {"failed": True}}]))

    assert moves(page)[0][:3] == ["default/dead", "removed", "a → removed"]
    assert fills(page, "a")[:2] == ["50%", "50%"]
    assert ["failed" in marks(page, "a", side) for side in ("before", "after")] == [True, False]
    expect(card(page, "Pending")).to_have_count(0)


def test_a_reclaim_shows_the_tree_and_who_is_displaced_for_whom(show):
    halves = quota(root(8, team("a", 4), team("b", 4)))

    page = show(page_of(node("n"), app("a-web", {"n": 4}, 2), app("b-web", {"": 1}), goals=halves))

    assert [row[1:3] for row in moves(page)] == [
        ["displaced", "n → Pending"],
        ["start", "Pending → n"],
    ]
    assert [marks(page, "Pending", side) for side in ("before", "after")] == [
        ["starts"],
        ["displaced"],
    ]
    assert [[row[2], *row[4:]] for row in rows(section(page, "Quotas"))] == [
        ["8 → 7", "8", "8", "0", "1"],
        ["8 → 6", "4", "-", "4 → 2", "0 → 1"],
        ["0 → 1", "4", "-", "0", "1 → 0"],
    ]


def test_a_limit_and_a_budget_are_shown_as_what_is_in_the_way(show):
    apps = App("web", {"a": 6}), App("db", {"a": 2}, budget={"maxUnavailable": 0})
    made = plan(zones("abc"), *apps, limits={"maxEvictions": 1})

    page = show(plan_page(made, snapshot(zones("abc"), *apps)))

    expect(page.locator("header")).to_contain_text(f"Cut short: {made.cut_short['MaxEvictions']}")
    blockers = section(page, "In the way")
    for obstacle in {text for each in made.findings for text in each.obstacles}:
        expect(blockers).to_contain_text(obstacle)
    blockers.locator("summary", has_text="Budget").click()
    assert rows(blockers.locator("details")) == [[r.pod, r.message] for r in made.refusals]


def test_every_obstacle_of_a_workload_is_shown_and_each_budget_and_rule_by_name(show):
    scratch = {"volumes": [{"name": "cache", "emptyDir": {}}]}
    db = App("db", {"a": 4}, budget={"maxUnavailable": 0}, pod=scratch)
    frozen = rule("freeze", suspend=True, podSelector=selecting("db"))

    page = show(page_of(zones("ab"), db, frozen))

    holders, unmet = (
        rows(each) for each in section(page, "In the way").locator("> div > table").all()
    )
    assert [row[:3] for row in holders] == [
        ["default/PodDisruptionBudget/db", "4", "default/Deployment/db"],
        ["default/RebalanceRule/freeze", "4", "default/Deployment/db"],
    ]
    assert all(word in unmet[0][2] for word in ("budget db", "cache", "freeze"))


def test_the_first_screen_answers_the_four_questions_and_the_pods_come_next(show, shop_page):
    page = show(shop_page, width=375, height=740)

    said = answers(page)
    assert "4 workloads are spread unevenly: cart, frontend and 2 more." in said["wrong"]
    assert said["action"].startswith("It evicts 7 pods of 3 workloads from 4 nodes")
    assert "evens out 2 workloads. Afterwards, 2 workloads are spread unevenly." in said["gain"]
    assert said["risk"].startswith("No workload loses its last Ready replica")
    expect(page.locator(".answers .risk")).to_be_in_viewport(ratio=1)
    assert page.locator("main h2").all_text_contents()[:2] == ["Pods that go", "In the way"]


def test_an_outage_and_a_discarded_volume_are_named_as_risks(show):
    one = App("one", {"b": 1}, pod={"volumes": [{"name": "tmp", "emptyDir": {}}]})
    protect = {"allow": ["SingleReplica"], "disposableVolumes": ["tmp"]}

    page = show(
        page_of(zones("ab"), App("web", {"a": 4}), one, goals=[{"pack": {}}], protect=protect)
    )

    assert answers(page)["risk"] == (
        "1 workload is down until the replacement is Ready: default/Deployment/one. "
        "1 of the moves discards a volume."
    )


def test_a_plan_that_is_not_proved_says_so(show):
    things = zones("ab"), App("web", {"a": 4})

    page = show(plan_page(replace(plan(*things), optimal=False, lower_bound=1), snapshot(*things)))

    assert "Not proved minimal: this result takes at least 1." in answers(page)["action"]


def test_a_what_if_comes_first(show):
    example = ROOT / "examples/scale-up.yaml"

    page = show(trimtab("plan", "-f", example, "--lose-node", "node-a", "-o", "html").out)

    expect(page.locator(".premise")).to_have_text("What if: node node-a is lost.")
    expect(page.locator("h1")).to_contain_text("3 workloads would be down")
    expect(page.locator("header")).not_to_contain_text("is met")
    first = rows(page.locator("section").first)[0]
    assert first == ["shop/Deployment/orders", "3", "0", "3", "3", "down until replaced"]


def test_a_click_follows_a_workload_and_back_undoes_it(show, shop_page):
    page = show(shop_page)
    everything = moves(page)

    card(page, "node-b2").get_by_text("cart").click()

    expect(page.get_by_role("status")).to_contain_text(f"Following {CART}")
    assert moves(page) == [row for row in everything if "shop/cart" in row[0]]
    assert {row[0] for row in rows(section(page, "Findings"))} == {CART}
    assert page.locator(".followed .pods.after .pod").count() == 6
    assert page.locator(".followed").count() == page.locator(".card").count()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text(CART)
    page.go_back()
    expect(page.get_by_role("status")).to_be_empty()
    assert moves(page) == everything


def test_the_keyboard_alone_follows_and_keeps_its_place(show, shop_page):
    page = show(shop_page)
    for _ in range(page.locator(".jumps button").count() + 1):
        page.keyboard.press("Tab")

    page.keyboard.type("CART\n")
    expect(page.get_by_role("status")).to_contain_text(CART)
    page.keyboard.press("Escape")
    expect(page.get_by_role("status")).to_be_empty()

    section(page, "Pods that go").get_by_text("node-b2", exact=True).first.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("node/node-b2")
    expect(section(page, "Pods that go").locator(":focus")).to_have_text("node-b2")
    expect(page.locator(":focus")).to_be_in_viewport()
    assert [row[2][:7] for row in moves(page)] == ["node-b2"] * 2


def test_show_all_hands_the_focus_to_the_name_that_was_followed(show, shop_page):
    page = show(shop_page)
    find(page, "node-b2")

    page.get_by_role("button", name="Show all").press("Enter")

    expect(page.get_by_role("status")).to_be_empty()
    expect(page.locator(":focus")).to_have_attribute("data-key", "node/node-b2")


def test_back_finds_open_what_was_open(show, shop_page):
    page = show(shop_page)
    budget = section(page, "In the way").locator("details", has_text="Budget")
    repair = section(page, "Findings").locator("details").first
    budget.locator("summary").click()
    repair.locator("summary").click()

    budget.get_by_role("button", name="shop/payment-0").click()
    expect(page.get_by_role("status")).to_contain_text("pod/shop/payment-0")
    page.go_back()

    expect(page.get_by_role("status")).to_be_empty()
    assert [each.evaluate("each => each.open") for each in (budget, repair)] == [True, False]


@pytest.fixture(scope="module")
def map_page():
    return page_of([node(f"n{number}") for number in range(30)], App("web", {"n0": 30}, cpu=0.1))


def test_the_link_holds_the_chosen_node_and_resource(show, map_page):
    page = show(map_page)
    page.get_by_role("combobox").select_option("memory")
    page.locator(".map.after").get_by_label("n7: memory").press("Enter")
    expect(page.locator(".picked h4")).to_have_text("n7")
    expect(page.locator(":focus")).to_have_attribute("aria-label", re.compile("^n7:"))

    page.reload()

    assert page.url.endswith("#resource=memory&node=n7")
    expect(page.locator(".picked h4")).to_be_in_viewport()
    expect(page.get_by_role("combobox")).to_have_value("memory")
    page.go_back()
    expect(page.locator(".picked h4")).to_have_count(0)


def test_nothing_needs_a_mouse_to_be_read(show, map_page):
    page = show(map_page)

    page.locator(".map.before .tile").first.focus()

    expect(page.locator(".caption").first).to_have_text("beforen0: cpu 38% → 1%")
    expect(page.locator("body [title]")).to_have_count(0)


def test_search_reaches_every_match(show, map_page):
    page = show(map_page)
    page.get_by_role("searchbox").fill("node/n")

    while (more := page.get_by_role("button", name="more result")).count():
        more.press("Enter")

    expect(page.locator(".matches button:not(.more)")).to_have_count(30)


def test_search_finds_a_pod_a_quota_and_a_lost_node(show):
    halves = quota(root(8, team("a", 4), team("b", 4)))
    page = show(page_of(node("n"), app("a-web", {"n": 4}, 2), app("b-web", {"": 1}), goals=halves))
    example = ROOT / "examples/scale-up.yaml"
    what_if = show(trimtab("plan", "-f", example, "--lose-node", "node-a", "-o", "html").out)

    for name, key, kinds in (
        ("b-web-0", "pod/b/b-web-0", ["start"]),
        ("quota/a", "quota/a", ["displaced"]),
    ):
        find(page, name)
        expect(page.locator(".following strong")).to_have_text(key)
        assert [row[1] for row in moves(page)] == kinds
    find(what_if, "node-a")
    expect(what_if.get_by_role("status")).to_contain_text("node/node-a · lost")
    assert rows(section(what_if, "Lost nodes"))[0][:2] == ["node/node-a", "9"]


def test_a_print_has_every_move_and_all_that_was_folded_away(show, map_page, shop_page):
    many, shop = show(map_page), show(shop_page)
    assert len(moves(many)) == 25

    for page in (many, shop):
        page.evaluate(
            "addEventListener('beforeprint', () => window.printed = document.body.innerText)"
        )
        page.pdf()

    assert len(set(re.findall(r"default/web-\d+", many.evaluate("window.printed")))) == 29
    assert "shop/postgres-0" in shop.evaluate("window.printed")
    assert len(moves(many)) == 25


def test_hostile_names_stay_text(show):
    nodes = [node(name, name, taints=[taint(name, "PreferNoSchedule")]) for name in HOSTILE]
    apps = [App(name, {HOSTILE[0]: 2}, cpu=0.1, namespace=name) for name in HOSTILE]
    held = App("a\u202eb\x1b", {HOSTILE[1]: 2}, budget={"maxUnavailable": 0})
    goals = [{"quota": {"root": root(8, team("x", 8) | {"name": HOSTILE[1]})}}, {"spread": {}}]

    page = show(page_of(nodes, apps, held, goals=goals), width=360)

    assert sorted(page.locator(".card h4 .link").all_text_contents()) == sorted(HOSTILE)
    assert page.locator(".zone h3").count() == len(HOSTILE)
    expect(section(page, "Quotas")).to_contain_text(HOSTILE[1])
    expect(section(page, "In the way")).to_contain_text(r"a\u202eb\x1b")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    for name in HOSTILE:
        find(page, key := f"{name}/Deployment/{name}")
        expect(page.locator(".following strong")).to_have_text(key)
        assert len(moves(page)) == 1
        assert not overflows(page)


def test_the_policy_lets_nothing_else_run_or_load(show, shop_page):
    intruders = "<script>document.body.dataset.ran = 1</script><img src='plan.png'>"

    page = show(shop_page.replace("<body>", f"<body>{intruders}"))

    faults = show.visits[0][1]
    assert page.evaluate("document.body.dataset.ran") is None
    assert sum("Content Security Policy" in fault for fault in faults) == 2
    faults.clear()


def test_without_scripts_the_plan_is_there_as_text(show):
    page = show(
        page_of(zones("ab"), App(HOSTILE[0], {"a": 2})),
        java_script_enabled=False,
    )

    assert re.search(f"1 eviction.*{re.escape(HOSTILE[0])}", page.inner_text("pre"), re.S)


@pytest.mark.parametrize(("theme", "dark_page"), [("light", False), ("dark", True)])
def test_both_themes_fit_a_phone(show, shop_page, theme, dark_page):
    page = show(shop_page, width=360, theme=theme)

    def is_dark(part):
        colour = page.evaluate(f"getComputedStyle(document.body).{part}")
        return max(map(int, re.findall(r"\d+", colour))) < 64

    assert (is_dark("backgroundColor"), is_dark("color")) == (dark_page, not dark_page)
    assert not overflows(page)


def test_a_huge_cluster_is_a_map_that_draws_the_rest_on_request(show):
    cluster = snapshot(list(Cluster(Recipe(300, 0.55, bunching=0.05, realistic=True), 1).objects()))
    made = make_plan(cluster, parse_policy(policy(limits={"maxEvictions": 60})))

    page = show(plan_page(made, cluster))

    assert page.locator(".map .tile").count() == 0
    page.locator(".jumps").get_by_text("Nodes").click()
    assert page.locator(".map .tile").count() == 600
    assert page.locator("*").count() < 4000
    assert page.locator(".map .losing").count() == len({move.source for move in made.moves})
    assert not browser.serious_faults(page)
    page.locator(".map .tile").first.press("ArrowDown")
    page.keyboard.press("Enter")
    name = page.locator(".map :focus").get_attribute("aria-label").partition(":")[0]
    expect(page.locator(".picked h4 .link")).to_have_text(name)
    while (more := section(page, "Pods that go").get_by_role("button", name="more row")).count():
        more.click()
    assert len(moves(page)) == len(made.moves) == 60

    section(page, "Pods that go").locator("td .link").first.click()

    expect(page.get_by_role("status")).to_contain_text(made.moves[0].workload)
    seats = {pod.node for pod in cluster.workload_of(made.moves[0].pod).pods}
    assert page.locator(".map.before .tile:not(.faint)").count() == len(seats)
    page.set_viewport_size({"width": 360, "height": 700})
    assert not overflows(page)


@pytest.fixture(scope="module")
def use_page():
    dump = ROOT / "examples/measured.json"
    return trimtab("plan", "-f", dump, "--right-size", "-o", "html").out


def test_each_node_shows_use_against_requests_before_and_after(show, use_page):
    after = {row[0]: row[2] for row in rows(section(show(use_page), "Use"))}

    assert len(after) == 6 and list(after.values()).count("0% used, 0% requested") >= 3


@pytest.mark.parametrize(("key", "charts"), [("node/node-a", 4), ("default/Deployment/reports", 2)])
def test_what_is_followed_shows_its_day(show, use_page, key, charts):
    page = show(use_page)

    page.evaluate("key => location.hash = new URLSearchParams({follow: key})", key)

    expect(plots := section(page, "Use").locator(".plot")).to_have_count(charts)
    expect(plots.first).to_have_attribute("aria-label", re.compile(r"cpu .*: at most .* UTC"))


def test_a_plan_without_measured_use_has_no_section_for_it(show, shop_page):
    expect(section(show(shop_page), "Use")).to_have_count(0)
