"""What a reader is spared: the driver in a prediction, repeated lines, empty panels and figures that say nothing."""

import io
import json
import math
import re
import time
from dataclasses import replace
from pathlib import Path

import pytest
from rich.console import Console

from resource_consumer._cli.plan import predict
from resource_consumer._core import events as ev
from resource_consumer._core.comparison import Comparison, TradeOff
from resource_consumer._core.events import Outcome, Result
from resource_consumer._core.scores import Scores
from resource_consumer._core.units import format_load, format_load_range, format_loads
from resource_consumer._tuning.advice_report import describe_service_change
from resource_consumer._views.html.comparison import ShownRun, render_comparison
from resource_consumer._views.html.history import History
from resource_consumer._views.live import live_view
from resource_consumer._views.markdown import run_markdown
from resource_consumer._views.narrator import Narrator
from resource_consumer._views.outputs import Outputs
from resource_consumer._views.record import read_record
from resource_consumer._views.summary_lines import summary_lines

from .test_html import Page, _without_plotlys_script, ended, started, step, summarise, tick  # noqa: F401

TODAY = Path(__file__).parents[3] / "examples/incident/today.yaml"
UP_TO_3 = {"low": 3, "high": 3, "within": 90, "never_above": 4}


def narrate(events):
    lines = []
    narrator = Narrator(lambda line, _style: lines.append(line.strip()))
    for event in events:
        narrator(event)
    return lines


def closing_lines(events, **options):
    return [line for line, _ in summary_lines(summarise(events), **options)]


def ticks(first, last):
    return [event for number in range(first, last) for event in tick(number)]


@pytest.fixture
def plan(tmp_path, capsys):
    """Give what is printed, and the events."""

    def run(scenario, *manifests):
        (tmp_path / "s.json").write_text(json.dumps(scenario))
        outputs = Outputs(record=tmp_path / "run.jsonl", junit=tmp_path / "run.xml")
        predict(str(tmp_path / "s.json"), outputs, manifests=[*map(str, manifests)] or None)
        return capsys.readouterr().out, [*read_record(tmp_path / "run.jsonl")]

    return run


@pytest.mark.parametrize("within", ["5m", "5s"])
def test_a_prediction_does_not_speak_of_the_driver(plan, tmp_path, within):
    steps = [{"cpu": "1700m", "expect": {"replicas": 4, "within": within}}]
    printed, events = plan({"workload": {"replicas": 3}, "steps": steps}, TODAY)
    page = Page(events)
    on_the_page = "".join(words for key, words in page.text.items() if key not in ("style", "script", "data of chart"))
    on_the_page += str([trace.get("hovertext") for trace in page.figure["data"]])
    for shown in (printed, on_the_page, (tmp_path / "run.xml").read_text()):
        assert re.findall(r".*(?:driver|\bticks?\b|stand-in|deliver|arrived).*", shown) == []
    assert "timeline" not in page.rows
    assert "pods like those of Deployment checkout" in page.text["notes"]


def test_a_predictions_timeline_keeps_its_trouble():
    changes = [ev.ReplicaChanged(t=t, replica="pod-1", change=each) for t, each in enumerate(["added", "oom_killed"])]
    page = Page([started(predicted=True), *changes, ev.Notice(t=2, message="a remark")])
    assert [row[2] for row in page.rows["timeline"][1:]] == ["oom killed"]


def test_no_step_is_called_passed_beside_a_broken_budget():
    begin = started(predicted=True, scenario={"budget": {"peak_replicas": 1}}, steps=["a", "b"])
    events = [begin, *step(0, "a"), *tick(0), *step(1, "b"), ended(Result.FAILED, message="over budget")]
    page = Page(events)
    assert "The budget would not be kept." in page.text["verdict"]
    assert [row[2] for row in page.rows["steps"][1:]] == ["completed"] * 2
    for shown in (page.source, "\n".join(closing_lines(events)), run_markdown(summarise(events))):
        assert "passed" not in shown


def test_a_long_predictions_line_has_no_reading_from_before_a_stretch():
    read = ev.AutoscalerRead(t=0, resource="cpu", total=100, text="cpu 99%")
    stretch = ev.LoadForeseen(t=1, times=[0], levels={"cpu": [100]})
    assert narrate([started(predicted=True), read, *tick(1)])[-1].endswith("1 pod ready  HPA: cpu 99%")
    assert narrate([started(predicted=True), read, stretch, *tick(1)])[-1].endswith("cpu 100m with 1 pod ready")


def test_a_long_prediction_tells_of_a_surge_at_once():
    counts = [ev.ScaleChanged(t=t, desired=n, ready=n) for t, n in [(0, 9), (10, 10), (20, 11), (30, 20), (40, 19)]]
    lines = narrate([started(predicted=True, least_seconds=86400), *counts])
    assert lines[1:] == ["10.0s  replicas: 10 desired, 10 ready", "30.0s  replicas: 20 desired, 20 ready"]


def test_cpu_is_in_cores_from_a_whole_core_on():
    assert [format_load("cpu", each) for each in (999, 1000, 1892.9)] == ["999m", "1 core", "1.89 cores"]
    assert format_loads("cpu", 900, 1200) == ["0.9 cores", "1.2 cores"]
    assert [format_load_range("cpu", 900, high) for high in (900, 950, 7300)] == [
        "900m",
        "900m to 950m",
        "0.9 to 7.3 cores",
    ]
    assert format_load("metric:QPS", 5000) == "5000"


def one_step(intervals, due):
    begin, end = step(0, "load", measured=due, due=due)
    return [started(), begin, *intervals, end, ended()]


def test_a_steps_line_has_what_was_asked_although_the_pods_took_less():
    sent, _, judged = tick(0)
    saturated = replace(judged, asked=2000, measured=500, outcome=Outcome.SATURATED)
    events = one_step([replace(sent, levels={"cpu": 2000}), saturated], {"cpu": 500})
    assert closing_lines(events)[0] == "load: passed in 1s; cpu 0.5 cores of 2 cores"
    assert closing_lines([started(predicted=True), *events[1:]])[0] == "load: passed in 1s; cpu 2 cores"


def test_a_load_of_zero_is_not_set_against_itself():
    assert closing_lines(one_step([], {"metric:QPS": 0}))[0] == "load: passed in 1s; QPS 0"


def test_a_steps_first_line_has_what_it_expects():
    lines = narrate([started(steps=["up", "down"]), ev.StepStarted(t=0, step=0, name="up", expected=UP_TO_3), *tick(0)])
    assert lines[1] == "0.0s  step 1/2: up (expects 3 replicas within 1m30s, never above 4)"


def test_a_live_run_has_a_line_only_for_a_change():
    def reading(t, percent, calls_for):
        return ev.AutoscalerRead(t=t, resource="cpu", total=100, text=f"cpu {percent}%", calls_for=calls_for)

    events = [started(), reading(0, 30, 1), *ticks(0, 3), reading(3, 31, 1), *ticks(3, 6), reading(6, 90, 2), *tick(6)]
    events += [ev.ScaleChanged(t=t, desired=2, ready=1) for t in (7, 8)]
    events += [ev.Notice(t=t, message="a remark") for t in (9, 10)]
    assert [line.split()[0] for line in narrate(events)[1:]] == ["1.0s", "7.0s", "7.0s", "9.0s"]


def test_a_clusters_event_does_not_repeat_a_decision_that_was_explained():
    def rescale(size):
        return ev.PlatformNoted(t=2, subject="hpa", reason="SuccessfulRescale", message=f"New size: {size}; reason: x")

    lines = narrate([ev.HpaDecided(t=1, current=5, replicas=3, reason=""), rescale(3), rescale(2)])
    assert lines == ["1.0s  hpa: from 5 to 3: 5 is above maxReplicas of 3", "2.0s  hpa: New size: 2; reason: x"]


@pytest.mark.parametrize(("scenario", "is_scored"), [({}, False), ({"budget": {"peak_replicas": 1}}, True)])
def test_a_live_run_has_scores_only_if_it_asks_for_them(scenario, is_scored):
    events = [started(scenario=scenario), *tick(0), ended()]
    assert any(line.startswith("scores:") for line in closing_lines(events)) == is_scored
    assert ("replica-hours" in Page(events).source) == is_scored
    assert any(line.startswith("scores:") for line in closing_lines(events, always_scores=True))


@pytest.mark.parametrize(
    ("expected", "progress"),
    [
        ({}, ["at least 1m29s to go", "at least 59s to go"]),
        (UP_TO_3, ["waiting for 3 replicas: 31s of 1m30s", "waiting for 3 replicas: 1m1s of 1m30s"]),
    ],
)
def test_a_long_step_shows_progress_in_a_pipe(expected, progress):
    events = [started(least_seconds=120), ev.StepStarted(t=0, step=0, name="up", expected=expected), *ticks(0, 70)]
    assert [line.partition("[")[2].rstrip("]") for line in narrate(events)[1:]] == ["", *progress]


def test_a_live_run_of_a_day_is_never_silent_for_over_a_minute():
    events = [started(least_seconds=86400), ev.StepStarted(t=0, step=0, name="a day"), *ticks(0, 200)]
    assert [line.split()[0] for line in narrate(events)[1:]] == ["1.0s", "61.0s", "121.0s", "181.0s"]


def test_the_panel_in_a_terminal_moves_although_no_line_is_printed():
    screen = io.StringIO()
    with live_view(Console(file=screen, force_terminal=True, force_interactive=True, _environ={})) as view:
        for event in [started(least_seconds=20), ev.StepStarted(t=0, step=0, name="up"), *tick(0)]:
            view(event)
        deadline = time.monotonic() + 20
        while "delivered" not in screen.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
        for event in ticks(1, 5):
            view(event)
    assert "at least 15s to go" in screen.getvalue()


def test_a_queue_in_which_nothing_waits_has_no_panel_of_its_backlog(plan):
    keda = {"triggers": [{"type": "redis"}], "minReplicaCount": 1}
    _, events = plan({"workload": {"queue": {"rate": 10}}, "keda": keda, "steps": [{"arrivals": 1, "for": "1m"}]})
    assert Page(events).panels()[:3] == ["Steps", "Items a second", "Replicas"]


def figures_of_comparison(*seconds):
    events = [started(), ev.ScaleChanged(t=0, desired=1, ready=1), *tick(0), ended()]
    history = History()
    for event in events:
        history(event)
    offers = [TradeOff(10 - index, each, "") for index, each in enumerate(seconds)]
    comparison = Comparison(verdict="", conclusion=[], trade_offs=offers)
    page = render_comparison("", comparison, {"today": ShownRun(summarise(events), history)})
    return {key: json.loads(data) for key, data in re.findall(r'data-for="([^"]+)">(.*?)</script>', page)}


def test_a_comparison_with_no_overload_draws_none():
    figures = figures_of_comparison(0, 0)
    assert [*figures] == ["chart"]
    titles = [each["text"] for each in figures["chart"]["layout"]["annotations"]]
    assert titles == ["<b>cpu</b>", "<b>Replicas</b>, desired"]


def test_no_overload_is_drawn_at_zero():
    figure = figures_of_comparison(0, 1, 60)["trade-off"]
    axis = figure["layout"]["xaxis"]
    assert [axis["ticktext"][axis["tickvals"].index(x)] for x in figure["data"][0]["x"]] == ["0s", "1s", "1m"]
    assert figure["data"][0]["x"] == [0, math.log1p(1), math.log1p(60)]


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        (Scores(overloaded_seconds=0), "is never overloaded, as today"),
        (Scores(peak_backlog=0, longest_wait_seconds=0, mean_wait_seconds=0), "has no wait, as today"),
        (
            Scores(peak_backlog=1, longest_wait_seconds=5, mean_wait_seconds=2),
            "has a wait of 2s on average and 5s at most, as today",
        ),
    ],
)
def test_a_proposal_that_serves_as_today_is_not_said_to_do_so_instead(scores, words):
    assert describe_service_change(scores, scores) == words
