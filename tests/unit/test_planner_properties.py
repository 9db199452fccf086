"""Seeded properties of the planner."""

import itertools
import os
import random

import pytest

from support.brute_force import Tiny
from support.dumps import after, objects, snapshot
from support.generated import crowded_cluster, ruled_cluster
from support.manifests import HOST, policy
from trimtab.kube.policies import parse_policy
from trimtab.planning import search
from trimtab.planning.planner import make_plan
from trimtab.report.data import plan_document

TINY_CLUSTERS = int(os.environ.get("TRIMTAB_TEST_SEEDS", "300"))
UNLIMITED = {"maxEvictions": 10_000, "maxPlanningTime": "1h"}


def score(plan, when="after"):
    return tuple(getattr(rank, when) for goal in plan.goals for rank in goal.ranks)


def tiny_case(seed):
    tiny = Tiny(seed)
    return tiny, snapshot(*tiny.manifests()), parse_policy(tiny.policy())


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(search.Search, "is_small", False)
    monkeypatch.setattr(search, "FLOORS_CELLS", 0)


@pytest.mark.parametrize("seed", range(TINY_CLUSTERS))
def test_it_equals_brute_force_and_converges(seed):
    tiny, cluster, rules = tiny_case(seed)

    plan = make_plan(cluster, rules)

    costly = sum(move.pod.priority > 0 for move in plan.moves)
    assert (score(plan), len(plan.moves), costly) == tiny.best()
    assert plan.lower_bound <= len(plan.moves)
    assert "MaxEvictions" in plan.cut_short or not make_plan(after(cluster, plan), rules).moves


@pytest.mark.parametrize("seed", range(TINY_CLUSTERS // 2))
def test_the_search_for_large_clusters_never_claims_too_much(seed, as_if_large):
    tiny, cluster, rules = tiny_case(seed)

    plan, (best_score, fewest, _) = make_plan(cluster, rules), tiny.best()

    assert (score(plan), len(plan.moves)) >= (best_score, fewest)
    assert not plan.optimal or (score(plan), len(plan.moves)) == (best_score, fewest)
    assert score(plan) != best_score or plan.lower_bound <= fewest


@pytest.mark.parametrize("seed", range(TINY_CLUSTERS // 5))
@pytest.mark.parametrize("steered", [True, False])
def test_with_every_kind_of_rule_the_replay_passes_and_the_scores_are_true(seed, steered):
    cluster, rules = snapshot(*ruled_cluster(seed)), parse_policy(policy(limits=UNLIMITED))

    plan = make_plan(cluster, rules, steered=steered)

    assert score(plan) < score(plan, "before") or not plan.moves
    assert all(finding.met or finding.obstacles for finding in plan.findings)
    if plan.optimal:
        assert not make_plan(after(cluster, plan), rules).moves


@pytest.mark.parametrize("seed", range(2))
def test_neighbourhoods_reach_what_single_moves_cannot(seed, as_if_large):
    cluster = snapshot(*crowded_cluster(seed, nodes=12))
    rules, stages = parse_policy(policy([HOST], limits=UNLIMITED)), {}

    def progress(stage, layout):
        stages.setdefault(stage, layout.score())

    plan = make_plan(cluster, rules, progress=progress)

    assert score(plan) < stages["solving a few nodes at a time"]
    assert not make_plan(after(cluster, plan), rules).moves


def test_the_same_objects_in_any_order_give_the_same_plan():
    items, rules = objects(*crowded_cluster(0, nodes=6)), parse_policy(policy(limits=UNLIMITED))
    shuffled = random.Random(0).sample(items, len(items))

    first, second = (plan_document(make_plan(snapshot(each), rules)) for each in (items, shuffled))

    assert first == second
    assert first["moves"]


@pytest.mark.parametrize("checks", [0, 10, 30])
def test_a_search_that_is_stopped_at_any_point_gives_a_valid_plan_and_says_so(checks):
    cluster, asked = snapshot(*crowded_cluster(0, nodes=12)), itertools.count()
    rules = parse_policy(policy(limits=UNLIMITED))

    plan = make_plan(cluster, rules, interrupted=lambda: next(asked) >= checks)

    assert (list(plan.cut_short), plan.optimal) == (["MaxPlanningTime"], False)
    assert (score(plan) < score(plan, "before")) == bool(checks)


def test_the_policy_sets_the_time_limit():
    rules = parse_policy(policy(limits={"maxPlanningTime": "0s"}))

    assert "MaxPlanningTime" in make_plan(snapshot(*crowded_cluster(0, nodes=6)), rules).cut_short
