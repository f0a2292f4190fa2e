"""Every version of an HPA reads as the API server would convert it."""

import json

import pytest

from resource_consumer import ConfigError
from resource_consumer._autoscaling.hpa.arithmetic import Hpa
from resource_consumer._autoscaling.hpa.proposal import within_tolerance
from resource_consumer._autoscaling.hpa.spec import HpaSpec
from resource_consumer._scenario.reader import read_scenario

from .charts import STEPS, hpa

INGRESS, SELECTOR = {"kind": "Ingress", "name": "main"}, {"matchLabels": {"queue": "a"}}
OLD = [
    {"type": "Resource", "resource": {"name": "memory", "targetAverageValue": "200Mi"}},
    {"type": "Pods", "pods": {"metricName": "qps", "targetAverageValue": "10"}},
    {"type": "Object", "object": {"target": INGRESS, "metricName": "hits", "targetValue": "0", "averageValue": "5"}},
    {"type": "External", "external": {"metricName": "lag", "metricSelector": SELECTOR, "targetValue": "30"}},
]
NEW = [
    {"type": "Resource", "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "200Mi"}}},
    {"type": "Pods", "pods": {"metric": {"name": "qps"}, "target": {"type": "AverageValue", "averageValue": "10"}}},
    {
        "type": "Object",
        "object": {
            "describedObject": INGRESS,
            "metric": {"name": "hits"},
            "target": {"type": "AverageValue", "averageValue": "5"},
        },
    },
    {
        "type": "External",
        "external": {"metric": {"name": "lag", "selector": SELECTOR}, "target": {"type": "Value", "value": "30"}},
    },
    {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}},
]
POLICY = {"Type": "Pods", "Value": 1, "PeriodSeconds": 60}
BEHAVIOR = {
    "autoscaling.alpha.kubernetes.io/behavior": json.dumps({"ScaleUp": None, "ScaleDown": {"Policies": [POLICY]}})
}


def spec_of(manifest):
    return read_scenario({"manifests": [manifest], **STEPS}).hpa


def test_v2beta1_and_v1_with_annotations_are_converted():
    expected = spec_of(
        hpa(metrics=NEW, behavior={"scaleDown": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}})
    )
    cpu = {"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 60}}
    assert spec_of(hpa(version="v2beta1", annotations=BEHAVIOR, metrics=[*OLD, cpu])) == expected
    annotations = BEHAVIOR | {"autoscaling.alpha.kubernetes.io/metrics": json.dumps(OLD)}
    assert spec_of(hpa(version="v1", annotations=annotations, targetCPUUtilizationPercentage=60)) == expected
    assert len(spec_of(hpa(version="v1", annotations=annotations)).metrics) == 4, "no default of 80% beside others"


def test_a_new_spelling_under_an_old_version_is_named():
    with pytest.raises(ConfigError, match="no target as autoscaling/v2beta1 spells it"):
        spec_of(hpa(version="v2beta1", metrics=NEW))


def test_a_target_goes_by_its_field_except_an_objects():
    memory = {"name": "memory", "target": {"type": "Utilization", "averageValue": "200Mi"}}
    assert spec_of(hpa(metrics=[{"type": "Resource", "resource": memory}])) == spec_of(hpa(metrics=NEW[:1]))
    source = NEW[2]["object"] | {"target": {"type": "Value", "averageValue": "5"}}
    with pytest.raises(ConfigError, match="type Value needs `value`"):
        spec_of(hpa(metrics=[{"type": "Object", "object": source}]))


@pytest.mark.parametrize("usage", [89, 90, 109, 110, 111])
def test_before_1_33_the_tolerance_is_a_distance_from_one(usage):
    spec, ratio = HpaSpec(maxReplicas=2), usage / 100
    assert within_tolerance(Hpa(spec, version=(1, 32)).target(spec.metrics[0]), ratio) == (abs(1.0 - ratio) <= 0.1)
    assert within_tolerance(Hpa(spec, version=(1, 33)).target(spec.metrics[0]), ratio) == (90 <= usage <= 110)
    assert read_scenario({"hpa": {"maxReplicas": 2}, "model": {"kubernetes": "1.30"}, **STEPS}).autoscaler.version == (
        1,
        30,
    )
