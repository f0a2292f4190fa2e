"""What the scores take a pod to serve, and the load that they hold against it."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._core.events import ScaleChanged, StepEnded, TickSent
from resource_consumer._core.scores import ScoreKeeper
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._tuning.evaluation import Conditions, evaluate
from resource_consumer._views.record import read_record
from tests.consumer.autoscaling.test_hpa_controller import resource

HPA = {"minReplicas": 2, "maxReplicas": 30, "metrics": [resource()]}
OF_SERVICE = ("overloaded_seconds", "longest_overload_seconds", "under_provisioning_accuracy")


def with_limit(workload, limit, where="container"):
    limits = {"limits": {"cpu": f"{limit}m"}} if limit else {}
    return workload | (limits if where == "container" else {"pod": limits})


@given(
    request=st.integers(50, 1000),
    baseline=st.integers(0, 40),
    stated=st.none() | st.integers(10, 3000),
    extras=st.lists(st.integers(0, 2000), min_size=2, max_size=2).map(sorted),
    where=st.sampled_from(["container", "pod"]),
    history=st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 9)), min_size=1, max_size=8),
)
@settings(max_examples=150, derandomize=True, deadline=None)
def test_on_the_same_pods_no_limit_improves_any_score(request, baseline, stated, extras, where, history):
    workload = {"requests": {"cpu": f"{request}m"}, "baseline": {"cpu": f"{baseline}m"}}
    workload |= {"capacity": {"cpu": f"{stated}m"}} if stated else {}

    def scores(limit):
        scenario, keeper = (
            read_scenario({"workload": with_limit(workload, limit, where), "steps": [{"for": 1}]}),
            ScoreKeeper(),
        )
        keeper(scenario.describe_pod(0, scenario.pod, ""))
        for time, (level, pods) in enumerate(history):
            keeper(ScaleChanged(t=time, desired=pods, ready=pods))
            keeper(TickSent(t=time, round=0, tick=0, due=time, replicas=pods, levels={"cpu": level}))
        keeper(StepEnded(t=9, step=0, name="", start=0, end=len(history), result="passed"))
        return keeper.scores()

    lower, higher, none = scores(request + extras[0]), scores(request + extras[1]), scores(None)
    for key in OF_SERVICE:
        assert getattr(lower, key) >= getattr(higher, key) >= getattr(none, key)
    assert stated or lower == higher == none


@given(
    request=st.integers(100, 500),
    extras=st.lists(st.integers(0, 600), min_size=2, max_size=2).map(sorted),
    levels=st.lists(st.integers(200, 4000), min_size=2, max_size=3).map(sorted),
)
@settings(max_examples=25, derandomize=True, deadline=None)
def test_under_an_hpa_no_limit_lessens_the_overload_of_a_rising_load(request, extras, levels):
    workload = {"replicas": 2, "requests": {"cpu": f"{request}m"}, "startup": {"ready_after": "30s"}}
    steps = [{"cpu": f"{level}m", "for": "4m", "allow": ["saturation"]} for level in levels]

    def overloaded(limit):
        scenario = read_scenario({"workload": with_limit(workload, limit), "hpa": HPA, "steps": steps})
        return evaluate(scenario, scenario.steps, Conditions()).scores.overloaded_seconds

    assert overloaded(request + extras[0]) >= overloaded(None) <= overloaded(request + extras[1])


@pytest.mark.parametrize(
    ("workload", "capacity"),
    [
        ({"requests": {"cpu": "250m"}, "limits": {"cpu": "300m"}}, 250),
        ({"limits": {"cpu": "300m"}, "baseline": {"cpu": "50m"}}, 250),
        ({"requests": {"cpu": 0}, "limits": {"cpu": "300m"}}, 300),
        ({"pod": {"requests": {"cpu": "400m"}}}, 400),
        ({"requests": {"cpu": "50m"}, "sidecar": {"requests": {"cpu": "100m"}}, "pod": {"requests": {"cpu": 1}}}, 900),
        ({"requests": {"cpu": "250m"}, "limits": {"cpu": "300m"}, "capacity": {"cpu": "280m"}}, 280),
        ({"requests": {"cpu": "250m"}, "limits": {"cpu": "300m"}, "capacity": {"cpu": 1}}, 300),
    ],
)
def test_capacity_is_the_request_or_else_the_limit(workload, capacity):
    scenario = read_scenario({"workload": workload, "steps": [{"for": 1}]})
    assert scenario.describe_pod(0, scenario.pod, "").capacity == {"cpu": capacity}


def test_a_baseline_that_takes_the_whole_request_is_not_passed_over():
    workload = {"requests": {"cpu": 1, "memory": "100Mi"}, "baseline": {"memory": "200Mi"}}
    steps = [{"cpu": 1, "memory": "9Gi", "for": "1m"}]
    with pytest.raises(ConfigError, match="the baseline's memory takes a pod's whole request"):
        plan_scenario({"workload": workload, "hpa": HPA, "budget": {"overloaded": 0}, "steps": steps})


def spiky(tmp_path, minutes, **step):
    """Each 5 s, a second of 3 cores that no tick falls on."""
    rows = "".join(f"{second},{3 if second % 5 == 2 else 0.5}\n" for second in range(60 * minutes))
    (tmp_path / "t.csv").write_text(f"seconds,cpu\n{rows}")
    steps = [{"cpu": {"trace": str(tmp_path / "t.csv"), "unit": "cores"}, **step}, {"cpu": 0, "for": "1m"}]
    return {
        "workload": {"replicas": 2, "requests": {"cpu": 1}},
        "hpa": HPA,
        "budget": {"overloaded": "10s"},
        "steps": steps,
    }


@pytest.mark.parametrize("minutes", [5, 300], ids=["tick by tick", "in long strides"])
@pytest.mark.usefixtures("compiled")
def test_spikes_between_ticks_are_scored_and_the_hpa_sees_their_mean(tmp_path, minutes):
    result = plan_scenario(spiky(tmp_path, minutes), record=tmp_path / "run.jsonl")
    assert (result.result, result.scores.overloaded_seconds) == ("failed", 12 * minutes)
    assert result.scores.longest_overload_seconds == 1
    keeper, events = ScoreKeeper(), [*read_record(tmp_path / "run.jsonl")]
    for event in events:
        keeper(event)
    assert keeper.scores() == result.scores, "the record gives the same"
    assert next(each.levels for each in events if isinstance(each, TickSent)) == {"cpu": 1000}


def test_so_they_are_for_each_replica_and_under_more_load(tmp_path):
    scenario = read_scenario(spiky(tmp_path, 1, per_replica=True) | {"hpa": HPA | {"maxReplicas": 2}})
    scenario = replace(scenario, steps=scenario.resolve(scenario.autoscaler))
    assert evaluate(scenario, scenario.steps, Conditions()).scores.overloaded_seconds == 12
    assert evaluate(scenario, scenario.steps, Conditions(load=2.5)).scores.overloaded_seconds == 60


def capacity_of_a_pod(capacity, **workload):
    written = {"requests": {"cpu": "500m", "memory": "1Gi"}, "capacity": capacity} | workload
    scenario = read_scenario({"workload": written, "steps": [{"for": 1}]})
    return scenario.describe_pod(0, scenario.pod, "").capacity


def test_a_share_is_of_the_request_less_the_baseline_and_within_the_limit():
    assert capacity_of_a_pod({"cpu": "110.4%", "memory": "50 %"}) == {"cpu": 552, "memory": 2**29}
    assert capacity_of_a_pod({"cpu": "120%"}, baseline={"cpu": "40m"})["cpu"] == 560
    assert capacity_of_a_pod({"cpu": "300%"}, limits={"cpu": "600m"})["cpu"] == 600


@pytest.mark.parametrize(("share", "message"), [("0%", "above zero"), ("-5%", "such as 120%"), ("1,5%", "such as")])
def test_a_bad_share_is_refused(share, message):
    with pytest.raises(ConfigError, match=message):
        capacity_of_a_pod({"cpu": share})
