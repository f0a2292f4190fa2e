"""From a trigger as it is written to what scales by it: a target, an activation value and a scaler."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

from ..._core.load import EXTERNAL
from ..._core.scaler import Scaler
from ..._core.units import MAX_AMOUNT, parse_count, parse_external_name, parse_quantity
from ..._errors import ConfigError
from .cron import CronWindow
from .spec import TriggerFacts, TriggerSpec


class _Keys(NamedTuple):
    """Of a type's `metadata`. The first of `targets` that is there counts."""

    targets: tuple[str, ...]
    activation: str
    default: int | None = None
    whole: bool = False


_LAG = _Keys(("lagThreshold",), "activationLagThreshold", 10, whole=True)
_TYPES = {
    "apache-kafka": _LAG,
    "aws-sqs-queue": _Keys(("queueLength",), "activationQueueLength", 5, whole=True),
    "azure-servicebus": _Keys(("messageCount",), "activationMessageCount", 5, whole=True),
    "datadog": _Keys(("targetValue", "queryValue"), "activationQueryValue"),
    "gcp-pubsub": _Keys(("value",), "activationValue", 10),
    "kafka": _LAG,
    "kubernetes-workload": _Keys(("value",), "activationValue"),
    "metrics-api": _Keys(("targetValue",), "activationTargetValue"),
    "nats-jetstream": _LAG,
    "postgresql": _Keys(("targetQueryValue",), "activationTargetQueryValue"),
    "prometheus": _Keys(("threshold",), "activationThreshold"),
    "rabbitmq": _Keys(("value",), "activationValue"),
    "redis": _Keys(("listLength",), "activationListLength", 5, whole=True),
}
_KAFKA = ("kafka", "apache-kafka")
_CRON_KEYS = ("start", "end", "timezone", "desiredReplicas")
_SWITCHES = ("allowIdleConsumers", "ensureEvenDistributionOfPartitions", "ignoreNullValues", "useClusterAgentProxy")
_OTHER_KEYS = {
    *_CRON_KEYS,
    *_SWITCHES,
    "containerName",
    "value",
    "type",
    "mode",
    "metricUnavailableValue",
    "valueIfNull",
}


@dataclass(frozen=True, slots=True)
class Trigger:
    """One that reads something outside the pods. With a `window` it is a cron trigger, whose value is `in_window`.

    `index` is its place among all of the ScaledObject's triggers.
    """

    index: int
    name: str
    load: str
    target: float
    activation: float = 0.0
    scaler: Scaler = Scaler()  # noqa: RUF009
    metric_type: str = "AverageValue"
    cached: bool = False
    window: CronWindow | None = None
    in_window: int = 0
    lacks_partitions: bool = False
    target_key: str = ""  # of its `metadata`

    def metric(self) -> dict[str, Any]:
        figure = "value" if self.metric_type == "Value" else "averageValue"
        target = {"type": self.metric_type, figure: f"{self.target:.3f}".rstrip("0").rstrip(".")}
        return {"type": "External", "external": {"metric": {"name": self.name}, "target": target}}


def names_of(triggers: Sequence[TriggerSpec]) -> list[str]:
    """Several of one type with no name are numbered. What no metric's name may hold becomes a hyphen."""
    given = [re.sub(r"[^-a-zA-Z0-9_.:|]+", "-", each.name or each.type).lstrip("-") for each in triggers]
    if twice := [name for name, count in Counter(each.name for each in triggers).items() if name and count > 1]:
        raise ConfigError(f"two triggers are called {twice[0]}: rename one")
    return [
        name if trigger.name or given.count(name) == 1 else f"{name}-{given[: index + 1].count(name)}"
        for index, (name, trigger) in enumerate(zip(given, triggers, strict=True))
    ]


def resource_metric(written: TriggerSpec) -> dict[str, Any]:
    metadata, kind = written.metadata, written.metric_type
    if kind not in ("Utilization", "AverageValue") or not metadata.get("value") or metadata.get("type"):
        raise ConfigError("it needs `metricType`, as Utilization or AverageValue, and `metadata.value`, with no `type`")
    target = {"type": kind, "averageUtilization" if kind == "Utilization" else "averageValue": metadata["value"]}
    (parse_count if kind == "Utilization" else parse_quantity)(metadata["value"])
    if container := metadata.get("containerName"):
        source = {"name": written.type, "container": container, "target": target}
        return {"type": "ContainerResource", "containerResource": source}
    return {"type": "Resource", "resource": {"name": written.type, "target": target}}


def outside_trigger(index: int, name: str, written: TriggerSpec, facts: TriggerFacts) -> Trigger:
    metadata, kind = written.metadata, written.metric_type or "AverageValue"
    if written.type == "gcp-pubsub" and metadata.get("subscriptionSize"):
        raise ConfigError("KEDA has no subscriptionSize any more: write `mode: SubscriptionSize` and `value`")
    if written.type == "rabbitmq" and metadata.get("queueLength") and (metadata.get("mode") or metadata.get("value")):
        raise ConfigError("KEDA takes `queueLength`, or else `mode` and `value`: keep one")
    if kind == "Utilization":
        raise ConfigError("only cpu and memory have a Utilization: make `metricType` AverageValue or Value")
    if facts.partitions and written.type not in _KAFKA:
        raise ConfigError("`partitions` is for a Kafka trigger: drop it")
    if written.type == "cron":
        if missing := [key for key in _CRON_KEYS if metadata.get(key, "0") in ("", "0")]:
            raise ConfigError(f"it lacks metadata.{missing[0]}: add it")
        window, count = CronWindow(*(metadata[key] for key in _CRON_KEYS[:3])), parse_count(metadata["desiredReplicas"])
        return Trigger(index, name, EXTERNAL + name, 1, metric_type=kind, window=window, in_window=count)
    load, keys = EXTERNAL + parse_external_name(name), _keys(name, written, facts)
    key = next((key for key in keys.targets if metadata.get(key)), keys.targets[0])
    if not (target := _number(metadata, key, keys.whole) if metadata.get(key) else keys.default):
        raise ConfigError(f"it needs metadata.{key}, above zero: add it")
    activation = _number(metadata, keys.activation, keys.whole) if metadata.get(keys.activation) else 0
    is_capped = written.type in _KAFKA and not _is_on(metadata, "allowIdleConsumers")
    even = written.type in _KAFKA and _is_on(metadata, "ensureEvenDistributionOfPartitions")
    partitions = (facts.partitions or 0) * (is_capped or even)
    if even and not partitions:
        raise ConfigError(f"its count depends on the partitions: add `{facts_line(name, 'partitions: 12')}`")
    if partitions and activation and (even or activation >= partitions * target):
        raise ConfigError("its partitions hide from this test whether the lag is above the activation value: drop that")
    scaler = Scaler(_if_absent(written), partitions, target if partitions else 1, even)
    cached, lacks = bool(written.use_cached_metrics), is_capped and not partitions
    return Trigger(index, name, load, target, activation, scaler, kind, cached, lacks_partitions=lacks, target_key=key)


def without_secrets(name: str, written: TriggerSpec, facts: TriggerFacts) -> TriggerSpec:
    """Only the keys that scaling depends on. The others hold addresses, queries and passwords."""
    keys = None if written.is_resource or written.type == "cron" else _keys(name, written, facts)
    kept = _OTHER_KEYS | ({*keys.targets, keys.activation} if keys else set())
    return written.model_copy(update={"metadata": {k: v for k, v in written.metadata.items() if k in kept}})


def facts_line(name: str, facts: str) -> str:
    return f"triggers: {{{json.dumps(name) if ':' in name else name}: {{{facts}}}}}"


def _keys(name: str, written: TriggerSpec, facts: TriggerFacts) -> _Keys:
    metadata = written.metadata
    if facts.target or facts.activation or written.type not in _TYPES:
        return _keys_by_facts(name, written, facts)
    if written.type == "rabbitmq" and not metadata.get("mode") and not metadata.get("value"):
        return _Keys(("queueLength",), "activationValue", 20)
    if written.type == "datadog" and _is_on(metadata, "useClusterAgentProxy"):
        return _TYPES["datadog"]._replace(activation="activationTargetValue")
    return _TYPES[written.type]


def _keys_by_facts(name: str, written: TriggerSpec, facts: TriggerFacts) -> _Keys:
    numeric = [key for key, value in written.metadata.items() if value.replace(".", "", 1).isdigit()]
    activations = [key for key in numeric if key.startswith("activation")]
    if not facts.target or (activations and not facts.activation):
        likely = next((key for key in numeric if key not in activations), "KEY")
        line = facts_line(name, f"target: {likely}" + "".join(f", activation: {key}" for key in activations[:1]))
        near = "".join(f" Or did you mean {each}?" for each in get_close_matches(written.type, _TYPES, 1, 0.85))
        raise ConfigError(
            f"which of its keys is the target{', and which the activation value' * bool(activations)}? "
            f"Say so in the scenario, as in `{line}`.{near * (written.type not in _TYPES)}"
        )
    for key in filter(None, (facts.target, facts.activation)):
        if not written.metadata.get(key):
            raise ConfigError(f"it has no metadata.{key}: write its value there, or name one of {', '.join(numeric)}")
    return _Keys((facts.target,), facts.activation or "")


def _if_absent(written: TriggerSpec) -> float | None:
    metadata = written.metadata
    if written.type == "prometheus":
        return 0.0 if _is_on(metadata, "ignoreNullValues", default="true") else None
    key = {"datadog": "metricUnavailableValue", "gcp-pubsub": "valueIfNull"}.get(written.type, "")
    return _number(metadata, key, whole=False) if metadata.get(key) else None


def _is_on(metadata: Mapping[str, str], key: str, default: str = "") -> bool:
    return (metadata.get(key) or default).lower() in ("1", "t", "true")


def _number(metadata: Mapping[str, str], key: str, whole: bool) -> float:
    try:
        number = float(int(metadata[key]) if whole else metadata[key])
    except (ValueError, OverflowError):
        number = math.nan
    if not 0 <= number <= MAX_AMOUNT:
        kind = "a whole number" if whole else "a number"
        raise ConfigError(f"metadata.{key} is {metadata[key][:40]!r}: write {kind} of 0 or more, with no unit")
    return round(number, 3)
