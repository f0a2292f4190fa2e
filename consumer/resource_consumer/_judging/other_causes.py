"""What may have moved the count besides a step's load: a metric that it does not drive, or the application itself."""

from collections.abc import Callable

from .._core.load import label
from .._core.units import format_amount
from .demand import Demand
from .platform_state import PlatformState


def undriven_cause(demand: Demand, state: PlatformState, least: int) -> str:
    """Quote the reading that alone calls for `least` replicas, if the step drives another metric that does not."""
    hpa = demand.hpa
    proposals = []
    undriven = []
    for metric in hpa.spec.metrics:
        total = demand.due(metric, state.desired)
        if total is not None:
            proposals.append(hpa.proposal(metric, total, state.desired))
        elif hpa.activation(metric) is None:  # a cron trigger and a fallback are part of what is being tested
            undriven.append(state.reading(metric))
    if not proposals or hpa.clamp(max(proposals)) >= least:
        return ""
    return next((read.text for read in undriven if read and (read.calls_for or 0) >= least), "")


def application_cause(demand: Demand, pods: int, least: int) -> str:
    """Describe the application's own usage, if that alone takes `pods` to `least` replicas."""
    for metric in demand.hpa.spec.metrics:
        own = max(demand.other_usage.application(metric, pods))
        if own and pods and demand.hpa.proposal(metric, own, pods) >= least:
            return f"{label(metric.load)} of {format_amount(metric.load, own)}"
    return ""


def application_change(demand: Demand, pods: int, is_expected: Callable[[int], bool]) -> str:
    """Say how the application's own usage has changed in this step, if only that calls for an unexpected count."""
    hpa = demand.hpa
    pods = max(pods, 1)
    for metric in hpa.spec.metrics:
        ours = (demand.asked(metric, pods) or 0) + hpa.baseline(metric) * pods
        (first,) = demand.other_usage.application(metric, pods, at_first=True)
        recent = demand.other_usage.application(metric, pods)
        counts = {own: hpa.clamp(hpa.proposal(metric, ours + own, pods)) for own in (first, *recent)}
        unexpected = [own for own in recent if not is_expected(counts[own])]
        if unexpected and is_expected(counts[first]):
            before = format_amount(metric.load, first)
            after = format_amount(metric.load, unexpected[-1])
            return f"the application's own {label(metric.load)} went from {before} to {after}"
    return ""
