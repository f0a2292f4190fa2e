"""Cost follows requests, and recorded CPU near the limit is overload."""

import json

import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._cli.report import replay
from resource_consumer._views.outputs import Outputs
from tests.consumer.autoscaling.test_hpa_controller import resource
from tests.consumer.manifests.charts import container, hpa, workload, write

HOUR = [{"cpu": "100m", "for": "1h"}]
PRICE = {"cpu": 0.04, "memory": 0.005}


def fixed(workload, **more):
    hpa = {"minReplicas": 2, "maxReplicas": 2, "metrics": [resource()]}
    return {"workload": {"replicas": 2, **workload}, "hpa": hpa, "steps": HOUR, **more}


def test_cost_is_the_requests_of_all_containers_at_their_price(tmp_path):
    pods = {"requests": {"cpu": 8, "memory": "2Gi"}, "sidecar": {"requests": {"cpu": "500m", "memory": "1Gi"}}}
    scores = plan_scenario(fixed(pods, price=PRICE), record=tmp_path / "r.jsonl").scores
    assert (scores.core_hours, scores.gib_hours, scores.cost) == pytest.approx((17, 6, 0.71), rel=0.01)
    assert replay(str(tmp_path / "r.jsonl"), Outputs()).result().scores.cost == pytest.approx(scores.cost)


@pytest.mark.parametrize(("cpu", "result"), [("250m", "passed"), (8, "failed")])
@pytest.mark.parametrize("budget", [{"core_hours": 1}, {"cost": 0.04}])
@pytest.mark.slow
def test_large_requests_break_a_budget_that_small_ones_keep(cpu, result, budget):
    assert plan_scenario(fixed({"requests": {"cpu": cpu}}, price=PRICE, budget=budget)).result == result


@pytest.mark.parametrize(("budget", "words"), [({"cost": 1}, "nothing has a price"), ({"gib_hours": 1}, "no memory")])
def test_a_bound_on_a_cost_that_is_unknown_is_refused(budget, words):
    with pytest.raises(ConfigError, match=words):
        plan_scenario(fixed({"requests": {"cpu": 1}}, budget=budget))


def test_an_init_container_that_requests_more_than_the_rest_sets_the_cost(tmp_path):
    pods = workload(replicas=2, pod={"initContainers": [container("migrate", "4")]})
    manifests = write(tmp_path / "m.yaml", pods, hpa(minReplicas=2, maxReplicas=2))
    assert plan_scenario({"steps": HOUR}, manifests=manifests).scores.core_hours == pytest.approx(8, rel=0.01)


def recorded(folder, cores, *, most=5, target=70, limit="500m", replicas=5, trace=None, **more):
    """A scenario with one sample for each minute."""
    (folder / "cpu.csv").write_text(
        "time,cpu\n" + "".join(f"{1772409600 + 60 * n},{each}\n" for n, each in enumerate(cores))
    )
    metric = resource()
    metric["resource"]["target"]["averageUtilization"] = target
    workload = {"requests": {"cpu": "500m"}, "limits": {"cpu": limit}} | ({"replicas": replicas} if replicas else {})
    steps = [{"cpu": {"trace": str(folder / "cpu.csv"), **(trace or {"unit": "cores"})}}]
    return json.loads(
        json.dumps({"workload": workload, "hpa": {"maxReplicas": most, "metrics": [metric]}, "steps": steps, **more})
    )


CAPPED = [1.7] * 10 + [2.45] * 20 + [1.7] * 10


@pytest.mark.parametrize(("bound", "result", "cause"), [("5m", "failed", ""), ("1h", "inconclusive", "throttled")])
def test_cpu_that_is_flat_at_the_limit_never_keeps_a_bound_on_overload(tmp_path, bound, result, cause):
    planned = plan_scenario(recorded(tmp_path, CAPPED, budget={"overloaded": bound}))
    assert (planned.result, planned.cause or "") == (result, cause)
    assert planned.scores.overloaded_seconds == planned.scores.throttled_seconds == 1200


def test_so_does_cpu_in_percent(tmp_path):
    percent = [round(each * 40, 1) for each in CAPPED]
    assert plan_scenario(recorded(tmp_path, percent, trace={"unit": "25m"})).scores.throttled_seconds == 1200


def test_a_target_that_holds_the_pods_near_their_limit_counts_too(tmp_path):
    assert plan_scenario(recorded(tmp_path, [0.92] * 30, most=30, target=90, replicas=2)).scores.throttled_seconds


@pytest.mark.parametrize(
    ("cores", "more"),
    [(CAPPED, {"limit": 1}), (CAPPED, {"most": 30}), (CAPPED, {"trace": {"peak": 2.45}}), (CAPPED[7:13], {})],
    ids=["a higher limit", "room for more pods", "a demand", "three minutes"],
)
def test_what_the_limit_did_not_hold_down_is_not_throttled(tmp_path, cores, more):
    assert plan_scenario(recorded(tmp_path, cores, **more)).scores.throttled_seconds is None


@pytest.mark.parametrize(("replicas", "is_overloaded"), [(None, False), (1, True)])
def test_a_trace_begins_with_the_pods_that_it_needs_unless_the_count_is_given(tmp_path, replicas, is_overloaded):
    scores = plan_scenario(recorded(tmp_path, [7] * 20, most=30, replicas=replicas)).scores
    assert (bool(scores.overloaded_seconds), scores.peak_replicas >= 19) == (is_overloaded, True)
