"""When a kubelet reads its containers, when metrics-server scrapes it and when the controller syncs, for one seed.

A kubelet reads each container at random intervals of one to two housekeeping periods. A scrape gets the newest
reading, and a sample is what lies between the last two different ones. So samples differ in length and in age.
"""

import random
from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate

# So that the work does not grow with the pods, every eighth is read at the same times. Those repeat after a while.
SCHEDULES = 8
_SCRAPES = 61
_STOCK_HOUSEKEEPING = 10.0


class SampleTimes:
    def __init__(self, seed: int, sync_period: float, resolution: float, pod_start: float) -> None:
        phases = random.Random(seed)
        self.first_sync, self.first_scrape = phases.uniform(0.01, 0.99) * sync_period, phases.random() * resolution
        self._seed, self._resolution = seed, resolution
        # A cluster that scrapes more often than a stock one is taken to read more often too.
        self._housekeeping = min(_STOCK_HOUSEKEEPING, resolution * 2 / 3)
        self.reach = 2 * resolution + 4 * self._housekeeping  # no sample that is served begins longer ago
        self.container_start = min(1.0, pod_start)  # after the pod's creation
        # A container is read as it starts. Its own schedule begins there, so its next reading is no sooner than this.
        self.second_reading = self.container_start + 0.8 * self._housekeeping

    def window(self, schedule: int, now: float) -> tuple[float, float]:
        """Of the sample that is served at `now`."""
        scrape = int((now - self.first_scrape) // self._resolution)
        start, end = _ages(self._seed, schedule, self._resolution, self._housekeeping)[scrape % _SCRAPES]
        time = self.first_scrape + scrape * self._resolution
        return time - start, time - end

    def windows(self, now: float) -> tuple[float, float, list[tuple[float, float]]]:
        """For all schedules at once: the last scrape's time, the greatest age then, and each window's two ages."""
        scrape = int((now - self.first_scrape) // self._resolution)
        oldest, ages = self._by_scrape[scrape % _SCRAPES]
        return self.first_scrape + scrape * self._resolution, oldest, ages

    @cached_property
    def _by_scrape(self) -> list[tuple[float, list[tuple[float, float]]]]:
        columns = [_ages(self._seed, each, self._resolution, self._housekeeping) for each in range(SCHEDULES)]
        return [(max(row)[0], list(row)) for row in zip(*columns, strict=True)]


@lru_cache(2048)
def _ages(seed: int, schedule: int, resolution: float, housekeeping: float) -> list[tuple[float, float]]:
    """At each scrape, how old the start and the end of the newest sample are."""
    rng, cycle = random.Random(seed * SCHEDULES + schedule + 2**32), _SCRAPES * resolution
    gaps = [1 + rng.random() for _ in range(round(cycle / housekeeping / 1.5))]
    scale, offset = cycle / sum(gaps), rng.random() * cycle
    readings = sorted((offset + time * scale) % cycle for time in accumulate(gaps))
    readings = [time - cycle for time in readings[-40:]] + readings
    ages, previous, last = [], 0.0, -cycle
    for scrape in range(-3, _SCRAPES):
        time = scrape * resolution
        if (newest := readings[bisect_right(readings, time) - 1]) != last:
            previous, last = last, newest
        ages.append((time - previous, time - last))
    return ages[3:]
