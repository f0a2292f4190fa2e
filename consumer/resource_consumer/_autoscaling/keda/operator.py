"""KEDA's operator for one ScaledObject. It polls to go to zero and back, and it serves the HPA its values."""

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from ..._core.load import Load
from ..._core.units import format_duration
from .scaled_object import ScaledObject
from .triggers import Trigger

Values: TypeAlias = dict[str, float | None]  # by the load of one of the HPA's metrics; None cannot be read


class Poll(NamedTuple):
    """`why` tells of a change of the count."""

    replicas: int
    values: Values
    active: bool = False
    why: str = ""


class _Answer(NamedTuple):
    """With no value and no error, it is a formula's nil."""

    value: float | None
    is_error: bool = False
    is_fallback: bool = False


_ERROR = _Answer(None, is_error=True)


class Operator:
    """`started_at` is the wall clock at time 0, when the ScaledObject is new and its scalers have been built.

    Its methods take the desired and the ready count, and what the triggers' sources hold.
    """

    def __init__(self, keda: ScaledObject, started_at: float) -> None:
        spec = keda.spec
        self.is_paused = spec.is_paused
        self.falls_back = False
        self._keda = keda
        self._spec = spec
        self._started_at = started_at
        self._always_active = not keda.triggers or spec.is_set("force-activation")
        self._may_rise = not spec.is_set("paused-scale-out")
        self._may_fall = not spec.is_set("paused-scale-in")
        self._idle_at = float(spec.initial_cooldown_period or -math.inf)
        self._failures: dict[str, int] = {}
        self._cache: Values = {}
        self._has_scalers = True  # an error drops them all, and the next read builds them anew
        self._was_active = False

    def fork(self) -> "Operator":
        twin = copy.copy(self)
        twin._failures = {**self._failures}
        twin._cache = {**self._cache}
        return twin

    def read(self, now: float, count: int, ready: int, sources: Load) -> Values:
        """Serve one sync of the HPA, a metric at a time. Its reads count as failures too."""
        keda = self._keda
        values: Values = {}
        for load, served in keda.served.items():
            if not (self._has_scalers or self._build_scalers(sources)):
                values[load] = None
            elif keda.composite:
                triggers = keda.triggers.values()
                values[load] = self._combine(
                    {each.name: self._serve(each, now, count, ready, sources) for each in triggers}
                )
            else:
                values[load] = self._serve(served, now, count, ready, sources).value
        return values

    def poll(self, now: float, count: int, ready: int, sources: Load) -> Poll:
        keda = self._keda
        spec = self._spec
        if self.is_paused:
            return Poll(count if spec.paused_count is None else spec.paused_count, {}, False, "it is paused there")
        if not (self._has_scalers or self._build_scalers(sources)):
            return Poll(count, dict.fromkeys(keda.served), self._was_active)
        answers = {each.name: self._poll_trigger(each, now, count, ready, sources) for each in keda.triggers.values()}
        failed = _ERROR in answers.values()
        self._has_scalers = not failed
        if keda.composite:
            answers = {keda.composite.trigger.name: _ERROR if failed else _Answer(self._combine(answers))}
        values: Values = {}
        active = self._always_active
        for load, served in keda.served.items():
            values[load] = answers[served.name].value
            active = active or self._is_active(served, answers[served.name], now)
        self._was_active = active
        if active:
            is_idle = not count or (spec.idle_replica_count is not None and count < spec.min_replica_count)
            if self._may_rise if is_idle else not failed:
                self._idle_at = now + spec.cooldown_period
            if is_idle and self._may_rise:
                why = "a trigger falls back" if self.falls_back else "a trigger is active"
                return Poll(spec.least_active_count, values, True, why)
        elif not (failed and (not spec.fallback or spec.fallback.replicas)):
            return self._while_inactive(now, count, values)
        return Poll(count, values, active)

    def _while_inactive(self, now: float, count: int, values: Values) -> Poll:
        spec, idle = self._spec, self._spec.idle_count
        if idle is None:
            return Poll(max(count, spec.min_replica_count), values, False, "that is minReplicaCount")
        if count > idle and now >= self._idle_at and self._may_fall:
            lately = f"for {format_duration(spec.cooldown_period)}" if self._idle_at > -math.inf else "yet"
            return Poll(idle, values, False, f"no trigger has been active {lately}")
        return Poll(count, values)

    def _build_scalers(self, sources: Load) -> bool:
        """Try to build them anew, and say whether that worked. A failure counts towards no fallback."""
        self._has_scalers = not any(each.connects and each.load in sources.unreachable for each in self._keda.driven)
        return self._has_scalers

    def _fetch(self, trigger: Trigger, now: float, ready: int, sources: Load) -> float | None:
        return trigger.cron_value(self._started_at + now) if trigger.window else trigger.report(sources, ready)

    def _serve(self, trigger: Trigger, now: float, count: int, ready: int, sources: Load) -> _Answer:
        value = self._cache[trigger.load] if trigger.load in self._cache else self._fetch(trigger, now, ready, sources)
        answer = self._with_fallback(trigger, value, count, ready)
        if answer.is_error:
            self._has_scalers = False
            self._cache = {}
        return answer

    def _poll_trigger(self, trigger: Trigger, now: float, count: int, ready: int, sources: Load) -> _Answer:
        value = self._fetch(trigger, now, ready, sources)
        if self._keda.falls_back_in_polls:
            answer = self._with_fallback(trigger, value, count, ready)
        else:
            answer = _Answer(value, is_error=value is None)
        if trigger.cached:
            self._cache[trigger.load] = answer.value
        return answer

    def _is_active(self, served: Trigger, answer: _Answer, now: float) -> bool:
        if served.window:
            return served.window.is_open(self._started_at + now)
        return answer.is_fallback or served.is_active_at(answer.value)

    def _with_fallback(self, trigger: Trigger, value: float | None, count: int, ready: int) -> _Answer:
        """Count a trigger's failures in a row, and replace the error once they exceed the threshold."""
        if value is not None and trigger.load not in self._failures:
            return _Answer(value)
        served = self._keda.composite.trigger if self._keda.composite else trigger
        fallback = self._keda.fallback_of(served)
        if not fallback:
            return _ERROR
        failures = self._failures.pop(trigger.load, 0) + 1
        if value is None:
            self._failures[trigger.load] = failures
        self.falls_back = max(self._failures.values(), default=0) > fallback.failure_threshold
        if value is not None:
            return _Answer(value)
        if failures <= fallback.failure_threshold:
            return _ERROR
        if fallback.is_by_formula:
            return _Answer(None)
        sharing = ready if served.metric_type == "Value" else 1
        if not sharing:
            return _ERROR
        return _Answer(int(served.target * 1000 * (fallback.count(count) / sharing)) / 1000, is_fallback=True)

    def _combine(self, answers: Mapping[str, _Answer]) -> float | None:
        """One trigger's fallback takes the place of the whole formula."""
        assert self._keda.composite
        for answer in answers.values():
            if answer.is_fallback:
                return answer.value
        if _ERROR in answers.values():
            return None
        return self._keda.composite.value({name: answer.value for name, answer in answers.items()})
