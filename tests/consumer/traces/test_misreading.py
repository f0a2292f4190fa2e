"""A trace that is misread by 2 or by 1000 would give a wrong verdict."""

import random
from datetime import datetime
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest

from resource_consumer._traces.conversion import conversion_factor
from resource_consumer._traces.options import TraceOptions

from .exports import START, matrix, refused, samples, table

PODS = table(["1,2,8", "1,3,8"], "time,web-a,web-b,limit")


def test_which_series_to_add_is_never_guessed(read):
    with refused('3 series (web-a, web-b, limit): say which to add up, such as `series: "web-*"`'):
        read(PODS)
    with refused("'api-*' matches none"):
        read(PODS, series="api-*")
    pods = read(PODS, series="web-*")
    assert ([*pods.values], pods.warnings) == ([3, 4], [])


def pods(*more):
    return matrix(({"pod": "a"}, [1, 1]), ({"pod": "b"}, [2, 3]), *more)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (PODS, "limit: a limit"),
        (table(["1,2,2,8", "1,3,2,8"], "time,a,b,CPU request,a-limit"), "CPU request, a-limit: a limit"),
        (pods(({"__name__": "kube_pod_container_resource_limits", "pod": "a"}, [4, 4])), "a limit"),
        (table(["1,2,3", "1,3,4"], "time,a,b,shop"), "shop: it is the total"),
        (table(["1,2,3.02", "1,3,3.97"], "time,a,b,Total"), "Total: it is the total"),
        (table(["1,2,3", "1,3,4"], "time,a,a,a"), "the others of that name"),
        (pods(({"id": "/kubepods"}, [5, 6])), "a node's cgroup"),
        (pods(({"pod": "b", "job": "again"}, [2.1, 2.9])), "scraped twice"),
        (matrix(*(({"prometheus_replica": name}, [3, 4]) for name in "xy")), "scraped twice"),
    ],
)
def test_what_would_count_twice_or_is_no_load_is_left_out_of_a_sum(read, content, why):
    trace = read(content, series="*")
    assert ([*trace.values], trace.warnings) == ([3, 4], [])
    assert why in trace.remarks[0]


@pytest.mark.parametrize(
    "content",
    [
        table(["1,2", "1,3"], "time,rate-limit-7d9f,web-5c6b"),
        table(["1,2", "1,3"], "time,http_requests,calls"),
        table(["1,2", "1,3"], "time,a,a"),
        table(["0.5,1,1.5", f"{2 / 3},{4 / 3},2"], "time,a,b,c"),
        matrix(({"pod": "a", "service": "x"}, [1, 1]), ({"pod": "a", "service": "y"}, [2, 3])),
        matrix(({"job": "x"}, [1.5, 2]), ({"job": "y"}, [1.5, 2])),
        matrix(({"instance": "vm"}, [1, 1]), ({"pod": "a"}, [2, 3])),
    ],
)
def test_what_only_looks_like_that_stays_in(read, content):
    assert [*read(content, series="*").values] == pytest.approx([3, 4])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(["1,2,7", "1,3,9"], "time,a,b,Total"), "Total is named as a limit or a total"),
        (pods(({}, [7, 9])), 'names no pod and is as large as all pods, so it may hold them: add `series: "pod=?*"`'),
        (table(["1,2", "1,3"], "time,cpu,memory"), "are CPU and memory"),
        (matrix(*(({"le": le}, [1, 2]) for le in ("1", "+Inf"))), "each le describes the same load"),
    ],
)
def test_a_sum_that_cannot_be_put_right_is_refused(read, content, message):
    with refused(message):
        read(content, series="*")


@pytest.mark.parametrize(
    "parts",
    [
        [({"container": "app"}, [3, 3])],
        [({"container": "app"}, [2, 2]), ({"container": "proxy"}, [1] * 6)],
        [({"container": "app"}, [3, 3, None, None, 3, 3])],
        [({"job": "again"}, [None, 3, 3, 3])],
    ],
)
def test_a_series_that_repeats_others_counts_where_they_are_missing(read, parts):
    trace = read(matrix(({"pod": "a"}, [3] * 6), *(({"pod": "a"} | own, values) for own, values in parts)), series="*")
    assert ([*trace.values], trace.warnings) == ([3] * 6, [])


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


@pytest.mark.parametrize(
    "values",
    [
        [9, 8, 9, 7, 9, 8],
        [0] * 9 + [50, 400, 700, 300] + [0] * 9 + [100, 200, 600, 900, 100] + [0] * 9,
        [0, 500, 0, 400, 0, 800],
    ],
)
def test_a_gauge_that_is_named_as_a_counter_is_read_as_it_stands(read, values):
    trace = read(table(values, "time,messages_total"))
    assert ([*trace.values], trace.warnings) == (values, [])
    assert "often falls" in trace.remarks[0]


@pytest.mark.parametrize("values", [[0, 60, 180, 360, 0, 0, 0, 0, 0, 0], [360] * 10])
def test_values_that_fit_a_counter_and_a_gauge_need_a_type(read, values):
    content = table(values, "time,messages_total")
    with refused("add `type: counter` to read its rise a second, or `type: gauge`"):
        read(content)
    assert [*read(content, type="gauge").values] == values
    assert max(read(content, type="counter").values) == (0 if values[0] else 3)


def test_a_rising_series_is_a_counter_only_if_its_name_or_its_query_says_so(read):
    ramp = matrix(({}, range(600, 1800, 60)))
    assert "keeps rising" in read(ramp).warnings[0]
    assert read(ramp | {"query": "sum(rate(cpu_seconds_total[2m]))"}).values[0] == 600
    assert {*read(ramp | {"query": "sum(cpu_seconds_total)"}).values} == {*read(ramp, type="counter").values} == {1}


@pytest.mark.parametrize(
    "lost",
    [
        lambda row, value: 0 if row == 20 else value,
        lambda row, value: 0 if row in (20, 21, 22) else value,
        lambda row, value: value - 9000 if row == 20 else value,
        lambda row, value: value - 9000 if row >= 20 else value,
        lambda row, value: value - 29_000 if row >= 20 else value,
        lambda row, value: value - 9000 * min(max(row - 20, 0), 3),
    ],
)
def test_a_counter_that_misses_a_scrape_or_loses_a_pod_has_no_spike(read, lost):
    trace = read(table([lost(row, 30_000 + 60 * row) for row in range(40)], "time,cpu_seconds_total"))
    assert ({*trace.values}, trace.seconds) == ({1}, 39 * 60)


def test_a_counter_that_gains_an_old_pod_is_refused_and_a_real_spike_is_not(read):
    with refused("as when a sum gains a series"):
        read(table([600 + 60 * row + (30_000 if row > 20 else 0) for row in range(40)], "time,cpu_seconds_total"))
    spike = accumulate([60] * 20 + [30_000] * 2 + [60] * 20)
    assert max(read(table(spike, "time,cpu_seconds_total")).values) == 500


def test_a_counter_still_counts_in_a_gap_of_its_own(read):
    whole = [600 + 60 * row for row in range(12)]
    holed = [None if row in (5, 6) else value for row, value in enumerate(whole)]
    export = matrix(*(({"__name__": "n_total", "pod": pod}, each) for pod, each in (("a", whole), ("b", holed))))
    assert [*read(export, series="*").values] == [2] * 11


@pytest.mark.parametrize("offset", [lambda row: 0, lambda row: row / 10], ids=["seconds", "finer"])
def test_a_log_with_a_row_for_each_request_is_counted(read, offset):
    counts = [3, 1, 0, 7, 4]
    lines = [f"{START + second + offset(row)},1" for second, count in enumerate(counts) for row in range(count)]
    assert samples(read("\n".join(["time,requests", *lines]))) == [*enumerate(counts)]


def test_equal_rows_that_may_add_up_are_refused(read):
    with refused("may be copies or may add up"):
        read("time,v\n" + "".join(f"{START + 60 * (row // 2)},5\n" for row in range(12)))


@pytest.mark.parametrize("days", [("25-03-14", "25-03-15"), ("14-03-25", "15-03-25"), ("03/14/25", "03/15/25")])
def test_a_year_of_two_digits_is_told_from_the_day(read, days):
    assert read(f"{days[0]} 23:00,1\n{days[1]} 00:00,2").span == "2025-03-14 23:00:00 to 2025-03-15 01:00:00"


def test_one_such_day_is_never_guessed(read):
    text = "25-03-14 10:00,1\n25-03-14 10:01,2"
    with refused("`from: 2025-03-14`"):
        read(text)
    assert read(text, start="2025-03-14").times[0] == START


@pytest.mark.parametrize(
    "text", ["hour,v\n22,1\n23,2\n0,3\n1,4", "time,v\n01:00,4\n00:00,3\n23:00,2\n22:00,1", "hour,v\n1,2\n3,4\n0,1\n2,3"]
)
def test_hours_run_on_over_midnight(read, text):
    assert samples(read(text)) == [(0, 1), (3600, 2), (7200, 3), (10800, 4)]


def test_series_that_follow_each_other_are_not_put_on_different_days(read):
    with refused("their days are not known"):
        read("time,pod,v\n" + "".join(f"{hour}:00,{pod},1\n" for pod in "ab" for hour in range(1, 24)), series="*")


def test_a_step_spaces_rows_that_are_finer_than_their_times(read):
    text = "hour,v\n5,1\n5,2\n5,3\n6,4\n6,5\n6,6"
    assert samples(read(text, step=1200)) == [(1200 * row, row + 1) for row in range(6)]
    with refused("change `step`"):
        read(text, step=1800)
    with refused("add `step: 30m`"):
        read(text)


@pytest.mark.parametrize("header", ["Begin Time Seconds,End Time Seconds", "timestamp,endTime"])
def test_a_column_of_end_times_is_no_series_but_one_of_bytes_is(read, header):
    lines = [f"{START + time},{START + time + 60},{START + 7 * time}" for time in (0, 60, 120)]
    assert read("\n".join([f"{header},back end total", *lines])).series == ["back end total"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,v\n2025-03-14 1O:00,1\n" + table([2, 3, 4], "").lstrip(), "line 2"),
        (table([1, 2]) + f"\n#REF!,3\n{START + 180},4", "line 4 has no time"),
        (table(["1,", '2,"oh', "3,", "4,"], "time,v,note"), "close the quote"),
    ],
)
def test_a_flawed_row_is_not_skipped(read, text, message):
    with refused(message):
        read(text)


def test_rows_that_look_like_comments_or_have_no_value_keep_their_place(read):
    assert (
        read(
            "room,time,v\n" + "".join(f"{r},{START + t},1\n" for t in (0, 60) for r in ("a", "#b")), series="#b"
        ).seconds
        == 120
    )
    assert samples(read("v\n1\nNaN\n#N/A\n2\n3\n4\n5", step=10))[:2] == [(0, 1), (30, 2)]
    assert read("v\nNaN\n1\n2", step=10).times[0] == 10
    assert "empty lines such as 3 take no step" in read("v\n1\n\n2\n\n", step=10).warnings[0]
    with refused("line 2: '#DIV/0!'"):
        read("v\n#DIV/0!\n1\n2", step=10)
    assert samples(read("a,b\n,1\n,2\n3,3\n4,4\n5,5", step=10, series="b"))[0] == (0, 1)


@pytest.mark.parametrize("write", [table, lambda values: matrix(({}, values))], ids=["csv", "json"])
def test_time_with_no_values_at_either_end_is_told(read, write):
    assert read(write(["NaN"] * 3 + [1, 2] + ["NaN"] * 2)).warnings == [
        "the samples cover only 2m of the 7m that were asked for or exported: "
        "there are none before 2025-03-14 10:03:00, or from 2025-03-14 10:05:00 on"
    ]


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
    assert trace.values[0] * conversion_factor(trace, TraceOptions(**keys), resource) == pytest.approx(amount)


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
        conversion_factor(read(table([cell, 0])), TraceOptions(**keys), resource)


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


@pytest.mark.parametrize(
    "values",
    [
        [1000] * 30 + [1000 + 600 * n for n in range(1, 16)] + [10_000] * 30,
        [600 * (n % 25) for n in range(1, 70)],
    ],
    ids=["idle for most of the time", "two restarts"],
)
def test_a_summarys_count_is_a_counter_also_when_it_rests_or_restarts(read, values):
    assert max(read(matrix(({"__name__": "http_seconds_count"}, values))).values) == 10
    assert max(read(matrix(({}, values)) | {"query": "sum(http_seconds_count)"}).values) == 10
    assert "keeps rising" in read(table(values)).warnings[0]


def test_load_that_only_looks_like_a_second_scrape_or_a_request_is_added(read):
    services = [({"pod": "a", "service": name}, [level] * 2) for name, level in (("cart", 100), ("shop", 85))]
    assert [*read(matrix(*services), series="*").values] == [185, 185]
    assert [*read(table(["100,1"] * 8, "time,api requests,health"), series="*").values] == [101] * 8
