"""From a workload's manifest, or from none, to its stand-in. And back, for the record."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from .._autoscaling.hpa.spec import HpaSpec
from .._autoscaling.spec import AutoscalerSpec
from .._core.units import parse_count
from .._errors import ConfigError
from .._parsing.validation import validate
from .._workload.schema import Workload
from .._workload.template import MAIN_CONTAINER, SIDECAR_CONTAINER
from . import refusals
from .admission import DEFAULT_CONTAINER, admit
from .cluster import Cluster
from .disruption import least_to_drain
from .mesh import ISTIO_REVISION, ISTIO_SWITCH
from .namespace import Namespace
from .objects import KubeObject
from .quotas import room_for
from .selection import Selection
from .selectors import neighbours, scalers_beside
from .stand_in import StandIn, plain_spec
from .workload_schema import PodSpec, RollingUpdate, Template, UpdateStrategy, WorkloadSpec


class Reduction(NamedTuple):
    """`changes` are what the cluster does to the pod, and `overrides` what the scenario does."""

    stand_in: StandIn
    changes: Sequence[str]
    overrides: Sequence[str]
    refusals: Sequence[str]


def reduce(
    selection: Selection | None, own: Workload, hpa: HpaSpec | None, cluster: Cluster, step_containers: Collection[str]
) -> Reduction:
    """Make the stand-in. `own` is the scenario's `workload`. With no workload in `selection`, that is all there is."""
    workload = selection.workload if selection else None
    spec = _spec_of(workload) if workload else plain_spec(own.container or MAIN_CONTAINER)
    namespace = Namespace()
    name = ""
    if selection:
        namespace = Namespace.around(workload or selection.autoscalers[0], selection.objects)
        # What the namespace does to the scenario's own pod can be recorded only as a manifest.
        name = selection.autoscalers[0].target[1] if workload or namespace else ""
    read = {metric.container for metric in hpa.metrics if metric.container} if hpa else set()
    admission = admit(spec.template, namespace, cluster, own, read)

    others = {*admission.pod.names} - {admission.loaded}
    are_all_loaded = not name or (SIDECAR_CONTAINER in step_containers and len(others) == 1)
    room = None
    if selection and namespace.quotas:
        sharing = [*_other_pods(workload or selection.autoscalers[0], selection, namespace, cluster)]
        room = room_for(admission.pod, spec.volume_claim_templates, namespace.quotas, sharing)
    given = own.model_fields_set
    drainable = least_to_drain(workload, selection.objects) if selection and workload else 0
    stand_in = StandIn(
        spec=spec.model_copy(update={"template": spec.template.model_copy(update={"spec": admission.pod})}),
        container=admission.loaded,
        loaded=frozenset(others if are_all_loaded else others & {*step_containers}),
        name=name,
        kind=_kind_of(workload) if workload and "kind" not in given else own.kind,
        replicas=_first_count(spec, hpa) if name and "replicas" not in given else own.replicas,
        startup=own.startup,
        baseline=own.baseline,
        capacity=own.capacity,
        queue=own.queue,
        room=room,
        size_bounded_by=namespace.size_bounded_by,
        least_to_drain=max(drainable, own.min_available + 1 if own.min_available else 0),
        is_count_a_guess=bool(workload and workload.kind == "DaemonSet" and "replicas" not in given),
    )
    place = f"{workload.place('spec', 'template', 'spec')}: " if workload else ""
    refused = [place + why for why in (*admission.refusals, *refusals.of_pod(spec.template.spec, cluster))]
    changes = admission.changes
    if namespace.guessed:
        changes = [f"{name} names no namespace, so it is taken to go into {namespace.guessed}", *changes]
    return Reduction(stand_in, changes, admission.overrides if workload else (), refused)


def _spec_of(workload: KubeObject) -> WorkloadSpec:
    workload.refuse_flaws()
    spec = validate(WorkloadSpec, workload.document, workload.get("spec"), (*workload.at, "spec"))
    if workload.kind != "DaemonSet":
        return spec
    # Its defaults are not a Deployment's.
    written = spec.update_strategy and spec.update_strategy.rolling_update
    bounds = {"maxSurge": 0, "maxUnavailable": 1} | (written.manifest() if written else {})
    return spec.model_copy(update={"update_strategy": UpdateStrategy(rolling_update=RollingUpdate(**bounds))})


def _kind_of(workload: KubeObject) -> str:
    return workload.kind if workload.kind in ("ReplicaSet", "StatefulSet") else "Deployment"


def _first_count(spec: WorkloadSpec, hpa: HpaSpec | None) -> int:
    """Return the count to start at. A live release is within its HPA's range, whatever it was installed with."""
    replicas = 1 if spec.replicas is None else spec.replicas
    return min(max(replicas, hpa.min_replicas), hpa.max_replicas) if hpa and replicas else replicas


def _other_pods(
    workload: KubeObject, selection: Selection, namespace: Namespace, cluster: Cluster
) -> Iterator[tuple[PodSpec, int]]:
    """Give the pods that the set's other workloads always have, each with their least number."""
    scalers = scalers_beside(workload, selection)
    for other in neighbours(workload, selection):
        if other.kind in ("Job", "CronJob") or other.get("metadata", "annotations", "helm.sh/hook"):
            continue
        count = other.get("spec", "replicas")
        if scaler := scalers.get((other.kind, other.name)):
            if scaler.kind == HpaSpec.KIND:
                count = scaler.get("spec", "minReplicas") or 1
            else:
                count = scaler.get("spec", "minReplicaCount") or 0
        with suppress(ValidationError, ConfigError):  # the cluster would not run it either
            pod = admit(Template.model_validate(other.pod_template), namespace, cluster, Workload(), ()).pod
            yield pod, parse_count(1 if count is None else count)


def as_objects(stand_in: StandIn, autoscalers: Iterable[AutoscalerSpec]) -> list[dict[str, Any]]:
    """Give manifests that lead to the same stand-in. They hold no environment, command or secret."""
    spec = stand_in.spec.manifest()
    metadata = {"name": stand_in.name}
    # The proxy is among the containers by now.
    labels = stand_in.spec.template.metadata.labels
    labels = {key: value for key, value in labels.items() if key not in (ISTIO_SWITCH, ISTIO_REVISION)}
    spec["template"]["metadata"] = {"labels": labels, "annotations": {DEFAULT_CONTAINER: stand_in.container}}
    target = {"apiVersion": "apps/v1", "kind": stand_in.kind, **metadata}
    made = [{"apiVersion": "apps/v1", "kind": stand_in.kind, "metadata": metadata, "spec": spec}]
    made += [each.as_object(metadata, target) for each in autoscalers]
    if room := stand_in.room:
        quota = {"hard": {"pods": str(room.pods)}}
        made.append({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": room.quota}, "spec": quota})
    return made
