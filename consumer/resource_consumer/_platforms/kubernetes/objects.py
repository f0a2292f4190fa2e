"""The objects that stand for a scenario's `workload` and `hpa`."""

from ..._kube.api import Object
from ..._manifests.mesh import ISTIO_SWITCH
from ..._scenario.scenario import Scenario
from ..._workload.proxies import ISTIO
from ..._workload.template import DEFAULT_PORT

NAME = "consumer"
MANAGED = {"app.kubernetes.io/managed-by": "resource-consumer"}
_SELECTOR = {"app.kubernetes.io/name": "resource-consumer", "app.kubernetes.io/component": NAME}
RBAC = "rbac.authorization.k8s.io"
_USER = 65532
_UNPRIVILEGED = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
_CONFINED: Object = {
    "imagePullPolicy": "IfNotPresent",
    "securityContext": {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    },
}


def metadata(name: str, namespace: str | None = None, labels: dict[str, str] | None = None) -> Object:
    scope = {"namespace": namespace} if namespace else {}
    return {"name": name, **scope, "labels": MANAGED | (labels or {})}


def make(api_version: str, kind: str, metadata: Object, **body: object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def is_ours(item: Object) -> bool:
    return MANAGED.items() <= dict(item["metadata"].get("labels", {})).items()


def role_binding(metadata: Object, role_kind: str, role: str, account: str, account_namespace: str) -> Object:
    return make(
        f"{RBAC}/v1",
        "RoleBinding" if "namespace" in metadata else "ClusterRoleBinding",
        metadata,
        roleRef={"apiGroup": RBAC, "kind": role_kind, "name": role},
        subjects=[{"kind": "ServiceAccount", "name": account, "namespace": account_namespace}],
    )


def namespace_object(name: str, labels: dict[str, str] | None = None) -> Object:
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata(name, labels=restricted | (labels or {}))}


def restricted_pod(containers: list[Object], **more: object) -> Object:
    """Make a pod spec that the restricted Pod Security level admits. Its user is the image's, or OpenShift's choice."""
    return {
        "securityContext": _UNPRIVILEGED,
        "enableServiceLinks": False,  # a Service called resource-consumer would set our own variables
        "containers": [each | _CONFINED for each in containers],
        **more,
    }


def guest_container(name: str, image: str, arguments: list[str], *, pod_runs_as_root: bool) -> Object:
    """Make a container for a pod that is not ours, and so may have any security context."""
    context = _CONFINED["securityContext"] | _UNPRIVILEGED
    if pod_runs_as_root:
        context["runAsUser"] = _USER
    return {"name": name, "image": image, "args": arguments, **_CONFINED, "securityContext": context}


def selector(name: str) -> dict[str, str]:
    """Return our pods' labels. In a user's namespace, they must match neither the user's pods nor another run's."""
    return _SELECTOR if name == NAME else {"resource-consumer/workload": name}


def workload_object(scenario: Scenario, image: str, namespace: str, name: str = NAME) -> Object:
    workload = scenario.workload
    written = workload.pod_spec(selector(name))
    containers = [each | {"image": image} for each in written.pop("containers")]
    for container in containers:
        if scenario.autoscalers.vpa and "args" in container:
            # An HPA ignores a pod's first sample, and a VPA does not.
            container["args"] = [*container["args"], "--repay-startup"]
    if sidecars := written.get("initContainers"):
        written["initContainers"] = [each | {"image": image} | _CONFINED for each in sidecars]
    pod = restricted_pod(containers, automountServiceAccountToken=False, terminationGracePeriodSeconds=5, **written)
    scrape = {"prometheus.io/scrape": "true", "prometheus.io/port": str(DEFAULT_PORT), "prometheus.io/path": "/metrics"}
    labels = MANAGED | selector(name)
    if workload.pod.find(ISTIO):  # a container stands in for it already
        labels[ISTIO_SWITCH] = "false"
    spec: Object = {
        "replicas": workload.replicas,
        "selector": {"matchLabels": selector(name)},
        "template": {"metadata": {"labels": labels, "annotations": scrape}, "spec": pod},
        **workload.controller_spec(),
    }
    if workload.kind == "StatefulSet":
        spec["serviceName"] = name
    return make("apps/v1", workload.kind, metadata(name, namespace), spec=spec)


def target_of(scenario: Scenario, name: str) -> Object:
    return {"apiVersion": "apps/v1", "kind": scenario.workload.kind, "name": name}


def hpa_object(scenario: Scenario, namespace: str, name: str = NAME) -> Object:
    assert scenario.hpa
    target = target_of(scenario, name)
    made = scenario.hpa.as_object(metadata(name, namespace), target)
    driven = {resource for step in scenario.steps for resource in step.shapes}
    for metric, written in zip(scenario.hpa.metrics, made["spec"]["metrics"], strict=True):
        if not metric.object:
            continue
        # The chart's Service or Ingress is not ours to load. Nor is a workload of the usual name, if ours has another.
        names_another_workload = metric.object.described_object.name == NAME and name != NAME
        if names_another_workload or (scenario.is_from_manifests and metric.load in driven):
            written["object"]["describedObject"] = target
    return made
