"""What KEDA's admission webhook refuses, besides what no ScaledObject can be read with."""

from collections.abc import Iterator

from ..._workload.template import PodTemplate
from .scaled_object import ScaledObject

_REFUSES = "KEDA's admission webhook refuses"


def refusals(keda: ScaledObject, pod: PodTemplate | None) -> Iterator[str]:
    """Name each refusal with its fix.

    The webhook looks into a Deployment or a StatefulSet only, so `pod` is None for any other kind. It sees the
    template's own containers with a LimitRange's defaults, and no injected proxy.
    """
    if keda.spec.fallback:
        yield from _check_fallback(keda)
    if pod:
        yield from _check_requests(keda, pod)
        if not keda.triggers and not keda.spec.min_replica_count:
            yield f"{_REFUSES} a minReplicaCount of 0 with only cpu and memory triggers: raise it, or add a trigger"


def _check_fallback(keda: ScaledObject) -> Iterator[str]:
    if not keda.served:
        yield f"{_REFUSES} `fallback` with only cpu and memory triggers: drop it, or add another trigger"
    elif keda.version < (2, 18) and all(trigger.metric_type == "Value" for trigger in keda.served.values()):
        yield f"before 2.18, {_REFUSES} `fallback` with only the metricType Value: drop it, or use AverageValue"


def _check_requests(keda: ScaledObject, pod: PodTemplate) -> Iterator[str]:
    for trigger in keda.spec.triggers:
        if not trigger.is_resource:
            continue
        named = trigger.metadata.get("containerName")
        for container in pod.containers:
            is_checked = not container.is_init and named in (None, container.name)
            if is_checked and not (container.requests.get(trigger.type) or container.limits.get(trigger.type)):
                yield (
                    f"{_REFUSES} a {trigger.type} trigger while container {container.name} has no {trigger.type} "
                    f"request: set its requests.{trigger.type}"
                )
