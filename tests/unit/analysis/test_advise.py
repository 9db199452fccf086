"""`trimtab advise`: each gain is one that `trimtab plan` gives once the printed change is made."""

import copy
import json
import re
import shlex

import pytest
import yaml
from click.testing import CliRunner
from structlog.testing import capture_logs

from support import command
from support.dumps import budget_status, named, objects, snapshot
from support.manifests import App, node, policy, resource, zones
from trimtab.analysis.advice.adviser import advice_for
from trimtab.cli import options
from trimtab.cli.main import trimtab
from trimtab.cycle import Cycle
from trimtab.kube.files.policies import parse_policy
from trimtab.kube.live.policy_store import PolicyStore
from trimtab.model.crd.policy import Limits
from trimtab.planning.disruption.history import History
from trimtab.planning.problem.deadline import Deadline
from trimtab.report.advice import advice_text
from trimtab.report.policy_text import flow

PACK = [{"pack": {}}]
MARK = "trimtab.dev/disposable-volumes"
KINDS = {"deployment": "Deployment", "statefulset": "StatefulSet", "pdb": "PodDisruptionBudget"}


def scratch(*names):
    return {"volumes": [{"name": name, "emptyDir": {}} for name in names]}


def half_empty(*apps, **web):
    """Two nodes, of which one would do."""
    return objects(node("a"), node("b"), App("web", {"a": 1, "b": 1}, **web), *apps)


def run(name, items, *flags):
    given = json.dumps([resource("Namespace", "default"), *items])
    with capture_logs():
        return CliRunner().invoke(trimtab, [name, "-f", "-", *flags], given, None, False).stdout


def text(items, *flags, **spec):
    return run("advise", [*items, policy(**{"goals": PACK} | spec)], *flags)


def advice(items, **spec):
    return json.loads(text(items, "-o", "json", **spec))


def summaries(option):
    return [change["summary"] for change in option["changes"]]


def merged(old, patch):
    if not (isinstance(old, dict) and isinstance(patch, dict)):
        return patch
    return old | {key: merged(old.get(key), value) for key, value in patch.items()}


def carry_out(line, items):
    """Edits the objects as kubectl, and then the budgets' controller, would."""
    _, verb, _, namespace, target, *rest = shlex.split(line)
    kind, name = target.split("/")
    item = named(
        [i for i in items if i["metadata"].get("namespace") == namespace], name, KINDS[kind]
    )
    if verb == "annotate":
        key, value = rest[0].split("=")
        marks = item["metadata"].setdefault("annotations", {})
        assert key not in marks or "--overwrite" in rest
        marks[key] = value
    else:
        patch = json.loads(rest[-1])["spec"]
        item["spec"] |= patch
        app = App(name, {"any": item["status"]["expectedPods"]}, budget=patch)
        item["status"] |= budget_status(app)


def plan_as_printed(items, printed, **spec):
    """The plan after a user has pasted every line of the first option."""
    items, rules = copy.deepcopy(items), policy(**{"goals": PACK} | spec)
    for line in map(str.strip, printed.split("\n\n")[1].splitlines()):
        if line.startswith("spec:"):
            rules = merged(rules, yaml.safe_load(line))
        elif line.startswith("kubectl"):
            carry_out(line, items)
    return run("plan", [*items, rules])


def marked(items, value):
    named(items, "web", "Deployment")["metadata"]["annotations"] = {MARK: value}
    return items


SINGLES = objects(node("a"), node("b"), App("one", {"a": 1}), App("two", {"b": 1}))
STORIES = {
    "no pack": (half_empty(), {"goals": [{"repair": {}}]}, "Add the goal pack"),
    "volume": (half_empty(pod=scratch("tmp")), {}, "Discard tmp of default/Deployment/web"),
    "second volume": (marked(half_empty(pod=scratch("tmp", "x")), "x"), {}, "Discard tmp of"),
    "single replicas": (SINGLES, {}, "Surge single replicas"),
    "maxUnavailable": (
        half_empty(kind="StatefulSet", budget={"maxUnavailable": 0}),
        {},
        "Let budget default/web allow one disruption",
    ),
    "minAvailable": (
        half_empty(kind="StatefulSet", budget={"minAvailable": "100%"}),
        {},
        "Let budget default/web allow one disruption",
    ),
    "limit": (
        half_empty(App("api", {"a": 1, "b": 1})),
        {"limits": {"maxEvictions": 1}},
        "Raise limits.maxEvictions",
    ),
    "ceiling": (
        half_empty(cpu=3),
        {"goals": [{"pack": {"maxUtilization": {"cpu": 50}}}]},
        "Let pack fill nodes",
    ),
    "added protection": (
        half_empty(),
        {"protect": {"also": ["WithoutBudget"]}},
        "Move pods that have no budget",
    ),
    "scheduler": (half_empty(pod={"schedulerName": "no"}), {}, "Treat the scheduler no as"),
}


@pytest.mark.parametrize("story", STORIES)
def test_the_printed_change_gives_the_stated_gain(story):
    items, spec, change = STORIES[story]

    printed = text(items, **spec)

    assert re.match(r"With 1 .*change.*, the plan frees 1 node\.\n", printed)
    assert "Today's plan moves nothing" in printed
    assert change in printed.split("\n\n")[1]
    assert "It empties 1 node." in plan_as_printed(items, printed, **spec)


def test_changes_that_help_only_together_are_one_option():
    items = objects(
        node("a"),
        node("b"),
        App("one", {"a": 1}, pod=scratch("tmp")),
        App("held", {"b": 2}, annotations={"trimtab.dev/protect": "true"}),
    )

    printed = text(items)

    assert "1. Low risk, 2 changes together: frees 1 node" in printed
    assert "It empties 1 node." in plan_as_printed(items, printed)


def test_a_change_that_adds_nothing_is_left_out():
    (option,) = advice(half_empty(App("big", {"a": 1}, pod=scratch("tmp"))), goals=[])["options"]

    assert summaries(option) == ["Add the goal pack"]


def test_the_least_risky_option_comes_first_though_another_gains_more():
    items = objects(
        [node(name) for name in "abcde"],
        App("web", {"a": 1, "b": 1}, pod=scratch("tmp")),
        App("db", {"c": 1, "d": 1, "e": 1}, pod=scratch("data")),
    )

    found = [(each["risk"], each["gain"]["nodes"]) for each in advice(items)["options"]]

    assert found == [("low", 2), ("high", 4), ("high", 3)]


def test_prices_turn_the_gain_into_money():
    items = half_empty(pod=scratch("tmp"))
    prices = {"label": "kubernetes.io/hostname", "values": {"a": 0.25, "b": 1.5}}

    (option,) = advice(items, goals=[{"pack": {"prices": prices}}])["options"]

    assert (option["gain"]["nodes"], option["gain"]["money"]) == (1, 1.5)


def test_to_leave_an_empty_node_empty_is_not_to_free_it():
    items = objects(node("a"), node("b"), App("web", {"a": 4}))

    assert advice(items, goals=[{"spread": {}}])["options"] == []


def test_a_change_that_gains_only_without_pack_is_found():
    items = objects(node("a"), node("b"), App("web", {"a": 4}, pod=scratch("tmp")))

    (option,) = advice(items, goals=[{"spread": {}}])["options"]

    assert summaries(option) == ["Discard tmp of default/Deployment/web"]
    assert option["gain"]["goals"] == [{"goal": "spread", "met": 1, "score": 4}]


def test_nodes_are_counted_where_an_earlier_goal_uses_up_the_limit():
    nodes = [node(name, zone) for name, zone in zip("abcde", "aaabb", strict=True)]
    bunched = [App(f"app{n}", {"abc"[n % 3]: 2}, cpu=0.1) for n in range(60)]
    items = objects(nodes, bunched, App("web", {"a": 1, "d": 1}), App("api", {"a": 1, "e": 1}))
    spread = {"spread": {"topologyKeys": ["topology.kubernetes.io/zone"]}}

    best = advice(items, goals=[spread], limits={"maxEvictions": 1})["options"][0]

    assert summaries(best) == ["Add the goal pack", "Raise limits.maxEvictions from 1 to 124"]
    assert best["gain"]["nodes"] == 3


@pytest.mark.parametrize(
    "web",
    [
        {"pod": scratch("pgdata")},
        {"pod": scratch("tmp", "data")},
        {"pod": scratch("files"), "kind": "StatefulSet"},
    ],
)
def test_giving_up_a_database_is_said_in_the_conclusion_and_in_the_option(web):
    conclusion, option = text(half_empty(**web)).split("\n\n")[:2]

    assert "DATA LOSS" in conclusion
    assert option.startswith("1. High risk")
    assert "DATA LOSS" in option


def test_a_harmless_change_that_moves_a_database_marked_as_disposable_is_a_high_risk():
    items = marked(half_empty(pod=scratch("data")), "data")

    (option,) = advice(items, goals=[])["options"]

    assert (summaries(option), option["risk"]) == (["Add the goal pack"], "high")
    assert re.fullmatch("data of default/web-[01]", *option["dataLost"])


def test_the_limit_is_not_lifted_where_a_smaller_rise_gains_as_much():
    items = objects(zones("ab"), App("web", {"a": 40, "b": 20}, cpu=0.1))

    (option,) = advice(items, goals=[{"spread": {}}], limits={"maxEvictions": 1})["options"]

    assert option["spec"] == {"limits": {"maxEvictions": Limits().max_evictions}}


def test_an_opt_out_is_never_advised_against():
    found = advice(half_empty(annotations={"trimtab.dev/protect": "true"}))

    assert (found["options"], found["held"]) == ([], {"OptOut": 2})


def test_a_budget_is_not_loosened_while_a_pod_is_down():
    web = App("web", {"a": 1, "b": 1, "": 1}, kind="StatefulSet", budget={"maxUnavailable": 1})

    found = advice(objects(node("a"), node("b"), web))

    assert (found["options"], found["held"]) == ([], {"Budget": 2})


def test_options_beyond_one_screen_need_all():
    apps = [App(f"app{n}", {f"n{n}": 2}, pod=scratch(f"files{n}")) for n in range(8)]
    items = objects([node(f"n{n}") for n in range(8)], apps)

    short, whole = text(items), text(items, "--all")

    assert len(short.splitlines()) <= 36
    assert "--all shows" in short
    assert len(re.findall(r"^\d+\. ", whole, re.M)) == 8


def out_of_time_after(plans):
    made = []
    deadline = Deadline(600, lambda: len(made) >= plans)
    rules = parse_policy(policy(goals=PACK))
    return advice_for(snapshot(SINGLES), rules, History(), deadline, made.append)


def test_what_the_time_limit_leaves_untried_is_named():
    printed = advice_text(out_of_time_after(plans=1))

    assert printed.startswith("No advice: time ran out")
    assert "Left untried: Surge single replicas" in printed


def test_no_gain_is_stated_when_time_runs_out_within_todays_plan():
    items = snapshot(half_empty())

    found = advice_for(items, parse_policy(policy(goals=PACK)), History(), Deadline(0))

    assert (found.today, found.options) == (None, ())
    assert "Raise --time-limit" in advice_text(found)


def test_the_installed_policy_is_used_and_named():
    rivals = [policy(goals=PACK), policy() | {"metadata": {"name": "younger"}}]
    flags = [*half_empty(), *rivals], "--policy-name", "test"

    table, data = run("advise", *flags), json.loads(run("advise", *flags, "-o", "json"))

    assert "Policy: the installed RebalancePolicy test (mode Apply)" in table
    assert (data["policy"]["metadata"]["name"], data["today"]["gain"]["nodes"]) == ("test", 1)


def test_advice_for_a_live_cluster_goes_by_its_policy_and_its_context(monkeypatch):
    cluster = snapshot(half_empty(pod=scratch("tmp")))
    monkeypatch.setattr(options, "connect", lambda *login: None)
    monkeypatch.setattr(
        PolicyStore, "documents", lambda store: [json.dumps(policy(goals=PACK)).encode()]
    )
    monkeypatch.setattr(Cycle, "read", lambda cycle, assignment: (cluster, History()))

    printed = CliRunner().invoke(trimtab, ["advise", "--context", "my prod"], None, None, False)

    assert "kubectl '--context=my prod' annotate -n default deployment/web" in printed.stdout
    assert "The policy is in Apply mode" in printed.stdout
    assert "Policy: the installed RebalancePolicy test" in printed.stdout


def test_a_name_stays_one_word_of_a_command_and_cannot_drive_the_terminal():
    name = "x; $(id) '\x1b[2J\n1. Low risk"
    items = objects(node("a"), node("b"), App(name, {"a": 1, "b": 1}, pod=scratch("tmp")))

    printed, (line,) = text(items), advice(items)["options"][0]["commands"]

    assert shlex.split(line)[4:] == [f"deployment/{name}", f"{MARK}=tmp"]
    assert "\x1b" not in printed
    assert printed.count("\n1. Low risk") == 1


@pytest.mark.parametrize("name", ["tmp*", "tmp,data"])
def test_a_volumes_name_that_would_stand_for_others_gets_no_advice(name):
    assert advice(half_empty(pod=scratch(name)))["options"] == []


@pytest.mark.parametrize("word", ["no", "null", "123", "1e3", "0x1f", "a: b", "*", "#", "a\nb"])
def test_a_name_stays_text_in_yaml(word):
    assert yaml.safe_load(flow({word: [word]})) == {word: [word]}


def test_json_and_yaml_hold_the_same_documented_fields():
    items = objects(node("a"), node("b"), App("web", {"a": 4}, pod=scratch("tmp")))
    document = advice(items, goals=[{"spread": {}}])
    (option,) = document["options"]
    parts = document["today"], option, option["gain"], *option["gain"]["goals"], *option["changes"]
    manual = (command.ROOT / "docs/reference/output.md").read_text()

    assert yaml.safe_load(text(items, "-o", "yaml", goals=[{"spread": {}}])) == document
    assert set(document).union(*parts) <= set(re.findall(r"`(\w+)`", manual))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--time-limit", "soon"], "not a duration"),
        (["--time-limit", "0s"], "longer than 0s"),
        (["--policy-name", "absent"], "no RebalancePolicy 'absent'"),
    ],
)
def test_bad_input_is_named_and_exits_with_2(flags, message):
    done = command.trimtab("advise", "-f", command.ROOT / "examples/scale-up.yaml", *flags)

    assert (done.status, done.out) == (2, "")
    assert message in done.err
