"""From a history to a scenario that replays it, in memory or as files."""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import groupby
from random import Random
from typing import Any

from .._core.load import CPU, EXTERNAL, MEMORY, label
from .._core.units import format_duration
from .._scenario.reader import read_scenario
from .._scenario.scenario import Scenario
from .._scenario.throttling import NEAR_THE_LIMIT
from .._traces.packing import pack
from .._workload.proxies import PROXY_ANNOTATIONS
from .._workload.template import quantities
from .history import Container, History, Samples, Setup, Target, filled
from .measures import UNKNOWN_START, Measures

LONG_GAP = 300
_AVERAGED_AGAIN = 1.3  # noise is, over the model's own samples
_FEWER_DRAWS = 1.6  # the highest of 20 draws over that of 5: a window has a sample every 15 s, and a step every minute
_FIGURES = {"utilization": "averageUtilization", "average": "averageValue", "value": "value"}
_TYPES = {"utilization": "Utilization", "average": "AverageValue", "value": "Value"}
_MOST_GROWTH = 8  # of a pod, in a change that is likely to be tried


class Replay:
    """`loads` are totals, less what the model's pods use by themselves. Its time 0 is at `origin`."""

    def __init__(self, history: History, measures: Measures, seed: int = 0) -> None:
        self._history = history
        self._measures = measures
        self._seed = seed
        # A sample of a rate is about the middle of its window.
        self.origin = history.start - (history.window + history.step) / 2
        self.loads = {CPU: self._own_load(CPU, measures.idle_cpu)} if history.cpu else {}
        if history.memory:
            self.loads[MEMORY] = self._own_load(MEMORY, measures.idle_memory)
        self.loads |= {EXTERNAL + _external_name(name): [*filled(each)] for name, each in history.totals.items()}

    def scenario(self, setup: Setup, behavior: Mapping[str, Any] | None) -> Scenario:
        times = pack(index * self._history.step * 10**6 for index in range(len(self._history.desired)))
        traces = {}
        for key, values in self.loads.items():
            parts = 1 if key in (CPU, MEMORY) else 1000
            packed = {"name": "the history", "seconds": self._history.seconds, "microseconds": times}
            packed |= {"amounts": pack(round(each * parts) for each in values), "is_usage": key == CPU}
            traces[key] = {"trace": packed | {"joined": False, "remarks": [], "warnings": []}}
        return read_scenario(self.written(setup, behavior, traces))

    def csv(self, key: str) -> str:
        def row(index: int, value: float) -> str:
            time = datetime.fromtimestamp(round(self.origin) + index * self._history.step, UTC)
            return f"{time:%Y-%m-%dT%H:%M:%SZ},{round(value, 0 if key in (CPU, MEMORY) else 3):.15g}\n"

        heading = {CPU: "cpu millicores", MEMORY: "memory bytes"}.get(key, "value")
        return f"time,{heading}\n" + "".join(row(*each) for each in enumerate(self.loads[key]))

    def written(self, setup: Setup, behavior: Mapping[str, Any] | None, traces: Mapping[str, Any]) -> dict[str, Any]:
        """Give the scenario as a user would write it. `traces` has each load's form."""
        history = self._history
        measures = self._measures
        step: dict[str, Any] = {"name": "the recorded load"}
        for key, trace in traces.items():
            loads = step if key in (CPU, MEMORY) else step.setdefault("external", {})
            loads[label(key)] = trace
        written = {"name": f"{history.namespace}/{history.name}", "workload": self._workload(setup)}
        if measures.node_wait:
            written["model"] = {"pod_start": format_duration(round(measures.node_wait + self._ready_after))}
        return written | {"manifests": [*self._manifests(setup, behavior)], "steps": [step]}

    @property
    def _ready_after(self) -> int:
        measured = self._measures.ready_after
        return max(round(UNKNOWN_START if measured is None else measured), 1)

    def _own_load(self, resource: str, idle: int) -> list[float]:
        history = self._history
        totals = _cpu_without_long_gaps(history) if resource == CPU else history.total(resource)
        usage = zip(filled(totals), filled(history.ready), strict=True)
        load = [total - idle * ready for total, ready in usage]
        if resource == CPU:
            for index, amount in self._startup_usage():
                load[index] -= amount
            _level_rollouts(history, load)
        if resource == CPU and self._measures.noise:
            draw = Random(self._seed).gauss
            noise = self._measures.noise * _AVERAGED_AGAIN * (_FEWER_DRAWS if history.step >= 60 else 1)
            load = [each * draw(1, noise) for each in load]
        return [max(each, 0) for each in load]

    def _startup_usage(self) -> Iterator[tuple[int, float]]:
        """Give what each pod's start adds to the samples whose windows it falls in."""
        history = self._history
        measures = self._measures
        if not measures.startup_cpu:
            return
        window = history.window or history.step
        for pod in history.pods:
            began = (pod.scheduled or pod.created) - history.start
            ended = began + measures.startup_seconds
            last = min(math.floor((ended + window) / history.step), len(history.desired) - 1)
            for index in range(max(math.ceil(began / history.step), 0), last + 1):
                time = index * history.step
                yield index, measures.startup_cpu * max(min(time, ended) - max(time - window, began), 0) / window

    def _workload(self, setup: Setup) -> dict[str, Any]:
        """Give the scenario's `workload`. What is measured goes there, so that it also holds for the user's chart."""
        history = self._history
        measures = self._measures
        main = history.main
        first = next(round(each) for each in history.desired if each)
        startup = {"ready_after": format_duration(self._ready_after)}
        if measures.startup_cpu:
            startup |= {CPU: f"{measures.startup_cpu}m", "for": format_duration(measures.startup_seconds)}
        workload = {"container": main, "replicas": min(max(first, setup.min_replicas), setup.max_replicas)}
        workload["startup"] = startup
        baseline = {CPU: measures.idle_cpu} if measures.idle_cpu else {}
        if history.memory:
            baseline[MEMORY] = measures.idle_memory
        if baseline:
            workload["baseline"] = quantities(baseline)
        if capacity := self._capacity(setup):
            workload["capacity"] = {CPU: capacity}
        # A chart may have neither the disruption budget, nor what a mesh injects.
        if history.least_to_drain > 1:
            workload["min_available"] = history.least_to_drain - 1
        others = sorted(setup.containers.keys() - {main}, key=lambda name: (name not in PROXY_ANNOTATIONS, name))
        if others:
            workload["sidecar"] = {"container": others[0], **_resources(setup.containers[others[0]])}
        return workload

    def _capacity(self, setup: Setup) -> str:
        """Give the load that fills a pod, with the sidecars' usage in it, or "" for a pod with no sidecar.

        A pod is full when the main container's part reaches its request, or a sidecar's nears its limit.
        """
        history = self._history
        means = {name: sum(filter(None, each)) for name, each in history.cpu.items() if name in setup.containers}
        whole = sum(filter(None, history.total(CPU)))
        if len(means) < 2 or not means.get(history.main):
            return ""
        main_mean = means.pop(history.main)
        limits = {name: NEAR_THE_LIMIT * each.limits.get(CPU, math.inf) for name, each in setup.containers.items()}
        sidecars_full = min((limits[name] * whole / mean for name, mean in means.items() if mean), default=math.inf)
        request = setup.containers[history.main].requests.get(CPU, math.inf)
        reserved = sum(each.requests.get(CPU, 0) for each in setup.containers.values())
        full = min(reserved, request * whole / main_mean, sidecars_full)
        # A share of the request holds for other sizes too, unless a sidecar's limit would soon be in their way.
        if 0 < request < math.inf and sidecars_full >= _MOST_GROWTH * full:
            return f"{full / request:.1%}"
        amount = round(full) - self._measures.idle_cpu
        return f"{amount}m" if amount > 0 else ""

    def _manifests(self, setup: Setup, behavior: Mapping[str, Any] | None) -> Iterator[dict[str, Any]]:
        history = self._history
        kind = "StatefulSet" if history.kind == "StatefulSet" else "Deployment"
        metadata = {"name": history.name}
        selector = {"matchLabels": {"app": "replayed"}}
        containers = [{"name": name, "resources": _resources(each)} for name, each in setup.containers.items()]
        template = {"metadata": {"labels": {"app": "replayed"}}, "spec": {"containers": containers}}
        yield {
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": metadata,
            "spec": {"selector": selector, "template": template},
        }
        spec: dict[str, Any] = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": history.name}}
        spec |= {"minReplicas": setup.min_replicas, "maxReplicas": setup.max_replicas}
        spec |= {"metrics": [*map(_metric, setup.targets)]} | ({"behavior": behavior} if behavior is not None else {})
        yield {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": history.hpa},
            "spec": spec,
        }


def _level_rollouts(history: History, load: list[float]) -> None:
    """Cut off the spike that a quick rollout shows, unless the count moved with it.

    A rate carries a pod on past its end, so that old and new pods count together.
    """
    reach = math.ceil(history.window / history.step)
    for first in {math.ceil((pod.created - history.start) / history.step) for pod in history.pods}:
        after = first + reach
        if first > 0 and after < len(load) and len({*history.desired[first - 1 : after + 1]}) == 1:
            most = max(load[first - 1], load[after])
            load[first:after] = [min(each, most) for each in load[first:after]]


def _cpu_without_long_gaps(history: History) -> Samples:
    """Fill long gaps with the load that the recorded count is for, since a gap may hide a peak."""
    totals = [*history.total(CPU)]
    aims = [history.aim(each) for each in history.setup.targets if each.name == CPU]
    for is_gap, run in groupby(range(len(totals)), key=lambda index: totals[index] is None):
        indexes = [*run]
        if aims and is_gap and len(indexes) * history.step >= LONG_GAP:
            for index in indexes:
                count = history.desired[index]
                totals[index] = None if count is None else count * min(aims)
    return totals


def _resources(container: Container) -> dict[str, Any]:
    return {part: quantities(amounts) for part, amounts in container if amounts}


def _external_name(name: str) -> str:
    return re.sub(r"[^-a-zA-Z0-9_.:|]|^[-.:|]", "_", name)[:253]


def _metric(target: Target) -> dict[str, Any]:
    """Write a target as an HPA's metric. A pods metric is written as an external one: as totals, both scale alike."""
    amount: object = f"{round(target.amount * 1000)}m"
    if target.type == "utilization" or not target.amount % 1:
        amount = round(target.amount)
    written = {"type": _TYPES[target.type], _FIGURES[target.type]: amount}
    if not target.is_resource:
        return {"type": "External", "external": {"metric": {"name": _external_name(target.name)}, "target": written}}
    source = {"name": target.name, "target": written}
    if target.container:
        return {"type": "ContainerResource", "containerResource": source | {"container": target.container}}
    return {"type": "Resource", "resource": source}
