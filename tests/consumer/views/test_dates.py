"""A trace with dates shows dates: in the terminal, on the page and its axes, and in the summary."""

import json
from datetime import datetime, timedelta

import pytest

from resource_consumer._cli.compare import Comparing
from resource_consumer._cli.plan import predict
from resource_consumer._core.calendar import Calendar
from resource_consumer._core.events import TraceDated
from resource_consumer._views.outputs import Outputs
from resource_consumer._views.record import read_record

from .test_autoscaler_report import HALF
from .test_html import Page, _without_plotlys_script  # noqa: F401

TRACE = {"trace": "load.csv", "unit": "cores"}


@pytest.fixture
def plan(tmp_path, capsys):
    """Six minutes from 23:57, with a surge at midnight. Give what is printed."""
    start = datetime(2026, 3, 6, 23, 57)
    rows = [f"{start + timedelta(minutes=n)},{cores}" for n, cores in enumerate([0.4, 0.4, 0.4, 2.5, 2.5, 2.5])]
    (tmp_path / "load.csv").write_text("\n".join(["time,cpu", *rows]))

    def run(*steps):
        scenario = {
            "workload": {"requests": {"cpu": "1"}},
            "hpa": {"maxReplicas": 10, "metrics": [HALF]},
            "budget": {"overloaded": "1s"},
            "steps": steps,
        }
        (tmp_path / "s.json").write_text(json.dumps(scenario))
        outputs = Outputs(record=tmp_path / "run.jsonl", markdown=tmp_path / "run.md")
        assert predict(str(tmp_path / "s.json"), outputs) == 1
        return capsys.readouterr().out

    return run


def test_every_view_has_the_dates_of_the_trace(plan, tmp_path):
    printed = plan({"cpu": TRACE})
    assert "\n2026-03-06 23:57:05  cpu 400m with 1 pod ready" in printed
    assert "overloaded from 2026-03-07 00:00:00 for " in printed
    assert "(longest from 2026-03-07 00:00:00 on, with cpu 2.5 cores on a capacity of 1 core)" in printed
    assert "- overloaded from 2026-03-07 00:00:00 for " in (tmp_path / "run.md").read_text()

    page = Page(read_record(tmp_path / "run.jsonl"))
    assert page.figure["layout"]["xaxis"]["type"] == "date"
    assert page.figure["layout"]["xaxis"]["range"][0] == "2026-03-06 23:57:00"
    assert ("2026-03-07 00:00:00", 2.5) in page.points("demand")
    assert page.points("overloaded")[0] == ("2026-03-07 00:00:00", 0)
    assert (page.traces("steps")[0]["base"], page.traces("steps")[0]["x"]) == (["2026-03-06 23:57:00"], [360_000])
    assert page.rows["decisions"][1][0].startswith("2026-03-07 00:0")
    assert "overloaded from 2026-03-07 00:00:00" in page.text["overloads"]

    Comparing(outputs=Outputs(report=tmp_path / "both.html")).run([str(tmp_path / "run.jsonl")] * 2)
    assert '"base":["2026-03-07 00:00:00"]' in (tmp_path / "both.html").read_text()


def test_the_dates_count_from_the_step_that_plays_the_trace_and_name_its_zone(plan, tmp_path):
    printed = plan({"cpu": "400m", "for": "2m"}, {"cpu": TRACE | {"timezone": "Asia/Tokyo"}})
    assert "(longest from 2026-03-07 00:00:00 Asia/Tokyo on" in printed
    layout = Page(read_record(tmp_path / "run.jsonl")).figure["layout"]
    assert (layout["xaxis"]["range"][0], layout["xaxis"]["title"]["text"]) == ("2026-03-06 23:55:00", "Asia/Tokyo")
    assert layout["shapes"][0]["path"].startswith("M2026-03-06_23:57:00,")


@pytest.mark.parametrize(
    ("step", "start"), [({"cpu": TRACE | {"speed": 2}}, "1m30s"), ({"repeat": 2, "steps": [{"cpu": TRACE}]}, "3m")]
)
def test_a_trace_that_is_sped_up_or_repeated_has_no_dates_that_would_be_true(plan, tmp_path, step, start):
    printed = plan(step)
    assert f"overloaded from {start} for " in printed
    assert f"(longest from {start} on" in printed
    assert printed.count("6 samples 1m apart") == 1
    assert "type" not in Page(read_record(tmp_path / "run.jsonl")).figure["layout"]["xaxis"]


def calendar_of(date, zone):
    calendar = Calendar()
    calendar.add(TraceDated(t=0, date=date, zone=zone))
    return calendar


def test_the_dates_follow_a_change_of_the_clocks():
    midnight = datetime.fromisoformat("2026-03-29T00:00+01:00").timestamp()
    assert calendar_of(midnight, "Europe/Berlin").format_time(3 * 3600) == "2026-03-29 04:00:00"


@pytest.mark.parametrize(("date", "zone"), [(2.6e11, ""), (-1e12, ""), (1.8e9, "No/Where"), (1.8e9, "../zone")])
def test_without_usable_dates_times_count_from_the_start(date, zone):
    assert calendar_of(date, zone).format_with_zone(100_000) == "27h46m40s"
