"""`cpu: {replicas: N}`"""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resource_consumer import ConfigError
from resource_consumer._autoscaling.hpa.arithmetic import Hpa
from resource_consumer._autoscaling.hpa.solver import load_for
from resource_consumer._autoscaling.hpa.spec import HpaSpec
from tests.consumer.fakes import MI


def autoscaler(target, resource="cpu", request=100, **spec):
    metric = {"type": "Resource", "resource": {"name": resource, "target": target}}
    if resource not in ("cpu", "memory"):
        metric = {"type": "External", "external": {"metric": {"name": resource}, "target": target}}
    return Hpa(HpaSpec.model_validate({"maxReplicas": 20, "metrics": [metric], **spec}), {(None, resource): request})


def utilization(percent):
    return {"type": "Utilization", "averageUtilization": percent}


@pytest.mark.parametrize(
    ("count", "coming_from", "load"),
    # 3 from 1: two pods leave the tolerance at 56% (112m), and one pod asks for four at 151m.
    [(3, 1, 131), (1, 3, 25), (3, 5, 128), (20, 19, 1089)],
)
def test_the_load_is_the_middle_of_the_band(count, coming_from, load):
    assert load_for(autoscaler(utilization(50)), "cpu", count, coming_from) == load


def test_memory_and_metrics_have_bands_too():
    memory = autoscaler({"type": "AverageValue", "averageValue": "100Mi"}, "memory")
    assert load_for(memory, "memory", 3, 1) / MI == pytest.approx(260, abs=0.01)
    external = autoscaler({"type": "AverageValue", "averageValue": 10}, "queue", minReplicas=0)
    assert [load_for(external, "external:queue", count, 0) for count in (0, 3)] == [0, 26]


@given(st.integers(20, 2000), st.integers(10, 95), st.integers(1, 8), st.integers(1, 8))
def test_the_controllers_own_formula_agrees_from_every_count_on_the_way(request, percent, start, count):
    try:
        total = load_for(autoscaler(utilization(percent), request=request), "cpu", count, start)
    except ConfigError:
        assert percent < 40 or request < 60  # only coarse percentages or millicores can close the band
        return
    for pods in range(min(start, count), max(start, count) + 1):
        ratio = total * 100 // (request * pods) / percent
        assert max(1, pods if 0.9 <= ratio <= 1.1 else math.ceil(ratio * pods)) == count


@pytest.mark.parametrize(
    ("hpa", "resource", "count", "message"),
    [
        (autoscaler(utilization(50)), "cpu", 15, "no load is sure to take this HPA from 14 to exactly 15"),
        (autoscaler(utilization(50)), "cpu", 21, "ask for 1 to 20"),
        (autoscaler(utilization(50)), "memory", 2, "it has 0"),
        (autoscaler(utilization(50), request=0), "cpu", 2, "needs the pods' cpu request"),
        (autoscaler({"type": "Value", "value": 5}, "queue"), "external:queue", 2, "no particular count"),
    ],
)
def test_it_says_when_there_is_none(hpa, resource, count, message):
    with pytest.raises(ConfigError, match=message):
        load_for(hpa, resource, count, count - 1)
