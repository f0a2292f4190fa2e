"""A trace that is misread by 2 or by 1000 would give a wrong verdict."""

import random
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from resource_consumer import ConfigError
from resource_consumer._traces.options import TraceOptions
from resource_consumer._traces.worth import worth

from .exports import START, matrix, samples, table

PODS = table(["1,2,8", "1,3,8"], "time,web-a,web-b,limit")


def refused(message):
    return pytest.raises(ConfigError, match=re.escape(message))


def test_which_series_to_add_is_never_guessed(read):
    with refused('3 series (web-a, web-b, limit): say which to add up, such as `series: "web-*"`'):
        read(PODS)
    with refused("'api-*' matches none"):
        read(PODS, series="api-*")
    pods = read(PODS, series="web-*")
    assert ([*pods.values], pods.warnings) == ([3, 4], [])


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (PODS, "includes limit"),
        (table(["1,2,3", "1,3,4"], "time,a,b,shop"), "shop equals the sum of the others"),
        (matrix(({"pod": "a"}, [1, 2]), ({"id": "/kubepods"}, [5, 6])), "names no pod"),
        (table(["1,2", "1,3"], "time,a,a"), "several series are called a"),
        (matrix(*(({"pod": "a", "job": job}, [1, 2]) for job in "xy")), "several values of job"),
    ],
)
def test_a_sum_that_may_count_twice_draws_a_warning(read, content, warning):
    (said,) = read(content, series="*").warnings
    assert warning in said


def test_a_glob_that_fits_two_labels_must_name_one(read):
    export = matrix(*(({"namespace": "shop", "pod": pod}, [1, 1]) for pod in ("shop-1", "db-1")))
    with refused('`series: "pod=shop*"` for 1'):
        read(export, series="shop*")
    assert [*read(export, series="pod=shop*").values] == [*read(export, series="shop-*").values] == [1, 1]


@pytest.mark.parametrize(
    "content",
    [
        matrix(
            ({"pod": "a"}, [3, 3]),
            ({"pod": "a", "container": "app"}, [2, 2]),
            ({"pod": "a", "container": "proxy"}, [1, 1]),
            ({"pod": "b"}, [4, 4]),
        ),
        table(["3,3,4"] * 2, 'time,"{pod=""a""}","{container=""app"", pod=""a""}","{pod=""b""}"'),
        "time,pod,container,v\n"
        + "".join(f"{START + t},{row}\n" for t in (0, 60) for row in ("a,,3", "a,app,3", "b,,4")),
    ],
)
def test_a_pods_total_is_not_added_to_its_containers(read, content):
    trace = read(content, series="*")
    assert [*trace.values] == [7, 7]
    assert "left out 1 series with no container" in trace.remarks[0]


def test_a_counter_becomes_a_rate_across_resets(read):
    counts = [6000, 6060, 6180, 30, 90]
    for content in (matrix(({"__name__": "cpu_seconds_total"}, counts)), table(counts, "time,requests_total")):
        trace = read(content)
        assert (samples(trace), trace.seconds) == ([(0, 1), (60, 2), (120, 0.5), (180, 1)], 240)
        assert "across 1 reset" in trace.remarks[0]


def test_a_counter_that_is_queried_more_often_than_it_is_scraped_is_still_steady(read):
    trace = read(table([120 * ((n + 2) // 4) for n in range(40)], "time,cpu_seconds_total"))
    assert ({*trace.values}, "more often than it is scraped" in trace.warnings[0]) == ({0.5}, True)
    bursts = read(table([0, 0, 60, 60, 60, 60, 60, 180, 240, 240, 240, 300, 300], "time,cpu_seconds_total"))
    assert (max(bursts.values), bursts.warnings) == (2, [])


def test_a_date_with_an_hour_is_not_a_second_since_1970(read):
    assert read("time,v\n2026030422,1\n2026030423,2\n2026030500,3\n").seconds == 3 * 3600
    assert read("time,v\n2026030423,1\n2026030424,2\n2026030425,3\n").seconds == 3


def test_times_that_may_be_minutes_and_seconds_draw_a_warning(read):
    trace = read("time,v\n00:00,1\n00:30,2\n01:00,3\n")
    assert trace.seconds == 90 * 60
    assert "read as hours and minutes" in trace.warnings[0]
    assert not read("time,v\n00:00:00,1\n00:00:30,2\n").warnings


def test_a_name_that_belies_the_values_draws_a_warning(read):
    gauge, counter = read(table([9, 8, 9, 7, 9, 8], "time,cpu_total")), read(table(range(100, 120)))
    assert (max(gauge.values), max(counter.values)) == (9, 119)
    assert "often falls" in gauge.warnings[0]
    assert "keeps rising" in counter.warnings[0]


def test_a_pod_ends_but_a_gap_in_all_series_is_bridged(read):
    old, new = [1, 1, 1, *[None] * 6], [None, None, 2, 2, 2, None, None, 5, 5]
    trace = read(matrix(({"pod": "old"}, old), ({"pod": "new"}, new)), series="*")
    assert samples(trace) == [(0, 1), (60, 1), (120, 3), (180, 2), (240, 2), (420, 5), (480, 5)]
    assert trace.warnings == ["bridged a gap by holding the value before it, 2m from 2025-03-14 10:05:00"]


def test_pods_that_are_scraped_at_different_moments_add_up_to_their_total(read):
    chance = random.Random(1)
    offsets = [chance.uniform(0, 25) for _ in range(8)]
    lines = [
        f"{START + 30 * row + offset + chance.uniform(0, 0.2):.3f},pod-{pod},1"
        for pod, offset in enumerate(offsets)
        for row in range(40 if pod else 20)
    ]
    assert [*read("\n".join(["time,pod,v", *lines]), series="*").values] == [8] * 20 + [7] * 20


def test_a_series_with_a_longer_step_holds_between_its_samples(read):
    trace = read(matrix(({"pod": "a"}, [1] * 12), ({"pod": "b"}, [2, None] * 6)), series="*")
    assert [*trace.values] == [3] * 12


@pytest.mark.parametrize("step", [420, 900, 3600])
@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_hour_is_not_merged(read, step, order):
    moments = range(1761429600, 1761429600 + 6 * 3600, step)  # the night on which Berlin's clocks go back
    walls = [f"{datetime.fromtimestamp(moment, ZoneInfo('Europe/Berlin')):%F %T},1" for moment in moments]
    text = "\n".join(walls[::order])
    with refused("comes twice, as when clocks go back: name the zone that it was exported in, such as `timezone: "):
        read(text)
    assert [*read(text, timezone="Europe/Berlin").times] == [*moments]


def test_two_values_for_one_time_are_refused_and_a_repeated_row_is_not(read):
    assert [*read(table([1, 2]) + f"\n{START + 60},2").values] == [1, 2]
    with refused("value is both 2 and 3 at 2025-03-14 10:01:00"):
        read(table([1, 2]) + f"\n{START + 60},3")


def test_day_and_month_are_never_guessed(read):
    text = "04/03/2025 10:00,1\n04/03/2025 10:01,2\n"
    with refused("add `from: 2025-03-04` for 4 March or `from: 2025-04-03` for 3 April"):
        read(text)
    for day in ("2025-03-04", "2025-04-03"):
        assert read(text, start=day).span == f"{day} 10:00:00 to {day} 10:02:00"
    assert read(text + "13/03/2025 10:00,3").span.startswith("2025-03-04")
    with refused("`to: 2025-03-04T23:59:59` for 4 March"):
        read("03/03/2025 23:59,1\n" + text)


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_set_off_thousands_is_never_guessed(read, mark):
    text = f"time;v\n0;1{mark}234\n60;987\n"
    with refused("`decimal=.` or `decimal=,`"):
        read(text)
    assert read(f"decimal={mark}\n{text}").values[0] == read(f"{text}120;0{mark}5").values[0] == 1.234
    assert read(f"{text}120;1{mark}234{mark}567").values[0] == 1234


@pytest.mark.parametrize(
    ("cell", "resource", "keys", "amount"),
    [
        ("1.5", "cpu", {"unit": "cores"}, 1500),
        ("1.5", "cpu", {"unit": "cores", "scale": 0.1}, 150),
        ("400", "cpu", {"unit": "2m"}, 800),
        ("400", "cpu", {"unit": "millicores"}, 400),
        ("40%", "cpu", {"peak": "900m"}, 900),
        ("250m", "cpu", {}, 250),
        ("512 MiB", "memory", {}, 2**29),
        ("512", "memory", {"unit": "1Mi"}, 2**29),
        ("120", "metric:QPS", {}, 120),
    ],
)
def test_what_a_sample_is_worth(read, cell, resource, keys, amount):
    trace = read(table([cell, 0]))
    assert trace.values[0] * worth(trace, TraceOptions(**keys), resource) == pytest.approx(amount)


@pytest.mark.parametrize(
    ("cell", "resource", "keys", "message"),
    [
        ("1.5", "cpu", {}, "add `unit: cores`"),
        ("1.5", "cpu", {"scale": 2}, "add `unit: cores`"),
        ("512", "memory", {}, "add `unit: bytes`"),
        ("40%", "cpu", {"unit": "cores"}, "what 1% is worth"),
        ("512 MiB", "cpu", {}, "what each is worth"),
        ("512", "cpu", {"unit": "1Mi"}, "no unit of cpu"),
        ("512", "memory", {"unit": "bytes"}, "next to nothing"),
        ("250m", "cpu", {"unit": "1m"}, "drop `unit`"),
        ("512 MiB", "memory", {"unit": "1Mi"}, "drop `unit`"),
        ("-1", "cpu", {"unit": "cores"}, "below 0"),
        ("1", "cpu", {"peak": "1", "scale": 2}, "keep one"),
    ],
)
def test_a_unit_is_never_guessed(read, cell, resource, keys, message):
    with refused(message):
        worth(read(table([cell, 0])), TraceOptions(**keys), resource)


@pytest.mark.parametrize(
    "keys",
    [
        {"start": "90s", "end": "4m"},
        {"start": "10:01:30", "end": "10:04"},
        {"start": "2025-03-14T11:01:30", "end": "2025-03-14T10:04Z", "timezone": "Europe/Berlin"},
    ],
)
def test_a_window_starts_with_the_sample_in_force(read, keys):
    trace = read(table(range(6)), **keys)
    assert (samples(trace), trace.seconds) == ([(0, 1), (30, 2), (90, 3)], 150)


def test_a_window_outside_the_trace_is_refused(read):
    with refused("it runs from 2025-03-14 10:00:00 to 2025-03-14 10:02:00 UTC"):
        read(table([1, 2]), start="2d")
