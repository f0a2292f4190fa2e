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
    """Create `pod` in a dry run. Return the pod as it would be admitted, and the refusal if there is one."""
    namespace = pod["metadata"]["namespace"]
    if not await Permission("create", "", "pods").is_granted(api, namespace):
        return pod, []
    try:
        return await api.create(pod, dry_run=True), []
    except ApiError as error:
        if error.status == 404:
            return pod, [f"there is no namespace {namespace}: create it, or drop -n for a throwaway one"]
        fix = "change the workload's resources, or use another namespace"
        why = error.reason.rpartition("forbidden: ")[2]
        return pod, [f"namespace {namespace} refuses the pods ({why}): {fix}"]


async def check_neighbours(api: Api, pod: Object) -> list[str]:
    """Find Services and disruption budgets that would select our pods. Only a very wide selector can."""
    namespace = pod["metadata"]["namespace"]
    labels = pod["metadata"]["labels"]
    problems = []
    for kind, root in (("Service", "/api/v1"), ("PodDisruptionBudget", "/apis/policy/v1")):
        listing = await api.get_if_allowed(f"{root}/namespaces/{namespace}/{kind.lower()}s")
        for each in listing.get("items", ()):
            selector = each["spec"].get("selector")
            if kind == "Service":  # its selector is plain labels, and an empty one selects nothing
                selector = {"matchLabels": selector} if selector else None
            if selects(selector, labels):
                name = each["metadata"]["name"]
                problems.append(f"{kind} {name} would take our pods for its own: narrow its selector, or drop -n")
    return problems


def check_changes(scenario: Scenario, admitted: PodTemplate) -> list[str]:
    """Warn of what admission changes in the pods. Refuse the run if that alone would make a step fail."""
    changes = "; it ".join(_changes(scenario.pod, admitted))
    if not changes:
        return []
    changed = f"the cluster's admission {changes}"
    if written := scenario.autoscaler:
        real = written.for_pod(admitted)
        for step in scenario.steps:
            was = _count_for(written, step, scenario.workload.replicas)
            now = _count_for(real, step, scenario.workload.replicas)
            if step.expect and was and now and step.expect.accepts(was) and not step.expect.accepts(now):
                return [
                    f"{changed}, so the load of step {step.name!r} calls for {now} here and not {was}: "
                    "write the load for these pods, or use a namespace that leaves them as they are"
                ]
    return [Caution(f"{changed}: the run goes by that, and `plan` does not")]


def _changes(written: PodTemplate, admitted: PodTemplate) -> Iterator[str]:
    known = {each.name: each for each in written.containers}
    for each in admitted.containers:
        before = known.get(each.name)
        if not before:
            requests = describe_levels(each.requests).replace("no load", "nothing")
            yield f"adds container {each.name}, which requests {requests}"
            continue
        parts = []
        for what, old, new in (("requests", before.requests, each.requests), ("limits", before.limits, each.limits)):
            if differing := {resource: amount for resource, amount in new.items() if old.get(resource) != amount}:
                parts.append(f"{what} of {describe_levels(differing)}")
        if parts:
            yield f"gives container {each.name} {' and '.join(parts)}"


def _count_for(hpa: Hpa, step: Step, first_count: int) -> int | None:
    """Return the count that a step's load calls for. None if that is unknown, or the load is chosen to fit a count."""
    goal = step.expect.final_replicas if step.expect else None
    pods = max(goal.low if goal else first_count, 1)
    counts = []
    for metric in hpa.spec.metrics:
        shape = step.shapes.get(metric.load)
        if not shape or not hpa.reads(metric, step.container):
            continue
        if isinstance(shape.end, ForReplicas) or step.from_queue or not hpa.target_per_pod(metric):
            return None
        load = shape.end * pods if step.per_replica and not metric.external else shape.end
        total = load + hpa.baseline(metric) * pods
        counts.append(hpa.clamp(hpa.proposal(metric, total, pods)))
    return max(counts, default=None)
