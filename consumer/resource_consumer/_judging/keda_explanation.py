"""Why a count is what it is, where that is the doing of KEDA's operator and not of the HPA."""

from collections.abc import Mapping

from .._autoscaling.keda.operator_rules import PollReason
from .._autoscaling.keda.scaled_object import KedaHpa
from .._autoscaling.keda.triggers import Trigger
from .._core.events import HpaDecided, KedaDecided
from .._core.moves import Move
from .._core.units import format_amount, format_duration
from .._scenario.expectation import Range
from .platform_state import PlatformState

_Totals = Mapping[str, float | None]


def what_holds(hpa: KedaHpa, state: PlatformState, totals: _Totals, goal: Range | None) -> str:
    """Say why the operator keeps the count, or give "" where the HPA does."""
    spec = hpa.keda.spec
    poll = state.polled or _reproduced_poll(hpa, state)
    is_below_the_hpa = not state.desired or bool(goal and goal.high < spec.least_active_count)
    if not poll:
        note = state.notes.get("keda Active")
        return f'KEDA says "{note.message}"' if note and is_below_the_hpa else ""
    if poll.reason in (PollReason.PAUSED.name, PollReason.SOURCE_UNREACHABLE.name):
        return _describe_poll(hpa, poll)
    unread = {trigger.load for trigger in hpa.unread(totals)}
    decided = state.decided
    if decided and decided.resource and state.desired:
        is_decisive = decided.resource in unread or (is_below_the_hpa and poll.reason == PollReason.TRIGGER_FAILS.name)
    else:
        is_decisive = None in poll.values.values() or state.conditions.get("Fallback", False)
    why = _what_holds_while_unread(hpa, state, totals) if unread and is_decisive else ""
    if why:
        return why
    return _describe_poll(hpa, poll) if is_below_the_hpa and poll.replicas in (poll.current, state.desired) else ""


def _reproduced_poll(hpa: KedaHpa, state: PlatformState) -> KedaDecided | None:
    """Work out a real KEDA's last poll from the values read. Give None unless its conditions bear that out."""
    spec = hpa.keda.spec
    count = state.desired
    reads = [state.readings.get(("", trigger.load)) for trigger in hpa.driven]
    values = {read.resource: read.total for read in reads if read}
    active = state.conditions.get("Active")
    note = state.notes.get("keda Active")
    if spec.is_paused:
        reason = PollReason.PAUSED
    elif None in values.values():
        reason = PollReason.SOURCE_UNREACHABLE if hpa.stalled_by else PollReason.TRIGGER_FAILS
    elif None in reads or hpa.is_active(values, otherwise=bool(active)) != active or (active and not count):
        return None
    elif active:
        reason = PollReason.ACTIVE
    elif spec.idle_count is None:
        reason = PollReason.MINIMUM
    elif count <= spec.idle_count:
        reason = PollReason.IDLE
    elif spec.is_set("paused-scale-in"):
        reason = PollReason.SCALE_IN_PAUSED
    elif note and note.reason == "ScalerCooldown":
        reason = PollReason.COOLING_DOWN
    else:
        return None
    return KedaDecided(t=0.0, current=count, replicas=count, reason=reason.name, values=values)


def _describe_poll(hpa: KedaHpa, poll: KedaDecided) -> str:
    spec = hpa.keda.spec
    cooldown = f"its cooldownPeriod of {format_duration(spec.cooldown_period)}"
    values = _values(hpa.driven, poll.values)
    match PollReason[poll.reason]:
        case PollReason.PAUSED:
            return "the ScaledObject is paused by its annotation"
        case PollReason.SOURCE_UNREACHABLE:
            return (
                f"{hpa.stalled_by or 'a source'} is unreachable, so KEDA cannot build its scalers: "
                "it reads no trigger, and counts no failure towards a `fallback`"
            )
        case PollReason.ACTIVE if spec.idle_count is None:
            return f"minReplicaCount is {spec.min_replica_count}"
        case PollReason.ACTIVE | PollReason.ACTIVATED:
            return _describe_activity(hpa, poll)
        case PollReason.ACTIVATED_BY_FALLBACK:
            return "a trigger falls back"
        case PollReason.MINIMUM:
            return f"minReplicaCount is {spec.min_replica_count}"
        case PollReason.IDLE | PollReason.NEVER_ACTIVE:
            return f"no trigger is active{values}{_resource_triggers(hpa)}"
        case PollReason.COOLED_DOWN:
            return f"no trigger has been active for {cooldown}{values}{_resource_triggers(hpa)}"
        case PollReason.COOLING_DOWN:
            if spec.initial_cooldown_period:
                cooldown += f" (at first its initialCooldownPeriod of {format_duration(spec.initial_cooldown_period)})"
            polls = f"polls every {format_duration(spec.polling_interval)}"
            return f"KEDA goes to {spec.idle_count} only once no trigger has been active for {cooldown}, and {polls}"
        case PollReason.TRIGGER_FAILS:
            return "KEDA keeps the count while it cannot read a trigger"
        case PollReason.SCALE_OUT_PAUSED:
            return "scaling out is paused by an annotation"
        case PollReason.SCALE_IN_PAUSED:
            return "scaling in is paused by an annotation"


def _describe_activity(hpa: KedaHpa, poll: KedaDecided) -> str:
    spec = hpa.keda.spec
    if all(trigger.is_resource for trigger in spec.triggers):
        return "cpu and memory triggers alone are always active"
    if spec.is_set("force-activation"):
        return "an annotation forces it to be active"
    return f"a trigger is active{_values(hpa.active_by_value(poll.values), poll.values)}"


def _resource_triggers(hpa: KedaHpa) -> str:
    kinds = sorted({trigger.type for trigger in hpa.keda.spec.triggers if trigger.is_resource})
    return f". A {' or '.join(kinds)} trigger never keeps KEDA awake, and never wakes it" if kinds else ""


def describe_flapping(hpa: KedaHpa) -> str:
    return (
        f"it flaps while no trigger is active: KEDA lowers it to its idleReplicaCount of {hpa.idle_count}, and the HPA "
        f"raises it to its minimum of {hpa.spec.min_replicas} again. Waiting cannot help: only an idle count of 0 works"
    )


def fallen_back(hpa: KedaHpa, state: PlatformState, totals: _Totals) -> set[str]:
    """Name the loads for which the HPA is served a fallback."""
    return {trigger.load for trigger in hpa.unread(totals)} if state.conditions.get("Fallback") else set()


def _what_holds_while_unread(hpa: KedaHpa, state: PlatformState, totals: _Totals) -> str:
    count = state.desired
    written = hpa.keda.spec.fallback
    cannot_read = _cannot_read(hpa, totals)
    if not written:
        return f"{cannot_read}, and with no `fallback` it keeps the count"
    if hpa.keda.takes_nil:
        return f"{cannot_read}, and the formula has no result for a nil there: guard it with `??`"
    fallback = hpa.fallback_for(totals, count)
    if not fallback:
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


def what_adds_to_it(hpa: KedaHpa, decided: HpaDecided) -> list[str]:
    """Give sentences to follow one about the HPA's decision."""
    annotation = "paused-scale-out" if decided.proposal > decided.current else "paused-scale-in"
    if decided.policy and hpa.keda.spec.is_set(annotation):
        return [f"KEDA has disabled it for the annotation {annotation}"]
    trigger = hpa.keda.served.get(decided.resource)
    if trigger and not decided.problem:
        scaler = trigger.scaler
        if scaler.partitions and decided.value == scaler.partitions * trigger.target:
            return [f"KEDA reports no more lag than {scaler.partitions} partitions times the threshold"]
        if scaler.most and decided.value == scaler.most:
            return [f"This scaler counts no more than {format_amount('', scaler.most)}"]
    if decided.reason == "ScaleDownStabilized" and decided.replicas > decided.min_replicas:
        return ["That window is the HPA's: cooldownPeriod only delays the step to zero"]
    return []


def where_it_rests(hpa: KedaHpa, state: PlatformState, totals: _Totals, resting: int) -> str:
    """Say where the operator takes the count under this load, or give "" where the HPA decides."""
    if hpa.keda.spec.is_paused:
        return f"the ScaledObject is paused at {resting} by its annotation"
    if hpa.unread(totals):
        falls_back = hpa.fallback_for(totals, state.desired)
        return f"{_cannot_read(hpa, totals)}, so its fallback takes it to {resting}" if falls_back else ""
    if hpa.is_active(totals, otherwise=state.conditions.get("Active", False)):
        return ""
    if hpa.idle_count and resting in (hpa.idle_count, hpa.spec.min_replicas):
        return describe_flapping(hpa)
    if resting == hpa.idle_count:
        values = _values(hpa.driven, totals)
        return f"no trigger is active{values}, so KEDA takes it to {resting}{_resource_triggers(hpa)}"
    return ""


def why_it_moved(hpa: KedaHpa, move: Move) -> str:
    """Say why the operator made this move, or give "" if it may be the HPA's."""
    took = f"KEDA took it to {move.after}"
    if isinstance(move.decided, KedaDecided):
        return f"{took} because {_describe_poll(hpa, move.decided)}"
    if move.before and move.after and not hpa.keda.spec.is_paused:
        return ""
    said = f', and says "{move.said}"' if move.said else ""
    return took + said + ("" if move.after else _resource_triggers(hpa))


def _cannot_read(hpa: KedaHpa, totals: _Totals) -> str:
    return f"KEDA cannot read {'a trigger of the formula' if hpa.keda.composite else hpa.unread(totals)[0].name}"


def _values(triggers: list[Trigger], values: _Totals) -> str:
    parts = []
    for trigger in triggers:
        value = values.get(trigger.load)
        if value is not None:
            parts.append(f"{trigger.name} is {format_amount('', value)}, and {trigger.describe_activation()}")
    return f" ({'; '.join(parts)})" if parts else ""
