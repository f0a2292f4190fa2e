"""How the count moved in a step, and how soon, in words."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._core.units import counted, format_elapsed
from .step_summary import StepSummary

_STAGES = {"hpa_saw": "saw the load", "hpa_decided": "decided", "pods_ready": "had the pods ready"}


class _Reaction(NamedTuple):
    decided: float
    ready: float | None


def describe_path(step: StepSummary) -> str:
    if step.changes >= len(step.path):
        return f"{step.changes} changes, ending at {counted(step.path[-1], 'replica')}" if step.path else ""
    return " -> ".join([*map(str, step.path[:-1]), counted(step.path[-1], "replica")])


def describe_reaction(step: StepSummary) -> str:
    times = seconds_to_milestones(step)
    if "hpa_saw" in times:  # a real HPA reports its reading only after it has acted on it
        times["hpa_saw"] = min(times["hpa_saw"], times.get("hpa_decided", math.inf))
    stages = [f"{text} after {format_elapsed(max(times[key], 0))}" for key, text in _STAGES.items() if key in times]
    return f"the autoscaler {', '.join(stages)}" if stages else ""


def seconds_to_milestones(step: StepSummary) -> dict[str, float]:
    times = step.ended.milestones if step.ended else {}
    return {key: time - times.get("load_sent", step.started.t) for key, time in times.items() if key != "load_sent"}


def reaction_parts(steps: Sequence[StepSummary]) -> Iterator[tuple[str, str]]:
    """For each direction in which the count got to where a step expected it: a figure, and what goes with it."""
    found: dict[str, list[_Reaction]] = {"up": [], "down": []}
    for step in steps:
        times = seconds_to_milestones(step)
        if "hpa_decided" in times and step.path[:1] != step.path[-1:]:
            direction = "up" if step.path[-1] > step.path[0] else "down"
            found[direction].append(_Reaction(times["hpa_decided"], times.get("pods_ready")))
    for direction, reactions in found.items():
        if reactions:
            ready = [each.ready for each in reactions if each.ready is not None and direction == "up"]
            notes = [f"pods ready after {_span(ready)}"] if ready else []
            if len(reactions) > 1:
                notes.append(f"in {len(reactions)} steps")
            yield f"scaled {direction} after {_span([each.decided for each in reactions])}", ", ".join(notes)


def _span(times: Sequence[float]) -> str:
    soonest, latest = (format_elapsed(max(time, 0)) for time in (min(times), max(times)))
    return soonest if soonest == latest else f"{soonest} to {latest}"
