"""How a history was read, in sentences and in figures."""

from collections.abc import Iterator
from typing import Any

from .._core.load import CPU
from .._core.scan import format_moment
from .._core.units import format_amount, format_duration, format_elapsed
from .fit import Fitted
from .history import History
from .measures import UNKNOWN_START, Measures
from .replay import LONG_GAP


def measured_figures(history: History, measures: Measures) -> dict[str, Any]:
    samples = len(history.desired)
    return {
        "ready_after_seconds": measures.ready_after,
        "node_wait_seconds": measures.node_wait,
        "startup_cpu": measures.startup_cpu,
        "startup_seconds": measures.startup_seconds,
        "noise": round(measures.noise, 4),
        "idle_cpu": measures.idle_cpu,
        "idle_memory": measures.idle_memory,
        "throttled_seconds": history.throttled_seconds,
        "mean_cpu": {name: round(sum(filter(None, each)) / samples, 1) for name, each in history.cpu.items()},
    }


def describe_origin_of_behavior(history: History, fitted: Fitted) -> str:
    if history.behavior_source:
        return f"its `behavior` is from {history.behavior_source}"
    window = (fitted.behavior or {}).get("scaleDown", {}).get("stabilizationWindowSeconds")
    found = "the default" if window is None else f"a window of {format_duration(window)} for scaling down"
    return f"its `behavior` is not exported, so it was fitted, as {found}"


def notes_on(history: History, measures: Measures) -> Iterator[str]:
    stretch = f"{format_duration(history.seconds)} from {format_moment(history.start)}"
    if history.seconds < 86_000:
        stretch += ", and so lacks a part of the day"
    yield f"the history is the {stretch}"
    if history.past:
        yield f"its settings changed after {format_duration(history.stretch.seconds)}, and the fit ends there"
    gaps = history.total(CPU).count(None) * history.step
    if gaps >= LONG_GAP:
        yield f"its CPU is missing for {format_duration(gaps)}, and is there taken from the count if that is known"
    if history.window > 90:
        yield f"CPU is a mean over {format_duration(history.window)}, which hides shorter spikes"
    if measures.noise:
        yield f"the HPA's readings vary by {measures.noise:.0%} more than the series, so the replay has noise too"
    if measures.ready_after is None:
        yield f"no series says how long a pod takes to start, so {format_duration(UNKNOWN_START)} is assumed"
    else:
        yield f"a pod is ready after {format_elapsed(measures.ready_after)}"
    if measures.startup_cpu:
        yield f"it uses {measures.startup_cpu}m more for its first {format_duration(measures.startup_seconds)}"
    if measures.idle_cpu:
        yield f"an idle pod uses {format_amount(CPU, measures.idle_cpu)}"
    if sidecars := sorted(history.setup.containers.keys() - {history.main}):
        yield f"container {history.main} does the work, beside {', '.join(sidecars)}"
    if history.hpa.startswith("keda-hpa-"):
        yield "its HPA is KEDA's, so any change belongs in the ScaledObject"
