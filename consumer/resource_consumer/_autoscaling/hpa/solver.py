"""The load that makes an HPA choose a given count, as far as can be from every rounding edge."""

import math
from bisect import bisect_left

from ..._core.load import CPU, MEMORY, PAGE, Load, label
from ..._core.units import MAX_REPLICAS, format_amount
from ..._errors import ConfigError
from .arithmetic import Hpa
from .spec import Metric


def load_for(autoscaler: Hpa, resource: str, count: int, coming_from: int | None) -> float:
    """Return the middle of the totals for which the HPA proposes `count` at `count`, and at every count on the way."""
    spec = autoscaler.spec
    asked = f"{label(resource)}: {{replicas: {count}}}"
    metric = _metric_for(autoscaler, resource, asked)
    if count == autoscaler.idle_count:
        return 0
    if autoscaler.clamp(count) != count:
        raise ConfigError(f"{asked} is outside the HPA's range: ask for {spec.min_replicas} to {spec.max_replicas}")
    if not count:
        return 0
    ends = (spec.min_replicas, spec.max_replicas) if coming_from is None else sorted((coming_from, count))
    on_the_way = range(ends[0], ends[1] + 1)
    if max(len(on_the_way), count) > MAX_REPLICAS:
        raise ConfigError(
            f"{asked} is worked out for up to {MAX_REPLICAS} replicas: lower maxReplicas, or give an amount"
        )
    unit = {CPU: 1, MEMORY: PAGE}.get(resource, 0.001)
    per_pod = math.ceil(autoscaler.target_per_pod(metric) / unit)
    if autoscaler.is_mean(metric) and metric.source.target.type != "Value":
        per_pod *= count + 2  # the HPA divides the mean by the pods again
    # Room for the load to leave any tolerance, however wide.
    totals = range(math.ceil(per_pod * (count + 2) * (1 + autoscaler.tolerances()[1])) + 2)

    baseline = autoscaler.baseline(metric)
    activation = autoscaler.activation(metric)

    def proposals(units: int) -> list[int]:
        load = Load({resource: units * unit})

        def total(pods: int) -> float:
            return (autoscaler.reported(metric, load, pods) or 0) + baseline * pods

        if autoscaler.idle_count is not None and activation is not None and total(count) <= activation:
            return [autoscaler.idle_count]
        return [autoscaler.clamp(autoscaler.proposal(metric, total(pods), pods)) for pods in on_the_way]

    least = bisect_left(totals, True, key=lambda units: min(proposals(units)) >= count)
    most = bisect_left(totals, True, key=lambda units: max(proposals(units)) > count) - 1
    if least > most:
        origin = "any count" if coming_from is None else str(coming_from)
        raise ConfigError(
            f"{asked}: no load is sure to take this HPA from {origin} to exactly {count}, since its tolerance "
            "can stop it one short. From every count on the way, getting that high needs at least "
            f"{format_amount(resource, least * unit)} and getting no higher at most "
            f"{format_amount(resource, most * unit)}: narrow the tolerance, or give an amount and try `plan`"
        )
    if count == spec.max_replicas:  # there no load is too much, so the band is taken to be one pod's worth
        most = min(most, least + per_pod)
    return round((least + most) // 2 * unit, 3)


def _metric_for(autoscaler: Hpa, resource: str, asked: str) -> Metric:
    metrics = [metric for metric in autoscaler.spec.metrics if metric.load == resource]
    if not metrics and resource in autoscaler.loads:
        raise ConfigError(f"{asked} cannot be worked out through a formula: give an amount")
    if len(metrics) != 1:
        raise ConfigError(f"{asked} needs the HPA to have one such metric, and it has {len(metrics)}: give an amount")
    (metric,) = metrics
    if metric.source.target.type == "Value" and not autoscaler.is_mean(metric):
        raise ConfigError(f"{asked}: a target of type Value settles at no particular count, so give an amount")
    if not autoscaler.target_per_pod(metric):
        raise ConfigError(f"{asked} needs the pods' {resource} request, which utilization is a share of: set it")
    return metric
