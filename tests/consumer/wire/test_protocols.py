"""What goes on the wire, and what is tried again."""

from contextlib import suppress

import pytest

from resource_consumer import ConfigError, DeliveryError, ResourceConsumer
from tests.consumer.fakes import FakePlatform, FakeServer, FakeUpstream, stall


async def hold(platform, seconds, **options):
    with suppress(DeliveryError):
        async with ResourceConsumer(platform, **options):
            await platform.at(seconds)


@pytest.mark.parametrize(("period", "ttl"), [("100ms", 5), ("30s", 150)])
async def test_a_lease_lasts_five_periods_and_at_least_five_seconds(period, ttl):
    await hold(FakePlatform(server := FakeServer()), 0.05, period=period, cpu="1m")
    assert server.received[0].values["ttl_seconds"] == ttl


async def test_a_lease_is_retried_only_within_its_tick():
    await hold(FakePlatform(server := FakeServer(fault="lose_reply")), 1.9, period="1s", cpu="250m")
    assert [(request.at, request.values["sequence"]) for request in server.received[:6]] == [
        *((at, 0) for at in (0, 0.05, 0.25)),
        *((at, 1) for at in (1, 1.05, 1.25)),
    ]


@pytest.mark.parametrize(("fault", "attempts"), [("lose_reply", 1), (503, 1), ("hang", 1), ("refuse_connection", 5)])
async def test_an_additive_request_is_retried_only_if_it_never_left(fault, attempts):
    await hold(FakePlatform(server := FakeUpstream(fault=fault)), 29, period="30s", cpu="250m", protocol="upstream")
    assert len(server.received) == attempts


async def test_a_retried_additive_request_ends_with_its_tick():
    platform = FakePlatform(server := FakeUpstream(fault="refuse_connection"))
    async with ResourceConsumer(platform, period="30s", cpu="250m", protocol="upstream"):
        await platform.at(2)
        server.fault = None
        await platform.at(10)
    assert server.calls("/ConsumeCPU")[-1] == (4.25, {"millicores": "250", "durationSec": "26"})


async def test_upstream_gets_at_most_a_core_a_request_and_whole_mebibytes():
    platform = FakePlatform(first := FakeUpstream(), second := FakeUpstream())
    await hold(platform, 1, period="5s", cpu="5001m", memory="101Mi", metrics={"QPS": 1}, protocol="upstream")
    assert [values["millicores"] for _, values in first.calls("/ConsumeCPU")] == ["834", "834", "833"]
    assert [server.calls("/ConsumeMem")[0][1]["megabytes"] for server in (first, second)] == ["51", "50"]
    assert first.calls("/BumpMetric") == [(0, {"metric": "QPS", "delta": "0.5", "durationSec": "5"})]


async def test_auto_decides_for_each_replica():
    platform = FakePlatform(ours := FakeServer(), theirs := FakeUpstream())
    async with ResourceConsumer(platform, period="5s", cpu="500m") as rc:
        await platform.at(7)
        rc.consume_cpu("600m", now=True)
        await platform.at(11)
    assert ours.sends() == [(0, 250), (5, 250), (7, 300), (10, 300), (11, 0)]
    assert [(at, values["millicores"]) for at, values in theirs.calls("/ConsumeCPU")] == [
        (0, "250"),
        (5, "250"),
        (10, "300"),
    ]


@pytest.mark.parametrize("fault", ["refuse_connection", "lose_reply", "hang", 400, 404, 502])
async def test_auto_never_takes_a_failure_for_an_old_server(fault):
    await hold(FakePlatform(server := FakeServer(fault=fault)), 12, cpu="250m")
    assert {request.route.rpartition("/")[0] for request in server.received} == {"/v1/leases"}


async def test_upstreams_load_is_never_called_delivered():
    async with ResourceConsumer(FakePlatform(FakeUpstream()), cpu="250m") as rc:
        with pytest.raises(DeliveryError, match="allow_unverified") as raised:
            await rc.wait_for_delivery()
    assert raised.value.cause == "unverified"
    async with ResourceConsumer(FakePlatform(FakeUpstream()), cpu="250m", allow_unverified=True) as rc:
        await rc.wait_for_delivery()


async def test_allowing_unverified_load_does_not_excuse_a_failed_request():
    platform = FakePlatform(FakeUpstream(fault="refuse_connection"))
    with pytest.raises(DeliveryError, match="unreachable"):
        async with ResourceConsumer(platform, cpu="250m", protocol="upstream", allow_unverified=True):
            await platform.at(12)


async def test_a_period_that_upstream_cannot_express_is_refused():
    with pytest.raises(ConfigError, match=r"whole seconds.*1\.5s"):
        ResourceConsumer(period="1500ms", protocol="upstream")
    with pytest.raises(ConfigError, match="whole seconds"):
        await hold(FakePlatform(server := FakeUpstream()), 10, period="1500ms", cpu="250m")
    assert not server.calls("/ConsumeCPU")


def test_now_is_refused_in_upstreams_protocol():
    with pytest.raises(ConfigError, match="needs leases"):
        ResourceConsumer(protocol="upstream").consume_cpu("1m", now=True)


async def test_a_stall_is_a_known_hole_in_upstreams_load():
    async def drive():
        platform = FakePlatform(FakeUpstream())
        async with ResourceConsumer(platform, cpu="250m", allow_unverified=True):
            await platform.at(1)
            stall(26)
            await platform.at(36)

    with pytest.raises(DeliveryError, match="stalled"):
        await drive()


async def test_a_target_that_upstream_never_got_is_not_taken_as_accepted():
    async def drive():
        platform = FakePlatform(server := FakeUpstream())
        async with ResourceConsumer(platform, cpu="250m", allow_unverified=True) as rc:
            await platform.at(6)
            server.fault = "refuse_connection"
            rc.consume_cpu("700m", now=True)
            await rc.wait_for_delivery(within="20s")

    with pytest.raises(DeliveryError, match="did not arrive within 20s"):
        await drive()
