"""KEDA's operator for one ScaledObject. It polls to go to zero and back, and it serves the HPA its values."""

import copy
import math
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

from ..._core.units import format_duration
from .scaled_object import ScaledObject
from .triggers import Trigger

Values: TypeAlias = dict[str, float | None]  # by load; None is an error


class Poll(NamedTuple):
    """`why` tells of a change of the count."""

    replicas: int
    values: Values
    active: bool = False
    why: str = ""


class Operator:
    """`started_at` is the wall clock at time 0, when the ScaledObject is new.

    Its methods take the desired and the ready count, and the sources' values with those among them that fail.
    """

    def __init__(self, keda: ScaledObject, started_at: float) -> None:
        spec = self._spec = keda.spec
        self.is_paused, self.falls_back = spec.is_paused, False
        self._triggers, self._started_at = [*keda.triggers.values()], started_at
        self._always_active = not self._triggers or spec.is_set("force-activation")
        self._may_rise, self._may_fall = (not spec.is_set(f"paused-scale-{way}") for way in ("out", "in"))
        self._idle_at = float(spec.initial_cooldown_period or -math.inf)
        self._failures: dict[str, int] = {}
        self._cache: Values = {}

    def fork(self) -> "Operator":
        twin = copy.copy(self)
        twin._failures, twin._cache = {**self._failures}, {**self._cache}
        return twin

    def read(self, now: float, count: int, ready: int, levels: Mapping[str, float], failing: Collection[str]) -> Values:
        """For one sync of the HPA. Its reads count as failures too."""
        values = {}
        for trigger in self._triggers:
            load = trigger.load
            value = self._cache[load] if load in self._cache else self._fetch(trigger, now, levels, failing)
            values[load] = self._or_fallback(trigger, value, count, ready) if self._spec.fallback else value
            if values[load] is None:
                self._cache = {}  # an error rebuilds the scalers, and until the next poll nothing is cached
        return values

    def poll(self, now: float, count: int, ready: int, levels: Mapping[str, float], failing: Collection[str]) -> Poll:
        spec, values, active, failed = self._spec, Values(), self._always_active, False
        if self.is_paused:
            return Poll(count if spec.paused_count is None else spec.paused_count, values, False, "it is paused there")
        for trigger in self._triggers:
            own = self._fetch(trigger, now, levels, failing)
            value = values[trigger.load] = self._or_fallback(trigger, own, count, ready) if spec.fallback else own
            if value is None:
                failed = True
            elif own is None or own > trigger.activation:
                active = True
            if trigger.cached:
                self._cache[trigger.load] = value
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

    def _fetch(
        self, trigger: Trigger, now: float, levels: Mapping[str, float], failing: Collection[str]
    ) -> float | None:
        if trigger.window:
            return trigger.in_window * trigger.window.is_open(self._started_at + now)
        return trigger.scaler.report(levels.get(trigger.load), failing=trigger.load in failing)

    def _or_fallback(self, trigger: Trigger, value: float | None, count: int, ready: int) -> float | None:
        fallback, failures = self._spec.fallback, self._failures
        assert fallback
        if value is not None and trigger.load not in failures:
            return value
        if value is None:
            failures[trigger.load] = failures.get(trigger.load, 0) + 1
        else:
            del failures[trigger.load]
        self.falls_back = max(failures.values(), default=0) > fallback.failure_threshold
        sharing = ready if trigger.metric_type == "Value" else 1
        if failures.get(trigger.load, 0) <= fallback.failure_threshold or not sharing:
            return value
        return int(trigger.target * 1000 * (fallback.count(count) / sharing)) / 1000
