"""From a workload's manifest to its stand-in, and the words for what that keeps and drops."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from .._autoscaling.autoscalers import Autoscalers
from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.spec import AutoscalerSpec
from .._core.load import MEMORY, describe_levels
from .._core.units import format_amount
from .._errors import ConfigError
from .._parsing.validation import validate
from .._workload.schema import Workload
from .._workload.template import IDLE_MEMORY, MAIN_CONTAINER, SIDECAR_CONTAINER, PodTemplate, lasting_containers
from .objects import KubeObject
from .scheduling import constraints
from .stand_in import StandIn
from .workload_schema import WorkloadSpec

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_DROPPED = ("volumes", "serviceAccountName", "imagePullSecrets", "securityContext", "priorityClassName", "hostNetwork")


def read_pods(workload: KubeObject, hpa: HpaSpec | None) -> tuple[WorkloadSpec, PodTemplate, str]:
    """Also gives the container that takes the load: one that the HPA names, or else the usual one."""
    workload.refuse_flaws()
    spec = validate(WorkloadSpec, workload.document, workload.get("spec"), (*workload.at, "spec"))
    where, pod = ("spec", "template", "spec"), PodTemplate.of(spec.template.spec.manifest())
    names = [each.name for each in pod.containers]
    named = {metric.container for metric in (hpa.metrics if hpa else ())} - {None}
    if unknown := named - {*names}:
        raise workload.refusal(where, f"the HPA names container {unknown.pop()!r}: use one of {pod.names}")
    if len({*names}) < len(names):
        raise workload.refusal(where, f"two of the containers {pod.names} have one name: rename one")
    for each in pod.containers:
        if over := [key for key, limit in each.limits.items() if each.requests[key] > limit]:
            raise workload.refusal(
                where, f"the {over[0]} request of container {each.name} is above its limit: lower it"
            )
    ours = [
        each["name"]
        for each in lasting_containers(workload.get(*where))
        if "resource-consumer" in str(each.get("image"))
    ]
    usual = workload.get("spec", "template", "metadata", "annotations", _DEFAULT_CONTAINER)
    preferred = [name for name in (*ours, usual, *names) if name in names]
    return spec, pod, next((name for name in preferred if name in named), preferred[0])


def stand_in_for(workload: KubeObject, hpa: HpaSpec | None, own: Workload, step_containers: Collection[str]) -> StandIn:
    """`own` is the scenario's `workload`, which says what no manifest does."""
    spec, pod, main = read_pods(workload, hpa)
    names = [each.name for each in pod.containers]
    others = [name for name in names if name != main]
    by_role = SIDECAR_CONTAINER in step_containers and SIDECAR_CONTAINER not in names and len(others) == 1
    # A live release is within its HPA's range, whatever count it was installed with.
    replicas = 1 if spec.replicas is None else spec.replicas
    replicas = min(max(replicas, hpa.min_replicas), hpa.max_replicas) if hpa and replicas else replicas
    given = {"startup": own.startup, "baseline": own.baseline, "capacity": own.capacity}
    made = StandIn(
        name=workload.name,
        kind=workload.kind if workload.kind in ("ReplicaSet", "StatefulSet") else "Deployment",  # type: ignore[arg-type]
        replicas=own.replicas if "replicas" in own.model_fields_set else replicas,
        container=main,
        spec=spec,
        loaded=frozenset(others if by_role else {*others} & {*step_containers}),
        **{key: value for key, value in given.items() if value},  # type: ignore[arg-type]
    )
    if problem := next(chain(made.problems(), _check_idle_memory(made, hpa) if hpa else ()), None):
        raise ConfigError(problem)
    return made


def _check_idle_memory(stand_in: StandIn, spec: HpaSpec) -> Iterator[str]:
    """The HPA would scale on our server, and the chart be blamed."""
    hpa = Hpa.on(PodTemplate.of(stand_in.pod_spec()), spec)
    for metric in spec.metrics:
        if metric.load == MEMORY and 0 < (target := hpa.target_per_pod(metric)) < IDLE_MEMORY:
            yield (
                f"the HPA aims at {format_amount(MEMORY, target)} of memory a pod, and a stand-in uses "
                f"{format_amount(MEMORY, IDLE_MEMORY)} with no load: test with a larger request, or without that metric"
            )


def as_objects(stand_in: StandIn, autoscalers: Iterable[AutoscalerSpec]) -> list[dict[str, Any]]:
    """Manifests that give the same stand-in, for the record. They hold no environment, command or secret."""
    spec, metadata = stand_in.spec.manifest(), {"name": stand_in.name}
    spec["template"].setdefault("metadata", {})["annotations"] = {_DEFAULT_CONTAINER: stand_in.container}
    target = {"apiVersion": "apps/v1", "kind": stand_in.kind, **metadata}
    return [
        {"apiVersion": "apps/v1", "kind": stand_in.kind, "metadata": metadata, "spec": spec},
        *(each.as_object(metadata, target) for each in autoscalers),
    ]


def describe(workload: KubeObject, stand_in: StandIn, autoscalers: Autoscalers) -> Iterator[str]:
    pod, template = PodTemplate.of(stand_in.pod_spec()), stand_in.spec.template
    kind = f" (as a {stand_in.kind})" * (stand_in.kind != workload.kind)
    containers = "; ".join(
        f"{each.name} requests {describe_levels(each.requests) if each.requests else 'nothing'}"
        for each in pod.containers
    )
    yield f"a stand-in for {workload.kind} {workload.name}{kind}, whose container {pod.default.name} takes the load"
    scheduling, lost_rules = constraints(template, {MAIN_CONTAINER: ""})
    probed = any(each.readiness_probe or each.startup_probe or each.liveness_probe for each in template.spec.containers)
    kept = [
        *["limits"] * any(each.limits for each in pod.containers),
        *["probes' timing"] * probed,
        *stand_in.controller_spec(),
        *scheduling,
        *(f"the {each.NOUN}'s spec" for each in autoscalers.specs),
    ]
    yield f"kept: {containers}; {', '.join(kept)}"
    dropped = ["images, commands, environment, ports and labels"]
    dropped += [key for key in _DROPPED if workload.get("spec", "template", "spec", key)]
    dropped += ["volumeClaimTemplates"] * bool(workload.get("spec", "volumeClaimTemplates"))
    dropped += [f"init container {each.name}" for each in template.spec.init_containers if not each.restart_policy]
    written = workload.get("spec", "template", "spec", "containers")
    dropped += ["resizePolicy"] * bool(autoscalers.vpa and any("resizePolicy" in each for each in written))
    dropped += ["scheduling rules about other pods"] * lost_rules
    dropped += ["the canary's steps"] * bool(workload.get("spec", "strategy", "canary", "steps"))
    yield f"dropped: {'; '.join(dropped)}"
    hpa = autoscalers.hpa
    if hpa and any(metric.load == MEMORY for metric in hpa.metrics) and MEMORY not in pod.default.baseline:
        yield "the HPA reads memory, and a stand-in holds almost none: to be like yours, set workload.baseline.memory"
