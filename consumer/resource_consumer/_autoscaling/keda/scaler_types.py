"""Facts about each type of trigger, from the source of KEDA 2.17 to 2.20. cpu, memory and cron have rules instead."""

from enum import Enum, auto
from typing import NamedTuple


class Keys(NamedTuple):
    """The keys of a type's `metadata` that hold its target and its activation value. An empty one is not there.

    With no `default`, the target must be given. With no key for it, the target is always the `default`.
    """

    target: str
    default: int | None
    activation: str
    number: type[int] | type[float]
    default_activation: int = 0


_LAG = Keys("lagThreshold", 10, "activationLagThreshold", int)
_METRIC_VALUE = Keys("targetMetricValue", None, "activationTargetMetricValue", float)
_QUERY_VALUE = Keys("queryValue", None, "activationQueryValue", float)
_REDIS_LIST = Keys("listLength", 5, "activationListLength", int)
_REDIS_STREAM = Keys("pendingEntriesCount", 5, "activationLagCount", int)
_SHARDS = Keys("shardCount", 2, "activationShardCount", int)
_TARGET_QUERY_VALUE = Keys("targetQueryValue", None, "activationTargetQueryValue", float)
_TARGET_VALUE = Keys("targetValue", None, "activationTargetValue", float)
_THRESHOLD = Keys("threshold", None, "activationThreshold", float)
_VALUE = Keys("value", None, "activationValue", float)

KEYS = {
    "activemq": Keys("targetQueueSize", 10, "activationTargetQueueSize", int),
    "apache-kafka": _LAG,
    "arangodb": _QUERY_VALUE,
    "artemis-queue": Keys("queueLength", 10, "activationQueueLength", int, default_activation=10),
    "aws-cloudwatch": _METRIC_VALUE,
    "aws-dynamodb": _TARGET_VALUE._replace(number=int),
    "aws-dynamodb-streams": _SHARDS,
    "aws-kinesis-stream": _SHARDS,
    "aws-sqs-queue": Keys("queueLength", 5, "activationQueueLength", int),
    "azure-app-insights": _TARGET_VALUE,
    "azure-blob": Keys("blobCount", 5, "activationBlobCount", int),
    "azure-data-explorer": _THRESHOLD,
    "azure-eventhub": Keys("unprocessedEventThreshold", 64, "activationUnprocessedEventThreshold", int),
    "azure-log-analytics": _THRESHOLD,
    "azure-monitor": _TARGET_VALUE,
    "azure-pipelines": Keys("targetPipelinesQueueLength", 1, "activationTargetPipelinesQueueLength", int),
    "azure-queue": Keys("queueLength", 5, "activationQueueLength", int),
    "azure-servicebus": Keys("messageCount", 5, "activationMessageCount", int),
    "beanstalkd": _VALUE,
    "cassandra": _TARGET_QUERY_VALUE._replace(number=int),
    "couchdb": _QUERY_VALUE._replace(number=int),
    "datadog": Keys("targetValue", None, "activationQueryValue", float),
    "dynatrace": _THRESHOLD,
    "elastic-forecast": _TARGET_VALUE,
    "elasticsearch": _TARGET_VALUE,
    "etcd": _VALUE,
    "forgejo-runner": Keys("", 1, "", int),
    "gcp-cloudtasks": _VALUE._replace(default=100),
    "gcp-pubsub": _VALUE._replace(default=10),
    "gcp-stackdriver": _TARGET_VALUE._replace(default=5),
    "gcp-storage": Keys("targetObjectCount", 100, "activationTargetObjectCount", int),
    "github-runner": Keys("targetWorkflowQueueLength", 1, "", int),
    "graphite": _THRESHOLD._replace(default=100),
    "huawei-cloudeye": _METRIC_VALUE,
    "ibmmq": Keys("queueDepth", 20, "activationQueueDepth", int),
    "influxdb": Keys("thresholdValue", None, "activationThresholdValue", float),
    "kafka": _LAG,
    "kubernetes-resource": _TARGET_VALUE,
    "kubernetes-workload": _VALUE,
    "liiklus": _LAG,
    "loki": _THRESHOLD,
    "metrics-api": _TARGET_VALUE,
    "mongodb": _QUERY_VALUE,
    "mssql": _TARGET_VALUE,
    "mysql": _QUERY_VALUE,
    "nats-jetstream": _LAG,
    "new-relic": _THRESHOLD,
    "nsq": Keys("depthThreshold", 10, "activationDepthThreshold", int),
    "opensearch": _TARGET_VALUE,
    "openstack-metric": _THRESHOLD,
    "openstack-swift": Keys("objectCount", 2, "activationObjectCount", int),
    "postgresql": _TARGET_QUERY_VALUE,
    "predictkube": _THRESHOLD,
    "prometheus": _THRESHOLD,
    "pulsar": Keys("msgBacklogThreshold", 10, "activationMsgBacklogThreshold", int),
    "rabbitmq": _VALUE,
    "redis": _REDIS_LIST,
    "redis-cluster": _REDIS_LIST,
    "redis-cluster-streams": _REDIS_STREAM,
    "redis-sentinel": _REDIS_LIST,
    "redis-sentinel-streams": _REDIS_STREAM,
    "redis-streams": _REDIS_STREAM,
    "selenium-grid": Keys("", 1, "activationThreshold", int),
    "solace-direct-messaging": Keys("aggregatedClientTxMsgRateTarget", None, "", int),
    "solace-event-queue": Keys("messageCountTarget", None, "", int),
    "solarwinds": Keys("targetValue", None, "activationValue", float),
    "solr": _TARGET_QUERY_VALUE,
    "splunk": Keys("targetValue", None, "activationValue", int),
    "splunk-observability": _TARGET_VALUE,
    "stan": _LAG,
    "sumologic": _THRESHOLD,
    "temporal": Keys("targetQueueSize", 5, "activationTargetQueueSize", int),
}
REDIS_LISTS = {kind for kind, keys in KEYS.items() if keys is _REDIS_LIST}
REDIS_STREAMS = {kind for kind, keys in KEYS.items() if keys is _REDIS_STREAM}
KAFKA = {"kafka", "apache-kafka"}


class Reads(Enum):
    """What a scaler counts of a queue."""

    WAITING = auto()
    IN_PROGRESS = auto()
    BOTH = auto()
    BY_PROTOCOL = auto()  # RabbitMQ's, where that is not given
    RATE = auto()
    UNKNOWN = auto()  # it runs the user's query


# Those that read a backlog. For RabbitMQ, Redis streams, and one key each of SQS and Azure's queues, see the reader.
READS = dict.fromkeys(
    (
        *REDIS_LISTS,
        *("activemq", "artemis-queue", "azure-pipelines", "beanstalkd", "forgejo-runner", "gcp-cloudtasks"),
        *("github-runner", "ibmmq", "nsq", "selenium-grid", "temporal"),
    ),
    Reads.WAITING,
) | dict.fromkeys(
    (
        *KAFKA,
        *("aws-sqs-queue", "azure-eventhub", "azure-queue", "azure-servicebus", "gcp-pubsub", "liiklus"),
        *("nats-jetstream", "pulsar", "stan"),
    ),
    Reads.BOTH,
)
STREAM_READS = {"lagCount": Reads.WAITING, "pendingEntriesCount": Reads.IN_PROGRESS, "streamLength": Reads.BOTH}

# Their targets come from a server of the user's, over gRPC.
EXTERNAL_SCALERS = {"external", "external-mock", "external-push"}

# The first and the last version that has it, for those that not every version has.
VERSIONS = {
    "elastic-forecast": ((2, 20), None),
    "forgejo-runner": ((2, 18), None),
    "kubernetes-resource": ((2, 19), None),
    "opensearch": ((2, 20), None),
    "solace-direct-messaging": ((2, 18), None),
    "solarwinds": ((2, 18), None),
    "splunk-observability": ((2, 18), None),
    "stan": (None, (2, 18)),
    "sumologic": ((2, 18), None),
}

# KEDA cannot build these without this key, though 0 would seem its default.
ALSO_REQUIRED = {
    "aws-cloudwatch": "minMetricValue",
    "splunk": "activationValue",
    "splunk-observability": "activationTargetValue",
}

# These ignore `metricType`.
FIXED_METRIC_TYPES = {"pulsar": "AverageValue", "splunk-observability": "Value"}

# Each of these keys makes a metric of its own.
SEVERAL_TARGETS = {
    "solace-direct-messaging": (
        "aggregatedClientTxMsgRateTarget",
        "aggregatedClientTxByteRateTarget",
        "aggregatedClientAverageTxMsgRateTarget",
        "aggregatedClientAverageTxByteRateTarget",
    ),
    "solace-event-queue": ("messageCountTarget", "messageSpoolUsageTarget", "messageReceiveRateTarget"),
}

# A formula ignores every trigger's target, yet only these can be left without one.
TARGET_OPTIONAL_IN_FORMULA = {
    *("arangodb", "aws-dynamodb", "azure-app-insights", "couchdb", "datadog", "influxdb", "kubernetes-workload"),
    *("metrics-api", "openstack-metric", "postgresql", "predictkube"),
}

# They report no more than the partitions times the target.
PARTITIONED = {*KAFKA, "azure-eventhub", "liiklus"}

# The key, and its default, for the most that they count.
COUNT_LIMITS = {"azure-pipelines": ("jobsToFetch", 250), "gcp-storage": ("maxBucketItemsToScan", 1000)}

# What they make of no data: always 0; 0 by the key `ignoreNullValues`, with its default; or the value of a key.
ZERO_IF_ABSENT = {
    *REDIS_LISTS,
    *("beanstalkd", "cassandra", "elastic-forecast", "gcp-storage", "graphite", "mssql", "nsq"),
}
IGNORES_NULL_VALUES = {
    "aws-cloudwatch": True,
    "azure-app-insights": False,
    "elasticsearch": False,
    "loki": True,
    "opensearch": False,
    "prometheus": True,
}
VALUE_IF_ABSENT = {
    "aws-cloudwatch": "minMetricValue",
    "datadog": "metricUnavailableValue",
    "gcp-pubsub": "valueIfNull",
    "gcp-stackdriver": "valueIfNull",
}

# They call their source as they are built, so they cannot be built while it is unreachable. RabbitMQ does over AMQP.
CONNECT_WHEN_BUILT = {
    *REDIS_LISTS,
    *REDIS_STREAMS,
    *("aws-dynamodb-streams", "azure-pipelines", "beanstalkd", "cassandra", "couchdb", "elastic-forecast"),
    *("elasticsearch", "kafka", "mongodb", "mssql", "mysql", "opensearch", "openstack-metric", "openstack-swift"),
    *("postgresql", "predictkube", "temporal"),
}
# For these that depends on their credentials, or on the user's own server.
MAY_CONNECT_WHEN_BUILT = {"etcd", *EXTERNAL_SCALERS}

# They are also active by something that no step gives. A run takes it that this is not so.
ALSO_ACTIVE = {
    ("predictkube", ""): "while the last real value is above the activation value, whatever the forecast",
    ("rabbitmq", "ExpectedQueueConsumptionTime"): "while nothing is delivered",
    ("rabbitmq", "MessageRate"): "while more messages wait than the activation value",
    ("rabbitmq", "PublishedToDeliveredRatio"): "while messages are published and none is delivered",
    ("solace-event-queue", ""): "while any message waits or arrives",
    ("stan", ""): "while a message awaits its acknowledgement",
}
