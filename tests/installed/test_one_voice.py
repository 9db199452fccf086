"""Every command leads with its conclusion, fits a screen, and ends with what to type next."""

import json
import re
import shlex
from collections import defaultdict

import click
import pytest

from support.command import ROOT, trimtab
from support.dumps import objects
from support.manifests import ZONE, App, node, policy
from trimtab.cli.main import trimtab as root
from trimtab.report.screen import LINES, height

SINGLES_GO = {"minPodAge": "0s", "allow": ["SingleReplica"]}
EXAMPLES = ROOT / "examples"
COMMANDS = {name: root.get_command(None, name) for name in root.list_commands(None)}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Its answers have far more rows than a screen."""
    held = [App(f"db{n}", {"n00": 2}, 0.01, budget={"maxUnavailable": 0}) for n in range(20)]
    apps = [App(f"app{n}", {"n00": 2}, 0.01) for n in range(30)]
    items = objects([node(f"n{n:02}", f"z{n % 3}") for n in range(12)], held, apps, policy())
    file = tmp_path_factory.mktemp("large") / "my cluster.json"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return file


@pytest.mark.parametrize(
    ("arguments", "conclusion"),
    [
        (["plan"], "Plan: 30 evictions"),
        (["plan", "--lose-node", "n00"], "What if: node n00 is lost.\n50 workloads would be down"),
        (["explain", "node/n00"], "The plan takes 30 of 100 pods off node/n00"),
        (["drain", "n00", "--dry-run"], "The drain of 1 node can finish."),
        (["drain", "n00", "--dry-run", "--surge", "Never"], "The drain of 1 node cannot finish"),
        (["place"], "The 100 pods of 50 workloads can run on 12 nodes."),
    ],
)
def test_a_long_answer_fits_one_screen_and_its_next_command_works(large, arguments, conclusion):
    done = trimtab(*arguments, "-f", large)

    lines = done.out.splitlines()
    assert done.out.startswith(conclusion)
    everything = trimtab(*arguments, "-f", large, "--all").out.splitlines()
    assert height(lines) <= LINES < height(everything)
    assert lines[-2].startswith("Next, to ")
    name, *words = shlex.split(lines[-1].partition(" > ")[0])
    assert (name, trimtab(*words, *["--time-limit", "1s"] * ("advise" in words)).status) == (
        "trimtab",
        0,
    )


@pytest.mark.parametrize("name", ["advise", "size"])
def test_advice_and_sizes_end_with_a_command_for_the_same_file(name):
    last = trimtab(name, "-f", EXAMPLES / "measured.json").out.splitlines()[-1]

    assert last.startswith("  trimtab ")
    assert f"-f {EXAMPLES / 'measured.json'}" in last


@pytest.mark.parametrize(
    "arguments",
    [
        ["init", "-f", EXAMPLES / "scale-up.yaml"],
        ["snapshot", "-f", EXAMPLES / "scale-up.yaml"],
        ["convert", "-f", EXAMPLES / "descheduler/policy.yaml"],
    ],
)
def test_a_command_that_prints_a_file_logs_what_to_type_next(arguments):
    assert ": trimtab plan " in trimtab(*arguments).logged("info")[-1]


def test_the_next_command_does_not_write_over_its_own_input(tmp_path):
    (given := tmp_path / "layout.yaml").write_text((EXAMPLES / "shop.yaml").read_text())

    assert trimtab("place", "-f", given).out.endswith(" -o manifests > new-layout.yaml\n")


def test_the_next_command_does_not_count_on_standard_input():
    done = trimtab("place", "-f", "-", stdin=(EXAMPLES / "shop.yaml").read_bytes())

    assert "trimtab place -f FILE -o manifests" in done.out


@pytest.mark.parametrize("form", ["table", "html"])
def test_a_forced_drain_says_which_pods_it_loses(form):
    items = objects(node("a"), node("b"), App("bare", {"a": 1}, kind="Pod"))
    dump = json.dumps({"kind": "List", "apiVersion": "v1", "items": items}).encode()

    done = trimtab("drain", "a", "--dry-run", "--force", "-f", "-", "-o", form, stdin=dump)

    assert "1 pod has no controller, and is evicted for good: default/bare-0." in done.out
    assert "adds no risk" not in done.out
    assert "does not move" not in done.out


@pytest.mark.parametrize("header", ["X-Key: hunter2", "X-Key=hunter2"])
def test_the_next_command_repeats_no_secret(header):
    secrets = "--prometheus=http://me:hunter2@127.0.0.1:1", "--prometheus-header", header

    done = trimtab("plan", "-f", EXAMPLES / "scale-up.yaml", *secrets)

    assert "--prometheus-header 'X-Key: VALUE'" in done.out
    assert "hunter2" not in done.out + done.err


def test_a_flag_means_the_same_in_every_command():
    meanings = defaultdict(set)
    for command in COMMANDS.values():
        for option in (each for each in command.params if isinstance(each, click.Option)):
            for flag in option.opts:
                meanings[flag].add(
                    (tuple(option.opts), option.help, option.is_flag, option.multiple)
                )

    assert [flag for flag, each in meanings.items() if len(each) > 1] == []


def test_help_lists_every_command_under_a_task_and_each_has_examples():
    shown = trimtab("--help").out

    tasks = shown[shown.index("See what is wrong:") : shown.index("Options:")]
    assert sorted(line.split()[0] for line in tasks.splitlines() if line.startswith("  ")) == [
        *COMMANDS
    ]
    assert all(f"trimtab {name}" in each.epilog for name, each in COMMANDS.items())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    saved = tmp_path_factory.mktemp("saved") / "plan.json"
    saved.write_text(trimtab("plan", "-f", EXAMPLES / "scale-up.yaml", "-o", "json").out)
    return {
        "plan -f": EXAMPLES / "scale-up.yaml",
        "plan --policy": EXAMPLES / "policy.yaml",
        "place -f": EXAMPLES / "shop.yaml",
        "convert": EXAMPLES / "descheduler/policy.yaml",
        "run --plan": saved,
    }


@pytest.mark.parametrize("wrong", ["plan -f", "plan --policy", "convert", "run --plan"])
def test_a_file_that_is_given_to_the_wrong_command_is_named_for_what_it_is(files, wrong):
    for right, file in files.items():
        if right != wrong:
            done = trimtab(*wrong.split(), file)

            assert (done.status, done.error.partition("; try: ")[2]) == (
                2,
                f"trimtab {right} {file}",
            )


def test_place_names_a_saved_plan_for_what_it_is(files):
    assert "holds a saved plan" in trimtab("place", "-f", files["run --plan"]).error


def on_a_dump(*arguments, things):
    dump = {"kind": "List", "apiVersion": "v1", "items": objects(*things)}
    return trimtab(*arguments, "-f", "-", stdin=json.dumps(dump).encode()).out


@pytest.mark.parametrize(("staying", "is_named"), [("c", True), ("cd", False)])
def test_a_drain_names_a_workload_that_ends_up_on_one_node(staying, is_named):
    things = (
        [node(name, cpu=1 + is_named) for name in "ab" + staying],
        App("web", {"a": 1, "b": 1}, 1),
    )

    out = on_a_dump("drain", "a", "b", "--dry-run", things=things)

    assert "can finish" in out
    assert ("has all its replicas on one node: default/Deployment/web." in out) == is_named


@pytest.mark.parametrize(("strategy", "offered"), [("RollingUpdate", True), ("Recreate", False)])
@pytest.mark.parametrize("replicas", [1, 2])
def test_a_budget_is_said_to_give_way_to_a_surge_only_where_one_is_possible(
    replicas, strategy, offered
):
    spec = {"strategy": {"type": strategy}}
    web = App("web", {"a": replicas}, budget={"maxUnavailable": 0}, spec=spec)

    out = on_a_dump("explain", "pod/web-0", things=(node("a"), node("b"), web))

    assert ("execution.surge" in re.search("Budget: .*", out)[0]) == offered


def test_a_plan_that_raises_the_bill_says_so_and_why(tmp_path):
    sizes = {"a": "small", "b": "small", "c": "large"}
    nodes = [node(n, "x" if n in "ab" else "y", labels={"size": size}) for n, size in sizes.items()]
    prices = {"label": "size", "values": {"small": 70, "large": 140}}
    goals = [{"spread": {"topologyKeys": [ZONE]}}, {"pack": {"prices": prices}}]
    (file := tmp_path / "p.json").write_text(json.dumps(policy(goals=goals, protect=SINGLES_GO)))
    things = nodes, App("web", {"a": 2}), App("admin", {"b": 1})

    out = on_a_dump("plan", "--policy", file, things=things)

    assert "That costs an extra 70 by pack.prices, for the goals that rank above pack." in out
    assert "pack: empties" in out
    assert "makes way" not in out


def test_advice_on_the_default_policy_leads_to_a_first_one():
    pairs = App("web", {"a": 1, "b": 1}), App("api", {"b": 1, "c": 1})

    out = on_a_dump("advise", things=(list(map(node, "abc")), *pairs))

    assert out.endswith("init -f FILE > policy.yaml\n  trimtab plan -f FILE --policy policy.yaml\n")
