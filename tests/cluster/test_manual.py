"""The tutorial and the jobs, followed word for word on the cluster of `make sandbox`."""

import pytest

from support import manual
from support.live import shop
from support.live.policies import Policies


@pytest.mark.parametrize("page", manual.with_examples(in_sandbox=True))
def test_a_pages_examples_print_what_it_shows_in_the_sandbox(page, stage, tmp_path):
    if "kubectl apply -f manifests/crd.yaml\n" in manual.PAGES[page]:
        Policies(stage).remove_crd()
    shop.skew(stage)

    assert manual.follow(page, tmp_path, shop.shell_environment(stage.plane, tmp_path))
