"""A ScaledObject with its triggers worked out, and the HPA that KEDA makes of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

from pydantic import ValidationError

from ..._core.events import Notice
from ..._core.load import Load
from ..._core.units import format_amount, format_duration
from ..._errors import ConfigError
from ..hpa.arithmetic import Hpa
from ..hpa.spec import HpaSpec, Metric
from .composite import Composite
from .parts import Parts, Path
from .spec import NEWEST, Fallback, ScaledObjectSpec, TriggerFacts, Version
from .triggers import Trigger, names_of


@dataclass(frozen=True)
class ScaledObject:
    """`triggers` are by load, and leave out cpu and memory. One that somebody else made has none that we know.

    `target_paths` say where in the spec the target of each of the HPA's metrics is. One that is fixed has none.
    """

    spec: ScaledObjectSpec
    hpa: HpaSpec
    triggers: Mapping[str, Trigger] = field(default_factory=dict)
    facts: Mapping[str, TriggerFacts] = field(default_factory=dict)
    version: Version = NEWEST
    composite: Composite | None = None
    target_paths: Sequence[Path] = ()
    warnings: Sequence[str] = ()
    refusals: Sequence[str] = ()  # of the real scalers, so they count only if it is to be deployed

    @classmethod
    def of(cls, spec: ScaledObjectSpec, facts: Mapping[str, TriggerFacts], version: Version | None = None) -> Self:
        version = version or NEWEST
        names = names_of(spec.triggers)
        if unknown := facts.keys() - {*names}:
            raise ConfigError(f"`triggers` names {min(unknown)}, which is no trigger: use one of {', '.join(names)}")
        parts = Parts(spec, version)
        for index, name in enumerate(names):
            try:
                parts.add_trigger(index, name, facts.get(name, TriggerFacts()))
            except ValidationError:
                raise ConfigError(f"the ScaledObject's trigger {name}: give it a target above zero") from None
            except ConfigError as error:
                raise ConfigError(f"the ScaledObject's trigger {name}: {error}") from None
        try:
            composite = Composite.of(spec, [*parts.triggers.values()], version)
        except ConfigError as error:
            raise ConfigError(f"the ScaledObject's scalingModifiers: {error}") from None
        if composite:
            parts.put_composite(composite)
        spec = spec.model_copy(update={"triggers": parts.kept, "annotations": parts.annotations()})
        hpa = _hpa_of(spec, [*parts.metrics.values()])
        paths = [path if path[-1] else () for path in parts.metrics]
        return cls(
            spec=spec,
            hpa=hpa,
            triggers=parts.triggers,
            facts=facts,
            version=version,
            composite=composite,
            target_paths=paths,
            warnings=parts.warnings,
            refusals=parts.refusals,
        )

    @cached_property
    def driven(self) -> list[Trigger]:
        """The triggers whose values a scenario gives."""
        return [trigger for trigger in self.triggers.values() if not trigger.window]

    @property
    def has_cron(self) -> bool:
        return len(self.driven) < len(self.triggers)

    @cached_property
    def served(self) -> Mapping[str, Trigger]:
        """What the HPA reads, and activity goes by: the triggers, or the formula's result in their place."""
        return {self.composite.trigger.load: self.composite.trigger} if self.composite else self.triggers

    @cached_property
    def falls_back_in_polls(self) -> bool:
        return self.version >= (2, 19)

    @property
    def takes_nil(self) -> bool:
        """Whether a trigger that keeps failing becomes nil in a formula."""
        fallback = self.composite and self.fallback_of(self.composite.trigger)
        return bool(fallback and fallback.is_by_formula)

    def fallback_of(self, served: Trigger) -> Fallback | None:
        """Give the spec's fallback, unless KEDA ignores it for this metric."""
        if self.composite and not self.composite.has_whole_target:
            return None
        return None if served.metric_type == "Value" and self.version < (2, 18) else self.spec.fallback

    def served_from(self, reads: Mapping[str, float | None], time: float) -> dict[str, float | None]:
        """Give by load what KEDA made of the values that it fetched, by name, at that many seconds since 1970."""
        if not self.composite:
            return {trigger.load: reads[trigger.name] for trigger in self.driven if trigger.name in reads}
        if not all(trigger.name in reads for trigger in self.driven):
            return {}
        crons = {each.name: each.cron_value(time) for each in self.composite.inputs if each.window}
        return {self.composite.trigger.load: self.formula_result({**reads, **crons})}

    def formula_result(self, values: Mapping[str, float | None]) -> float | None:
        """Give what the formula comes to in the end, where None among the values is a trigger that keeps failing."""
        assert self.composite
        if None in values.values() and not self.takes_nil:
            return None
        return self.composite.value(values)

    def remarks(self) -> Iterator[Notice]:
        """Say how the ScaledObject was read, and what about it may surprise."""
        spec = self.spec
        idle = spec.idle_count
        for trigger in self.served.values():
            if not trigger.window:
                subject = f"formula {self.composite.formula.text}" if self.composite else f"trigger {trigger.name}"
                yield Notice(t=0.0, message=f"{subject}: {_describe(trigger)}")
        for warning in (*self.warnings, *self._fallback_warnings()):
            yield Notice(t=0.0, message=warning, warning=True)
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

    def _fallback_warnings(self) -> Iterator[str]:
        fallback = self.spec.fallback
        if not fallback:
            return
        connecting = [each.name for each in self.driven if each.connects]
        if self.composite and not self.composite.has_whole_target:
            yield "KEDA ignores `fallback` unless the formula's target is a whole number: scale both to make it one"
        elif fallback.failure_threshold and connecting:
            yield (
                f"`fallback` covers a failing query, and not an outage of {' or '.join(connecting)}: "
                "KEDA then stops reading every trigger. The value `unreachable` tests that"
            )


def _describe(trigger: Trigger) -> str:
    target = format_amount("", trigger.target)
    each = "" if trigger.metric_type == "Value" else " a pod"
    mean = " for the mean over the ready pods" if trigger.scaler.per_pod else ""
    return f"a target of {target}{each}{mean}, {trigger.describe_activation()}"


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
    """An HPA together with the operator above it, as far as that bears on which count a load calls for.

    `stalled_by` names a trigger whose unreachable source keeps KEDA from reading any.
    """

    keda: ScaledObject
    stalled_by: str = ""

    @property
    def driven(self) -> list[Trigger]:
        """The metrics of KEDA's that the steps' values move."""
        return [trigger for trigger in self.keda.served.values() if not trigger.window]

    def loads_of(self, metric: Metric) -> list[str]:
        composite = self.keda.composite
        return [each.load for each in composite.inputs] if composite and metric.external else [metric.load]

    def by_source(self) -> Self:
        composite = self.keda.composite
        if not composite:
            return self
        resources = [metric for metric in self.spec.metrics if not metric.external]
        inputs = [Metric.model_validate(trigger.metric()) for trigger in composite.inputs]
        return replace(self, spec=self.spec.model_copy(update={"metrics": resources + inputs}))

    def under(self, load: Load, *, falls_back: bool) -> Self:
        """Note whether `load` stalls KEDA. An error makes it build its scalers anew, unless its fallback covers it."""
        if not load.unreachable:
            return self
        keda = self.keda
        for trigger in keda.driven:
            fallback = keda.fallback_of(keda.composite.trigger if keda.composite else trigger)
            is_covered = fallback and keda.falls_back_in_polls and (falls_back or not fallback.failure_threshold)
            if trigger.connects and trigger.load in load.unreachable and not is_covered:
                return replace(self, stalled_by=trigger.name)
        return self

    def reported(self, metric: Metric, load: Load, pods: int, *, near: float | None = None) -> float | None:
        keda = self.keda
        if metric.load not in keda.served:
            return super().reported(metric, load, pods)
        if self.stalled_by:
            return None
        if not keda.composite:
            return keda.triggers[metric.load].report(load, pods)
        values = {trigger.name: trigger.report(load, pods) for trigger in keda.driven}
        # A verdict has no clock, so the reading tells which cron windows are open.
        crons = [trigger for trigger in keda.composite.inputs if trigger.window]
        choices = product(*([(cron.name, value) for value in cron.cron_values] for cron in crons))
        results = [keda.formula_result(values | dict(choice)) for choice in choices]
        known = [result for result in results if result is not None]
        return min(known, key=lambda result: abs(result - (near or 0)), default=None)

    def is_mean(self, metric: Metric) -> bool:
        return any(trigger.scaler.per_pod for trigger in self.keda.driven if trigger.load in self.loads_of(metric))

    @property
    def idle_count(self) -> int | None:
        return self.keda.spec.idle_count

    def activation(self, metric: Metric) -> float | None:
        trigger = self.keda.served.get(metric.load)
        return trigger.activation if trigger else None

    def looks_at(self, metric: Metric, count: int) -> bool:
        return bool(count or metric.external) and not self.keda.spec.is_paused

    def proposal(self, metric: Metric, total: float, pods: int) -> int:
        activation = None if pods else self.activation(metric)
        if activation is None:
            return super().proposal(metric, total, pods)
        return max(super().proposal(metric, total, pods), 1) if total > activation else 0

    def is_active(self, totals: Mapping[str, float | None], *, otherwise: bool) -> bool:
        """Tell whether any trigger is active. `otherwise` speaks for those that no step drives."""
        keda = self.keda
        outside = sum(not trigger.is_resource for trigger in keda.spec.triggers)
        if not outside or keda.spec.is_set("force-activation") or self.active_by_value(totals):
            return True
        return otherwise and not keda.composite and outside > len(keda.driven)

    def active_by_value(self, totals: Mapping[str, float | None]) -> list[Trigger]:
        return [trigger for trigger in self.driven if trigger.is_active_at(totals.get(trigger.load))]

    def unread(self, totals: Mapping[str, float | None]) -> list[Trigger]:
        return [trigger for trigger in self.driven if totals.get(trigger.load) is None]

    def fallback_for(self, totals: Mapping[str, float | None], count: int) -> Fallback | None:
        """Give the fallback that comes to set the count, if a metric cannot be read."""
        keda = self.keda
        if self.stalled_by or keda.takes_nil or not (count or keda.falls_back_in_polls):
            return None
        return next(filter(None, map(keda.fallback_of, self.unread(totals))), None)

    def count_for(self, proposal: int, totals: Mapping[str, float | None], count: int, *, active: bool) -> int:
        spec = self.keda.spec
        if spec.is_paused:
            return count if spec.paused_count is None else spec.paused_count
        if count in (0, spec.idle_count) and spec.is_set("paused-scale-out"):
            return count
        if fallback := self.fallback_for(totals, count):
            return self.clamp(max(proposal, fallback.count(count)))
        unread = self.unread(totals)
        wanted = self.clamp(max(proposal, count) if unread else proposal)  # the HPA then does not scale down
        if not self.stalled_by and self.is_active(totals, otherwise=active):
            return wanted
        # A formula that fails on a nil gives the HPA no value, and the operator no error.
        if self.stalled_by or (unread and not self.keda.takes_nil):
            return wanted if count else 0
        if spec.idle_count is None or (count > spec.idle_count and spec.is_set("paused-scale-in")):
            return wanted
        return spec.idle_count
