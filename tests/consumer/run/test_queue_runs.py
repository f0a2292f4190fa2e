"""A queue in a live run, and in the library."""

import anyio
import pytest

from resource_consumer import ConfigError, DeliveryError, ExpectationError, ResourceConsumer, run_scenario
from tests.consumer.fakes import FakePlatform, FakeServer

pytestmark = pytest.mark.anyio
WORKLOAD = {"queue": {"rate": 10, "cpu": "20ms"}}


async def test_the_library_sends_the_cpu_of_the_work_and_waits_for_the_backlog():
    platform = FakePlatform(first := FakeServer(), FakeServer())
    consumer = ResourceConsumer(platform, period="1s", workload=WORKLOAD)
    consumer.enqueue(150)
    async with consumer:
        consumer.set_arrival_rate(5)
        assert consumer.backlog == 148
        seen = await consumer.wait_for_backlog(0, within="12s")
        assert (seen.seconds, seen.ready) == (pytest.approx(10, abs=1), 2)
        await anyio.sleep(2)
        consumer.enqueue(600)
        with pytest.raises(ExpectationError, match="the pods could finish 20 a second, while 5 a second arrived"):
            await consumer.wait_for_backlog(100, within="20s")
        with pytest.raises(ConfigError, match="cpu follows from the queue"):
            consumer.consume_cpu("100m")
    cpu = [level for _, level in first.sends()]
    assert (cpu[:9], cpu[11]) == ([200] * 9, 50)


async def test_a_replica_that_leaves_takes_its_work_rate_with_it_at_once():
    platform = FakePlatform(first := FakeServer(), FakeServer())
    async with ResourceConsumer(platform, period="10s", workload=WORKLOAD) as consumer:
        consumer.enqueue(10_000)
        await anyio.sleep(15)
        platform.keep(platform.replicas()[0].name)
        await anyio.sleep(6)
        assert consumer.backlog == pytest.approx(10_000 - 15 * 20 - 5 * 10, abs=2)
    assert [(round(time), level) for time, level in first.sends()][1:4] == [(10, 200), (15, 200), (20, 200)]


async def test_a_backlog_that_is_gone_on_paper_is_no_pass_if_its_cpu_never_arrived():
    scenario = {"period": "1s", "workload": WORKLOAD, "steps": [{"enqueue": 200, "expect": {"backlog": 0}}]}
    assert (await run_scenario(scenario, FakePlatform(FakeServer())))[0].end == pytest.approx(20, abs=1)
    with pytest.raises(DeliveryError):
        await run_scenario(scenario, FakePlatform(FakeServer(efficiency=0.5)))


async def test_arrivals_are_back_as_soon_as_the_load_is_resumed():
    async with ResourceConsumer(FakePlatform(FakeServer()), period="1s", workload=WORKLOAD) as consumer:
        consumer.pause()
        consumer.set_arrival_rate(20)
        await anyio.sleep(3.5)
        consumer.resume()
        with pytest.raises(ExpectationError, match="did not keep up"):
            await consumer.wait_for_backlog(50, within="2s")


def test_a_consumer_with_no_queue_says_how_to_give_it_one():
    with pytest.raises(ConfigError, match="has no queue"):
        ResourceConsumer().enqueue(5)
