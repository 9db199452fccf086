"""The API server and the command line hold a policy to the same rules."""

import pytest

from support.live.control_plane import RefusedError
from support.live.policies import POLICIES
from trimtab.kube.files.policies import parse_policy
from trimtab.model.crd.policy import API_VERSION, KIND, Policy
from trimtab.model.errors import InputError


def document(**fields):
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": "p"}, **fields}


def window(**fields):
    return {"schedule": {"windows": [{"start": "22:00", "end": "04:00", **fields}]}}


def expression(**fields):
    return {"scope": {"podSelector": {"matchExpressions": [{"key": "app", **fields}]}}}


def test_the_api_servers_defaults_are_the_parsers(stage, policies):
    stored = stage.call("POST", POLICIES, document())

    assert (parse_policy(stored), stored["spec"]["limits"]["maxEvictions"]) == (Policy(), 50)
    assert stage.call("GET", f"{POLICIES}/p")["status"] == {"observedGeneration": -1}


BAD = [
    ({"mode": "apply"}, 'supported values: \\"Apply\\", \\"Plan\\"'),
    ({"goals": [{}]}, "name exactly one goal, as in `- spread: {}`"),
    ({"goals": [{"spred": {}}]}, "name exactly one goal"),
    ({"goals": [{"spread": {"maxSkew": 0}}]}, "should be greater than or equal to 1"),
    ({"goals": [{"spread": {"topologyKeys": ["a", "a"]}}]}, "lists a key twice; remove one"),
    ({"goals": [{"spread": {"topologyKeys": ["a b"]}}]}, "must be a label key such as"),
    ({"goals": [{"spread": {}, "survive": {}}]}, "name exactly one goal"),
    ({"goals": [{"survive": {"minSurvivors": "150%"}}]}, "a count, or a percentage such as"),
    ({"goals": [{"survive": {"minSurvivors": -1}}]}, "a count, or a percentage such as"),
    ({"goals": [{"balance": {}}]}, "set maxUtilization, maxDeviation or maxUsage"),
    ({"goals": [{"balance": {"maxUtilization": {"cpu": 120}}}]}, "less than or equal to 100"),
    ({"goals": [{"pack": {"maxUtilization": {"cpu": "90%"}}}]}, "must be of type integer"),
    (
        {"goals": [{"pack": {"prices": {"label": "type", "values": {}}}}]},
        "values must name a price",
    ),
    ({"goals": [{"pack": {}}, {"pack": {}}]}, "goals lists pack twice"),
    (
        {"goals": [{"pack": {}}, {"balance": {"maxDeviation": {"cpu": 5}}}]},
        "balance.maxDeviation would refill",
    ),
    ({"goals": [{"retire": {"failed": False}}]}, "set maxAge or maxRestarts"),
    ({"goals": [{"retire": {"matching": [{"phases": ["Running"]}]}}]}, "every replacement too"),
    ({"goals": [{"retire": {"matching": [{"maxAge": "0s"}]}}]}, "every replacement too"),
    ({"goals": [{"retire": {"matching": [{"conditions": [{"type": "Ready"}]}]}}]}, "healthy pod"),
    ({"goals": [{"retire": {"matching": [{"conditions": [{}]}]}}]}, "set type, status, reason"),
    ({"goals": [{"retire": {"maxAge": "1m"}}]}, "must not be shorter than protect.minPodAge"),
    ({"protect": {"minPodAge": "1d"}}, "must be a duration such as 30s, 5m or 1h30m"),
    ({"protect": {"allow": ["Jobs"]}}, "supported values"),
    ({"limits": {"maxEvictionsPerDay": -1}}, "should be greater than or equal to 0"),
    ({"schedule": {"interval": "0s"}}, "interval must be 1s or longer"),
    (window(start="10pm"), "must be a time such as 04:00"),
    (window(end="22:00"), "for a whole day write 00:00 and 24:00"),
    (window(timeZone="Berlin"), "must be an IANA time zone such as Europe/Berlin"),
    (window(days=["Monday"]), "supported values"),
    (expression(operator="In"), "give values for In and NotIn"),
    (expression(operator="Exists", values=["x"]), "none for Exists"),
]


def test_both_refuse_a_bad_policy_and_the_api_server_names_the_fix(stage, policies):
    for spec, fix in BAD:
        with pytest.raises(InputError):
            parse_policy(document(spec=spec))
        with pytest.raises(RefusedError) as refusal:
            stage.call("POST", POLICIES, document(spec=spec))
        assert fix in str(refusal.value)


def test_both_read_a_good_policy_alike(stage, policies):
    good = [
        window(timeZone="America/Argentina/Buenos_Aires", days=["Sat"], end="24:00"),
        {"goals": [{"survive": {"minSurvivors": least}} for least in (0, "2", "50%")]},
        expression(operator="NotIn", values=["a"]),
        {
            "goals": [{"spread": {"topologyKeys": []}}, {"spread": {}}],
            "protect": {"minPodAge": "0"},
        },
        {"execution": {"steering": "None", "readyTimeout": "1h.5m"}, "goals": []},
    ]
    for spec in good:
        stored = stage.call("POST", f"{POLICIES}?dryRun=All", document(spec=spec))
        assert parse_policy(stored) == parse_policy(document(spec=spec))
