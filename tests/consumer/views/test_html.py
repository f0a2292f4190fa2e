"""The HTML report, read as a document and as the data of its charts. tests/e2e opens it in a browser."""

import json
import pickle
import re
import subprocess
import sys
from contextlib import suppress
from html.parser import HTMLParser

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plotly.offline import get_plotlyjs

from resource_consumer import ResourceConsumerError
from resource_consumer._core import events as ev
from resource_consumer._core.events import Outcome, Result
from resource_consumer._run.options import RunOptions
from resource_consumer._run.session import Session
from resource_consumer._scenario.scenario import Scenario
from resource_consumer._scenario.shapes import Line
from resource_consumer._scenario.steps import Step
from resource_consumer._views.html import HtmlReport
from resource_consumer._views.html.history import History
from resource_consumer._views.html.page import plotly_script
from resource_consumer._views.html.series import Range, Series
from resource_consumer._views.record import RecordWriter, read_record
from resource_consumer._views.summary import Summary
from tests.consumer.fakes import MI, FakePlatform, FakeServer, in_virtual_time

MARKUP = "</script><b>x</b><a href='#'>&lt;$title %{x}\x1b\ud800"
MARKUP_AS_SHOWN = "</script><b>x</b><a href='#'>&lt;$title %{x}\\x1b\\ud800"


def virtual_run():
    """Two steps that pass while a third replica joins, then one above the replicas' limits."""

    async def run():
        platform, events = FakePlatform(*(FakeServer(cpu_limit=300, delay=0.002) for _ in range(3))), []
        steps = [
            Step("warm up", {"cpu": Line(150, 150), "memory": Line(300 * MI, 300 * MI)}, 10),
            Step("ramp", {"cpu": Line(150, 550, 20), "memory": Line(300 * MI, 300 * MI)}, 20),
            Step("too much", {"cpu": Line(1200, 1200), "memory": Line(450 * MI, 450 * MI)}, 10),
        ]

        async def scale():
            await anyio.sleep(4.5)
            platform.keep("r0", "r1")
            await platform.at(18.5)
            platform.keep("r0", "r1", "r2")

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(scale)
            with suppress(ResourceConsumerError):
                await Session(Scenario(steps, "checkout"), RunOptions(target=platform, period=1), events.append).run()
        return events

    return in_virtual_time(run)


def started(**details):
    usual = {"version": "1", "started_at": "2030-01-01T00:00:00.000+00:00", "target": "fakes"}
    return ev.RunStarted(t=0, period=1, tolerance=0.05, **{**usual, **details})


def ended(result=Result.PASSED, t=10, **details):
    return ev.RunEnded(t=t, result=result, exit_status=0 if result is Result.PASSED else 3, **details)


def step(index, name, result=Result.PASSED, **details):
    yield ev.StepStarted(t=index, step=index, name=name)
    yield ev.StepEnded(t=index + 1, step=index, name=name, start=index, end=index + 1, result=result, **details)


def tick(number, replicas=("r0",), resource="cpu", starved=(), detail="starved by the host"):
    """A second in which each replica is asked for 100 and measures that, or 10 if it is starved."""
    asked, t = 100 * len(replicas), number + 1
    yield ev.TickSent(
        t=number + 0.001, round=number, tick=number, due=number, replicas=len(replicas), levels={resource: asked}
    )
    good = {"outcome": Outcome.DELIVERED}
    bad = {"outcome": Outcome.STARVED, "detail": detail}
    common = {"t": t, "round": number, "resource": resource}
    for name in replicas:
        reading = {"measured": 10, **bad} if name in starved else {"measured": 100, **good}
        yield ev.ReplicaJudged(replica=name, asked=100, **common, **reading)
    interval = {"since_round": number, "tick": number, "start": number, "end": t, "replicas": len(replicas)}
    error = 90 * len(starved)
    yield ev.LoadJudged(
        asked=asked, measured=asked - error, error=error, **common, **interval, **(bad if starved else good)
    )


def run_full_of(words):
    return [
        started(name=words, target=words, version=words, steps=[words, words], scenario={"name": words}),
        ev.ReplicaChanged(t=0, replica=words, change=words, detail=words),
        *step(0, words, Result.FAILED, cause=words, message=words, milestones={words: 1}),
        *tick(0, [words], f"metric:{words}", starved=[words], detail=words),
        ev.Notice(t=1, message=words),
        ev.PlatformNoted(t=1, subject=words, reason=words, message=words),
        ended(Result.FAILED, t=1, cause=words, message=words),
    ]


def summarise(events):
    summary = Summary()
    for event in events:
        summary(event)
    return summary


def render(events):
    summary = Summary()
    report = HtmlReport(summary)
    for event in events:
        summary(event)
        report(event)
    return report.render()


class Page(HTMLParser):
    """`text` and `rows` are by the id of the section that they are in."""

    def __init__(self, events):
        super().__init__()
        self.source, self.tags, self.text, self.rows, self._id, self._tag = render(events), [], {}, {}, "", ""
        self.feed(self.source)
        self.figure = json.loads(self.text.get("data of chart", "null"))
        self.driver_figure = json.loads(self.text.get("data of driver-chart", "null"))
        self._figures = [figure for figure in (self.figure, self.driver_figure) if figure]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._tag = tag
        self._id = dict(attributes).get("id", tag if tag in ("title", "style", "main", "script") else self._id)
        self._id = f"data of {chart}" if (chart := dict(attributes).get("data-for")) else self._id
        if tag == "tr":
            self.rows.setdefault(self._id, []).append([])
        elif tag in ("td", "th"):
            self.rows[self._id][-1].append("")

    def handle_data(self, data):
        self.text[self._id] = self.text.get(self._id, "") + data
        if self._id in self.rows and data.strip() and self.rows[self._id][-1]:
            self.rows[self._id][-1][-1] += data

    def traces(self, name):
        return [trace for figure in self._figures for trace in figure["data"] if trace["name"] == name]

    def points(self, name):
        trace = self.traces(name)[0]
        return list(zip(trace["x"], trace["y"], strict=True))

    def panels(self):
        return [re.sub("</?b>", "", note["text"]) for each in self._figures for note in each["layout"]["annotations"]]


@pytest.fixture(autouse=True)
def _without_plotlys_script(monkeypatch):
    monkeypatch.setattr("resource_consumer._views.html.page.plotly_script", lambda: "/* plotly */")


@pytest.fixture(scope="module")
def events():
    return virtual_run()


def test_the_verdict_and_its_cause_come_first_then_the_charts_on_one_time_axis(events):
    page = Page(events)
    assert page.text["title"].strip() == "UNDELIVERED · checkout"
    assert page.text["verdict"].startswith("UNDELIVERED (saturated)")
    assert "limit of 300m" in page.text["verdict"]
    places = [page.source.index(f'id="{each}"') for each in ("verdict", "driver-chart", "chart")]
    assert places == sorted(places), "the delivery is the cause"
    assert page.panels() == ["Steps", "Replicas", "cpu, total", "memory, total", "Each replica", "Tick lateness"]
    assert not any("xaxis" in trace for trace in page.figure["data"])
    assert re.findall(r"M([\d.]+)", page.figure["layout"]["shapes"][0]["path"]) == ["10.000000", "30.000000"]
    assert page.figure["layout"]["yaxis3"]["title"]["text"] == "cores"
    assert (35, 1.2) in page.points("asked")
    assert (35, 0.9) in page.points("measured")
    assert set(page.traces("asked")[1]["y"]) == {300, 450}
    assert page.points("ready")[:5] == [(0, 3), (4.5, 3), (4.5, 2), (18.5, 2), (18.5, 3)]
    assert [row[1:3] for row in page.rows["steps"][1:]] == [
        ["warm up", "passed"],
        ["ramp", "passed"],
        ["too much", "undelivered"],
    ]
    assert "r1<br>cpu asked 400m, measured 300m" in page.traces("each replica")[0]["text"][1][35]


def test_a_record_gives_the_same_report_and_a_killed_one_is_incomplete(events, tmp_path):
    path = tmp_path / "run.jsonl"
    writer = RecordWriter(path)
    for event in events:
        writer(event)
    writer.close()
    live, rebuilt = Page(events), Page(read_record(path))
    assert (rebuilt.rows, rebuilt.points("measured")) == (live.rows, live.points("measured"))

    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    killed = Page(read_record(path))
    assert killed.text["verdict"].startswith("INCOMPLETE")
    assert [row[2] for row in killed.rows["steps"][1:]] == ["passed", "unfinished", "not reached"]


def test_a_run_that_sent_nothing_has_its_message_line_by_line_and_no_chart():
    page = Page([started(), ended(Result.INVALID, message="no image:\n  pull it")])
    assert "no image:\n  pull it" in page.text["verdict"]
    assert page.figure is None
    assert "/* plotly */" not in page.source


def test_users_text_adds_no_element_to_the_page_and_no_tag_to_a_chart():
    page = Page(run_full_of(MARKUP))
    assert page.tags == Page(run_full_of("plain")).tags
    for place in ("title", "verdict", "steps", "replicas", "timeline"):
        assert MARKUP_AS_SHOWN in page.text[place]
    assert set(re.findall("<[^>]*>", drawn := json.dumps([page.figure, page.driver_figure]))) == {"<b>", "</b>", "<br>"}
    assert "<b>x" not in drawn
    assert "\x1b" not in page.source.encode().decode()


def test_a_prediction_says_so_in_its_title_and_above_its_verdict():
    page = Page([started(predicted=True), *tick(0), ended()])
    assert page.text["title"].startswith("A model's prediction")
    assert "Nothing ran." in page.text["main"]
    assert page.text["verdict"].startswith("PREDICTED: PASSED")
    assert "predict" not in Page([started(), ended()]).text["main"]


def test_milestones_are_to_the_millisecond_since_the_load_was_sent_and_may_be_negative():
    times = {"pods_ready": 131.5, "hpa_saw": 99.75, "load_sent": 100, "hpa_decided": 115.0126}
    headings, row = Page([started(), *step(0, "up", milestones=times)]).rows["steps"]
    assert headings[4:7] == ["HPA saw it", "HPA decided", "pods ready"]
    assert row[4:7] == ["-0.250s", "+15.013s", "+31.500s"]


def test_the_autoscalers_readings_and_counts_are_step_lines():
    page = Page(
        [
            started(),
            ev.ScaleChanged(t=0, desired=1, ready=1),
            *tick(0),
            *tick(0, resource="external:queue"),
            ev.AutoscalerRead(t=2, resource="external:queue", total=80, text=""),
            ev.ScaleChanged(t=3, desired=4, ready=1),
            ev.AutoscalerRead(t=5, resource="external:queue", total=None, text="unknown"),
            ev.TicksMissed(t=6, first=2, count=4),
            ended(),
        ]
    )
    assert page.panels()[:4] == ["Replicas", "queue (external), as read", "cpu, total", "queue (external), total"]
    assert page.points("autoscaler read") == [(2, 80), (5, 80), (5, None)]
    assert page.points("desired") == [(0, 1), (3, 1), (3, 4), (10, 4)]
    assert page.points("ready")[-1] == (10, 1)
    assert page.traces("missed")[0]["hovertext"] == ["missed 4 ticks"]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.floats(0, 1e6), st.integers()), min_size=1), st.integers(1, 8))
def test_merging_loses_no_value_and_no_extreme(samples, limit):
    series = Series(limit)
    for t, value in samples:
        series.add(t, t, Range.of(value))
    ranges, values = [bucket.value for bucket in series], [value for _, value in samples]
    assert len(ranges) <= limit
    assert sum(each.count for each in ranges) == len(values)
    assert (min(each.low for each in ranges), max(each.high for each in ranges)) == (min(values), max(values))


def test_one_bad_second_in_a_long_run_stays_visible():
    page = Page(event for number in range(4200) for event in tick(number, starved=["r0"] * (number == 1234)))
    assert len(page.points("measured")) < 2100
    assert [x * 60 for x, y in page.points("measured") if y == 10] == [pytest.approx(1234, abs=8)]
    assert "measured 10m to 100m<br><b>starved</b>" in page.traces("starved")[0]["hovertext"][0]
    assert page.traces("each replica")[0]["z"][0].count(3) == 1


def test_memory_stays_flat_through_a_long_run_with_a_new_replica_at_every_tick():
    history, sizes = History(), []
    for number in range(8000):
        history(ev.ReplicaChanged(t=number, replica=f"r{number}", change="added"))
        history(ev.ScaleChanged(t=number, desired=number % 7, ready=1))
        history(ev.Notice(t=number, message=f"notice {number}"))
        for event in tick(number, [f"r{number}"], starved=["r50"] * (number == 50)):
            history(event)
        if number in (3999, 7999):
            sizes.append(len(pickle.dumps(history)))
    assert sizes[1] < sizes[0] * 1.05
    assert {"r50", "r7999"} <= set(history.replicas.totals)


def test_the_one_failing_replica_of_a_thousand_has_a_lane_and_heads_the_table():
    names = [f"pod-{index}" for index in range(1000)]
    added = [ev.ReplicaChanged(t=0, replica=name, change="added") for name in names]
    page = Page([started(), *added, *tick(0, names), *tick(1, names, starved=["pod-777"])])
    assert page.driver_figure["layout"]["yaxis"]["ticktext"][15:] == ["pod-15", "pod-777", "worst of the others"]
    assert page.rows["replicas"][1][:3] == ["pod-777", "starved", "1"]
    assert len(page.rows["replicas"]) == 1001
    assert page.rows["timeline"][1:] == [["0.000s", "pod-0 and 999 more", "added", ""]]


def test_the_one_failed_step_of_ten_thousand_is_listed_and_drawn():
    results = {7777: Result.FAILED}
    steps = [event for index in range(10_000) for event in step(index, f"s{index}", results.get(index, Result.PASSED))]
    page = Page([started(), *tick(0), *steps])
    assert page.rows["steps"][-1][:3] == ["7778", "s7777", "failed"]
    assert "Not listed: 9700 steps" in page.text["steps"]
    assert page.traces("steps")[1]["hovertext"][0].startswith("s7777: failed")
    assert len(page.source) < 150_000


def test_a_flood_of_events_pushes_no_warning_out_of_the_timeline():
    flood = [ev.ReplicaChanged(t=t, replica="r0", change="resized") for t in range(1000)]
    flood.insert(500, ev.PlatformNoted(t=500, subject="hpa", reason="Limited", message="at most 5", warning=True))
    page = Page([started(), *flood])
    assert ["500.000s", "hpa", "Limited", "at most 5"] in page.rows["timeline"]
    assert [row[0] for row in page.rows["timeline"][1::150]] == ["0.000s", "999.000s"]
    assert "Not listed: 850 events" in page.text["timeline"]


def test_of_many_resources_those_that_failed_are_drawn():
    ticks = [tick(0, resource=f"metric:m{index}", starved=["r0"] * (index == 19)) for index in range(20)]
    page = Page(event for events in ticks for event in events)
    assert page.panels()[6:9] == ["m6, total", "m19, total", "Each replica"]
    assert "Not drawn: 12 resources" in page.text["chart"]


def test_the_script_is_the_one_that_plotly_itself_embeds():
    assert plotly_script() == get_plotlyjs()


def test_plotly_is_not_imported_before_the_report_is_rendered():
    code = "import sys, resource_consumer._views.html; sys.exit('plotly' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0


def test_percentiles_are_finer_than_any_bucket():
    ticks = [ev.TickSent(t=n + n * 0.00137, round=n, tick=n, due=n, replicas=1, levels={}) for n in range(1, 4)]
    assert "lateness: median 2.74ms, p99 4.11ms, max 4.11ms" in render(ticks)
