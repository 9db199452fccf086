import json
from dataclasses import replace

import msgspec
import pytest
import yaml

from support.command import ROOT, trimtab
from support.dumps import snapshot
from support.seeded.tiny import Tiny
from trimtab.kube.files.policies import parse_policy, read_policy
from trimtab.kube.files.saved_plans import policy_of, read_saved_plan
from trimtab.model.errors import StalePlanError
from trimtab.model.results.saved_plan import SavedPlan
from trimtab.planning.disruption.history import History
from trimtab.planning.planner.pipeline import make_plan
from trimtab.planning.planner.revalidate import revalidate
from trimtab.planning.planner.saved_plan import adopt
from trimtab.report.data import plan_document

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
        (lambda plan: json.dumps(plan["policy"]), "holds a RebalancePolicy"),
        (lambda plan: json.dumps(plan | {"moves": plan["moves"] * 2}), "one pod twice"),
        (lambda plan: json.dumps(plan | {"whatIf": {"changes": []}}), "is a what-if"),
        (lambda plan: json.dumps(plan | {"policy": None}), "pass --policy"),
    ],
)
def test_a_bad_plan_is_refused_before_the_cluster_is_asked(saved, damage, message):
    done = trimtab("run", "--plan", "-", stdin=damage(saved).encode())

    assert done.status == 2
    assert message in done.error


def carried_out(seed, edit=lambda moves: moves):
    """The objections to each wave in turn, with the earlier ones made."""
    tiny = Tiny(seed)
    cluster, rules, history = snapshot(tiny.objects()), parse_policy(tiny.policy()), History()
    document = plan_document(make_plan(cluster, rules))
    saved = msgspec.convert(document | {"moves": edit(document["moves"])}, SavedPlan)
    waves = adopt(saved, cluster, rules, history).waves
    for number, wave in enumerate(waves):
        yield from revalidate(waves[number:], cluster, rules, history, saved=True)
        cluster = cluster.after({move.pod.uid: move.target for move in wave.moves})
        history = replace(history, filled={*history.filled, *(move.target for move in wave.moves)})


@pytest.mark.parametrize("seed", [1322, 2358])
def test_a_node_that_is_overfilled_between_two_waves_is_no_surprise(seed):
    assert not list(carried_out(seed))


@pytest.mark.parametrize("seed", [113, 287, 386])
def test_the_first_half_of_a_chain_is_not_carried_out_by_itself(seed):
    with pytest.raises(StalePlanError, match="no longer gain"):
        list(carried_out(seed, lambda moves: [move for move in moves if move["wave"] == 1]))
