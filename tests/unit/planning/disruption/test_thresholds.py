import pytest

from support.dumps import obstacles, plan, reasons
from support.manifests import App, node

NODES = node("a"), node("b")
HIGH = App("gold", {"a": 2}, pod={"priority": 1000, "priorityClassName": "high"})
LOW = App("web", {"a": 4}, pod={"priority": 999})


def moved(*apps, **protect):
    return {move.pod.labels["app"] for move in plan(*NODES, *apps, protect=protect).moves}


@pytest.mark.parametrize(
    "protect", [{"priorityThreshold": 1000}, {"priorityClassThreshold": "high"}]
)
def test_pods_at_the_priority_threshold_stay(protect):
    assert moved(HIGH, LOW, **protect) == {"web"}


def test_every_pod_stays_while_none_shows_the_value_of_the_class():
    made = plan(*NODES, LOW, protect={"priorityClassThreshold": "high"})

    assert not made.moves
    assert "give its value as protect.priorityThreshold" in obstacles(made, "web")[0]


def test_workloads_with_too_few_replicas_stay():
    assert moved(HIGH, LOW, minReplicas=4) == {"web"}
    assert reasons(plan(*NODES, LOW, protect={"minReplicas": 5}), "web-0") == {"FewReplicas"}
