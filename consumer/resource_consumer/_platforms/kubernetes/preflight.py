"""Everything that can be known and checked about a Kubernetes target without changing anything."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..._autoscaling import findings
from ..._autoscaling.autoscalers import Autoscalers
from ..._autoscaling.hpa.arithmetic import Hpa
from ..._autoscaling.hpa.spec import HpaSpec
from ..._autoscaling.keda.spec import ScaledObjectSpec
from ..._autoscaling.spec import AutoscalerSpec
from ..._autoscaling.vpa.spec import VpaSpec
from ..._core.load import EXTERNAL
from ..._core.settings import Settings
from ..._core.units import parse_version
from ..._errors import ConfigError
from ..._kube.api import Api, ApiError, Object
from ..._kube.metrics_api_names import CUSTOM_GROUP, EXTERNAL_GROUP, LEASES_RESOURCE, root
from ..._kube.reference import Kind, Reference, find_kind
from ..._runtime.tasks import gather
from ..._scenario import checks
from ..._scenario.scenario import Scenario
from ..._scenario.workload_checks import check_queue_under_vpa, check_workload, most_ready_pods
from ..._workload.replacement import Strategy
from ..._workload.template import PodTemplate
from ..options import TargetOptions
from . import admission, doctor, permissions, quota
from .autoscalers import spec_of, with_hpa
from .injection import checks as injection
from .keda.checks import check_keda
from .keda.reader import read_scaled_object
from .own_workload import OwnWorkload
from .problems import Caution, Obstacle
from .replacement import check_replacements
from .vpa_checks import check_vpa


@dataclass(slots=True)
class Preflight:
    reference: Reference
    kind: Kind
    version: tuple[int, int] | None = None
    workload: Object = field(default_factory=dict)
    pod: PodTemplate | None = None
    autoscalers: Autoscalers = field(default_factory=Autoscalers)
    scaled_object: str = ""  # its name
    has_vpa_api: bool = False
    has_external_store: bool = False
    groups_to_install: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return self.reference.namespace

    @property
    def autoscaler(self) -> Hpa | None:
        return self.autoscalers.horizontal(self.pod, self.version)

    @property
    def scale(self) -> str:
        return f"{self.kind.collection(self.namespace)}/{self.reference.name}/scale"


async def examine(
    api: Api,
    reference: Reference,
    scenario: Scenario,
    options: TargetOptions,
    settings: Settings,
    own: OwnWorkload | None,
) -> Preflight:
    found = Preflight(reference, await find_kind(api, reference))
    with suppress(ConfigError):  # it only decides a rounding edge
        version = await api.get("/version")
        found.version = parse_version(version.get("gitVersion"))
    lacking = await _check_permissions(api, found, scenario, options, settings, own)
    hint = ", or name a namespace that you may edit with -n" if own and not own.is_guest else ""
    found.problems += [problem + hint for problem in lacking]
    if options.inject:
        found.problems += await injection.check_permissions(api, reference.namespace)
    if own:
        await _examine_own_workload(api, found, scenario, own, allowed=not lacking)
    elif lacking:
        return found
    else:
        await _examine_users_workload(api, found, scenario, inject=options.inject)
    if keda := found.autoscalers.keda:
        found.problems += await check_keda(api, keda, scenario, install=options.install_metrics_api)
    await _check_metrics(api, found, scenario, install=options.install_metrics_api and not keda)
    if (own or options.install_metrics_api or options.inject) and not options.image:
        found.problems.append("there is no image to deploy: build it with `resource-consumer image`, and pass --image")
    if found.pod:
        _check_pod(found, scenario, is_own=bool(own), inject=options.inject)
    _check_loads(found, scenario, is_own=bool(own), inject=options.inject)
    return found


async def _check_permissions(
    api: Api, found: Preflight, scenario: Scenario, options: TargetOptions, settings: Settings, own: OwnWorkload | None
) -> list[str]:
    name = found.reference.name
    deployed = [type(spec) for spec in scenario.autoscalers.specs] if own else []
    needed = permissions.to_observe(found.kind, name, deployed)
    if not api.credentials.in_cluster:
        may_forward = not await doctor.check_permissions(api, found.namespace, permissions.TO_FORWARD)
        # Upstream's requests are never sent twice, so they do not find the other way by themselves.
        if not may_forward or settings.protocol == "upstream":
            needed += permissions.to_send_through_proxy(settings.protocol)
    if own:
        needed += permissions.to_deploy(found.kind, scenario.autoscalers, as_guest=own.is_guest)
    needed += permissions.to_replace_pods(scenario.steps, found.kind, name)
    if options.install_metrics_api:
        needed += permissions.TO_INSTALL_METRICS_API
    return await doctor.check_permissions(api, found.namespace, needed)


def _check_pod(found: Preflight, scenario: Scenario, *, is_own: bool, inject: bool) -> None:
    assert found.pod
    from_scenario = is_own and not scenario.is_from_manifests
    unmet = findings.check_requests(found.autoscaler, found.pod, from_scenario=from_scenario)
    found.problems += [each.message for each in unmet]
    if not inject:
        found.problems += checks.check_containers(scenario.steps, found.pod)
    if not is_own:
        found.problems += check_queue_under_vpa(scenario.workload.queue, found.autoscalers.vpa, found.pod)


def _check_loads(found: Preflight, scenario: Scenario, *, is_own: bool, inject: bool) -> None:
    try:
        steps = scenario.resolve(found.autoscaler, pod=found.pod)
    except ConfigError as error:
        found.problems.append(str(error))
        return
    most_replicas = scenario.workload.replicas if is_own else None
    if found.autoscaler:
        most_replicas = found.autoscaler.spec.max_replicas
    if found.pod and not inject:
        found.problems += checks.check_limits(steps, found.pod, most_replicas, found.autoscalers.vpa)


async def _examine_own_workload(
    api: Api, found: Preflight, scenario: Scenario, own: OwnWorkload, *, allowed: bool
) -> None:
    found.workload = own.manifest
    found.pod = scenario.pod
    found.autoscalers = scenario.autoscalers
    found.scaled_object = own.reference.name
    found.has_vpa_api = bool(scenario.autoscalers.vpa)
    # The namespace's own LimitRange may yet give the pods their requests.
    found.problems += check_workload(scenario, skipped=["no_requests"])
    room = scenario.workload.room
    if room and scenario.hpa and room.pods < scenario.hpa.max_replicas and scenario.budget.bounds:
        found.problems.append(f"{room}, and a stand-in is not held to that, so its scores would be off: use `plan`")
    if vpa := scenario.autoscalers.vpa:
        found.problems += await check_vpa(api, vpa, found.namespace if own.is_guest else "default")
    elif scenario.expects_recommendation:
        found.problems.append("a step expects a recommendation, and there is no VPA: add `vpa`, or -f with one")
    if own.is_guest and allowed:
        admitted, refusals = await admission.try_pod(api, own.pod)
        found.pod = PodTemplate.of(admitted["spec"])
        found.problems += refusals + admission.check_changes(scenario, found.pod)
        if not refusals:
            needed = most_ready_pods(scenario.steps, scenario.workload.replicas, scenario.workload.strategy)
            found.problems += await quota.check_quotas(api, found.namespace, found.pod, 0, needed)
            found.problems += await admission.check_neighbours(api, admitted)
            try:
                await own.try_autoscalers(api)
            except ConfigError as error:
                is_missing = isinstance(error, ApiError) and error.status == 404  # other checks say what to install
                if not is_missing:
                    found.problems.append(str(error))


async def _examine_users_workload(api: Api, found: Preflight, scenario: Scenario, *, inject: bool) -> None:
    reference = found.reference
    kind = found.kind
    scale = await api.find(found.scale)
    if scale is None:
        raise ConfigError(f"namespace {found.namespace} has no {kind.name} called {reference.name}: check both names")
    selector = scale.get("status", {}).get("selector")
    if not selector:
        raise ConfigError(f"the scale of {reference} has no status.selector, so its pods are unknown: have it set")
    workloads, pods, hpas, scaled_objects, vpas = await gather(
        api.get(kind.collection(found.namespace), fieldSelector=f"metadata.name={reference.name}"),
        api.get(f"/api/v1/namespaces/{found.namespace}/pods", labelSelector=selector, limit="1"),
        api.get(HpaSpec.collection(found.namespace)),
        api.get_if_allowed(ScaledObjectSpec.collection(found.namespace)),
        api.get_if_allowed(VpaSpec.collection(found.namespace)),
    )
    (workload,) = workloads["items"]
    found.workload = workload
    found.problems += check_replacements(scenario.steps, kind, workload)
    # Two reads of a count that is changing may differ. A wrong guess at its field gives nothing at all.
    if scale["spec"].get("replicas") and not kind.desired(workload) and not reference.built_in_kind:
        raise ConfigError(f"cannot tell which field of a {kind.name} is its count: allow `get` on its definition")
    template = workload.get("spec", {}).get("template", {}).get("spec")
    spec = pods["items"][0]["spec"] if pods["items"] else template
    found.pod = PodTemplate.of(spec) if spec else None

    def aimed_at_workload(spec: type[AutoscalerSpec], listing: Object) -> list[Object]:
        return [each for each in listing.get("items", ()) if reference.is_target_of(spec.target_of(each), kind)]

    if its_scaled_objects := aimed_at_workload(ScaledObjectSpec, scaled_objects):
        keda = read_scaled_object(its_scaled_objects[0])
        found.scaled_object = its_scaled_objects[0]["metadata"]["name"]
        found.autoscalers = Autoscalers(keda.hpa, keda)
    its_hpas = aimed_at_workload(HpaSpec, hpas)
    found.problems += check_one_hpa([hpa["metadata"]["name"] for hpa in its_hpas])
    if its_hpas:
        found.autoscalers = with_hpa(found.autoscalers, its_hpas[0])
    if inject:
        found.problems += [*injection.check_loads(scenario.steps, found.autoscaler), *injection.check_pod(spec or {})]
    if found.pod:
        existing = scale["status"].get("replicas", 0)
        strategy = Strategy.of(kind.name, workload["spec"])
        needed = most_ready_pods(scenario.steps, existing, strategy)
        found.problems += map(Obstacle, await quota.check_quotas(api, found.namespace, found.pod, existing, needed))

    found.has_vpa_api = "items" in vpas
    if its_vpas := aimed_at_workload(VpaSpec, vpas):
        vpa = spec_of(VpaSpec, its_vpas[0])
        found.autoscalers = replace(found.autoscalers, vpa=vpa)
        if scenario.concerns_vpa or not scenario.steps:
            found.problems += map(Obstacle, await check_vpa(api, vpa, found.namespace))
    if found.pod:
        risks = [*findings.check_vpa(found.autoscalers, found.pod, scale["spec"].get("replicas", 0))]
        risks += findings.check_reach(found.autoscaler, found.pod, found.autoscalers)
        found.problems += [Caution(each.message) for each in risks]
    if scenario.expects_recommendation and not found.autoscalers.vpa:
        fix = "create one, and allow list and watch on verticalpodautoscalers"
        found.problems.append(f"a step expects a recommendation, and no VPA of this workload can be seen: {fix}")


def check_one_hpa(names: Collection[str]) -> Iterator[str]:
    if len(names) > 1:
        yield f"the HPAs {' and '.join(names)} both scale this workload, so neither will: keep one"


def sets_external_metrics(scenario: Scenario) -> bool:
    return any(resource.startswith(EXTERNAL) for step in scenario.steps for resource in step.shapes)


def groups_to_serve(scenario: Scenario, autoscaler: Hpa | None) -> list[str]:
    """List the metrics APIs in use, since the other may be an adapter's. If neither is known to be, list both."""
    metrics = autoscaler.spec.metrics if autoscaler else []
    used = {
        CUSTOM_GROUP: any(metric.pods or metric.object for metric in metrics),
        EXTERNAL_GROUP: any(metric.external for metric in metrics) or sets_external_metrics(scenario),
    }
    return [group for group, in_use in used.items() if in_use] or list(used)


async def _check_metrics(api: Api, found: Preflight, scenario: Scenario, *, install: bool) -> None:
    if install:
        found.groups_to_install = groups_to_serve(scenario, found.autoscaler)
        found.has_external_store = EXTERNAL_GROUP in found.groups_to_install
    else:
        with suppress(ApiError):  # a dead one is doctor's to report
            discovery = await api.get_if_allowed(root(EXTERNAL_GROUP))
            served = discovery.get("resources", ())
            found.has_external_store = any(resource["name"] == LEASES_RESOURCE for resource in served)
    keda = found.autoscalers.keda
    if sets_external_metrics(scenario) and keda and not keda.driven:
        found.problems.append(
            "a step sets `external`, and this ScaledObject's triggers read sources of their own: "
            "test a copy of it, with -f and --target k8s"
        )
    elif sets_external_metrics(scenario) and not keda:
        found.problems += await doctor.check_permissions(api, found.namespace, [permissions.TO_SET_EXTERNAL_METRICS])
        if not found.has_external_store:
            found.problems.append("a step sets `external`, which takes our metrics API: pass --install-metrics-api")
    for problems in await gather(
        doctor.check_metrics_apis(api, found.autoscaler, [EXTERNAL_GROUP] if keda else found.groups_to_install),
        doctor.check_api_services(api, found.groups_to_install),
        doctor.check_sampling(api, found.namespace, scenario.timings.metrics_resolution),
    ):
        found.problems += problems
