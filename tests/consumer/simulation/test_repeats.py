"""What `plan` says of a scenario's seeded runs."""

import re

import pytest

from resource_consumer import plan_scenario
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._simulation import repeats
from resource_consumer._simulation.simulator import Simulator
from tests.consumer.autoscaling.test_hpa_controller import resource
from tests.consumer.simulation.test_plan import Prediction, scenario

pytestmark = pytest.mark.all_seeds


def held(replicas):
    """A sample from before the load was shared out can take it past 3."""
    step = {"memory": "250Mi", "expect": {"replicas": replicas, "hold": "1m", "within": "2m"}}
    return scenario(step, metrics=[resource("memory")], period="5s")


def test_the_chance_is_the_share_of_seeds_that_pass_and_the_result_is_the_commonest():
    result, read = plan_scenario(held(3)), read_scenario(held(3))
    passes = [Simulator(read, Settings(5), seed).run(read.steps).verdicts[0].result == "passed" for seed in range(100)]
    assert 0 < result.pass_chance == sum(passes) / 100 < 1
    assert result.exit_status == (0 if result.pass_chance > 0.5 else 1)
    assert plan_scenario(held(3)) == result


def test_it_says_how_a_flaky_step_fails_and_never_advises_a_wider_range():
    (said,) = (each for each in plan_scenario(held(3)).warnings if "passes in" in each)
    found = re.search(r"passes in .* runs; otherwise it rises to (\d)$", said)
    assert found[1] > "3"
    assert plan_scenario(held([3, int(found[1])])).pass_chance == 1


@pytest.mark.parametrize(("within", "flaky"), [("3m", False), ("75s", True), ("50s", False)])
@pytest.mark.slow
def test_only_a_deadline_among_the_decision_times_is_called_flaky(within, flaky):
    slowly = {"behavior": {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 15}]}}}
    step = {"cpu": "450m", "expect": {"replicas": 5, "within": within}}
    result = plan_scenario(scenario({"cpu": "50m", "for": "1m"}, step, hpa=slowly | {"maxReplicas": 5}))
    said = [each for each in result.warnings if "passes in" in each]
    assert [bool(re.search("otherwise it is (late|still at)", each)) for each in said] == [True] * flaky
    assert (0 < result.pass_chance < 1) == flaky


@pytest.mark.parametrize(("runs", "is_warning"), [(1, True), (12, False)])
def test_fewer_runs_than_usual_are_counted_and_very_few_are_a_warning(tmp_path, monkeypatch, runs, is_warning):
    monkeypatch.setattr(repeats, "MOST_WORK", 50 * runs)
    monkeypatch.setattr(Simulator, "work", 50)
    predicted = Prediction(tmp_path, scenario({"cpu": "250m", "for": "1m"}))
    (said,) = (each for each in predicted.events("notice") if "slow to predict" in each["message"])
    assert (f"gets {runs} seeded run" in said["message"], said["warning"]) == (True, is_warning)


def test_the_typical_run_has_the_middle_overload_also_with_no_budget():
    written = scenario({"cpu": "250m", "for": "5m"}, hpa={"maxReplicas": 2})
    read = read_scenario(written)
    runs = [repeats.run_once(read, read.steps, Settings(), seed) for seed in range(100)]
    overloads = sorted(run.scores.overloaded_seconds for run in runs)
    assert overloads[0] < plan_scenario(written).scores.overloaded_seconds == overloads[50] < overloads[-1]


@pytest.mark.usefixtures("compiled")
def test_a_trace_of_days_gets_every_seed_and_a_tight_budget_its_true_odds(tmp_path):
    # Each noon's burst is overload until the HPA has read it, which takes longer under some seeds.
    rows = [f"{1772409600 + hour * 3600},{0.5 if hour % 24 == 12 else 0.2}" for hour in range(96)]
    (tmp_path / "days.csv").write_text("\n".join(["time,cpu", *rows]))
    step = {"cpu": {"trace": str(tmp_path / "days.csv"), "unit": "cores"}}
    rare_syncs = {"model": {"sync_period": "10m"}, "period": "1m"}  # to be quick, also uncompiled
    workload = {"replicas": 2, "requests": {"cpu": "200m"}}
    written = scenario(step, workload=workload, budget={"overloaded": "25m"}, **rare_syncs)
    result, read = plan_scenario(written), read_scenario(written)
    steps = read.resolve(read.autoscaler)
    simulators = [Simulator(read, Settings(60), seed) for seed in range(100)]
    for simulator in simulators:
        simulator.run(steps)
    kept = sum(simulator.scores().overloaded_seconds <= 1500 for simulator in simulators)
    assert 0.1 < result.pass_chance == kept / 100 < 0.9
    assert f"the budget is kept in about {round(kept / 10)} of 10 runs" in result.warnings


@pytest.mark.parametrize(("days", "runs"), [(7, 100), (90, 100), (350, 49)])
def test_only_a_span_of_many_months_limits_the_runs(days, runs):
    assert repeats.most_runs(read_scenario(scenario({"cpu": "250m", "for": f"{24 * days}h"}))) == runs
