"""Checks for what would make a run fail, or mislead, for reasons that have nothing to do with the autoscaler."""

from collections.abc import Sequence

import anyio
import httpx

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._core.answers import Replica
from ..._core.settings import Settings
from ..._kube.api import API_SERVICES, Api, ApiError
from ..._runtime.tasks import gather
from ..._wire import upstream
from ..._wire.channel import get_status
from ..._wire.http import NetworkError, fetch
from .objects import is_ours
from .permissions import Permission

_METRICS_APIS = {
    "metrics.k8s.io": (("Resource", "ContainerResource"), "install metrics-server"),
    "custom.metrics.k8s.io": (("Pods", "Object"), "pass --install-metrics-api, or install an adapter"),
    "external.metrics.k8s.io": (("External",), "pass --install-metrics-api, or install an adapter"),
}


class Caution(str):
    """A problem that is only a warning."""


async def check_permissions(api: Api, namespace: str, permissions: Sequence[Permission]) -> list[str]:
    granted = await gather(*(permission.is_granted(api, namespace) for permission in permissions))
    missing = [str(permission) for permission, allowed in zip(permissions, granted, strict=True) if not allowed]
    return [f"in namespace {namespace} you may not {', '.join(missing)}: have a Role with these bound to you"] * bool(
        missing
    )


async def check_metrics_apis(api: Api, autoscaler: Hpa | None, provided: Sequence[str] = ()) -> list[str]:
    """`provided` are the API groups that the run will install itself."""

    async def check(group: str, fix: str) -> list[str]:
        try:
            found = await api.find(f"/apis/{group}")
            if found:
                await api.get(f"/apis/{found['preferredVersion']['groupVersion']}")
        except ApiError as error:
            return [f"the HPA needs {group}, which does not answer ({error}): repair what serves it"]
        return [] if found else [f"the HPA needs {group}, which this cluster does not serve: {fix}"]

    types = {metric.type for metric in autoscaler.spec.metrics} if autoscaler else set()
    needed = [
        (group, fix) for group, (kinds, fix) in _METRICS_APIS.items() if types & {*kinds} and group not in provided
    ]
    return [problem for problems in await gather(*(check(*pair) for pair in needed)) for problem in problems]


async def check_api_services(api: Api, groups_to_install: Sequence[str]) -> list[str]:
    problems = []
    for service in (await api.get_if_allowed(API_SERVICES)).get("items", ()):
        name, conditions = service["metadata"]["name"], service.get("status", {}).get("conditions", ())
        if service["spec"].get("group") in groups_to_install and not is_ours(service):
            fix = "drop --install-metrics-api and feed that adapter, or use another cluster"
            problems.append(f"APIService {name} is someone else's, and is left alone: {fix}")
        for dead in (each for each in conditions if (each["type"], each["status"]) == ("Available", "False")):
            fix = "run `resource-consumer cleanup`" if is_ours(service) else "repair its server, or delete it"
            what = f"APIService {name} is dead ({dead.get('message')}), which stalls the deletion of every namespace"
            problems.append(Caution(f"{what}: {fix}"))
    return problems


async def check_consumer(transport: httpx.AsyncBaseTransport, replica: Replica, settings: Settings) -> list[str]:
    try:
        with anyio.fail_after(20):
            reply = await fetch(transport, get_status(replica.url, settings))
        if reply.status == 200 and b'"uptime_seconds"' in reply.body:
            return []
        if (reply.status, reply.body) == upstream.LEASE_REJECTION:
            what = f"pod {replica.name} runs upstream's server, so its load cannot be verified"
            return [Caution(f"{what}: use resource-consumer's own image")]
        answer = reply.excerpt[:200]
    except (NetworkError, TimeoutError) as error:
        answer = str(error) or "no reply"
    fix = "run resource-consumer's image in it; if it listens on another port, end the target with :PORT"
    return [f"pod {replica.name} does not answer as a consumer ({answer}): {fix}"]
