"""Everything that can be known and checked about a Kubernetes target without changing anything."""

from dataclasses import dataclass, field

from .._concurrency import gather
from .._errors import ConfigError
from .._hpa.arithmetic import Autoscaler
from .._platforms.setup import Setup
from .._settings import Settings
from . import doctor, objects, permissions, pod_spec
from .api import Api, ApiError, Object
from .autoscalers import read_hpa_spec
from .doctor import Problem
from .reference import Kind, Reference, find_kind


@dataclass(slots=True)
class Survey:
    reference: Reference
    kind: Kind
    pod_spec: Object | None = None
    autoscaler: Autoscaler | None = None
    has_vpa_api: bool = False
    problems: list[Problem] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return self.reference.namespace

    @property
    def hpas(self) -> str:
        return f"/apis/autoscaling/v2/namespaces/{self.namespace}/horizontalpodautoscalers"

    @property
    def vpas(self) -> str:
        return f"/apis/{permissions.VPA_GROUP}/v1/namespaces/{self.namespace}/verticalpodautoscalers"

    @property
    def scale(self) -> str:
        return f"{self.kind.collection(self.namespace)}/{self.reference.name}/scale"


async def survey(api: Api, reference: Reference, setup: Setup, settings: Settings, *, throwaway: bool) -> Survey:
    found = Survey(reference, await find_kind(api, reference))
    needed = permissions.to_observe(found.kind, reference.name, vpa=False)
    needed += [] if api.credentials.in_cluster else permissions.to_send_through_proxy(settings.protocol)
    needed += permissions.to_deploy(found.kind, hpa=bool(setup.hpa)) if throwaway else []
    found.problems += await doctor.check_permissions(api, reference.namespace, needed)
    if throwaway:
        _foresee(found, setup)
    elif found.problems:
        return found
    else:
        await _inspect(api, found, setup)
    found.problems += await doctor.check_metrics_apis(api, found.autoscaler)
    if found.pod_spec:
        found.problems += doctor.check_requests(found.autoscaler, found.pod_spec)
        try:
            steps = setup.script.resolve(found.autoscaler)
        except ConfigError as error:
            what, _, fix = str(error).rpartition(": ")
            found.problems.append(Problem(what, fix))
        else:
            fixed_count = setup.workload.replicas if throwaway else None
            most = found.autoscaler.spec.max_replicas if found.autoscaler else fixed_count
            found.problems += doctor.check_steps(steps, found.pod_spec, most)
    return found


def _foresee(found: Survey, setup: Setup) -> None:
    found.pod_spec = objects.workload_object(setup.workload, "", found.namespace)["spec"]["template"]["spec"]
    found.autoscaler = setup.autoscaler
    if not setup.image:
        found.problems.append(Problem("the target k8s needs an image", "build the Dockerfile, and pass --image"))
    if setup.expects_recommendation:
        found.problems.append(Problem("a throwaway workload has no VPA", "use k8s://NAMESPACE/KIND/NAME with one"))


async def _inspect(api: Api, found: Survey, setup: Setup) -> None:
    reference, kind = found.reference, found.kind
    scale = await api.find(found.scale)
    if scale is None:
        raise ConfigError(f"namespace {found.namespace} has no {kind.name} called {reference.name}: check both names")
    selector = scale.get("status", {}).get("selector")
    if not selector:
        raise ConfigError(f"the scale of {reference} has no status.selector, so its pods are unknown: have it set")
    workloads, pods, hpas, vpas = await gather(
        api.get(kind.collection(found.namespace), fieldSelector=f"metadata.name={reference.name}"),
        api.get(f"/api/v1/namespaces/{found.namespace}/pods", labelSelector=selector, limit="1"),
        api.get(found.hpas),
        _list_if_allowed(api, found.vpas),
    )
    (workload,) = workloads["items"]
    # Two reads of a count that is changing may differ. A wrong guess at its field gives nothing at all.
    if scale["spec"].get("replicas") and not kind.desired(workload) and not reference.built_in_kind:
        raise ConfigError(f"cannot tell which field of a {kind.name} is its count: allow `get` on its definition")
    template = workload.get("spec", {}).get("template", {}).get("spec")
    found.pod_spec = pods["items"][0]["spec"] if pods["items"] else template

    ours = [hpa for hpa in hpas["items"] if reference.is_target_of(hpa["spec"]["scaleTargetRef"], kind)]
    if len(ours) > 1:
        names = " and ".join(hpa["metadata"]["name"] for hpa in ours)
        found.problems.append(Problem(f"the HPAs {names} both scale this workload, so neither will", "keep one"))
    if ours:
        requests = pod_spec.requests_seen_by_hpa(found.pod_spec) if found.pod_spec else {}
        found.autoscaler = Autoscaler(read_hpa_spec(ours[0]), requests)
    elif any(step.expect and step.expect.final_replicas for step in setup.script.steps):
        found.problems.append(Problem("no HPA scales this workload", "create one, unless something else does", False))

    found.has_vpa_api = "items" in vpas
    has_vpa = any(reference.is_target_of(vpa["spec"].get("targetRef", {}), kind) for vpa in vpas.get("items", ()))
    if setup.expects_recommendation and not has_vpa:
        fix = "create one, and allow list and watch on verticalpodautoscalers"
        found.problems.append(Problem("a step expects a recommendation, and no VPA of this workload can be seen", fix))


async def _list_if_allowed(api: Api, path: str) -> Object:
    try:
        return await api.get(path)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return {}
