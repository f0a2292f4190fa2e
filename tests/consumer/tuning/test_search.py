"""The search, in this process, on loads that are short enough for a test."""

from decimal import Decimal
from itertools import product

import pytest

from resource_consumer import ConfigError
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._tuning.advice import Adviser
from resource_consumer._tuning.advice_report import AdviceReport
from resource_consumer._tuning.obstacles import explain_failure
from resource_consumer._tuning.problem import Problem
from resource_consumer._tuning.search import Search
from resource_consumer._tuning.variations import Conditions
from tests.consumer.autoscaling.test_hpa_controller import resource

STAIRS = [{"cpu": cpu, "for": "10m"} for cpu in ("300m", "600m", "250m", "700m")]
BURST = [{"cpu": "100m", "for": "5m"}, {"cpu": "900m", "for": "10m"}]
WAVE = [{"cpu": {"wave": {"low": "200m", "high": "900m", "every": "1h"}}, "for": "1h"}]
FEW = ["scaleUp", "scaleDown.policies", "minReplicas=1..3", "target=30..60", "scaleDown.window=5m..15m"]


pytestmark = pytest.mark.usefixtures("few_checks")


def problem(steps, *pins, workload=None, most=20, **more):
    written = {"workload": {"replicas": 3, "requests": {"cpu": "200m"}} | (workload or {}), "steps": steps}
    written |= {} if "keda" in more else {"hpa": {"maxReplicas": most, "metrics": [resource()]}}
    return Problem.of(read_scenario(written | more), pins)


def advised(problem):
    adviser = Adviser(problem)
    return adviser, adviser.advise()


def comparison(adviser, advice):
    return AdviceReport(
        adviser, advice, adviser.final.run({}).scores, adviser.final.run(advice.values).scores
    ).comparison()


@pytest.mark.slow
def test_the_search_finds_the_best_of_all_combinations():
    tuned = problem(STAIRS, *FEW, budget={"overloaded": "100s"})
    trial = Adviser(tuned).searched
    search = Search(tuned, trial, tuned.nearest({}), tuned.most_runs)
    search.run()
    runs = trial.runs
    every = [*map(tuned.values_at, product(*(range(len(each.values)) for each in tuned.choices)))]
    costs = [trial.cost(values) for values in every if not trial.failure(values)]
    assert (0 < len(costs) < len(every), runs < trial.runs) == (True, True)
    assert search.costs[search.best] == pytest.approx(min(costs), rel=0.005)


@pytest.mark.all_checks
@pytest.mark.parametrize("length", ["10m", "336h"])
def test_a_proposal_is_checked_under_other_seeds_with_more_load_and_with_slow_metrics(length):
    steps = [{"cpu": "300m", "for": length}]
    tuned = problem(steps)
    assert {Conditions(seed, resolution) for seed in range(3) for resolution in (None, 60)} <= {*tuned.final_checks}
    assert max(each.load for each in tuned.final_checks) > 1.15
    assert all(each.is_recorded for each in {*tuned.final_checks} & {*tuned.search_checks})
    assert {each.resolution for each in problem(steps, model={"metrics_resolution": "15s"}).final_checks} == {None}


@pytest.mark.slow
def test_with_no_budget_todays_overload_is_the_bound():
    adviser, advice = advised(problem(WAVE, *FEW[:3], "scaleDown.window"))
    before, after = adviser.final.run({}).scores, adviser.final.run(advice.values).scores
    assert after.overloaded_seconds <= before.overloaded_seconds
    assert after.core_hours < 0.97 * before.core_hours
    assert "too short to split" in comparison(adviser, advice).warnings[0]


def test_it_says_when_todays_settings_are_the_best():
    tuned = problem(STAIRS, *FEW[:2], "minReplicas", "scaleDown.window", "target=30..50")
    assert comparison(*advised(tuned)).conclusion[0].startswith("Keep today's settings")


@pytest.mark.parametrize(
    ("cause", "words", "more"),
    [
        ("max_replicas", "needs 5 pods, and it is 4", {"most": 4}),
        (
            "pod_start",
            "start time of 2m",
            {"workload": {"startup": {"ready_after": "2m"}}, "budget": {"overloaded": 110}},
        ),
        ("burst", "burst to cpu 900m after 5m", {}),
        ("budget", "bound on peak_replicas", {"steps": WAVE, "budget": {"overloaded": 0, "peak_replicas": 4}}),
        ("start", "workload.replicas", {"workload": {"replicas": 1}, "steps": BURST[1:]}),
        ("budget", "bound on replica_hours", {"budget": {"overloaded": "1h", "replica_hours": 0.1}}),
    ],
)
def test_if_nothing_keeps_the_budget_it_names_the_obstacle(cause, words, more):
    more = {"steps": BURST, "budget": {"overloaded": "5s"}} | more
    tuned = problem(more.pop("steps"), *FEW[:2], "minReplicas", "target=45..50", "scaleDown.window", **more)
    adviser, advice = advised(tuned)
    found, why = explain_failure(adviser.final, advice.failures)
    assert (advice.values, found, words in why) == (None, cause, True), why


def test_of_two_bounds_that_conflict_the_closest_keeps_the_one_on_overload():
    tuned = problem(
        WAVE,
        *FEW[:2],
        "minReplicas",
        "target=70..150",
        "scaleDown.window",
        budget={"overloaded": 0, "replica_hours": 3.3},
    )
    adviser, advice = advised(tuned)
    cause, why = explain_failure(adviser.final, advice.failures)
    assert (cause, "with such service" in why, "has replica_hours" in why) == ("budget", True, True), why


def test_the_two_parts_of_a_load_add_up():
    tuned = problem([{"cpu": {"wave": {"low": "300m", "high": "900m", "every": "5h"}}, "for": "10h"}], "minReplicas=9")
    adviser = Adviser(tuned)
    first, whole = (trial.run({"minReplicas": 10}).scores for trial in (adviser.searched, adviser.final))
    assert (first.replica_hours, whole.replica_hours) == pytest.approx((70, 100), abs=0.05)


def test_choices_are_round_and_leave_the_maximum_alone():
    choices = {each.setting.name: each.values for each in problem(STAIRS, most=7).choices}
    assert (choices["maxReplicas"], choices["minReplicas"]) == ([7], [*range(1, 8)])
    assert all(not target % 5 for target in choices["target.cpu"])


def test_kedas_thresholds_and_cooldown_are_tuned():
    keda = {"maxReplicaCount": 20, "triggers": [{"type": "prometheus", "metadata": {"threshold": "5"}}]}
    steps = [{"external": {"prometheus": value}, "for": "10m"} for value in (60, 0, 60)]
    workload = {"capacity": {"external": {"prometheus": 20}}}
    tuned = problem(
        steps, *FEW[:2], "minReplicas", "scaleDown.window", keda=keda, workload=workload, budget={"overloaded": "2m"}
    )
    values = advised(tuned)[1].values
    assert (values["target.prometheus"] > Decimal(10), values["cooldownPeriod"] <= 30) == (True, True)


def test_a_formulas_target_is_tuned_in_the_place_of_its_triggers():
    advanced = {"scalingModifiers": {"formula": "q * 2", "target": "10"}}
    keda = {"maxReplicaCount": 20, "advanced": advanced, "triggers": [{"type": "metrics-api", "name": "q"}]}
    steps = [{"external": {"q": 60}, "for": "20m"}]
    workload = {"capacity": {"external": {"q": 20}}}
    pins = *FEW[:2], "minReplicas", "maxReplicas", "scaleDown.window"
    tuned = problem(steps, *pins, keda=keda, workload=workload, budget={"overloaded": "2m"})
    assert 30 <= advised(tuned)[1].values["target.composite-metric"] <= 40  # a pod serves 2 x 20


@pytest.mark.parametrize(
    ("pins", "more", "message"),
    [
        (["minimum=3"], {}, "no such setting: use one of target.cpu, minReplicas"),
        (["minReplicas=30"], {}, "above maxReplicas"),
        (["minReplicas=0"], {}, "minReplicas 0 needs"),
        (["scaleDown.window=2h"], {}, "at most 1h"),
        (["scaleUp.policies=fast"], {}, "as 4/60s or 50%/60s"),
        ([], {"vpa": {}}, "a VPA changes the pods' size"),
        ([], {"steps": [{"cpu": 1, "expect": {"replicas": 2}}]}, "give it `for`"),
        (["requests.cpu=1..2"], {"workload": {"capacity": {"cpu": "90m"}}}, "write it as a share"),
        (["requests.cpu=0..1"], {}, "give an amount above zero"),
        (["requests.cpu=1..2"], {"workload": {"pod": {"limits": {"cpu": 4}}}}, "CPU resources of its own"),
        (["requests.cpu=1..2"], {"steps": [{"cpu": 1, "per_replica": True, "for": 60}]}, "give the total"),
        ([], {"steps": [{"memory": "1Gi", "for": 60}]}, "nothing to tune it on"),
    ],
)
def test_what_cannot_be_tuned_is_refused(pins, more, message):
    with pytest.raises(ConfigError, match=message):
        problem(more.get("steps", STAIRS), *pins, **{key: each for key, each in more.items() if key != "steps"})
