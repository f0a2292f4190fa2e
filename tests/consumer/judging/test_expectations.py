"""Expectations against a scripted autoscaler, in virtual time."""

from contextlib import asynccontextmanager

import anyio
import pytest

from resource_consumer import ConfigError, DeliveryError, ExpectationError, ResourceConsumer, RunError, run_scenario
from resource_consumer._autoscaling.hpa.arithmetic import Hpa
from resource_consumer._autoscaling.hpa.spec import HpaSpec
from resource_consumer._core.answers import Replica
from resource_consumer._core.events import AutoscalerRead, ConditionChanged, PlatformNoted, ScaleChanged, WatchChanged
from resource_consumer._runtime.tasks import background
from tests.consumer.fakes import FakePlatform, FakeServer


class Scripted(FakePlatform):
    """`history` maps a time to a count, to (desired, ready), or to an event."""

    def __init__(self, history, **server):
        super().__init__(*(FakeServer(**server) for _ in range(6)))
        self.history = history

    def keep(self, *names):
        self.happen(0, self.history[0])

    def happen(self, at, what):
        if not isinstance(what, int | tuple):
            what.t = at
            return self.stream.emit(what)
        desired, ready = what if isinstance(what, tuple) else (what, what)
        self._replicas = [Replica(name, f"http://{name}") for name in list(self.servers)[:ready]]
        return self.stream.emit(ScaleChanged(t=at, desired=desired, ready=ready))

    @asynccontextmanager
    async def open(self, stream, settings):
        async def play():
            for at, what in list(self.history.items())[1:]:
                await self.at(at)
                self.happen(at, what)

        async with super().open(stream, settings), background() as tasks:
            tasks.start_soon(play)
            yield


async def run(history, expect, *, step=(), **server):
    return await run_scenario({"steps": [{"cpu": "600m", "expect": expect, **dict(step)}]}, Scripted(history, **server))


@pytest.mark.parametrize(
    ("history", "expect", "ends"),
    [
        ({0: 1, 21.5: 3}, {"replicas": 3, "within": "30s"}, 21.5),
        ({0: 1, 21.5: (3, 1), 24.25: 3}, {"replicas": 3}, 24.25),
        ({0: 1, 21.5: (3, 1)}, {"replicas": 3, "ready": False}, 21.5),
        ({0: 1, 21.5: 4}, {"replicas": [3, 4]}, 21.5),
        ({0: 1, 21.5: 3, 30: (3, 2), 31: 3}, {"replicas": 3, "hold": "20s"}, 41.5),
        ({0: 1, 21.5: 3}, {"replicas": 3, "not_before": "21s"}, 21.5),
        ({0: 2, 11: 3, 22: 5}, {"path": [2, 3, 5]}, 22),
        ({0: 1, 11: 3, 22: 1}, {"path": [1, 3, 1]}, 22),
        ({0: 3}, {"replicas": 3}, 5),
        ({0: 2, 11: 3}, {"never_above": 3, "never_below": 2, "hold": "33s"}, 33),
    ],
)
async def test_a_met_expectation_ends_the_step_at_once(history, expect, ends):
    (verdict,) = await run(history, expect)
    assert verdict.end == pytest.approx(ends)


@pytest.mark.parametrize(
    ("history", "expect", "message"),
    [
        ({0: 1, 30.001: 3}, {"replicas": 3, "within": "30s"}, "3 replicas within 30s, but the count was 1"),
        ({0: 1, 9: (3, 2)}, {"replicas": 3, "within": "30s"}, "went 1 -> 3, with 2 ready"),
        ({0: 1, 12: 4, 12.001: 3}, {"replicas": 3, "never_above": 3}, "never above 3 replicas, but after 12s"),
        ({0: 3, 12: 1, 12.001: 2}, {"replicas": 2, "never_below": 2}, "never below 2"),
        ({0: 1, 11: 3, 30: 4, 30.001: 3}, {"replicas": 3, "hold": "20s"}, "to hold for 20s"),
        ({0: 1, 14.9: (3, 1), 16: 3}, {"replicas": 3, "not_before": "15s"}, "not before 15s"),
        ({0: 3}, {"replicas": 3, "not_before": "15s"}, "not before 15s, but after 0s"),
        ({0: 2, 11: 5}, {"path": [2, 3, 5]}, r"the path \[2, 3, 5\].*went 2 -> 5"),
        ({0: 1, 11: 2}, {"path": [2]}, "counting from where the step begins"),
    ],
)
async def test_an_unmet_expectation_says_what_happened(history, expect, message):
    with pytest.raises(ExpectationError, match=message):
        await run(history, expect)


async def test_bounds_are_watched_until_the_step_ends():
    with pytest.raises(ExpectationError, match="never above 3"):
        await run({0: 1, 6: 3, 50: 4}, {"replicas": 3, "never_above": 3}, step={"for": "60s"})


@pytest.mark.parametrize("history", [{0: 3, 1: 1}, {0: 3, 21: 1}, {0: 3}], ids=["met at once", "met", "unmet"])
@pytest.mark.parametrize("server", [{"efficiency": 0}, {"fault": 503}])
async def test_undelivered_load_outranks_whatever_the_autoscaler_did(history, server):
    began = anyio.current_time()
    with pytest.raises(DeliveryError):
        await run(history, {"replicas": 1, "within": "15m"}, **server)
    assert anyio.current_time() - began < 60


async def test_a_step_that_was_saturated_until_its_pods_came_waits_to_see_the_load_arrive():
    (verdict,) = await run({0: 1, 21.5: 3}, {"replicas": 3}, cpu_limit=250)
    assert verdict.milestones["load_delivered"] == pytest.approx(25)


async def test_a_failed_expectation_stops_the_run_and_quotes_what_explains_it():
    history = {
        0: 1,
        3: AutoscalerRead(t=0, resource="cpu", total=20, text="cpu 20%, target 50%"),
        4: PlatformNoted(t=0, subject="pod a", reason="Unschedulable", message="Insufficient cpu", warning=True),
    }
    platform = Scripted(history)
    steps = [{"cpu": "600m", "expect": {"replicas": 3, "within": "12s"}}, {"cpu": "1m", "for": "1h"}]
    with pytest.raises(ExpectationError) as raised:
        await run_scenario({"steps": steps}, platform)
    assert str(raised.value).splitlines() == [
        "step 1 (cpu 600m): expected 3 replicas within 12s, but the count was 1, with 1 ready: "
        "no HPA scales this target, and nothing else changed its count",
        "  the load: cpu asked 600m, measured 600m",
        "  the HPA read cpu 20%, target 50%",
        "  pod a: Unschedulable: Insufficient cpu",
    ]
    assert platform.servers["r0"].sends()[-1] == (12, 0)


async def test_milestones_are_stamped_as_received_and_not_reordered():
    saw = AutoscalerRead(t=0, resource="cpu", total=600, text="", calls_for=3)
    stale = AutoscalerRead(t=0, resource="cpu", total=10, text="", calls_for=1)
    (verdict,) = await run({0: 1, 2: stale, 17.25: (3, 1), 17.253: saw, 19.5: 3}, {"replicas": 3})
    expected = {"load_sent": 0, "load_delivered": 5, "hpa_decided": 17.25, "hpa_saw": 17.253, "pods_ready": 19.5}
    assert verdict.milestones == pytest.approx(expected)


async def test_a_count_that_already_held_has_no_reaction_time():
    assert (await run({0: 3}, {"replicas": 3}))[0].milestones == {}


async def test_the_library_waits_and_holds():
    async with ResourceConsumer(platform := Scripted({0: 1, 41.5: 3, 120: 4}), cpu="600m") as rc:
        await rc.wait_for_replicas(range(2, 4), within="3m", not_before="30s")
        await rc.hold_replicas(3, duration="1m")
        assert anyio.current_time() - platform.origin == pytest.approx(105)  # the first reading after the hold
        with pytest.raises(ExpectationError, match="never above 3"):
            await rc.hold_replicas((2, 3), duration="1m")


async def test_the_librarys_wait_does_not_pass_on_a_target_that_never_arrived():
    async def scale_down_by_accident():
        async with ResourceConsumer(platform := Scripted({0: 3, 22: 1}), cpu="600m") as rc:
            await platform.at(21)
            for server in platform.servers.values():
                server.fault = 422
            rc.consume_cpu("100m")
            await rc.wait_for_replicas(1)
            pytest.fail("the wait returned")

    with pytest.raises(DeliveryError, match="refused"):
        await scale_down_by_accident()


def watch(broken):
    return WatchChanged(t=0, watch="deployments", broken=broken)


async def test_a_hold_is_not_decided_while_a_watch_is_broken():
    with pytest.raises(ExpectationError, match="to hold for 10s"):
        await run({0: 1, 2: watch(True), 8: 5, 41: watch(False)}, {"replicas": 1, "hold": "10s"})
    with pytest.raises(RunError, match="nobody can tell whether the count left before the hold was over"):
        await run({0: 1, 2: watch(True), 40: 5, 41: watch(False)}, {"replicas": 1, "hold": "10s"})
    assert (await run({0: 1, 2: watch(True), 41: watch(False)}, {"replicas": 1, "hold": "10s"}))[0].end == 41


async def test_a_change_that_a_broken_watch_tells_late_is_neither_late_nor_in_time():
    history = {0: 1, 2: watch(True), 40: 3, 41: watch(False)}
    for expect in ({"within": "10s"}, {"not_before": "10s"}):
        with pytest.raises(RunError, match="nobody can tell whether it came to 3 replicas in time"):
            await run(history, {"replicas": 3, **expect})
    assert await run(history, {"replicas": 3, "within": "50s"})
    with pytest.raises(ExpectationError, match="within 10s"):
        await run({0: 1, 2: watch(True), 41: watch(False)}, {"replicas": 3, "within": "10s"})


async def test_the_librarys_hold_does_not_end_before_its_load_is_sent():
    async with ResourceConsumer(Scripted({0: 1, 7: 5}), cpu="10m") as rc:
        rc.consume_cpu("900m")
        with pytest.raises(ExpectationError, match="to hold for 4s"):
            await rc.wait_for_replicas(1, hold="4s")


async def test_expecting_a_count_of_something_that_no_hpa_scales_is_a_warning(caplog):
    await run({0: 1}, {"never_above": 1, "hold": "5s"})
    assert "no HPA scales this target" in caplog.text


async def test_a_condition_can_be_expected():
    history = {0: 1, 12: ConditionChanged(t=0, condition="ScaledToZero", holds=True)}
    assert (await run(history, {"conditions": {"ScaledToZero": True}}))[0].end == 12
    with pytest.raises(ExpectationError, match="ScaledToZero is True"):
        await run(history, {"conditions": {"ScaledToZero": False}, "within": "20s"})


async def test_a_load_that_just_misses_the_hpas_metric_is_refused():
    metric = {
        "type": "Pods",
        "pods": {"metric": {"name": "qps"}, "target": {"type": "AverageValue", "averageValue": 1}},
    }
    platform = Scripted({0: 1})
    platform.autoscaler = Hpa(HpaSpec.model_validate({"maxReplicas": 2, "metrics": [metric]}))
    with pytest.raises(ConfigError, match="did you mean qps"):
        await run_scenario({"steps": [{"metrics": {"QPS": 5}, "for": "5s"}]}, platform)


async def test_a_wait_returns_what_it_saw_and_when():
    platform = Scripted({0: 1, 11: (3, 1), 14: 3, 40: (2, 3), 41: 2})
    async with ResourceConsumer(platform, cpu="600m") as rc:
        assert (rc.desired_replicas, rc.ready_replicas, rc.namespace, rc.workload_name) == (1, 1, None, None)
        await platform.at(4)
        seen = await rc.wait_for_replicas(3, hold="5s")
        assert (seen.desired, seen.ready, seen.seconds) == (3, 3, pytest.approx(10))
        assert seen.history == ((0, 1, 1), (7, 3, 1), (10, 3, 3))
        await platform.at(40.5)
        assert (rc.desired_replicas, rc.ready_replicas) == (2, 3)
