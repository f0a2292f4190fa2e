"""How far `plan` says that the whole load may be off before the budget's result changes."""

import re

import pytest

from resource_consumer import plan_scenario
from resource_consumer._simulation import margins
from tests.consumer.simulation.test_plan import Prediction, scenario


def peaking_at(millicores, **step):
    """Two pods of 200m, with no room to scale, keep the budget up to 400m."""
    steps = {"cpu": f"{millicores // 2}m", "for": "1m"}, {"cpu": f"{millicores}m", "for": "2m", **step}
    workload = {"replicas": 2, "requests": {"cpu": "200m"}}
    return scenario(*steps, hpa={"minReplicas": 2, "maxReplicas": 2}, workload=workload, budget={"overloaded": 0})


def margin(folder, written):
    (said,) = (each for each in Prediction(folder, written).events("notice") if "margin: " in each["message"])
    return said["message"].removeprefix("margin: the budget is "), said["warning"]


@pytest.mark.parametrize(
    ("millicores", "said", "is_warning"),
    [
        (320, "kept for the whole load from zero to +25%", False),
        (390, "kept for the whole load from zero to +2%, and a load that is 5% off still counts as delivered", True),
        (500, "broken for the whole load from -19% to twice as much", False),
    ],
)
@pytest.mark.slow
def test_the_margin_is_where_the_budget_is_really_passed(tmp_path, millicores, said, is_warning):
    assert margin(tmp_path, peaking_at(millicores)) == (said, is_warning)
    share = float(re.search(r"([+-][\d.]+)%", said)[1]) / 100
    inside, outside = (round(millicores * (1 + each)) for each in (share, share + (0.01 if share > 0 else -0.01)))
    usual, *off = (plan_scenario(peaking_at(each)).result for each in (millicores, inside, outside))
    assert [result == usual for result in off] == [True, False]


def test_a_step_that_fails_first_is_not_blamed_on_the_budget(tmp_path):
    step = {"cpu": "295m", "for": "3m", "expect": {"never_above": 3}}
    workload = {"replicas": 1, "requests": {"cpu": "200m"}}
    said, is_warning = margin(tmp_path, scenario(step, workload=workload, budget={"peak_replicas": 8}))
    assert (said.endswith("% (beyond which a step does not pass)"), is_warning) == (True, False)


def test_a_budget_that_breaks_with_a_little_less_load_and_holds_with_much_less_has_a_narrow_margin(tmp_path):
    # With a little less, it falls to two pods and rises again. With much less, it stays at two.
    workload = {"replicas": 3, "requests": {"cpu": "200m"}}
    steps = {"cpu": "206m", "for": "10m"}, {"cpu": "240m", "for": "5m"}
    said, is_warning = margin(tmp_path, scenario(*steps, workload=workload, budget={"reversals": 0}))
    assert (bool(re.match(r"kept for the whole load from -[1-4]% to twice", said)), is_warning) == (True, True), said
    less = [step | {"cpu": f"{int(step['cpu'][:-1]) * 3 // 4}m"} for step in steps]
    assert plan_scenario(scenario(*less, workload=workload, budget={"reversals": 0})).result == "passed"


def test_a_run_that_is_too_slow_for_a_search_is_tried_at_the_ends_of_the_tolerance(tmp_path, monkeypatch):
    monkeypatch.setattr(margins, "_MOST_WORK", 0)
    assert margin(tmp_path, peaking_at(390)) == ("kept with 5% less load, and broken with as much more", True)
    assert margin(tmp_path, peaking_at(320)) == ("kept with 5% less load, and kept with as much more", False)
