"""What the HPA read is set against what was sent. A difference that changes the count is named."""

import pytest

from resource_consumer import ResourceConsumerError
from resource_consumer._core.events import PlatformNoted, ReplicaChanged
from resource_consumer._judging.verdict import Verdict
from resource_consumer._workload.template import PodTemplate

from .test_evidence import cause_of, read, step, with_hpa


def with_sidecar(history):
    platform = with_hpa(history)
    containers = [{"name": name, "resources": {"requests": {"cpu": "100m"}}} for name in ("app", "proxy")]
    containers[1]["args"] = ["--port=9000", "--baseline-cpu=50"]  # our own server is a sidecar like any other
    platform.autoscaler = platform.autoscaler.for_pod(PodTemplate.of({"containers": containers}))
    return platform


def syncs(total, pods, since):
    return {time: read(total, pods) for time in range(since, 400, 15)}


def taken_to_three():
    """160m calls for two pods. With 50m more in each, it calls for three."""
    return {0: 1, 15: read(210), 15.1: 3, **syncs(310, 3, 30)}


@pytest.mark.parametrize("expect", [{"replicas": 3}, {"replicas": 3, "hold": "10s"}, {"replicas": 2, "within": "3m"}])
async def test_a_sidecar_that_changes_the_count_is_named_whether_that_passes_or_fails(expect):
    cause, headline = await cause_of(step(with_sidecar(taken_to_three()), "160m", expect))
    assert (cause, "The other 50m is the load of the sidecar proxy" in headline) == ("other_load", True)


async def test_the_same_difference_with_no_sidecar_is_unexplained():
    cause, headline = await cause_of(step(with_hpa(taken_to_three()), "160m", {"replicas": 3}))
    assert (cause, "The other 50m is unexplained" in headline) == ("unexplained", True)


async def test_a_sidecar_that_changes_nothing_is_no_obstacle():
    history = {0: 1, 15: read(170), 15.1: 2, **syncs(180, 2, 30)}
    assert (await step(with_sidecar(history), "160m", {"replicas": 2})).result == "passed"


async def test_a_sidecar_can_be_allowed():
    ended = await step(with_sidecar(taken_to_three()), "160m", {"replicas": 3}, allow=["other_load"])
    assert ended.result == "passed"


async def test_a_pod_that_is_read_and_had_no_share_is_named():
    history = {0: 2, **{time: read(300, 4) for time in range(15, 400, 15)}}
    cause, headline = await cause_of(step(with_hpa(history), "300m", {"replicas": 3, "within": "3m"}))
    assert (cause, "a pod that had no share" in headline) == ("unexplained", True)


def died(change, detail=""):
    return ReplicaChanged(t=0, replica="r0", change=change, detail=detail)


async def test_a_pod_that_was_killed_once_is_named_beside_a_pass():
    history = {0: 1, 1: read(80), 5.5: died("oom_killed")}
    ended = await step(with_hpa(history), "80m", {"replicas": 1, "hold": "1m"})
    assert ended.warnings == ["pod r0 was OOM-killed at 5.5s"]


@pytest.mark.parametrize(
    "signs",
    [
        {5: died("restarted", "exit status 1"), 9: died("restarted", "exit status 1")},
        {5: PlatformNoted(t=0, subject="pod r0", reason="CrashLoopBackOff", message="back-off 10s")},
    ],
)
async def test_a_failure_begins_with_the_pods_that_crash_in_a_loop(signs):
    history = {0: 1, 1: read(250), 1.1: (3, 1), **signs, 16: read(250)}
    with pytest.raises(AssertionError, match=r"^[^\n]*pod r0 crashes in a loop") as raised:
        await step(with_hpa(history), "250m", {"replicas": 3, "within": "1m"})
    assert "longer" not in str(raised.value)


async def test_an_old_share_in_the_reading_is_not_put_down_to_the_sidecar():
    history = {0: 1, 15: read(230), 15.1: 3, 18: read(690, 3), 18.1: 6}
    cause, headline = await cause_of(step(with_sidecar(history), "180m", {"never_above": 3, "hold": "1m"}))
    assert (cause, "where the load was 180m" in headline, "The other 50m" in headline) == ("other_load", True, True)


@pytest.mark.parametrize(("change", "result"), [("oom_killed", "failed"), ("restarted", "inconclusive")])
async def test_allowing_oom_blames_the_load_only_for_deaths_by_memory(change, result):
    history = {0: 1, 1: read(80), 5: died(change), 9: died(change)}
    with pytest.raises(ResourceConsumerError) as raised:
        await step(with_hpa(history), "80m", {"replicas": 1, "hold": "1m"}, allow=["oom"])
    assert Verdict.of(raised.value).result == result
