"""From triggers as users write them to targets, activation values and windows."""

import json
from datetime import datetime

import pytest

from resource_consumer import ConfigError
from resource_consumer._autoscaling.keda.cron import CronWindow
from resource_consumer._autoscaling.keda.scaler_types import EXTERNAL_SCALERS, KEYS
from resource_consumer._autoscaling.keda.webhook import refusals
from resource_consumer._core.scaler import Scaler
from resource_consumer._platforms.kubernetes.keda.claims import OperatorClaims
from resource_consumer._platforms.kubernetes.own_workload import OwnWorkload
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._workload.template import PodTemplate
from tests.consumer.manifests.charts import STEPS, workload
from tests.consumer.manual import ROOT


def read(*triggers, facts=None, version="2.20", **spec):
    keda = {"triggers": list(triggers), **spec}
    return read_scenario({"keda": keda, "triggers": facts or {}, "model": {"keda": version}, **STEPS})


def read_one(written, version="2.20", **facts):
    """Also holds that what a record keeps of the trigger reads the same."""
    scenario = read(written, facts={written["type"]: facts}, version=version)
    keda, again = scenario.autoscalers.keda, read_scenario(scenario.source).autoscalers.keda
    assert (again.driven, again.warnings) == (keda.driven, keda.warnings)
    return keda.driven[0]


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
        ("mysql", "queryValue", "activationQueryValue", None),
        ("pulsar", "msgBacklogThreshold", "activationMsgBacklogThreshold", 10),
        ("azure-eventhub", "unprocessedEventThreshold", "activationUnprocessedEventThreshold", 64),
        ("redis-sentinel-streams", "pendingEntriesCount", "activationLagCount", 5),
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


def test_every_type_is_read_and_none_keeps_a_secret():
    assert len({*KEYS, *EXTERNAL_SCALERS, "cpu", "memory", "cron"} - {"stan"}) == 77
    secrets = dict.fromkeys(("host", "password", "query", "value_", "parent", "stream", "topic", "type_"), "hunter2")
    for kind in KEYS.keys() - {"stan"}:
        key = "streamLength" if kind.endswith("-streams") and "redis" in kind else KEYS[kind].target
        scenario = read(trigger(kind, **secrets, **({key: "7"} if key else {})))
        assert scenario.autoscalers.keda.driven[0].target == (7 if key else 1), kind
        assert "hunter2" not in json.dumps(scenario.source) + repr(scenario.notices), kind


def test_the_manual_has_every_type_with_its_keys():
    rows = (ROOT / "docs/scaled-objects.md").read_text("utf-8").splitlines()
    for kind, keys in KEYS.items():
        parts = [f"`{each}`" for each in (kind, keys.target, keys.activation) if each]
        parts += [f"| {keys.default} |"] if keys.default else []
        assert any(all(part in row for part in parts) for row in rows), kind


def test_only_an_external_scaler_is_asked_about_its_target():
    external = trigger("external", scalerAddress="mine:9090", port="3306", size="40")
    with pytest.raises(ConfigError, match=r"`triggers: \{external: \{target: KEY\}\}`"):
        read(external)
    assert read_one(external, target="size").target == 40
    mysql = trigger("mysql", port="3306", queryValue="5")
    assert read_one(mysql).target == read_one(mysql, target="queryValue").target == 5
    with pytest.raises(ConfigError, match=r"takes its target from metadata.queryValue: drop `target: port`"):
        read_one(mysql, target="port")


@pytest.mark.parametrize(
    ("written", "version", "figures"),
    [
        (trigger("artemis-queue"), "2.20", (10, 10, "AverageValue")),
        (trigger("github-runner", targetWorkflowQueueLength=4), "2.20", (4, 3, "AverageValue")),
        (trigger("splunk", targetValue=4, activationValue=2), "2.20", (4, 2.999, "AverageValue")),
        (trigger("splunk-observability", targetValue=4), "2.20", (4, 0, "Value")),
        (trigger("pulsar") | {"metricType": "Value"}, "2.20", (10, 0, "AverageValue")),
        (trigger("datadog", queryValue=100, type="global"), "2.17", (100, 0, "Value")),
        (trigger("datadog", queryValue=100, type="global"), "2.18", (100, 0, "AverageValue")),
        (trigger("redis-streams", stream="s", streamLength=8, pendingEntriesCount=9), "2.20", (8, 0, "AverageValue")),
        (trigger("redis-streams", stream="s", consumerGroup="g", streamLength=8), "2.20", (5, 0, "AverageValue")),
        (trigger("redis-streams", stream="s", consumerGroup="g", lagCount=7), "2.20", (7, 0, "AverageValue")),
        (trigger("gcp-pubsub", subscriptionSize=6), "2.19", (6, 0, "AverageValue")),
        (trigger("huawei-cloudeye", targetMetricValue=6, minMetricValue=2), "2.19", (6, 2, "AverageValue")),
        (trigger("forgejo-runner"), "2.19", (1, -1, "AverageValue")),
        (trigger("forgejo-runner"), "2.20", (1, 0, "AverageValue")),
    ],
)
def test_types_with_rules_of_their_own(written, version, figures):
    found = read_one(written, version)
    assert (found.target, found.activation, found.metric_type) == figures


@pytest.mark.parametrize(
    ("written", "facts", "value", "reported"),
    [
        (trigger("kafka", partitionLimitation="0-2"), {"partitions": 12}, 1000, 30),
        (trigger("kafka", partitionLimitation="1,10-20"), {"partitions": 12}, 1000, 30),
        (trigger("apache-kafka", topic="t", consumerGroup="g", partitionLimitation="4, 5"), {}, 1000, 20),
        (trigger("kafka", consumerGroup="g", partitionLimitation="0-2"), {"partitions": 12}, 1000, 120),
        (trigger("kafka", allowIdleConsumers="true", partitionLimitation="0-2"), {}, 1000, 1000),
        (trigger("kafka", ensureEvenDistributionOfPartitions="true"), {"partitions": 12}, 45, 60),
        (trigger("azure-eventhub"), {"partitions": 2}, 1000, 128),
        (trigger("gcp-storage"), {}, 5000, 1000),
        (trigger("azure-pipelines", jobsToFetch=30), {}, 5000, 30),
        (trigger("azure-pipelines", parent="theirs"), {}, 5000, 5000),
        (trigger("aws-cloudwatch", targetMetricValue=5, minMetricValue=2), {}, None, 2),
        (trigger("aws-cloudwatch", targetMetricValue=5, minMetricValue=2, ignoreNullValues="false"), {}, None, None),
        (trigger("new-relic", threshold=5), {}, None, 0),
        (trigger("elasticsearch", targetValue=5), {}, None, None),
        (trigger("redis"), {}, None, 0),
        (trigger("prometheus", threshold=5), {"per_pod": True}, 240, 60),
    ],
)
def test_keys_that_change_the_value(written, facts, value, reported):
    assert read_one(written, **facts).scaler.report(value, pods=4) == reported


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("lagTreshold", "lagThreshold"),
        ("lagthreshold", "lagThreshold"),
        ("activationThreshold", "activationLagThreshold"),
        ("allowIdleConsumer", "allowIdleConsumers"),
    ],
)
def test_a_near_miss_is_named_and_ignored_as_keda_does(key, meant):
    written = trigger("kafka", **{key: "100"})
    assert read_one(written).target == 10
    assert f"KEDA ignores metadata.{key}: did you mean {meant}?" in read(written).autoscalers.keda.warnings[0]


def test_a_version_that_is_not_modelled_is_refused():
    with pytest.raises(ConfigError, match=r'write one from "2\.17" to "2\.20"'):
        read(trigger("redis"), version="2.16")


CPU = trigger("cpu", value="50") | {"metricType": "Utilization"}
FALLBACK = {"fallback": {"failureThreshold": 3, "replicas": 2}}


@pytest.mark.parametrize(
    ("triggers", "spec", "refused"),
    [
        ([CPU], {"minReplicaCount": 1}, ["container helper has no cpu request"]),
        ([CPU | trigger("cpu", value="50", containerName="app")], {}, ["a minReplicaCount of 0"]),
        ([CPU | trigger("cpu", value="50", containerName="app")], {"minReplicaCount": 1, **FALLBACK}, ["`fallback`"]),
        ([CPU | trigger("cpu", value="50", containerName="app"), trigger("redis")], FALLBACK, []),
        ([trigger("redis") | {"metricType": "Value"}], FALLBACK, []),
        ([trigger("redis") | {"metricType": "Value"}], FALLBACK | {"version": "2.17"}, ["only the metricType Value"]),
    ],
)
def test_what_the_webhook_refuses(triggers, spec, refused):
    containers = [{"name": "app", "resources": {"limits": {"cpu": "1"}}}, {"name": "helper"}]
    found = [*refusals(read(*triggers, **spec).autoscalers.keda, PodTemplate.of({"containers": containers}))]
    assert all(part in each for part, each in zip(refused, found, strict=True))


@pytest.mark.parametrize(
    ("written", "spec", "message"),
    [
        (trigger("redis"), {"advanced": {"scalingModifiers": {"formula": "a"}}}, "a `target` above zero"),
        (trigger("kafak"), {}, "KEDA has no type kafak: did you mean kafka"),
        (trigger("stan"), {}, "KEDA 2.20 has no such type"),
        (trigger("prometheus", treshold="5"), {}, "needs metadata.threshold, above zero, where it has treshold"),
        (trigger("nsq", depthThresholdFromEnv="DEPTH"), {}, "write it as metadata.depthThreshold"),
        (trigger("kafka", allowIdleConsumers="yes"), {}, "write true or false"),
        (trigger("kafka", partitionLimitation="1..3"), {}, "write a list such as 0-2,7"),
        (trigger("kafka", limitToPartitionsWithLag="true"), {}, "how many partitions have lag"),
        (trigger("rabbitmq", mode="Length", value="5"), {}, "write one of QueueLength"),
        (trigger("solace-event-queue", messageCountTarget=5, messageReceiveRateTarget=9), {}, "separate metrics"),
        (trigger("solace-event-queue", messageCountTarget=5, activationMessageCountTarget=2), {}, "one of three"),
        (trigger("cpu", type="Utilization", value="50"), {}, 'model: {keda: "2.17"}'),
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


def test_a_cron_window_says_when_it_next_changes():
    window = CronWindow("0 8 * * 1-5", "0 18 * * 1-5", "Europe/Berlin")
    moments = ["2026-03-27T06:59:59Z", "2026-03-27T07:00:00Z", "2026-03-27T17:00:00Z", "2026-03-30T06:00:00Z"]
    times = [datetime.fromisoformat(moment).timestamp() for moment in moments]
    assert [window.next_change(time) for time in times[:-1]] == times[1:]


@pytest.mark.parametrize("pods", [2, 6, 16])
def test_a_mean_is_rounded_to_the_nearest_thousandth(pods):
    totals = [thousandths / 1000 for thousandths in range(2000)]
    assert [Scaler(per_pod=True).report(total, pods) for total in totals] == [round(x / pods, 3) for x in totals]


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
