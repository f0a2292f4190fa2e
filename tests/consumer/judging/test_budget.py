"""A budget in a prediction, in a live run and in a record."""

import json
from dataclasses import asdict

import pytest

from resource_consumer import ConfigError, ExpectationError, plan_scenario, run_scenario
from resource_consumer._core.events import AutoscalerRead, OtherLoadSeen, ScaleChanged, StepEnded, WatchChanged
from resource_consumer._judging.budget_check import BudgetCheck
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.autoscaling.test_hpa_controller import named
from tests.consumer.processes import cli
from tests.consumer.simulation.test_plan import scenario
from tests.consumer.virtual import Virtual

# One pod holds 500m, and the HPA needs between 10 s and 90 s to add another.
BURST = [{"cpu": "50m", "for": "1m"}, {"cpu": "700m", "for": "4m"}]


def read(total):
    return AutoscalerRead(t=0, resource="cpu", total=total, text="")


@pytest.mark.parametrize(
    ("budget", "words"),
    [
        ({"overloaded": "90s", "replica_hours": 1, "peak_replicas": 8, "reversals": 1, "cpu_slack": "90%"}, ""),
        ({"overloaded": "10s"}, "over budget: overloaded is "),
        ({"longest_overload": "10s"}, "(longest from 1m on, with cpu 700m on a capacity of 200m)"),
        ({"overloaded": "90s", "changes": 0, "replica_hours": 0.1}, "above 0.1; changes is "),
    ],
)
def test_passing_a_bound_is_exit_1(budget, words):
    result = plan_scenario(scenario(*BURST, budget=budget))
    assert (result.exit_status, result.pass_chance) == ((1, 0) if words else (0, 1))
    assert words in result.message


def test_saturation_is_scored_under_a_bound_on_overload_and_undelivered_without():
    stuck = scenario({"cpu": "700m", "for": "2m"}, hpa={"maxReplicas": 1})
    result = plan_scenario(stuck | {"budget": {"overloaded": "2m"}})
    assert (result.exit_status, result.scores.overloaded_seconds) == (0, 120)
    assert plan_scenario(stuck | {"budget": {"replica_hours": 9}}).result == "undelivered"


def test_a_stated_capacity_replaces_the_limit():
    written = scenario({"cpu": "90m", "for": "1m"})
    written["workload"] = written["workload"] | {"capacity": {"cpu": "80m"}}
    assert plan_scenario(written).scores.overloaded_seconds == 60


@pytest.mark.parametrize(
    ("budget", "fix"), [({"overloaded": "1m"}, "set workload.capacity"), ({"memory_slack": 0.5}, "a load of memory")]
)
def test_a_bound_on_a_score_that_cannot_be_known_is_refused(budget, fix):
    written = scenario({"metrics": {"q": 50}, "for": "2m"}, metrics=[named("Pods", "AverageValue", 10)], budget=budget)
    with pytest.raises(ConfigError, match=fix):
        plan_scenario(written)


@pytest.mark.anyio
async def test_a_live_run_is_held_to_it_and_its_record_gives_the_same_scores(tmp_path):
    written = scenario(*BURST, budget={"overloaded": "10s"})
    with pytest.raises(ExpectationError, match="over budget") as raised:
        await run_scenario(written, Virtual(read_scenario(written)), record=tmp_path / "run.jsonl")
    scores = json.loads(cli("report", tmp_path / "run.jsonl", "--json").stdout)["scores"]
    assert 10 < scores["overloaded_seconds"] < 90
    assert f"overloaded is {round(scores['overloaded_seconds'], 1):g}s" in str(raised.value)
    assert scores.keys() == asdict(plan_scenario(written).scores).keys()


@pytest.mark.parametrize(
    ("events", "result", "cause"),
    [
        ([], "passed", ""),
        ([read(None)], "inconclusive", "unseen"),
        ([ScaleChanged(t=9, desired=2, ready=1, by="kubectl")], "inconclusive", "scaled_by_other"),
        (
            [OtherLoadSeen(t=60, round=1, start=0, end=60, resource="cpu", amount=90, replica="")],
            "inconclusive",
            "other_load",
        ),
        ([WatchChanged(t=9, watch="pods", broken=True)], "broken", ""),
    ],
)
def test_scores_within_the_budget_pass_only_with_evidence(events, result, cause):
    check = BudgetCheck(read_scenario(scenario(*BURST, budget={"replica_hours": 9})))
    for event in (read(50), *events, StepEnded(t=300, step=1, name="", start=0, end=300, result="passed")):
        check(event)
    assert (check.verdict().result, check.verdict().cause) == (result, cause)


@pytest.mark.parametrize("capacity", [{"metrics": {"qps": 5}}, {"external": {"QPS": 5}}])
def test_a_capacity_that_matches_no_load_is_refused(capacity):
    written = scenario({"cpu": "50m", "metrics": {"QPS": 500}, "for": "1m"}, budget={"overloaded": 0})
    with pytest.raises(ConfigError, match="no step drives that: write QPS under `metrics`"):
        plan_scenario(written | {"workload": written["workload"] | {"capacity": capacity}})


def test_a_pod_serves_no_more_than_its_limit_whatever_its_capacity():
    written = scenario({"cpu": "700m", "for": "2m"}, hpa={"maxReplicas": 1}, budget={"overloaded": 0})
    result = plan_scenario(written | {"workload": written["workload"] | {"capacity": {"cpu": 5}}})
    assert (result.exit_status, result.scores.overloaded_seconds) == (1, 120)
