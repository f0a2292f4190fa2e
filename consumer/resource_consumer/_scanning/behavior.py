"""How an autoscaler behaves, in words, from its manifests alone."""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from .._autoscaling.hpa.arithmetic import Hpa
from .._autoscaling.hpa.spec import Metric
from .._core.load import label
from .._core.units import counted, format_amount, format_duration
from .._scenario.scenario import Scenario
from .._scenario.shapes import Line
from .._scenario.steps import Step
from .._tuning.evaluation import evaluate
from .._tuning.variations import Conditions

_SEEDS = 5
_NEAR_TARGET = 0.98  # a load just under the target, so that the count rests
_SETTLING = 120.0
_PATIENCE = 480.0, 7200.0  # a longer run only if the short one does not get there


def describe_behavior(scenario: Scenario) -> Iterator[str]:
    hpa = scenario.autoscaler
    keda = scenario.autoscalers.keda
    if not hpa:
        return
    driven = [each for each in hpa.spec.metrics if hpa.loads_of(each) == [each.load]]
    for metric in driven:
        yield _describe_threshold(hpa, metric)
    if keda and hpa.idle_count is not None:
        yield f"with no trigger active for {format_duration(keda.spec.cooldown_period)}, it goes to {hpa.idle_count}"
    spread = [each for each in driven if each.source.target.type != "Value" and not hpa.is_mean(each)]
    if keda and (keda.has_cron or keda.spec.is_paused or len(driven) < len(hpa.spec.metrics)):
        yield "its count depends on a clock, a formula or a pause, so write a scenario to see how fast it moves"
    elif spread:
        yield from _describe_speed(scenario, hpa, spread[0])


def _describe_threshold(hpa: Hpa, metric: Metric) -> str:
    def amount(value: float) -> str:
        return format_amount(metric.load, value)

    aim = hpa.target_per_pod(metric)
    least, most = max(hpa.spec.min_replicas, 1), hpa.spec.max_replicas
    above = aim * (1 + hpa.tolerances()[1])
    if least == most:
        return f"it stays at {counted(least, 'pod')} at any {label(metric.load)}"
    if metric.source.target.type == "Value":
        return f"it grows while {label(metric.load)} is above {amount(above)}, up to {most} pods"
    first = (
        f"it scales up above {label(metric.load)} {amount(above)} a pod, which is {amount(above * least)} on {least}"
    )
    return f"{first}. Its {most} pods are on target at {amount(aim * most)}"


def _describe_speed(scenario: Scenario, hpa: Hpa, metric: Metric) -> Iterator[str]:
    """Time a doubling of the load, and its return. Start from a few pods, since one more tests no policy."""
    least, most = max(hpa.spec.min_replicas, 1), hpa.spec.max_replicas
    start = max(least, min(4, most // 2))
    if 2 * start > most:
        yield f"it cannot meet a doubling of the load on {start}, since its maximum is {most}"
        return
    level = _NEAR_TARGET * hpa.target_per_pod(metric) * start
    # The tolerance may leave it short of the exact count.
    below, above = hpa.tolerances()
    enough = math.ceil(2 * start * _NEAR_TARGET / (1 + above))
    back = max(math.floor(start / max(1 - below, 0.5)), start)
    up = _time_to(scenario, metric, start, (level, 2 * level), enough)
    down = _time_to(scenario, metric, 2 * start, (2 * level, level), min(back, 2 * start - 1))
    ready = scenario.time_to_ready
    never = f"over {format_duration(_PATIENCE[-1])}"
    rise = never if up is None else f"about {_rounded(up + ready)}, with pods that start in {format_duration(ready)}"
    yield f"to meet a doubling of the load on {counted(start, 'pod')} takes {rise}"
    yield f"to come down again takes {never if down is None else f'about {_rounded(down)}'}"


def _time_to(scenario: Scenario, metric: Metric, start: int, levels: tuple[float, float], goal: int) -> float | None:
    """Give the usual time from the change of the load until the count has got there."""
    assert scenario.autoscaler
    idle = {load: Line(0, 0) for load in scenario.autoscaler.loads}
    scenario = replace(scenario, workload=replace(scenario.workload, replicas=start))
    for patience in _PATIENCE:
        steps = [
            Step(
                "",
                idle | {metric.load: Line(level, level)},
                seconds,
                allow=frozenset({"saturation"}),
                container=metric.container or "",
            )
            for level, seconds in zip(levels, (_SETTLING, patience), strict=True)
        ]
        played = replace(scenario, steps=steps)
        resolved = played.resolve(played.autoscaler)
        times = []
        for seed in range(_SEEDS):
            counts = evaluate(played, resolved, Conditions(seed), keeps_counts=True).counts
            there = (time for time, count in counts if (count >= goal if goal > start else count <= goal))
            times.append(next((time - _SETTLING for time in there if time >= _SETTLING), math.inf))
        if median(times) < math.inf:
            return median(times)
    return None


def _rounded(seconds: float) -> str:
    """Round up to whole syncs, since another run may differ by one or two."""
    return format_duration(math.ceil(seconds / 15) * 15)
