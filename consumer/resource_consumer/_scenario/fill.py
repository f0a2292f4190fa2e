"""Filling memory costs CPU. Where that would show, the CPU share pays for it, and so sets its pace."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from .._autoscaling.hpa.arithmetic import Hpa
from .._core.load import CPU, LEAST_FILL_MILLICORES, MEMORY
from .._core.units import GIB, format_amount, format_duration
from .expectation import DEFAULT_WITHIN
from .steps import Step

# With small pages. Huge ones cost a tenth of this, and nothing tells before the run whether a node has them.
_MILLICORE_SECONDS_PER_BYTE = 600 / GIB


def holds_cpu_steady(driven: Collection[str], hpa: Hpa | None) -> bool:
    """Say whether memory is driven where CPU is driven too, or is read."""
    if MEMORY not in driven:
        return False
    return CPU in driven or bool(hpa and any(metric.load == CPU for metric in hpa.spec.metrics))


def check_fill(steps: Sequence[Step], hpa: Hpa | None, replicas: int, period: float) -> Iterator[str]:
    held = 0.0
    for step in steps:
        pods = max(replicas, 1) if step.per_replica else 1
        first = step.levels_at(0).get(MEMORY, 0) * pods
        if holds_cpu_steady(step.shapes, hpa):
            cpu = step.shapes[CPU].peak * pods if CPU in step.shapes else 0
            pace = max(cpu, LEAST_FILL_MILLICORES * max(replicas, 1))
            patience = max(DEFAULT_WITHIN, step.duration, step.expect.within if step.expect else 0)
            moving = step.shapes[MEMORY].seconds
            for rise, seconds in ((first - held, patience), (_rise(step, period) * pods, moving)):
                if seconds and rise * _MILLICORE_SECONDS_PER_BYTE > pace * seconds:
                    yield _too_slow(step, rise, seconds, cpu)
        held = step.levels_at(step.duration).get(MEMORY, 0) * pods


def _rise(step: Step, period: float) -> float:
    """Add up all that memory goes up by during the step."""
    shape = step.shapes[MEMORY]
    ticks = shape.turns(1, math.ceil(shape.seconds / period) + 1, period)
    levels = (shape.at(tick * period) for tick in (0, *ticks))
    return sum(max(0.0, after - before) for before, after in pairwise(levels))


def _too_slow(step: Step, rise: float, seconds: float, cpu: float) -> str:
    needed = format_amount(CPU, math.ceil(rise * _MILLICORE_SECONDS_PER_BYTE / seconds))
    return (
        f"step {step.name!r} fills {format_amount(MEMORY, rise)} of memory, which is paid for out of its CPU load. "
        f"To do that in {format_duration(seconds)} takes {needed}, and it has {format_amount(CPU, cpu)}: "
        "raise `cpu`, ask for less memory, or lengthen the step"
    )
