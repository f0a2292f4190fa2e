"""What becomes of a queue's work when pods come and go."""

import math

from ..._core.compilable import compilable_apart
from .service import run_once_more
from .state import GOLDEN_RATIO, Cohort, Departures, Leaving, Queue, busy_with_short_items, item_seconds, workers


@compilable_apart
def change_workers(queue: Queue, ready: int, gone: Departures) -> None:
    """Take note that there are now `ready` pods."""
    if ready == queue.pods and not (gone.removed or gone.retired or gone.crashed):
        return
    now = queue.line.now
    _remove_pods(queue, gone.crashed, 0.0, False)
    _remove_pods(queue, gone.retired, queue.settings.grace, True)
    _remove_pods(queue, max(gone.removed, queue.pods - ready), queue.settings.grace, False)
    queue.pods = ready
    queue.most_workers = max(queue.most_workers, workers(queue))
    delay = now + queue.settings.pause - max(queue.paused_until, now)
    if delay > 0 and now > 0:  # the pods that are there at the start are at work
        queue.paused_until = now + queue.settings.pause
        for index in range(len(queue.cohorts)):
            cohort = queue.cohorts[index]
            queue.cohorts[index] = Cohort(cohort.ends_at + delay, cohort.size, cohort.among)
    run_once_more(queue)


@compilable_apart
def _remove_pods(queue: Queue, count: int, grace: float, are_oldest: bool) -> None:
    """Remove pods with their share of the items in progress, since nothing picks idle pods to go."""
    count = min(count, queue.pods)
    if count <= 0:
        return
    deadline = queue.line.now + grace
    queue.luck = (queue.luck + GOLDEN_RATIO) % 1
    luck = queue.luck
    share = count / queue.pods
    cut_short = math.floor(busy_with_short_items(queue) * share * (1 - grace / item_seconds(queue.settings)) + luck)
    if cut_short > 0:
        queue.finished -= cut_short
        queue.interrupted += cut_short
        queue.on_leaving_pods.append(Leaving(deadline, cut_short, True))
    queue.pods -= count
    due = luck
    for index in range(len(queue.cohorts) - 1, -1, -1):
        cohort = queue.cohorts[index]
        due += cohort.size * (min(count / cohort.among, 1.0) if are_oldest else share)
        among = cohort.among - count if are_oldest else min(cohort.among, queue.pods)
        lost = min(math.floor(due), cohort.size)
        due -= lost
        queue.cohorts[index] = Cohort(cohort.ends_at, cohort.size, among)
        _hand_over(queue, index, lost, deadline)
    slots = workers(queue) * queue.settings.concurrency
    while queue.started > slots:
        _hand_over(queue, 0, min(queue.started - slots, queue.cohorts[0].size), deadline)


@compilable_apart
def _hand_over(queue: Queue, index: int, count: int, deadline: float) -> None:
    """Move items of one cohort to the pods that leave, and that are stopped at `deadline`."""
    if not count:
        return
    cohort = queue.cohorts[index]
    returns = cohort.ends_at > deadline
    queue.on_leaving_pods.append(Leaving(min(cohort.ends_at, deadline), count, returns))
    queue.interrupted += count if returns else 0
    queue.started -= count
    if count == cohort.size:
        del queue.cohorts[index]
    else:
        queue.cohorts[index] = Cohort(cohort.ends_at, cohort.size - count, cohort.among)
