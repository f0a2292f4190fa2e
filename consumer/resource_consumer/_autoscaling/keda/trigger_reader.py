"""From a trigger that reads a source, as it is written, to what KEDA makes of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from ..._core.scaler import Scaler
from ..._core.units import parse_external_name
from ..._errors import ConfigError
from . import scaler_types as types
from .metadata import Metadata
from .scaler_types import Keys, Reads
from .spec import ScaledObjectSpec, TriggerFacts, TriggerSpec, Version, format_version
from .triggers import Trigger, facts_line, metric_type_of

_ALWAYS_ACTIVE = -1.0  # as an activation value: no scaler reports less than 0
_RABBITMQ_MODES = (
    "QueueLength",
    "MessageRate",
    "DeliverGetRate",
    "PublishedToDeliveredRatio",
    "ExpectedQueueConsumptionTime",
)
_PUBSUB_BACKLOG_MODES = ("", "SubscriptionSize", "NumUndeliveredMessages")
_SOLACE_ACTIVATIONS = (
    "activationMessageCountTarget",
    "activationMessageSpoolUsageTarget",
    "activationMessageReceiveRateTarget",
)


@dataclass
class TriggerReader:
    """`warnings` gathers what may surprise about the trigger that `read` gives."""

    spec: ScaledObjectSpec
    version: Version
    name: str
    written: TriggerSpec
    metadata: Metadata
    facts: TriggerFacts
    warnings: list[str] = field(default_factory=list)

    def read(self, index: int) -> Trigger:
        keys = self._keys()
        target = self._target(keys)
        activation = self._activation(keys, target)
        scaler = self._scaler(target, activation)
        return Trigger(
            index=index,
            name=parse_external_name(self.name),
            target=target,
            activation=activation,
            scaler=scaler,
            metric_type=self._metric_type(),
            cached=bool(self.written.use_cached_metrics),
            target_key=keys.target,
            connects=self._connects(),
            has_whole_target=keys.number is int,
            reads=self._reads(keys),
            partitions=scaler.partitions or self.facts.partitions or 0,
        )

    def refusals(self) -> Iterator[str]:
        """Name what keeps the real scaler from being built, and has no bearing on the model's."""
        metadata = self.metadata
        required = types.ALSO_REQUIRED.get(self._type)
        if required and not metadata.has(required):
            yield f"it has no metadata.{required}: add it"
        if self._type == "influxdb" and metadata.peek("authToken") and self.version >= (2, 20):
            yield "KEDA 2.20 removed metadata.authToken: use authTokenFromEnv, or a TriggerAuthentication"
        if self._type != "rabbitmq":
            return
        if metadata.has("value") and not metadata.has("mode"):
            yield "it has a `value` and no `mode`: add `mode: QueueLength`"
        needs_http = [key for key in ("useRegex", "excludeUnacknowledged") if metadata.switch(key)]
        if self._rabbitmq_mode() not in ("", "QueueLength"):
            needs_http.append(f"the mode {self._rabbitmq_mode()}")
        if needs_http and self._connects():
            yield f"{needs_http[0]} does not work over AMQP: give the management API's address, with `protocol: http`"

    @property
    def _type(self) -> str:
        return self.written.type

    @property
    def _activation_matters(self) -> bool:
        return self.spec.idle_count is not None and not self.spec.modifiers

    def _keys(self) -> Keys:
        if self._type not in types.KEYS:
            return self._keys_by_facts()
        first, last = types.VERSIONS.get(self._type, (None, None))
        if (first and self.version < first) or (last and self.version > last):
            raise ConfigError(f"KEDA {format_version(self.version)} has no such type: use another, or set model.keda")
        keys = self._keys_in_effect(types.KEYS[self._type])
        for role in ("target", "activation"):
            said = getattr(self.facts, role)
            real = getattr(keys, role)
            if said and said != real:
                source = f"metadata.{real}" if real else "no key"
                raise ConfigError(f"KEDA takes its {role} from {source}: drop `{role}: {said}` from `triggers`")
        return keys

    def _keys_by_facts(self) -> Keys:
        facts = self.facts
        if not facts.target:
            fix = f"write it under a key of `metadata`, and name that as in `{facts_line(self.name, 'target: KEY')}`"
            if self._type in types.EXTERNAL_SCALERS:
                raise ConfigError(f"its target comes from your own scaler, which does not run here: {fix}")
            near = get_close_matches(self._type, [*types.KEYS, *types.EXTERNAL_SCALERS, "cpu", "memory", "cron"], 1)
            guess = f"did you mean {near[0]}? " if near else ""
            raise ConfigError(
                f"KEDA has no type {self._type}: {guess}If a newer one has, and you know its target, {fix}"
            )
        activations = [key for key in self.written.metadata if key.startswith("activation")]
        if activations and not facts.activation:
            line = facts_line(self.name, f"target: {facts.target}, activation: {activations[0]}")
            raise ConfigError(f"which of its keys is the activation value? Say so in the scenario, as in `{line}`")
        if facts.activation and not self.metadata.has(facts.activation):
            raise ConfigError(f"it has no metadata.{facts.activation}: write its value there")
        return Keys(facts.target, None, facts.activation or "", float)

    def _keys_in_effect(self, keys: Keys) -> Keys:
        """Choose among the keys of a type that has several."""
        metadata = self.metadata
        if self._type == "datadog":
            target = "targetValue" if metadata.has("targetValue") else "queryValue"
            activation = "activationTargetValue" if metadata.switch("useClusterAgentProxy") else keys.activation
            return keys._replace(target=target, activation=activation)
        if self._type == "rabbitmq":
            if not (metadata.has("mode") or metadata.has("value")):
                return keys._replace(target="queueLength", default=20)
            if metadata.has("queueLength"):
                raise ConfigError("KEDA takes `queueLength`, or else `mode` and `value`: keep one")
        if self._type == "gcp-pubsub" and self._has_older_key("subscriptionSize", instead="value"):
            return keys._replace(target="subscriptionSize", number=int)
        if self._type == "huawei-cloudeye" and self._has_older_key("minMetricValue", instead=keys.activation):
            return keys if metadata.number(keys.activation) else keys._replace(activation="minMetricValue")
        if self._type in types.REDIS_STREAMS:
            return keys._replace(target=self._stream_target())
        if several := types.SEVERAL_TARGETS.get(self._type):
            given = [key for key in several if metadata.number(key, int)]
            if len(given) > 1:
                raise ConfigError(f"{' and '.join(given)} are separate metrics: give each a trigger of its own")
            return keys._replace(target=given[0]) if given else keys
        return keys

    def _has_older_key(self, key: str, *, instead: str) -> bool:
        if self.metadata.has(key) and self.version >= (2, 20):
            raise ConfigError(f'KEDA has no {key} any more: write `{instead}`, or add `model: {{keda: "2.19"}}`')
        return self.metadata.has(key)

    def _stream_target(self) -> str:
        """Name the key with a Redis stream's target. If no stream is named, only the figures are left to tell."""
        metadata = self.metadata
        has_group = metadata.has("consumerGroup")
        if metadata.has("stream") and not has_group:
            return "streamLength"
        if metadata.number("lagCount", int):
            return "lagCount"
        is_by_length = metadata.has("streamLength") and not (has_group or metadata.has("pendingEntriesCount"))
        return "streamLength" if is_by_length else "pendingEntriesCount"

    def _target(self, keys: Keys) -> float:
        given = self.metadata.number(keys.target, keys.number)
        target = keys.default if given is None else given
        if target:
            return target
        # Earlier versions asked it of fewer types.
        is_optional = self._type in types.TARGET_OPTIONAL_IN_FORMULA or self.version < (2, 20)
        if self.spec.modifiers and self._type not in types.PARTITIONED and (target == 0 or is_optional):
            return 1
        if self.spec.modifiers:
            raise ConfigError(f"KEDA wants metadata.{keys.target} even where a formula takes its place: add it")
        misspelt = "".join(
            f", where it has {key}" for key, meant in self.metadata.near_misses() if meant == keys.target
        )
        raise ConfigError(f"it needs metadata.{keys.target}, above zero{misspelt}: add it")

    def _activation(self, keys: Keys, target: float) -> float:
        """Return the value above which the trigger is active."""
        given = self.metadata.number(keys.activation, keys.number)
        also = types.ALSO_ACTIVE.get((self._type, self._rabbitmq_mode()))
        if also and self._activation_matters:
            self.warnings.append(f"KEDA also takes it as active {also}. This run goes by the steps' value alone")
        if self._type == "solace-event-queue" and self._activation_matters:
            for key in _SOLACE_ACTIVATIONS:
                if self.metadata.number(key, int):
                    raise ConfigError(f"{key} is one of three values that wake it, and a step gives one: drop it")
        if self._type == "solace-direct-messaging" or (self._type == "forgejo-runner" and self.version < (2, 20)):
            return _ALWAYS_ACTIVE
        if self._type == "github-runner":  # from a whole target's worth of jobs on
            return target - 1
        if self._type == "splunk":  # it drops the value's fraction first
            return (given or 0) + 0.999
        return keys.default_activation if given is None else given

    def _rabbitmq_mode(self) -> str:
        if self._type != "rabbitmq":
            return ""
        return self.metadata.choice("mode", _RABBITMQ_MODES if self.version >= (2, 18) else _RABBITMQ_MODES[:2])

    def _metric_type(self) -> str:
        written = metric_type_of(self.written.metric_type)
        real = types.FIXED_METRIC_TYPES.get(self._type, written)
        if self.written.metric_type and real != written:
            self.warnings.append(f"KEDA ignores this type's `metricType`, and always takes {real}")
        older_type = self.metadata.text("type").lower() if self._type == "datadog" else ""
        if older_type and (self.written.metric_type or older_type not in ("average", "global")):
            raise ConfigError(
                "KEDA takes a metadata.type of average or global, or else `metricType`: keep `metricType`"
            )
        if older_type == "global" and self.version < (2, 18):
            return "Value"
        if older_type == "global":
            self.warnings.append("since 2.18, KEDA ignores `type: global`: write `metricType: Value` in its place")
        return real

    def _scaler(self, target: float, activation: float) -> Scaler:
        if self.facts.partitions and self._type not in types.PARTITIONED:
            raise ConfigError(f"`partitions` is for {', '.join(sorted(types.PARTITIONED))}: drop it")
        if self.spec.modifiers and self.metadata.has("messageSpoolUsageTarget"):
            raise ConfigError("a formula over Solace's spool usage is not modelled: test it as a `metrics-api` trigger")
        partitions, even = self._partitions() if self._type in types.PARTITIONED else (0, False)
        most = self._count_limit()
        hides_activation = partitions and activation and (even or activation >= partitions * target)
        if (hides_activation and self._activation_matters) or (even and self.spec.modifiers):
            raise ConfigError(
                "its partitions hide from this test how small the lag is: "
                f"drop {'ensureEvenDistributionOfPartitions' if even else 'the activation value'}"
            )
        threshold = target if partitions else 1
        return Scaler(self._if_absent(), partitions, threshold, even, most, per_pod=bool(self.facts.per_pod))

    def _partitions(self) -> tuple[int, bool]:
        """Return how many partitions cap the lag, and whether the count must divide them."""
        metadata = self.metadata
        partitions = self.facts.partitions or 0
        line = facts_line(self.name, "partitions: 12")
        even = False
        if self._type in types.KAFKA:
            even = self.version >= (2, 18) and metadata.switch("ensureEvenDistributionOfPartitions")
            allows_idle = metadata.switch("allowIdleConsumers")
            if metadata.switch("excludePersistentLag"):
                self.warnings.append("KEDA leaves out the lag of a stuck partition. This run takes it that none is")
            if metadata.switch("limitToPartitionsWithLag"):
                if allows_idle:
                    raise ConfigError("KEDA takes allowIdleConsumers or limitToPartitionsWithLag: keep one")
                if not partitions:
                    raise ConfigError(f"its count depends on how many partitions have lag: say so, as in `{line}`")
            if allows_idle and not even:
                return 0, False
            partitions = self._listed_partitions(partitions)
        if even and not partitions:
            raise ConfigError(f"its count depends on the partitions: add `{line}`")
        if not partitions:
            self.warnings.append(f"KEDA caps the lag by the topic's partitions, and this run does not: add `{line}`")
        return partitions, even

    def _listed_partitions(self, partitions: int) -> int:
        """Count the partitions that `partitionLimitation` leaves. KEDA ignores it for a group with no one topic."""
        metadata = self.metadata
        if (metadata.has("consumerGroup") and not metadata.has("topic")) or not metadata.text("partitionLimitation"):
            return partitions
        listed: set[int] = set()
        for part in metadata.text("partitionLimitation").split(","):
            span = re.fullmatch(r" *([0-9]{1,5})(?: *- *([0-9]{1,5}))? *", part)
            if not span:
                raise ConfigError(f"metadata.partitionLimitation has {part[:40]!r}: write a list such as 0-2,7")
            listed.update(range(int(span[1]), int(span[2] or span[1]) + 1))
        count = sum(each < partitions for each in listed) if partitions else len(listed)
        if not count:
            raise ConfigError("metadata.partitionLimitation names none of the partitions, which count from 0: mend it")
        return count

    def _count_limit(self) -> float | None:
        if self._type not in types.COUNT_LIMITS:
            return None
        metadata = self.metadata
        if self._type == "azure-pipelines" and metadata.has("parent"):
            metadata.kept["parent"] = "given"
            return None
        if self._type == "azure-pipelines" and self.version >= (2, 18) and metadata.switch("fetchUnfinishedJobsOnly"):
            return None
        key, default = types.COUNT_LIMITS[self._type]
        return metadata.number(key, int) or default

    def _if_absent(self) -> float | None:
        metadata = self.metadata
        value = metadata.number(types.VALUE_IF_ABSENT.get(self._type, ""))
        if self._type in types.IGNORES_NULL_VALUES:
            has_value = metadata.switch("ignoreNullValues", default=types.IGNORES_NULL_VALUES[self._type])
        elif self._type == "new-relic":
            has_value = not metadata.switch("noDataError")
        else:
            has_value = value is not None or self._type in types.ZERO_IF_ABSENT
        return (value or 0.0) if has_value else None

    def _reads(self, keys: Keys) -> Reads:
        metadata = self.metadata
        if self._type in types.REDIS_STREAMS:
            return types.STREAM_READS[keys.target]
        if self._type == "rabbitmq":
            if self._rabbitmq_mode() not in ("", "QueueLength"):
                return Reads.RATE
            if self._connects() or metadata.switch("excludeUnacknowledged"):
                return Reads.WAITING
            return Reads.BY_PROTOCOL if self._connects() is None else Reads.BOTH
        if self._type == "aws-sqs-queue" and not metadata.switch("scaleOnInFlight", default=True):
            return Reads.WAITING
        if self._type == "azure-queue" and metadata.text("queueLengthStrategy").lower() == "visibleonly":
            return Reads.WAITING
        if self._type == "gcp-pubsub" and metadata.text("mode") not in _PUBSUB_BACKLOG_MODES:
            return Reads.UNKNOWN
        return types.READS.get(self._type, Reads.UNKNOWN)

    def _connects(self) -> bool | None:
        if self._type == "rabbitmq":
            protocol = self.metadata.choice("protocol", ("auto", "amqp", "http")).removeprefix("auto")
            scheme = self.metadata.peek("host")[:4].lower()
            if not protocol and scheme in ("amqp", "http"):
                protocol = scheme
                self.metadata.kept["protocol"] = scheme  # the host is not kept
            return protocol == "amqp" if protocol else None
        if self._type in types.MAY_CONNECT_WHEN_BUILT or self._type not in types.KEYS:
            return None
        return self._type in types.CONNECT_WHEN_BUILT
