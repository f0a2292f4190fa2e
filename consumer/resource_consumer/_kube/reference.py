"""`k8s://NAMESPACE/KIND/NAME`: which object that is, and where its count is written."""

import re
from dataclasses import dataclass
from typing import Any

from .._errors import ConfigError
from .api import Api, Object, api_root

_NAME = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?"
_TARGET = re.compile(rf"k8s://({_NAME})/([A-Za-z][-A-Za-z0-9.]*)/({_NAME})(?::([0-9]{{1,5}}))?/?")
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


@dataclass(frozen=True, slots=True)
class Kind:
    api_version: str
    name: str
    plural: str
    count_path: str = ".spec.replicas"

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def collection(self, namespace: str) -> str:
        return f"{api_root(self.api_version)}/namespaces/{namespace}/{self.plural}"

    def desired(self, workload: Object) -> int:
        value: Any = workload
        for key in self.count_path.strip(".").split("."):
            value = value.get(key) or {}
        return int(value or 0)


_BUILT_IN = {
    spelling: Kind(api_version, name, f"{name.lower()}s")
    for api_version, name, short in (
        ("apps/v1", "Deployment", "deploy"),
        ("apps/v1", "ReplicaSet", "rs"),
        ("apps/v1", "StatefulSet", "sts"),
        ("v1", "ReplicationController", "rc"),
    )
    for spelling in (name.lower(), f"{name.lower()}s", short, f"{name.lower()}.apps", f"{name.lower()}s.apps")
}


@dataclass(frozen=True, slots=True)
class Reference:
    namespace: str
    kind: str
    name: str
    port: int | None = None

    def __str__(self) -> str:
        port = f":{self.port}" if self.port else ""
        return f"k8s://{self.namespace}/{self.kind}/{self.name}{port}"

    @classmethod
    def parse(cls, text: str) -> "Reference":
        found = _TARGET.fullmatch(text)
        port = int(found[4]) if found and found[4] else None
        if not found or (port is not None and not 0 < port < 65536):
            raise ConfigError(
                f"{text!r} is not a workload: write k8s://NAMESPACE/KIND/NAME, as k8s://default/deploy/web"
            )
        return cls(found[1], found[2], found[3], port)

    @property
    def built_in_kind(self) -> Kind | None:
        return _BUILT_IN.get(self.kind.lower())

    def owns(self, pod: Object, kind: Kind) -> bool:
        """Say whether `pod` is this workload's own. A selector may also match another workload's pods."""
        owner = next((each for each in pod["metadata"].get("ownerReferences", ()) if each.get("controller")), None)
        if not owner:
            return False
        if (owner["kind"], owner["name"]) == (kind.name, self.name):
            return True
        # A ReplicaSet in between is named after its owner.
        if kind.name == "Deployment":
            return (owner["kind"], owner["name"].rpartition("-")[0]) == ("ReplicaSet", self.name)
        return not self.built_in_kind and bool(re.fullmatch(rf"{re.escape(self.name)}(-[a-z0-9]+)?", owner["name"]))

    def is_target_of(self, target_ref: Object, kind: Kind) -> bool:
        return (target_ref.get("kind"), target_ref.get("name")) == (kind.name, self.name)


def parse_namespace(name: str) -> str:
    if not re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", str(name)):
        raise ConfigError(f"{name!r} is not a namespace's name: use up to 63 lower-case letters, digits and '-'")
    return name


async def find_kind(api: Api, reference: Reference) -> Kind:
    """Find the reference's kind. It is spelt as for kubectl: by name, plural or short name, perhaps with its group."""
    if reference.built_in_kind:
        return reference.built_in_kind
    spelling, _, group_name = reference.kind.lower().partition(".")
    found: dict[str, tuple[str, Object]] = {}
    discovery = await api.call("GET", "/apis", accept=_DISCOVERY)
    for group in discovery.get("items", ()):
        for version in group.get("versions", ()):  # the preferred one comes first
            for resource in version.get("resources", ()):
                names = [
                    resource["resource"],
                    (resource.get("responseKind") or {}).get("kind", "").lower(),
                    *resource.get("shortNames", ()),
                ]
                if spelling in names and group_name in ("", group["metadata"]["name"]):
                    found.setdefault(group["metadata"]["name"], (version["version"], resource))
    if len(found) != 1:
        choices = " or ".join(f"{spelling}.{group}" for group in found)
        fix = f"write {choices}" if found else "see `kubectl api-resources`"
        raise ConfigError(f"the cluster has {len(found)} kinds called {reference.kind!r}: {fix}")
    ((group_name, (version, resource)),) = found.items()
    name = resource["responseKind"]["kind"]
    plural = resource["resource"]
    if not any(sub["subresource"] == "scale" for sub in resource.get("subresources", ())):
        raise ConfigError(f"a {name} has no scale subresource, so nothing can scale it: name a workload that has one")
    count_path = await _count_path(api, f"{plural}.{group_name}", version)
    return Kind(f"{group_name}/{version}", name, plural, count_path)


async def _count_path(api: Api, definition: str, version: str) -> str:
    """Find the field that holds a custom resource's count. The scale subresource itself cannot be watched."""
    found = await api.get_if_allowed(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{definition}")
    if not found:
        return ".spec.replicas"  # the caller checks this guess against the scale
    served = next(each for each in found["spec"]["versions"] if each["name"] == version)
    return str(served["subresources"]["scale"]["specReplicasPath"])
