"""An HPA's spec, from any version of the API, as autoscaling/v2 spells it."""

import json
from typing import Any

from .._autoscaling.hpa.spec import HpaSpec
from .._core.load import CPU
from .._parsing.validation import validate
from .objects import KubeObject, without_nulls

_V1, _V2BETA1, _V2 = "autoscaling/v1", "autoscaling/v2beta1", "autoscaling/v2"
_ANNOTATION = "autoscaling.alpha.kubernetes.io/"  # holds what an old version has no field for
# Where a source has both, the controller goes by the earlier of these.
_OLD_TARGETS = {
    "targetAverageValue": ("AverageValue", "averageValue"),
    "averageValue": ("AverageValue", "averageValue"),
    "targetAverageUtilization": ("Utilization", "averageUtilization"),
    "targetValue": ("Value", "value"),
}


def read_spec(hpa: KubeObject) -> HpaSpec:
    version, spec = hpa.get("apiVersion") or _V2, hpa.get("spec")
    hpa.refuse_flaws()
    if version not in (_V1, _V2BETA1, "autoscaling/v2beta2", _V2):
        raise hpa.refusal(("apiVersion",), f"cannot read an HPA of {version}: convert it to {_V2}")
    if isinstance(spec, dict):
        spec = {key: value for key, value in spec.items() if key != "scaleTargetRef" and value != []}
        if version in (_V1, _V2BETA1):
            spec = _converted(hpa, version, spec)
    return validate(HpaSpec, hpa.document, spec, (*hpa.at, "spec"))


def _converted(hpa: KubeObject, version: str, spec: dict[str, Any]) -> dict[str, Any]:
    for key in ("metrics", "behavior") if version == _V1 else ("behavior",):
        if key in spec:
            raise hpa.refusal(("spec", key), f"{version} has no `{key}`: make the apiVersion {_V2}")
    metrics = _annotation(hpa, "metrics", list) if version == _V1 else spec.pop("metrics", [])
    if version == _V1 and (percent := spec.pop("targetCPUUtilizationPercentage", None)) is not None:
        metrics.append({"type": "Resource", "resource": {"name": CPU, "targetAverageUtilization": percent}})
    if isinstance(metrics, list):
        metrics = [_metric(hpa, version, each) if isinstance(each, dict) else each for each in metrics]
    more = {"metrics": metrics, "behavior": _annotation(hpa, "behavior", dict)}
    return spec | {key: value for key, value in more.items() if value}


def _metric(hpa: KubeObject, version: str, old: dict[str, Any]) -> dict[str, Any]:
    new = {}
    for key, source in old.items():
        if isinstance(source, dict):
            source = dict(source)
            if not (targets := [(*_OLD_TARGETS[name], source.pop(name)) for name in _OLD_TARGETS if name in source]):
                fix = f"give `targetAverageValue` or the like, or make the apiVersion {_V2}"
                raise hpa.refusal(("spec", "metrics"), f"a metric has no target as {version} spells it: {fix}")
            source |= {"describedObject": source.pop("target")} if key == "object" and "target" in source else {}
            source["target"] = {"type": targets[0][0], targets[0][1]: targets[0][2]}
            if "metricName" in source:
                selector = source.pop("metricSelector", None) or source.pop("selector", None)
                source["metric"] = without_nulls({"name": source.pop("metricName"), "selector": selector})
        new[key] = source
    return new


def _annotation(hpa: KubeObject, name: str, kind: type) -> Any:
    where = ("metadata", "annotations", _ANNOTATION + name)

    def with_lower_case_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # The API server writes `behavior` with Go's own field names.
        return {key[:1].lower() + key[1:] if name == "behavior" else key: value for key, value in pairs}

    try:
        value = json.loads(text, object_pairs_hook=with_lower_case_keys) if (text := hpa.get(*where)) else kind()
        if isinstance(value, kind):
            return without_nulls(value)
    except (ValueError, TypeError, RecursionError):
        pass
    raise hpa.refusal(where, f"the annotation {where[-1]} is not the JSON that Kubernetes keeps there: mend it")
