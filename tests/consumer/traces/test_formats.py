"""The same samples, written as different programs write them."""

import json
import re
import subprocess
import sys
import tracemalloc

import pytest

from resource_consumer import ConfigError
from resource_consumer._traces import formats, series, text_file
from resource_consumer._traces import table as table_module
from resource_consumer._traces.options import TraceOptions
from resource_consumer._traces.trace import read_trace

from .exports import START, matrix, refused, samples, table

THREE = [(0, 0.5), (60, 1234.5), (120, 2)]
TIMES = [f"2025-03-14 10:0{minute}:00" for minute in range(3)]


def rows(form, values=("0.5", "1234.5", "2")):
    return "".join(form.format(time, value) for time, value in zip(TIMES, values, strict=True))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('"Time","café"\r\n' + rows("{},{}\r\n").rstrip(), "utf-8-sig"),
        ('"Time"\t"café"\r\n' + rows("{}\t{}\r\n"), "utf-16"),
        ("sep=;\nZeit;café\n" + rows("{};{}\n", ("0,5", "1.234,5", "2")), "cp1252"),
        ("Series;Time;Value\n" + rows("café;{};{}\n", ("0.5", "1,234.5", "2")), "utf-8"),
        ("Time|café\r" + rows("{}|{}\r", ("0,5", "1\u202f234,5", "2")), "utf-8"),
        ("CPU, by pod\nExported,2025-03-20\n\nTime,café,\n" + rows("{},{},\n") + "\nTotal,1237,\n", "utf-8"),
        ("Date Time café\n" + rows("{} {}\n"), "utf-8"),
        ("target,version,pod,Time,v\n" + rows("10.0.0.12:80,1.2.30,café,{},{}\n"), "utf-8"),
        (",Time,café,note\n" + rows("7,{},{},deployed\n"), "utf-8"),
        ("Date,Time,café\n" + rows("{},{}\n").replace(" ", ","), "utf-8"),
        (
            "#datatype,string,long,dateTime,dateTime,double,string\n,result,table,_start,_time,_value,host\n"
            + rows(",,0,2025-01-01T00:00:00Z,{},{},café\n"),
            "utf-8",
        ),
    ],
)
def test_dialects(read, text, encoding):
    trace = read(text, encoding=encoding, series="café")
    assert (trace.times[0], samples(trace), trace.seconds) == (START, THREE, 180)


@pytest.mark.parametrize(
    "form",
    [
        "2025-03-14T11:0{}:00+01:00",
        "2025-03-14T10:0{}:00.000Z",
        "2025-03-14 10:0{}",
        "2025.03.14-10:0{}:00:000",
        "2025/03/14 10:0{}:00",
        "14.03.2025 10:0{}",
        "3/14/25 10:0{}:00 AM",
        "14 Mar 2025 10:0{}:00 UTC",
        '"Mar 14, 2025, 7:0{}:00 PM +09:00"',
        "Fri Mar 14 2025 06:0{}:00 GMT-0400 (Eastern Daylight Time)",
        "20250314100{}00",
    ],
)
def test_dates(read, form):
    trace = read("time,v\n" + "".join(f"{form.format(minute)},1\n" for minute in range(3)))
    assert [*trace.times] == [START, START + 60, START + 120]


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_times_since_1970(read, per_second):
    trace = read("".join(f"{(START + time) * per_second},{value}\n" for time, value in THREE))
    assert (trace.times[0], samples(trace)) == (START, THREE)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("time,v\n23:59,0.5\n00:00,1234.5\n00:01,2", {}),
        ("seconds,v\n0,0.5\n60,1234.5\n120,2", {}),
        ("time (min),v\n0,0.5\n1,1234.5\n2,2", {}),
        ("offset,v\n0s,0.5\n1m,1234.5\n2m,2", {}),
        ("cpu\n0,5\n1234,5\n2", {"step": 60}),
        ("0.5\n1234.5\n2", {"step": 60}),
        ("0.5 cores\n1234.5 cores\n2 cores", {"step": 60}),
    ],
)
def test_files_with_no_dates(read, text, keys):
    assert samples(read(text, **keys)) == THREE


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        (["980 MiB", "1.5 GiB", "0"], "bytes", [980 * 2**20, 1.5 * 2**30, 0]),
        (["1.5\u00a0GiB", "900\u00a0MiB"], "bytes", [1.5 * 2**30, 900 * 2**20]),
        (["2 kB", "3 MB"], "bytes", [2e3, 3e6]),
        (["250m", "1.5"], "cores", [0.25, 1.5]),
        (["950", "1.2 K", "3 Mil"], "", [950, 1200, 3e6]),
        (["950 req/s", "1.2K req/s"], "req/s", [950, 1200]),
        (["12.5%", "40 %"], "%", [12.5, 40]),
    ],
)
def test_units_in_cells(read, cells, unit, values):
    trace = read(table(cells))
    assert (trace.unit, [*trace.values]) == (unit, values)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_prometheus_pages_are_joined_and_its_warnings_kept(read, encoding):
    first, second = matrix(({"pod": "a"}, [1, "NaN", 3])), matrix(({"pod": "a"}, [None, None, 3, 4, 5, "+Inf"]))
    trace = read(json.dumps(first | {"warnings": ["PromQL info: odd"]}) + json.dumps(second), encoding=encoding)
    assert (trace.series, samples(trace)) == (['{pod="a"}'], [(0, 1), (120, 3), (180, 4), (240, 5)])
    assert trace.warnings[0] == "PromQL info: odd"


def test_cloudwatch_is_put_in_order(read):
    points = [
        {"Timestamp": f"{TIMES[row]}Z", "Average": THREE[row][1], "Maximum": 99, "Unit": "Percent"} for row in (1, 2, 0)
    ]
    trace = read({"Label": "CPUUtilization", "Datapoints": points}, series="Average")
    assert (trace.unit, samples(trace)) == ("%", THREE)
    result = {"Id": "m1", "Label": "cpu", "Timestamps": TIMES[::-1], "Values": [2, 1234.5, 0.5]}
    assert samples(read({"MetricDataResults": [result]})) == THREE


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["café", "Ü", "€"])
def test_an_accent_far_into_the_file_is_read_as_one_at_its_start(read, encoding, name):
    lines = [f"{START + row},{pod},2" for pod, count in (("plain", 5000), (name, 3)) for row in range(count)]
    assert [*read("\n".join(["time,pod,v", *lines]), encoding=encoding, series=name).values] == [2, 2, 2]


def test_kibana_writes_american_dates_and_numbers(read):
    lines = [f'"Mar 14, 2025 @ 10:0{row}:00.000","{count}"' for row, count in enumerate(["1,500", "900"])]
    trace = read("\n".join(['"@timestamp per minute","Count of records"', *lines]))
    assert (trace.times[0], samples(trace)) == (START, [(0, 1500), (60, 900)])


MILLISECONDS = [(START + time) * 1000 for time in (0, 60, 120)]


def frame(values, labels=None, config=None, **schema):
    fields = [{"name": "Time", "type": "time"}, {"name": "Value", "type": "number", "labels": labels, "config": config}]
    return {"schema": {"refId": "A", "fields": fields, **schema}, "data": {"values": [MILLISECONDS, values]}}


def panel_data(frames):
    """The inspector's other form has each field's values inside it."""
    fields = [zip(each["schema"]["fields"], each["data"]["values"], strict=True) for each in frames]
    return {"state": "Done", "series": [{"fields": [f | {"values": v} for f, v in each]} for each in fields]}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda frames: frames,
        lambda frames: {"results": {"A": {"status": 200, "frames": frames}}},
        lambda frames: {
            "request": {},
            "response": {"results": {"A": {"frames": frames[:1]}, "B": {"frames": frames[1:]}}},
        },
        panel_data,
    ],
)
def test_grafanas_frames(read, wrap):
    frames = [frame([0.5, 1234, 2], {"pod": "web-a"}), frame([None, 0.5, None], {"pod": "web-b"}), frame([9, 9, 9])]
    trace = read(wrap(frames), series="web-*")
    assert (trace.times[0], samples(trace)) == (START, THREE)


def test_a_frame_has_a_legend_a_unit_and_maybe_a_row_for_each_series(read):
    trace = read(frame([1, 2, 3], {"pod": "a"}, {"displayNameFromDS": "heap", "unit": "mbytes"}))
    assert (trace.series, trace.unit, trace.values[0]) == (["heap"], "bytes", 2**20)
    fields = [{"name": "t", "type": "time"}, {"name": "pod", "type": "string"}, {"name": "cpu", "type": "number"}]
    columns = [sorted(MILLISECONDS[:2] * 2), ["a", "b", "a", "b"], [1, 10, 2, 20]]
    assert [*read([{"schema": {"fields": fields}, "data": {"values": columns}}], series="b").values] == [10, 20]


NANOCORES = [{"family": "cpu", "name": "nanocore", "scale_factor": 1e-9}, None]


def test_datadogs_answers_in_nanocores(read):
    pods = {"web-a": [5e8, 1234e9, 2e9], "web-b": [None, 5e8, None], "db": [1, 1, 1]}
    series = [
        {"metric": "kubernetes.cpu.usage.total", "scope": f"pod_name:{pod}", "unit": NANOCORES}
        | {"pointlist": [*zip(MILLISECONDS, values, strict=True)]}
        for pod, values in pods.items()
    ]
    groups = [{"group_tags": [f"pod_name:{pod}"], "query_index": 0, "unit": NANOCORES} for pod in pods]
    attributes = {"series": groups, "times": MILLISECONDS, "values": [*pods.values()]}
    for answer in (
        {"status": "ok", "res_type": "time_series", "series": series},
        {"data": {"type": "timeseries_response", "attributes": attributes}},
    ):
        trace = read(answer, series="pod=web-*")
        assert (trace.unit, trace.times[0]) == ("cores", START)
        assert [*trace.values] == pytest.approx([0.5, 1234.5, 2])


def cloudwatch(*statuses, **more):
    results = [
        {"Id": "m1", "Timestamps": [TIMES[row]], "Values": [row], "StatusCode": status}
        for row, status in enumerate(statuses)
    ]
    return {"MetricDataResults": results, **more}


def test_cloudwatchs_pages_are_whole_once_the_last_is(read):
    assert [*read(cloudwatch("PartialData", "PartialData", "Complete")).values] == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (cloudwatch("PartialData", "PartialData"), "StatusCode is PartialData"),
        (cloudwatch("InternalError", "Complete"), "StatusCode is InternalError"),
        (cloudwatch("Complete", "Complete", NextToken="more"), "NextToken"),
        (cloudwatch("Complete", "Complete", Messages=[{"Code": "MaxMetricsExceeded"}]), "MaxMetricsExceeded"),
        (matrix(({}, [1, 2])) | {"warnings": ["store is down"]}, "may be partial"),
        (matrix(({}, [1, 2])) | {"isPartial": True}, "is partial"),
        ({"results": {"A": {"frames": [frame([1, 2, 3])]}, "B": {"error": "timeout"}}}, "a query failed (timeout)"),
        ([frame([1, 2, 3], meta={"notices": [{"severity": "warning", "text": "row limit"}]})], "row limit"),
        ([frame([1, 2])], "differ in length"),
        ({"status": "error", "error": "bad scope", "series": []}, "bad scope"),
        ({"errors": ["Forbidden"]}, "Forbidden"),
        ('{"metric": {}, "values": [[1, "1"]], "values": [[2, "1"]]}', "'values' twice"),
    ],
)
def test_a_partial_answer_is_refused(read, content, message):
    with refused(message):
        read(content)


def test_locust_gives_its_aggregated_rows(read):
    lines = [f"{START + row},5,,{name},{rate},N/A" for row in range(2) for name, rate in (("/a", 3), ("Aggregated", 7))]
    text = "\n".join(["Timestamp,User Count,Type,Name,Requests/s,50%", *lines])
    assert samples(read(text, series="Requests/s")) == [(0, 7), (1, 7)]


def test_k6_stages_are_straight_lines(read):
    trace = read({"vus": None, "stages": [{"duration": "1m30s", "target": 10}, {"duration": 30000, "target": 0}]})
    assert (trace.joined, trace.seconds, samples(trace)) == (True, 120, [(0, 1), (90, 10), (120, 0)])
    rising = {"executor": "ramping-arrival-rate", "timeUnit": "1m", "stages": [{"duration": "20s", "target": 1200}]}
    late = {"executor": "constant-arrival-rate", "startTime": "10s", "rate": 5, "duration": "10s"}
    both = read({"scenarios": {"rising": rising, "late": late}}, series="*")
    assert samples(both) == [(0, 0), pytest.approx((9.999, 9.999)), (10, 15), (20, 25)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of numbers"),
        ("<html>", "perhaps a login page"),
        ("import http from 'k6/http'", "k6 inspect"),
        ('```json\n{"data": []}\n```', "other text before its JSON"),
        ('{"data": {"result": [{"values": [[1, "2"]', "not valid JSON"),
        ({"status": "error", "error": "exceeded maximum resolution"}, "exceeded maximum resolution"),
        (matrix(), "matched no series"),
        ({"data": {"result": [{"metric": {}, "value": [START, "1"]}]}}, "query_range"),
        ({"Datapoints": [{"Average": 1}]}, "Timestamp"),
        ({"stages": [{"duration": 60, "users": 10}]}, "write these stages as `points`"),
        ({"kind": "Pod"}, "this JSON is not from"),
        ("cpu\n1\n2", "`step: 30s`"),
        (table([1]), "only one moment"),
        (table([1, "#DIV/0!", 3]), "line 3: '#DIV/0!' is not a number"),
        (table([1, "1,234", 3]), "line 3 has 3 cells"),
        (table(["1 MiB", "5%"]), "mixes % and bytes"),
        ("time,v\n59:30,1\n59:45,2", "not a time of day"),
        ("time,v\n45730.5,1\n45730.6,2", "count of days"),
        ("time,v\nMar 14 10:00,1\nMar 14 10:01,2", "not a whole date"),
        (table([1, 2]) + "\nsoon,3\n" + f"{START + 180},4", "line 4 has no time"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        read(content)


def test_too_much_is_refused_before_any_of_it_is_read(read, tmp_path, monkeypatch):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(series.MAX_BYTES + 1)
    with pytest.raises(ConfigError, match="limit of 100 MB"):
        read_trace(tmp_path / "large", TraceOptions())
    for module in (series, table_module, formats):
        monkeypatch.setattr(module, "MAX_SAMPLES", 100)
    assert len(read(table(range(100))).values) == len(read(matrix(({}, range(100)))).values) == 100
    # The flaw at the start would be met first if the samples were read.
    for content in (table(["1,2,3", *range(120)]), matrix(({}, ["flaw", *range(120)]))):
        with pytest.raises(ConfigError, match="limit of 100 samples"):
            read(content)


@pytest.mark.parametrize("write", [table, lambda values: json.dumps(matrix(({}, values)))], ids=["csv", "json"])
def test_a_sample_takes_few_bytes(read, tmp_path, monkeypatch, write):
    monkeypatch.setattr(text_file, "_CHUNK", 2000)
    read(write([row % 7 + 0.5 for row in range(10_000)]))
    tracemalloc.start()
    try:
        read_trace(tmp_path / "export", TraceOptions())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / 10_000 < 100


def test_a_plain_csv_waits_for_no_parser_of_dates_or_json(tmp_path):
    (tmp_path / "plain.csv").write_text(rows("{},{}\n"))
    script = (
        "import pathlib, sys; from resource_consumer._traces.trace import *;"
        "read_trace(pathlib.Path('plain.csv'), TraceOptions()); print({'dateutil', 'ijson', 'httpx'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"
