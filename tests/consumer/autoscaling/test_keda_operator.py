"""The reason that each of the operator's polls gives. Recordings of real KEDA hold its counts."""

import pytest

from resource_consumer import ConfigError
from resource_consumer._autoscaling.keda.operator import Operator
from resource_consumer._autoscaling.keda.operator_rules import refuse_overflow, serve
from resource_consumer._autoscaling.keda.operator_state import operator_state
from resource_consumer._autoscaling.keda.scaled_object import ScaledObject
from resource_consumer._autoscaling.keda.spec import ANNOTATION, ScaledObjectSpec
from resource_consumer._core.load import Load

QUEUE = "external:q"
EMPTY = Load({QUEUE: 0})
BUSY = Load({QUEUE: 7})
FAILING = Load(failing=frozenset([QUEUE]))
UNREACHABLE = Load(failing=frozenset([QUEUE]), unreachable=frozenset([QUEUE]))


def scaled_object(**spec):
    triggers = [{"type": "redis", "name": "q", "metadata": {"listLength": "5"}}]
    return ScaledObject.of(ScaledObjectSpec.model_validate({"triggers": triggers, "cooldownPeriod": 60, **spec}), {})


def annotated(name, value="true"):
    return {"annotations": {ANNOTATION + name: value}}


@pytest.mark.parametrize(
    ("spec", "count", "loads", "polls"),
    [
        ({}, 0, [BUSY, BUSY, EMPTY, EMPTY, EMPTY], "1 ACTIVATED, 1 ACTIVE, 1 COOLING_DOWN, 0 COOLED_DOWN, 0 IDLE"),
        ({}, 3, [EMPTY], "0 NEVER_ACTIVE"),
        ({}, 3, [UNREACHABLE, UNREACHABLE, FAILING], "3 TRIGGER_FAILS, 3 SOURCE_UNREACHABLE, 3 TRIGGER_FAILS"),
        ({"minReplicaCount": 2}, 0, [EMPTY], "2 MINIMUM"),
        (
            {"fallback": {"failureThreshold": 1, "replicas": 4}},
            0,
            [FAILING, FAILING],
            "0 TRIGGER_FAILS, 1 ACTIVATED_BY_FALLBACK",
        ),
        (annotated("paused-replicas", "2"), 5, [BUSY], "2 PAUSED"),
        (annotated("paused-scale-out"), 0, [BUSY], "0 SCALE_OUT_PAUSED"),
        (annotated("paused-scale-in"), 3, [EMPTY], "3 SCALE_IN_PAUSED"),
    ],
)
def test_a_poll_says_why_the_count_changed_or_stayed(spec, count, loads, polls):
    operator = Operator(scaled_object(**spec), started_at=0)
    told = []
    for index, load in enumerate(loads):
        poll = operator.poll(30 * index, count, count, load)
        count = poll.replicas
        told.append(f"{count} {poll.reason.name}")
    assert ", ".join(told) == polls


def test_an_overflow_is_refused_with_its_own_values_after_later_syncs():
    keda = scaled_object(advanced={"scalingModifiers": {"formula": "1 / (q - 2)", "target": "1"}})
    state = operator_state(keda)
    for level in (3.0, 2.0, 4.0):
        state.triggers[0].level = level
        serve(state, 1, 1)
    with pytest.raises(ConfigError, match="the formula gives inf where q is 2,"):
        refuse_overflow(keda, state)
