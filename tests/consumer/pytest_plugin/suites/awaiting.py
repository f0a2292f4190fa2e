import asyncio

import pytest

from resource_consumer import ResourceConsumer

pytestmark = pytest.mark.resource_consumer(period="50ms", metrics={"QPS": 1})


async def test_breaks_during_a_wait(local_consumer, faults):
    faults(local_consumer).break_the_background()
    await local_consumer.run_scenario({"steps": [{"for": "1h"}]})


async def test_breaks_unnoticed(local_consumer, faults):
    await faults(local_consumer).break_the_background().wait_until_broken()


async def test_load_is_refused(local_consumer, faults):
    faults(local_consumer).refuse_the_load()
    async for event in local_consumer.events():
        if event.kind == "load_judged" and event.outcome == "refused":
            break


async def test_the_next_one_is_fine(local_consumer):
    assert isinstance(local_consumer, ResourceConsumer)
    await local_consumer.wait_for_delivery()


@pytest.fixture
async def loaded(local_consumer):
    await local_consumer.wait_for_delivery()
    yield asyncio.get_running_loop()
    await local_consumer.wait_for_delivery()  # it still runs


async def test_through_a_fixture(loaded):
    assert loaded is asyncio.get_running_loop()


class TestClass:
    @pytest.mark.usefixtures("local_consumer")
    async def test_in_a_class(self): ...


async def test_needs_a_context(throwaway_consumer): ...


@pytest.mark.resource_consumer("k8s://default/deploy/web")
async def test_needs_a_context_too(workload_consumer): ...
