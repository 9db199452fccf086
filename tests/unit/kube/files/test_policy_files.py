import json
import re

import pytest

from support.command import ROOT
from support.manifests import policy
from trimtab.kube.files.policies import read_policy
from trimtab.model.crd.policy import Policy
from trimtab.model.errors import InputError

HEAD = "apiVersion: trimtab.dev/v1alpha1\nkind: RebalancePolicy\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (path := tmp_path / "policy.yaml").write_bytes(text.encode(encoding))
        return read_policy(str(path)).spec

    return read


@pytest.mark.parametrize(
    "spec", ["", "spec:", "spec: {}", "spec: {limits: , goals: [repair: , spread: ]}"]
)
def test_an_empty_spec_is_the_default_and_evicts_nothing(read, spec):
    assert read(HEAD + spec) == Policy()
    assert Policy().mode == "Plan"


def test_the_example_and_the_manual_show_the_defaults(read):
    manual = re.search(
        r"```yaml\n(.*?)```", (ROOT / "docs/reference/policy.md").read_text(), re.DOTALL
    )

    assert read((ROOT / "examples/policy.yaml").read_text()) == read(manual[1]) == Policy()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(read, encoding):
    text = f"# café\n---\nkind: Namespace\n---\n{HEAD}spec:\n  mode: Apply  # go\n---\n"

    assert read(text.replace("\n", "\r\n"), encoding) == Policy(mode="Apply")
    assert read(json.dumps(policy(), indent="\t"), encoding).protect.min_pod_age == "0s"


def test_a_time_needs_no_quotes(read):
    (window,) = read(
        f"{HEAD}spec: {{schedule: {{windows: [{{start: 22:00, end: 04:00}}]}}}}"
    ).schedule.windows

    assert (window.start, window.end) == ("22:00", "04:00")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            "{limits: {maxEviction: 1}}",
            "spec.limits.maxEviction: unknown field; did you mean maxEvictions?",
        ),
        (
            "{goals: [spred: {}]}",
            "spec.goals[0].spred: this release has no such goal; did you mean spread?",
        ),
        ("{goals: [spread]}", "spec.goals[0]: must be a mapping, as in `- spread: {}`"),
        ("{goals: [{}]}", "spec.goals[0]: name exactly one goal"),
        ("{goals: [spread: {maxSkew: 0}]}", "spec.goals[0].spread.maxSkew: Expected `int` >= 1"),
        ("{goals: [spread: {topologyKeys: zone}]}", "topologyKeys: Expected `array`"),
        ("{goals: [spread: {topologyKeys: [a b]}]}", "topologyKeys[0]: 'a b' is not a label key"),
        ("{goals: [spread: {topologyKeys: [a, a]}]}", "lists a key twice"),
        ("{mode: apply}", "spec.mode: cannot be 'apply'; did you mean Apply?"),
        pytest.param(f"{{mode: 0x{'f' * 5000}}}", "spec.mode: cannot be '0xfff", id="huge"),
        ("{suspend: 'true'}", "spec.suspend: Expected `bool`"),
        (
            "{protect: {allow: [Jobs]}}",
            "spec.protect.allow[0]: cannot be 'Jobs'; did you mean Job?",
        ),
        ("{protect: {minPodAge: 5}}", "spec.protect.minPodAge: 5 is not a duration"),
        ("{protect: {minPodAge: 1d}}", "spec.protect.minPodAge: '1d' is not a duration"),
        ("{limits: {maxEvictions: -1}}", "spec.limits.maxEvictions: Expected `int` >= 0"),
        ("{scope: {podSelector: {app: web}}}", "labels go under matchLabels"),
        ("{scope: {podSelector: {matchLabels: {v: 1}}}}", "matchLabels.v: must be text"),
        ("{scope: {podSelector: {matchExpressions: [{key: a, operator: In}]}}}", "In needs values"),
        ("{schedule: {windows: [{start: '22:00'}]}}", "missing required field `end`"),
        ("{mode: Plan, mode: Apply}", "line 3: key 'mode' appears twice"),
        ("{}\nmode: Apply", "mode: unknown field; it belongs under spec"),
        ("[", "line 4"),
    ],
)
def test_a_mistake_is_named(read, spec, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(f"{HEAD}spec: {spec}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no documents"),
        (f"{HEAD}---\n{HEAD}", "holds 2 documents"),
        (HEAD.replace("v1alpha1", "v2"), "apiVersion: must be trimtab.dev/v1alpha1"),
        (HEAD + "#" * 2**20, "larger than 1 MiB"),
    ],
    ids=["empty", "two", "version", "large"],
)
def test_a_file_that_is_not_one_policy(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
