"""Oddities of what a real HPA writes."""

from types import SimpleNamespace

import pytest

from resource_consumer._core.reasons import describe_decision
from resource_consumer._platforms.kubernetes.autoscalers import HpaReader, event_reader
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.autoscaling.test_hpa_controller import named, resource


@pytest.fixture
def stream():
    events = []
    return SimpleNamespace(events=events, emit=events.append, clock=SimpleNamespace(now=float))


@pytest.mark.parametrize("overflow", ["-9223372036854775808m", "9223372036854775807m"])
def test_an_average_over_no_pods_is_no_reading(stream, overflow):
    hpa = {"maxReplicas": 5, "metrics": [named("External", "AverageValue", 100)]}
    autoscaler = read_scenario({"hpa": hpa, "steps": [{"external": {"q": 1}, "for": 1}]}).autoscaler
    reader = HpaReader(stream, SimpleNamespace(ready=1))
    for value in (overflow, "250"):
        metrics = [{"external": {"current": {"averageValue": value}}}]
        reader.update(autoscaler, {"currentReplicas": 1, "currentMetrics": metrics})
    assert [event.value for event in stream.events] == [250]


def test_a_rescales_reason_is_shown_without_gos_selector(stream):
    selector = "&LabelSelector{MatchLabels:map[string]string{a: b,},MatchExpressions:[]LabelSelectorRequirement{},}"
    event = {"involvedObject": {"kind": "HorizontalPodAutoscaler", "name": "web"}, "reason": "SuccessfulRescale"}
    event_reader(stream, bool)("", event | {"message": f"external metric lag({selector}) above target"})
    assert stream.events[0].message == "external metric lag above target"


@pytest.mark.parametrize(
    ("mean", "reasons", "pods"),
    [
        (111, ["ReadyForNewScale"], 1),
        (106, ["ReadyForNewScale"], 1),
        (60, ["ScaleDownStabilized"], 2),
        (37, ["ReadyForNewScale"], 3),
        (111, ["ReadyForNewScale", "TooManyReplicas"], 3),
        (73, ["ReadyForNewScale", "ScaleUpLimit"], 3),
        (73, ["ScaleUpStabilized"], 3),
    ],
)
def test_after_a_scale_up_an_old_pods_sample_is_not_taken_for_all_pods(stream, mean, reasons, pods):
    hpa = {"maxReplicas": 10, "metrics": [resource("cpu", "AverageValue", "40m")]}
    autoscaler, seen = read_scenario({"hpa": hpa, "steps": [{"cpu": "1", "for": 1}]}).autoscaler, SimpleNamespace()
    seen.became_ready_at = 0
    reader = HpaReader(stream, seen)
    for seen.ready, value, given in ((1, 111, ["SucceededRescale"]), (3, mean, reasons)):
        status = {"currentReplicas": seen.ready, "desiredReplicas": 3}
        status["currentMetrics"] = [{"resource": {"current": {"averageValue": f"{value}m"}}}]
        status["conditions"] = [{"type": each, "status": "True", "reason": each} for each in given]
        reader.update(autoscaler, status)
    last = [event for event in stream.events if event.kind == "autoscaler_read"][-1]
    assert (last.pods, last.total) == (pods, pytest.approx(mean * pods))


FREE = {"AbleToScale": "ReadyForNewScale"}


@pytest.mark.parametrize(
    ("percent", "desired", "ready", "ready_for", "conditions", "words"),
    [
        (40, 4, 4, 5, FREE, "3.2 rounds up (cpu 40% on 4 pods against a target of 50%)"),
        (70, 6, 4, 5, {"AbleToScale": "SucceededRescale"}, "cpu 70% on 4 pods against a target of 50% calls for 6"),
        (20, 4, 4, 99, {"AbleToScale": "ScaleDownStabilized"}, "its window for scaling down has not passed, although"),
        (
            200,
            10,
            4,
            99,
            FREE | {"ScalingLimited": "TooManyReplicas"},
            "cpu 200% on 4 pods against a target of 50% calls for 16, but",
        ),
        (
            200,
            8,
            4,
            99,
            FREE | {"ScalingLimited": "ScaleUpLimit"},
            "cpu 200% on 4 pods against a target of 50% calls for 16, but",
        ),
        # New pods may have no sample, and the limit hides whether they were counted.
        (200, 8, 4, 5, FREE | {"ScalingLimited": "ScaleUpLimit"}, 'the HPA says "ScaleUpLimit in words"'),
        (70, 5, 4, 99, FREE, 'the HPA says "ReadyForNewScale in words"'),
        (70, 6, 3, 99, FREE, 'the HPA says "ReadyForNewScale in words"'),
        (20, 3, 4, 99, {"AbleToScale": "SucceededRescale"}, 'the HPA says "SucceededRescale in words"'),
        (40, 4, 4, 99, FREE | {"ScalingActive": "FailedGetResourceMetric"}, 'the HPA says "FailedGetResourceMetric in'),
    ],
)
def test_a_sync_is_told_in_our_figures_only_if_they_lead_to_its_count(
    stream, percent, desired, ready, ready_for, conditions, words
):
    written = {"workload": {"requests": {"cpu": "150m"}}, "hpa": {"maxReplicas": 10, "metrics": [resource()]}}
    autoscaler = read_scenario(written | {"steps": [{"cpu": "1", "for": 1}]}).autoscaler
    current = {"averageUtilization": percent, "averageValue": f"{percent * 3 // 2}m"}
    status = {"currentReplicas": 4, "desiredReplicas": desired, "currentMetrics": [{"resource": {"current": current}}]}
    status["conditions"] = [
        {"type": kind, "status": str("Failed" not in reason), "reason": reason, "message": f"{reason} in words"}
        for kind, reason in conditions.items()
    ]
    HpaReader(stream, SimpleNamespace(ready=ready, became_ready_at=-ready_for)).update(autoscaler, status)
    (decided,) = (event for event in stream.events if event.kind == "hpa_decided")
    assert describe_decision(decided).startswith(words)
