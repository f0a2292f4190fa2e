"""Gathers the parts of a ScaledObject, a trigger at a time."""

from typing import Any, TypeAlias

from ..._errors import ConfigError
from ..hpa.spec import Metric
from .composite import Composite
from .metadata import Metadata
from .spec import ANNOTATION, ScaledObjectSpec, TriggerFacts, TriggerSpec, Version
from .trigger_reader import TriggerReader
from .triggers import Trigger, cron_trigger, resource_metric

_ANNOTATIONS_SINCE_2_18 = [ANNOTATION + name for name in ("paused-scale-in", "paused-scale-out", "force-activation")]

Path: TypeAlias = tuple[str | int, ...]


class Parts:
    """`metrics` are by the path of their targets, and `kept` has no secret."""

    def __init__(self, spec: ScaledObjectSpec, version: Version) -> None:
        self._spec = spec
        self._version = version
        self.triggers: dict[str, Trigger] = {}
        self.metrics: dict[Path, dict[str, Any]] = {}
        self.kept: list[TriggerSpec] = []
        self.warnings: list[str] = []
        self.refusals: list[str] = []

    def add_trigger(self, index: int, name: str, facts: TriggerFacts) -> None:
        written = self._spec.triggers[index]
        metadata = Metadata(written.metadata)
        reader = TriggerReader(self._spec, self._version, name, written, metadata, facts)
        has_no_source = written.is_resource or written.type == "cron"
        if has_no_source and written.use_cached_metrics:
            raise ConfigError("KEDA has no useCachedMetrics for this type: drop it")
        if has_no_source and facts.model_fields_set:
            raise ConfigError("it reads no source, so `triggers` has nothing to say of it: drop that")
        if written.is_resource:
            metric = resource_metric(written, metadata, self._version)
            key = "value"
        else:
            is_cron = written.type == "cron"
            trigger = cron_trigger(index, name, written, metadata, self._version) if is_cron else reader.read(index)
            self.triggers[trigger.load] = trigger
            metric = trigger.metric()
            key = trigger.target_key
        Metric.model_validate(metric).check_units()
        self.metrics["triggers", index, "metadata", key] = metric
        self.refusals += [f"KEDA cannot build trigger {name}, since {why}" for why in reader.refusals()]
        ignored = [f"KEDA ignores metadata.{key}: did you mean {meant}?" for key, meant in metadata.near_misses()]
        self.warnings += [f"trigger {name}: {warning}" for warning in (*ignored, *reader.warnings)]
        self.kept.append(written.model_copy(update={"metadata": metadata.kept}))

    def put_composite(self, composite: Composite) -> None:
        if any(metric["type"] == "ContainerResource" for metric in self.metrics.values()):
            self.warnings.append("beside a formula, KEDA drops a trigger that has a containerName from the HPA")
        self.metrics = {path: metric for path, metric in self.metrics.items() if metric["type"] == "Resource"}
        self.metrics["advanced", "scalingModifiers", "target"] = composite.trigger.metric()

    def annotations(self) -> dict[str, str] | None:
        """Return the annotations that this version heeds, and warn of the others."""
        given = self._spec.annotations or {}
        ignored = [key for key in _ANNOTATIONS_SINCE_2_18 if key in given and self._version < (2, 18)]
        self.warnings += [f"before 2.18, KEDA ignores the annotation {key}" for key in ignored]
        return {key: value for key, value in given.items() if key not in ignored} or None
