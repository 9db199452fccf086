import pytest

from support.control_plane import ControlPlane
from support.kubelets import Kubelets
from support.proxy import Proxy
from support.stage import Stage


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("control-plane"))
    try:
        plane.start()
        yield plane
    finally:
        plane.stop()


@pytest.fixture(scope="session")
def kubelets(plane):
    kubelets = Kubelets(plane)
    yield kubelets
    kubelets.stop()


@pytest.fixture
def stage(plane, kubelets, tmp_path):
    stage = Stage(plane, kubelets, tmp_path)
    yield stage
    stage.close()


@pytest.fixture
def proxy(stage):
    """From now on Trimtab talks to the API server through this."""
    proxy = Proxy(stage.plane)
    stage.kubeconfig = stage.plane.kubeconfig("trimtab", proxy.url)
    yield proxy
    proxy.shutdown()
    proxy.server_close()
