"""How a queue moves: items arrive, and pods start them in order."""

import math

from ..._core.compilable import compilable, compilable_apart
from .line import SAME_TIME, Run, arrived_by, front, join, leave, pass_time
from .state import Cohort, Queue, capacity, is_paused, item_seconds, workers


@compilable_apart
def run_queue(queue: Queue, until: float) -> None:
    """Go on to `until`, with the pods as they are."""
    trace = queue.trace
    while queue.line.now < until:
        end = min(queue.paused_until, until) if is_paused(queue) else until  # the backlog peaks as a pause ends
        while trace.index + 1 < len(trace.times):
            following = trace.origin + trace.times[trace.index + 1]
            if following > queue.line.now:
                end = min(end, following)
                break
            trace.index += 1
        _run(queue, end, trace.rates[trace.index] * trace.factor if trace.times else queue.arrival_rate)


@compilable_apart
def run_once_more(queue: Queue) -> None:
    """Start what can start at this very moment."""
    _run(queue, queue.line.now, 0.0)


@compilable
def enqueue(queue: Queue, count: int) -> None:
    if count:
        queue.arrived += count
        join(queue.line, queue.line.now, 0.0, count)
        run_once_more(queue)


@compilable
def _run(queue: Queue, until: float, arrival_rate: float) -> None:
    line = queue.line
    since = line.now
    pass_time(line, until)
    progress = queue.next_item + arrival_rate * (until - since)
    count = math.floor(progress + 1e-9) if arrival_rate else 0
    if count:
        gap = 1 / arrival_rate
        join(line, min(since + (1 - queue.next_item) * gap, until), gap, count)
        queue.arrived += count
    queue.next_item = progress - count
    _end_on_leaving_pods(queue)
    if queue.settings.has_long_items:
        _start_long_items(queue, max(since, queue.paused_until))
    else:
        _finish_cohorts(queue, until)  # from before the library ran a scenario with another queue
        _start_short_items(queue, max(since, queue.paused_until))
    queue.peak_backlog = max(queue.peak_backlog, line.waiting)


@compilable
def _drop_late_items(queue: Queue, time: float) -> None:
    line = queue.line
    timeout = queue.settings.timeout
    while line.waiting:
        late = arrived_by(front(line), time - timeout - SAME_TIME)
        if not late:
            return
        leave(line, late, timeout, timeout)
        queue.dropped += late


@compilable
def _start_short_items(queue: Queue, since: float) -> None:
    """Start items as if the pods were one, as fast as all together. A wait is then too long by less than an item."""
    line = queue.line
    free_at = max(queue.next_start, since) if queue.pods else math.inf
    while True:
        _drop_late_items(queue, min(free_at, line.now))
        if not line.waiting or free_at > line.now + SAME_TIME:
            return
        run = front(line)
        queue.next_start = _start_from_run(queue, run, max(free_at, run.first), 1 / capacity(queue))
        free_at = queue.next_start


@compilable
def _start_from_run(queue: Queue, run: Run, start: float, pace: float) -> float:
    """Start items of the oldest run, one every `pace` seconds at most. Give the time for the next."""
    line = queue.line
    timeout = queue.settings.timeout
    wait = start - run.first
    if wait < SAME_TIME and run.gap >= pace * (1 - 1e-9):  # each starts as it arrives
        leave(line, run.size, 0.0, 0.0)
        queue.finished += run.size
        return run.first + run.gap * (run.size - 1) + pace
    if wait < SAME_TIME:  # a burst begins, and its first items find the idle slots
        slots = workers(queue) * queue.settings.concurrency
        busy = queue.arrival_rate * item_seconds(queue.settings) if not run.gap else 0.0
        count = max(min(math.floor(slots - busy), run.size), 1)
        leave(line, count, 0.0, 0.0)
        queue.finished += count
        return start + pace * count
    growth = pace - run.gap  # of the wait, from one item to the next
    most = min(float(run.size), max(line.now - start + SAME_TIME, 0.0) / pace + 1)
    if growth > 0 and timeout - wait < run.gap <= timeout:
        # Each that starts is the oldest that has not timed out, and those in between have.
        count = math.floor(min(most, max(run.gap * (run.size - 1) + timeout - wait, 0.0) / pace + 1))
        gone = min(max(arrived_by(run, start + pace * (count - 1) - timeout - SAME_TIME) + 1, count), run.size)
        leave(line, gone, timeout, timeout)
        queue.dropped += gone - count
    else:
        if growth:  # until the wait comes to the timeout, or to nothing
            most = min(most, max(timeout - wait if growth > 0 else wait, 0.0) / abs(growth) + 1)
        count = math.floor(most)
        leave(line, count, wait, wait + growth * (count - 1))
    queue.finished += count
    return start + pace * count


@compilable
def _start_long_items(queue: Queue, since: float) -> None:
    line = queue.line
    cohorts = queue.cohorts
    slots = workers(queue) * queue.settings.concurrency
    time = since
    while time <= line.now + SAME_TIME:
        _finish_cohorts(queue, time)
        _drop_late_items(queue, time)
        if line.waiting and cohorts and queue.started >= slots:
            _make_way(queue, time)
        arrival = front(line).first if line.waiting and queue.started < slots else math.inf
        if arrival <= time:
            _start_cohort(queue, time, slots - queue.started)
        else:
            time = min(arrival, cohorts[0].ends_at) if cohorts else arrival
    _drop_late_items(queue, line.now)


@compilable
def _finish_cohorts(queue: Queue, time: float) -> None:
    cohorts = queue.cohorts
    while cohorts and cohorts[0].ends_at <= time:
        queue.started -= cohorts[0].size
        queue.finished += cohorts[0].size
        del cohorts[0]


@compilable
def _closeness(queue: Queue) -> float:
    """Return how close together items must start to end as one cohort. So the work does not grow with their number."""
    seconds = item_seconds(queue.settings)
    return max(min(seconds / 5, 5.0), seconds / 200)


@compilable
def _make_way(queue: Queue, time: float) -> None:
    """End the first cohort early, if its ending together would make an item wait although the pods keep up."""
    run = front(queue.line)
    first = queue.cohorts[0]
    keeps_up = run.gap * capacity(queue) >= 1 - 1e-9 and run.first >= time - SAME_TIME
    if keeps_up and first.size > 1 and run.first < first.ends_at <= run.first + 2 * _closeness(queue):
        queue.cohorts[0] = Cohort(max(run.first, time), first.size, first.among)


@compilable
def _start_cohort(queue: Queue, time: float, free: int) -> None:
    seconds = item_seconds(queue.settings)
    closeness = _closeness(queue)
    run = front(queue.line)
    wait = time - run.first
    if wait < SAME_TIME:  # each starts as it arrives
        count = min(arrived_by(run, time + closeness), free)
        leave(queue.line, count, 0.0, 0.0)
        ends_at = time + run.gap * (count - 1) / 2 + seconds
    else:
        count = min(arrived_by(run, time), free)
        leave(queue.line, count, wait, wait - run.gap * (count - 1))
        ends_at = time + seconds
    queue.started += count
    cohorts = queue.cohorts
    last_end = cohorts[-1].ends_at if cohorts else -math.inf
    if ends_at - last_end < closeness and cohorts[-1].among == queue.pods:
        size = cohorts[-1].size + count
        cohorts[-1] = Cohort(last_end + (ends_at - last_end) * count / size, size, queue.pods)
    else:
        cohorts.append(Cohort(max(ends_at, last_end), count, queue.pods))


@compilable
def _end_on_leaving_pods(queue: Queue) -> None:
    """Finish or return the items that are due on removed pods. One that returns joins the end, and waits anew."""
    index = len(queue.on_leaving_pods) - 1
    while index >= 0:
        items = queue.on_leaving_pods[index]
        if items.ends_at <= queue.line.now:
            if items.returns:
                join(queue.line, queue.line.now, 0.0, items.size)
            else:
                queue.finished += items.size
            del queue.on_leaving_pods[index]
        index -= 1
