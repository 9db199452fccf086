"""Seeded clusters with every kind of rule, run for real."""

import os

import pytest

from support.generated import crowded_cluster, ruled_cluster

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
