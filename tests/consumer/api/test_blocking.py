"""`BlockingResourceConsumer`, in real time: a thread has no virtual clock to share."""

import inspect
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest

from resource_consumer import BlockingResourceConsumer, ConfigError, DeliveryError, ResourceConsumer, RunError
from tests.consumer.fakes import FakePlatform, FakeServer, in_virtual_time


@pytest.fixture
def server():
    async def make():
        return FakeServer()

    return anyio.run(make)


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert [thread for thread in threading.enumerate() if thread.name == "resource-consumer"] == []


def consumer(platform, **options):
    return BlockingResourceConsumer(platform, **{"period": "100ms", "metrics": {"QPS": 1}, **options})


def test_it_has_the_same_methods_and_signatures():
    def public(kind):
        members = {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}
        return {name: inspect.signature(getattr(member, "fget", member)) for name, member in members.items()}

    blocking, awaiting = public(BlockingResourceConsumer), public(ResourceConsumer)
    assert blocking.pop("events").parameters == awaiting.pop("events").parameters
    assert blocking == awaiting
    assert inspect.signature(BlockingResourceConsumer) == inspect.signature(ResourceConsumer)
    assert not any(inspect.iscoroutinefunction(getattr(BlockingResourceConsumer, name)) for name in blocking)


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


@pytest.mark.parametrize("block", [time.sleep, spin])
def test_ticks_stay_on_the_grid_while_the_caller_blocks(server, block):
    rc = consumer(FakePlatform(server), period="250ms")
    events = rc.events()
    with rc:
        block(0.8)
    ticks = [event for event in events if event.kind == "tick_sent" and not event.off_grid][:3]
    assert [(tick.tick, tick.due) for tick in ticks] == [(0, 0), (1, 0.25), (2, 0.5)]
    assert max(tick.t - tick.due for tick in ticks) < 0.2


def test_setters_waits_and_scenarios(server):
    with consumer(platform := FakePlatform(server)) as rc:
        events = rc.events()
        rc.pause(now=True)
        rc.resume(now=True)
        assert [next(event for event in events if event.kind == "target_changed").paused for _ in "12"] == [True, False]
        rc.consume_custom_metric("QPS", 7)
        rc.wait_for_delivery()
        assert server.sends("metrics")[-1][1] == {"QPS": 7}
        (step,) = rc.run_scenario({"steps": [{"metrics": {"QPS": 9}, "for": "500ms"}]})
        assert step.result == "passed"
        with pytest.raises(ConfigError, match="has no unit"):
            rc.consume_cpu(5)
    assert (server.sends("metrics")[-1][1], platform.closed) == ({}, True)
    assert list(events)[-1].result == "passed"


def test_use_outside_the_block_is_refused(server):
    rc = consumer(FakePlatform(server))
    with pytest.raises(ConfigError, match="not running"):
        rc.wait_for_delivery()
    with rc:
        with pytest.raises(ConfigError, match="only once"), rc:
            pass
        rc.wait_for_delivery()
    with pytest.raises(ConfigError, match="has been left"):
        rc.consume_cpu("1m")
    with pytest.raises(ConfigError, match="not running"):
        rc.wait_for_delivery()


def test_a_refused_entry_raises_our_error(server, tmp_path):
    with pytest.raises(ConfigError, match="cannot write"), consumer(FakePlatform(server), record=tmp_path):
        pytest.fail("entered")


def wait_to_the_end(rc):
    assert list(rc.events())[-1].result == "broken"


def fail_an_assertion(rc):
    wait_to_the_end(rc)
    raise AssertionError("the user's own")


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (lambda rc: rc.wait_for_delivery(within="1h"), RunError),
        (wait_to_the_end, RunError),
        (fail_an_assertion, AssertionError),
    ],
)
def test_a_background_failure_releases_the_load_and_never_vanishes(server, body, error):
    class Breaking(FakePlatform):
        @asynccontextmanager
        async def open(self, stream, settings):
            async def watch():
                while not rc._consumer._run._subscriptions and not stream._waiters:
                    await anyio.sleep(0.01)
                raise ZeroDivisionError("in discovery")

            async with super().open(stream, settings), anyio.create_task_group() as tasks:
                tasks.start_soon(watch)
                yield

    rc = consumer(Breaking(server), period="1h")
    with pytest.raises(error, match="in discovery"), rc:
        body(rc)
    assert server.sends("metrics")[-1][1] == {}


def test_load_that_did_not_arrive_is_raised_on_leaving(server):
    server.fault = 422
    with pytest.raises(DeliveryError, match="422"), consumer(FakePlatform(server)) as rc:
        next(event for event in rc.events() if event.kind == "load_judged" and event.outcome == "refused")


def test_leaving_ends_another_threads_wait(server):
    def leave_during_the_wait():
        with consumer(FakePlatform(server), period="1h") as rc:
            waits.append(pool.submit(rc.run_scenario, {"steps": [{"for": "2h"}]}))
            while not rc._consumer._run.stream._waiters:
                time.sleep(0.01)
            raise KeyError("the user's own")

    waits = []
    with ThreadPoolExecutor() as pool, pytest.raises(KeyError):
        leave_during_the_wait()
    assert "left during this wait" in str(waits[0].exception())


def test_it_works_beside_a_running_loop(server):
    async def use():
        with consumer(FakePlatform(server)) as rc:
            rc.wait_for_delivery()

    in_virtual_time(use)


INTERRUPTED = """
import signal, sys, anyio
from resource_consumer import BlockingResourceConsumer
from resource_consumer._platforms.local import Local

class Announcing(Local):
    async def scale(self, count):
        await super().scale(count)
        if sys.argv[1] == "entry":
            print("now", flush=True)
            await anyio.sleep_forever()

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it in what it starts with &
try:
    with BlockingResourceConsumer(Announcing(), period="1h", metrics={"QPS": 1}, record=sys.argv[2]) as rc:
        print("now", flush=True)
        rc.wait_for_delivery()
except KeyboardInterrupt:
    print("interrupted", flush=True)
    sys.stdin.read()  # the servers must be gone while their parent lives
"""


@pytest.mark.parametrize("during", ["entry", "wait"])
@pytest.mark.slow
def test_ctrl_c_releases_the_load_and_stops_the_servers(during, tmp_path):
    command = [sys.executable, "-c", INTERRUPTED, during, tmp_path / "record"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "now\n"
            (local_server,) = psutil.Process(process.pid).children()
            time.sleep(0.1)
            os.kill(process.pid, signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
            assert not local_server.is_running()
            assert process.communicate(timeout=30) == ("", "")
        finally:
            process.kill()
    events = [json.loads(line) for line in (tmp_path / "record").read_text().splitlines()]
    rounds = [event["round"] for event in events if event["kind"] == "request_ended" and not event.get("failure")]
    assert (events[-1]["result"], rounds) == ("interrupted", [] if during == "entry" else [0, 1])
