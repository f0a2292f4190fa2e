"""The one check of a workload and its autoscalers: what would keep them from working, and what may surprise."""

from collections.abc import Iterator

from .._autoscaling.autoscalers import Autoscalers
from .._autoscaling.findings import check_reach, check_requests, check_vpa
from .._autoscaling.keda import webhook
from .._autoscaling.vpa.spec import VpaSpec
from .._core.finding import Finding
from . import refusals
from .cluster import Cluster
from .objects import AUTOSCALERS
from .quotas import Room
from .reduction import Reduction
from .selection import Selection, role_of
from .selectors import check_selector

_RUN_TO_THEIR_END = ("Job", "CronJob", "Pod")
_SEEN_BY_KEDA = ("Deployment", "StatefulSet")


def check(
    selection: Selection | None, reduction: Reduction, autoscalers: Autoscalers, cluster: Cluster
) -> Iterator[Finding]:
    """Yield every finding about one workload. `selection` is None if the scenario has no manifests."""
    stand_in = reduction.stand_in
    yield from (Finding("refused", why) for why in _refusals(selection, reduction, autoscalers, cluster))
    if selection:
        yield from _check_references(selection)
    if selection and selection.workload and autoscalers.hpa:
        yield from check_selector(selection.workload, selection, autoscalers.hpa)
        yield from _check_replicas(selection)
    if autoscalers.hpa and autoscalers.hpa.tolerances and not cluster.has("HPAConfigurableTolerance"):
        dropped = f"{cluster} drops the HPA's `tolerance`, since a gate is off, and goes by 10%"
        yield Finding("gate_off", f"{dropped}: {cluster.how_to_get('HPAConfigurableTolerance')}")
    hpa = as_kept_by(cluster, autoscalers).horizontal(stand_in.pod, cluster.version)
    yield from check_requests(hpa, stand_in.pod, from_scenario=not stand_in.name)
    yield from check_reach(hpa, stand_in.pod, autoscalers)
    yield from check_vpa(autoscalers, stand_in.pod, stand_in.replicas)
    if hpa and stand_in.room:
        yield from _check_room(stand_in.room, stand_in.replicas, hpa.spec.max_replicas)


def as_kept_by(cluster: Cluster, autoscalers: Autoscalers) -> Autoscalers:
    """Return the autoscalers as the API server would store them. It drops a field whose gate is off."""
    return autoscalers if cluster.has("HPAConfigurableTolerance") else autoscalers.without_tolerances()


def _refusals(
    selection: Selection | None, reduction: Reduction, autoscalers: Autoscalers, cluster: Cluster
) -> Iterator[str]:
    """Yield what a cluster would refuse.

    What is in a file is to be deployed. What the scenario itself has is a what-if, unless it names a version.
    """
    objects = [*selection.autoscalers, selection.workload] if selection else []
    deployed = [each for each in objects if each and each.is_from_a_file]
    for each in deployed:
        yield from refusals.of_object(each, cluster)
    roles = {role_of(each.kind) for each in deployed if each.kind in AUTOSCALERS}
    if autoscalers.hpa and ("count" in roles or cluster.version):
        yield from refusals.of_hpa(autoscalers.hpa, cluster)
    if autoscalers.keda and ("count" in roles or cluster.version or cluster.keda):
        yield from autoscalers.keda.refusals
        kind = selection.autoscalers[0].target[0] if selection else reduction.stand_in.kind
        yield from webhook.refusals(autoscalers.keda, reduction.stand_in.pod if kind in _SEEN_BY_KEDA else None)
    if autoscalers.vpa and ("size" in roles or cluster.version):
        yield from refusals.of_vpa(autoscalers.vpa)
    if reduction.stand_in.name or cluster.version:
        yield from reduction.refusals


def _check_references(selection: Selection) -> Iterator[Finding]:
    """Check that each autoscaler can find its workload. A stand-in gets a reference of ours, which would hide that."""
    target = selection.target
    for rival in selection.rivals:
        outcome = "only one" if rival.kind == VpaSpec.KIND else "neither"
        yield Finding(
            "shared_selector",
            f"{AUTOSCALERS[rival.kind].NOUN} {rival} also scales {target}, so {outcome} will: keep one",
        )
    for each, spec in zip(selection.autoscalers, selection.specs, strict=True):
        kind, name = each.target
        noun = spec.NOUN
        given = str(spec.target_of(each.data).get("apiVersion") or "")
        workloads_version = selection.workload.get("apiVersion") if selection.workload else None
        real = str(workloads_version or given)
        if refusals.is_built_in(kind, real):
            real = "apps/v1"
        namesakes = [other for other in selection.objects if other.pod_template and other.name == name]
        if kind in _RUN_TO_THEIR_END or (kind == "DaemonSet" and each.kind != VpaSpec.KIND):
            why = f"a {kind} has no count that can be set: aim the {noun} at another workload"
        elif namesakes and not selection.workload and namesakes[0].kind != kind:
            why = f"the {noun} scales {target}, and {namesakes[0]} is a {namesakes[0].kind}: mend `kind`"
        elif given.rpartition("/")[0] != real.rpartition("/")[0]:
            has = f"apiVersion {given}" if given else "no apiVersion"
            why = f"{spec.TARGET} has {has}, so the {noun} cannot find {target}: write {real}"
        else:
            continue
        yield Finding("no_target", f"{each.place('spec', spec.TARGET)}: {why}")


def _check_room(room: Room, first_count: int, most: int) -> Iterator[Finding]:
    if room.more_now is not None and first_count + room.more_now < min(most, room.pods):
        taken = f"by its status, a quota has room for only {room.more_now} more of these pods"
        yield Finding("quota", f"{taken}, and this run goes by {room.pods}: pass the namespace's other workloads too")
    if room.pods < most:
        yield Finding("quota", f"{room}, and the HPA may ask for {most}: raise the quota")


def _check_replicas(selection: Selection) -> Iterator[Finding]:
    workload = selection.workload
    # In what `kubectl get` printed, the count is the autoscaler's own.
    if workload and workload.is_from_a_file and not workload.get("metadata", "resourceVersion"):
        replicas = workload.get("spec", "replicas")
        if replicas is not None:
            resets = f"{workload.kind} {workload.name} sets `replicas`, so each deploy resets the count to {replicas}"
            yield Finding("replicas_set", f"{workload.place('spec', 'replicas')}: {resets}: leave it to the autoscaler")
