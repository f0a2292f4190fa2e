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
        return f"k8s://{self.namespace}/{self.kind}/{self.name}{f':{self.port}' if self.port else ''}"

    @classmethod
    def parse(cls, text: str) -> "Reference":
        found = _TARGET.fullmatch(text)
        if not found or not 0 < int(found[4] or 1) < 65536:
            raise ConfigError(
                f"{text!r} is not a workload: write k8s://NAMESPACE/KIND/NAME, as k8s://default/deploy/web"
            )
        return cls(found[1], found[2], found[3], int(found[4]) if found[4] else None)

    @property
    def built_in_kind(self) -> Kind | None:
        return _BUILT_IN.get(self.kind.lower())

    def owns(self, pod: Object, kind: Kind) -> bool:
        """A selector may also match another workload's pods. A ReplicaSet in between is named after its owner."""
        owner = next((each for each in pod["metadata"].get("ownerReferences", ()) if each.get("controller")), None)
        if not owner or (owner["kind"], owner["name"]) == (kind.name, self.name):
            return bool(owner)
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
    """Kinds are spelt as for kubectl: by name, plural or short name, with or without the group."""
    if reference.built_in_kind:
        return reference.built_in_kind
    spelling, _, group_name = reference.kind.lower().partition(".")
    found: dict[str, tuple[str, Object]] = {}
    for group in (await api.call("GET", "/apis", accept=_DISCOVERY)).get("items", ()):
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
    name, plural = resource["responseKind"]["kind"], resource["resource"]
    if not any(sub["subresource"] == "scale" for sub in resource.get("subresources", ())):
        raise ConfigError(f"a {name} has no scale subresource, so nothing can scale it: name a workload that has one")
    return Kind(f"{group_name}/{version}", name, plural, await _count_path(api, f"{plural}.{group_name}", version))


async def _count_path(api: Api, definition: str, version: str) -> str:
    """The scale subresource cannot be watched, so the count is read from the field that it stands for."""
    found = await api.get_if_allowed(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{definition}")
    if not found:
        return ".spec.replicas"  # the caller checks this guess against the scale
    served = next(each for each in found["spec"]["versions"] if each["name"] == version)
    return str(served["subresources"]["scale"]["specReplicasPath"])
