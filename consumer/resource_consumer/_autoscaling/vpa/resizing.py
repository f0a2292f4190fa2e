"""A pod with a recommendation applied, as the admission controller and a resize in place both do it."""

from collections.abc import Mapping
from dataclasses import replace

from ..._core.load import CPU, MEMORY
from ..._workload.template import Container, PodTemplate
from .recommender import Bounds, Recommendation
from .spec import VpaSpec


def for_container(spec: VpaSpec, container: Container, recommendation: Recommendation) -> Mapping[str, Bounds]:
    """Return the recommendation for one container. Limits that stay as they are cap it."""
    found = recommendation.get(container.name, {})
    if not (container.limits and spec.policies) or spec.policy(container.name).sets_limits:
        return found
    return {key: Bounds(*(min(n, container.limits.get(key, n)) for n in each)) for key, each in found.items()}


def resized(spec: VpaSpec, pod: PodTemplate, recommendation: Recommendation) -> PodTemplate:
    def apply(container: Container) -> Container:
        requests = {key: bounds.target for key, bounds in for_container(spec, container, recommendation).items()}
        limits = {}
        for key, limit in container.limits.items():
            if key in requests and spec.policy(container.name).sets_limits:
                before = container.requests.get(key)
                limits[key] = limit * requests[key] // before if before else requests[key]
        return replace(container, requests={**container.requests, **requests}, limits={**container.limits, **limits})

    return replace(pod, containers=tuple(map(apply, pod.containers)))


def quality_of_service(pod: PodTemplate) -> str:
    """Name the pod's QoS class, which a resize in place may not change."""
    amounts = [(each.requests.get(key), each.limits.get(key)) for each in pod.containers for key in (CPU, MEMORY)]
    if not any(request or limit for request, limit in amounts):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in amounts) else "Burstable"
