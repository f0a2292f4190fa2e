"""The queue's rules, against one that follows every item."""

import heapq
import math
import random
from itertools import pairwise

import pytest

from resource_consumer._workload.queue.keeper import queue_event
from resource_consumer._workload.queue.service import enqueue, run_queue
from resource_consumer._workload.queue.state import (
    Departures,
    Queue,
    QueueSettings,
    cpu_level,
    item_seconds,
    metric_level,
)
from resource_consumer._workload.queue.workers import change_workers

NOBODY = Departures(0, 0, 0)


def read(queue):
    return queue_event(queue, queue.line.now)


def served_by(pods, luck=0.5, **settings):
    made = QueueSettings(**settings)
    queue = Queue(made._replace(has_long_items=item_seconds(made) > 5), luck=luck)
    change_workers(queue, pods, NOBODY)
    return queue


def random_settings(rng):
    concurrency, seconds = rng.choice([1, 1, 3]), rng.choice([0.004, 0.1, 2, 7, 45, 600])
    timeout = rng.choice([math.inf, math.inf, 0.2, 9, 70])
    return {"rate": concurrency / seconds, "concurrency": concurrency, "timeout": timeout}


@pytest.mark.parametrize("seed", range(200))
def test_what_arrived_was_served_or_dropped_or_is_still_there(seed):
    rng = random.Random(seed)
    settings = random_settings(rng) | {"pause": rng.choice([0, 0, 8]), "grace": rng.choice([0, 1, 30])}
    queue = served_by(2, rng.random(), most_pods=rng.choice([3, 100]), **settings)
    due, before = 0.0, read(queue)
    for _ in range(150):
        seconds = rng.choice([0.01, 5, 5, 5, 90])
        due += queue.arrival_rate * seconds
        run_queue(queue, queue.line.now + seconds)
        match rng.randrange(8):
            case 0:
                queue.arrival_rate = settings["rate"] * rng.choice([0, 0.01, 1, 2, rng.uniform(0, 9)])
            case 1:
                enqueue(queue, items := rng.choice([1, 7, 500]))
                due += items
            case 2:
                change_workers(queue, rng.randrange(7), Departures(*(rng.randrange(2) for _ in range(3))))
        now = read(queue)
        assert now.arrived == now.served + now.dropped + now.backlog + now.in_progress
        assert abs(now.arrived - due) <= 0.501
        assert min(now.served, now.backlog, now.in_progress, now.dropped - before.dropped) >= 0
        assert queue.started <= min(queue.pods, queue.settings.most_pods) * settings["concurrency"]
        assert now.longest_wait <= settings["timeout"] + 1e-5
        assert now.total_wait >= before.total_wait - 1e-3
        assert now.peak_backlog >= now.backlog
        before = now


def item_by_item(settings, arrivals, slots_from, end):
    """Give each item's wait, and how many were dropped. `slots_from` has the time at which each slot is first free."""
    free, waits, dropped = sorted(slots_from), [], 0
    for time in arrivals:
        start = max(time, free[0])
        if min(start, end) > time + settings.timeout:
            dropped += 1
            waits.append(settings.timeout)
        else:
            heapq.heapreplace(free, start + item_seconds(settings))
            waits.append(min(start, end) - time)
    return waits, dropped


@pytest.mark.parametrize("seed", range(120))
def test_waits_are_those_of_a_queue_that_follows_every_item(seed):
    rng = random.Random(seed)
    queue = served_by(0, **random_settings(rng))
    settings, seconds = queue.settings, item_seconds(queue.settings)
    tick = max(min(5, 20 * seconds), seconds / 3)
    arrivals, slots_from, progress = [], [], 0.5
    for start, end in pairwise(tick * number for number in range(121)):
        if len(slots_from) < 12 and (not start or rng.random() < 0.03):
            change_workers(queue, queue.pods + 2, NOBODY)
            slots_from += [start] * 2 * settings.concurrency
        if rng.random() < 0.1:
            queue.arrival_rate = settings.rate * queue.pods * rng.choice([0, 0.3, 0.7, 1.5, 2.5])
        if rng.random() < 0.02:
            enqueue(queue, 60)
            arrivals += [start] * 60
        following = progress + queue.arrival_rate * tick
        count = math.floor(following + 1e-9)
        arrivals += [start + (number - progress) / queue.arrival_rate for number in range(1, count + 1)]
        progress = following - count
        run_queue(queue, end)
    waits, dropped = item_by_item(settings, arrivals, slots_from, end)
    found = read(queue)
    assert found.arrived == len(waits)
    # Short items may be off by the time of one, and long ones by how close they must be to end together.
    error = seconds if seconds <= 5 else 2 * min(seconds / 5, 5)
    assert found.longest_wait == pytest.approx(max(waits), abs=error, rel=0.02)
    assert found.total_wait / len(waits) == pytest.approx(sum(waits) / len(waits), abs=error, rel=0.02)
    assert found.dropped / len(waits) == pytest.approx(
        dropped / len(waits), abs=0.02 + 0.1 * (error > settings.timeout)
    )


def test_one_long_job_keeps_a_pod_busy_for_its_whole_time():
    queue = served_by(3, rate=1 / 600, cpu=120_000, reads_in_progress=True)
    enqueue(queue, 1)
    run_queue(queue, 595)
    assert (read(queue).backlog, metric_level(queue), cpu_level(queue, 5)) == (0, 1, 200)
    run_queue(queue, 600)
    assert (read(queue).served, metric_level(queue), cpu_level(queue, 5), read(queue).longest_wait) == (1, 0, 0, 0)


@pytest.mark.parametrize(("removed_at", "crashed", "returns_at"), [(569, 0, 599), (571, 0, None), (571, 1, 571)])
def test_a_removed_pods_job_goes_back_unless_it_ends_within_the_grace_period(removed_at, crashed, returns_at):
    queue = served_by(1, rate=1 / 600, grace=30)
    enqueue(queue, 1)
    run_queue(queue, removed_at)
    change_workers(queue, 0, Departures(0, 0, crashed))
    backlogs = {removed_at: read(queue).backlog}
    for time in range(removed_at + 1, 610):
        run_queue(queue, time)
        backlogs[time] = read(queue).backlog
    assert next((time for time, backlog in backlogs.items() if backlog), None) == returns_at
    assert (read(queue).interrupted, read(queue).served) == ((1, 0) if returns_at else (0, 1))


def test_a_scale_down_hits_a_busy_pod_as_often_as_chance_has_it():
    def interrupted(luck):
        queue = served_by(4, luck, rate=1 / 600)
        enqueue(queue, 1)
        change_workers(queue, 3, Departures(1, 0, 0))
        return queue.interrupted

    assert sum(interrupted(number / 100) for number in range(100)) == 25


@pytest.mark.parametrize("jobs", [1, 3, 4])
@pytest.mark.parametrize("luck", [0.05, 0.5, 0.95])
def test_a_rollout_interrupts_every_job_that_was_in_progress(jobs, luck):
    queue = served_by(4, luck, rate=1 / 600, grace=100)
    enqueue(queue, jobs)
    for time in (10, 20, 30, 40):
        run_queue(queue, time)
        change_workers(queue, 4, Departures(0, 1, 0))
    assert queue.interrupted == jobs


def test_a_burst_of_short_items_starts_at_once_in_idle_slots():
    queue = served_by(8, rate=25, concurrency=100, timeout=1)
    enqueue(queue, 800)
    run_queue(queue, 10)
    assert (queue.dropped, queue.peak_backlog, read(queue).served) == (0, 0, 800)


@pytest.mark.parametrize("seconds", [6, 10, 60, 600])
@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_nothing_waits_while_even_arrivals_stay_below_the_capacity(seconds, share):
    queue = served_by(20, rate=10 / seconds, concurrency=10)
    queue.arrival_rate = share * 200 / seconds
    for tick in range(1, 500):
        run_queue(queue, 5 * tick)
    assert (queue.peak_backlog, read(queue).longest_wait) == (0, pytest.approx(0, abs=1e-3))


def test_a_pause_stops_all_work_and_its_cpu():
    queue = served_by(2, rate=10, cpu=5, pause=12)
    queue.arrival_rate = 20
    run_queue(queue, 60)
    assert (cpu_level(queue, 5), queue.peak_backlog) == (100, 0)
    change_workers(queue, 4, NOBODY)
    assert cpu_level(queue, 5) == 0
    run_queue(queue, 75)
    assert (queue.peak_backlog, cpu_level(queue, 5)) == (pytest.approx(240, abs=1), 200)
    assert read(queue).longest_wait == pytest.approx(12, abs=0.1)


def test_a_backlog_that_lasts_takes_time_and_memory_only_for_what_still_waits():
    queue = served_by(1, rate=10)
    enqueue(queue, 1000)
    for tick in range(1, 5000):
        queue.arrival_rate = 9 + 2 * (tick % 2)
        run_queue(queue, 5 * tick)
    assert len(queue.line.runs) < 100
