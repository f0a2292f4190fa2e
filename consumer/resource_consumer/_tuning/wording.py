"""Phrases about settings and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._core.scores import Scores, format_score
from .._core.units import format_elapsed
from .choices import Choice
from .evaluation import Conditions


def hours(amount: float) -> str:
    return f"{amount:.3g}" if amount < 100 else f"{amount:.0f}"


def show_score(key: str, value: float) -> str:
    if key.endswith("_seconds"):
        return format_elapsed(value)
    if key.endswith("_slack"):
        return f"{value:.0%}"
    return hours(value) if key == "replica_hours" else format_score(key, value)


def describe_service(scores: Scores) -> str:
    figure = format_elapsed(scores.service_seconds)
    if scores.has_queue:
        return f"a wait of {format_elapsed(scores.mean_wait_seconds or 0)} on average and {figure} at most"
    return f"overloaded for {figure}"


def more_or_less(after: float, before: float, less: str = "fewer") -> str:
    if not before:
        return f"{hours(after)} more"
    share = abs(after / before - 1)
    return f"{share:.{0 if share >= 0.095 else 1}%} {'more' if after > before else less}"


def describe_values(choices: Sequence[Choice], values: Mapping[str, Any]) -> str:
    """Those that differ from today's."""
    settings = [(each.setting, values.get(each.setting.name, each.setting.value)) for each in choices]
    return ", ".join(f"{s.name} {s.show(value)}" for s, value in settings if value != s.value) or "today's settings"


def describe_excess(scores: Scores, bounds: Mapping[str, float], keys: Sequence[str]) -> str:
    def figure(key: str, amount: float | None) -> str:
        return format_elapsed(amount or 0) if key.endswith("_seconds") else format_score(key, amount or 0)

    return " and ".join(
        f"{key.removesuffix('_seconds')} {figure(key, getattr(scores, key))}, above {figure(key, bounds.get(key))}"
        for key in keys
    )


def describe_conditions(conditions: Conditions) -> str:
    """Say, with a space in front, that a figure is from one of the search's runs and not from the typical one."""
    return f" with {conditions.load - 1:.0%} more load" if conditions.load > 1 else " in one seeded run"
