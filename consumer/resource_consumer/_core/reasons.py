"""An HPA's decision in words. Every figure is the decision's own."""

import math

from .events import HpaDecided
from .load import label
from .units import counted, format_amount, format_duration

_HIDDEN_BY_ROUNDING = 0.01


def describe_decision(decided: HpaDecided) -> str:
    """Give a clause that can follow "because"."""
    if decided.quoted:
        return f'the HPA says "{decided.quoted}"'
    if decided.reason == "ScalingDisabled":
        return "an HPA leaves a workload alone that was set to zero"
    if not decided.resource:
        is_above = decided.current > decided.replicas
        return f"{decided.current} is {'above maxReplicas' if is_above else 'below minReplicas'} of {decided.replicas}"
    if decided.problem:
        return f"the HPA cannot read {label(decided.resource)}, without which it does not scale down: {decided.problem}"
    limits = " and ".join(_limits(decided))
    if limits and decided.replicas == decided.current:
        return f"{limits}, although {_call(decided)}"
    if limits:
        return f"{_call(decided)}, but {limits}"
    is_rounded_up = decided.current - 1 < decided.exact < decided.current - 0.005
    if is_rounded_up and decided.replicas == decided.current and not _has_turned_round(decided):
        return f"{_exact(decided)} rounds up ({_reading(decided)} against {_target(decided)})"
    return _call(decided)


def _call(decided: HpaDecided) -> str:
    """Say how the reading became the proposal."""
    reading = _reading(decided)
    target = _target(decided)
    if max(math.ceil(decided.exact), 0) != decided.proposal or _has_turned_round(decided):
        if decided.tolerance is not None:
            return _tolerated(decided)
        if decided.unsampled:
            return f"{reading} against {target} does not bear out the move that the samples alone call for"
    is_barely = 0 < decided.exact % 1 < _HIDDEN_BY_ROUNDING
    rounding = f" ({_exact(decided)} rounds up)" if is_barely else ""
    return f"{reading} against {target} calls for {decided.proposal}{rounding}"


def _has_turned_round(decided: HpaDecided) -> bool:
    """Say whether the pods with no sample took the mean to the other side of the target."""
    return decided.assumed is not None and (decided.value - decided.target) * (decided.assumed - decided.target) < 0


def _tolerated(decided: HpaDecided) -> str:
    reading = _reading(decided)
    if decided.is_total and decided.target_type != "Value":
        reading += f" on {counted(decided.pods, 'pod')}"
    elif decided.is_total:
        reading = f"{label(decided.resource)} {_amount(decided, decided.value)}"
    text = f"{reading} against {_target(decided)} is within the HPA's tolerance of {(decided.tolerance or 0) * 100:g}%"
    if decided.proposal != decided.current:
        text += f", so it adopts the number of pods that exist, {decided.proposal}"
    return text


def _reading(decided: HpaDecided) -> str:
    name = label(decided.resource)
    value = _amount(decided, decided.value)
    if decided.target_type == "Value":
        return f"{name} {value} times {counted(decided.pods, 'ready pod')}" if decided.current else f"{name} {value}"
    if decided.is_total:
        return f"{name} {value}"
    if decided.assumed is None:
        return f"{name} {value} on {counted(decided.pods, 'pod')}"
    taken = "idle" if decided.value > decided.target else "busy"
    parts = f"{value} on {decided.pods}, and {decided.unsampled} with no usable sample taken as {taken}"
    return f"{name} {_amount(decided, decided.assumed)} on {decided.pods + decided.unsampled} pods ({parts})"


def _target(decided: HpaDecided) -> str:
    each = " a pod" if decided.target_type == "AverageValue" else ""
    return f"a target of {_amount(decided, decided.target)}{each}"


def _amount(decided: HpaDecided, amount: float) -> str:
    return f"{amount:.0f}%" if decided.target_type == "Utilization" else format_amount(decided.resource, amount)


def _exact(decided: HpaDecided) -> str:
    if decided.exact % 1 < _HIDDEN_BY_ROUNDING:
        return f"just over {math.floor(decided.exact)}"
    return f"{decided.exact:.2f}".rstrip("0")


def _limits(decided: HpaDecided) -> list[str]:
    """Name whatever stands between the proposal and the count."""
    least = decided.min_replicas
    most = decided.max_replicas
    limits = []
    calls = [decided.proposal]
    if min(max(decided.proposal, least), most) != min(max(decided.stabilized, least), most):
        limits.append(_window(decided))
        calls.append(decided.stabilized)
    if max(calls) > most:
        limits.append(f"maxReplicas is {most}")
    if min(calls) < least:
        limits.append(f"minReplicas is {least}")
    if decided.policy:
        limits.append(decided.policy)
    return limits


def _window(decided: HpaDecided) -> str:
    is_up = decided.stabilized < decided.proposal
    length = f" of {format_duration(decided.window)}" if decided.window else ""
    window = f"its window{length} for scaling {'up' if is_up else 'down'}"
    if decided.stabilized == decided.current:
        return f"{window} has not passed"
    return f"the {'lowest' if is_up else 'highest'} call in {window} is {decided.stabilized}"
