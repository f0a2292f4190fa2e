"""An HPA with its pods' requests: what it reads, and the count that a load calls for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from ..._core.load import CPU, Load
from ..._core.units import parse_quantity
from ..._workload.template import PodTemplate
from .pods import SampleKey, to_milli
from .proposal import Census, Target, propose_from_pods, propose_from_value
from .spec import HpaSpec, Metric, ScalingRules

DEFAULT_TOLERANCE = 0.1
_MOST_THOUSANDTHS = 2**63 - 1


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
        """Return this HPA with a metric for each load that it reads, where one metric combines several."""
        return self

    def under(self, load: Load, *, falls_back: bool) -> Self:
        """Return this HPA as it works while `load` lasts. `falls_back` is the last that KEDA said."""
        return self

    def reported(self, metric: Metric, load: Load, pods: int, *, near: float | None = None) -> float | None:
        """Return what the metric's API makes of a load on that many ready pods. None is absent, or cannot be read.

        Where the load leaves several values possible, it is the one that is nearest to `near`.
        """
        return None if metric.load in load.failing else load.levels.get(metric.load)

    def is_mean(self, metric: Metric) -> bool:
        """Tell whether the metric's API divides a load by the ready pods."""
        return False

    @property
    def idle_count(self) -> int | None:
        """The count below minReplicas that something besides the HPA scales to, if anything does."""
        return None

    def activation(self, metric: Metric) -> float | None:
        """The value that this metric must exceed to keep the workload from being idle."""
        return None

    def looks_at(self, metric: Metric, count: int) -> bool:
        return bool(count or (metric.external and not self.spec.min_replicas))

    def count_for(self, proposal: int, totals: Mapping[str, float | None], count: int, *, active: bool) -> int:
        """Return the count that the workload rests at. `totals` are by `Metric.load`, and `active` is KEDA's last."""
        return self.clamp(proposal)

    def reads(self, metric: Metric, container: str) -> bool:
        """Tell whether load on a container, by a step's name for it, shows in this metric."""
        found = self.pod and self.pod.find(container)
        return not metric.container or not found or found.name == metric.container

    def baseline(self, metric: Metric) -> int:
        """Return what each pod is meant to put on this metric besides its share. A sidecar's usage is other load."""
        containers = self.pod.containers if self.pod else ()
        name = metric.container or (self.pod and self.pod.default.name)
        return sum(each.baseline.get(metric.load, 0) for each in containers if each.name == name)

    @property
    def predates_own_tolerance(self) -> bool:
        return bool(self.version and self.version < (1, 33))

    def reads_several_containers(self, metric: Metric) -> bool:
        return metric.type == "Resource" and bool(self.pod and len(self.pod.containers) > 1)

    def tolerances(self) -> tuple[float, float]:
        """Return the tolerances for scaling down and up."""
        behavior = self.spec.behavior
        if not behavior:
            return DEFAULT_TOLERANCE, DEFAULT_TOLERANCE
        return _tolerance_of(behavior.scale_down), _tolerance_of(behavior.scale_up)

    @cached_property
    def _tolerated(self) -> tuple[float, float]:
        down, up = self.tolerances()
        high = 1.0 + up
        if self.predates_own_tolerance:
            # Those versions took the ratio's distance from 1, and as doubles 1.1 - 1 is a little more than 0.1.
            high = math.nextafter(high, 0)
        return 1.0 - down, high

    def request(self, metric: Metric) -> int | None:
        return self.requests.get((metric.container, metric.load))

    def target_per_pod(self, metric: Metric) -> float:
        """Return the metric's target for one pod, in the load's unit."""
        target = metric.source.target
        if target.type == "Utilization":
            return (self.request(metric) or 0) * float(target.amount) / 100
        return float(target.amount) * (1000 if metric.load == CPU else 1)

    def target(self, metric: Metric) -> Target:
        target = metric.source.target
        request = to_milli(metric.load, self.request(metric) or 0)
        amount = min(target.milli // 1000 if target.type == "Utilization" else target.milli, _MOST_THOUSANDTHS)
        return Target(amount, target.type == "Utilization", target.type == "Value", request, *self._tolerated)

    def proposal(self, metric: Metric, total: float, pods: int) -> int:
        """Return the count that `total` calls for when it is spread over `pods`, all of them ready and measured."""
        usage = to_milli(metric.load, total)
        if not pods and metric.source.target.type == "Utilization":
            return int(usage > 0)  # there is no request yet for it to be a share of
        if metric.is_single_value or not pods:
            return propose_from_value(self.target(metric), usage, pods, pods, pods)
        return propose_from_pods(self.target(metric), Census(usage, pods), pods)

    def clamp(self, count: int) -> int:
        return min(max(count, self.spec.min_replicas), self.spec.max_replicas)


def _tolerance_of(rules: ScalingRules | None) -> float:
    return DEFAULT_TOLERANCE if not rules or rules.tolerance is None else _as_double(rules.tolerance)


def _as_double(quantity: str) -> float:
    """Convert as Kubernetes does: 0.35 is stored as 350m and read as 350 x 0.001, which is a little more than 0.35."""
    exact = parse_quantity(quantity)
    scale = next((scale for scale in (1, 10**3, 10**6) if not exact * scale % 1), 10**9)
    return math.ceil(exact * scale) * (1 / scale)
