"""The objects that stand for a scenario's `workload` and `hpa`."""

from ..._autoscaling.hpa.spec import HpaSpec
from ..._kube.api import Object
from ..._workload.schema import Workload
from ..._workload.template import DEFAULT_PORT

NAME = "consumer"
MANAGED = {"app.kubernetes.io/managed-by": "resource-consumer"}
_SELECTOR = {"app.kubernetes.io/name": "resource-consumer", "app.kubernetes.io/component": NAME}
RBAC = "rbac.authorization.k8s.io"
_USER = 65532


def metadata(name: str, namespace: str | None = None, labels: dict[str, str] | None = None) -> Object:
    return {"name": name, **({"namespace": namespace} if namespace else {}), "labels": MANAGED | (labels or {})}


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
    """A pod spec that the restricted Pod Security level admits."""
    confined = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
    return {
        "securityContext": {"runAsNonRoot": True, "runAsUser": _USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "enableServiceLinks": False,  # a Service called resource-consumer would set our own variables
        "containers": [{**each, "imagePullPolicy": "IfNotPresent", "securityContext": confined} for each in containers],
        **more,
    }


def workload_object(workload: Workload, image: str, namespace: str) -> Object:
    written = workload.pod_spec()
    containers = [{**each, "image": image, "readinessProbe": _probe(each)} for each in written.pop("containers")]
    pod = restricted_pod(containers, automountServiceAccountToken=False, terminationGracePeriodSeconds=5, **written)
    scrape = {"prometheus.io/scrape": "true", "prometheus.io/port": str(DEFAULT_PORT), "prometheus.io/path": "/metrics"}
    spec: Object = {
        "replicas": workload.replicas,
        "selector": {"matchLabels": _SELECTOR},
        "template": {"metadata": {"labels": MANAGED | _SELECTOR, "annotations": scrape}, "spec": pod},
    }
    if workload.kind == "StatefulSet":
        spec |= {"serviceName": NAME, "podManagementPolicy": "Parallel"}
    return {"apiVersion": "apps/v1", "kind": workload.kind, "metadata": metadata(NAME, namespace), "spec": spec}


def hpa_object(spec: HpaSpec, workload: Workload, namespace: str) -> Object:
    target = {"apiVersion": "apps/v1", "kind": workload.kind, "name": NAME}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": metadata(NAME, namespace),
        "spec": {"scaleTargetRef": target, **spec.manifest()},
    }


def _probe(container: Object) -> Object:
    # The HPA ignores CPU samples that began before the pod was ready, but knows that time only to the second.
    # Three successes put a second between the start-up's CPU and readiness.
    return {
        "httpGet": {"path": "/healthz", "port": container["ports"][0]["containerPort"]},
        "periodSeconds": 1,
        "timeoutSeconds": 5,
        "successThreshold": 3,
    }
