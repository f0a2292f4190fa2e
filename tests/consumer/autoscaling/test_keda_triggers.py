"""From triggers as users write them to targets, activation values and windows."""

import json
from datetime import datetime

import pytest

from resource_consumer import ConfigError
from resource_consumer._autoscaling.keda.cron import CronWindow
from resource_consumer._platforms.kubernetes.keda.claims import OperatorClaims
from resource_consumer._platforms.kubernetes.own_workload import OwnWorkload
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.manifests.charts import STEPS, workload


def read(*triggers, facts=None, **spec):
    return read_scenario({"keda": {"triggers": list(triggers), **spec}, "triggers": facts or {}, **STEPS})


def trigger(kind, **metadata):
    return {"type": kind, "metadata": metadata}


@pytest.mark.parametrize(
    ("kind", "target", "activation", "default"),
    [
        ("prometheus", "threshold", "activationThreshold", None),
        ("kafka", "lagThreshold", "activationLagThreshold", 10),
        ("apache-kafka", "lagThreshold", "activationLagThreshold", 10),
        ("rabbitmq", "value", "activationValue", 20),
        ("aws-sqs-queue", "queueLength", "activationQueueLength", 5),
        ("redis", "listLength", "activationListLength", 5),
        ("azure-servicebus", "messageCount", "activationMessageCount", 5),
        ("gcp-pubsub", "value", "activationValue", 10),
        ("datadog", "queryValue", "activationQueryValue", None),
        ("postgresql", "targetQueryValue", "activationTargetQueryValue", None),
        ("nats-jetstream", "lagThreshold", "activationLagThreshold", 10),
        ("metrics-api", "targetValue", "activationTargetValue", None),
        ("kubernetes-workload", "value", "activationValue", None),
    ],
)
def test_each_type_has_its_own_keys_and_default(kind, target, activation, default):
    def figures(**metadata):
        (found,) = read(trigger(kind, **metadata)).autoscalers.keda.driven
        return found.load, found.target, found.activation

    assert figures(**{target: "70", activation: 3}) == (f"external:{kind}", 70, 3)
    if default:
        assert figures()[1:] == (default, 0)
    else:
        with pytest.raises(ConfigError, match=r"it needs metadata\."):
            figures()


def test_an_unknown_type_is_asked_about_with_the_line_to_write():
    pulsar = trigger("pulsar", msgBacklogThreshold="40", topic="orders")
    with pytest.raises(ConfigError, match=r"`triggers: \{pulsar: \{target: msgBacklogThreshold\}\}`"):
        read(pulsar)
    assert read(pulsar, facts={"pulsar": {"target": "msgBacklogThreshold"}}).autoscalers.keda.driven[0].target == 40


@pytest.mark.parametrize(
    ("written", "spec", "message"),
    [
        (trigger("redis"), {"advanced": {"scalingModifiers": {"formula": "a"}}}, "scalingModifiers is not modelled"),
        (trigger("redis"), {"idleReplicaCount": 0}, "idleReplicaCount below minReplicaCount"),
        (trigger("redis", listLength="1k"), {}, "listLength is '1k': write a whole number"),
        (trigger("gcp-pubsub", subscriptionSize="5"), {}, "has no subscriptionSize any more"),
        (trigger("rabbitmq", queueLength="5", mode="QueueLength", value="5"), {}, "keep one"),
        (trigger("cpu", value="50"), {}, "it needs `metricType`"),
        (trigger("cron", start="0 8 * * *", end="0 9 * * 7", timezone="UTC", desiredReplicas=2), {}, "Sunday as 0"),
        (
            trigger("cron", start="0 8 * * *", end="0 9 * * *", timezone="Mars", desiredReplicas=2),
            {},
            "not a time zone",
        ),
    ],
)
def test_what_keda_or_the_model_cannot_take_is_refused(written, spec, message):
    with pytest.raises(ConfigError, match=message):
        read(written, **spec)


@pytest.mark.parametrize(
    ("moment", "is_open"),
    [
        ("2026-03-27T06:59:59Z", False),
        ("2026-03-27T07:00:00Z", True),
        ("2026-03-27T17:00:00Z", False),
        ("2026-03-28T12:00:00Z", False),  # a Saturday
        ("2026-03-30T06:00:00Z", True),  # the clocks have gone forward
    ],
)
def test_a_cron_window_goes_by_its_zone(moment, is_open):
    window = CronWindow("0 8 * * 1-5", "0 18 * * mon-fri", "Europe/Berlin")
    assert window.is_open(datetime.fromisoformat(moment).timestamp()) == is_open


def test_the_deployed_object_keeps_the_thresholds_and_none_of_the_secrets():
    queue = trigger("rabbitmq", mode="QueueLength", value="30", activationValue="4", host="amqp://their-secret@mq")
    cpu = trigger("cpu", value="60") | {"metricType": "Utilization"}
    spec = {"scaleTargetRef": {"name": "shop"}, "triggers": [cpu, queue | {"authenticationRef": {"name": "theirs"}}]}
    metadata = {"name": "shop", "annotations": {"autoscaling.keda.sh/paused-scale-in": "true"}}
    theirs = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": metadata, "spec": spec}
    made = OwnWorkload(read_scenario({"manifests": [workload(), theirs], **STEPS}), "ours", "team").autoscalers["keda"]
    kept, replaced = made["spec"]["triggers"]
    assert (kept, replaced["type"]) == (cpu, "metrics-api")
    assert [float(replaced["metadata"][key]) for key in ("targetValue", "activationTargetValue")] == [30, 4]
    assert metadata["annotations"].items() <= made["metadata"]["annotations"].items()
    assert "their" not in json.dumps(made)


def test_a_step_to_zero_is_the_operators_only_once_the_cooldown_is_over():
    claims = OperatorClaims(read(trigger("redis"), cooldownPeriod=60, pollingInterval=5).autoscalers.keda.spec)

    def covered(reason, now, stamp="later"):
        claims.update({"status": {"lastActiveTime": stamp, "conditions": [{"type": "Active", "reason": reason}]}}, now)
        return [count for count in range(3) if claims.covers(count, now)]

    assert covered("ScalerNotActive", -9, "earlier") == [0]
    # While another trigger fails, it is active and does not renew that time.
    reasons = [("ScalerActive", 0), ("ScalerCooldown", 5), ("ScalerNotActive", 20), ("ScalerActive", 58)]
    assert [covered(*each) for each in (*reasons, ("ScalerNotActive", 60))] == [[1], [], [], [1], [0]]
