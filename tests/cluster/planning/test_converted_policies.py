"""The API server takes what `convert` writes."""

import random

import yaml

from support.descheduler import random_policy
from support.live.policies import POLICIES
from trimtab.kube.descheduler.conversion import convert_documents
from trimtab.kube.files.policies import parse_policy


def test_the_api_server_reads_converted_policies_as_the_parser_does(stage, policies):
    for seed in range(60):
        text = convert_documents([random_policy(random.Random(seed))]).text()
        for written in yaml.safe_load_all(text):
            stored = stage.call("POST", f"{POLICIES}?dryRun=All&fieldValidation=Strict", written)

            assert parse_policy(stored) == parse_policy(written)
