"""From a pod's template to the pod that a cluster would admit, in the API server's order."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from .._core.load import CPU, MEMORY
from .._core.units import format_amount
from .._errors import ConfigError
from .._workload.proxies import PROXY_ANNOTATIONS
from .._workload.schema import Workload
from . import limit_ranges, quotas
from .cluster import Cluster
from .mesh import proxy_for, with_proxy
from .namespace import Namespace
from .overrides import differences, overridden
from .workload_schema import PodSpec, Resources, Template

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


@dataclass(slots=True)
class Admission:
    """A pod on its way through admission.

    `loaded` is the container that takes load by default. `changes` describe what the cluster has changed, and
    `overrides` what the scenario has.
    """

    pod: PodSpec
    loaded: str = ""
    changes: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def change(self, who: str, pod: PodSpec) -> None:
        self.changes += [f"{who} {what}" for what in differences(self.pod, pod)]
        self.pod = pod


def admit(
    template: Template, namespace: Namespace, cluster: Cluster, own: Workload, read: Collection[str]
) -> Admission:
    """Admit a pod. It is also refused if the result depends on something that the manifests leave open.

    `own` is the scenario's `workload`, and `read` are the containers that the HPA names.
    """
    admission = _admit(template, namespace, cluster, own, read)
    if len(namespace.limit_ranges) > 1:
        other_order = replace(namespace, limit_ranges=dict(reversed(list(namespace.limit_ranges.items()))))
        if _admit(template, other_order, cluster, own, read).pod != admission.pod:
            names = " and ".join(namespace.limit_ranges)
            admission.refusals = [
                f"the LimitRanges {names} have different defaults, and a pod gets either by chance: keep one"
            ]
    if admission.pod.resources.limits and not cluster.version:
        earlier = cluster._replace(version=(1, 36))
        if _admit(template, namespace, earlier, own, read).pod != admission.pod:
            admission.refusals = [
                "the pod-level request that this pod gets changed in 1.37: give it one, or set model.kubernetes"
            ]
    return admission


def _admit(
    template: Template, namespace: Namespace, cluster: Cluster, own: Workload, read: Collection[str]
) -> Admission:
    admission = Admission(template.spec)
    proxy = proxy_for(template, namespace.metadata)
    if proxy:
        admission.change(proxy.mesh, with_proxy(admission.pod, proxy))
    injected = {*admission.pod.names} - {*template.spec.names}
    admission.loaded = _loaded_container(template, admission.pod, own, read)
    pod = overridden(admission.pod, own, admission.loaded)
    admission.overrides = [*differences(admission.pod, pod)]
    # A container that has only a limit requests as much.
    admission.pod = pod.with_resources(
        lambda each: each.resources.updated(each.resources.limits | each.resources.requests, {})
    )
    if not cluster.has("PodLevelResources"):
        who = f"with the gate PodLevelResources off, {cluster}"
        admission.change(who, admission.pod.model_copy(update={"resources": Resources()}))
    if not cluster.has("PodLevelResourcesFixDefaulting"):
        admission.change("the API server", _with_pod_requests(admission.pod, unseen=injected))
    for name, limit_range in namespace.limit_ranges.items():
        admission.change(f"LimitRange {name}", limit_ranges.with_defaults(admission.pod, limit_range))
    admission.change("the API server", _with_pod_requests(admission.pod))
    admission.refusals = [*_refusals(admission.pod, namespace)]
    return admission


def _loaded_container(template: Template, pod: PodSpec, own: Workload, read: Collection[str]) -> str:
    """Choose the container that takes load: the scenario's choice, or one that the HPA names, or the usual one."""
    if own.container:
        if own.container not in pod.names:
            raise ConfigError(f"workload.container is {own.container!r}: use one of {', '.join(pod.names)}, or drop it")
        return own.container
    ours = [each.name for each in pod.lasting if "resource-consumer" in each.image]
    proxies_last = sorted(pod.names, key=lambda name: name in PROXY_ANNOTATIONS)
    likely = [*ours, template.metadata.annotations.get(DEFAULT_CONTAINER, ""), *proxies_last]
    likely = [name for name in likely if name in pod.names]
    return next((name for name in likely if name in read), likely[0])


def _with_pod_requests(pod: PodSpec, unseen: Collection[str] = ()) -> PodSpec:
    """Default the requests of a pod that has pod-level limits: to its containers' totals, or else to those limits."""
    if not pod.resources.limits:
        return pod
    seen = pod.model_copy(update={"init_containers": [each for each in pod.init_containers if each.name not in unseen]})
    totals = {key: total for key, total in seen.container_totals("requests").items() if key in (CPU, MEMORY)}
    requests = pod.resources.limits | totals | pod.resources.requests
    return pod.model_copy(update={"resources": pod.resources.updated(requests, {})})


def _refusals(pod: PodSpec, namespace: Namespace) -> Iterator[str]:
    yield from (f"the API server refuses the pods, since {why}" for why in _contradictions(pod))
    for name, limit_range in namespace.limit_ranges.items():
        yield from (f"LimitRange {name} refuses the pods: {why}" for why in limit_ranges.violations(pod, limit_range))
    for name, quota in namespace.quotas.items():
        yield from (f"quota {name} refuses the pods: {why}" for why in quotas.violations(pod, quota))


def _contradictions(pod: PodSpec) -> Iterator[str]:
    containers = [*pod.containers, *pod.init_containers]
    if len({each.name for each in containers}) < len(containers):
        yield f"two of the containers {', '.join(each.name for each in containers)} have one name: rename one"
    owners = {f"container {each.name}": each.resources for each in containers} | {"the pod": pod.resources}
    for who, resources in owners.items():
        for key in resources.requests:
            if not ("/" in key or key.startswith("hugepages-") or key in (CPU, MEMORY, "ephemeral-storage")):
                yield f"{who} asks for {key}, which is no resource: write cpu or memory"
        for key, limit in resources.limits.items():
            if resources.requests[key] > limit:
                yield f"the {key} request of {who} is above its limit of {format_amount(key, limit)}: lower it"
    for key, total in pod.container_totals("requests").items():
        if total > pod.resources.requests.get(key, total):
            yield f"the containers request more {key} than the pod does: raise the pod's to {format_amount(key, total)}"
    for each in pod.containers:
        for key, limit in each.resources.limits.items():
            if limit > pod.resources.limits.get(key, limit):
                yield f"the {key} limit of container {each.name} is above the pod's: lower it"
