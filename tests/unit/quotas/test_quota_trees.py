import pytest

from support.dumps import plan, snapshot
from support.manifests import node, policy, resource
from support.quotas import FOUR_TEAMS, app, flavored, parent, quota, root, stored_tree, team
from trimtab.kube.files.policies import parse_policy
from trimtab.model.errors import InputError
from trimtab.quotas.trees import doubts_about
from trimtab.report.data import plan_document
from trimtab.report.table import plan_table

CLUSTER = node("n"), app("a-web", {"n": 8}), app("b-web", {"": 2})
TWO = root(8, team("a", 4), team("b", 4))


def deep(levels):
    return parent(f"q{levels}", 1, 1, deep(levels - 1)) if levels > 1 else team("a", 1)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (root(8, team("a", 5, 4)), "quota a: its min of cpu (5) is above its max (4)"),
        (
            root(8, team("a", "4500m"), team("b", 4)),
            "quota root: its children's min of cpu adds up to 8500m",
        ),
        (root(8, parent("p", None, 8, team("a", 1))), "quota p: its children's min"),
        (parent("top", 8, 9), "quota top: the root's min and max must be equal"),
        (parent("top", 8, {"cpu": 8, "memory": "1Gi"}), "differ for memory"),
        (
            root(8, team("a", 1), team("b", 1, namespaces=["a"])),
            "quota b: namespace a belongs to quota a",
        ),
        (root(8, team("a", 1), team("a", 1, namespaces=[])), "quota a: two quotas have this name"),
        (root(8, team("a", 1, children=[team("b", 1)])), "quota a: it has children and namespaces"),
        (root(8, team("a", "1 cpu")), "quota a: min.cpu: '1 cpu' is not a quantity"),
        (root(8, team("a", -1)), "quota a: min.cpu: -1 is negative"),
        (root(8, team("A b", 1)), "'A b' cannot name a namespace"),
        (deep(7), "6 levels"),
    ],
)
def test_a_bad_tree_is_refused_by_name_wherever_it_stands(tree, message):
    with pytest.raises(InputError) as inline:
        parse_policy(policy(goals=quota(tree)))
    with pytest.raises(InputError) as stored:
        plan(*CLUSTER, stored_tree(tree), goals=[{"quota": {}}])

    assert message in str(inline.value)
    assert message in str(stored.value)


def test_a_bad_tree_that_the_policy_does_not_use_is_no_error():
    assert plan(*CLUSTER, stored_tree(root(8, team("a", "x"))), goals=quota(TWO)).moves


def elastic(namespace, least, most):
    spec = {"min": {"cpu": least}, "max": {"cpu": most}}
    return resource("ElasticQuota", "q", {"namespace": namespace}, spec=spec)


@pytest.mark.parametrize(
    "stored",
    [
        [stored_tree(TWO | {"newerField": 1})],
        [stored_tree(TWO), stored_tree(root(1), "other"), elastic("a", 8, 8)],
        [elastic("a", "4", 8), elastic("b", "4000m", 8)],
    ],
)
def test_stored_quotas_give_the_plan_of_the_same_tree_inline(stored):
    inline, found = plan(*CLUSTER, goals=quota(TWO)), plan(*CLUSTER, stored, goals=[{"quota": {}}])

    assert [m.pod for m in found.moves] == [m.pod for m in inline.moves] != []
    assert found.quotas[0].quota.max == {"cpu": 8000}


def test_absent_objects_are_an_error_only_if_the_policy_names_them():
    assert not plan(*CLUSTER, goals=[{"quota": {}}]).moves
    with pytest.raises(InputError, match="ElasticQuotaTree, and none was found"):
        plan(*CLUSTER, elastic("a", 4, 8), goals=[{"quota": {"source": "ElasticQuotaTree"}}])
    with pytest.raises(InputError, match="quota a: ResourceFlavor spot was not found"):
        plan(*CLUSTER, goals=quota(root(8, team("a", 4, **flavored("spot")))))


def test_a_root_above_the_cluster_is_warned_of():
    def doubts(cpu):
        settings = parse_policy(policy(goals=quota(TWO))).goals[0].quota
        return list(doubts_about(settings, snapshot(node("n", cpu=cpu))))

    assert doubts(8) == []
    assert doubts(7.5) == [
        "quota root exceeds the cluster: its min of cpu is 8, and the nodes have 7500m"
    ]


def test_the_plan_shows_the_tree():
    teams = app("team1-web", {"n": 4}, 5), app("team3-web", {"": 2}, 5)
    made = plan(node("n", cpu=20), *teams, goals=quota(FOUR_TEAMS))

    assert (
        "  QUOTA      RESOURCE  MIN  MAX  USED      BORROWED  PENDING\n"
        "  root       cpu       40   40   20        0         2\n"
        "    a        cpu       20   40   20 -> 10  0         0 -> 2\n"
        "      team1  cpu       10   20   20 -> 10  10 -> 0   0 -> 2\n"
    ) in plan_table(made)
    assert plan_document(made)["quotas"][2] == {
        "name": "team1",
        "parent": "a",
        "namespaces": ["team1"],
        "pending": 0,
        "pendingAfter": 2,
    } | {
        field: {"cpu": cores}
        for field, cores in {
            "min": 10,
            "used": 20,
            "borrowed": 10,
            "max": 20,
            "usedAfter": 10,
            "borrowedAfter": 0,
        }.items()
    }
