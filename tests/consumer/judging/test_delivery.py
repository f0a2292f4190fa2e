"""Delivery is judged from what replicas measured."""

import anyio
import httpx
import pytest

from resource_consumer import DeliveryError, ResourceConsumer, run_scenario
from resource_consumer._views.summary import Summary
from tests.consumer.fakes import MI, FakeBalancer, FakePlatform, FakeServer


async def hold(platform, seconds=20.5, during=None, **options):
    rc = ResourceConsumer(platform, **{"period": "1s", **options})
    events = rc.events()
    async with rc:
        if during:
            await during(rc)
        await platform.at(seconds)
    return [event async for event in events]


def outcomes(events, resource="cpu"):
    return [event.outcome for event in events if event.kind == "load_judged" and event.resource == resource]


async def test_load_that_arrives_is_delivered_in_every_interval():
    platform = FakePlatform(FakeServer(), FakeServer(), FakeServer())
    events = await hold(platform, cpu="700m", memory="300Mi", metrics={"QPS": 10})
    assert outcomes(events) == outcomes(events, "memory") == outcomes(events, "metric:QPS") == ["delivered"] * 21
    assert events[-1].exit_status == 0


@pytest.mark.parametrize(
    ("server", "load", "cause", "message"),
    [
        ({"efficiency": 0}, {"cpu": "250m"}, "starved", "asked 250m, measured 1m"),
        ({"efficiency": 0.94}, {"cpu": "250m"}, "starved", "measured 235m"),
        ({"efficiency": 1.2}, {"cpu": "250m"}, "excess", "measured 300m"),
        ({"efficiency": 0}, {"memory": "200Mi"}, "starved", "measured 30Mi"),
        ({"cpu_limit": 200}, {"cpu": "250m"}, "saturated", "limit of 200m"),
        ({"memory_limit": 100 * MI}, {"memory": "200Mi"}, "saturated", "limit of 100Mi"),
        ({"cpu_limit": 200, "efficiency": 0.5}, {"cpu": "250m", "allow": ["saturation"]}, "starved", "measured 100m"),
        ({"fault": "refuse_connection"}, {"cpu": "1m"}, "unreachable", "Connection refused"),
        ({"fault": "refuse_connection"}, {"cpu": 0}, "unreachable", "Connection refused"),
        ({"fault": "hang"}, {"metrics": {"QPS": 1}}, "unreachable", "no reply in 2s"),
        ({"fault": 503}, {"cpu": "250m"}, "unreachable", "HTTP 503"),
        ({"fault": 422}, {"cpu": "250m"}, "refused", "above the cap"),
        ({"fault": "garbage"}, {"cpu": "250m"}, "refused", "not a resource-consumer server"),
    ],
)
async def test_a_shortfall_names_its_cause(server, load, cause, message):
    with pytest.raises(DeliveryError, match=message) as raised:
        await hold(FakePlatform(FakeServer(**server)), **load)
    assert raised.value.cause == cause


@pytest.mark.parametrize(("efficiency", "cpu"), [(0.951, "250m"), (1.049, "250m"), (0.76, "20m")])
async def test_load_within_tolerance_passes(efficiency, cpu):
    assert set(outcomes(await hold(FakePlatform(FakeServer(efficiency=efficiency)), cpu=cpu))) == {"delivered"}


async def test_small_shortfalls_add_up_over_replicas():
    with pytest.raises(DeliveryError, match="together"):
        await hold(FakePlatform(*(FakeServer(efficiency=0.2) for _ in range(20))), 5, cpu="100m")


async def test_one_replicas_excess_does_not_hide_anothers_shortfall():
    with pytest.raises(DeliveryError):
        await hold(FakePlatform(FakeServer(efficiency=0.5), FakeServer(efficiency=1.5)), cpu="500m")


async def test_a_server_that_keeps_restarting_is_named():
    platform = FakePlatform(server := FakeServer())

    async def crash_loop(rc):
        for second in range(20):
            await platform.at(second + 0.5)
            server.restart()

    with pytest.raises(DeliveryError) as raised:
        await hold(platform, during=crash_loop, cpu="250m")
    assert raised.value.cause == "restarted"


@pytest.mark.parametrize(
    ("start", "end", "total", "passes"),
    [(10, 12, 20, True), (10, 15, 20, False), (10, 18, 1000, False), (97.6, 101, 100, False)],
    ids=["bridged by the lease", "longer than the lease", "an outage in a long run", "lost at the end"],
)
async def test_what_a_gap_does_to_the_verdict(start, end, total, passes):
    platform = FakePlatform(server := FakeServer())

    async def gap(rc):
        await platform.at(start + 0.5)
        server.fault = "refuse_connection"
        if end < total:
            await platform.at(end + 0.5)
            server.fault = None

    run = hold(platform, total + 0.2, gap, cpu="250m")
    if passes:
        events = await run
        assert set(outcomes(events)) == {"delivered"}
        assert any(event.kind == "request_ended" and event.failure for event in events)
    else:
        with pytest.raises(DeliveryError, match="unreachable"):
            await run


async def test_saturation_on_the_way_up_is_normal():
    platform = FakePlatform(FakeServer(cpu_limit=200), FakeServer(cpu_limit=200))

    async def scale_up_late(rc):
        platform.keep("r0")
        await platform.at(15.5)
        platform.keep("r0", "r1")

    assert outcomes(await hold(platform, during=scale_up_late, cpu="300m")).count("saturated") == 15


async def test_saturation_can_be_allowed_and_blocks_no_other_resource():
    events = await hold(FakePlatform(FakeServer(cpu_limit=200)), cpu="900m", memory="100Mi", allow=["saturation"])
    assert (set(outcomes(events)), set(outcomes(events, "memory"))) == ({"saturated"}, {"delivered"})


async def test_allowed_saturation_does_not_excuse_an_unreachable_replica():
    platform = FakePlatform(FakeServer(cpu_limit=100), FakeServer(cpu_limit=100), FakeServer(fault=503))
    with pytest.raises(DeliveryError, match="unreachable"):
        await hold(platform, cpu="900m", allow=["saturation"])


async def test_a_share_below_the_idle_floor_is_a_warning():
    events = await hold(FakePlatform(FakeServer()), memory="10Mi")
    assert set(outcomes(events, "memory")) == {"below_idle"}
    assert [event.message for event in events if event.kind == "notice"] == [
        "memory on r0: the server's own usage was 30Mi, so it reads more than its share"
    ]


async def test_zero_load_on_zero_replicas_is_delivered_and_any_more_is_not():
    assert set(outcomes(await hold(FakePlatform(), cpu=0))) == {"delivered"}
    with pytest.raises(DeliveryError, match="no ready replica"):
        await hold(FakePlatform(), cpu="1m")


@pytest.mark.parametrize("resource", ["cpu", "memory"])
@pytest.mark.parametrize("period", ["100ms", "1s"])
async def test_a_ramp_that_never_arrives_cannot_settle_for_ever(resource, period):
    platform = FakePlatform(FakeServer(efficiency=0.5))

    async def ramp(rc):
        for step in range(200):
            await platform.at(step / 10)
            rc.consume_cpu(f"{300 + step}m") if resource == "cpu" else rc.consume_memory(f"{300 + step}Mi")

    with pytest.raises(DeliveryError, match="starved"):
        await hold(platform, during=ramp, period=period)


async def test_the_others_take_over_at_once_from_a_replica_that_leaves():
    platform = FakePlatform(stays := FakeServer(), leaves := FakeServer())

    async def shrink(rc):
        await platform.at(1.5)
        platform.keep("r0")

    await hold(platform, 3.5, shrink, cpu="501m")
    assert stays.sends() == [(0, 251), (1, 251), (1.5, 501), (2, 501), (3, 501), (3.5, 0)]
    assert leaves.sends() == [(0, 250), (1, 250), (1.5, 0)]


async def test_two_drivers_on_one_server_each_see_their_own_load():
    server = FakeServer()
    async with ResourceConsumer(FakePlatform(server), period="1s", cpu="900m", memory="500Mi", metrics={"QPS": 7}):
        events = await hold(FakePlatform(server), cpu="100m", memory="100Mi", metrics={"QPS": 2})
        assert server.total("cpu_millicores") == 900
    last = {event.resource: event.measured for event in events if event.kind == "load_judged"}
    assert last == pytest.approx({"cpu": 100, "memory": 100 * MI, "metric:QPS": 2})


async def test_an_address_with_several_servers_stops_the_run_and_releases_them():
    servers = FakeServer(), FakeServer()
    await anyio.sleep(60)
    with pytest.raises(DeliveryError, match=r"balancer.*dns://.*k8s://"):
        await hold(FakePlatform(FakeBalancer(*servers)), cpu="250m")
    assert anyio.current_time() - servers[0].started < 62
    assert [server.total("cpu_millicores") for server in servers] == [0, 0]


async def test_waiting_for_delivery_means_the_newest_target():
    platform = FakePlatform(FakeServer())
    async with ResourceConsumer(platform, period="5s", cpu="250m") as rc:
        await rc.wait_for_delivery(within="20s")
        assert anyio.current_time() - platform.origin == pytest.approx(5)
        rc.consume_cpu("700m")
        await rc.wait_for_delivery(within="20s")
        assert anyio.current_time() - platform.origin == pytest.approx(15)
        rc.consume_cpu("100m")
        with pytest.raises(DeliveryError, match="wait longer"):
            await rc.wait_for_delivery(within="6s")


async def test_waiting_for_delivery_fails_with_the_cause():
    async with ResourceConsumer(FakePlatform(FakeServer(cpu_limit=200)), period="1s", cpu="250m") as rc:
        with pytest.raises(DeliveryError, match=r"within 4s.*limit of 200m"):
            await rc.wait_for_delivery(within="4s")
        rc.consume_cpu("100m")
        await rc.wait_for_delivery()
        await anyio.sleep(60)  # or what was held back would be too much of the whole block's load


async def test_a_dip_in_the_last_interval_does_not_hide_saturation():
    platform = FakePlatform(server := FakeServer(cpu_limit=200))

    async def dip(rc):
        await platform.at(25.01)
        server.efficiency = 0.9

    with pytest.raises(DeliveryError, match="above its limit of 200m"):
        await hold(platform, 29.99, dip, period="5s", cpu="1000m")


async def test_pausing_does_not_hide_a_load_that_was_saturated_throughout():
    platform = FakePlatform(FakeServer(cpu_limit=200))

    async def give_up(rc):
        await platform.at(15.5)
        rc.pause()

    with pytest.raises(DeliveryError, match="saturated"):
        await hold(platform, during=give_up, cpu="1000m")


async def test_a_last_target_that_was_still_filling_is_a_warning(caplog):
    platform = FakePlatform(FakeServer(efficiency=0))

    async def grow(rc):
        await platform.at(4.5)
        rc.consume_memory("3Gi")

    await hold(platform, 12.5, grow, memory=0)
    assert "memory asked 3072Mi, measured 30Mi (lagging" in caplog.text


async def test_a_replica_that_is_slow_but_in_time_passes_to_the_end():
    assert set(outcomes(await hold(FakePlatform(FakeServer(delay=2.5)), 24, period="5s", cpu="250m"))) == {"delivered"}


@pytest.mark.parametrize(("burst", "outcome"), [(0.03, "settling"), (0, "starved")])
async def test_giving_back_a_burst_of_overhead_is_not_starvation(burst, outcome):
    platform = FakePlatform(server := FakeServer())

    async def probe(rc):
        await platform.at(4.99)
        server.used += burst
        server.bursts += burst
        await platform.at(5.5)
        server.used -= 0.03

    assert outcomes(await hold(platform, during=probe, cpu="60m"))[5] == outcome


@pytest.mark.parametrize("gone_at", [9.9, 10.1], ids=["while its request is under way", "just before the release"])
async def test_a_replica_that_is_scaled_away_owes_no_last_reading(gone_at):
    platform = FakePlatform(FakeServer(), leaves := FakeServer())

    async def scale_down(rc):
        await platform.at(gone_at)
        leaves.fault = "hang"
        await platform.at(10.2)
        platform.keep("r0")

    assert outcomes(await hold(platform, 10.3, scale_down, cpu="500m"))[-2:] == ["left", "delivered"]


async def test_replicas_that_keep_dying_before_they_are_read_are_an_outage():
    platform = FakePlatform(*(FakeServer() for _ in range(20)))

    async def churn(rc):
        for index in range(19):
            platform.keep(f"r{index}")
            await platform.at(3.5 + index)
            platform.servers[f"r{index}"].fault = "refuse_connection"
        platform.keep("r19")

    with pytest.raises(DeliveryError, match=r"lost so that 7\d% of it was off"):
        await hold(platform, 0, churn, cpu="500m")


@pytest.mark.parametrize(("cpu", "outcome"), [(0, "delivered"), ("10m", "below_idle")])
async def test_the_idle_usage_of_many_replicas_is_no_excess(cpu, outcome):
    servers = [FakeServer() for _ in range(10)]
    for server in servers:
        server.idle_cpu = 3
    assert set(outcomes(await hold(FakePlatform(*servers), cpu=cpu))) == {outcome}


async def scenario(platform, during, *steps, period="1s"):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(during)
        try:
            return (await run_scenario({"period": period, "steps": list(steps)}, platform))[-1]
        except DeliveryError as error:
            return error
        finally:
            tasks.cancel_scope.cancel()


async def test_a_pod_that_is_replaced_after_every_tick_takes_its_share_with_it():
    platform = FakePlatform(*(FakeServer() for _ in range(70)))

    async def replace_one():
        for turn in range(66):
            await anyio.sleep(1 if turn else 0.1)
            platform.servers[f"r{turn}"].fault = "refuse_connection"
            platform.keep(*(f"r{index}" for index in range(turn + 1, turn + 5)))

    error = await scenario(platform, replace_one, {"cpu": "120m", "for": "60s"})
    assert error.cause == "lost"


async def test_waiting_for_a_replica_hides_no_later_starvation():
    platform = FakePlatform(FakeServer(efficiency=0.7))

    async def arrive_late():
        await anyio.sleep(0.5)
        platform.keep()
        await platform.at(40)
        platform.keep("r0")

    assert (await scenario(platform, arrive_late, {"for": "2s"}, {"cpu": "100m", "for": "42s"})).cause == "starved"


async def test_a_memory_ramp_has_to_keep_up_although_filling_is_slow():
    class SlowToFill(FakeServer):
        def answer(self, request, lease):
            self.efficiency = min(
                1, 60 * MI * (1 + anyio.current_time() - self.origin) / max(self.total("memory_bytes"), 1)
            )
            return super().answer(request, lease)

    def run(*steps):
        return scenario(
            FakePlatform(SlowToFill(cpu_limit=50)), anyio.sleep_forever, {"memory": "50Mi", "for": 2}, *steps
        )

    assert (await run({"memory": {"ramp_to": "2Gi"}, "for": "16s"})).cause == "lagging"
    assert (await run({"memory": "2Gi", "for": "40s"})).measured == {"memory": pytest.approx(2048 * MI, rel=0.01)}


async def test_a_load_that_changes_on_every_tick_is_judged_on_every_tick():
    async def jump_about(rc):
        for tick in range(20):
            await platform.at(tick + 0.5)
            rc.consume_cpu(f"{100 + 37 * tick % 11 * 60}m")

    assert set(outcomes(await hold(platform := FakePlatform(FakeServer()), during=jump_about, cpu="100m"))) == {
        "delivered"
    }
    with pytest.raises(DeliveryError, match="starved"):
        await hold(platform := FakePlatform(FakeServer(efficiency=0.8)), during=jump_about, cpu="100m")


async def test_a_gauge_that_could_not_be_read_was_not_delivered_and_the_figure_says_so(tmp_path):
    platform = FakePlatform(server := FakeServer())

    async def stop():
        await anyio.sleep(1.5)
        server.fault = "hang"
        await anyio.sleep(4)
        server.fault = None

    assert "so that 71% of it was off" in str(await scenario(platform, stop, {"metrics": {"Q": 3}, "for": "7s"}))


async def test_an_ordinary_scale_down_fails_no_request_and_shows_no_dip():
    platform = FakePlatform(FakeServer(), leaves := FakeServer())

    async def scale_down(rc):
        await platform.at(5.5)
        leaves.fault = 503
        platform.keep("r0")

    events, summary = await hold(platform, 9.5, scale_down, cpu="500m"), Summary()
    for event in events:
        summary(event)
    assert (summary.failed_requests, summary.warnings) == (0, {})
    assert {event.measured and round(event.measured) for event in events if event.kind == "load_judged"} == {500, None}


async def test_a_replica_that_joins_gets_its_share_at_once_and_a_new_target_waits_for_the_tick():
    platform = FakePlatform(old := FakeServer(), new := FakeServer())

    async def join(rc):
        platform.keep("r0")
        await platform.at(12)
        rc.consume_cpu("900m")
        await platform.at(14)
        platform.keep("r0", "r1")

    await hold(platform, 25, join, cpu="500m", period="10s")
    assert old.sends()[-4:] == [(10, 500), (14, 250), (20, 450), (25, 0)]
    assert new.sends()[-3:] == [(14, 250), (20, 450), (25, 0)]


async def test_a_burst_of_the_servers_own_is_an_excess_and_not_its_idle_usage():
    platform = FakePlatform(server := FakeServer())

    async def burst(rc):
        await platform.at(5.5)
        server.used += 0.36
        server.bursts += 0.36

    with pytest.raises(DeliveryError) as raised:
        await hold(platform, 10.5, burst, cpu="30m")
    assert raised.value.cause == "excess"


class SlowToFill(FakeServer):
    """Its memory rises by `rate` bytes a second, until `stops_at`."""

    def __init__(self, rate, stops_at=1e9, **limits):
        super().__init__(**limits)
        self.rate, self.stops_at = rate, stops_at

    def answer(self, request, lease):
        status = super().answer(request, lease).json()
        memory, uptime = status["memory"], status["uptime_seconds"]
        filled = self.idle_memory + self.rate * min(uptime, self.stops_at)
        goal = memory["level_bytes"] if lease.get("allow_oom") else memory["used_bytes"]
        memory["moving"] = filled < goal and uptime < self.stops_at
        memory["used_bytes"] = max(min(goal, filled), self.idle_memory)
        if memory["used_bytes"] > self.memory_limit:
            self.restart()
            return self.answer(request, lease)
        return httpx.Response(200, json=status)


async def test_a_step_lasts_until_its_memory_has_been_filled():
    steps = [{"cpu": "30m", "memory": "1Gi", "for": "5s"}]
    (ended,) = await run_scenario({"period": "1s", "steps": steps}, FakePlatform(SlowToFill(20 * MI)))
    assert (ended.result, ended.end) == ("passed", pytest.approx(50, abs=3))


@pytest.mark.parametrize("slowness", [{"rate": 20 * MI, "stops_at": 10}, {"rate": MI // 2}], ids=["stops", "crawls"])
async def test_a_fill_is_not_waited_for_beyond_its_time(slowness):
    steps = [{"cpu": "30m", "memory": "1Gi", "for": "5s"}]
    with pytest.raises(DeliveryError, match="memory asked 1024Mi"):
        await run_scenario({"period": "1s", "steps": steps}, FakePlatform(SlowToFill(**slowness)))


@pytest.mark.parametrize("seconds", [2, 60])
@pytest.mark.parametrize(("allow", "cause"), [("saturation", "saturated"), ("oom", "oom_killed")])
async def test_a_slow_fill_is_followed_up_to_the_limit_or_past_it(allow, cause, seconds):
    steps = [{"cpu": "30m", "memory": "1Gi", "for": seconds, "allow": [allow]}]
    platform = FakePlatform(SlowToFill(4 * MI, memory_limit=128 * MI))
    (ended,) = await run_scenario({"period": "1s", "steps": steps}, platform)
    assert (ended.result, ended.cause, ended.end > 20) == ("passed", cause, True)


async def test_a_wait_that_ends_before_the_fill_says_how_far_that_is():
    async with ResourceConsumer(FakePlatform(SlowToFill(20 * MI)), cpu="30m", memory="1Gi", period="1s") as rc:
        with pytest.raises(DeliveryError, match="measured 230Mi, and it is still on its way"):
            await rc.wait_for_delivery(within=10.5)
        await rc.wait_for_delivery()


@pytest.mark.parametrize("rate", [3, 4, 5, 6, 7])
async def test_memory_between_the_servers_ceiling_and_an_allowed_kill_is_no_excess(rate):
    class WithHeadroom(SlowToFill):
        def answer(self, request, lease):
            status = super().answer(request, lease).json()
            status["memory"]["ceiling_bytes"] = 112 * MI
            return httpx.Response(200, json=status)

    steps = [{"cpu": "30m", "memory": "1Gi", "for": "2s", "allow": ["oom"]}]
    platform = FakePlatform(WithHeadroom(rate * MI, memory_limit=128 * MI))
    (ended,) = await run_scenario({"period": "1s", "steps": steps}, platform)
    assert (ended.result, ended.cause) == ("passed", "oom_killed")
