"""The room of a placeholder goes to the pod that it was displaced for, and not to its own kind."""

import pytest

from support.command import finish
from support.live import promises
from support.live.control_plane import free_port
from support.manifests import App, node, placeholder, resource

CLASS = resource("PriorityClass", "spare", value=-10)
NEVER = resource("PriorityClass", "patient", value=0, preemptionPolicy="Never")


def spare(on, cpu):
    pod = {"priorityClassName": "spare", "terminationGracePeriodSeconds": 0}
    return placeholder("spare", on, cpu, pod=pod)


@pytest.mark.parametrize("replicas", [1, 2], ids=["surged", "evicted first"])
def test_a_drain_moves_pods_into_the_room_of_placeholders(stage, replicas):
    web = App("web", {"a": replicas}, cpu=3, pod={"priorityClassName": "patient"})
    stage.set_up(CLASS, NEVER, node("a"), node("b"), web, spare({"b": 2, "": 1}, 4))

    address = f"127.0.0.1:{free_port()}"
    done = finish(stage.start("drain", "a", "--steer-address", address, "-ojson"))

    assert (done.status, stage.layout("web")) == (0, {"b": replicas})
    assert sorted(done.results) == ["Displaced"] * replicas + ["Landed"] * replicas
    assert stage.fewest_ready("web") == 1
    promises.assert_no_marks(stage)


def test_a_pod_that_may_not_preempt_gets_a_placeholders_room(stage):
    stage.set_up(CLASS, NEVER, node("a"), spare({"a": 1}, 6))
    stage.add(App("big", {"": 1}, cpu=5, pod={"priorityClassName": "patient"}))

    done = stage.run(goals=[{"makeRoom": {}}])

    assert (done.results, stage.layout("big")) == (["Displaced"], {"a": 1})
    promises.assert_no_marks(stage)
