"""The workload that the target `k8s` deploys: in a namespace of its own, or as a guest in the user's."""

import secrets
from contextlib import AbstractAsyncContextManager

from ..._errors import ConfigError
from ..._kube.api import Api, Object
from ..._kube.reference import Reference, parse_namespace
from ..._runtime.stream import Stream
from ..._scenario.scenario import Scenario
from . import objects
from .keda.objects import connecting_triggers, scaled_object, source_objects
from .leftovers import guest_objects, throwaway_namespace


def helper_objects(scenario: Scenario, image: str, namespace: str, name: str) -> list[Object]:
    keda = scenario.autoscalers.keda
    if not keda or not keda.driven:
        return []
    return source_objects(image, namespace, name, connecting_triggers(keda, scenario.steps))


def autoscaler_objects(scenario: Scenario, namespace: str, name: str) -> dict[str, Object]:
    """Make the scenario's autoscalers, each under its key in the scenario."""
    keda = scenario.autoscalers.keda
    vpa = scenario.autoscalers.vpa
    target = objects.target_of(scenario, name)
    made = {}
    if keda:
        made["keda"] = scaled_object(keda, target, namespace, name, connecting_triggers(keda, scenario.steps))
    elif scenario.hpa:
        made["hpa"] = objects.hpa_object(scenario, namespace, name)
    if vpa:
        made["vpa"] = vpa.as_object(objects.metadata(name, namespace), target)
    return made


class OwnWorkload:
    def __init__(self, scenario: Scenario, image: str, namespace: str | None) -> None:
        unique = f"resource-consumer-{secrets.token_hex(4)}"
        self.is_guest = namespace is not None
        if namespace is None:
            where = unique
            name = objects.NAME
        else:
            where = parse_namespace(namespace)
            name = unique
        self.reference = Reference(where, scenario.workload.kind, name)
        self.manifest = objects.workload_object(scenario, image, where, name)
        self.helpers = helper_objects(scenario, image, where, name)
        self._hpa_with_tolerance: Object | None = None
        if scenario.hpa and scenario.hpa.tolerances:
            self._hpa_with_tolerance = objects.hpa_object(scenario, where, name)
        self.autoscalers = autoscaler_objects(scenario, where, name)

    def claim(self, api: Api, stream: Stream) -> AbstractAsyncContextManager[None]:
        """Open a block whose objects are removed at its end, or by `cleanup` if the run is killed."""
        if self.is_guest:
            return guest_objects(api, stream, self.reference.namespace, self.reference.name)
        return throwaway_namespace(api, stream, self.reference.namespace)

    @property
    def pod(self) -> Object:
        template = self.manifest["spec"]["template"]
        metadata = template["metadata"] | {"name": f"{self.reference.name}-0", "namespace": self.reference.namespace}
        return objects.make("v1", "Pod", metadata, spec=template["spec"])

    async def try_autoscalers(self, api: Api) -> None:
        """Create the autoscalers in a dry run, and refuse if the API server would drop a tolerance."""
        for each in self.autoscalers.values():
            await api.create(each, dry_run=True)
        if self._hpa_with_tolerance:
            stored = await api.create(self._hpa_with_tolerance, dry_run=True)
            kept = stored["spec"].get("behavior", {})
            for direction, rules in self._hpa_with_tolerance["spec"]["behavior"].items():
                if "tolerance" in rules and "tolerance" not in kept.get(direction, {}):
                    raise ConfigError(
                        f"the API server drops the HPA's behavior.{direction}.tolerance, so this would test another "
                        "HPA: remove it, or use Kubernetes 1.35, or 1.33 with the gate HPAConfigurableTolerance"
                    )

    async def create(self, api: Api, key: str) -> None:
        if key in self.autoscalers:
            await api.create(self.autoscalers[key])
