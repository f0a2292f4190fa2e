"""`plan` with a VPA."""

from pathlib import Path

import pytest

from resource_consumer import ConfigError, plan_scenario
from tests.consumer.autoscaling.test_hpa_controller import resource
from tests.consumer.manifests.charts import workload as deployment

EXAMPLES = Path(__file__).parents[3] / "examples"
WORKLOAD = {"replicas": 2, "requests": {"cpu": "100m", "memory": "256Mi"}}
SIZED = {"cpu": "1", "expect": {"requests": {"cpu": "587m"}, "within": "10m"}}


def plan(*steps, mode="Recreate", workload=None, policy=None, **more):
    vpa = {"updatePolicy": {"updateMode": mode}}
    vpa |= {"resourcePolicy": {"containerPolicies": [{"containerName": "*", **policy}]}} if policy else {}
    return plan_scenario({"workload": WORKLOAD | (workload or {}), "vpa": vpa, "steps": steps, **more})


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 10])
def test_the_vpas_own_cases_pass(number):
    (path,) = (EXAMPLES / "upstream-vpa").glob(f"{number:02}-*")
    assert (result := plan_scenario(path)).exit_status == 0, result.message


@pytest.mark.parametrize("number", [6, 7, 8, 9])
def test_those_that_need_a_cluster_say_so(number):
    with pytest.raises(ConfigError, match="is not modelled: drop it, or run this on a cluster"):
        plan_scenario(*(EXAMPLES / "upstream-vpa").glob(f"{number:02}-*"))


@pytest.mark.parametrize(
    ("mode", "status", "evictions", "resizes"),
    [("Off", 1, 0, 0), ("Initial", 1, 0, 0), ("InPlaceOrRecreate", 0, 0, 2), ("InPlace", 0, 0, 2)],
)
def test_each_mode_applies_the_recommendation_its_own_way(mode, status, evictions, resizes):
    result = plan(SIZED, mode=mode)
    assert (result.exit_status, result.scores.evictions, result.scores.resizes) == (status, evictions, resizes)
    assert result.recommendation == {"cpu": 587, "memory": 250 * 2**20}
    assert ("has not applied that" in result.message) == bool(status)


def test_initial_sizes_the_pods_of_a_rollout():
    result = plan({"cpu": "1", "for": "2h"}, SIZED | {"rollout": True}, mode="Initial")
    assert (result.exit_status, result.scores.evictions) == (0, 0)


@pytest.mark.slow
def test_a_budget_bounds_evictions():
    step = {"cpu": "1", "for": "1h"}
    assert [plan(step, budget={"evictions": most}).exit_status for most in (1, 9)] == [1, 0]


def test_a_single_replica_is_never_evicted_and_draws_a_warning():
    result = plan(SIZED | {"cpu": "500m"}, workload={"replicas": 1})
    assert (result.exit_status, result.scores.evictions) == (1, 0)
    assert "leaves fewer than 2 pods alone" in result.warnings[0]


def test_requests_that_were_right_all_along_pass_only_once_the_vpa_has_spoken():
    step = {"cpu": "1", "expect": {"requests": {"cpu": "100m"}, "within": "20s"}}
    assert (plan(step).exit_status, plan(step).cause) == (3, "unseen")


def test_a_kill_bumps_the_memory_and_the_limit_follows():
    step = {"memory": "600Mi", "allow": ["oom"], "for": "30m"}
    result = plan(step, {"for": "10m", "allow": []}, workload={"limits": {"memory": "256Mi"}})
    assert (result.exit_status, result.scores.oom_kills > 0) == (0, True)
    assert result.recommendation["memory"] >= 442809964


def test_with_requests_only_the_kills_go_on():
    limited = {"workload": {"limits": {"memory": "256Mi"}}, "policy": {"controlledValues": "RequestsOnly"}}
    kills = [
        plan({"memory": "600Mi", "allow": ["oom"], "for": span}, **limited).scores.oom_kills for span in ("3h", "6h")
    ]
    assert kills[1] - kills[0] == pytest.approx(2 * 36, abs=4)  # the longest back-off is five minutes


@pytest.mark.slow
def test_an_hpa_and_a_vpa_fight_over_cpu():
    hpa, step = {"minReplicas": 2, "maxReplicas": 30, "metrics": [resource()]}, {"cpu": "900m", "for": "100h"}
    workload = {"requests": {"cpu": "500m", "memory": "256Mi"}}
    fight = plan(step, hpa=hpa, workload=workload)
    apart = plan(step, hpa=hpa, workload=workload, policy={"controlledResources": ["memory"]})
    assert (fight.scores.peak_replicas >= 3 * apart.scores.peak_replicas, apart.replicas[-1][1]) == (True, 4)
    assert ["they fight" in "".join(each.warnings) for each in (fight, apart)] == [True, False]


def test_manifests_supply_it():
    spec = {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}}
    spec |= {"resourcePolicy": {"containerPolicies": [{"containerName": "web", "maxAllowed": {"cpu": "300m"}}]}}
    vpa = {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "v"},
        "spec": spec,
    }
    step = {"cpu": "1", "expect": {"requests": {"cpu": "300m"}}}
    written = {"manifests": [deployment(replicas=2), vpa], "steps": [step]}
    assert plan_scenario(written | {"workload": {"baseline": {"memory": "90Mi"}}}).exit_status == 0
    with pytest.raises(ConfigError, match="the VPA reads memory"):
        plan_scenario(written)


def test_a_hold_begins_with_the_first_recommendation():
    held, reached = (plan({"cpu": "1", "expect": {"requests": {"cpu": "100m"}, "hold": hold}}) for hold in ("3m", 0))
    assert (held.exit_status, reached.exit_status) == (1, 0)
    assert "may not stay as expected, since the VPA recommends cpu 587m" in reached.warnings[0]
    brief = plan({"cpu": "1", "expect": {"recommendation": {"cpu": "587m"}, "hold": "40s"}}, mode="Off")
    assert brief.steps[0].end >= 45 + 40
    assert (
        plan({"cpu": "1", "expect": {"requests": {"cpu": "100m"}, "hold": "40s"}}, mode="Off").steps[0].end >= 45 + 40
    )


@pytest.mark.parametrize(
    ("policy", "span", "words"),
    [
        (None, "20Mi..40Mi", "the VPA's floor of 250Mi set the memory"),
        ({"minAllowed": {"memory": "300Mi"}}, "20Mi..40Mi", "the VPA's minAllowed of 300Mi set the memory"),
        ({"maxAllowed": {"memory": "100Mi"}}, "200Mi..300Mi", "the VPA's maxAllowed of 100Mi set the memory"),
        (None, "400Mi..500Mi", ""),  # the floor is not what keeps it from there
    ],
)
def test_a_failure_names_the_bound_that_set_the_recommendation(policy, span, words):
    step = {"memory": "40Mi", "expect": {"recommendation": {"memory": span}, "within": "10m"}}
    result = plan(step, mode="Off", policy=policy)
    assert (result.exit_status, words in result.message, "set the" in result.message) == (1, True, bool(words))


@pytest.mark.parametrize("allow", [["oom"], []])
@pytest.mark.slow
def test_a_limit_that_the_vpa_lowered_is_named_when_the_load_meets_it(allow):
    roomy = {"requests": {"cpu": "100m", "memory": "1000Mi"}, "limits": {"memory": "1000Mi"}}
    steps = {"memory": "100Mi", "for": "13h"}, {"memory": "1200Mi", "for": "1m", "allow": allow}
    result = plan(*steps, workload=roomy)
    said = " ".join([result.message, *result.warnings])
    assert "the VPA had lowered the memory limit from 1000Mi to a mean of 250Mi" in said
    assert ("OOM-killed at 13h1s, after the VPA" in said) == bool(allow)
    kept = plan(*steps, workload=roomy, policy={"controlledValues": "RequestsOnly"})
    assert (kept.exit_status, "lowered" in " ".join(kept.warnings)) == (0, False)
