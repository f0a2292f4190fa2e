"""The count that changed settings begin with, in `compare` and in `tune`."""

import json
import math
from decimal import Decimal
from pathlib import Path

import pytest

from resource_consumer._cli.candidate_scenarios import read_candidates
from resource_consumer._cli.compare import Comparing
from resource_consumer._cli.proposal_files import ProposalFiles
from resource_consumer._cli.tune import Tuning
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._tuning.applying import with_values
from resource_consumer._tuning.evaluation import evaluate
from resource_consumer._tuning.fair_start import with_resting_start
from resource_consumer._tuning.problem import Problem
from resource_consumer._tuning.variations import Conditions
from tests.consumer.manifests.charts import scaled_object, sized, vpa, workload, write
from tests.consumer.tuning.test_commands import aiming_at, compared, files  # noqa: F401

QUIET = {"cpu": "100m"}
STEADY = {"cpu": "2"}  # ten of today's pods are on target


def pods(size=400, **spec):
    return workload(pod={"containers": [sized("web", {"cpu": f"{size}m"}, {"cpu": f"{2 * size}m"})]}, **spec)


def chart(size=400, target=50, least=2):
    return pods(size), aiming_at(target, minReplicas=least, maxReplicas=100)


def save(given, *steps, **more):
    Path("g.json").write_text(json.dumps({"workload": given, "steps": steps} | more))


def first_count(today, change):
    write(Path("today.yaml"), *today)
    write(Path("b.yaml"), *change)
    scenarios, _ = read_candidates("g.json", {"before": "today.yaml", "after": "b.yaml"}, [], [], None)
    return scenarios["after"].workload.replicas


@pytest.mark.parametrize(
    ("count", "first_step", "change", "begins_with"),
    [
        pytest.param(10, STEADY, {}, 10, id="no change"),
        pytest.param(10, STEADY, {"size": 100}, 40, id="smaller pods"),
        pytest.param(10, STEADY | {"expect": {"never_above": 90}}, {"size": 100}, 40, id="and an expectation"),
        pytest.param(10, STEADY, {"size": 800}, 5, id="larger pods"),
        pytest.param(10, STEADY, {"target": 80}, 7, id="a higher target"),
        pytest.param(10, STEADY, {"target": 25}, 20, id="a lower target"),
        pytest.param(10, STEADY, {"size": 1000, "target": 85}, 3, id="larger pods and a higher target"),
        pytest.param(10, STEADY, {"size": 4000, "least": 3}, 3, id="never under the minimum"),
        pytest.param(20, STEADY, {"size": 200}, 40, id="after a higher load"),
        pytest.param(20, STEADY, {"target": 80}, 13, id="after a higher load, a higher target"),
        pytest.param(5, STEADY, {"size": 200}, 10, id="after a lower load"),
        pytest.param(10, {"cpu": 0}, {"size": 200}, 20, id="an idle first step"),
        pytest.param(2, QUIET, {"size": 100}, 2, id="quiet at the minimum"),
        pytest.param(2, STEADY, {"size": 100}, 2, id="a cold start"),
        pytest.param(10, {"cpu": "2", "per_replica": True}, {"size": 800}, 10, id="a load for each pod"),
    ],
)
def test_compare_and_tune_begin_with_the_pods_that_the_change_would_have(count, first_step, change, begins_with):
    save({"replicas": count}, first_step | {"for": "10m"})
    assert first_count(chart(), chart(**change)) == begins_with
    wanted = {"size": 400, "target": 50, "least": 2} | change
    values = {"requests.cpu": wanted["size"], "target.cpu": Decimal(wanted["target"]), "minReplicas": wanted["least"]}
    assert with_values(read_scenario("g.json", "today.yaml"), values).workload.replicas == begins_with


def test_a_lower_minimum_does_not_begin_at_todays():
    save({"replicas": 10}, QUIET | {"for": "10m"})
    assert first_count(chart(least=10), chart(least=2)) == 2


def test_a_new_autoscaler_does_not_begin_at_the_fixed_count():
    save({"replicas": 30}, STEADY | {"for": "10m"})
    assert first_count([pods(), vpa()], chart()) == 10


@pytest.mark.parametrize(
    ("size", "replicas", "begins_with"), [(800, 10, 5), (100, 10, 40), (800, 12, 5), (400, 1, 10), (400, 0, 0)]
)
def test_the_count_in_a_changes_manifest_matters_only_if_it_is_zero(size, replicas, begins_with):
    save({}, STEADY | {"for": "10m"})
    _, autoscaler = chart()
    assert first_count([pods(replicas=10), autoscaler], [pods(size, replicas=replicas), autoscaler]) == begins_with


def on_backlog(length=10, least=1):
    trigger = {"type": "aws-sqs-queue", "metadata": {"queueLength": str(length)}}
    return scaled_object(minReplicaCount=least, maxReplicaCount=100, triggers=[trigger])


@pytest.mark.parametrize(
    ("step", "today", "change", "begins_with"),
    [
        pytest.param({"arrivals": 200}, chart(), chart(size=100), 40, id="on CPU, smaller pods"),
        pytest.param({"arrivals": 200}, chart(), chart(target=80), 7, id="on CPU, a higher target"),
        pytest.param({"arrivals": 800}, [pods(), on_backlog()], [pods(), on_backlog(500)], 10, id="a longer backlog"),
        pytest.param({"arrivals": 800}, [pods(), on_backlog()], [pods(800), on_backlog()], 5, id="larger workers"),
        pytest.param({"enqueue": 9000}, [pods(), on_backlog()], [pods(200), on_backlog(5)], 20, id="a batch"),
        pytest.param({"arrivals": 200}, [pods(), on_backlog(least=10)], [pods(), on_backlog()], 3, id="no reserve"),
    ],
)
def test_a_queue_begins_by_its_first_arrivals(step, today, change, begins_with):
    save({"replicas": 10, "queue": {"cpu": "10ms"}}, step | {"for": "10m"})
    assert first_count(today, change) == begins_with


def spike_at(minute):
    points = {"0s": 2, f"{minute}m": 2, f"{60 * minute + 5}s": "3800m", f"{minute + 10}m": "3800m"}
    return {"cpu": {"points": points}}


@pytest.mark.parametrize("change", [{"target": 90}, {"size": 800, "target": 90}], ids=["a target", "and larger pods"])
@pytest.mark.parametrize("minute", [2, 12])
def test_an_early_spike_fails_the_gate_as_a_late_one_does(change, minute, capsys):
    save({"replicas": 10}, spike_at(minute))
    write(Path("today.yaml"), *chart())
    assert compared(chart(**change), scenario="g.json", gate=True)["exit_status"] == 1
    printed = capsys.readouterr().out
    assert ("Failed: worse in service" in printed, "in place of 10, to suit its settings" in printed) == (True, True)


@pytest.mark.parametrize("size", [200, 800])
def test_another_size_at_the_same_target_is_a_tie(size, capsys):
    save({"replicas": 10}, STEADY | {"for": "20m"})
    write(Path("today.yaml"), *chart())
    compared(chart(size), scenario="g.json", gate=True)
    assert "Passed: a tie" in capsys.readouterr().out


BASE_AND_SPIKE = STEADY | {"for": "2m"}, {"cpu": "3800m", "for": "10m"}, STEADY | {"for": "10m"}


def with_replicas(count, size=400, **settings):
    return pods(size, replicas=count), chart(**settings)[1]


@pytest.mark.parametrize(
    ("today", "change", "verdict"),
    [
        pytest.param(chart(), chart(target=90, least=5), "Failed: worse in service", id="a minimum hides no target"),
        pytest.param(chart(), with_replicas(10, target=90), "Failed: worse in service", id="nor does a count"),
        pytest.param(with_replicas(10), chart(), "Passed: a tie", id="replicas is dropped"),
        pytest.param(with_replicas(30), with_replicas(30, size=200), "Passed: a tie", id="smaller pods"),
    ],
)
def test_a_load_that_rises_later_begins_at_rest_whatever_the_manifests_count(today, change, verdict, capsys):
    save({}, *BASE_AND_SPIKE)
    write(Path("today.yaml"), *today)
    compared(change, scenario="g.json", gate=True)
    assert verdict in capsys.readouterr().out


@pytest.mark.parametrize(
    ("steps", "begins_with"),
    [
        pytest.param(BASE_AND_SPIKE, 10, id="a base load"),
        pytest.param([STEADY | {"for": "10m"}, {"cpu": 1, "for": "10m"}], 5, id="the first load is the spike"),
        pytest.param([STEADY | {"for": "10m"}, {"cpu": "2100m", "for": "10m"}], 2, id="a level load"),
        pytest.param([BASE_AND_SPIKE[0] | {"expect": {"replicas": 10}}, BASE_AND_SPIKE[1]], 2, id="its rise is tested"),
        pytest.param([{"cpu": {"replicas": 3}, "for": "9m"}, BASE_AND_SPIKE[1]], 3, id="as counts"),
    ],
)
def test_compare_and_tune_begin_today_alike(steps, begins_with):
    save({}, *steps)
    assert first_count(chart(), chart()) == begins_with
    assert Problem.of(read_scenario("g.json", "today.yaml"), []).scenario.workload.replicas == begins_with


def save_trace(cores_by_minute):
    rows = [f"{60 * minute},{cores:.3f}" for minute, cores in enumerate(cores_by_minute)]
    Path("load.csv").write_text("\n".join(["time,cpu", *rows]))
    save({}, {"cpu": {"trace": "load.csv", "unit": "cores"}})


def test_a_trace_that_opens_at_a_smooth_peak_begins_within_the_hpas_tolerance():
    save_trace(6 + 4 * math.cos(2 * math.pi * minute / 120) for minute in range(240))
    assert 50 / 1.1 < first_count(chart(), chart()) <= 50


@pytest.mark.parametrize("given", [{}, {"replicas": 0}, {"replicas": 1}])
def test_a_batch_at_the_start_finds_no_pod_where_the_change_scales_to_zero(given, capsys):
    save(given | {"queue": {"rate": 10}, "startup": {"ready_after": "45s"}}, {"enqueue": 50, "for": "10m"})
    write(Path("today.yaml"), pods(), on_backlog(least=1))
    compared([pods(), on_backlog(least=0)], scenario="g.json", gate=True)
    assert "Failed: worse in service" in capsys.readouterr().out


def on_schedule(count):
    window = {"timezone": "UTC", "start": "0 6 * * *", "end": "0 20 * * *", "desiredReplicas": str(count)}
    on_cpu = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "80"}}
    triggers = [{"type": "cron", "metadata": window}, on_cpu]
    return pods(), scaled_object(minReplicaCount=2, maxReplicaCount=60, triggers=triggers)


@pytest.mark.parametrize(
    ("given", "hour", "counts"), [({}, 7, (12, 9)), ({"replicas": 12}, 7, (12, 9)), ({}, 6, (7, 7)), ({}, 5, (7, 7))]
)
def test_a_cron_window_that_has_been_open_holds_its_pods(given, hour, counts):
    save(given, *BASE_AND_SPIKE, started_at=f"2026-03-02T0{hour}:00:00Z")
    assert (first_count(on_schedule(12), on_schedule(12)), first_count(on_schedule(12), on_schedule(9))) == counts


def test_a_change_from_a_fixed_count_is_not_sized_for_an_opening_spike():
    save({"replicas": 10}, *BASE_AND_SPIKE[1:])
    assert first_count([pods(), aiming_at(50, minReplicas=10, maxReplicas=10)], chart(target=80)) == 7


@pytest.mark.parametrize(("settings", "begins_with"), [({}, 12), ({"target": 90, "least": 10}, 10)])
def test_more_load_finds_more_pods_only_if_it_calls_for_them(settings, begins_with):
    save({}, *BASE_AND_SPIKE)
    write(Path("today.yaml"), *chart(**settings))
    scenario = Problem.of(read_scenario("g.json", "today.yaml"), []).scenario
    assert evaluate(scenario, scenario.steps, Conditions(load=1.2), keeps_counts=True).counts[0][1] == begins_with


@pytest.mark.parametrize(("minute", "length"), [(0, 10), (0, 40), (30, 10)])
def test_a_burst_that_opens_a_trace_fails_a_lower_minimum_as_a_later_one_does(minute, length, capsys):
    save_trace(3.8 if minute <= each < minute + length else 0.3 for each in range(90))
    write(Path("today.yaml"), *chart(least=10))
    compared(chart(), scenario="g.json", gate=True)
    assert "Failed: worse in service" in capsys.readouterr().out


@pytest.mark.parametrize("given", [{}, {"replicas": 1}, {"replicas": 2}, {"replicas": 7}, {"replicas": 150}])
@pytest.mark.parametrize("steps", [BASE_AND_SPIKE, [QUIET | {"for": "5m"}], [{"cpu": "90000m", "for": "5m"}]])
@pytest.mark.parametrize("manifests", [chart(), chart(least=12), with_replicas(5)])
def test_the_same_settings_begin_with_the_same_count(given, steps, manifests):
    save(given, *steps)
    assert first_count(manifests, manifests) == with_resting_start(read_scenario("g.json", "b.yaml")).workload.replicas


@pytest.mark.slow
def test_a_proposal_keeps_the_budget_when_the_spike_comes_later():
    budget = {"overloaded": "10s"}
    save({"replicas": 10}, spike_at(2), STEADY | {"for": "3h"}, budget=budget)
    write(Path("today.yaml"), *chart(target=25))
    chosen = Tuning(["requests.cpu=400m..2"], ProposalFiles("best.yaml")).run("g.json", ["today.yaml"])
    assert chosen["changed"]
    save({"replicas": 10}, spike_at(120), budget=budget)
    later = Comparing().run(["g.json", "today.yaml", "best.yaml"])
    assert [each["result"] for each in later["candidates"]] == ["passed", "passed"]
