"""A ScaledObject whose outside triggers read a pod of ours, and that pod."""

import json
from dataclasses import asdict
from urllib.parse import quote, urlencode

from ...._autoscaling.keda.scaled_object import ScaledObject
from ...._autoscaling.keda.triggers import Trigger
from ...._kube.api import Object
from ...._kube.metrics_api_names import TRIGGER_PORT
from ..objects import make, metadata, restricted_pod

AS_WRITTEN = "resource-consumer/as-written"  # an annotation, from which a Job's driver learns the triggers
SOURCE_PREFIX = "triggers-"


def source_url(namespace: str, name: str) -> str:
    """From inside the cluster. `name` is the ScaledObject's."""
    return f"http://{SOURCE_PREFIX}{name}.{namespace}.svc:{TRIGGER_PORT}"


def source_objects(image: str, namespace: str, name: str) -> list[Object]:
    labels = {"resource-consumer/triggers": name}
    container = {
        "name": "triggers",
        "image": image,
        "command": ["python", "-m", "resource_consumer._metrics_api.trigger_source"],
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"cpu": "500m", "memory": "192Mi"}},
        "readinessProbe": {"tcpSocket": {"port": TRIGGER_PORT}, "periodSeconds": 1},
    }
    pod = restricted_pod([container], automountServiceAccountToken=False, terminationGracePeriodSeconds=2)
    named, service = metadata(SOURCE_PREFIX + name, namespace, labels), {"ports": [{"port": TRIGGER_PORT}]}
    return [make("v1", "Service", named, spec={"selector": labels, **service}), make("v1", "Pod", named, spec=pod)]


def scaled_object(keda: ScaledObject, target: Object, namespace: str, name: str) -> Object:
    made = keda.spec.as_object(metadata(name, namespace), target)
    facts = {trigger: each.model_dump(exclude_none=True) for trigger, each in keda.facts.items()}
    written = {AS_WRITTEN: json.dumps({"keda": keda.spec.manifest(), "triggers": facts})}
    made["metadata"]["annotations"] = made["metadata"].get("annotations", {}) | written
    for trigger in keda.driven:
        made["spec"]["triggers"][trigger.index] = stand_in_trigger(trigger, source_url(namespace, name))
    return made


def stand_in_trigger(trigger: Trigger, source: str) -> Object:
    query = urlencode({key: value for key, value in asdict(trigger.scaler).items() if value is not None})
    figures = {"targetValue": f"{trigger.target:.3f}", "activationTargetValue": f"{trigger.activation:.3f}"}
    return {
        "type": "metrics-api",
        "name": trigger.name,
        "metricType": trigger.metric_type,
        "useCachedMetrics": trigger.cached,
        "metadata": {"url": f"{source}/triggers/{quote(trigger.name)}?{query}", "valueLocation": "value", **figures},
    }
