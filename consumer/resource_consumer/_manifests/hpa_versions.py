"""An HPA's spec, from any version of the API, as autoscaling/v2 spells it."""

import json
from typing import Any

from .._autoscaling.hpa.spec import HpaSpec
from .._core.load import CPU
from .._parsing.validation import validate
from .objects import KubeObject, without_nulls

_V1 = "autoscaling/v1"
_V2BETA1 = "autoscaling/v2beta1"
_V2 = "autoscaling/v2"
OLD_VERSIONS = (_V1, _V2BETA1)  # which spell metrics in another way, and have no `behavior`
OLD_ANNOTATION = "autoscaling.alpha.kubernetes.io/"  # holds what an old version has no field for
# Where a source has both, the controller goes by the earlier of these.
_OLD_TARGETS = {
    "targetAverageValue": ("AverageValue", "averageValue"),
    "averageValue": ("AverageValue", "averageValue"),
    "targetAverageUtilization": ("Utilization", "averageUtilization"),
    "targetValue": ("Value", "value"),
}


def read_spec(hpa: KubeObject) -> HpaSpec:
    version = hpa.get("apiVersion") or _V2
    spec = hpa.get("spec")
    hpa.refuse_flaws()
    if version not in (_V1, _V2BETA1, "autoscaling/v2beta2", _V2):
        raise hpa.refusal(("apiVersion",), f"cannot read an HPA of {version}: convert it to {_V2}")
    if isinstance(spec, dict):
        spec = {key: value for key, value in spec.items() if key != "scaleTargetRef" and value != []}
        if version in OLD_VERSIONS:
            spec = _converted(hpa, version, spec)
    return validate(HpaSpec, hpa.document, spec, (*hpa.at, "spec"))


def _converted(hpa: KubeObject, version: str, spec: dict[str, Any]) -> dict[str, Any]:
    unknown_keys = ("metrics", "behavior") if version == _V1 else ("behavior",)
    for key in unknown_keys:
        if key in spec:
            raise hpa.refusal(("spec", key), f"{version} has no `{key}`: make the apiVersion {_V2}")
    if version == _V1:
        metrics = _annotation(hpa, "metrics", list)
        percent = spec.pop("targetCPUUtilizationPercentage", None)
        if percent is not None:
            metrics.append({"type": "Resource", "resource": {"name": CPU, "targetAverageUtilization": percent}})
    else:
        metrics = spec.pop("metrics", [])
    if isinstance(metrics, list):
        metrics = [_metric(hpa, version, each) if isinstance(each, dict) else each for each in metrics]
    more = {"metrics": metrics, "behavior": _annotation(hpa, "behavior", dict)}
    return spec | {key: value for key, value in more.items() if value}


def _metric(hpa: KubeObject, version: str, old: dict[str, Any]) -> dict[str, Any]:
    new = {}
    for key, source in old.items():
        if isinstance(source, dict):
            source = dict(source)
            targets = [(*_OLD_TARGETS[name], source.pop(name)) for name in _OLD_TARGETS if name in source]
            if not targets:
                fix = f"give `targetAverageValue` or the like, or make the apiVersion {_V2}"
                raise hpa.refusal(("spec", "metrics"), f"a metric has no target as {version} spells it: {fix}")
            if key == "object" and "target" in source:
                source["describedObject"] = source.pop("target")
            target_type, field, value = targets[0]
            source["target"] = {"type": target_type, field: value}
            if "metricName" in source:
                selector = source.pop("metricSelector", None) or source.pop("selector", None)
                source["metric"] = without_nulls({"name": source.pop("metricName"), "selector": selector})
        new[key] = source
    return new


def _annotation(hpa: KubeObject, name: str, kind: type) -> Any:
    where = ("metadata", "annotations", OLD_ANNOTATION + name)

    def with_lower_case_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if name != "behavior":
            return dict(pairs)
        # The API server writes `behavior` with Go's own field names.
        return {key[:1].lower() + key[1:]: value for key, value in pairs}

    text = hpa.get(*where)
    try:
        value = json.loads(text, object_pairs_hook=with_lower_case_keys) if text else kind()
        if isinstance(value, kind):
            return without_nulls(value)
    except (ValueError, TypeError, RecursionError):
        pass
    raise hpa.refusal(where, f"the annotation {where[-1]} is not the JSON that Kubernetes keeps there: mend it")
