"""A real ScaledObject, its HPA and its status, in our terms."""

import json
import re
from dataclasses import replace

from pydantic import ValidationError

from ...._autoscaling.hpa.spec import HpaSpec
from ...._autoscaling.keda.scaled_object import ScaledObject
from ...._autoscaling.keda.spec import ScaledObjectSpec, TriggerFacts, parse_keda_version
from ...._core.events import ConditionChanged, PlatformNoted
from ...._errors import ConfigError, RunError
from ...._kube.api import Object
from ...._runtime.stream import Stream
from .objects import AS_WRITTEN, CONNECTION_TRIGGER


def read_scaled_object(item: Object) -> ScaledObject:
    """Read a ScaledObject from the cluster. Only one that we made has triggers that a run can drive."""
    written = ScaledObjectSpec.as_written_in(item)
    try:
        if ours := item["metadata"].get("annotations", {}).get(AS_WRITTEN):
            given = json.loads(ours)
            facts = {name: TriggerFacts.model_validate(each) for name, each in given["triggers"].items()}
            spec = ScaledObjectSpec.model_validate(written | {"triggers": given["keda"]["triggers"]}, extra="ignore")
            return ScaledObject.of(spec, facts, parse_keda_version(given["version"]) if "version" in given else None)
        # Its HPA has the rest, and a run cannot make its triggers fail.
        relevant = {key: value for key, value in written.items() if key not in ("advanced", "fallback")}
        spec = ScaledObjectSpec.model_validate(relevant, extra="ignore")
    except (ValidationError, ValueError, LookupError) as error:
        raise ConfigError(f"cannot read ScaledObject {item['metadata']['name']} ({error}): mend it") from None
    counts = {"minReplicas": spec.least_active_count, "maxReplicas": spec.max_replica_count}
    return ScaledObject(spec, HpaSpec.model_validate(counts))


def with_its_hpa(keda: ScaledObject, hpa: HpaSpec) -> ScaledObject:
    """Give `keda` its real HPA, with each metric named after its trigger. KEDA names them after the trigger's index."""
    spec = hpa.manifest()
    names = {f"s{trigger.index}-": trigger.name for trigger in keda.triggers.values()}
    for metric in (each["external"]["metric"] for each in spec["metrics"] if "external" in each):
        prefix = re.match("s[0-9]+-", metric["name"])
        metric["name"] = names.get(prefix[0] if prefix else "", metric["name"])
    return replace(keda, hpa=HpaSpec.model_validate(spec))


def without_connection_metric(hpa: Object) -> Object:
    """Leave out of KEDA's HPA the metric of the trigger that only stands for connecting."""
    metrics = hpa["spec"].get("metrics") or []
    names = [metric.get("external", {}).get("metric", {}).get("name", "") for metric in metrics]
    ours = {index for index, name in enumerate(names) if name.endswith(CONNECTION_TRIGGER)}
    if not ours:
        return hpa

    def others(entries: list[Object]) -> list[Object]:
        return [entry for index, entry in enumerate(entries) if index not in ours]

    status = hpa.get("status", {})
    current = others(status.get("currentMetrics") or [])
    return hpa | {"spec": hpa["spec"] | {"metrics": others(metrics)}, "status": status | {"currentMetrics": current}}


class KedaReader:
    def __init__(self, stream: Stream) -> None:
        self.is_taken_up = False
        self._stream = stream
        self._conditions: dict[str, tuple[str, str]] = {}

    def update(self, item: Object) -> None:
        now = self._stream.clock.now()
        for condition in item.get("status", {}).get("conditions") or ():
            kind = condition["type"]
            reason = condition.get("reason", "")
            message = condition.get("message", "")
            holds = condition["status"] == "True"
            if kind == "Ready" and reason == "ScaledObjectCheckFailed" and not self.is_taken_up:
                raise RunError(f"KEDA refuses ScaledObject {item['metadata']['name']}: {message}")
            is_known = condition["status"] != "Unknown"  # it is unknown until the first poll
            if (kind == "Active" and is_known) or (kind == "Paused" and holds):
                self.is_taken_up = True
            before = self._conditions.get(kind)
            self._conditions[kind] = condition["status"], reason
            if before == self._conditions[kind] or kind not in ("Active", "Fallback", "Ready"):
                continue
            if kind != "Ready" and is_known:
                self._stream.emit(ConditionChanged(t=now, condition=kind, holds=holds))
            held_before = before is not None and before[0] == "True"
            if reason and (kind != "Fallback" or holds or held_before):
                subject = "keda" if kind == "Fallback" else f"keda {kind}"
                broken = kind == "Ready" and not holds
                self._stream.emit(PlatformNoted(t=now, subject=subject, reason=reason, message=message, warning=broken))
