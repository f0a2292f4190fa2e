"""What KEDA read of a trigger while the workload had no pods, as an event. The HPA reads nothing then."""

from functools import partial

from ..._core.events import AutoscalerRead
from ..._core.units import format_amount
from .scaled_object import KedaHpa


def poll_event(now: float, autoscaler: KedaHpa, load: str, value: float | None) -> AutoscalerRead:
    trigger = autoscaler.keda.served[load]
    event = partial(
        AutoscalerRead,
        t=now,
        resource=load,
        total=value,
        value=value,
        target_type="Value",
        activation=trigger.activation,
    )
    if value is None:
        return event(text=f"{trigger.name} unknown")
    metric = next(each for each in autoscaler.spec.metrics if each.load == load)
    text = f"{trigger.name} {format_amount(load, value)}, {trigger.describe_activation()}"
    return event(text=text, calls_for=autoscaler.proposal(metric, value, 0))
