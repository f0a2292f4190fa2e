"""What a run needs to be allowed: `doctor` checks this list, and the in-cluster Job's Role is made from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..._autoscaling.autoscalers import Autoscalers
from ..._autoscaling.hpa.spec import HpaSpec
from ..._autoscaling.spec import AutoscalerSpec
from ..._kube.api import Api, Object
from ..._kube.metrics_api_names import EXTERNAL_GROUP, LEASES_RESOURCE
from ..._kube.reference import Kind
from ..._scenario.steps import Step


@dataclass(frozen=True, slots=True)
class Permission:
    verb: str
    group: str
    resource: str  # perhaps with "/subresource"
    name: str = ""

    def __str__(self) -> str:
        group = f" ({self.group})" if self.group else ""
        return f"{self.verb} {self.resource}{group}"

    async def is_granted(self, api: Api, namespace: str) -> bool:
        resource, _, subresource = self.resource.partition("/")
        attributes = {"verb": self.verb, "group": self.group, "resource": resource, "subresource": subresource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "metadata": {},
            "spec": {"resourceAttributes": {**attributes, "namespace": namespace, "name": self.name}},
        }
        answer = await api.create(review)
        return bool(answer["status"]["allowed"])


TO_SET_EXTERNAL_METRICS = Permission("update", EXTERNAL_GROUP, LEASES_RESOURCE)
# A WebSocket opens with a GET, and from Kubernetes 1.35 it needs `create` as well.
TO_FORWARD = [Permission(verb, "", "pods/portforward") for verb in ("get", "create")]
TO_INJECT = {
    Permission("patch", "", "pods/ephemeralcontainers"): "which the built-in `edit` and `admin` roles lack",
    Permission("list", "metrics.k8s.io", "pods"): "to see how much room the pods have",
}
TO_INSTALL_METRICS_API = [
    Permission(verb, group, resource)
    for group, resource in (
        ("", "namespaces"),
        ("apiregistration.k8s.io", "apiservices"),
        ("rbac.authorization.k8s.io", "clusterroles"),
        ("rbac.authorization.k8s.io", "clusterrolebindings"),
    )
    for verb in ("get", "create", "delete")
]


def to_observe(kind: Kind, name: str, autoscalers: Iterable[type[AutoscalerSpec]] = ()) -> list[Permission]:
    watched = [
        ("", "pods", ""),
        ("", "events", ""),
        (HpaSpec.group(), HpaSpec.plural(), ""),
        (kind.group, kind.plural, name),
    ]
    watched += [(each.group(), each.plural(), "") for each in autoscalers if each is not HpaSpec]
    scale = Permission("get", kind.group, f"{kind.plural}/scale", name)
    return [scale, *(Permission(verb, *what) for what in watched for verb in ("list", "watch"))]


def to_send_through_proxy(protocol: str) -> list[Permission]:
    """List the verbs of the pod proxy. Doctor's check of a pod is a GET, a lease a PUT, and upstream's load a POST."""
    verbs = {"lease": ["update"], "upstream": ["create"], "auto": ["update", "create"]}[protocol]
    return [Permission(verb, "", "pods/proxy") for verb in ("get", *verbs)]


def to_deploy(kind: Kind, autoscalers: Autoscalers, *, as_guest: bool) -> list[Permission]:
    heartbeat_resource = "configmaps" if as_guest else "namespaces"
    needed = [Permission(verb, "", heartbeat_resource) for verb in ("create", "patch", "delete")]
    made = [(kind.group, kind.plural)] + [(each.group(), each.plural()) for each in autoscalers.specs]
    if autoscalers.keda and autoscalers.keda.driven:  # its triggers read a pod of ours, through a Service
        made += [("", "pods"), ("", "services")]
        if not as_guest:
            needed.append(Permission("get", "", "pods"))
    verbs = ("create", "get", "delete") if as_guest else ("create",)
    return needed + [Permission(verb, group, resource) for group, resource in made for verb in verbs]


def to_replace_pods(steps: Sequence[Step], kind: Kind, name: str) -> list[Permission]:
    needed = []
    if any(step.rollout for step in steps):
        needed.append(Permission("patch", kind.group, kind.plural, name))
    if any(step.kill for step in steps):
        needed.append(Permission("delete", "", "pods"))
    return needed


def role_rules(permissions: list[Permission]) -> list[Object]:
    verbs: dict[tuple[str, str, str], list[str]] = {}
    for permission in permissions:
        verbs.setdefault((permission.group, permission.resource, permission.name), []).append(permission.verb)
    rules = []
    for (group, resource, name), allowed in verbs.items():
        names = {"resourceNames": [name]} if name else {}
        rules.append({"apiGroups": [group], "resources": [resource], **names, "verbs": allowed})
    return rules
