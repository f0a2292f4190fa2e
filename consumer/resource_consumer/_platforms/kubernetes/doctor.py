"""Checks for what would make a run fail, or mislead, for reasons that have nothing to do with the autoscaler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import anyio
import httpx

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._core.load import MEMORY
from ..._core.settings import Settings
from ..._core.units import format_amount
from ..._errors import ConfigError
from ..._kube.api import API_SERVICES, Api, ApiError, Object
from ..._runtime.tasks import gather
from ..._scenario.steps import Step
from ..._wire import upstream
from ..._wire.channel import TOKEN_HEADER
from ..._wire.http import NetworkError, fetch
from ..._workload import pod_spec
from ..base import Replica
from .objects import is_ours
from .permissions import Permission

_METRICS_APIS = {
    "metrics.k8s.io": (("Resource", "ContainerResource"), "install metrics-server"),
    "custom.metrics.k8s.io": (("Pods", "Object"), "pass --install-metrics-api, or install an adapter"),
    "external.metrics.k8s.io": (("External",), "pass --install-metrics-api, or install an adapter"),
}


@dataclass(frozen=True, slots=True)
class Problem:
    what: str
    fix: str
    fatal: bool = True

    def __str__(self) -> str:
        return f"{self.what}: {self.fix}"


def raise_fatal(problems: Sequence[Problem]) -> None:
    if fatal := dict.fromkeys(str(problem) for problem in problems if problem.fatal):
        raise ConfigError("\n".join(fatal))


async def check_permissions(api: Api, namespace: str, permissions: Sequence[Permission]) -> list[Problem]:
    granted = await gather(*(permission.is_granted(api, namespace) for permission in permissions))
    missing = [str(permission) for permission, allowed in zip(permissions, granted, strict=True) if not allowed]
    if not missing:
        return []
    return [
        Problem(f"in namespace {namespace} you may not {', '.join(missing)}", "have a Role with these bound to you")
    ]


async def check_metrics_apis(api: Api, autoscaler: Hpa | None, provided: Sequence[str] = ()) -> list[Problem]:
    """`provided` are the API groups that the run will install itself."""

    async def check(group: str, fix: str) -> list[Problem]:
        try:
            found = await api.find(f"/apis/{group}")
            if found:
                await api.get(f"/apis/{found['preferredVersion']['groupVersion']}")
        except ApiError as error:
            return [Problem(f"the HPA needs {group}, which does not answer ({error})", "repair what serves it")]
        return [] if found else [Problem(f"the HPA needs {group}, which this cluster does not serve", fix)]

    types = {metric.type for metric in autoscaler.spec.metrics} if autoscaler else set()
    needed = [
        (group, fix) for group, (kinds, fix) in _METRICS_APIS.items() if types & {*kinds} and group not in provided
    ]
    return [problem for problems in await gather(*(check(*pair) for pair in needed)) for problem in problems]


async def check_api_services(api: Api, groups_to_install: Sequence[str]) -> list[Problem]:
    problems = []
    for service in (await api.get_if_allowed(API_SERVICES)).get("items", ()):
        name, conditions = service["metadata"]["name"], service.get("status", {}).get("conditions", ())
        if service["spec"].get("group") in groups_to_install and not is_ours(service):
            fix = "drop --install-metrics-api and feed that adapter, or use another cluster"
            problems.append(Problem(f"APIService {name} is someone else's, and is left alone", fix))
        for dead in (each for each in conditions if (each["type"], each["status"]) == ("Available", "False")):
            fix = "run `resource-consumer cleanup`" if is_ours(service) else "repair its server, or delete it"
            what = f"APIService {name} is dead ({dead.get('message')}), which stalls the deletion of every namespace"
            problems.append(Problem(what, fix, fatal=False))
    return problems


def check_requests(autoscaler: Hpa | None, spec: Object) -> Iterator[Problem]:
    for metric in autoscaler.spec.metrics if autoscaler else ():
        assert autoscaler
        if metric.container and not pod_spec.find_container(spec, metric.container):
            yield _no_such_container("the HPA", metric.container, spec)
        elif metric.source.target.type == "Utilization" and not autoscaler.request(metric):
            lacking = [
                each["name"] for each in pod_spec.containers(spec) if not pod_spec.requests_of(each).get(metric.load)
            ]
            yield Problem(
                f"the HPA's {metric.load} utilization is a share of requests, "
                f"and container {metric.container or ', '.join(lacking)} has none",
                f"set requests.{metric.load}",
            )


def check_steps(steps: Sequence[Step], spec: Object, most_replicas: int | None) -> Iterator[Problem]:
    """`most_replicas` is None when nothing says how far the workload may grow."""
    for step in steps:
        container = pod_spec.find_container(spec, step.container)
        if not container:
            yield _no_such_container(f"step {step.name!r}", step.container, spec)
            continue
        replicas = 1 if step.per_replica else most_replicas
        for resource, limit in pod_spec.limits_of(spec, container).items():
            allowed = "saturation" in step.allow or (resource == MEMORY and "oom" in step.allow)
            if resource not in step.shapes or replicas is None or allowed:
                continue
            if (level := step.shapes[resource].at(1)) > limit * replicas:
                each = "each replica is" if step.per_replica else f"at most {replicas} replicas are each"
                yield Problem(
                    f"step {step.name!r} asks for {format_amount(resource, level)} of {resource}, "
                    f"and {each} limited to {format_amount(resource, limit)}",
                    "raise the limit or the replicas, ask for less, or add `allow: [saturation]`",
                )


def _no_such_container(who: str, name: str, spec: Object) -> Problem:
    names = ", ".join(each["name"] for each in pod_spec.containers(spec))
    return Problem(f"{who} names container {name!r}, which the pods do not have", f"use one of {names}")


async def check_consumer(transport: httpx.AsyncBaseTransport, replica: Replica, settings: Settings) -> list[Problem]:
    headers = {TOKEN_HEADER: settings.token} if settings.token else {}
    try:
        with anyio.fail_after(20):
            reply = await fetch(transport, httpx.Request("GET", f"{replica.url}/v1/status", headers=headers))
        if reply.status == 200 and b'"uptime_seconds"' in reply.body:
            return []
        if (reply.status, reply.body) == upstream.LEASE_REJECTION:
            what = f"pod {replica.name} runs upstream's server, so its load cannot be verified"
            return [Problem(what, "use resource-consumer's own image", fatal=False)]
        answer = reply.excerpt[:200]
    except (NetworkError, TimeoutError) as error:
        answer = str(error) or "no reply"
    fix = "run resource-consumer's image in it; if it listens on another port, end the target with :PORT"
    return [Problem(f"pod {replica.name} does not answer as a consumer ({answer})", fix)]
