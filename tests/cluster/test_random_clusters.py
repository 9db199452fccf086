"""Seeded clusters with every kind of rule, run for real."""

import os
import random

import pytest

from support.generated import crowded_cluster, random_goals, ruled_cluster

CLUSTERS = int(os.environ.get("TRIMTAB_TEST_CLUSTERS", "4"))


@pytest.mark.parametrize("seed", range(CLUSTERS))
def test_every_replacement_lands_as_planned_and_a_second_run_is_idle(stage, seed):
    stage.set_up(*(ruled_cluster(seed) if seed % 2 else crowded_cluster(seed, nodes=4)))
    stage.kubelets.termination_seconds = 0.3

    run = stage.run()

    assert (run.results, run.json["run"]["replans"]) == (["Landed"] * len(run.json["moves"]), 0)
    stage.assert_nothing_left()
    stage.settle()
    assert run.json["cutShort"] or not stage.run().results


@pytest.mark.parametrize("seed", range(CLUSTERS))
def test_so_it_is_under_any_ranking_of_goals(stage, seed):
    dice = random.Random(seed)
    # Every pod is new here, so an age would hold for all of them or for none.
    spec = {"goals": [goal for goal in random_goals(dice) if "retire" not in goal]}
    spec["execution"] = {"surge": dice.choice(["Never", "Always"])}
    stage.set_up(*ruled_cluster(seed))
    stage.kubelets.termination_seconds = 0.3

    run = stage.run(**spec)

    assert (run.results, run.json["run"]["replans"]) == (["Landed"] * len(run.json["moves"]), 0)
    stage.assert_nothing_left()
    stage.settle()
    assert run.json["cutShort"] or not stage.run(**spec).results
