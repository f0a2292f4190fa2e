"""The timing of samples, as recorded on a stock cluster and as modelled. Every figure is a list of seconds."""

import math
from collections import defaultdict
from statistics import quantiles

from resource_consumer._simulation.engine.sample_times import (
    SCHEDULES,
    early_window,
    sample_times,
    served_scrape,
    usual_window,
)

WINDOW, AGE = "a sample's window", "its age when first served"
FIRST_SAMPLE, FIRST_WINDOW = "from a pod's creation to its first sample", "that sample's window"


def recorded_timing(recordings):
    figures = defaultdict(list)
    for pod in (pod for recording in recordings for pod in recording["pods"]):
        for _, age, window, *_ in pod["samples"][2:]:  # the first two can rest on the runtime's readings
            figures[WINDOW].append(window)
            figures[AGE].append(age)
        if pod["added"] and pod["samples"]:  # when the first pods were made is not recorded
            seen, _, window, *_ = pod["samples"][0]
            figures[FIRST_SAMPLE].append(seen - pod["added"])
            figures[FIRST_WINDOW].append(window)
    return figures


def modelled_timing(seeds=50):
    figures = defaultdict(list)
    for seed in range(seeds):
        times = sample_times(seed, 15, 15, 5)
        scrapes = [served_scrape(times, times.first_scrape + 15 * number + 0.001) for number in range(20)]
        for schedule in range(SCHEDULES):
            for scrape in scrapes:
                start, end = usual_window(times, scrape, schedule)
                if scrape.time + 0.001 - end < 15:  # or the scrape before had it already
                    figures[WINDOW].append(end - start)
                    figures[AGE].append(scrape.time - end)
            created_at = 15 * schedule / SCHEDULES
            windows = ((scrape.time, early_window(times, scrape, schedule, created_at)) for scrape in scrapes)
            now, (start, end) = next(each for each in windows if not math.isnan(each[1].end))
            figures[FIRST_SAMPLE].append(now - created_at)
            figures[FIRST_WINDOW].append(end - start)
    return figures


def spread(seconds):
    """The tenth percentile, the median and the ninetieth."""
    return [round(each, 1) for each in quantiles(seconds, n=10)[::4]]
