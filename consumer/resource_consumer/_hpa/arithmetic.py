"""The count that one metric calls for, when every pod is ready and measured."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._load import CPU
from .._units import parse_quantity
from .spec import HpaSpec, Metric

DEFAULT_TOLERANCE = 0.1


def to_milli(resource: str, amount: float) -> int:
    """From a load's unit to the thousandths in which the controller counts. CPU is in thousandths already."""
    return round(amount if resource == CPU else amount * 1000)


@dataclass(frozen=True, slots=True)
class Autoscaler:
    """An HPA with what it needs to know of its pods.

    `requests` is keyed by container and resource, in a load's units. The container None stands for the whole pod.
    """

    spec: HpaSpec
    requests: Mapping[tuple[str | None, str], int] = field(default_factory=dict)

    def tolerances(self) -> tuple[float, float]:
        """Down and up."""
        behavior = self.spec.behavior
        down, up = (
            DEFAULT_TOLERANCE if not rules or rules.tolerance is None else float(parse_quantity(rules.tolerance))
            for rules in ((behavior.scale_down, behavior.scale_up) if behavior else (None, None))
        )
        return down, up

    def within_tolerance(self, ratio: float) -> bool:
        down, up = self.tolerances()
        return 1.0 - down <= ratio <= 1.0 + up

    def request(self, metric: Metric) -> int | None:
        return self.requests.get((metric.container, metric.load))

    def target_per_pod(self, metric: Metric) -> float:
        """In the load's unit."""
        target = metric.source.target
        if target.type == "Utilization":
            return (self.request(metric) or 0) * float(target.amount) / 100
        return float(target.amount) * (1000 if metric.load == CPU else 1)

    def proposal(self, metric: Metric, total: float, pods: int) -> int:
        """For `total` spread over `pods`, before stabilization, rate limits, minReplicas and maxReplicas."""
        target, usage = metric.source.target, to_milli(metric.load, total)
        wanted = math.ceil(target.amount * 1000)
        if not pods:
            return math.ceil(usage / wanted)
        if target.type == "Utilization":
            ratio = usage * 100 // (to_milli(metric.load, self.request(metric) or 1) * pods) / int(target.amount)
        elif target.type == "Value":
            ratio = usage / wanted
        elif metric.object or metric.external:
            return pods if self.within_tolerance(usage / (wanted * pods)) else math.ceil(usage / wanted)
        else:
            ratio = usage // pods / wanted
        return pods if self.within_tolerance(ratio) else math.ceil(ratio * pods)

    def clamp(self, count: int) -> int:
        return min(max(count, self.spec.min_replicas), self.spec.max_replicas)
