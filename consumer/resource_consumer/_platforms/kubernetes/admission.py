"""What the cluster makes of the pods that a run asks for: its admission may refuse them, or change them."""

from collections.abc import Iterator

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._core.load import describe_levels
from ..._kube.api import Api, ApiError, Object
from ..._scenario.scenario import Scenario
from ..._scenario.shapes import ForReplicas
from ..._scenario.steps import Step
from ..._workload.labels import selects
from ..._workload.template import PodTemplate
from .permissions import Permission
from .problems import Caution


async def try_pod(api: Api, pod: Object) -> tuple[Object, list[str]]:
    """A dry run. Gives the pod as it would be admitted, and the refusal if there is one."""
    namespace = pod["metadata"]["namespace"]
    if not await Permission("create", "", "pods").is_granted(api, namespace):
        return pod, []
    try:
        return await api.create(pod, dry_run=True), []
    except ApiError as error:
        if error.status == 404:
            return pod, [f"there is no namespace {namespace}: create it, or drop -n for a throwaway one"]
        fix = "change the workload's resources, or use another namespace"
        return pod, [f"namespace {namespace} refuses the pods ({error.reason.rpartition('forbidden: ')[2]}): {fix}"]


async def check_neighbours(api: Api, pod: Object) -> list[str]:
    """Our labels are our own, so only a selector that takes nearly anything can match them."""
    namespace, labels, problems = pod["metadata"]["namespace"], pod["metadata"]["labels"], []
    for kind, root in (("Service", "/api/v1"), ("PodDisruptionBudget", "/apis/policy/v1")):
        for each in (await api.get_if_allowed(f"{root}/namespaces/{namespace}/{kind.lower()}s")).get("items", ()):
            selector = each["spec"].get("selector")
            if selects(({"matchLabels": selector} if selector else None) if kind == "Service" else selector, labels):
                name = each["metadata"]["name"]
                problems.append(f"{kind} {name} would take our pods for its own: narrow its selector, or drop -n")
    return problems


def check_changes(scenario: Scenario, admitted: PodTemplate) -> list[str]:
    """The run goes by the pods as they are, unless that alone would make a step fail."""
    if not (changes := "; it ".join(_changes(scenario.pod, admitted))):
        return []
    changed = f"the cluster's admission {changes}"
    if written := scenario.autoscaler:
        real = written.for_pod(admitted)
        for step in scenario.steps:
            was, now = (_count_for(hpa, step, scenario.workload.replicas) for hpa in (written, real))
            if step.expect and was and now and step.expect.accepts(was) and not step.expect.accepts(now):
                return [
                    f"{changed}, so the load of step {step.name!r} calls for {now} here and not {was}: "
                    "write the load for these pods, or use a namespace that leaves them as they are"
                ]
    return [Caution(f"{changed}: the run goes by that, and `plan` does not")]


def _changes(written: PodTemplate, admitted: PodTemplate) -> Iterator[str]:
    known = {each.name: each for each in written.containers}
    for each in admitted.containers:
        if not (before := known.get(each.name)):
            yield f"adds container {each.name}, which requests {describe_levels(each.requests)}".replace(
                "no load", "nothing"
            )
            continue
        parts = []
        for what, old, new in (("requests", before.requests, each.requests), ("limits", before.limits, each.limits)):
            if differing := {resource: amount for resource, amount in new.items() if old.get(resource) != amount}:
                parts.append(f"{what} of {describe_levels(differing)}")
        if parts:
            yield f"gives container {each.name} {' and '.join(parts)}"


def _count_for(hpa: Hpa, step: Step, first_count: int) -> int | None:
    """None where it cannot be told, or where the load is chosen to fit."""
    pods = max(goal.low if step.expect and (goal := step.expect.final_replicas) else first_count, 1)
    counts = []
    for metric in hpa.spec.metrics:
        if (shape := step.shapes.get(metric.load)) and hpa.reads(metric, step.container):
            if isinstance(shape.end, ForReplicas) or step.from_queue or not hpa.target_per_pod(metric):
                return None
            total = shape.end * (pods if step.per_replica and not metric.external else 1) + hpa.baseline(metric) * pods
            counts.append(hpa.clamp(hpa.proposal(metric, total, pods)))
    return max(counts, default=None)
