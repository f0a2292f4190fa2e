"""KEDA's operator for callers that hold loads by name, and its polls in words. The rules are in `operator_rules`."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..._core.absent import none_if_nan
from ..._core.load import Load
from ..._core.units import format_duration
from .operator_rules import PollReason, PollResult, poll, refuse_overflow, serve
from .operator_state import operator_state
from .scaled_object import ScaledObject

Values: TypeAlias = dict[str, float | None]  # by the load of one of the HPA's metrics; None cannot be read

_WHY = {
    PollReason.PAUSED: "it is paused there",
    PollReason.ACTIVATED: "a trigger is active",
    PollReason.ACTIVATED_BY_FALLBACK: "a trigger falls back",
    PollReason.MINIMUM: "that is minReplicaCount",
    PollReason.NEVER_ACTIVE: "no trigger has been active yet",
}


class Poll(NamedTuple):
    """`why` tells of a change of the count."""

    replicas: int
    values: Values
    active: bool
    why: str
    reason: PollReason


def describe_poll(keda: ScaledObject, polled: Sequence[float], result: PollResult) -> Poll:
    """Put names and words to a poll and the values that it found."""
    reason = PollReason(result.reason)
    if reason == PollReason.COOLED_DOWN:
        why = f"no trigger has been active for {format_duration(keda.spec.cooldown_period)}"
    else:
        why = _WHY.get(reason, "")
    values = {} if reason == PollReason.PAUSED else _by_load(keda, polled)
    return Poll(result.replicas, values, result.active, why, reason)


def _by_load(keda: ScaledObject, values: Sequence[float]) -> Values:
    return {load: none_if_nan(values[index]) for index, load in enumerate(keda.served)}


class Operator:
    """`started_at` is the wall clock at time 0, when the ScaledObject is new and its scalers have been built.

    Its methods take the desired and the ready count, and what the triggers' sources hold.
    """

    def __init__(self, keda: ScaledObject, started_at: float) -> None:
        self.is_paused = keda.spec.is_paused
        self._keda = keda
        self._started_at = started_at
        self._state = operator_state(keda)

    @property
    def falls_back(self) -> bool:
        return self._state.falls_back

    def read(self, now: float, count: int, ready: int, sources: Load) -> Values:
        """Serve one sync of the HPA."""
        self._set_inputs(now, sources)
        serve(self._state, count, ready)
        refuse_overflow(self._keda, self._state)
        return _by_load(self._keda, self._state.values)

    def poll(self, now: float, count: int, ready: int, sources: Load) -> Poll:
        self._set_inputs(now, sources)
        result = poll(self._state, now, count, ready)
        refuse_overflow(self._keda, self._state)
        return describe_poll(self._keda, self._state.values, result)

    def _set_inputs(self, now: float, sources: Load) -> None:
        for index, (load, trigger) in enumerate(self._keda.triggers.items()):
            inputs = self._state.triggers[index]
            if trigger.window:
                inputs.is_open = trigger.window.is_open(self._started_at + now)
            else:
                inputs.level = float(sources.levels.get(load, math.nan))
                inputs.is_failing = load in sources.failing
                inputs.is_unreachable = load in sources.unreachable
