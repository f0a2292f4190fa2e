"""Checks for what would make a run fail, or mislead, for reasons that have nothing to do with the autoscaler."""

import re
from collections.abc import Sequence
from contextlib import suppress

import anyio
import httpx

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._core.answers import Replica
from ..._core.settings import TOKEN_VARIABLE, Settings
from ..._core.units import format_duration, parse_duration
from ..._errors import ConfigError
from ..._kube.api import API_SERVICES, Api, ApiError
from ..._kube.pod_route import PROXY_PATIENCE, PodRoute
from ..._runtime.tasks import gather
from ..._wire import upstream
from ..._wire.channel import get_status
from ..._wire.http import fetch
from ..._wire.replies import NetworkError
from .objects import is_ours
from .permissions import TO_FORWARD, Permission
from .problems import Caution

DIRECTLY = "load goes straight to the pods' addresses"
BY_PROXY = "load goes through the API server's pod proxy"
BY_PORT_FORWARD = "the API server's pod proxy does not get through to the pods, so load goes through its port-forward"
EITHER_WAY = f"there is no pod to try yet: {BY_PROXY} or, if that is blocked, through its port-forward"
_BLOCKED = r"timeout|timed out|^no reply|no route|unreachable|reset by peer|EOF$|No agent available|disconnected"
_METRICS_APIS = {
    "metrics.k8s.io": (("Resource", "ContainerResource"), "install metrics-server"),
    "custom.metrics.k8s.io": (("Pods", "Object"), "pass --install-metrics-api, or install an adapter"),
    "external.metrics.k8s.io": (("External",), "pass --install-metrics-api, or install an adapter"),
}


async def check_permissions(api: Api, namespace: str, permissions: Sequence[Permission]) -> list[str]:
    granted = await gather(*(permission.is_granted(api, namespace) for permission in permissions))
    missing = [str(permission) for permission, allowed in zip(permissions, granted, strict=True) if not allowed]
    if not missing:
        return []
    return [f"in namespace {namespace} you may not {', '.join(missing)}: have a Role with these bound to you"]


async def check_metrics_apis(api: Api, autoscaler: Hpa | None, provided: Sequence[str] = ()) -> list[str]:
    """Check that the APIs which the HPA reads answer. `provided` are the groups that the run will install itself."""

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
    results = await gather(*(check(group, fix) for group, fix in needed))
    return [problem for problems in results for problem in problems]


async def check_api_services(api: Api, groups_to_install: Sequence[str]) -> list[str]:
    problems = []
    listing = await api.get_if_allowed(API_SERVICES)
    for service in listing.get("items", ()):
        name = service["metadata"]["name"]
        conditions = service.get("status", {}).get("conditions", ())
        if service["spec"].get("group") in groups_to_install and not is_ours(service):
            fix = "drop --install-metrics-api and feed that adapter, or use another cluster"
            problems.append(f"APIService {name} is someone else's, and is left alone: {fix}")
        for dead in (each for each in conditions if (each["type"], each["status"]) == ("Available", "False")):
            fix = "run `resource-consumer cleanup`" if is_ours(service) else "repair its server, or delete it"
            what = f"APIService {name} is dead ({dead.get('message')}), which stalls the deletion of every namespace"
            problems.append(Caution(f"{what}: {fix}"))
    return problems


async def check_sampling(api: Api, namespace: str, resolution: float) -> list[str]:
    """Warn if the cluster samples its pods much less often than the `resolution` that `plan` goes by."""
    with suppress(ApiError, ConfigError):  # a dead API is reported by itself
        listing = await api.get(f"/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods", limit="20")
        pods = listing.get("items")
        if not pods:
            return []
        window = min(parse_duration(pod.get("window", 0)) for pod in pods)
        if window > 3 * resolution:
            every = format_duration(round(window))
            fix = f"allow for that in `within`, and set model.metrics_resolution to {every} for `plan`"
            return [Caution(f"this cluster samples its pods only every {every}, as minikube does: {fix}")]
    return []


async def find_way_to_closed_port(api: Api, namespace: str, url: str) -> str:
    """Say which way a server that is yet to be injected will be reached. A refused connection has got through."""
    with anyio.move_on_after(PROXY_PATIENCE), suppress(NetworkError):
        reply = await fetch(api, httpx.Request("GET", f"{url}/healthz"))
        if reply.status != 403 and not re.search(_BLOCKED, reply.excerpt):
            return BY_PROXY
    if lacking := await check_permissions(api, namespace, TO_FORWARD):
        raise ConfigError(f"the API server's pod proxy does not get through to the pods, and {lacking[0]}")
    return BY_PORT_FORWARD


async def check_consumer(transport: httpx.AsyncBaseTransport, replica: Replica, settings: Settings) -> list[str]:
    try:
        with anyio.fail_after(20):
            reply = await fetch(transport, get_status(replica.url, settings))
        if reply.status == 200 and b'"uptime_seconds"' in reply.body:
            return []
        if (reply.status, reply.body) == upstream.LEASE_REJECTION:
            what = f"pod {replica.name} runs upstream's server, so its load cannot be verified"
            return [Caution(f"{what}: use resource-consumer's own image")]
        if reply.status == 401 and b"token" in reply.body:
            return [f"the consumer in pod {replica.name} refuses our token: put its own in {TOKEN_VARIABLE}"]
        answer = reply.excerpt[:300]
    except (NetworkError, TimeoutError) as error:
        answer = str(error) or "no reply"
    if re.search(_BLOCKED, answer):
        who, fix = "the driver's pod", "let the Job's pod through"
        if isinstance(transport, PodRoute):
            who, fix = "the API server", "allow a port-forward, or run inside the cluster with the Job of `manifests`"
            answer = "; ".join(filter(None, dict.fromkeys([answer, transport.forward_problem])))
        return [
            f"{who} cannot reach pod {replica.name} ({answer}). A firewall, a NetworkPolicy or a mesh's strict mTLS "
            f"is in the way: {fix}"
        ]
    fix = "add --inject to load your own application; if a consumer listens on another port, end the target with :PORT"
    return [f"pod {replica.name} does not answer as a consumer ({answer}): {fix}"]
