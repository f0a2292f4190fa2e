"""Whether a namespace's quotas have room for the pods that a scenario expects."""

from collections.abc import Iterator, Sequence

from ..._core.load import CPU, MEMORY
from ..._core.units import parse_quantity
from ..._kube.api import Api, Object
from ..._scenario.steps import Step
from ..._workload.replacement import Strategy
from ..._workload.template import PodTemplate


def most_ready_pods(steps: Sequence[Step], first_count: int, strategy: Strategy) -> int:
    count = most = first_count
    for step in steps:
        if step.rollout and strategy.must_surge(count):
            most = max(most, count + 1)
        if step.expect and step.expect.ready and (goal := step.expect.final_replicas):
            count, most = goal.low, max(most, goal.low)
    return most


async def check_quotas(api: Api, namespace: str, pod: PodTemplate, existing: int, needed: int) -> list[str]:
    """`existing` pods of the workload are already counted in what is used."""
    quotas = (await api.get_if_allowed(f"/api/v1/namespaces/{namespace}/resourcequotas")).get("items", ())
    return [
        f"quota {quota['metadata']['name']} has room for {existing + room} of these pods ({key}), "
        f"and the scenario needs {needed}: raise the quota, or expect fewer"
        for quota in quotas
        if not (quota["spec"].get("scopes") or quota["spec"].get("scopeSelector"))
        for room, key in sorted(_room(quota.get("status", {}), pod))[:1]
        if existing + room < needed
    ]


def _room(status: Object, pod: PodTemplate) -> Iterator[tuple[int, str]]:
    each = {"pods": 1000, "count/pods": 1000}  # in thousandths
    for resource, factor in ((CPU, 1), (MEMORY, 1000)):
        request = pod.requests.get(resource) or sum(one.requests.get(resource, 0) for one in pod.containers)
        limit = pod.limits.get(resource) or sum(one.limits.get(resource, 0) for one in pod.containers)
        each |= {resource: request * factor, f"requests.{resource}": request * factor}
        each[f"limits.{resource}"] = limit * factor
    for key, hard in status.get("hard", {}).items():
        if each.get(key):
            left = parse_quantity(hard) - parse_quantity(status.get("used", {}).get(key, 0))
            yield max(0, int(left * 1000 // each[key])), key
