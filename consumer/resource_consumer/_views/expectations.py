"""What a step expects of the count, in words."""

from .._core.events import StepStarted
from .._core.units import counted, format_duration


def describe_expected(step: StepStarted) -> str:
    expected = step.expected
    parts = []
    if goal := _describe_goal(step):
        parts.append(f"{goal} within {format_duration(expected['within'])}" if "within" in expected else goal)
    if expected.get("not_before"):
        parts.append(f"not before {format_duration(expected['not_before'])}")
    if expected.get("hold"):
        parts.append(f"held for {format_duration(expected['hold'])}")
    for key in ("never_above", "never_below"):
        if key in expected:
            parts.append(f"{key.replace('_', ' ')} {expected[key]:.0f}")
    return ", ".join(parts)


def describe_waiting(step: StepStarted, count: int, now: float) -> str:
    """Say how much of the step's deadline has passed, or nothing if `count` is not short of a goal."""
    expected = step.expected
    goal = _describe_goal(step)
    if not goal or "within" not in expected or expected["low"] <= count <= expected["high"]:
        return ""
    return f"waiting for {goal}: {format_duration(round(now - step.t))} of {format_duration(expected['within'])}"


def _describe_goal(step: StepStarted) -> str:
    if not {"low", "high"} <= step.expected.keys():
        return ""
    low = round(step.expected["low"])
    high = round(step.expected["high"])
    return counted(low, "replica") if low == high else f"{low} to {high} replicas"
