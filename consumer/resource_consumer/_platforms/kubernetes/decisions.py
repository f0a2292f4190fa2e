"""A real HPA's sync as a decision: in our figures if the model reproduces it, and otherwise in its own words."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..._autoscaling.hpa.arithmetic import Hpa
from ..._autoscaling.hpa.controller import Decision, steady_decision
from ..._autoscaling.hpa.decided import decided_event
from ..._autoscaling.hpa.spec import Metric
from ..._core.events import AutoscalerRead, HpaDecided
from ..._kube.api import Object

_HOLDING_BACK = ("ScaleUpStabilized", "ScaleDownStabilized")


def observed_decision(
    now: float, hpa: Hpa, status: Object, reads: Sequence[AutoscalerRead | None], *, pods_are_settled: bool
) -> HpaDecided:
    """Turn an HPA's status into a decision.

    `reads` are by metric. If `pods_are_settled`, all pods have been ready for long enough to have samples.
    """
    current = status.get("currentReplicas", 0)
    desired = status.get("desiredReplicas", 0)
    conditions = {each["type"]: each for each in status.get("conditions") or ()}
    failures = [conditions[kind] for kind in ("AbleToScale", "ScalingActive") if _is(conditions, kind, "False")]
    totals = [_total(hpa, metric, read, current) for metric, read in zip(hpa.spec.metrics, reads, strict=True)]
    if not failures and current and hpa.clamp(current) == current and None not in totals:
        decision = steady_decision(hpa, totals, current)
        assert decision
        # A limit hides the proposal, so the count cannot confirm over how many pods a mean was taken.
        is_mean = not decision.reads[decision.leading].metric.is_single_value
        is_checkable = pods_are_settled or decision.proposal == desired or not is_mean
        limited = _with_limits(hpa, decision, desired, conditions)
        if limited and is_checkable:
            return decided_event(now, hpa, limited)
    if failures:
        desired = current  # its status keeps the count of an earlier sync
    elif current and desired != current and hpa.clamp(current) == desired:
        reason = "TooManyReplicas" if current > desired else "TooFewReplicas"
        return HpaDecided(t=now, current=current, replicas=desired, reason=reason)
    limits = [each for each in conditions.values() if each.get("reason") in _HOLDING_BACK]
    if _is(conditions, "ScalingLimited", "True"):
        limits.append(conditions["ScalingLimited"])
    said = failures or limits or [conditions.get("ScalingLimited") or conditions.get("AbleToScale", {})]
    quoted = "; ".join(each.get("message", "") for each in said) or f"desiredReplicas: {desired}"
    return HpaDecided(t=now, current=current, replicas=desired, reason=said[0].get("reason", ""), quoted=quoted)


def _is(conditions: Object, kind: str, value: str) -> bool:
    return bool(conditions.get(kind, {}).get("status") == value)


def _total(hpa: Hpa, metric: Metric, read: AutoscalerRead | None, pods: int) -> float | None:
    """Give what the HPA read of all `pods`, or None if our figures cannot give the same reading."""
    if not read or read.total is None or read.pods != pods:
        return None
    if read.target_type != "Utilization":
        return read.total
    requested = (hpa.request(metric) or 0) * pods
    if not requested or read.value is None:
        return None
    # The mean and the percentage are both rounded down.
    total = max(read.total, math.ceil(read.value * requested / 100))
    return total if total * 100 // requested == read.value and total <= read.total + pods else None


def _with_limits(hpa: Hpa, decision: Decision, desired: int, conditions: Object) -> Decision | None:
    """Apply the limits that the HPA names. Give None unless they lead from our proposal to its count."""
    current = decision.current
    wanted = decision.replicas
    limit = conditions["ScalingLimited"].get("reason") if _is(conditions, "ScalingLimited", "True") else None
    window = conditions.get("AbleToScale", {}).get("reason")
    if wanted == desired and limit in (None, decision.reason):
        return decision
    is_up = wanted > current
    way = "Up" if is_up else "Down"
    if not (current <= desired < wanted or wanted < desired <= current):
        return None
    if limit == f"Scale{way}Limit":
        return replace(decision, replicas=desired, reason=limit, allowed=desired)
    if window == f"Scale{way}Stabilized" and desired == current:
        behavior = hpa.spec.behavior
        rules = behavior and (behavior.scale_up if is_up else behavior.scale_down)
        seconds = rules.stabilization_window_seconds if rules else None  # or else a flag of the controller has it
        return replace(decision, replicas=desired, reason=window, stabilized=desired, window=seconds or 0.0)
    return None
