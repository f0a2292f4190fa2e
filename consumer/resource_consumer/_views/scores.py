"""A run's scores and its worst overloads, in words."""

from collections.abc import Iterator

from .._core.calendar import Calendar
from .._core.events import QueueRead
from .._core.overloads import Overload
from .._core.scores import Scores, format_total
from .._core.units import counted, format_elapsed, format_share

EPISODES_SHOWN = 3


def score_parts(scores: Scores) -> Iterator[tuple[str, str]]:
    """Give each figure, with a note that goes with it."""
    if scores.overloaded_seconds:
        longest = format_elapsed(scores.longest_overload_seconds or 0)
        in_all = format_elapsed(scores.overloaded_seconds)
        yield f"overloaded for {in_all}", "" if longest == in_all else f"{longest} at the longest"
        share = "an unknown share" if scores.is_throttled else format_share(scores.unserved or 0)
        yield f"{share} unserved", ""
    elif scores.overloaded_seconds is not None:
        yield "never overloaded", ""
    if scores.has_queue:
        yield from _queue_parts(scores)
    yield f"{format_total(scores.replica_hours)} replica-hours", f"{scores.peak_replicas} at the peak"
    if scores.changes:
        yield counted(scores.changes, "change"), counted(scores.reversals, "reversal")
    else:
        yield "no change of the count", ""
    for resource, slack in (("cpu", scores.cpu_slack), ("memory", scores.memory_slack)):
        if slack is not None:
            yield f"{resource} slack {slack:.0%}", ""
    of_pods = {"eviction": scores.evictions, "resize": scores.resizes, "OOM kill": scores.oom_kills}
    if counts := [counted(count, noun) for noun, count in of_pods.items() if count is not None]:
        yield counts[0], ", ".join(counts[1:])
    totals = {"cost {}": scores.cost, "{} core-hours": scores.core_hours, "{} GiB-hours": scores.gib_hours}
    if costs := [words.format(format_total(total)) for words, total in totals.items() if total is not None]:
        yield costs[0], ", ".join(costs[1:])


def _queue_parts(scores: Scores) -> Iterator[tuple[str, str]]:
    if scores.peak_backlog or scores.longest_wait_seconds:
        mean = format_elapsed(scores.mean_wait_seconds or 0)
        yield f"longest wait {format_elapsed(scores.longest_wait_seconds or 0)}", f"{mean} on average"
        yield (
            f"peak backlog {scores.peak_backlog}",
            f"{scores.final_backlog} at the end" if scores.final_backlog else "",
        )
    else:
        yield "nothing waited", ""
    if scores.dropped:
        yield f"{format_share(scores.dropped)} dropped", ""
    if scores.interrupted:
        yield f"{scores.interrupted} interrupted", ""


def describe_queue(queue: QueueRead) -> str:
    wait = f", wait {format_elapsed(queue.wait)}" if queue.backlog else ""
    dropped = f", {queue.dropped} dropped" if queue.dropped else ""
    return f"backlog {queue.backlog}{wait}{dropped}"


def describe_scores(scores: Scores) -> str:
    return "scores: " + "; ".join(", ".join(filter(None, part)) for part in score_parts(scores))


def describe_overload(overload: Overload, calendar: Calendar) -> str:
    load = f"{'with' if overload.is_throttled else 'at worst'} {overload.describe_load()}"
    start = calendar.format_with_zone(overload.start)
    return f"overloaded from {start} for {format_elapsed(overload.seconds)}, {load}"
