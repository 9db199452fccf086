import json
import re
import socket

import pytest
import yaml

from support.command import ROOT, trimtab
from support.dumps import objects
from support.manifests import App, policy, taint, zones
from support.manifests import spread_rule as rule
from support.seeded.generated import crowded_cluster

EXAMPLE = ("plan", "-f", ROOT / "examples/scale-up.yaml", "--policy", ROOT / "examples/policy.yaml")


def dump(*things):
    return json.dumps(objects(*things)).encode()


def test_the_example_is_planned_to_a_proved_minimum_with_no_warning():
    done = trimtab(*EXAMPLE)

    assert (done.status, done.err) == (0, "")
    assert "6 is the proved minimum." in done.out


def test_json_and_yaml_hold_the_same_documented_fields():
    document, manual = (
        trimtab(*EXAMPLE, "-o", "json").json,
        (ROOT / "docs/reference/output.md").read_text(),
    )

    assert yaml.safe_load(trimtab(*EXAMPLE, "-o", "yaml").out) == document
    assert (document["lowerBound"], document["optimal"], document["refusals"]) == (6, True, [])
    assert (document["goals"][1]["before"], document["goals"][1]["after"]) == (18, 0)
    assert document["moves"][0].keys() >= {"pod", "from", "to", "wave", "reason"}
    fields = {*document, *document["moves"][0], *document["findings"][0], *document["goals"][1]}
    assert fields <= set(re.findall(r"`(\w+)`", manual))


def test_the_table_says_what_was_left_and_why():
    strict = App("strict", {"a": 2}, budget={"maxUnavailable": 0})

    out = trimtab("plan", "-f", "-", stdin=dump(zones("ab"), strict)).out

    assert (
        "default/Deployment/strict (spread)\n    2 pods stay: budget strict has no disruption"
        in out
    )
    assert "Protected: 2 pods (Budget 2)" in out


def test_text_from_the_cluster_cannot_drive_the_terminal():
    nodes = zones("ab")
    nodes[1]["spec"]["taints"] = [taint("x", value="\x1b[2J\nPlan: forged")]
    app = App(
        "web", {"a": 2}, pod={"topologySpreadConstraints": [rule("web", "kubernetes.io/hostname")]}
    )

    out = trimtab("plan", "-f", "-", stdin=dump(nodes, app)).out

    assert r"x=\x1b[2J\nPlan: forged" in out


def test_the_plan_does_not_depend_on_the_hash_seed(tmp_path):
    (path := tmp_path / "policy.json").write_text(json.dumps(policy()))
    arguments, cluster = ("plan", "-f", "-", "--policy", path), dump(*crowded_cluster(1, nodes=6))

    outputs = {trimtab(*arguments, stdin=cluster, env={"PYTHONHASHSEED": s}).out for s in "123"}

    assert len(outputs) == 1
    assert "Moves" in outputs.pop()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plan", "-f", "absent.yaml"], "cannot read absent.yaml"),
        (["plan", "-f", "-"], "standard input is empty"),
        (["plan", "-f", "-", "--policy", "-"], "only one of"),
        ([*EXAMPLE, "--policy-name", "absent"], "absent"),
        (["plan"], "kubeconfig /nonexistent does not exist"),
        (["run", "--steer-address", "a:1", "--steer-service", "b:1"], "not both"),
        (["run", "--wait-for-policy", "2"], "is not a duration"),
        (["run", "--policy", "p", "--steer-address", "8443"], "is not an address and a port"),
        (["run", "--policy", "p", "--steer-address", "0.0.0.0:8443"], "cannot dial 0.0.0.0"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    done = trimtab(*arguments)

    assert (done.status, done.out) == (2, "")
    assert message in done.err


def kubeconfig(server="https://127.0.0.1:1", **user):
    return yaml.dump(
        {
            "current-context": "here",
            "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server} if server else {}}],
            "users": [{"name": "u", "user": user}],
        }
    )


PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "/nonexistent/login"}
BAD_KUBECONFIGS = {
    "is empty": "",
    "line 2": "users:\n- token: s3cret: [",
    "does not have the structure": "just some text",
    "no context is named there; it has here": kubeconfig().replace(
        "context: here", "context: there"
    ),
    "has no server": kubeconfig(server=None),
    "/nonexistent/cert": kubeconfig(**{"client-certificate": "/nonexistent/cert"}),
    "PEM": kubeconfig(**{"client-certificate-data": "bm9uZQ==", "client-key-data": "bm9uZQ=="}),
    "credential plugin failed": kubeconfig(exec=PLUGIN),
}


@pytest.mark.parametrize("message", BAD_KUBECONFIGS)
def test_a_bad_kubeconfig_gets_one_message_that_quotes_no_secret(tmp_path, message):
    (path := tmp_path / "config").write_text(BAD_KUBECONFIGS[message])

    done = trimtab("plan", "--kubeconfig", path)

    assert (done.status, len(done.err.splitlines())) == (2, 1)
    assert message in done.error
    assert "s3cret" not in done.err


def test_an_unreachable_server_exits_with_1(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        (path := tmp_path / "config").write_text(kubeconfig(server))
        done = trimtab("plan", "--kubeconfig", path)

    assert done.status == 1
    assert f"cannot list rebalancepolicies.trimtab.dev: no answer from {server}" in done.error


def test_a_mistyped_topology_key_gets_a_warning(tmp_path):
    (path := tmp_path / "policy.json").write_text(
        json.dumps(policy(["topology.kubernetes.io/zones"]))
    )

    done = trimtab("plan", "-f", ROOT / "examples/scale-up.yaml", "--policy", path)

    assert "did you mean topology.kubernetes.io/zone?" in done.logged("warning")[0]


def test_the_log_s_format_and_level_can_be_chosen():
    def said(*flags, **env):
        return trimtab(*flags, "run", "--policy", "/nonexistent", env=env).err

    assert said("--log-format=text").startswith("error: ")
    assert said(TRIMTAB_LOG_FORMAT="text", TRIMTAB_LOG_LEVEL="error").startswith("error: ")
    assert "is not one of" in said(TRIMTAB_LOG_LEVEL="loud")
