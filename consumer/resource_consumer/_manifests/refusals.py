"""What the API server, or an autoscaler's webhook, refuses of the objects. The pods have `admission`."""

import re
from collections.abc import Iterator

from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.keda.spec import ScaledObjectSpec
from .._autoscaling.vpa.spec import VpaSpec
from .._core.load import CPU, MEMORY
from .._core.units import parse_quantity
from .._workload.labels import selects
from .cluster import Cluster
from .objects import AUTOSCALERS, KubeObject
from .selectors import labels_of, selector_of
from .workload_schema import PodSpec

_APPS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
_REMOVED_IN = {"autoscaling/v2beta1": (1, 25), "autoscaling/v2beta2": (1, 26)}
_HAS_V2 = (1, 23)
_HAS_TOLERANCE = (1, 33)
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LONGEST_NAME = 253
_LONGEST_KEDA_NAME = 63


def of_object(item: KubeObject, cluster: Cluster) -> Iterator[str]:
    """Yield the refusals of one object. Each begins with its place in the file."""
    yield from (f"{item.place('apiVersion')}: {why}" for why in _of_api_version(item, cluster))
    yield from (f"{item.place('metadata')}: {why}" for why in _of_name(item))
    if is_built_in(item.kind, item.get("apiVersion")):
        selector = selector_of(item)
        if not (selector and selects(selector, labels_of(item))):
            mismatch = f"the API server refuses {item.kind} {item.name}, since no selector of its matches its pods"
            yield f"{item.place('spec', 'selector')}: {mismatch}: repeat the pods' labels in spec.selector.matchLabels"
    policy = item.get("spec", "updatePolicy") if item.kind == VpaSpec.KIND else None
    if policy is not None and "updateMode" not in policy:
        lack = "the VPA's webhook refuses an updatePolicy with no updateMode"
        yield f"{item.place('spec', 'updatePolicy')}: {lack}: add `updateMode: Recreate`"


def _of_api_version(item: KubeObject, cluster: Cluster) -> Iterator[str]:
    version = item.get("apiVersion")
    if item.kind == HpaSpec.KIND and version:
        removed = _REMOVED_IN.get(version)
        if removed and not cluster.is_before(removed):
            older = f"name your cluster's version in model.kubernetes if it is older than {removed[0]}.{removed[1]}"
            yield f"{cluster} has no {version}: write {HpaSpec.API_VERSION}, or {older}"
        elif version == HpaSpec.API_VERSION and cluster.is_before(_HAS_V2):
            yield f"{cluster} has no {version} yet: write autoscaling/v2beta2"
    elif item.kind in AUTOSCALERS or is_built_in(item.kind, version):
        expected = AUTOSCALERS[item.kind].API_VERSION if item.kind in AUTOSCALERS else "apps/v1"
        if version != expected:
            has = f"apiVersion {version}, which is not served" if version else "no apiVersion"
            yield f"{item.kind} {item.name} has {has}: write {expected}"


def is_built_in(kind: str, api_version: object) -> bool:
    """Say whether this is one of Kubernetes' own workloads. Others, such as OpenKruise, use the same kinds' names."""
    return kind in _APPS and "." not in str(api_version or "")


def _of_name(item: KubeObject) -> Iterator[str]:
    name = str(item.get("metadata", "name") or "")
    if len(name) > _LONGEST_NAME or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        yield f"the API server refuses the name {name[:80]!r}: use lower-case letters, digits and hyphens"
    if item.kind == ScaledObjectSpec.KIND:
        of_hpa = str(item.get("spec", "advanced", "horizontalPodAutoscalerConfig", "name") or f"keda-hpa-{name}")
        for each in (name, of_hpa):
            if len(each) > _LONGEST_KEDA_NAME:
                yield f"KEDA's webhook refuses the name {each[:80]}: keep it to {_LONGEST_KEDA_NAME} characters"


def of_hpa(hpa: HpaSpec, cluster: Cluster) -> Iterator[str]:
    for metric in hpa.metrics:
        target = metric.source.target
        other = target.value if metric.external else target.average_utilization
        if metric.type not in ("Pods", "Object") and target.average_value is not None and other is not None:
            both = f"`averageValue` and `{'value' if metric.external else 'averageUtilization'}`"
            yield f"the API server refuses a {metric.type} metric whose target has both {both}: keep one"
        if metric.container and not cluster.has("HPAContainerMetrics"):
            yield f"{cluster} refuses a ContainerResource metric: use a Resource metric, or Kubernetes 1.27"
    if not hpa.min_replicas and not cluster.has("HPAScaleToZero"):
        yield f"{cluster} refuses minReplicas 0 without a gate: {cluster.how_to_get('HPAScaleToZero')}"
    if hpa.tolerances and cluster.is_before(_HAS_TOLERANCE):
        yield "an HPA has no `tolerance` of its own before Kubernetes 1.33: remove it, or raise model.kubernetes"


def of_vpa(vpa: VpaSpec) -> Iterator[str]:
    refuses = "the VPA's webhook refuses"
    if len(vpa.recommenders or ()) > 1:
        yield f"{refuses} more than one recommender: keep one"
    for policy in vpa.policies:
        if policy.mode == "Off" and policy.controlled_values == "RequestsAndLimits":
            yield f"{refuses} RequestsAndLimits for {policy.container_name}, whose mode is Off: drop controlledValues"
        if policy.oom_bump_up_ratio and parse_quantity(policy.oom_bump_up_ratio) < 1:
            yield f"{refuses} an oomBumpUpRatio below 1: raise it"
        for resource, bound in (*(policy.min_allowed or {}).items(), *(policy.max_allowed or {}).items()):
            amount = parse_quantity(bound) * 1000 if resource == CPU else parse_quantity(bound)
            if amount % 1:
                unit = "bytes" if resource == MEMORY else "millicores"
                yield f"{refuses} a bound of {bound}, which is no whole number of {unit}: round it"


def of_pod(pod: PodSpec, cluster: Cluster) -> Iterator[str]:
    for each in pod.init_containers:
        if each.is_sidecar and not cluster.has("SidecarContainers"):
            yield f"on {cluster}, init container {each.name} would keep the pod from starting: move it to `containers`"
