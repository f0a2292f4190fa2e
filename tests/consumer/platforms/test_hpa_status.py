"""Oddities of what a real HPA writes."""

from types import SimpleNamespace

import pytest

from resource_consumer._platforms.kubernetes.autoscalers import HpaReader, event_reader
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.autoscaling.test_hpa_controller import named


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
