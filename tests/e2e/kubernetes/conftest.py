import pytest

from .cluster import Cluster


def pytest_collection_modifyitems(items):
    """Begin with the tests that take minutes, or one of them would be left running by itself at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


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


@pytest.fixture
def with_keda(cluster):
    if not cluster.has_keda:
        pytest.skip("needs KEDA: use a cluster that has it, or give the testbed its programs in TESTBED_KEDA")


@pytest.fixture
def with_vpa(cluster):
    if not cluster.has_vpa:
        pytest.skip("needs the VPA: use a cluster that has it, or give the testbed its programs in TESTBED_VPA")


@pytest.fixture
def without_keda(cluster):
    if cluster.has_keda:
        pytest.skip("needs a cluster without KEDA, which serves the external metrics API")
