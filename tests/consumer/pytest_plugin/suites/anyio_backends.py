import anyio
import pytest

from tests.consumer.virtual_time import VirtualTimeLoop


@pytest.fixture(params=[("asyncio", {"loop_factory": VirtualTimeLoop}), "trio"], ids=["virtual", "trio"])
def anyio_backend(request):
    return request.param


@pytest.mark.resource_consumer(period="1h", cpu="100m")
async def test_runs_on_the_suites_backend(local_consumer):
    await local_consumer.wait_for_delivery()
    assert anyio.current_time() >= 3600


def test_a_def_test_is_not_repeated(local_consumer): ...
