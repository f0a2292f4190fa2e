"""The percentiles of lateness and reply time, against a sorted list."""

import math
import random
import re
import tracemalloc

import pytest

from resource_consumer._views.percentiles import Percentiles


def figures(durations):
    percentiles = Percentiles()
    for seconds in durations:
        percentiles.add(seconds)
    return [float(figure) for figure in re.findall(r"(\S+)ms", str(percentiles))]


@pytest.mark.parametrize("count", [1, 2, 3, 99, 100, 101, 200, 5000])
def test_they_are_the_nearest_rank_to_three_digits_and_the_maximum_is_exact(count):
    draw = random.Random(count)
    milliseconds = [round(10 ** draw.uniform(2, 6), 2) for _ in range(count)]
    median, p99, most = figures(value / 1000 for value in milliseconds)
    ranked = sorted(milliseconds)
    assert median == pytest.approx(ranked[math.ceil(count / 2) - 1], rel=0.0006)
    assert p99 == pytest.approx(ranked[math.ceil(count * 99 / 100) - 1], rel=0.0006)
    assert most == ranked[-1]


@pytest.mark.parametrize("seconds", [0.1234, 0.5, 1, 7.77])
def test_none_exceeds_the_maximum(seconds):
    median, p99, most = figures([seconds] * 200)
    assert median <= p99 <= most


def test_no_durations_read_as_zero():
    assert not Percentiles()
    assert figures([]) == [0, 0, 0]


@pytest.mark.parametrize(
    ("seconds", "shown"), [(-1, 0), (-math.inf, 0), (math.nan, 0), (5e-324, 0), (1e308, 3.6e6), (math.inf, 3.6e6)]
)
def test_a_damaged_records_durations_are_clamped(seconds, shown):
    assert figures([seconds] * 3) == pytest.approx([shown] * 3, rel=0.0005)


def test_memory_is_bounded_whatever_the_range():
    tracemalloc.start()
    try:
        figures(10.0**exponent for exponent in range(-300, 300))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**20
