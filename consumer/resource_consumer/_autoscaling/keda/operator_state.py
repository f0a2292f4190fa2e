"""What KEDA's operator knows and remembers of one ScaledObject, in the records that `operator_rules` works on."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.scaler import ScalerSettings
from .formula_program import Program
from .scaled_object import ScaledObject
from .triggers import Trigger

NO_COUNT = -1  # for a count that the spec does not give


class Answer(NamedTuple):
    """A value of NaN with no error is a formula's nil."""

    value: float
    is_error: bool
    is_fallback: bool


class FallbackSettings(NamedTuple):
    """The spec's fallback, as it bears on one trigger. `target` is that of the metric which it stands in for."""

    applies: bool = False
    failure_threshold: int = 0
    is_by_formula: bool = False
    least: int = 0
    most: int = 0
    target: float = 0.0
    is_value: bool = False  # the HPA multiplies it by the ready pods


class OperatorSettings(NamedTuple):
    is_paused: bool = False
    paused_count: int = NO_COUNT
    may_rise: bool = True
    may_fall: bool = True
    always_active: bool = True
    min_count: int = 0
    least_active_count: int = 1
    idle_count: int = NO_COUNT
    cooldown: float = 0.0
    falls_back_in_polls: bool = False
    holds_on_failure: bool = True
    has_formula: bool = False
    formula_activation: float = 0.0


@dataclass(slots=True)
class TriggerState:
    scaler: ScalerSettings
    fallback: FallbackSettings
    activation: float
    connects: bool  # to its source, as it is built
    uses_cache: bool
    is_cron: bool
    value_if_closed: float
    value_if_open: float
    # The inputs.
    level: float = math.nan  # at its source
    is_failing: bool = False
    is_unreachable: bool = False
    is_open: bool = False
    # What the operator remembers.
    answer: Answer = Answer(math.nan, False, False)  # noqa: RUF009
    failures: int = 0  # in a row
    is_cached: bool = False
    cached_value: float = math.nan


@dataclass(slots=True)
class OperatorState:
    """`values` are those of the metrics that KEDA serves, where NaN cannot be read."""

    settings: OperatorSettings = OperatorSettings()  # noqa: RUF009
    triggers: list[TriggerState] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    formula: Program = field(default_factory=Program)
    formula_triggers: list[int] = field(default_factory=list)  # the trigger of each of its inputs
    idle_at: float = -math.inf
    has_scalers: bool = True  # an error drops them all, and the next read builds them anew
    was_active: bool = False
    falls_back: bool = False
    has_overflowed: bool = False  # the formula gave a result of which we do not know what KEDA makes


def operator_state(keda: ScaledObject | None) -> OperatorState:
    """Give the state at time 0, when the ScaledObject is new and its scalers have been built."""
    if keda is None:
        return OperatorState()
    state = OperatorState(
        settings=_settings(keda),
        triggers=[_trigger_state(keda, trigger) for trigger in keda.triggers.values()],
        values=[math.nan] * len(keda.served),
        idle_at=float(keda.spec.initial_cooldown_period or -math.inf),
    )
    if keda.composite:
        names = [trigger.name for trigger in keda.triggers.values()]
        state.formula = keda.composite.formula.program()
        state.formula_triggers = [names.index(name) for name in keda.composite.formula.names]
    return state


def _settings(keda: ScaledObject) -> OperatorSettings:
    spec = keda.spec
    return OperatorSettings(
        is_paused=spec.is_paused,
        paused_count=NO_COUNT if spec.paused_count is None else spec.paused_count,
        may_rise=not spec.is_set("paused-scale-out"),
        may_fall=not spec.is_set("paused-scale-in"),
        always_active=not keda.triggers or spec.is_set("force-activation"),
        min_count=spec.min_replica_count,
        least_active_count=spec.least_active_count,
        idle_count=NO_COUNT if spec.idle_count is None else spec.idle_count,
        cooldown=float(spec.cooldown_period),
        falls_back_in_polls=keda.falls_back_in_polls,
        holds_on_failure=not spec.fallback or spec.fallback.replicas > 0,
        has_formula=keda.composite is not None,
        formula_activation=float(keda.composite.trigger.activation) if keda.composite else 0.0,
    )


def _trigger_state(keda: ScaledObject, trigger: Trigger) -> TriggerState:
    return TriggerState(
        scaler=trigger.scaler.settings,
        fallback=_fallback_settings(keda, keda.composite.trigger if keda.composite else trigger),
        activation=float(trigger.activation),
        connects=bool(trigger.connects),
        uses_cache=trigger.cached,
        is_cron=trigger.window is not None,
        value_if_closed=float(trigger.cron_values[0]),
        value_if_open=float(trigger.cron_values[1]),
    )


def _fallback_settings(keda: ScaledObject, served: Trigger) -> FallbackSettings:
    fallback = keda.fallback_of(served)
    if not fallback:
        return FallbackSettings()
    least, most = fallback.bounds
    return FallbackSettings(
        applies=True,
        failure_threshold=fallback.failure_threshold,
        is_by_formula=fallback.is_by_formula,
        least=least,
        most=most,
        target=float(served.target),
        is_value=served.metric_type == "Value",
    )
