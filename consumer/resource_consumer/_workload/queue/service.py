"""How a queue moves: items arrive, pods start them in order, and pods come and go."""

import math

from ..._core.compilable import compilable
from .line import SAME_TIME, Run, arrived_by, front, join, leave, pass_time
from .state import (
    GOLDEN_RATIO,
    Cohort,
    Queue,
    busy_with_short_items,
    capacity,
    has_long_items,
    item_seconds,
    workers,
)


@compilable
def run_queue(queue: Queue, until: float) -> None:
    """Go on to `until`, with the pods and the rate of arrivals as they are."""
    if queue.line.now < queue.paused_until < until:
        _run(queue, queue.paused_until)  # the backlog peaks there
    if queue.line.now < until:
        _run(queue, until)


@compilable
def enqueue(queue: Queue, count: int) -> None:
    if count:
        queue.arrived += count
        join(queue.line, queue.line.now, 0.0, count)
        _run(queue, queue.line.now)


@compilable
def change_workers(queue: Queue, ready: int, left: int, crashed: int) -> None:
    """Take note that there are now `ready` pods, after some have `left` in good order and some have `crashed`."""
    if ready == queue.pods and not (left or crashed):
        return
    now = queue.line.now
    _remove_pods(queue, crashed, 0.0)
    _remove_pods(queue, max(left, queue.pods - ready), queue.settings.grace)
    queue.pods = ready
    delay = now + queue.settings.pause - max(queue.paused_until, now)
    if delay > 0 and now > 0:  # the pods that are there at the start are at work
        queue.paused_until = now + queue.settings.pause
        for index in range(len(queue.cohorts)):
            queue.cohorts[index] = Cohort(queue.cohorts[index].ends_at + delay, queue.cohorts[index].size, False)
    _run(queue, now)


@compilable
def _run(queue: Queue, until: float) -> None:
    line = queue.line
    since = line.now
    pass_time(line, until)
    progress = queue.next_item + queue.arrival_rate * (until - since)
    count = math.floor(progress + 1e-9)
    if count:
        gap = 1 / queue.arrival_rate
        join(line, min(since + (1 - queue.next_item) * gap, until), gap, count)
        queue.arrived += count
    queue.next_item = progress - count
    _end_on_leaving_pods(queue)
    if has_long_items(queue.settings):
        _start_long_items(queue, max(since, queue.paused_until))
    else:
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
    """The pods act as one that is as fast as all together. That makes a wait too long by less than an item takes."""
    line = queue.line
    free_at = max(queue.next_start, since) if queue.pods else math.inf
    while True:
        _drop_late_items(queue, min(free_at, line.now))
        if not line.waiting or free_at > line.now + SAME_TIME:
            return
        run = front(line)
        free_at = queue.next_start = _start_from_run(queue, run, max(free_at, run.first), 1 / capacity(queue))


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
        while cohorts and cohorts[0].ends_at <= time:
            queue.started -= cohorts[0].size
            queue.finished += cohorts[0].size
            del cohorts[0]
        _drop_late_items(queue, time)
        arrival = front(line).first if line.waiting and queue.started < slots else math.inf
        if arrival <= time:
            _start_cohort(queue, time, slots - queue.started)
        else:
            time = min(arrival, cohorts[0].ends_at) if cohorts else arrival
    _drop_late_items(queue, line.now)


@compilable
def _start_cohort(queue: Queue, time: float, free: int) -> None:
    """Items that start close together end together. So the work does not grow with their number."""
    seconds = item_seconds(queue.settings)
    closeness = max(min(seconds / 5, 5.0), seconds / 200)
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
    if cohorts and ends_at - cohorts[-1].ends_at < closeness:
        size = cohorts[-1].size + count
        cohorts[-1] = Cohort(cohorts[-1].ends_at + (ends_at - cohorts[-1].ends_at) * count / size, size, False)
    else:
        cohorts.append(Cohort(ends_at, count, False))


@compilable
def _remove_pods(queue: Queue, count: int, grace: float) -> None:
    """Nothing picks idle pods to go, so these have their share of all that is in progress."""
    count = min(count, queue.pods)
    if count <= 0:
        return
    deadline = queue.line.now + grace
    luck = queue.luck = (queue.luck + GOLDEN_RATIO) % 1
    share = count / queue.pods
    cut_short = math.floor(busy_with_short_items(queue) * share * (1 - grace / item_seconds(queue.settings)) + luck)
    if cut_short > 0:
        queue.finished -= cut_short
        _hand_to_leaving_pods(queue, Cohort(deadline, cut_short, True))
    seen = taken = 0
    index = len(queue.cohorts) - 1
    while index >= 0:
        ends_at = queue.cohorts[index].ends_at
        size = queue.cohorts[index].size
        seen += size
        lost = (seen * count + math.floor(luck * queue.pods)) // queue.pods - taken
        taken += lost
        if lost:
            _hand_to_leaving_pods(queue, Cohort(min(ends_at, deadline), lost, ends_at > deadline))
            queue.cohorts[index] = Cohort(ends_at, size - lost, False)
        if lost == size:
            del queue.cohorts[index]
        index -= 1
    queue.started -= taken
    queue.pods -= count


@compilable
def _hand_to_leaving_pods(queue: Queue, cohort: Cohort) -> None:
    queue.on_leaving_pods.append(cohort)
    if cohort.returns:
        queue.interrupted += cohort.size


@compilable
def _end_on_leaving_pods(queue: Queue) -> None:
    """An item that goes back joins the end of the line, and its wait begins anew."""
    index = len(queue.on_leaving_pods) - 1
    while index >= 0:
        cohort = queue.on_leaving_pods[index]
        if cohort.ends_at <= queue.line.now:
            if cohort.returns:
                join(queue.line, queue.line.now, 0.0, cohort.size)
            else:
                queue.finished += cohort.size
            del queue.on_leaving_pods[index]
        index -= 1
