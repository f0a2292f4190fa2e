"""When a kubelet reads its containers, when metrics-server scrapes it and when the controller syncs, for one seed.

A kubelet reads each container at random intervals of one to two housekeeping periods. A scrape gets the newest
reading, and a sample is what lies between the last two different ones. So samples differ in length and in age.
Until the kubelet's second reading of a new container, a scrape gets a fresh one from the container runtime.
"""

import random
from bisect import bisect_left, bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate

from .._core.units import TIME_ROUNDING

# So that the work does not grow with the pods, every eighth is read at the same times. Those repeat after a while.
SCHEDULES = 8
_SCRAPES = 61
_STOCK_HOUSEKEEPING = 10.0
_LONGEST_DELAY = 0.4  # from a scrape until the controller gets its samples, as a share of the resolution
_LEAST_FIRST_WINDOW = 10.0  # metrics-server's own


class SampleTimes:
    def __init__(self, seed: int, sync_period: float, resolution: float, pod_start: float) -> None:
        phases = random.Random(seed)
        # Any phase, but a new HPA's first sync comes a whole period after its creation, and on a busy node later.
        self.first_sync, self.first_scrape = phases.uniform(0.15, 1.15) * sync_period, phases.random() * resolution
        self._seed, self._resolution = seed, resolution
        # Real decisions came 3 s later on average than the readings alone explain, at a resolution of 15 s.
        self.delay = phases.random() * _LONGEST_DELAY * resolution
        # A cluster that scrapes more often than a stock one is taken to read more often too.
        self._housekeeping = min(_STOCK_HOUSEKEEPING, resolution * 2 / 3)
        self.reach = 2 * resolution + 4 * self._housekeeping + self.delay  # no sample that is served begins longer ago
        self.container_start = min(1.0, pod_start)  # after the pod's creation
        # A container is read as it starts. Its own schedule begins there, so its next reading is no sooner than this.
        self.second_reading = self.container_start + self._housekeeping

    def window(self, schedule: int, now: float) -> tuple[float, float]:
        """Of the sample that is served at `now`."""
        scrape = int((now - self.delay - self.first_scrape) // self._resolution)
        start, end = _ages(self._seed, schedule, self._resolution, self._housekeeping)[scrape % _SCRAPES]
        time = self.first_scrape + scrape * self._resolution
        return time - start, time - end

    def early_window(self, schedule: int, created_at: float, now: float) -> tuple[float, float] | None:
        """The same for a new pod, which may have no sample yet."""
        resolution, started = self._resolution, created_at + self.container_start
        ages = _ages(self._seed, schedule, resolution, self._housekeeping)
        second = self._second_reading_of(schedule, created_at)
        scrape, end = int((now - self.delay - self.first_scrape) // resolution), None
        while (time := self.first_scrape + scrape * resolution) > started:
            reading = time if time < second else max(second, time - ages[scrape % _SCRAPES][1])
            if end is None:
                if _LEAST_FIRST_WINDOW <= reading - started < resolution:
                    return started, reading  # metrics-server counts from zero, and needs no earlier reading
                end = reading
            elif reading < end - TIME_ROUNDING:
                return reading, end
            scrape -= 1
        return None

    def _second_reading_of(self, schedule: int, created_at: float) -> float:
        """With it the pod joins its schedule. If that has none in time, it comes one period before the next."""
        readings = _readings(self._seed, schedule, self._resolution, self._housekeeping)
        soonest, cycle = created_at + self.second_reading, _SCRAPES * self._resolution
        phase = (soonest - self.first_scrape) % cycle - cycle
        wait = readings[bisect_left(readings, phase)] - phase
        return soonest + wait % self._housekeeping

    def windows(self, now: float) -> tuple[float, float, list[tuple[float, float]]]:
        """For all schedules at once: the last scrape's time, the greatest age then, and each window's two ages."""
        scrape = int((now - self.delay - self.first_scrape) // self._resolution)
        oldest, ages = self._by_scrape[scrape % _SCRAPES]
        return self.first_scrape + scrape * self._resolution, oldest, ages

    @cached_property
    def _by_scrape(self) -> list[tuple[float, list[tuple[float, float]]]]:
        columns = [_ages(self._seed, each, self._resolution, self._housekeeping) for each in range(SCHEDULES)]
        return [(max(row)[0], list(row)) for row in zip(*columns, strict=True)]


@lru_cache(2048)
def _readings(seed: int, schedule: int, resolution: float, housekeeping: float) -> list[float]:
    """Over the cycles before and after the first scrape."""
    rng, cycle = random.Random(seed * SCHEDULES + schedule + 2**32), _SCRAPES * resolution
    gaps = [1 + rng.random() for _ in range(round(cycle / housekeeping / 1.5))]
    scale, offset = cycle / sum(gaps), rng.random() * cycle
    readings = sorted((offset + time * scale) % cycle for time in accumulate(gaps))
    return [time - cycle for time in readings] + readings


@lru_cache(2048)
def _ages(seed: int, schedule: int, resolution: float, housekeeping: float) -> list[tuple[float, float]]:
    """At each scrape, how old the start and the end of the newest sample are."""
    readings = _readings(seed, schedule, resolution, housekeeping)
    ages, previous, last = [], 0.0, readings[0]
    for scrape in range(-3, _SCRAPES):
        time = scrape * resolution
        if (newest := readings[bisect_right(readings, time) - 1]) != last:
            previous, last = last, newest
        ages.append((time - previous, time - last))
    return ages[3:]
