"""What the report and the terminal say of the autoscaler: expected counts, readings, decisions and reaction times."""

from dataclasses import replace

import pytest

from resource_consumer import plan_scenario
from resource_consumer._core import events as ev
from resource_consumer._views.record import read_record
from resource_consumer._views.summary_lines import summary_lines

from .test_html import Page, _without_plotlys_script, ended, started, step, summarise, tick  # noqa: F401

HALF = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}}
ONE_A_MINUTE = {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}}


def predict(folder, within):
    scenario = {
        "workload": {"requests": {"cpu": "250m"}},
        "hpa": {"maxReplicas": 10, "metrics": [HALF], "behavior": ONE_A_MINUTE},
        "steps": [
            {"cpu": "100m", "for": "1m"},
            {"cpu": "470m", "expect": {"replicas": 4, "within": within, "never_above": 5}},
        ],
    }
    plan_scenario(scenario, record=folder / "run.jsonl")
    return [*read_record(folder / "run.jsonl")]


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    return predict(tmp_path_factory.mktemp("passed"), "5m")


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    return predict(tmp_path_factory.mktemp("failed"), "90s")


def in_seconds(page, x):
    return x * {" s": 1, " min": 60}[page.figure["layout"]["xaxis"]["ticksuffix"]]


def test_the_autoscaler_comes_before_the_driver(passed):
    page = Page([replace(passed[0], predicted=False), *passed[1:]])
    marks = ['id="verdict"', "scaled up after", "replica-hours", 'id="chart"', 'id="decisions"', 'id="driver-chart"']
    assert sorted(marks, key=page.source.index) == marks
    assert page.panels()[:4] == ["Steps", "Replicas", "cpu, utilization", "cpu, total"]


def test_the_expected_count_its_bound_and_its_deadline_are_on_the_replicas_chart(failed):
    page = Page(failed)
    end = round(max(event.end for event in failed if event.kind == "step_ended"), 3)
    assert {(round(in_seconds(page, x), 3), y) for x, y in page.points("expected") if y} == {
        (t, y) for t in (60, end) for y in (3.7, 4.3)
    }
    assert {y for _, y in page.points("bounds")} == {5.3, None}
    ((due, count),) = page.points("deadline")
    assert (in_seconds(page, due), count) == (150, 4)
    assert {page.traces(name)[0]["yaxis"] for name in ("expected", "deadline", "desired")} == {"y2"}


def test_a_deadline_that_was_not_needed_stays_within_its_step(passed):
    page = Page(passed)
    ((due, _),) = page.points("deadline")
    assert in_seconds(page, due) == pytest.approx(passed[-1].t, abs=5)
    assert page.traces("deadline")[0]["marker"]["symbol"] == ["triangle-right"]


def test_every_reading_drawn_is_one_that_the_autoscaler_had(passed):
    page = Page(passed)
    had = {int(e.text.split()[1].rstrip("%")) for e in passed if isinstance(e, ev.AutoscalerRead) and e.total}
    assert {y for _, y in page.points("autoscaler read")} - {None} == had
    assert {y for _, y in page.points("target")} == {50}


def test_a_mean_over_fewer_pods_than_are_ready_is_not_multiplied_into_a_spike():
    read = {"resource": "cpu", "text": "", "value": 166, "target": 50, "target_type": "Utilization"}
    page = Page([started(), *tick(0), ev.AutoscalerRead(t=1, total=500, pods=3, **read), ended()])
    assert {y for _, y in page.points("autoscaler read")} == {166}


def test_each_decision_has_its_reason_and_its_reading(passed):
    rows = Page(passed).rows["decisions"][1:]
    assert [row[1] for row in rows] == ["1 → 2", "2 → 3", "3 → 4"]
    assert rows[1][2] == (
        "cpu 94% on 2 pods against a target of 50% calls for 4, "
        "but its scaleUp policy allows 1 pod in 60s, so 3 for now"
    )


def test_a_clusters_reason_may_come_after_the_count_and_another_hand_is_named():
    page = Page(
        [
            started(),
            ev.ScaleChanged(t=0, desired=1, ready=1),
            *tick(0),
            ev.AutoscalerRead(t=1, resource="cpu", total=10, text="cpu 10%"),
            ev.ScaleChanged(t=3, desired=2, ready=1),
            ev.AutoscalerRead(t=3.1, resource="cpu", total=90, text="cpu 90%"),
            ev.PlatformNoted(t=3.4, subject="hpa", reason="SuccessfulRescale", message="New size: 2; reason: cpu high"),
            ev.ScaleChanged(t=9, desired=7, ready=2, by="kubectl"),
        ]
    )
    assert [row[1:] for row in page.rows["decisions"][1:]] == [
        ["1 → 2", "cpu high; it read cpu 90%"],
        ["2 → 7", "set by kubectl"],
    ]


@pytest.mark.parametrize(("polled_at", "why"), [(2, "not known"), (12, "it read lag 10")])
def test_an_earlier_poll_of_kedas_is_no_reason_for_waking(polled_at, why):
    poll = ev.AutoscalerRead(t=polled_at, resource="external:lag", total=10, text="lag 10", activation=20)
    counts = [ev.ScaleChanged(t=t, desired=count, ready=0) for t, count in ((0, 0), (12, 1))]
    assert Page([started(), counts[0], *tick(0), poll, counts[1]]).rows["decisions"][1][2] == why


def test_counts_from_before_the_first_tick_are_not_the_runs():
    set_up = [ev.ScaleChanged(t=0, desired=count, ready=count) for count in (0, 2)]
    page = Page([started(), *set_up, *tick(0), ev.ScaleChanged(t=2, desired=4, ready=4), ended()])
    assert "2 to 4 replicas" in page.source
    assert [row[1] for row in page.rows["decisions"][1:]] == ["2 → 4"]


def test_the_terminal_gives_the_path_and_the_reaction_times(passed):
    lines = [line for line, _ in summary_lines(summarise(passed))]
    (index,) = (index for index, line in enumerate(lines) if line.endswith("; 1 -> 2 -> 3 -> 4 replicas"))
    times = next(e.milestones for e in passed if isinstance(e, ev.StepEnded) and e.step == 1)
    decided = round(times["hpa_decided"] - times["load_sent"])
    assert f"decided after {decided // 60}m{decided % 60}s, had the pods ready" in lines[index + 1]


@pytest.mark.parametrize("missed", [0, 2])
def test_lateness_is_in_the_terminal_only_if_the_driver_had_trouble(missed):
    events = [started(), *tick(0), *[ev.TicksMissed(t=3, first=1, count=missed)] * bool(missed), ended()]
    assert any("lateness" in line for line, _ in summary_lines(summarise(events))) == bool(missed)


def test_the_autoscaler_is_never_said_to_decide_before_it_saw_the_load():
    events = step(0, "up", milestones={"load_sent": 0, "hpa_saw": 7.3, "hpa_decided": 5.3})
    assert ("  the autoscaler saw the load after 5.3s, decided after 5.3s", "") in summary_lines(summarise(events))


@pytest.mark.parametrize("length", ["10m", "5h"])
@pytest.mark.slow
def test_a_queue_has_its_backlog_and_its_wait_drawn_to_their_peaks(tmp_path, length):
    steps = [{"arrivals": {"points": {"0s": 5, "5m": 5, "6m": 80, "7m": 5, length: 5}}}]
    scenario = {"workload": {"queue": {"rate": 10}}, "keda": {"triggers": [{"type": "redis"}], "maxReplicaCount": 2}}
    scores = plan_scenario(scenario | {"steps": steps}, record=tmp_path / "run.jsonl").scores
    page = Page([*read_record(tmp_path / "run.jsonl")])
    assert page.panels()[1:4] == ["Backlog, items that wait", "Wait of the oldest item", "Items a second"]
    peaks = {each["name"]: max(each["y"]) for each in page.figure["data"] if each["name"] in ("backlog", "wait")}
    assert peaks == pytest.approx({"backlog": scores.peak_backlog, "wait": scores.longest_wait_seconds}, rel=0.05)
    assert f"peak backlog {scores.peak_backlog}" in page.source
