"""What an HPA read for one metric, as an event. The same for a real one and for the model."""

from functools import partial

from ..._core.events import AutoscalerRead
from ..._core.load import label
from ..._core.units import format_amount
from .arithmetic import Hpa
from .spec import Metric


def reading_event(
    now: float, autoscaler: Hpa, metric: Metric, amount: float | None, utilization: int | None, pods: int
) -> AutoscalerRead:
    """Return the event. `amount` is in the load's unit: the whole for a Value target, or else the mean over `pods`."""
    resource = metric.load
    target = metric.source.target
    event = partial(AutoscalerRead, t=now, resource=resource, pods=pods, container=metric.container or "")
    is_share = target.type == "Utilization"
    wanted = float(target.amount) if is_share else autoscaler.target_per_pod(metric)
    event = partial(event, value=utilization if is_share else amount, target=wanted, target_type=target.type)
    if amount is None:
        return event(total=None, text=f"{label(resource)} unknown")
    if is_share:
        text = f"{utilization}% ({format_amount(resource, amount)} a pod), target {target.written}%"
    else:
        each = "" if target.type == "Value" else " a pod"
        text = f"{format_amount(resource, amount)}{each}, target {format_amount(resource, wanted)}"
    total = amount if target.type == "Value" else amount * max(pods, 1)
    calls_for = autoscaler.proposal(metric, total, pods) if pods or metric.is_single_value else None
    return event(total=total, text=f"{label(resource)} {text}", calls_for=calls_for)
