"""Every way out of the block releases the load and leaves nothing behind."""

import asyncio
from contextlib import asynccontextmanager, suppress

import anyio
import pytest

import resource_consumer
from resource_consumer import ConfigError, ResourceConsumer, RunError
from resource_consumer._api import subscription
from resource_consumer._runtime.stream import Stream
from tests.consumer.fakes import FakePlatform, FakeServer, real_time


async def by_returning(block):
    await block(lambda: anyio.sleep(3.5))


async def by_raising(block):
    async def fail():
        await anyio.sleep(3.5)
        raise KeyError("the user's own")

    with pytest.raises(KeyError):
        await block(fail)


async def by_a_cancel_scope(block):
    with anyio.move_on_after(3.5) as scope:
        await block(anyio.sleep_forever)
    assert scope.cancelled_caught


async def by_an_asyncio_timeout(block):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(3.5):
            await block(anyio.sleep_forever)


@pytest.mark.parametrize("leave", [by_returning, by_raising, by_a_cancel_scope, by_an_asyncio_timeout])
async def test_leaving_releases_the_load(leave):
    platform = FakePlatform(server := FakeServer(delay=0.1))
    tasks_before = asyncio.all_tasks()

    async def block(body):
        async with ResourceConsumer(platform, period="1s", cpu="250m"):
            await body()

    await leave(block)
    assert server.sends()[-2:] == [(3, 250), (3.5, 0)]
    assert platform.closed
    assert asyncio.all_tasks() == tasks_before


class BreakingPlatform(FakePlatform):
    @asynccontextmanager
    async def open(self, stream, settings):
        async def watch():
            await anyio.sleep(2.5)
            raise ZeroDivisionError("in discovery")

        async with super().open(stream, settings), anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            yield


async def test_a_background_failure_surfaces_as_our_own_error_and_releases():
    platform = BreakingPlatform(server := FakeServer(delay=0.1))
    with pytest.raises(RunError, match="in discovery") as raised:
        async with ResourceConsumer(platform, period="1s", cpu="250m"):
            await anyio.sleep_forever()
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert server.sends()[-1] == (2.5, 0)


@pytest.mark.parametrize("kind", ["tick_sent", "request_ended", "load_judged"])
async def test_a_broken_listener_ends_the_run_and_releases(kind):
    platform = FakePlatform(server := FakeServer())

    def listener(event):
        if event.kind == kind:
            raise OSError("no space left")

    rc = ResourceConsumer(platform, period="1s", cpu="250m")
    with rc._run.stream.listening(listener), pytest.raises(RunError, match="no space left"):
        async with rc:
            await anyio.sleep_forever()
    assert server.total("cpu_millicores") == 0


async def test_cancelling_a_slow_set_up_sends_nothing():
    class SlowPlatform(FakePlatform):
        @asynccontextmanager
        async def open(self, stream, settings):
            async with super().open(stream, settings):
                await anyio.sleep(60)
                yield

    platform = SlowPlatform(server := FakeServer())
    with anyio.move_on_after(1):
        async with ResourceConsumer(platform, cpu="250m"):
            pytest.fail("entered")
    assert (platform.closed, server.received) == (True, [])


async def test_the_users_error_is_told_that_the_load_had_not_arrived():
    async def fail_an_assertion():
        async with ResourceConsumer(FakePlatform(FakeServer(efficiency=0)), cpu="250m"):
            await anyio.sleep(20)
            raise AssertionError("did not scale")

    with pytest.raises(AssertionError, match="had not arrived"):
        await fail_an_assertion()


async def test_use_outside_the_block_is_refused():
    rc = ResourceConsumer(FakePlatform(FakeServer()), cpu="250m")
    with pytest.raises(ConfigError, match="not running"):
        await rc.wait_for_delivery()
    async with rc:
        pass
    with pytest.raises(ConfigError, match="has been left"):
        rc.consume_cpu("1m")
    with pytest.raises(ConfigError, match="only once"):
        await rc.__aenter__()


async def test_a_reader_that_falls_behind_is_told_so(monkeypatch):
    monkeypatch.setattr(subscription, "MAX_UNREAD", 10)
    async with ResourceConsumer(FakePlatform(FakeServer()), cpu="250m") as rc:
        events = rc.events()
        await anyio.sleep(60)
    with pytest.raises(RunError, match="behind"):
        _ = [event async for event in events]


def test_every_exported_name_exists():
    assert [
        getattr(resource_consumer, name).__name__ for name in resource_consumer.__all__
    ] == resource_consumer.__all__


async def test_waiters_wake_in_the_order_in_which_they_began():
    stream, woken = Stream(), []

    async def wait(number):
        await stream.wait_for_event(60)
        woken.append(number)

    async with anyio.create_task_group() as tasks:
        for number in range(20):
            tasks.start_soon(wait, number)
        await anyio.sleep(0.01)
        stream.wake()
    assert woken == list(range(20))


async def test_a_running_scenario_cannot_be_paused():
    async with ResourceConsumer(FakePlatform(FakeServer()), cpu="50m") as rc, anyio.create_task_group() as tasks:
        tasks.start_soon(rc.run_scenario, {"steps": [{"cpu": "100m", "for": "20s"}]})
        await anyio.sleep(10)
        with pytest.raises(ConfigError, match="cannot be paused"):
            rc.pause()


@real_time
async def test_a_target_can_be_set_from_another_thread():
    async with ResourceConsumer(FakePlatform(server := FakeServer()), period="1h", metrics={"QPS": 1}) as rc:
        await anyio.to_thread.run_sync(lambda: rc.consume_custom_metric("QPS", 2, now=True))
        await anyio.sleep(0.05)
    assert [metrics for _, metrics in server.sends("metrics")] == [{"QPS": 1}, {"QPS": 2}, {}]


def test_another_event_loop_than_asyncios_is_refused_in_our_words():
    for entering in (ResourceConsumer(cpu="1m").__aenter__(), resource_consumer.run_scenario({})):
        with pytest.raises(ConfigError, match="not on trio"):
            entering.send(None)  # as trio would, with no loop of asyncio's running


def test_a_listener_that_raises_anything_at_all_costs_the_others_no_event():
    def exit_at_once(event):
        raise SystemExit

    stream = Stream(exit_at_once, (heard := []).append)
    with pytest.raises(SystemExit):
        stream.notice("first")
    stream.notice("second")
    assert [event.message for event in heard] == ["first", "second"]


async def entered_in_a_task_that_ends(platform):
    """As in a fixture of pytest-asyncio's."""
    return await asyncio.create_task(ResourceConsumer(platform, period="1s", cpu="250m").__aenter__())


async def test_another_task_may_leave_the_block():
    tasks_before = asyncio.all_tasks()
    rc = await entered_in_a_task_that_ends(platform := FakePlatform(server := FakeServer()))
    await anyio.sleep(3.5)
    await rc.__aexit__(None, None, None)
    assert server.sends() == [(0, 250), (1, 250), (2, 250), (3, 250), (3.5, 0)]
    assert platform.closed
    assert asyncio.all_tasks() == tasks_before


async def test_with_no_task_to_cancel_a_failure_ends_the_waits_and_is_raised_on_leaving():
    rc = await entered_in_a_task_that_ends(BreakingPlatform(server := FakeServer(efficiency=0)))
    events = rc.events()
    with pytest.raises(RunError, match="in discovery"):
        await rc.wait_for_delivery(within="1h")
    assert (anyio.current_time() - server.origin, server.sends()[-1]) == (2.5, (2.5, 0))
    assert [event async for event in events][-1].result == "broken"
    with pytest.raises(RunError, match="in discovery"):
        await rc.__aexit__(None, None, None)


async def test_a_background_failure_respects_the_blocks_shield_and_cannot_be_swallowed():
    async def block():
        async with ResourceConsumer(BreakingPlatform(FakeServer()), period="1s", cpu="250m"):
            with anyio.CancelScope(shield=True):
                await anyio.sleep(5)
            reached.append("the shield's end")
            with suppress(asyncio.CancelledError):
                await anyio.sleep_forever()
            await anyio.sleep_forever()

    reached = []
    with pytest.raises(RunError, match="in discovery"):
        await block()
    assert (reached, asyncio.current_task().cancelling()) == (["the shield's end"], 0)


async def test_a_cancellation_while_leaving_waits_for_the_release():
    platform = FakePlatform(FakeServer(delay=0.4))
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(3.6), ResourceConsumer(platform, period="1s", cpu="250m"):
            await anyio.sleep(3.5)
    assert platform.closed


async def test_a_load_whose_task_someone_cancelled_is_no_pass():
    rc = await entered_in_a_task_that_ends(FakePlatform(server := FakeServer()))
    next(task for task in asyncio.all_tasks() if task.get_name() == "resource-consumer").cancel()
    await anyio.sleep(5)
    with pytest.raises(RunError, match="was cancelled"):
        await rc.__aexit__(None, None, None)
    assert server.total("cpu_millicores") == 0


async def test_a_release_that_overtakes_the_first_lease_is_no_lack_of_replicas():
    class SlowToConnect(FakeServer):
        async def handle(self, request):
            await anyio.sleep(0.1 if b'"sequence": 0' in request.content else 0)
            return await super().handle(request)

    server = SlowToConnect()
    async with ResourceConsumer(FakePlatform(server), cpu="100m"):
        pass
    assert [each.values["sequence"] for each in server.received] == [1, 0]
    assert server.total("cpu_millicores") == 0
