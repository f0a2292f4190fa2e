"""What makes a proposal safe to act on."""

import json
import math
from decimal import Decimal
from pathlib import Path

import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._cli.proposal_files import ProposalFiles
from resource_consumer._cli.tune import Tuning
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._tuning.advice import Adviser
from resource_consumer._tuning.choices import choices_for
from resource_consumer._tuning.finalists import Finalists
from resource_consumer._tuning.problem import Problem
from resource_consumer._tuning.variations import Conditions, VariedStep, first_part
from tests.consumer.manifests.charts import sized, workload, write
from tests.consumer.simulation.test_cost import CAPPED, recorded
from tests.consumer.tuning.test_commands import aiming_at
from tests.consumer.tuning.test_search import WAVE

NO_BEHAVIOR = ["scaleUp", "scaleDown"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, few_checks):
    monkeypatch.chdir(tmp_path)


def pods(request="250m", limit=None, **requests):
    return workload(pod={"containers": [sized("web", {"cpu": request, **requests}, limit and {"cpu": limit})]})


def saved(scenario, *objects):
    Path("s.json").write_text(json.dumps(scenario))
    return "s.json", [str(write(Path("today.yaml"), *objects))] if objects else []


def offered(name, *objects, pins=(), **more):
    choices = choices_for(read_scenario(*saved({"steps": WAVE, **more}, *objects)), pins)
    return next(each.values for each in choices if each.setting.name == name)


@pytest.mark.parametrize(("today", "limit", "highest"), [(70, "2", 100), (150, "2", 100), (70, "250m", 80)])
def test_no_target_is_above_the_request_or_near_the_limit(today, limit, highest):
    assert max(offered("target.cpu", pods(limit=limit), aiming_at(today), workload={"capacity": {"cpu": 2}})) == highest


def test_a_pin_may_go_past_the_rails():
    assert max(offered("target.cpu", pods(), aiming_at(70), pins=["target=50..150"])) == 150
    assert min(offered("minReplicas", pods(), aiming_at(70, minReplicas=4), pins=["minReplicas=1..4"])) == 1


@pytest.mark.parametrize(
    ("today", "budget", "lowest"),
    [
        (8, None, 2),
        (1, None, 1),
        (8, {"minAvailable": 3}, 4),
        (8, {"minAvailable": "80%"}, 5),
        (3, {"minAvailable": 5}, 3),
        (8, {"maxUnavailable": 1}, 2),
        (8, {"minAvailable": 3, "selector": {"matchLabels": {"app": "other"}}}, 2),
    ],
)
def test_the_minimum_leaves_a_pod_to_spare(today, budget, lowest):
    spec = {"selector": {"matchLabels": {"app": "shop"}}} | (budget or {})
    pdb = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    assert min(offered("minReplicas", pods(), aiming_at(70, minReplicas=today), pdb)) == lowest


@pytest.mark.usefixtures("compiled")
def test_recorded_cpu_at_the_limit_gets_no_proposal(tmp_path):
    result = Tuning(files=ProposalFiles("best.yaml")).run(*saved(recorded(tmp_path, CAPPED)))
    assert (result["exit_status"], result["cause"], result["best"]) == (3, "throttled", None)
    assert (result["before"]["scores"]["overloaded_seconds"], Path("best.yaml").exists()) == (1200, False)


def eight_hours(burst_at=None):
    """A slow rise, and a burst of 10 minutes that comes within one."""
    return [
        round((2 + minute / 480) * (1.6 if burst_at and 0 <= minute - burst_at < 10 else 1), 3) for minute in range(480)
    ]


def on_a_trace(folder, cores, target, **more):
    written = recorded(
        folder, cores, most=40, target=target, limit=2, replicas=None, budget={"overloaded": "20s"}, **more
    )
    written["hpa"]["minReplicas"] = 2
    written["workload"]["replicas"] = math.ceil(cores[0] / (target / 200))
    return written


def test_a_variation_moves_a_burst_and_leaves_the_rest(tmp_path):
    (step,) = read_scenario(on_a_trace(tmp_path, eight_hours(400), 50)).steps
    moved = VariedStep(step, 5).under(Conditions(shift=0.5, bursts=2)).shapes["cpu"]
    heights = [value / (1000 * usual) for value, usual in zip(moved.values, eight_hours(), strict=True)]
    assert heights[160:170] == pytest.approx([2.2] * 10, abs=0.05)
    assert heights[:160] + heights[170:] == pytest.approx([1] * 470, abs=0.07)


def test_the_search_sees_nothing_of_the_last_part(tmp_path):
    steps = read_scenario(on_a_trace(tmp_path, eight_hours(400), 50)).steps
    (step,) = first_part(steps, 6 * 3600)
    assert (step.duration, step.shapes["cpu"].peak < 2800 < steps[0].shapes["cpu"].peak) == (6 * 3600, True)


@pytest.mark.usefixtures("compiled")
def test_a_proposal_holds_on_a_burst_that_the_search_never_saw_and_on_one_at_another_time(tmp_path):
    result = Tuning([*NO_BEHAVIOR, "minReplicas"]).run(*saved(on_a_trace(tmp_path, eight_hours(400), 20)))
    assert (result["exit_status"], result["changed"]) == (0, ["target.cpu"])
    assert result["best"]["scores"]["core_hours"] < 0.9 * result["before"]["scores"]["core_hours"]
    assert result["kept"]["proposed"] >= result["kept"]["today"] > 0
    target = int(result["settings"]["target.cpu"].removesuffix("%"))
    for burst_at, resolution in ((90, "60s"), (250, "15s")):
        other = on_a_trace(tmp_path, eight_hours(burst_at), target, model={"metrics_resolution": resolution})
        assert plan_scenario(other).pass_chance == 1


@pytest.mark.usefixtures("compiled")
def test_a_quiet_trace_does_not_support_the_highest_target(tmp_path):
    quiet = [2.0] * 480
    assert plan_scenario(on_a_trace(tmp_path, quiet, 100)).result == "passed"
    result = Tuning([*NO_BEHAVIOR, "minReplicas"]).run(*saved(on_a_trace(tmp_path, quiet, 50)))
    assert 50 < int(result["settings"]["target.cpu"].removesuffix("%")) < 100


@pytest.mark.slow
def test_todays_settings_stay_if_the_gain_is_small():
    scenario = {"workload": {"replicas": 50}, "steps": [{"cpu": "1", "for": "30m"}]}
    arguments = saved(scenario, pods(), aiming_at(50, minReplicas=50, maxReplicas=60))
    small, clear = (Tuning([*NO_BEHAVIOR, f"minReplicas={least}..50"]).run(*arguments) for least in (49, 40))
    assert (small["exit_status"], small["changed"], small["message"][:21]) == (0, [], "Keep today's settings")
    assert clear["changed"] == ["minReplicas"]


def test_of_proposals_that_are_as_good_it_takes_the_fewest_changes():
    scenario = {"workload": {"replicas": 6}, "budget": {"overloaded": 0}, "steps": [{"cpu": "700m", "for": "3h"}]}
    problem = Problem.of(read_scenario(*saved(scenario, pods(), aiming_at(50, minReplicas=2))), ["target=50..80"])
    adviser = Adviser(problem)
    found = problem.nearest({"target.cpu": Decimal(80), "minReplicas": 3, "scaleDown.window": 180})
    chosen = Finalists(problem, adviser.searched, adviser.final).choose([found])
    assert [*problem.changes(problem.values_at(chosen))] == ["target.cpu"]


def test_a_proposal_is_never_both_dearer_and_worse():
    """The pins allow only a minimum that wastes pods, and a maximum that is too low."""
    scenario = {"workload": {"replicas": 4}, "budget": {"overloaded": "1h"}}
    scenario["steps"] = [{"cpu": "100m", "for": "50m"}, {"cpu": "1200m", "for": "10m"}]
    pins = [*NO_BEHAVIOR, "target", "minReplicas=4", "maxReplicas=4"]
    result = Tuning(pins).run(*saved(scenario, pods(), aiming_at(70)))
    assert (result["exit_status"], result["cause"], result["best"]) == (1, "pins", None)


@pytest.mark.slow
def test_a_warning_says_whose_settings_it_is_about():
    scenario = {"workload": {"replicas": 4}, "budget": {"overloaded": "1m"}, "steps": WAVE}
    result = Tuning([*NO_BEHAVIOR, "minReplicas"]).run(*saved(scenario, pods("200m", "200m"), aiming_at(95)))
    (reach,) = [each for each in result["warnings"] if "never gets there" in each]
    assert (reach.startswith("with today's settings, "), result["changed"]) == (True, ["target.cpu"])
    assert any("metrics come every 15s or every 1m" in each for each in result["assumptions"])


SMALL_LOAD = {"budget": {"overloaded": 0}, "steps": [{"cpu": "300m", "for": "30m"}]}


def test_the_request_is_searched_with_the_limit_in_its_ratio_and_as_much_room_as_today():
    running = SMALL_LOAD | {"workload": {"replicas": 2}}
    arguments = saved(running, pods("2", "4", memory="1Gi"), aiming_at(70, minReplicas=2, maxReplicas=5))
    result = Tuning([*NO_BEHAVIOR, "requests.cpu=250m..2"], ProposalFiles("best.yaml")).run(*arguments)
    best = read_scenario("s.json", "best.yaml")
    assert (best.pod.default.requests, best.pod.default.limits) == ({"cpu": 250, "memory": 2**30}, {"cpu": 500})
    assert best.hpa.max_replicas == 40
    assert plan_scenario("s.json", manifests="best.yaml").scores.core_hours == result["best"]["scores"]["core_hours"]


@pytest.mark.parametrize(("price", "is_traded"), [(None, False), ({"cpu": 1}, True), ({"cpu": 1, "memory": 9}, False)])
@pytest.mark.slow
def test_more_memory_is_traded_for_less_cpu_only_at_a_price(price, is_traded):
    """Two pods of a core are more than the load needs, and smaller ones fit it more closely."""
    scenario = {"workload": {"replicas": 2}, "budget": {"overloaded": "1m"}, "steps": [{"cpu": "550m", "for": "1h"}]}
    arguments = saved(scenario | ({"price": price} if price else {}), pods("1", memory="1Gi"), aiming_at(50))
    pins = [*NO_BEHAVIOR, "target", "minReplicas", "requests.cpu=200m..1"]
    chosen = Tuning(pins).run(*arguments)
    assert (chosen["best"]["scores"]["gib_hours"] > 1.02 * chosen["before"]["scores"]["gib_hours"]) == is_traded


@pytest.mark.parametrize(("price", "is_traded"), [(None, False), ({"cpu": 1}, True)])
@pytest.mark.slow
def test_a_repair_takes_more_memory_than_it_needs_only_at_a_price(price, is_traded):
    """Today's one pod breaks the budget. Two mend that, and so would more pods of a smaller size."""
    scenario = {"budget": {"overloaded": "10m"}, "steps": [{"cpu": "1100m", "for": "1h"}]}
    today = pods("1", memory="1Gi"), aiming_at(90, maxReplicas=1)
    arguments = saved(scenario | ({"price": price} if price else {}), *today)
    pins = [*NO_BEHAVIOR, "target", "minReplicas", "maxReplicas=10", "requests.cpu=200m..1"]
    assert (Tuning(pins).run(*arguments)["best"]["scores"]["gib_hours"] > 2) == is_traded


def test_a_pinned_size_says_what_it_costs_in_memory_and_what_today_is():
    scenario = {"workload": {"replicas": 2}, "steps": [{"cpu": "900m", "for": "1h"}]}
    arguments = saved(scenario, pods("1", memory="1Gi"), aiming_at(50, maxReplicas=9))
    chosen = Tuning([*NO_BEHAVIOR, "target", "minReplicas", "requests.cpu=500m"]).run(*arguments)
    assert "100% more GiB-hours" in chosen["message"]
    assert chosen["assumptions"][0].endswith("has target.cpu 50%, minReplicas 1, maxReplicas 9, requests.cpu 1000m")


def test_a_new_request_is_not_written_in_part():
    arguments = saved(SMALL_LOAD | {"workload": {"requests": {"cpu": 1}}}, pods(), aiming_at(50))
    with pytest.raises(ConfigError, match="a new request could not be written"):
        Tuning(["requests.cpu=100m..1"], ProposalFiles("best.yaml")).run(*arguments)
