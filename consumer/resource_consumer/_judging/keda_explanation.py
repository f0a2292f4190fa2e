"""Why a count is what it is, where that is the doing of KEDA's operator and not of the HPA."""

from collections.abc import Mapping

from .._autoscaling.keda.scaled_object import KedaHpa
from .._autoscaling.keda.triggers import Trigger
from .._core.units import format_amount, format_duration
from .._scenario.expectation import Range
from .platform_state import PlatformState

_Totals = Mapping[str, float | None]


def what_holds(hpa: KedaHpa, state: PlatformState, totals: _Totals, goal: Range | None) -> str:
    """Empty where the HPA's rules say it."""
    spec, count, idle = hpa.keda.spec, state.desired, hpa.idle_count
    if spec.is_paused:
        return "the ScaledObject is paused by its annotation"
    if hpa.stalled_by:
        return (
            f"{hpa.stalled_by} is unreachable, so KEDA cannot build its scalers: "
            "it reads no trigger, and counts no failure towards a `fallback`"
        )
    unread = hpa.unread(totals)
    if unread and (why := _what_holds_while_unread(hpa, state, totals)):
        return why
    active = bool(unread) or _is_active(hpa, state, totals)
    if not count and not active:
        return f"no trigger is active{_values(hpa.driven, totals)}"
    if not count:
        polls = f"KEDA polls only every {format_duration(spec.polling_interval)}"
        return "scaling out is paused by an annotation" if spec.is_set("paused-scale-out") else polls
    if not goal or goal.high >= spec.least_active_count:
        return ""
    if idle is None:
        return f"minReplicaCount is {spec.min_replica_count}"
    if active:
        by_value = hpa.active_by_value(totals)
        only_pods = all(trigger.is_resource for trigger in spec.triggers)
        return (
            "cpu and memory triggers alone are always active"
            if only_pods
            else f"it is active{_values(by_value, totals)}"
        )
    if spec.is_set("paused-scale-in"):
        return "scaling in is paused by an annotation"
    return (
        f"KEDA goes to {idle} only once no trigger has been active for its cooldownPeriod of "
        f"{format_duration(spec.cooldown_period)}, and polls every {format_duration(spec.polling_interval)}"
    )


def _what_holds_while_unread(hpa: KedaHpa, state: PlatformState, totals: _Totals) -> str:
    count = state.desired
    written = hpa.keda.spec.fallback
    cannot_read = _cannot_read(hpa, totals)
    if not written:
        return f"{cannot_read}, and with no `fallback` it keeps the count"
    if hpa.keda.takes_nil:
        return f"{cannot_read}, and the formula has no result for a nil there: guard it with `??`"
    if not (fallback := hpa.fallback_for(totals, count)):
        if not count and not hpa.keda.falls_back_in_polls:
            return f"{cannot_read}, and before 2.19 a fallback does not wake a workload"
        needs = (
            "AverageValue before 2.18" if not hpa.keda.composite else "a whole `target`, and before 2.18 AverageValue"
        )
        return f"{cannot_read}, and ignores this `fallback`, which needs {needs}"
    if not count and any(each.metric_type == "Value" for each in hpa.unread(totals)):
        return "KEDA cannot work out a fallback for a trigger of metricType Value while no pod is ready"
    if not state.conditions.get("Fallback"):
        return f"fallback starts only after more than {fallback.failure_threshold} reads in a row have failed"
    if count and hpa.clamp(fallback.count(count)) == count:
        return f"{cannot_read}, and that is its fallback"
    return ""


def what_adds_to_it(hpa: KedaHpa, state: PlatformState, totals: _Totals) -> str:
    """For the end of a sentence about the HPA."""
    for trigger in hpa.driven:
        if (partitions := trigger.scaler.partitions) and totals.get(trigger.load) == partitions * trigger.target:
            return f". KEDA reports no more lag than {partitions} partitions times the threshold"
        if trigger.scaler.most and totals.get(trigger.load) == trigger.scaler.most:
            return f". This scaler counts no more than {format_amount('', trigger.scaler.most)}"
    is_in_window = any(note.reason == "ScaleDownStabilized" for note in state.notes.values())
    return ". That window is the HPA's: cooldownPeriod only delays the step to zero" * is_in_window


def where_it_rests(hpa: KedaHpa, state: PlatformState, totals: _Totals, resting: int) -> str:
    """Empty where the HPA's rules say it."""
    spec = hpa.keda.spec
    if spec.is_paused:
        return f"the ScaledObject is paused at {resting} by its annotation"
    if hpa.unread(totals):
        falls_back = hpa.fallback_for(totals, state.desired)
        return f"{_cannot_read(hpa, totals)}, so its fallback takes it to {resting}" if falls_back else ""
    if resting == hpa.idle_count and not _is_active(hpa, state, totals):
        return f"no trigger is active{_values(hpa.driven, totals)}, so KEDA takes it to {resting}"
    return ""


def why_it_moved(hpa: KedaHpa, state: PlatformState, totals: _Totals, before: int, count: int) -> str:
    """Empty where the HPA's rules say it."""
    spec, idle = hpa.keda.spec, hpa.idle_count
    if spec.is_paused:
        return f"the ScaledObject is paused at {count} by its annotation"
    if state.conditions.get("Fallback"):
        return f"it went to {count} because KEDA cannot read a trigger, and falls back"
    if idle and idle in (before, count) and not _is_active(hpa, state, totals):
        return f"it flaps: KEDA lowers it to its idleReplicaCount of {idle}, and the HPA raises it to the minimum again"
    if count == idle:
        return f"KEDA took it to {count} because no trigger was active{_values(hpa.driven, totals)}"
    if not before:
        by_value = hpa.active_by_value(totals)
        return (
            f"KEDA took it to {count}{' because a trigger was active' + _values(by_value, totals) if by_value else ''}"
        )
    return ""


def _cannot_read(hpa: KedaHpa, totals: _Totals) -> str:
    return f"KEDA cannot read {'a trigger of the formula' if hpa.keda.composite else hpa.unread(totals)[0].name}"


def _is_active(hpa: KedaHpa, state: PlatformState, totals: _Totals) -> bool:
    return hpa.is_active(totals, otherwise=state.conditions.get("Active", False))


def _values(triggers: list[Trigger], totals: _Totals) -> str:
    parts = [
        f"{each.name} is {format_amount('', totals.get(each.load) or 0)}, and {each.describe_activation()}"
        for each in triggers
    ]
    return f" ({'; '.join(parts)})" * bool(parts)
