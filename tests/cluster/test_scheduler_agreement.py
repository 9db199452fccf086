"""The real scheduler is the judge: a nominated pod lands on its node exactly if it fits there."""

import os
import random
from collections import Counter

import pytest

from support.control_plane import eventually
from support.dumps import read
from support.random_specs import random_cluster, random_pod
from trimtab.kube.api import Api
from trimtab.kube.cluster import LiveCluster
from trimtab.kube.kubeconfig import log_in
from trimtab.scheduling.filters import filter_for
from trimtab.scheduling.placement import Placement

CLUSTERS = int(os.environ.get("TRIMTAB_TEST_CLUSTERS", "4"))
PROBES = 16
GATE = {"schedulingGates": [{"name": "trimtab.dev/steering"}]}


def path_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def scheduler_accepts(stage, cluster, pod, node):
    cluster.release(read(pod), nominate=node)

    def decided():
        found = read(stage.call("GET", path_of(pod)))
        return found if found.node or found.unschedulable else None

    landed = eventually(decided, "the scheduler").node
    stage.call("DELETE", path_of(pod), {"gracePeriodSeconds": 0})
    return landed == node


@pytest.mark.parametrize("seed", range(CLUSTERS))
def test_the_filters_agree_with_kube_scheduler(stage, seed):
    dice, cluster = random.Random(seed), LiveCluster(Api(log_in(str(stage.kubeconfig), None)))
    stage.set_up(*random_cluster(dice))
    stage.kubelets.termination_seconds = 600
    for index in range(9):
        resident = random_pod(dice, f"resident-{index}", odds=0.2)
        resident["spec"]["nodeName"] = f"n{dice.randrange(5)}"
        stage.create(resident)
    stage.call("DELETE", path_of(resident))
    verdicts = Counter()

    for index in range(PROBES):
        probe = random_pod(dice, f"probe-{index}", odds=0.2)
        probe["spec"] |= GATE
        for name in (f"n{number}" for number in range(5)):
            probe["metadata"]["name"] = f"probe-{index}-{name}"
            pod, snapshot = stage.create(probe), cluster.snapshot()
            objection = filter_for(read(pod), Placement(snapshot))(snapshot.nodes[name])
            accepted = scheduler_accepts(stage, cluster, pod, name)
            assert accepted == (objection is None), (name, objection, probe)
            verdicts[objection] += 1

    print(verdicts)
    assert len(verdicts) > 3
