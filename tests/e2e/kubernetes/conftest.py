import pytest

from .cluster import Cluster


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def cluster(request, tmp_path):
    context, image = request.config.getoption("--kube-context"), request.config.getoption("--consumer-image")
    if not (context and image):
        pytest.skip("needs a cluster: the testbed's through `make e2e`, or --kube-context and --consumer-image")
    with Cluster(context, image, tmp_path) as cluster:
        yield cluster
