from dataclasses import asdict

import pytest

from resource_consumer._core.events import LoadForeseen, PodDescribed, ScaleChanged, StepEnded, TickSent
from resource_consumer._core.scores import Overload, ScoreKeeper

POD = PodDescribed(t=0, capacity={"cpu": 100}, requests={"cpu": 100}, baseline={})


def tick(t, **levels):
    return TickSent(t=t, round=0, tick=0, due=t, replicas=1, levels=levels)


def count(t, desired, ready=None):
    return ScaleChanged(t=t, desired=desired, ready=desired if ready is None else ready)


def kept(*events, end):
    keeper = ScoreKeeper()
    for event in (*events, StepEnded(t=end + 5, step=0, name="", start=0, end=end, result="passed")):
        keeper(event)
    return keeper


def test_demand_of_2_4_4_2_on_a_supply_of_2_2_4_4():
    keeper = kept(POD, count(0, 2), tick(0, cpu=200), tick(900, cpu=400), count(1800, 4), tick(2700, cpu=200), end=3600)
    assert asdict(keeper.scores()) == {
        "overloaded_seconds": 900,
        "longest_overload_seconds": 900,
        "unserved": pytest.approx(1 / 6),
        **dict.fromkeys(
            ["peak_backlog", "final_backlog", "longest_wait_seconds", "mean_wait_seconds", "dropped", "interrupted"]
        ),
        "throttled_seconds": None,
        "cost": None,
        "core_hours": pytest.approx(0.3),
        "gib_hours": None,
        "replica_hours": 3,
        "peak_replicas": 4,
        "changes": 1,
        "reversals": 0,
        "cpu_slack": pytest.approx(1 / 6, abs=1e-6),
        **dict.fromkeys(["memory_slack", "evictions", "resizes", "oom_kills"]),
        "under_provisioning_accuracy": 12.5,
        "over_provisioning_accuracy": 25,
        "under_provisioning_time_share": 25,
        "over_provisioning_time_share": 25,
    }


def test_pods_cost_from_when_they_are_wanted_and_serve_from_when_they_are_ready():
    keeper = kept(POD, count(0, 1), tick(0, cpu=150), count(10, 3, 1), tick(20, cpu=250), count(30, 3), end=1210)
    assert keeper.overloads() == [Overload(30, 0, "cpu", 250, 100)]
    assert keeper.scores().replica_hours == pytest.approx(3610 / 3600, abs=1e-6)


def test_set_up_is_not_scored_and_a_reversal_is_a_change_of_direction():
    moves = [count(t, desired) for t, desired in enumerate([3, 4, 2, 1, 2], 1)]
    scores = kept(POD, count(0, 9), count(0, 1), tick(0, cpu=1), *moves, count(7, 2, 1), end=9).scores()
    assert (scores.changes, scores.reversals, scores.peak_replicas) == (5, 2, 4)


def test_separate_overloads_are_listed_longest_first_whichever_load_causes_them():
    pod = PodDescribed(t=0, capacity={"cpu": 100, "memory": 10}, requests={}, baseline={})
    levels = {"cpu": [101, 100, 0, 300, 0], "memory": [0, 10, 11, 0, 0]}
    keeper = kept(pod, count(0, 1), tick(0), LoadForeseen(t=9, times=[0, 1, 2, 4, 5], levels=levels), end=9)
    assert keeper.overloads() == [Overload(3, 2, "cpu", 300, 100), Overload(1, 0, "cpu", 101, 100)]


def test_an_unknown_capacity_is_not_called_never_overloaded():
    assert kept(POD, count(0, 1), tick(0, **{"metric:q": 1e6}), end=9).scores().overloaded_seconds is None
