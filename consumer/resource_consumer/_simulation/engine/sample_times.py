"""When a kubelet reads its containers, when metrics-server scrapes it and when the controller syncs, for one seed.

A kubelet reads each container at random intervals of one to two housekeeping periods. A scrape gets the newest
reading, and a sample is what lies between the last two different ones. So samples differ in length and in age.
Until the kubelet's second reading of a new container, a scrape gets a fresh one from the container runtime.
"""

import math
import random
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from ..._core.compilable import compilable
from ..._core.units import TIME_ROUNDING

# So that the work does not grow with the pods, every eighth is read at the same times. Those repeat after a while.
SCHEDULES = 8
_SCRAPES = 61
_STOCK_HOUSEKEEPING = 10.0
_LEAST_FIRST_WINDOW = 10.0  # metrics-server's own


@dataclass(slots=True)
class SampleTimes:
    """The ages are of the start and the end of a sample, for each schedule in turn at each scrape of the cycle."""

    first_sync: float
    first_scrape: float
    resolution: float
    cpu_error: float  # in millicores, for each pod
    housekeeping: float
    container_start: float  # after the pod's creation
    reach: float  # no sample that is served begins longer ago
    start_ages: list[float]
    end_ages: list[float]
    greatest_ages: list[float]  # at each scrape
    readings: list[float]  # of each schedule in turn, over the cycles before and after the first scrape


class Scrape(NamedTuple):
    """`number` counts from the first, and `row` within the cycle. No usual sample of it begins before `since`."""

    number: int
    row: int
    time: float
    since: float


class Window(NamedTuple):
    start: float
    end: float


def draw_time(rng: random.Random, earliest: float, latest: float) -> float:
    """Draw whole microseconds, as a record keeps them, so that a report from it has the same scores."""
    return round(rng.uniform(earliest, latest), 6)


@lru_cache(256)
def sample_times(seed: int, sync_period: float, resolution: float, pod_start: float) -> SampleTimes:
    phases = random.Random(seed)
    # Any phase, but no sync comes before the first load has been sent.
    first_sync = draw_time(phases, 0.15 * sync_period, 1.15 * sync_period)
    first_scrape = phases.random() * resolution
    # A real sample of 7m is 6.99m or 7.01m, and the HPA rounds that up to 7m or 8m.
    cpu_error = phases.uniform(-0.5, 0.5)
    # A cluster that scrapes more often than a stock one is taken to read more often too.
    housekeeping = min(_STOCK_HOUSEKEEPING, resolution * 2 / 3)
    readings: list[float] = []
    start_ages = [0.0] * (_SCRAPES * SCHEDULES)
    end_ages = start_ages[:]
    for schedule in range(SCHEDULES):
        own = _readings(seed, schedule, resolution, housekeeping)
        readings += own
        start_ages[schedule::SCHEDULES], end_ages[schedule::SCHEDULES] = _ages(own, resolution)
    return SampleTimes(
        first_sync,
        first_scrape,
        resolution,
        cpu_error,
        housekeeping,
        container_start=min(1.0, pod_start),
        reach=2 * resolution + 4 * housekeeping,
        start_ages=start_ages,
        end_ages=end_ages,
        greatest_ages=[*map(max, *(start_ages[schedule::SCHEDULES] for schedule in range(SCHEDULES)))],
        readings=readings,
    )


@compilable
def served_scrape(times: SampleTimes, now: float) -> Scrape:
    number = math.floor((now - times.first_scrape) / times.resolution)
    time = times.first_scrape + number * times.resolution
    row = number % _SCRAPES
    return Scrape(number, row, time, time - times.greatest_ages[row])


@compilable
def usual_window(times: SampleTimes, scrape: Scrape, schedule: int) -> Window:
    index = scrape.row * SCHEDULES + schedule
    return Window(scrape.time - times.start_ages[index], scrape.time - times.end_ages[index])


@compilable
def soonest_second_reading(times: SampleTimes, created_at: float) -> float:
    """A container is read as it starts, and its own schedule begins there."""
    return created_at + (times.container_start + times.housekeeping)


@compilable
def early_window(times: SampleTimes, scrape: Scrape, schedule: int, created_at: float) -> Window:
    """Give a new pod's window, which is NaN while it has no sample."""
    started = created_at + times.container_start
    second = _second_reading(times, schedule, created_at)
    number = scrape.number
    time = scrape.time
    end = math.nan
    while time > started:
        age = times.end_ages[number % _SCRAPES * SCHEDULES + schedule]
        reading = time if time < second else max(second, time - age)
        if math.isnan(end):
            if _LEAST_FIRST_WINDOW <= reading - started < times.resolution:
                return Window(started, reading)  # metrics-server counts from zero, and needs no earlier reading
            end = reading
        elif reading < end - TIME_ROUNDING:
            return Window(reading, end)
        number -= 1
        time = times.first_scrape + number * times.resolution
    return Window(math.nan, math.nan)


@compilable
def _second_reading(times: SampleTimes, schedule: int, created_at: float) -> float:
    """With it the pod joins its schedule. If that has none in time, it comes one period before the next."""
    soonest = soonest_second_reading(times, created_at)
    cycle = _SCRAPES * times.resolution
    phase = (soonest - times.first_scrape) % cycle - cycle
    each = len(times.readings) // SCHEDULES
    low, high = schedule * each, (schedule + 1) * each
    while low < high:  # numba has no `bisect`
        middle = (low + high) // 2
        if times.readings[middle] < phase:
            low = middle + 1
        else:
            high = middle
    return soonest + (times.readings[low] - phase) % times.housekeeping


def _readings(seed: int, schedule: int, resolution: float, housekeeping: float) -> list[float]:
    rng = random.Random(seed * SCHEDULES + schedule + 2**32)
    cycle = _SCRAPES * resolution
    gaps = [1 + rng.random() for _ in range(round(cycle / housekeeping / 1.5))]
    scale = cycle / sum(gaps)
    offset = rng.random() * cycle
    readings = sorted([(offset + time * scale) % cycle for time in accumulate(gaps)])
    return [time - cycle for time in readings] + readings


def _ages(readings: list[float], resolution: float) -> tuple[list[float], list[float]]:
    """Give how old the start of the newest sample is at each scrape, and how old its end."""
    starts, ends = [], []
    previous, last = 0.0, readings[0]
    for scrape in range(-3, _SCRAPES):
        time = scrape * resolution
        newest = readings[bisect_right(readings, time) - 1]
        if newest != last:
            previous, last = last, newest
        starts.append(time - previous)
        ends.append(time - last)
    return starts[3:], ends[3:]
