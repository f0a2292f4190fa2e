"""The rules of KEDA's operator for one ScaledObject. It polls to go to zero and back, and it serves the HPA its values.

The caller sets the inputs of each trigger in the state. `count` is the desired count, and `ready` the ready pods.
"""

import math
from enum import IntEnum, auto
from typing import NamedTuple

from ..._core.absent import none_if_nan
from ..._core.compilable import compilable
from ..._core.scaler import scaler_report
from .formula_program import Kind, result_of, set_input
from .operator_state import NO_COUNT, Answer, FallbackSettings, OperatorState, TriggerState
from .scaled_object import ScaledObject


class PollReason(IntEnum):
    # The count may change.
    PAUSED = auto()
    ACTIVATED = auto()
    ACTIVATED_BY_FALLBACK = auto()
    MINIMUM = auto()  # no trigger is active, and there is no idle count
    COOLED_DOWN = auto()
    NEVER_ACTIVE = auto()
    # The count stays.
    ACTIVE = auto()
    IDLE = auto()
    COOLING_DOWN = auto()
    TRIGGER_FAILS = auto()
    SOURCE_UNREACHABLE = auto()
    SCALE_OUT_PAUSED = auto()
    SCALE_IN_PAUSED = auto()


class PollResult(NamedTuple):
    replicas: int
    active: bool
    reason: PollReason


def refuse_overflow(keda: ScaledObject | None, state: OperatorState) -> None:
    """Raise the formula's own refusal of the inputs on which it overflowed, if it has."""
    if state.has_overflowed and keda and keda.composite:
        formula = keda.composite.formula
        formula(dict(zip(formula.names, map(none_if_nan, state.formula.inputs), strict=True)))


@compilable
def serve(state: OperatorState, count: int, ready: int) -> None:
    """Serve one sync of the HPA, a metric at a time. Its reads count as failures too."""
    for index in range(len(state.values)):
        if not _build_scalers(state):
            state.values[index] = math.nan
        elif state.settings.has_formula:
            for trigger in state.triggers:
                _serve_trigger(state, trigger, count, ready)
            state.values[index] = _combine(state)
        else:
            trigger = state.triggers[index]
            _serve_trigger(state, trigger, count, ready)
            state.values[index] = trigger.answer.value


@compilable
def poll(state: OperatorState, now: float, count: int, ready: int) -> PollResult:
    settings = state.settings
    if settings.is_paused:
        _clear_values(state)
        return PollResult(
            count if settings.paused_count == NO_COUNT else settings.paused_count, False, PollReason.PAUSED
        )
    if not _build_scalers(state):
        _clear_values(state)
        return PollResult(count, state.was_active, PollReason.SOURCE_UNREACHABLE)
    failed = False
    for trigger in state.triggers:
        _poll_trigger(state, trigger, count, ready)
        failed = failed or trigger.answer.is_error
    state.has_scalers = not failed
    state.was_active = _take_answers(state, failed) or settings.always_active
    if state.was_active:
        return _while_active(state, now, count, failed)
    if failed and settings.holds_on_failure:
        return PollResult(count, False, PollReason.TRIGGER_FAILS)
    return _while_inactive(state, now, count)


@compilable
def _take_answers(state: OperatorState, failed: bool) -> bool:
    """Make the values of a poll's answers, and say whether any is active."""
    if state.settings.has_formula:
        state.values[0] = math.nan if failed else _combine(state)
        return state.values[0] > state.settings.formula_activation
    active = False
    for index in range(len(state.triggers)):
        trigger = state.triggers[index]
        state.values[index] = trigger.answer.value
        active = active or _is_active(trigger)
    return active


@compilable
def _is_active(trigger: TriggerState) -> bool:
    if trigger.is_cron:
        return trigger.is_open
    return trigger.answer.is_fallback or trigger.answer.value > trigger.activation


@compilable
def _while_active(state: OperatorState, now: float, count: int, failed: bool) -> PollResult:
    settings = state.settings
    is_idle = count == 0 or (settings.idle_count != NO_COUNT and count < settings.min_count)
    if not is_idle:
        if not failed:
            state.idle_at = now + settings.cooldown
        return PollResult(count, True, PollReason.ACTIVE)
    if not settings.may_rise:
        return PollResult(count, True, PollReason.SCALE_OUT_PAUSED)
    state.idle_at = now + settings.cooldown
    reason = PollReason.ACTIVATED_BY_FALLBACK if state.falls_back else PollReason.ACTIVATED
    return PollResult(settings.least_active_count, True, reason)


@compilable
def _while_inactive(state: OperatorState, now: float, count: int) -> PollResult:
    settings = state.settings
    if settings.idle_count == NO_COUNT:
        return PollResult(max(count, settings.min_count), False, PollReason.MINIMUM)
    if count <= settings.idle_count:
        return PollResult(count, False, PollReason.IDLE)
    if now < state.idle_at:
        return PollResult(count, False, PollReason.COOLING_DOWN)
    if not settings.may_fall:
        return PollResult(count, False, PollReason.SCALE_IN_PAUSED)
    reason = PollReason.COOLED_DOWN if state.idle_at > -math.inf else PollReason.NEVER_ACTIVE
    return PollResult(settings.idle_count, False, reason)


@compilable
def _clear_values(state: OperatorState) -> None:
    for index in range(len(state.values)):
        state.values[index] = math.nan


@compilable
def _build_scalers(state: OperatorState) -> bool:
    """Build them anew if they were dropped, and say whether they are there. A failure counts towards no fallback."""
    if not state.has_scalers:
        for trigger in state.triggers:
            if trigger.connects and trigger.is_unreachable:
                return False
        state.has_scalers = True
    return True


@compilable
def _fetch(trigger: TriggerState, ready: int) -> float:
    if trigger.is_cron:
        return trigger.value_if_open if trigger.is_open else trigger.value_if_closed
    return math.nan if trigger.is_failing else scaler_report(trigger.scaler, trigger.level, ready)


@compilable
def _serve_trigger(state: OperatorState, trigger: TriggerState, count: int, ready: int) -> None:
    value = trigger.cached_value if trigger.is_cached else _fetch(trigger, ready)
    trigger.answer = _with_fallback(state, trigger, value, count, ready)
    if trigger.answer.is_error:
        state.has_scalers = False
        for each in state.triggers:
            each.is_cached = False


@compilable
def _poll_trigger(state: OperatorState, trigger: TriggerState, count: int, ready: int) -> None:
    value = _fetch(trigger, ready)
    if state.settings.falls_back_in_polls:
        trigger.answer = _with_fallback(state, trigger, value, count, ready)
    else:
        trigger.answer = Answer(value, math.isnan(value), False)
    trigger.is_cached = trigger.uses_cache
    trigger.cached_value = trigger.answer.value


@compilable
def _with_fallback(state: OperatorState, trigger: TriggerState, value: float, count: int, ready: int) -> Answer:
    """Count a trigger's failures in a row, and replace the error once they exceed the threshold."""
    fallback = trigger.fallback
    failed = math.isnan(value)
    if fallback.applies and (failed or trigger.failures):
        trigger.failures = trigger.failures + 1 if failed else 0
        state.falls_back = _most_failures(state) > fallback.failure_threshold
        if trigger.failures > fallback.failure_threshold:
            return _fallback_answer(fallback, count, ready)
    return Answer(value, failed, False)


@compilable
def _most_failures(state: OperatorState) -> int:
    most = 0
    for trigger in state.triggers:
        most = max(most, trigger.failures)
    return most


@compilable
def _fallback_answer(fallback: FallbackSettings, count: int, ready: int) -> Answer:
    """Give the value, in whole thousandths, from which the HPA works out the fallback's count."""
    if fallback.is_by_formula:
        return Answer(math.nan, False, False)
    sharing = ready if fallback.is_value else 1
    if not sharing:
        return Answer(math.nan, True, False)
    wanted = min(max(count, fallback.least), fallback.most)
    thousandths = fallback.target * 1000 * (wanted / sharing) // 1
    return Answer(thousandths / 1000, False, True)


@compilable
def _combine(state: OperatorState) -> float:
    """Apply the formula to the triggers' answers. One trigger's fallback takes the place of the whole formula."""
    failed = False
    for trigger in state.triggers:
        if trigger.answer.is_fallback:
            return trigger.answer.value
        failed = failed or trigger.answer.is_error
    if failed or state.has_overflowed:  # the inputs that overflowed stay, for the refusal to quote
        return math.nan
    for index in range(len(state.formula_triggers)):
        set_input(state.formula, index, state.triggers[state.formula_triggers[index]].answer.value)
    result = result_of(state.formula)
    state.has_overflowed = result.kind >= Kind.TOO_LARGE
    return result.number
