"""Whether a namespace's quotas have room for the pods that a scenario expects."""

from ..._core.load import CPU, MEMORY
from ..._kube.api import Api
from ..._workload.quota import charges, room
from ..._workload.template import PodTemplate


async def check_quotas(api: Api, namespace: str, pod: PodTemplate, existing: int, needed: int) -> list[str]:
    """Name each quota that has no room for `needed` pods. The `existing` ones are already counted in what is used."""
    listing = await api.get_if_allowed(f"/api/v1/namespaces/{namespace}/resourcequotas")
    requests, limits = {}, {}
    for resource in (CPU, MEMORY):
        requests[resource] = pod.requests.get(resource) or sum(one.requests.get(resource, 0) for one in pod.containers)
        limits[resource] = pod.limits.get(resource) or sum(one.limits.get(resource, 0) for one in pod.containers)
    problems = []
    for quota in listing.get("items", ()):
        status = quota.get("status", {})
        found = room(status.get("hard", {}), status.get("used", {}), charges(requests, limits))
        is_scoped = quota["spec"].get("scopes") or quota["spec"].get("scopeSelector")
        if not found or is_scoped:
            continue
        more_pods, key = found
        if existing + more_pods < needed:
            problems.append(
                f"quota {quota['metadata']['name']} has room for {existing + more_pods} of these pods ({key}), "
                f"and the scenario needs {needed}: raise the quota, or expect fewer"
            )
    return problems
