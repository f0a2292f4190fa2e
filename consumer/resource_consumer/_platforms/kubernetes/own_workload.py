"""The workload that the target `k8s` deploys: in a namespace of its own, or as a guest in the user's."""

import secrets
from contextlib import AbstractAsyncContextManager

from ..._errors import ConfigError
from ..._kube.api import Api, Object
from ..._kube.reference import Reference, parse_namespace
from ..._runtime.stream import Stream
from ..._scenario.scenario import Scenario
from . import objects
from .leftovers import guest_objects, throwaway_namespace


class OwnWorkload:
    def __init__(self, scenario: Scenario, image: str, namespace: str | None) -> None:
        unique = f"resource-consumer-{secrets.token_hex(4)}"
        self.is_guest = namespace is not None
        where, name = (unique, objects.NAME) if namespace is None else (parse_namespace(namespace), unique)
        self.reference = Reference(where, scenario.workload.kind, name)
        self.manifest = objects.workload_object(scenario.workload, image, where, name)
        self.hpa = objects.hpa_object(scenario, where, name) if scenario.hpa else None

    def claim(self, api: Api, stream: Stream) -> AbstractAsyncContextManager[None]:
        """What is created inside this block is removed with it, or by `cleanup` if the run is killed."""
        if self.is_guest:
            return guest_objects(api, stream, self.reference.namespace, self.reference.name)
        return throwaway_namespace(api, stream, self.reference.namespace)

    @property
    def pod(self) -> Object:
        template = self.manifest["spec"]["template"]
        metadata = template["metadata"] | {"name": f"{self.reference.name}-0", "namespace": self.reference.namespace}
        return objects.make("v1", "Pod", metadata, spec=template["spec"])

    async def create_hpa(self, api: Api, *, dry_run: bool = False) -> None:
        if not self.hpa:
            return
        made = (await api.create(self.hpa, dry_run=dry_run))["spec"].get("behavior", {})
        for direction, rules in self.hpa["spec"].get("behavior", {}).items():
            if "tolerance" in rules and "tolerance" not in made.get(direction, {}):
                raise ConfigError(
                    f"the API server drops the HPA's behavior.{direction}.tolerance, so this would test another HPA: "
                    "remove it, or use Kubernetes 1.35, or 1.33 with the gate HPAConfigurableTolerance"
                )
