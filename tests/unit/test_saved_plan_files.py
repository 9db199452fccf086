import json

import pytest
import yaml

from support.command import ROOT, trimtab
from trimtab.kube.policies import read_policy
from trimtab.kube.saved_plans import policy_of, read_saved_plan

DUMP = "-f", ROOT / "examples/scale-up.yaml"


@pytest.fixture(scope="module")
def saved():
    return trimtab("plan", *DUMP, "-o", "json").json


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_reads_the_same_however_it_was_saved(tmp_path, saved, encoding):
    (clean := tmp_path / "clean").write_text(json.dumps(saved))
    (other := tmp_path / "other").write_text(yaml.dump(saved), encoding, newline="\r\n")

    assert read_saved_plan(str(other)) == read_saved_plan(str(clean))


@pytest.mark.parametrize("name", ["nightly", "prices", "quota", "retire"])
def test_a_plan_keeps_its_policy(tmp_path, name):
    written = ROOT / f"manifests/examples/{name}.yaml"
    (path := tmp_path / "plan").write_text(
        trimtab("plan", *DUMP, "--policy", written, "-o", "yaml").out
    )

    kept, original = policy_of(read_saved_plan(str(path)), ""), read_policy(str(written))

    assert (kept.name, kept.spec.goals, kept.spec.schedule) == (
        original.name,
        original.spec.goals,
        original.spec.schedule,
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda plan: "", "holds no plans"),
        (lambda plan: json.dumps(plan)[:500], "not valid JSON"),
        (lambda plan: json.dumps(plan["policy"]), "is no plan from"),
        (lambda plan: json.dumps(plan | {"moves": plan["moves"] * 2}), "one pod twice"),
        (lambda plan: json.dumps(plan | {"whatIf": {"changes": []}}), "is a what-if"),
        (lambda plan: json.dumps(plan | {"policy": None}), "pass --policy"),
    ],
)
def test_a_bad_plan_is_refused_before_the_cluster_is_asked(saved, damage, message):
    done = trimtab("run", "--plan", "-", stdin=damage(saved).encode())

    assert done.status == 2
    assert message in done.error
