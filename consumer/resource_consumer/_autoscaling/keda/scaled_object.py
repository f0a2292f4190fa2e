"""A ScaledObject with its triggers worked out, and the HPA that KEDA makes of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import ValidationError

from ..._core.events import Notice
from ..._core.units import format_amount, format_duration
from ..._errors import ConfigError
from ..hpa.arithmetic import Hpa
from ..hpa.spec import HpaSpec, Metric
from .spec import ScaledObjectSpec, TriggerFacts
from .triggers import Trigger, facts_line, names_of, outside_trigger, resource_metric, without_secrets


@dataclass(frozen=True)
class ScaledObject:
    """`triggers` are by load, and leave out cpu and memory. One that somebody else made has none that we know."""

    spec: ScaledObjectSpec
    hpa: HpaSpec
    triggers: Mapping[str, Trigger] = field(default_factory=dict)
    facts: Mapping[str, TriggerFacts] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: ScaledObjectSpec, facts: Mapping[str, TriggerFacts]) -> Self:
        names, triggers, metrics, kept = names_of(spec.triggers), {}, [], []
        if unknown := facts.keys() - {*names}:
            raise ConfigError(f"`triggers` names {min(unknown)}, which is no trigger: use one of {', '.join(names)}")
        for index, (name, written) in enumerate(zip(names, spec.triggers, strict=True)):
            try:
                if written.use_cached_metrics and (written.is_resource or written.type == "cron"):
                    raise ConfigError("KEDA has no useCachedMetrics for this type: drop it")
                if written.is_resource:
                    metrics.append(resource_metric(written))
                else:
                    trigger = outside_trigger(index, name, written, facts.get(name, TriggerFacts()))
                    triggers[trigger.load] = trigger
                    metrics.append(trigger.metric())
                kept.append(without_secrets(name, written, facts.get(name, TriggerFacts())))
                Metric.model_validate(metrics[-1]).check_units()
            except ValidationError:
                raise ConfigError(f"the ScaledObject's trigger {name}: give it a target above zero") from None
            except ConfigError as error:
                raise ConfigError(f"the ScaledObject's trigger {name}: {error}") from None
        spec = spec.model_copy(update={"triggers": kept})
        return cls(spec, _hpa_of(spec, metrics), triggers, facts)

    @property
    def driven(self) -> list[Trigger]:
        """Those whose values a scenario gives."""
        return [trigger for trigger in self.triggers.values() if not trigger.window]

    @property
    def has_cron(self) -> bool:
        return len(self.driven) < len(self.triggers)

    def remarks(self) -> Iterator[Notice]:
        """How it was read, and what about it may surprise."""
        spec, idle = self.spec, self.spec.idle_count
        for trigger in self.driven:
            target, activation = (format_amount("", each) for each in (trigger.target, trigger.activation))
            each = " a pod" * (trigger.metric_type != "Value")
            yield Notice(
                t=0.0, message=f"trigger {trigger.name}: a target of {target}{each}, active above {activation}"
            )
            if trigger.lacks_partitions:
                line = facts_line(trigger.name, "partitions: 12")
                message = f"KEDA caps the lag by the topic's partitions, and this run does not: add `{line}`"
                yield Notice(t=0.0, message=message, warning=True)
        if not self.triggers and (spec.fallback or not spec.min_replica_count):
            needs = "`fallback`" if spec.fallback else "a minReplicaCount of 0"
            refusal = f"KEDA's admission webhook refuses {needs} with only cpu and memory triggers"
            yield Notice(t=0.0, message=f"{refusal}: change that, or add another trigger", warning=True)
        if spec.is_paused:
            yield Notice(t=0.0, message="the ScaledObject is paused by its annotation", warning=True)
        elif idle:
            flaps = f"an idle workload flaps between {idle} and {spec.min_replica_count} for ever"
            why = "KEDA lowers it and the HPA raises it again. Only an idleReplicaCount of 0 works"
            yield Notice(t=0.0, message=f"{flaps}: {why}", warning=True)
        elif idle is None and spec.cooldown_period != ScaledObjectSpec.model_fields["cooldown_period"].default:
            cooldown = f"cooldownPeriod ({format_duration(spec.cooldown_period)}) only delays the step to zero"
            yield Notice(
                t=0.0, message=f"{cooldown}, so with a minReplicaCount of {spec.min_replica_count} it does nothing"
            )


def _hpa_of(spec: ScaledObjectSpec, metrics: list[dict[str, Any]]) -> HpaSpec:
    config = spec.advanced and spec.advanced.horizontal_pod_autoscaler_config
    behavior = config.behavior.manifest() if config and config.behavior else None
    for annotation, direction in (("paused-scale-in", "scaleDown"), ("paused-scale-out", "scaleUp")):
        if spec.is_set(annotation):
            behavior = {**(behavior or {})}
            behavior[direction] = {**behavior.get(direction, {}), "selectPolicy": "Disabled"}
    hpa = {"minReplicas": spec.least_active_count, "maxReplicas": spec.max_replica_count, "metrics": metrics}
    return HpaSpec.model_validate(hpa | ({} if behavior is None else {"behavior": behavior}))


@dataclass(frozen=True, kw_only=True)
class KedaHpa(Hpa):
    """An HPA together with the operator above it, as far as that bears on which count a load calls for."""

    keda: ScaledObject

    def reported(self, metric: Metric, level: float | None, *, failing: bool = False) -> float | None:
        trigger = self.keda.triggers.get(metric.load)
        return trigger.scaler.report(level, failing=failing) if trigger else super().reported(metric, level)

    @property
    def idle_count(self) -> int | None:
        return self.keda.spec.idle_count

    def activation(self, metric: Metric) -> float | None:
        trigger = self.keda.triggers.get(metric.load)
        return trigger.activation if trigger else None

    def looks_at(self, metric: Metric, count: int) -> bool:
        return bool(count or metric.external) and not self.keda.spec.is_paused

    def proposal(self, metric: Metric, total: float, pods: int) -> int:
        is_asleep = not pods and (activation := self.activation(metric)) is not None and total <= activation
        return 0 if is_asleep else super().proposal(metric, total, pods)

    def is_active(self, totals: Mapping[str, float | None], *, otherwise: bool) -> bool:
        """`otherwise` speaks for the triggers that no step drives."""
        spec, driven = self.keda.spec, self.keda.driven
        outside = sum(not trigger.is_resource for trigger in spec.triggers)
        by_value = any((totals.get(trigger.load) or 0) > trigger.activation for trigger in driven)
        return by_value or not outside or spec.is_set("force-activation") or (outside > len(driven) and otherwise)

    def count_for(self, proposal: int, totals: Mapping[str, float | None], count: int, *, active: bool) -> int:
        spec = self.keda.spec
        if spec.is_paused:
            return count if spec.paused_count is None else spec.paused_count
        if count in (0, spec.idle_count) and spec.is_set("paused-scale-out"):
            return count
        unread = any(totals.get(trigger.load) is None for trigger in self.keda.driven)
        if unread and spec.fallback:
            return self.clamp(max(proposal, spec.fallback.count(count)))
        if self.is_active(totals, otherwise=active):
            return self.clamp(max(proposal, count * unread))
        if unread:
            return count and self.clamp(max(proposal, count))
        if spec.idle_count is None or (count > spec.idle_count and spec.is_set("paused-scale-in")):
            return self.clamp(proposal)
        return spec.idle_count
