"""The workload that a run starts for itself, or that the model plays: an admitted pod, on our own image."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .._core.load import CPU, MEMORY
from .._workload import template
from .._workload.proxies import LINKERD
from .._workload.replacement import Strategy
from .._workload.schema import Amounts, Capacity, QueueSpec, Startup
from .._workload.template import DEFAULT_GRACE, DEFAULT_PORT, IDLE_COMMAND, MAIN_CONTAINER, PodTemplate
from .quotas import Room
from .scheduling import constraints
from .workload_schema import Container, PodSpec, Probe, Resources, Template, WorkloadSpec

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
# The HPA ignores CPU samples that began before the pod was ready, but knows that time only to the second.
# Three successes put a second between the start-up's CPU and readiness. So does the least time, under other probes.
_OUR_PROBE = {"periodSeconds": 1, "timeoutSeconds": 5, "successThreshold": 3}
_LEAST_READY_AFTER = 2.0


def plain_spec(container: str = MAIN_CONTAINER) -> WorkloadSpec:
    """Give the workload that there is without manifests."""
    pod = PodSpec(containers=[Container(name=container)])
    return WorkloadSpec(template=Template(spec=pod), pod_management_policy="Parallel")


@dataclass(frozen=True)
class StandIn:
    """`container` takes the load by default. Of the others, only the `loaded` ones run a server."""

    spec: WorkloadSpec = field(default_factory=plain_spec)
    container: str = MAIN_CONTAINER
    loaded: frozenset[str] = frozenset()
    name: str = ""  # of the manifests' workload, if there is one
    kind: str = "Deployment"
    replicas: int = 1
    startup: Startup | None = None
    baseline: Amounts | None = None
    capacity: Capacity | None = None
    queue: QueueSpec | None = None
    room: Room | None = None  # under a quota
    size_bounded_by: str = ""  # a LimitRange or a quota
    least_to_drain: int = 0  # under a PodDisruptionBudget
    is_count_a_guess: bool = False  # as a DaemonSet's is

    @cached_property
    def pod(self) -> PodTemplate:
        containers = []
        for number, written in enumerate(self._containers()):
            made = template.Container(written.name, *_cpu_and_memory(written.resources))
            if not number:
                made = replace(made, has_our_port=True, baseline=_used(self.baseline), startup=_used(self.startup))
                made = replace(made, startup_seconds=self.startup.duration if self.startup else 0.0)
            elif written.name in self.loaded:
                made = replace(made, port=DEFAULT_PORT + number, is_init=written.is_sidecar)
            else:
                made = replace(made, is_idle=True, is_init=written.is_sidecar)
            containers.append(made)
        pod = self.spec.template.spec
        grace = DEFAULT_GRACE if pod.termination_grace_period_seconds is None else pod.termination_grace_period_seconds
        return PodTemplate(tuple(containers), *_cpu_and_memory(pod.resources), grace)

    def reserved_for(self, pod: PodTemplate) -> dict[str, int]:
        """Return what `pod` reserves of its node. An init container that requests more than the rest sets that."""
        spec = self.spec.template.spec
        totals = spec.container_totals("requests")
        at_start = {key: totals[key] for key in (CPU, MEMORY) if totals.get(key, 0) > self.pod.reserved.get(key, 0)}
        return pod.reserved | {key: max(amount, pod.reserved.get(key, 0)) for key, amount in at_start.items()}

    @property
    def strategy(self) -> Strategy:
        strategy = Strategy.of(self.kind, self.controller_spec())
        return replace(strategy, most_pods=self.room.pods) if self.room else strategy

    @property
    def rolls_out_in_stages(self) -> bool:
        """Say whether new pods run beside the old ones with their own share of the load, as in a canary."""
        given = self.spec.strategy
        canary = given and given.canary
        return bool(given and given.blue_green) or bool(canary and (canary.steps or canary.traffic_routing))

    @property
    def ready_after(self) -> float:
        """The least time from a pod's start until it is ready.

        A probe is tried on a grid from the container's start. Readiness is also tried when start-up is over.
        """
        earliest = latest = self._server_ready_after
        for each in self._containers():
            started = _next_try(each.startup_probe, earliest) if each.startup_probe else 0.0
            time = started
            if probe := each.readiness_probe:
                at_once = started and started >= (probe.initial_delay_seconds or 0)
                time = started if at_once else _next_try(probe, max(earliest, started))
                time += ((probe.success_threshold or 1) - 1) * (probe.period_seconds or 10)
            latest = max(latest, time)
        return latest

    def check_probes(self) -> Iterator[str]:
        for each in self._containers():
            probe = each.startup_probe
            if probe and self.startup:
                last = _next_try(probe, 0) + ((probe.failure_threshold or 3) - 1) * (probe.period_seconds or 10)
                if last < self.startup.ready_after:
                    yield (
                        f"the startupProbe of container {each.name} gives up after {last:.0f}s, so no pod lives until "
                        "workload.startup.ready_after: raise its failureThreshold"
                    )

    def server_arguments(self, *, starting: bool = True) -> list[str]:
        """Give the server's flags, for the container that takes load by default."""
        main = self.pod.default
        flags: dict[str, float] = {f"baseline-{resource}": amount for resource, amount in main.baseline.items()}
        if starting:
            flags |= {f"startup-{resource}": amount for resource, amount in main.startup.items()}
            flags |= {"startup-seconds": main.startup_seconds, "ready-after": self._server_ready_after}
        texts = {flag: f"{value:.3f}".removesuffix(".000") for flag, value in flags.items() if value}
        return [f"--{flag}={text}" for flag, text in texts.items()]

    def pod_spec(self, labels: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Give the pod's spec as Kubernetes spells it, less the image. `labels` are those that the pods will have."""
        spec: dict[str, Any] = {"containers": []}
        for written, container in zip(self._containers(), self.pod.containers, strict=True):
            made = self._container_spec(written, container)
            spec.setdefault("initContainers" if container.is_init else "containers", []).append(made)
            if container.name == LINKERD:
                # Without this, Linkerd's CNI plugin would send the pod's traffic to a proxy that only sleeps.
                marker = {**written.manifest("resources"), "name": "linkerd-init", "command": ["sleep", "0"]}
                spec.setdefault("initContainers", []).insert(0, marker)
        scheduling, _ = constraints(self.spec.template, labels or {})
        return spec | self.spec.template.spec.manifest("resources") | scheduling

    def controller_spec(self) -> dict[str, Any]:
        """Give the workload's spec, less its count, selector and pod template."""
        spec = self.spec.manifest("min_ready_seconds")
        given = self.spec.strategy or self.spec.update_strategy
        if self.kind == "StatefulSet":
            if given and given.type:
                spec["updateStrategy"] = given.manifest("type")
            return spec | self.spec.manifest("pod_management_policy")
        if not given or self.kind != "Deployment":
            return spec
        if given.type == "Recreate":
            return spec | {"strategy": {"type": "Recreate"}}
        rolling = given.rolling_update or given.canary or given.rolling_params
        bounds = rolling and rolling.manifest("max_surge", "max_unavailable")
        if bounds:
            spec["strategy"] = {"type": "RollingUpdate", "rollingUpdate": bounds}
        return spec

    @property
    def _server_ready_after(self) -> float:
        return max(self.startup.ready_after if self.startup else 0.0, _LEAST_READY_AFTER if self.name else 0.0)

    def _containers(self) -> list[Container]:
        return sorted(self.spec.template.spec.lasting, key=lambda each: each.name != self.container)

    def _container_spec(self, written: Container, container: template.Container) -> dict[str, Any]:
        made = written.manifest()
        port = container.port
        if container.is_idle:
            made["command"] = IDLE_COMMAND  # a server would not fit in many a sidecar's limits
        else:
            made |= {"args": [f"--port={port}"], "ports": [{"containerPort": port}]}
            made.setdefault("readinessProbe", _OUR_PROBE)
        if container is self.pod.default:
            made["args"] += self.server_arguments()
            made["ports"][0]["name"] = MAIN_CONTAINER
            made.pop("restartPolicy", None)
        elif container.is_init and container.is_idle:
            made.pop("startupProbe", None)  # it would wait for the main container, which would wait for it
            made.pop("livenessProbe", None)
        for kind in made.keys() & _PROBES:
            # A server that is not ready yet is alive all the same.
            if kind == "livenessProbe":
                handler: dict[str, Any] = {"tcpSocket": {"port": port}}
            else:
                handler = {"httpGet": {"path": "/healthz", "port": port}}
            made[kind] = {"timeoutSeconds": 5, **made[kind], **handler}
        return made


def _cpu_and_memory(resources: Resources) -> tuple[dict[str, int], dict[str, int]]:
    """Give the requests and the limits. To the kubelet, a limit of zero is none."""
    requests = {key: resources.requests[key] for key in (CPU, MEMORY) if key in resources.requests}
    return requests, {key: resources.limits[key] for key in (CPU, MEMORY) if resources.limits.get(key)}


def _used(amounts: Amounts | None) -> dict[str, int]:
    return {resource: amount for resource, amount in amounts.given.items() if amount} if amounts else {}


def _next_try(probe: Probe, time: float) -> float:
    period = probe.period_seconds or 10
    return math.ceil(max(time, probe.initial_delay_seconds or 0) / period) * period
