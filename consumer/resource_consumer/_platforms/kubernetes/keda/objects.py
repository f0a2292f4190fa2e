"""A ScaledObject whose outside triggers read a pod of ours, and that pod."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from urllib.parse import quote, urlencode

from ...._autoscaling.keda.scaled_object import ScaledObject
from ...._autoscaling.keda.spec import format_version
from ...._autoscaling.keda.triggers import Trigger
from ...._kube.api import Object
from ...._kube.metrics_api_names import CONNECTION_PORT, TRIGGER_PORT
from ...._scenario.steps import Step
from ..objects import make, metadata, restricted_pod

AS_WRITTEN = "resource-consumer/as-written"  # an annotation, from which a Job's driver learns the triggers
SOURCE_PREFIX = "triggers-"
# A `metrics-api` scaler is built without connecting. This `redis` trigger connects in the place of those that do.
CONNECTION_TRIGGER = "resource-consumer-connection"


def connecting_triggers(keda: ScaledObject, steps: Sequence[Step]) -> list[str]:
    """Name the triggers that may connect as they are built, if a step makes one of them unreachable."""
    triggers = [trigger for trigger in keda.driven if trigger.connects is not False]
    is_needed = any(trigger.load in step.unreachable for step in steps for trigger in triggers)
    return [trigger.name for trigger in triggers] if is_needed else []


def has_connection_trigger(item: Object) -> bool:
    return any(trigger.get("name") == CONNECTION_TRIGGER for trigger in item["spec"]["triggers"])


def source_url(namespace: str, name: str) -> str:
    """Return the source's URL from inside the cluster. `name` is the ScaledObject's."""
    return f"http://{SOURCE_PREFIX}{name}.{namespace}.svc:{TRIGGER_PORT}"


def source_objects(image: str, namespace: str, name: str, connecting: Sequence[str]) -> list[Object]:
    labels = {"resource-consumer/triggers": name}
    container = {
        "name": "triggers",
        "image": image,
        "command": ["python", "-m", "resource_consumer._metrics_api.trigger_source", *connecting],
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"cpu": "500m", "memory": "192Mi"}},
        "readinessProbe": {"tcpSocket": {"port": TRIGGER_PORT}, "periodSeconds": 1},
    }
    pod = restricted_pod([container], automountServiceAccountToken=False, terminationGracePeriodSeconds=2)
    named = metadata(SOURCE_PREFIX + name, namespace, labels)
    ports = [{"name": "http", "port": TRIGGER_PORT}]
    if connecting:
        ports.append({"name": "redis", "port": CONNECTION_PORT})
    return [make("v1", "Service", named, spec={"selector": labels, "ports": ports}), make("v1", "Pod", named, spec=pod)]


def scaled_object(keda: ScaledObject, target: Object, namespace: str, name: str, connecting: Sequence[str]) -> Object:
    made = keda.spec.as_object(metadata(name, namespace), target)
    facts = {trigger: each.model_dump(exclude_none=True) for trigger, each in keda.facts.items()}
    given = {"keda": keda.spec.manifest(), "triggers": facts, "version": format_version(keda.version)}
    written = {AS_WRITTEN: json.dumps(given)}
    made["metadata"]["annotations"] = made["metadata"].get("annotations", {}) | written
    for trigger in keda.driven:
        made["spec"]["triggers"][trigger.index] = stand_in_trigger(trigger, source_url(namespace, name))
    if connecting:
        address = f"{SOURCE_PREFIX}{name}.{namespace}.svc:{CONNECTION_PORT}"
        made["spec"]["triggers"].append(connection_trigger(address))
    return made


def connection_trigger(address: str) -> Object:
    return {
        "type": "redis",
        "name": CONNECTION_TRIGGER,
        "metadata": {"address": address, "listName": CONNECTION_TRIGGER},
    }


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
