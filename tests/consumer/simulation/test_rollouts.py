"""Start-up, baseline, `rollout` and `kill` in the model."""

import random
import re
from dataclasses import dataclass

import pytest

from resource_consumer import ConfigError
from resource_consumer._workload.replacement import Strategy
from tests.consumer.autoscaling.test_hpa_controller import resource

from .test_plan import WORKLOAD, Prediction, scenario

STEADY = {"cpu": "160m", "expect": {"replicas": 2, "hold": "10s"}}


@pytest.fixture
def plan(tmp_path):
    def plan(*steps, metrics=None, **workload):
        return Prediction(tmp_path, scenario(*steps, metrics=metrics, workload=WORKLOAD | {"replicas": 2} | workload))

    return plan


def startup(ready_after):
    return {"cpu": "800m", "for": "60s", "ready_after": ready_after}


@pytest.mark.parametrize("step", [{"rollout": True}, {"kill": 2}])
def test_only_pods_that_are_ready_while_they_burn_run_away(plan, step):
    step = {**step, "expect": {"replicas": 2, "hold": "4m"}}
    early = plan(STEADY, step, startup=startup("5s"))
    assert (early.status, early.events("run_ended")[0]["pass_chance"]) == (1, 0)
    reason = early.events("run_ended")[0]["message"]
    assert re.search("ran away to 4 while (1 new pod|2 new pods) used cpu 800m to start", reason)
    late = plan(STEADY, step, startup=startup("60s"))
    assert (late.status, late.counts, late.events("run_ended")[0]["pass_chance"]) == (0, [2], 1)


def test_a_runaway_can_be_expected(plan):
    expect = {"replicas": [4, 8], "within": "3m", "settled": False}
    assert plan(STEADY, {"rollout": True, "expect": expect}, startup=startup("5s")).status == 0


def test_memory_at_start_up_counts_even_before_a_pod_is_ready(plan):
    burst = {"memory": "300Mi", "for": "90s", "ready_after": "90s"}
    steps = {"memory": "160Mi", "for": "1m"}, {"rollout": True, "expect": {"never_above": 2, "hold": "4m"}}
    assert plan(*steps, metrics=[resource("memory")], startup=burst).status == 1


def test_an_expectation_is_not_met_before_the_pods_are_replaced(plan):
    slow = {"ready_after": "40s"}
    (ended,) = plan({**STEADY, "kill": 1, "expect": {"replicas": 2, "within": "1m"}}, startup=slow).events("step_ended")
    assert (ended["result"], ended["end"] >= 40) == ("passed", True)
    for hold in ({}, {"hold": "5s"}):
        late = plan(STEADY, {"rollout": True, "expect": {"replicas": 2, "within": "1m", **hold}}, startup=slow)
        assert (late.status, "did not take the old ones' place in time" in late.events("run_ended")[0]["message"]) == (
            1,
            True,
        )


def test_a_bare_step_lasts_until_then_and_not_for_ever(plan):
    assert plan({"cpu": "160m", "rollout": True}, startup={"ready_after": "40s"}).events("step_ended")[0][
        "end"
    ] == pytest.approx(80, abs=5)
    assert plan({"cpu": "160m", "rollout": True}, startup={"ready_after": "1h"}).status == 3


def test_a_step_lasts_until_the_hpa_has_read_the_start_up(plan):
    step = {"rollout": True, "expect": {"never_above": 2}, "for": "10s"}
    assert plan(STEADY, step, startup=startup("5s")).status == 1
    calm = plan(STEADY, step, startup={"cpu": "1m", "for": "60s"})
    ended = calm.events("step_ended")[1]
    assert (calm.status, ended["warnings"], ended["end"] - ended["start"] > 90) == (0, [], True)


def test_a_baseline_is_read_by_the_hpa_and_allowed_for_in_a_chosen_load(plan):
    done = plan({"cpu": {"replicas": 3}, "expect": {"replicas": 3, "hold": "90s"}}, baseline={"cpu": "40m"})
    asked = done.events("tick_sent")[0]["levels"]["cpu"]
    assert (done.status, done.events("autoscaler_read")[-1]["total"]) == (0, pytest.approx(asked + 3 * 40, abs=3))
    assert (
        plan({"cpu": "1000m", "for": "30s"}, baseline={"cpu": "40m"}).events("load_judged")[0]["outcome"] == "saturated"
    )


@pytest.mark.parametrize(
    ("step", "workload", "message"),
    [
        ({"rollout": True}, {"kind": "ReplicaSet"}, "does not replace its pods by itself"),
        ({"rollout": True, "kill": 1}, {}, "use two steps"),
        (STEADY, {"startup": {"cpu": "1"}}, "an amount and a length"),
        (STEADY, {"baseline": {"cpu": "500m"}}, "leaves nothing of the limit"),
        (STEADY, {"startup": {"memory": "1Gi", "for": 5}}, "would be killed"),
    ],
)
def test_what_cannot_be_is_refused(plan, step, workload, message):
    with pytest.raises(ConfigError, match=message):
        plan(step, **workload)


@dataclass(eq=False)
class Pod:
    outdated: bool
    available_at: float


@pytest.mark.parametrize("seed", range(100))
def test_a_rollout_ends_and_keeps_to_its_surge_and_its_unavailability(seed):
    rng = random.Random(seed)
    desired, surge, unavailable = rng.randint(1, 12), rng.randint(0, 4), rng.randint(0, 4)
    strategy, pods, most, least = Strategy(surge, unavailable), [Pod(True, 0) for _ in range(desired)], 0, desired
    for now in range(40):
        while (moves := strategy.next_moves(now, desired, pods)) != ([], 0):
            pods = [pod for pod in pods if pod not in moves[0]] + [
                Pod(False, now + rng.randint(1, 3)) for _ in range(moves[1])
            ]
            most, least = max(most, len(pods)), min(least, sum(pod.available_at <= now for pod in pods))
    assert [pod.outdated for pod in pods] == [False] * desired
    assert (most, least) == (desired + min(surge, desired), max(0, desired - (unavailable or int(not surge))))
