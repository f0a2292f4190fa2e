"""Phrases about settings and scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._core.scores import Scores, format_score, format_total
from .._core.units import format_elapsed
from .choices import Choice
from .costs import COST_NAMES

SCORE_NAMES = {
    **COST_NAMES,
    "overloaded_seconds": "overloaded",
    "longest_overload_seconds": "at the longest",
    "unserved": "unserved",
    "longest_wait_seconds": "longest wait",
    "mean_wait_seconds": "mean wait",
    "peak_backlog": "peak backlog",
    "final_backlog": "still waiting",
    "dropped": "dropped",
    "interrupted": "interrupted",
    "peak_replicas": "peak replicas",
    "changes": "changes",
    "reversals": "reversals",
    "cpu_slack": "cpu slack",
    "memory_slack": "memory slack",
    "evictions": "evictions",
    "resizes": "resizes",
    "oom_kills": "OOM kills",
}
# For a reader who has no manual.
SCORE_MEANINGS = {
    "cost": "Cost of the requested CPU and memory",
    "core_hours": "CPU requested, in core-hours",
    "gib_hours": "Memory requested, in GiB-hours",
    "replica_hours": "Pods over time, in replica-hours",
    "overloaded_seconds": "Time overloaded: more load than the ready pods can serve",
    "unserved": "Share of the load that they could not serve",
    "longest_wait_seconds": "Longest wait of an item",
    "mean_wait_seconds": "Mean wait of an item",
    "final_backlog": "Items that still wait at the end",
    "dropped": "Share of the items that timed out",
    "interrupted": "Items whose pod was removed before they were done",
    "oom_kills": "Containers killed for their memory",
    "peak_replicas": "Most pods at one time",
}


def show_score(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key.endswith("_seconds"):
        return format_elapsed(value)
    if key.endswith("_slack"):
        return f"{value:.0%}"
    return format_total(value) if key in COST_NAMES else format_score(key, value)


def show_score_of(scores: Scores, key: str) -> str:
    if scores.is_unknown(key):
        return "unknown"
    return show_score(key, getattr(scores, key))


def meaning_rows(scores: Sequence[Scores]) -> list[tuple[str, ...]]:
    """Give the main scores, a column for each."""
    known = [key for key in SCORE_MEANINGS if any(getattr(each, key) is not None for each in scores)]
    shown = [key for key in known if key != "replica_hours" or key == known[0]]
    return [(SCORE_MEANINGS[key], *(show_score_of(each, key) for each in scores)) for key in shown]


def describe_service(scores: Scores) -> str:
    figure = format_elapsed(scores.service_seconds)
    if scores.has_queue:
        return f"a wait of {format_elapsed(scores.mean_wait_seconds or 0)} on average and {figure} at most"
    return f"overloaded for {figure}"


def describe_cost(key: str, after: float, before: float) -> str:
    """Give what follows "costs", such as "12% fewer core-hours"."""
    unit = "" if key == "cost" else f" {COST_NAMES[key]}"
    less = "less" if key == "cost" else "fewer"
    if not before:
        return f"{format_total(after)} more{unit}"
    share = abs(after / before - 1)
    if share < 0.0005:
        return f"the same{unit}"
    decimals = 0 if share >= 0.095 else 1
    return f"{share:.{decimals}%} {'more' if after > before else less}{unit}"


def describe_values(choices: Sequence[Choice], values: Mapping[str, Any]) -> str:
    """List the values that differ from today's."""
    settings = [(each.setting, values.get(each.setting.name, each.setting.value)) for each in choices]
    changed = [f"{setting.name} {setting.show(value)}" for setting, value in settings if value != setting.value]
    return ", ".join(changed) or "today's settings"


def describe_excess(scores: Scores, bounds: Mapping[str, float], keys: Sequence[str]) -> str:
    def figure(key: str, amount: float | None) -> str:
        return format_elapsed(amount or 0) if key.endswith("_seconds") else format_score(key, amount or 0)

    return " and ".join(
        f"{key.removesuffix('_seconds')} {figure(key, getattr(scores, key))}, above {figure(key, bounds.get(key))}"
        for key in keys
    )
