import asyncio

import pytest
import pytest_asyncio

from resource_consumer import ResourceConsumer

on_its_own_loop, on_the_modules_loop = pytest.mark.asyncio, pytest.mark.asyncio(loop_scope="module")


@on_the_modules_loop
@pytest.mark.resource_consumer(period="50ms", metrics={"QPS": 1})
async def test_ours_on_a_wider_loop(local_consumer):
    await local_consumer.wait_for_delivery()


@on_its_own_loop
@pytest.mark.resource_consumer(period="1h", metrics={"QPS": 1})
async def test_a_timeout_cancels_a_wait(local_consumer):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(local_consumer.wait_for_delivery(), 0.05)
    while local_consumer._run.stream._waiters:
        await asyncio.sleep(0.01)


@pytest_asyncio.fixture
async def own():
    async with ResourceConsumer(period="50ms", metrics={"QPS": 1}) as rc:
        yield rc


@on_its_own_loop
async def test_function_scope(own):
    await own.wait_for_delivery()


@on_its_own_loop
async def test_function_scope_breaks_during_a_wait(own, faults):
    faults(own).break_the_background()
    await own.run_scenario({"steps": [{"for": "1h"}]})


@on_its_own_loop
async def test_function_scope_is_refused(own, faults):
    faults(own).refuse_the_load()
    async for event in own.events():
        if event.kind == "load_judged" and event.outcome == "refused":
            break


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared():
    async with ResourceConsumer(period="400ms", metrics={"QPS": 1}) as rc:
        yield rc


@on_the_modules_loop
async def test_module_scope(shared):
    await shared.wait_for_delivery()


@on_the_modules_loop
async def test_module_scope_again(shared):
    shared.consume_custom_metric("QPS", 2, now=True)
    await shared.wait_for_delivery()


@on_its_own_loop
async def test_module_scope_on_another_loop(shared):
    await asyncio.sleep(0.45)


@on_the_modules_loop
async def test_module_scope_breaks_unnoticed(shared, faults):
    await faults(shared).break_the_background().wait_until_broken()
