"""The count that one metric calls for, before stabilization, rate limits, minReplicas and maxReplicas.

The controller truncates in integers and then divides in doubles. The order of operations here is the same, because at
a rounding edge the last bit decides: a ratio of 0.28 on 25 pods gives 8, not 7.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from ..._core.load import CPU, Load
from ..._core.units import parse_quantity
from ..._workload.template import PodTemplate
from .pods import Census, SampleKey, to_milli
from .spec import HpaSpec, Metric

DEFAULT_TOLERANCE = 0.1


@dataclass(frozen=True)
class Hpa:
    """An HPA with what it needs to know of its pods.

    `requests` is keyed by container and resource, in a load's units. The container None stands for the whole pod.
    """

    spec: HpaSpec
    requests: Mapping[SampleKey, int] = field(default_factory=dict)
    pod: PodTemplate | None = None
    version: tuple[int, int] | None = None  # of Kubernetes; None is the newest

    def for_pod(self, pod: PodTemplate | None, version: tuple[int, int] | None = None) -> Self:
        requests = pod.requests_seen_by_hpa() if pod else {}
        return replace(self, requests=requests, pod=pod, version=version or self.version)

    def loads_of(self, metric: Metric) -> list[str]:
        """Name the resources of a `Load` that move this metric."""
        return [metric.load]

    @property
    def loads(self) -> set[str]:
        return {load for metric in self.spec.metrics for load in self.loads_of(metric)}

    def by_source(self) -> Self:
        """Give it with a metric for each load that it reads, where one metric combines several."""
        return self

    def under(self, load: Load, *, falls_back: bool) -> Self:
        """Give it as it works while that load lasts. `falls_back` is the last that KEDA said."""
        return self

    def reported(self, metric: Metric, load: Load, pods: int, *, near: float | None = None) -> float | None:
        """Give what its API makes of a load on that many ready pods. None is absent, or cannot be read.

        Where the load leaves several values possible, it is the one that is nearest to `near`.
        """
        return None if metric.load in load.failing else load.levels.get(metric.load)

    def is_mean(self, metric: Metric) -> bool:
        """Say whether its API divides a load by the ready pods."""
        return False

    @property
    def idle_count(self) -> int | None:
        """Below minReplicas, where something besides the HPA goes there."""
        return None

    def activation(self, metric: Metric) -> float | None:
        """The value that this metric must exceed to keep the workload from being idle."""
        return None

    def looks_at(self, metric: Metric, count: int) -> bool:
        return bool(count or (metric.external and not self.spec.min_replicas))

    def count_for(self, proposal: int, totals: Mapping[str, float | None], count: int, *, active: bool) -> int:
        """Where it comes to rest. `totals` are by `Metric.load`, and `active` is the last that KEDA said."""
        return self.clamp(proposal)

    def reads(self, metric: Metric, container: str) -> bool:
        """Whether load on the container that a step calls so shows in this metric."""
        found = self.pod and self.pod.find(container)
        return not metric.container or not found or found.name == metric.container

    def baseline(self, metric: Metric) -> int:
        """What each pod is meant to put on this metric besides its share. A sidecar's usage is other load."""
        containers = self.pod.containers if self.pod else ()
        name = metric.container or (self.pod and self.pod.default.name)
        return sum(each.baseline.get(metric.load, 0) for each in containers if each.name == name)

    @property
    def predates_own_tolerance(self) -> bool:
        return bool(self.version and self.version < (1, 33))

    def reads_several_containers(self, metric: Metric) -> bool:
        return metric.type == "Resource" and bool(self.pod and len(self.pod.containers) > 1)

    def tolerances(self) -> tuple[float, float]:
        """Down and up."""
        behavior = self.spec.behavior
        down, up = (
            DEFAULT_TOLERANCE if not rules or rules.tolerance is None else _as_double(rules.tolerance)
            for rules in ((behavior.scale_down, behavior.scale_up) if behavior else (None, None))
        )
        return down, up

    @cached_property
    def _tolerated(self) -> tuple[float, float]:
        down, up = self.tolerances()
        # These took the ratio's distance from 1, and as doubles 1.1 - 1 is a little more than 0.1.
        return 1.0 - down, math.nextafter(1.0 + up, 0) if self.predates_own_tolerance else 1.0 + up

    def within_tolerance(self, ratio: float) -> bool:
        low, high = self._tolerated
        return low <= ratio <= high

    def request(self, metric: Metric) -> int | None:
        return self.requests.get((metric.container, metric.load))

    def target_per_pod(self, metric: Metric) -> float:
        """In the load's unit."""
        target = metric.source.target
        if target.type == "Utilization":
            return (self.request(metric) or 0) * float(target.amount) / 100
        return float(target.amount) * (1000 if metric.load == CPU else 1)

    def proposal(self, metric: Metric, total: float, pods: int) -> int:
        """For `total` spread over `pods`, all of them ready and measured."""
        usage = to_milli(metric.load, total)
        if metric.is_single_value or not pods:
            return self.proposal_from_value(metric, usage, pods, pods, pods)
        return self.proposal_from_pods(metric, Census(usage, pods), pods)

    def proposal_from_value(self, metric: Metric, value: int, current: int, existing: int, ready: int) -> int:
        """For an Object or External metric, whose `value` is in thousandths."""
        target = metric.source.target
        if target.type != "Value":
            tolerated = existing and self.within_tolerance(value / (target.milli * existing))
            return existing if tolerated else math.ceil(value / target.milli)
        ratio = value / target.milli
        if not current:
            return math.ceil(ratio)
        return current if self.within_tolerance(ratio) else math.ceil(ratio * ready)

    def proposal_from_pods(self, metric: Metric, census: Census, current: int) -> int:
        """For a metric that is averaged over pods, at least one of which is measured."""
        usage, measured, unready, missing, requests = census
        requested, by_unready, by_missing = requests or (0, 0, 0)
        ratio = self._ratio(metric, usage, measured, requested)
        if not missing and not (unready and ratio > 1):
            return current if self.within_tolerance(ratio) else math.ceil(ratio * measured)
        # Pods of unknown usage are assumed to argue against the change: idle on the way up, busy on the way down.
        counted = measured
        if ratio > 1:
            counted, requested = counted + missing + unready, requested + by_missing + by_unready
        elif ratio < 1:
            counted, requested = counted + missing, requested + by_missing
            usage += missing * self._busy_usage(metric, by_missing // max(missing, 1))
        cautious = self._ratio(metric, usage, counted, requested)
        count = math.ceil(cautious * counted)
        turned_round = (ratio - 1) * (cautious - 1) < 0 or (cautious - 1) * (count - current) < 0
        return current if turned_round or self.within_tolerance(cautious) else count

    def utilization(self, metric: Metric, usage: int, pods: int, requested: int = 0) -> int:
        """In whole percent. `requested` is by all those pods, where they are not alike."""
        return usage * 100 // (requested or self._milli_request(metric) * pods)

    def clamp(self, count: int) -> int:
        return min(max(count, self.spec.min_replicas), self.spec.max_replicas)

    def _ratio(self, metric: Metric, usage: int, pods: int, requested: int) -> float:
        target = metric.source.target
        if target.type == "Utilization":
            return self.utilization(metric, usage, pods, requested) / (target.milli // 1000)
        mean = usage // pods if usage >= 0 else -(-usage // pods)  # truncated towards zero
        return mean / target.milli

    def _busy_usage(self, metric: Metric, request: int) -> int:
        target = metric.source.target
        if target.type == "Utilization":
            return (request or self._milli_request(metric)) * max(100, target.milli // 1000) // 100
        return target.milli

    def _milli_request(self, metric: Metric) -> int:
        return to_milli(metric.load, self.request(metric) or 1)


def _as_double(quantity: str) -> float:
    """As Kubernetes converts it: 0.35 is stored as 350m and read as 350 x 0.001, which is a little more than 0.35."""
    exact = parse_quantity(quantity)
    scale = next((scale for scale in (1, 10**3, 10**6) if not exact * scale % 1), 10**9)
    return math.ceil(exact * scale) * (1 / scale)
