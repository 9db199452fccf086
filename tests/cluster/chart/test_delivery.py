"""Each way of installing the chart: from the first release, through a change, to an uninstall."""

import pytest

from support import command
from support.live.control_plane import eventually
from support.live.helm import CHART, FIRST_CHART, kubectl
from support.live.policies import POLICIES, QUICK, Policies
from support.live.stage import LEASES, WEBHOOKS
from support.manifests import App, node, taint, zones

PROMPT = {"protect": {"minPodAge": "0s"}, "schedule": QUICK}
KINDS = "clusterroles,clusterrolebindings,roles,rolebindings,sa,deployments,jobs,svc,configmaps"
KINDS += ",validatingadmissionpolicies,validatingadmissionpolicybindings"
KINDS += ",mutatingwebhookconfigurations"


class ByHelm:
    def __init__(self, release, major):
        self.release, release.major = release, major

    def install_first_release(self, **values):
        self.release.apply("install", chart=FIRST_CHART, **values)

    def upgrade_with_its_values(self):
        done = self.release.helm("upgrade", CHART, "--reuse-values")
        assert done.status == 0, done.err

    def apply(self, verb="upgrade", **values):
        self.release.apply(verb, **values)

    def uninstall(self):
        uninstall = self.release.helm("uninstall", wait=False)
        assert self.release.run_to_end(self.release.pod("cleanup")).status == 0
        assert command.finish(uninstall).status == 0


class ByKubectl:
    def __init__(self, release):
        self.release, self.stage = release, release.stage

    def install_first_release(self, **values):
        Policies(self.stage).install_crd()
        flags = "--api-versions", "trimtab.dev/v1alpha1", "--no-hooks"
        path = self.release.render(*flags, chart=FIRST_CHART, **values)
        assert kubectl(self.stage, "apply", "-f", path).status == 0

    def apply(self, verb="", **values):
        done = kubectl(self.stage, "apply", "-f", self.release.render(**values))
        assert done.status == 0, done.err

    upgrade_with_its_values = apply

    def uninstall(self):
        assert kubectl(self.stage, "delete", "-f", self.release.render()).status == 0
        assert command.finish(self.stage.start("cleanup", "--delete-lease")).status == 0


@pytest.fixture(params=["helm3", "helm4", "kubectl"])
def tool(request, release):
    name = request.param
    return ByKubectl(release) if name == "kubectl" else ByHelm(release, name[-1])


def names_left(release):
    selector = "-lapp.kubernetes.io/name=trimtab"
    found = kubectl(release.stage, "get", KINDS, "-n", release.namespace, selector, "-oname")
    assert found.status == 0
    # kubectl 1.30 prints an empty list of admission policies as an object.
    return [name for name in found.out.split() if not name.endswith("<unknown>")]


@pytest.mark.parametrize(
    "tool",
    ["helm4", *(pytest.param(name, marks=pytest.mark.slow) for name in ("helm3", "kubectl"))],
    indirect=True,
)
def test_the_first_release_upgrades_follows_its_values_and_uninstalls_in_mid_wave(
    stage, release, tool
):
    full = App("api", {"a": 2}, cpu=4), App("web", {"b": 2}, cpu=4)
    held = [taint("trimtab.dev/emptied-until", "PreferNoSchedule", "9999999999")]
    tools = node("tools", cpu=1, labels={"pool": "tools"}, taints=held)
    stage.set_up(zones("ab"), tools, *full)
    stage.kubelets.termination_seconds = 1
    policies, limited = Policies(stage), PROMPT | {"limits": {"maxEvictions": 7}}
    values = {"nodeSelector": {"pool": "tools"}, "allow": {"taints": True}}
    tool.install_first_release(policy={"spec": limited}, **values)
    policies.patch(limits={"maxEvictionsPerDay": 99})
    before, pods = stage.call("GET", f"{POLICIES}/default"), [release.pod()]

    tool.upgrade_with_its_values()
    pods.append(release.pod(but=pods))
    operator = release.start(pods[-1])

    policies.await_condition("Balanced", "False", "MovesPlanned")
    after = stage.call("GET", f"{POLICIES}/default")
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert (after["spec"]["limits"]["maxEvictions"], after["spec"]["mode"]) == (7, "Plan")
    assert pods[-1]["spec"]["nodeSelector"] == {"pool": "tools"}

    operator.kill()
    tool.apply(policy={"spec": PROMPT | {"mode": "Apply"}})
    pods.append(release.pod(but=pods))
    stage.kubelets.termination_seconds = 8
    operator = release.start(pods[-1])

    eventually(lambda: len(stage.gated()) == 2, "gated replacements")
    operator.kill()
    limits = policies.spec()["limits"]
    assert (limits["maxEvictions"], limits["maxEvictionsPerDay"]) == (50, 99)
    assert kubectl(stage, "diff", "-f", release.render()).out == ""

    lease = f"/apis/coordination.k8s.io/v1/namespaces/{release.namespace}/leases/trimtab"
    stage.call("PATCH", lease, {"spec": {"leaseDurationSeconds": 1}})
    tool.uninstall()

    assert (stage.gated(), stage.items(WEBHOOKS)) == ([], [])
    assert not [each for each in stage.items("/api/v1/nodes") if each["spec"].get("taints")]
    assert not stage.items(f"{LEASES}?fieldSelector=metadata.name%3Dtrimtab")
    assert stage.plane.send("GET", f"{POLICIES}/default").status == 404
    assert [name for name in names_left(release) if "trimtab-history" not in name] == []


@pytest.mark.parametrize(
    "tool",
    [
        pytest.param("helm3", marks=pytest.mark.slow),
        "helm4",
        pytest.param("kubectl", marks=pytest.mark.slow),
    ],
    indirect=True,
)
def test_each_tool_installs_the_same_and_applying_it_again_changes_nothing(stage, release, tool):
    tool.apply("install", networkPolicy={"enabled": True}, standby={"enabled": True})
    path = release.render()

    adopted = kubectl(stage, "apply", "--server-side", "--dry-run=server", "-f", path)
    changed = kubectl(stage, "diff", "-f", path)
    again = kubectl(stage, "apply", "-f", path).out and kubectl(stage, "apply", "-f", path).out

    assert (adopted.status, changed.status, changed.out) == (0, 0, ""), adopted.err
    # kubectl sends a budget's selector each time, and so calls it configured.
    said = [line for line in again.splitlines() if not line.startswith("poddisruptionbudget")]
    assert [line for line in said if not line.endswith(" unchanged")] == []
