"""Which policy the read-only commands use."""

import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

from support.dumps import objects
from support.manifests import App, policy, resource, selecting, zones
from trimtab.cli import options
from trimtab.cli.main import trimtab
from trimtab.cli.source import Source
from trimtab.kube.client.api import Api, Response
from trimtab.model.errors import ForbiddenError, InputError

CLUSTER = objects(
    zones("ab"), resource("Namespace", "default"), App("web", {"a": 2}), App("api", {"a": 2})
)


def installed(name, day=1, version="1", **spec):
    made = f"2025-01-0{day}T00:00:00Z"
    metadata = {"name": name, "uid": name, "creationTimestamp": made, "resourceVersion": version}
    return policy(**spec) | {"metadata": metadata}


def only(app):
    return {"podSelector": selecting(app)}


RIVALS = installed("young", day=2), installed("old", scope=only("web"))
INVALID = installed("broken", limits={"maxEviction": 1})


def output(*arguments, stdin):
    with capture_logs():
        return CliRunner().invoke(trimtab, [*arguments, "-f", "-"], stdin, None, False).stdout


def dump(*policies):
    return json.dumps([*CLUSTER, *policies])


def moved(stdin, *flags):
    moves = json.loads(output("plan", "-o", "json", *flags, stdin=stdin))["moves"]
    return {move["workload"].rpartition("/")[2] for move in moves}


@pytest.fixture
def policy_file(tmp_path):
    (path := tmp_path / "policy.json").write_text(json.dumps(policy(scope=only("web"))))
    return str(path)


def test_the_only_installed_policy_is_used():
    assert moved(dump(installed("mine", scope=only("api")))) == {"api"}


@pytest.mark.parametrize("command", [["plan"], ["explain", "deployment/web"]])
def test_the_output_names_the_installed_policy(command):
    given = dump(installed("mine", suspend=True))

    table, data = (output(*command, "-o", form, stdin=given) for form in ("table", "json"))

    assert "Policy: the installed RebalancePolicy mine (mode Apply, suspended).\n" in table
    assert json.loads(data)["policy"]["metadata"]["name"] == "mine"


def test_a_dump_without_a_policy_gets_no_word_about_one():
    assert "Policy" not in output("plan", stdin=dump())


def test_a_file_goes_before_installed_policies_even_bad_ones(policy_file):
    twins = policy(), policy(suspend=True)

    assert moved(dump(*RIVALS, INVALID, *twins), "--policy", policy_file) == {"web"}


@pytest.mark.parametrize(
    ("older", "expected"),
    [
        (installed("old", scope=only("web")), {"api"}),
        (installed("old", scope=only("web"), suspend=True), {"api"}),
        (installed("old", scope=only("web"), mode="Plan"), {"api", "web"}),
        (installed("old", day=3, scope=only("web")), {"api", "web"}),
        (INVALID, {"api", "web"}),
    ],
)
def test_only_older_valid_policies_in_apply_mode_keep_their_workloads(older, expected):
    assert moved(dump(installed("young", day=2), older), "--policy-name", "young") == expected


def test_the_newer_copy_of_a_policy_counts():
    copies = [installed("a", version="10", scope=only("api")), installed("a", version="9")]

    assert moved(dump(*copies)) == moved(dump(*reversed(copies))) == {"api"}


@pytest.mark.parametrize(
    ("policies", "flags", "message"),
    [
        (RIVALS, [], r"\(old, young\); pick one with --policy-name"),
        (
            RIVALS,
            ["--policy-name", "x"],
            "no RebalancePolicy 'x' is installed; there are old, young",
        ),
        ([], ["--policy-name", "x"], "there is none"),
        ([INVALID], [], "RebalancePolicy broken: spec.limits.maxEviction: unknown field"),
        ([policy(), policy(suspend=True)], [], "appears twice"),
        ([policy() | {"metadata": {"creationTimestamp": "now"}}], [], "cannot be read"),
    ],
)
def test_a_policy_that_cannot_be_chosen_gets_its_cause_named(policies, flags, message):
    with pytest.raises(InputError, match=message):
        moved(dump(*policies), *flags)


def test_a_snapshot_keeps_the_installed_policies_and_their_order():
    assert moved(output("snapshot", stdin=dump(*RIVALS)), "--policy-name", "young") == {"api"}


def test_a_snapshot_keeps_the_name_that_was_picked():
    assert moved(output("snapshot", "--policy-name", "young", stdin=dump(*RIVALS))) == {"api"}


def test_a_snapshots_own_policy_goes_before_installed_ones(policy_file):
    assert moved(output("snapshot", "--policy", policy_file, stdin=dump(*RIVALS))) == {"web"}


def test_an_anonymized_snapshot_keeps_the_installed_policy_without_its_names():
    taken = output("snapshot", "--anonymize", stdin=dump(installed("acme", scope=only("web"))))

    assert len(moved(taken)) == 1
    assert "acme" not in taken
    assert "web" not in taken


@pytest.fixture
def live(monkeypatch):
    def live(listing, discovery, name=None):
        def send(verb, resource, *more):
            code = listing if resource.plural else discovery
            body = b'{"items": [], "metadata": {}, "resources": [{"name": "rebalancepolicies"}]}'
            return Response(f"{verb} {resource}", code, body, None)

        api = Api.__new__(Api)
        api.send = send
        monkeypatch.setattr(options, "connect", lambda *login: api)
        with capture_logs() as logs:
            origin = Source((), None, None, None, name).choice.origin
        return SimpleNamespace(origin=origin, warnings=[log["event"] for log in logs])

    return live


@pytest.mark.parametrize(("listing", "discovery"), [(200, 200), (404, 404), (403, 404)])
def test_a_cluster_with_no_policy_or_no_crd_gets_the_default_without_a_warning(
    live, listing, discovery
):
    chosen = live(listing, discovery)

    assert chosen.origin == "the default, because no RebalancePolicy is installed"
    assert not chosen.warnings


def test_policies_that_may_not_be_listed_get_the_default_and_a_warning(live):
    chosen = live(403, 200)

    assert chosen.origin.startswith("the default")
    assert "not allowed to list rebalancepolicies" in chosen.warnings[0]


def test_a_named_policy_that_may_not_be_listed_is_an_error(live):
    with pytest.raises(ForbiddenError):
        live(403, 200, "mine")


@pytest.mark.parametrize(("app", "governs"), [("web", "old"), ("api", "young")])
def test_of_several_policies_explain_takes_the_one_that_governs_the_workload(app, governs):
    answer = output("explain", f"deployment/{app}", stdin=dump(*RIVALS))

    assert answer.startswith("The plan moves 1 of the 2 pods")
    assert answer.endswith(f"trimtab plan -f FILE --policy-name {governs}\n")


def test_of_several_policies_explain_guesses_none_for_a_node():
    with pytest.raises(InputError, match="pick one with --policy-name"):
        output("explain", "node/a", stdin=dump(*RIVALS))
