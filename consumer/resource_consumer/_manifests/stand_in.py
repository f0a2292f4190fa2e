"""A workload that autoscales as a manifest's does, on our own image."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from .._workload.schema import OUR_PROBE, Workload
from .._workload.template import DEFAULT_PORT, IDLE_COMMAND, MAIN_CONTAINER
from .scheduling import constraints
from .workload_schema import Container, Probe, WorkloadSpec

_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
# The HPA knows the time of readiness only to the second, and must not count the server's own start-up.
_LEAST_READY_AFTER = 2.0


class StandIn(Workload):
    """`container` takes the load by default. Of the others, only the `loaded` ones run a server."""

    name: str
    spec: WorkloadSpec
    loaded: frozenset[str] = frozenset()

    def _containers(self) -> list[Container]:
        pod = self.spec.template.spec
        lasting = [*pod.containers, *(each for each in pod.init_containers if each.restart_policy == "Always")]
        return sorted(lasting, key=lambda each: each.name != self.container)

    def _container(self, written: Container, number: int) -> dict[str, Any]:
        made, is_main = written.manifest(), not number
        port = DEFAULT_PORT + (number if written.name in self.loaded else 0)
        if is_main or written.name in self.loaded:
            more = self.server_arguments(least_ready_after=_LEAST_READY_AFTER) if is_main else []
            ports = [{"containerPort": port} | ({"name": MAIN_CONTAINER} if is_main else {})]
            made |= {"args": [f"--port={port}", *more], "ports": ports}
            made.setdefault("readinessProbe", OUR_PROBE)
        else:
            made["command"] = IDLE_COMMAND  # a server would not fit in many a sidecar's limits
        if is_main:
            made.pop("restartPolicy", None)
        elif written.restart_policy == "Always" and "command" in made:
            made.pop("startupProbe", None)  # it would wait for the main container, which would wait for it
            made.pop("livenessProbe", None)
        for kind in made.keys() & _PROBES:
            # A server that is not ready yet is alive all the same.
            check = {"tcpSocket": {"port": port}} if kind == "livenessProbe" else {}
            made[kind] = {
                "timeoutSeconds": 5,
                **made[kind],
                **(check or {"httpGet": {"path": "/healthz", "port": port}}),
            }
        return made

    def pod_spec(self, labels: Mapping[str, str] | None = None) -> dict[str, Any]:
        template, made = self.spec.template, [self._container(each, n) for n, each in enumerate(self._containers())]
        spec = {"containers": [each for each in made if each.get("restartPolicy") != "Always"]}
        if sidecars := [each for each in made if each.get("restartPolicy") == "Always"]:
            spec["initContainers"] = sidecars
        return spec | template.spec.manifest("resources") | constraints(template, labels or {})[0]

    def controller_spec(self) -> dict[str, Any]:
        spec, given = self.spec.manifest("min_ready_seconds"), self.spec.strategy or self.spec.update_strategy
        if self.kind == "StatefulSet":
            spec |= {"updateStrategy": given.manifest("type")} if given and given.type else {}
            return spec | self.spec.manifest("pod_management_policy")
        if not given or self.kind != "Deployment":
            return spec
        if given.type == "Recreate":
            return spec | {"strategy": {"type": "Recreate"}}
        rolling = given.rolling_update or given.canary or given.rolling_params
        bounds = {"maxSurge": "100%", "maxUnavailable": 0} if given.blue_green else rolling and rolling.manifest()
        return spec | ({"strategy": {"type": "RollingUpdate", "rollingUpdate": bounds}} if bounds else {})

    @property
    def ready_after(self) -> float:
        """A probe is tried on a grid from the container's start. Readiness is also tried when start-up is over."""
        earliest = latest = max(super().ready_after, _LEAST_READY_AFTER)
        for each in self._containers():
            time = started = _next_try(each.startup_probe, earliest) if each.startup_probe else 0.0
            if probe := each.readiness_probe:
                at_once = started and started >= (probe.initial_delay_seconds or 0)
                time = started if at_once else _next_try(probe, max(earliest, started))
                time += ((probe.success_threshold or 1) - 1) * (probe.period_seconds or 10)
            latest = max(latest, time)
        return latest

    def problems(self) -> Iterator[str]:
        for each in self._containers():
            if (probe := each.startup_probe) and self.startup:
                tries = ((probe.failure_threshold or 3) - 1) * (probe.period_seconds or 10)
                if (last := _next_try(probe, 0) + tries) < self.startup.ready_after:
                    yield (
                        f"the startupProbe of container {each.name} gives up after {last:.0f}s, so no pod lives until "
                        "workload.startup.ready_after: raise its failureThreshold"
                    )


def _next_try(probe: Probe, time: float) -> float:
    period = probe.period_seconds or 10
    return math.ceil(max(time, probe.initial_delay_seconds or 0) / period) * period
