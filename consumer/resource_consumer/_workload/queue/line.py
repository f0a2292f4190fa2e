"""The items that wait, the oldest first. They arrive at even gaps, so a few numbers stand for any number of them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._core.compilable import compilable

SAME_TIME = 1e-6
_LEAST_TO_COMPACT = 64


class Run(NamedTuple):
    """Items that arrived one after another, from the time `first` on."""

    first: float
    gap: float
    size: int


@dataclass(slots=True)
class Line:
    """The runs before `head`, and `taken` items of that one, have left. `total_wait` is in item-seconds."""

    runs: list[Run] = field(default_factory=list)
    head: int = 0
    taken: int = 0
    waiting: int = 0
    now: float = 0.0
    total_wait: float = 0.0
    longest_wait: float = 0.0


@compilable
def pass_time(line: Line, now: float) -> None:
    """Count every item as waiting until `now`. `leave` takes back what is too much."""
    line.total_wait += line.waiting * (now - line.now)
    line.now = now


@compilable
def join(line: Line, first: float, gap: float, size: int) -> None:
    line.total_wait += size * (line.now - first - gap * (size - 1) / 2)
    runs = line.runs
    if line.waiting and runs[-1].gap == gap and abs(runs[-1].first + gap * runs[-1].size - first) < SAME_TIME:
        runs[-1] = Run(runs[-1].first, gap, runs[-1].size + size)
    else:
        runs.append(Run(first, gap, size))
    line.waiting += size


@compilable
def front(line: Line) -> Run:
    """Give what is left of the oldest run. Something must be waiting."""
    run = line.runs[line.head]
    return Run(run.first + run.gap * line.taken, run.gap, run.size - line.taken)


@compilable
def arrived_by(run: Run, time: float) -> int:
    if time < run.first:
        return 0
    if time >= run.first + run.gap * (run.size - 1):
        return run.size
    return math.floor((time - run.first) / run.gap) + 1


@compilable
def leave(line: Line, count: int, first_wait: float, last_wait: float) -> None:
    """Take `count` items of the oldest run. Their waits lie evenly between `first_wait` and `last_wait`."""
    run = front(line)
    mean_arrival = run.first + run.gap * (count - 1) / 2
    line.total_wait -= count * (line.now - mean_arrival - (first_wait + last_wait) / 2)
    line.longest_wait = max(line.longest_wait, first_wait, last_wait)
    line.waiting -= count
    line.taken += count
    if count == run.size:
        line.head += 1
        line.taken = 0
        _compact(line)


@compilable
def oldest_wait(line: Line) -> float:
    return max(line.now - front(line).first, 0.0) if line.waiting else 0.0


def newest_wait(line: Line) -> float:
    if not line.waiting:
        return 0.0
    run = line.runs[-1]
    return max(line.now - run.first - run.gap * (run.size - 1), 0.0)


@compilable
def _compact(line: Line) -> None:
    runs = line.runs
    if line.waiting and line.head < max(_LEAST_TO_COMPACT, len(runs) // 2):
        return
    for index in range(line.head, len(runs)):
        runs[index - line.head] = runs[index]
    for _ in range(line.head):
        del runs[len(runs) - 1]
    line.head = 0
