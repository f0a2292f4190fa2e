"""A run is refused when it is known beforehand that its result would say nothing."""

import pytest

from resource_consumer import ConfigError, ResourceConsumer, plan_scenario, run_scenario
from tests.consumer.autoscaling.test_hpa_controller import target
from tests.consumer.fakes import FakePlatform, FakeServer
from tests.consumer.judging.test_evidence import read, with_hpa

from .test_plan import scenario

UNREAD = {"metrics": {"rps": 5000}, "for": "1m"}
READS_REQUESTS = [{"type": "Pods", "pods": {"metric": {"name": "http_requests"}, "target": target("AverageValue", 10)}}]


@pytest.mark.parametrize(
    ("step", "more"),
    [
        ({"expect": {"replicas": 1, "hold": "2m"}}, {}),
        ({"expect": {"never_above": 2}}, {}),
        ({}, {"budget": {"replica_hours": 1}}),
    ],
)
def test_a_test_of_an_hpa_that_reads_none_of_the_load_is_refused(step, more):
    with pytest.raises(ConfigError, match="the HPA reads http_requests, and the load is rps"):
        plan_scenario(scenario(UNREAD | step, metrics=READS_REQUESTS, **more))


def test_such_a_load_can_still_be_made():
    assert plan_scenario(scenario(UNREAD, metrics=READS_REQUESTS)).result == "passed"


async def test_a_live_run_is_refused_before_any_load():
    platform = with_hpa({0: 1})
    with pytest.raises(ConfigError, match="the HPA reads cpu, and the load is rps"):
        await run_scenario({"steps": [UNREAD | {"expect": {"never_above": 2}}]}, platform)
    assert platform.servers["r0"].received == []


async def test_so_is_a_wait_in_the_library():
    async with ResourceConsumer(with_hpa({0: 1, 1: read(1)}), metrics={"rps": 5000}) as rc:
        with pytest.raises(ConfigError, match="the HPA reads cpu, and the load is rps"):
            await rc.hold_replicas(1, duration="1m")


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"memory": "4Gi", "for": "1m"}], "To do that in 10m takes 4m, and it has 0m"),
        ([{"cpu": "3m", "memory": "4Gi", "for": "1m"}], "To do that in 10m takes 4m, and it has 3m"),
        ([{"cpu": "50m", "memory": 0, "for": 1}, {"memory": {"ramp_to": "4Gi"}, "for": "20s"}], "in 20s takes 120m"),
    ],
)
async def test_a_fill_that_the_cpu_load_cannot_pay_for_is_refused(steps, message):
    with pytest.raises(ConfigError, match=message):
        await run_scenario({"steps": steps}, with_hpa({0: 1}))


async def test_memory_fills_at_full_speed_where_cpu_is_neither_driven_nor_read():
    (ended,) = await run_scenario({"steps": [{"memory": "4000Mi", "for": "1m"}]}, FakePlatform(FakeServer()))
    assert ended.result == "passed"


@pytest.mark.parametrize(
    ("cpu", "message"),
    [
        ({"wave": {"low": "10m", "high": "400m", "every": "5s"}}, "too few ticks"),
        ({"points": {"0s": "10m", "11s": "10m", "12s": "400m", "13s": "10m", "60s": "10m"}}, "between two ticks"),
    ],
)
def test_a_step_is_not_judged_on_a_shape_that_the_ticks_would_not_send(cpu, message):
    step = {"cpu": cpu, "for": "1m"}
    assert message in plan_scenario(scenario(step)).warnings[0]
    with pytest.raises(ConfigError, match=message):
        plan_scenario(scenario(step | {"expect": {"never_above": 1}}))
    with pytest.raises(ConfigError, match=message):
        plan_scenario(scenario(step, budget={"replica_hours": 1}))


def test_a_step_is_refused_if_only_a_later_one_sets_the_metric():
    later = {"metrics": {"http_requests": 5}, "for": "1m"}
    blind = {"cpu": "400m", "expect": {"replicas": 1, "hold": "5m"}}
    with pytest.raises(ConfigError, match="in step 'cpu 400m', the HPA reads http_requests, and the load is cpu"):
        plan_scenario(scenario(blind, later, metrics=READS_REQUESTS))
    assert plan_scenario(scenario(later, blind, metrics=READS_REQUESTS)).result == "passed"
