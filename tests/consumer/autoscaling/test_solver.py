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


@given(st.integers(20, 500), st.integers(10, 95), st.integers(1, 14), st.integers(1, 14))
def test_the_load_is_the_middle_of_what_trying_every_load_finds_or_there_is_none(request, percent, start, count):
    def leads_to_count(total, pods):
        ratio = total * 100 // (request * pods) / percent
        return max(1, pods if 0.9 <= ratio <= 1.1 else math.ceil(ratio * pods)) == count

    on_the_way = range(min(start, count), max(start, count) + 1)
    sure = [total for total in range(request * (count + 2)) if all(leads_to_count(total, n) for n in on_the_way)]
    hpa = autoscaler(utilization(percent), request=request)
    if sure:
        assert load_for(hpa, "cpu", count, start) == (sure[0] + sure[-1]) // 2
    else:
        with pytest.raises(ConfigError, match="no load is sure"):
            load_for(hpa, "cpu", count, start)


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
