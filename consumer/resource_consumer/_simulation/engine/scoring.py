"""Keeps the run's tally as its time passes."""

import math

from ..._core.compilable import compilable, compilable_apart
from ..._core.tally import Demand, add_demand, add_pods, add_slack
from .load import CPU_SOURCE, MEMORY_SOURCE, seek
from .state import State


@compilable_apart
def score(state: State) -> None:
    """Score the time up to now. Neither the pods nor the levels have changed since the last call."""
    seconds = state.now - state.scored_until
    if seconds <= 0:
        return
    cpu, memory = state.yardsticks[CPU_SOURCE].reserved, state.yardsticks[MEMORY_SOURCE].reserved
    add_pods(state.tally, state.pods.desired, cpu, memory, seconds)
    origin = state.load.first_tick * state.load.period
    for source in state.load.sources:
        source.delivered += min(source.total, source.most) * seconds
    while state.scored_until < state.now:
        end = state.now
        for source in state.load.sources:
            if source.trace.times:
                end = min(end, seek(source.trace, origin, state.scored_until))
        _score_span(state, state.scored_until, end - state.scored_until)
        state.scored_until = end


@compilable
def _score_span(state: State, start: float, seconds: float) -> None:
    pods = state.pods
    neediest = Demand(-1, -math.inf, 1.0)
    for index in range(len(state.yardsticks)):
        pod = state.yardsticks[index]
        level = _demand(state, index)
        is_driven = not math.isnan(level)
        if index <= MEMORY_SOURCE and (is_driven or pod.baseline):
            slack = state.tally.cpu if index == CPU_SOURCE else state.tally.memory
            used = pod.baseline * pods.ready + (level if is_driven else 0.0)
            add_slack(slack, pod.request * pods.desired, used, seconds)
        if is_driven and pod.capacity and level / pod.capacity > neediest.level / neediest.capacity:
            neediest = Demand(index, level, pod.capacity)
    add_demand(state.tally, start, seconds, neediest, pods.ready)


@compilable
def _demand(state: State, index: int) -> float:
    """A trace that is finer than the ticks counts by its own samples."""
    source = state.load.sources[index]
    trace = source.trace
    if not trace.times:
        return source.total
    level = trace.values[trace.index] * trace.factor
    return level * state.pods.ready if state.load.per_replica and not source.is_external else level
