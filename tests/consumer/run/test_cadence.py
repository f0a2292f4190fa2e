"""Nothing moves the grid."""

import logging
import random
import re
import time

import anyio
import pytest

from resource_consumer import DeliveryError, ResourceConsumer
from tests.consumer.fakes import MI, FakePlatform, FakeServer, FakeUpstream, in_virtual_time, real_time, stall

RESOURCES = {
    "cpu": (lambda rc, n: rc.consume_cpu(f"{n}m"), "cpu_millicores", lambda n: n, 0),
    "memory": (lambda rc, n: rc.consume_memory(f"{n}Mi"), "memory_bytes", lambda n: n * MI, 0),
    "metric": (lambda rc, n: rc.consume_custom_metric("QPS", n), "metrics", lambda n: {"QPS": n}, {}),
}


@pytest.mark.parametrize(("consume", "key", "sent", "released"), RESOURCES.values(), ids=RESOURCES)
async def test_a_new_target_goes_out_on_the_next_tick(consume, key, sent, released):
    platform = FakePlatform(server := FakeServer())
    rc = ResourceConsumer(platform, period="30s")
    consume(rc, 250)
    async with rc:
        await platform.at(40)
        consume(rc, 700)
        await platform.at(100)
    assert server.sends(key) == [(0, sent(250)), (30, sent(250)), (60, sent(700)), (90, sent(700)), (100, released)]


async def test_a_new_target_goes_out_on_the_next_tick_in_upstreams_protocol():
    platform = FakePlatform(server := FakeUpstream())
    async with ResourceConsumer(platform, period="30s", cpu="250m", protocol="upstream") as rc:
        await platform.at(40)
        rc.consume_cpu("700m")
        await platform.at(100)
    assert [(request.at, request.values) for request in server.received] == [
        (at, {"millicores": millicores, "durationSec": "30"})
        for at, millicores in [(0, "250"), (30, "250"), (60, "700"), (90, "700")]
    ]


@pytest.mark.parametrize(("consume", "key", "sent", "released"), RESOURCES.values(), ids=RESOURCES)
async def test_the_last_of_many_changes_wins(consume, key, sent, released):
    platform = FakePlatform(server := FakeServer())
    rc = ResourceConsumer(platform, period="30s")
    consume(rc, 100)
    async with rc:
        for second in range(1, 70, 7):
            await platform.at(second)
            consume(rc, 100 + second)
    assert server.sends(key) == [(0, sent(100)), (30, sent(129)), (60, sent(157)), (64, released)]


async def test_pause_sends_zero_and_resume_restores_the_targets():
    platform = FakePlatform(server := FakeServer())
    async with ResourceConsumer(platform, period="30s", cpu="250m", metrics={"QPS": 3}) as rc:
        await platform.at(10)
        rc.pause()
        rc.pause()
        await platform.at(45)
        rc.consume_cpu("700m")
        await platform.at(70)
        rc.resume()
        await platform.at(100)
    assert server.sends() == [(0, 250), (30, 0), (60, 0), (90, 700), (100, 0)]
    assert [value for _, value in server.sends("metrics")] == [{"QPS": 3}, {"QPS": 0}, {"QPS": 0}, {"QPS": 3}, {}]


async def test_now_adds_one_send_and_moves_no_tick():
    platform = FakePlatform(server := FakeServer())
    rc = ResourceConsumer(platform, period="30s", cpu="250m")
    events = rc.events()
    async with rc:
        await platform.at(40)
        rc.consume_cpu("700m", now=True)
        await platform.at(70)
    assert server.sends() == [(0, 250), (30, 250), (40, 700), (60, 700), (70, 0)]
    assert [event.off_grid async for event in events if event.kind == "tick_sent"] == [False, False, True, False]


@pytest.mark.parametrize(
    "bad", [{"delay": 29}, {"delay": 100}, {"fault": "hang"}, {"fault": 500}, {"fault": "lose_reply"}]
)
async def test_a_bad_replica_moves_no_tick_and_delays_nobody(bad):
    platform = FakePlatform(first := FakeServer(**bad), second := FakeServer())

    async def drive():
        async with ResourceConsumer(platform, period="30s", cpu="500m") as rc:
            await platform.at(40)
            rc.consume_cpu("1400m")
            await platform.at(100)

    with pytest.raises(DeliveryError, match="r0"):
        await drive()
    assert first.sends() == second.sends() == [(0, 250), (30, 250), (60, 700), (90, 700), (100, 0)]


@pytest.mark.parametrize("seed", range(40))
def test_no_interleaving_of_events_moves_a_tick(seed):
    rng = random.Random(seed)
    period = rng.choice([0.25, 1, 5, 30])
    moments = sorted(period * (rng.randrange(20) + rng.uniform(0.01, 0.99)) for _ in range(60))

    async def drive():
        servers = [FakeServer() for _ in range(3)]
        platform = FakePlatform(*servers)
        history = [(0, 300, 300 * MI, 3, ("r0", "r1", "r2"))]
        cpu, memory, qps, members = history[0][1:]
        paused = False
        rc = ResourceConsumer(platform, period=period, cpu="300m", memory="300Mi", metrics={"QPS": 3})
        events = rc.events()
        try:
            async with rc:
                for moment in moments:
                    await platform.at(moment)
                    match rng.randrange(7):
                        case 0:
                            rc.consume_cpu(f"{(cpu := rng.randrange(3000))}m")
                        case 1:
                            rc.consume_memory(str(memory := rng.randrange(MI, 900 * MI)))
                        case 2:
                            rc.consume_custom_metric("QPS", qps := rng.randrange(-5000, 5000) / 1000)
                        case 3:
                            paused = not paused
                            rc.pause() if paused else rc.resume()
                        case 4:
                            rng.choice(servers).fault = rng.choice([None, "hang", "lose_reply", 500, 400])
                        case 5:
                            rng.choice(servers).delay = rng.uniform(0, 3 * period)
                        case 6:
                            platform.keep(*(members := rng.sample(list(platform.servers), rng.randint(1, 3))))
                    history.append((moment, *((0, 0, 0) if paused else (cpu, memory, qps)), members))
                await platform.at(20.5 * period)
        except DeliveryError:
            pass
        return platform.servers, history, [event async for event in events if event.kind == "tick_sent"]

    servers, history, sends = in_virtual_time(drive)
    assert [sent.t for sent in sends if not sent.reshared] == pytest.approx([tick * period for tick in range(21)])
    for sent in sends:
        _, cpu, memory, qps, _ = [state for state in history if state[0] <= sent.tick * period][-1]
        members = [state for state in history if state[0] <= sent.t + 1e-6][-1][-1]
        firsts = [next(r for r in servers[name].received if r.values["sequence"] == sent.round) for name in members]
        assert [request.at for request in firsts] == pytest.approx([sent.t] * len(members), abs=1e-6)
        assert sum(request.values["cpu_millicores"] for request in firsts) == cpu
        assert sum(request.values["memory_bytes"] for request in firsts) == memory
        assert sum(request.values["metrics"]["QPS"] for request in firsts) == pytest.approx(qps, abs=1e-9)


async def test_late_wake_ups_do_not_add_up(monkeypatch):
    """Every sleep overruns, by up to just under half a period. A pacer that slept for a period would fall behind."""
    rng, sleep, overruns = random.Random(0), anyio.sleep, [0]

    async def oversleep(seconds):
        overruns.append(rng.uniform(0.001, 0.049))
        await sleep(seconds + overruns[-1])

    monkeypatch.setattr(anyio, "sleep", oversleep)
    platform = FakePlatform(server := FakeServer())
    async with ResourceConsumer(platform, period="100ms", metrics={"QPS": 1}):
        await sleep(199.99)
    expected = [tick * 0.1 + overruns[tick] for tick in range(2000)]
    assert [at for at, _ in server.sends()[:-1]] == pytest.approx(expected, abs=1e-5)


async def test_the_consumer_does_not_drift_over_3600_ticks():
    platform = FakePlatform(server := FakeServer(delay=0.137))
    async with ResourceConsumer(platform, period="1s", cpu="250m"):
        await platform.at(3599.5)
    assert [at for at, _ in server.sends()] == [*range(3600), 3599.5]


async def test_a_stall_counts_its_ticks_as_missed_and_sends_no_burst():
    platform = FakePlatform(server := FakeServer())
    rc = ResourceConsumer(platform, period="10s", cpu="250m")
    events = rc.events()
    async with rc:
        await platform.at(15)
        stall(32)
        await platform.at(65)
    assert [at for at, _ in server.sends()] == [0, 10, 50, 60, 65]
    assert [(event.first, event.count) async for event in events if event.kind == "ticks_missed"] == [(2, 3)]


class Costly(FakeServer):
    """Each request takes the driver's own time, as thousands of replicas would."""

    async def handle(self, request):
        stall(1.2)
        await anyio.sleep(0.01)
        stall(1.2)
        await anyio.sleep(0.01)
        return await super().handle(request)


async def drive_costly(period):
    platform = FakePlatform(Costly())
    rc = ResourceConsumer(platform, period=period, cpu="250m")
    events, error = rc.events(), None
    try:
        async with rc:
            await platform.at(60)
    except DeliveryError as raised:
        error = raised
    return error, [event async for event in events]


async def test_a_driver_that_cannot_keep_up_says_so_and_names_a_period_that_does():
    error, events = await drive_costly("1s")
    (warning,) = [event.message for event in events if event.kind == "notice"]
    assert {event.failure for event in events if event.kind == "request_ended"} == {"driver_behind"}
    assert (error.cause, "cannot keep up with a tick every 1s to 1 replica" in warning) == ("driver_behind", True)
    error, events = await drive_costly(re.search(r"a period of (\S+)", warning)[1])
    assert (error, [event for event in events if event.kind in ("notice", "ticks_missed")]) == (None, [])


async def test_requests_to_a_hung_replica_do_not_pile_up():
    platform = FakePlatform(server := FakeServer(fault="hang"))

    async def drive():
        async with ResourceConsumer(platform, period="100ms", cpu="250m") as rc:
            await platform.at(20.05)
            assert server.most_in_flight <= 11
            for millicores in range(500):
                rc.consume_cpu(f"{millicores}m", now=True)
            await platform.at(21.05)

    with pytest.raises(DeliveryError, match="unreachable"):
        await drive()
    assert server.most_in_flight <= 43


@real_time
async def test_no_tick_is_early_or_drifts_on_uvloop():
    platform = FakePlatform(FakeServer())
    rc = ResourceConsumer(platform, period="20ms", metrics={"QPS": 0})
    events = rc.events()
    async with rc:
        entered = time.monotonic()
        while time.monotonic() - entered < 1:
            rc.consume_custom_metric("QPS", time.monotonic() - entered + 1)
            await anyio.sleep(0.007)
    ticks = [event async for event in events if event.kind == "tick_sent"]
    assert len(ticks) >= 20
    assert all(tick.due == tick.tick * 0.02 and tick.t >= tick.due for tick in ticks)
    assert min(tick.t - tick.due for tick in ticks[-10:]) < 0.005


async def test_each_tick_and_change_logs_one_line(caplog):
    platform = FakePlatform(FakeServer())
    with caplog.at_level(logging.INFO, "resource_consumer"):
        async with ResourceConsumer(platform, period="30s", cpu="250m") as rc:
            await platform.at(20)
            rc.consume_cpu("700m")
            await platform.at(40)
    assert caplog.messages == [
        "tick 0 at 0.000s: cpu 250m to 1 replica",
        "target at 20.000s: cpu 700m",
        "tick 1 at 30.000s: cpu 700m to 1 replica",
    ]
