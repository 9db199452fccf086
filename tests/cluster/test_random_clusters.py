"""Seeded clusters with every kind of rule and any ranking of goals, run for real."""

import os
import random
from collections import Counter

import pytest

from support import promises
from support.generated import crowded_cluster, lively_cluster, random_goals, ruled_cluster
from support.manifests import App

CLUSTERS = int(os.environ.get("TRIMTAB_TEST_CLUSTERS", "4"))


def staged(stage, seed):
    dice = random.Random(seed)
    make = lively_cluster, ruled_cluster, lively_cluster, lambda seed: crowded_cluster(seed, 4)
    things = make[seed % 4](seed)
    # Every pod is new here, so an age would hold for all of them or for none.
    goals = [goal for goal in random_goals(dice) if "retire" not in goal]
    goals += [{"spread": {}}] * ({"spread": {}} not in goals and dice.random() < 0.7)
    stage.set_up(*things)
    stage.kubelets.termination_seconds = 0.3
    spec = {"goals": goals, "execution": {"surge": dice.choice(["Never", "Never", "Always"])}}
    return [each for each in things if isinstance(each, App)], spec


def count(figures, how, run):
    results = Counter(run.results)
    figures.update({f"{how}: clusters": 1, f"{how}: clusters with moves": bool(results)})
    figures.update({f"{how}: {result}": number for result, number in results.items()})


# In cluster 5, the first wave makes a bystander of a pod that is to move later.
@pytest.mark.parametrize("seed", sorted({*range(CLUSTERS), 5}))
def test_the_outcome_is_the_plan_and_a_second_run_is_idle(stage, figures, seed):
    apps, spec = staged(stage, seed)
    expected = promises.seats(stage)

    run = stage.run(**spec)

    count(figures, "steered", run)
    assert (run.results, run.json["run"]["replans"]) == (["Landed"] * len(run.json["moves"]), 0)
    for move in run.json["moves"]:
        name = move["workload"].rpartition("/")[2]
        expected.update({(name, move["from"]): -1, (name, move["to"]): 1})
    promises.await_rest(stage)
    assert promises.seats(stage) == +expected
    promises.assert_floors_held(stage, apps)
    promises.assert_no_marks(stage)
    again = stage.run(**spec).results
    figures["steered: evictions in second runs"] += len(again)
    assert run.json["cutShort"] or not again


@pytest.mark.parametrize("seed", range(CLUSTERS if CLUSTERS > 4 else 2))
def test_without_steering_no_pod_is_left_pending_either(stage, figures, seed):
    apps, spec = staged(stage, seed)

    run = stage.run(steer=False, **spec)

    count(figures, "unsteered", run)
    assert run.status == 0
    promises.await_rest(stage)
    promises.assert_floors_held(stage, apps)
    promises.assert_no_marks(stage)
    figures["unsteered: evictions in second runs"] += len(stage.run(steer=False, **spec).results)
