"""What keeps autoscalers from working on a given pod, or may surprise. The same for manifests and for running pods."""

from collections.abc import Iterator

from .._core.finding import Finding
from .._core.load import CPU, MEMORY
from .._core.units import format_amount
from .._workload.proxies import PROXY_ANNOTATIONS
from .._workload.template import PodTemplate
from .autoscalers import Autoscalers
from .hpa.arithmetic import Hpa


def check_requests(hpa: Hpa | None, pod: PodTemplate, *, from_scenario: bool = False) -> Iterator[Finding]:
    """Find the metrics that lack a request or a container. With `from_scenario`, the fix is a key of `workload`."""
    if not hpa:
        return
    for metric in hpa.spec.metrics:
        named = [each for each in pod.containers if each.name == metric.container]
        if metric.container and not named:
            lack = f"the HPA names container {metric.container!r}, which the pods do not have"
            yield Finding("no_requests", f"{lack}: use one of {pod.names}")
        elif metric.source.target.type == "Utilization" and not hpa.request(metric):
            lacking = named or pod.lacking(metric.load)
            fix = f"set requests.{metric.load} or, if a LimitRange does, add that to the manifests"
            if lacking[0].name in PROXY_ANNOTATIONS:
                fix = f"give the pods the annotation {PROXY_ANNOTATIONS[lacking[0].name]['requests', metric.load]}"
            elif from_scenario:
                fix = f"set workload{'' if lacking[0] is pod.default else '.sidecar'}.requests.{metric.load}"
            names = ", ".join(each.name for each in lacking)
            lack = f"the HPA's {metric.load} utilization is a share of requests, and container {names} has none"
            yield Finding("no_requests", f"{lack}: {fix}")


def check_reach(hpa: Hpa | None, pod: PodTemplate, autoscalers: Autoscalers) -> Iterator[Finding]:
    """Find a target that the loaded container cannot pass under its limit."""
    if not hpa:
        return
    for metric in hpa.spec.metrics:
        container = pod.find(metric.container or "")
        if not (container and metric.load in (CPU, MEMORY)):
            continue
        limit = pod.limits_of(container).get(metric.load)
        needed = hpa.target_per_pod(metric) * (1 + hpa.tolerances()[1])
        is_raised = autoscalers.vpa and autoscalers.vpa.raises_limit(container.name, metric.load)
        if limit and limit <= round(needed, 6) and not is_raised:
            limit_text, needed_text = (format_amount(metric.load, each) for each in (limit, needed))
            yield Finding(
                "out_of_reach",
                f"the HPA scales up above {needed_text} of {metric.load} a pod, and container {container.name} is "
                f"limited to {limit_text}, so its load alone never gets there: raise the limit, or lower the target",
            )


def check_vpa(autoscalers: Autoscalers, pod: PodTemplate, replicas: int) -> Iterator[Finding]:
    vpa = autoscalers.vpa
    hpa = autoscalers.hpa
    if not vpa:
        return
    names = [each.name for each in pod.containers]
    for policy in vpa.policies:
        if policy.container_name not in ("*", *names):
            unused = f"the VPA's policy for {policy.container_name} has no effect"
            yield Finding("vpa_idle", f"{unused}: the containers are {pod.names}")
    least = hpa.min_replicas if hpa else replicas
    if vpa.updates_pods and least < vpa.least_pods:
        yield Finding(
            "vpa_idle",
            f"the VPA's updater leaves fewer than {vpa.least_pods} pods alone, and this workload "
            f"{'may have' if hpa else 'has'} {least}: add a replica, or set updatePolicy.minReplicas",
        )
    if not hpa or vpa.mode == "Off":
        return
    resized = {resource for name in names for resource in vpa.policy(name).resources}
    for metric in hpa.metrics:
        if metric.load in resized and metric.source.target.type == "Utilization":
            yield Finding(
                "hpa_and_vpa",
                f"the HPA goes by {metric.load} as a share of the request, and the VPA changes that request, so "
                f"they fight: leave {metric.load} out of controlledResources, or scale by another metric",
            )
