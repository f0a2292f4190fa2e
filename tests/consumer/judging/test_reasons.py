"""A failure's reason is true, and its sums add up."""

import math
import random
import re

import pytest

from resource_consumer import plan_scenario
from resource_consumer._autoscaling.hpa.decided import decided_event
from resource_consumer._autoscaling.hpa.pods import PodState
from resource_consumer._core.reasons import describe_decision
from resource_consumer._core.units import parse_duration
from tests.consumer.autoscaling.test_hpa_controller import (
    MI,
    PENDING,
    UNMEASURED,
    controller,
    named,
    policies,
    resource,
)
from tests.consumer.hpa_cases import samples_of
from tests.consumer.manifests.charts import workload as deployment

METRICS = [
    (resource(), 100),
    (resource(amount=150), 300),
    (resource("cpu", "AverageValue", "70m"), 70),
    (resource("memory", "Utilization", 80), 80 * MI),
    (resource("memory", "AverageValue", "64Mi"), 64 * MI),
    (named("Pods", "AverageValue", "2.5"), 2.5),
    (named("External", "AverageValue", 10), 10),
    (named("Object", "Value", 7), 7),
]
FIGURE = r"([\d.]+)(?:%|m|Mi|)"
SUM = re.compile(
    rf"(?:cpu|memory|q) {FIGURE}(?: (on|times) (\d+) (?:ready )?pods?)?"
    rf"(?: \({FIGURE} on (\d+), and (\d+) with no usable sample taken as (idle|busy)\))?"
    rf" against a target of {FIGURE}"
)


def random_reasons(seed):
    """Yield each sync's decision and reason, and whether the metric is a total."""
    rng = random.Random(seed)
    metric, on_target = rng.choice(METRICS)
    spec = {"minReplicas": rng.randint(1, 3), "maxReplicas": rng.randint(6, 40)}
    if rng.random() < 0.7:
        spec["behavior"] = {
            way: policies((rng.choice(["Pods", "Percent"]), rng.randint(1, 80), 45))
            | {"stabilizationWindowSeconds": rng.choice([0, 0, 40]), "tolerance": rng.choice(["0", "0.1", "0.25"])}
            for way in ("scaleUp", "scaleDown")
        }
    hpa = controller(metric, **spec)
    load = hpa.autoscaler.spec.metrics[0].load
    count = rng.randint(spec["minReplicas"], 6)
    for sync in range(30):
        level = on_target * rng.choice([0.28, 1, 1.05, rng.uniform(0, 1), rng.uniform(0.8, 4)])
        pods = [PodState(samples_of({load: level * rng.choice([1, 1, 0.9])})) for _ in range(count)]
        pods += [rng.choice([PENDING, UNMEASURED, pods[0]])] * rng.choice([0, 0, 1])  # a surge
        if count > 1 and rng.random() < 0.4:
            pods[1:2] = [rng.choice([PENDING, UNMEASURED])]
        total = level * (count if "external" in metric else 1)
        decision = hpa.reconcile(sync * 15, count, pods, {load: total})
        yield decision, describe_decision(decided_event(0, hpa.autoscaler, decision)), "external" in metric
        count = decision.replicas


def check_call(text, current, is_total):
    """Work out the proposal from the words alone."""
    value, _, pods, sampled_mean, sampled, others, taken, target = SUM.search(text).groups()
    ratio = float(value) / float(target)
    exact = ratio * (1 if is_total else int(pods))
    slack = 0.05 / float(target) * int(pods) if "Mi" in text else 1e-9  # memory is shown to a tenth
    if taken:
        assert int(sampled) + int(others) == int(pods)
    if taken == "idle":
        assert float(value) == pytest.approx(float(sampled_mean) * int(sampled) / int(pods), abs=1)
    if rounded := re.search(r"(just over )?([\d.]+) rounds up", text):
        assert float(rounded[2]) == pytest.approx(exact, abs=0.0101 + slack)
        if "calls for" not in text:
            assert math.ceil(float(rounded[2]) + bool(rounded[1]) / 2) == current
            return current
    if called := re.search(r"calls for (\d+)", text):
        assert math.ceil(exact - slack) <= int(called[1]) <= math.ceil(exact + slack)
        return int(called[1])
    if tolerance := re.search(r"tolerance of ([\d.]+)%", text):
        assert abs(ratio / (int(pods) if is_total else 1) - 1) <= float(tolerance[1]) / 100 + slack
        adopted = re.search(r"pods that exist, (\d+)", text)
        assert not adopted or adopted[1] == pods
        return int(adopted[1]) if adopted else current
    assert "does not bear out" in text
    way = float(sampled_mean) - float(target)
    assert way * (ratio - 1) <= slack or way * (math.ceil(exact) - current) < 0
    return current


def apply_limits(text, current, count):
    if "has not passed" in text:
        count = current
    if window := re.search(r"call in its window .*? is (\d+)", text):
        count = int(window[1])
    if most := re.search(r"maxReplicas is (\d+)", text):
        count = min(count, int(most[1]))
    if least := re.search(r"minReplicas is (\d+)", text):
        count = max(count, int(least[1]))
    if rate := re.search(r"so (\d+) for now|at most (\d+) in one sync", text):
        allowed = int(rate[1] or rate[2])
        assert current <= allowed < count or count < allowed <= current
        count = allowed
    return count


def test_every_sum_in_a_reason_adds_up():
    texts = []
    for seed in range(300):
        for decision, text, is_total in random_reasons(seed):
            is_value_in_tolerance = decision.reads[0].metric.object and "tolerance" in text
            proposal = check_call(
                text.replace(" against", " on 1 pod against") if is_value_in_tolerance else text,
                decision.current,
                is_total,
            )
            assert proposal == decision.proposal, text
            assert apply_limits(text, decision.current, proposal) == decision.replicas, text
            texts.append(text)
    forms = [
        "as idle",
        "as busy",
        "bear out",
        "adopts",
        "times",
        "just over",
        "highest",
        "lowest",
        "for now",
        "at most",
    ]
    assert [form for form in forms if not any(form in text for text in texts)] == []


def failure(*steps, **scenario):
    result = plan_scenario({**scenario, "steps": steps})
    assert result.exit_status == 1, result.message
    return result.message.partition("\n")[0]


def on_cpu(**hpa):
    return {"workload": {"requests": {"cpu": "100m"}}, "hpa": {"maxReplicas": 6, "metrics": [resource()], **hpa}}


def test_a_surge_pod_that_the_hpa_adopts_is_named():
    app = deployment(replicas=10)
    app["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"scaleTargetRef": reference, "maxReplicas": 20, "metrics": [named("External", "AverageValue", 1)]}
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "h"}, "spec": spec}
    steps = {"external": {"q": 10}, "for": "1m"}, {"rollout": True, "expect": {"never_above": 10, "hold": "5m"}}
    said = failure(*steps, manifests=[app, hpa], workload={"startup": {"ready_after": "30s"}})
    assert "q 10 on 11 pods against a target of 1 a pod is within the HPA's tolerance of 10%" in said
    assert "it adopts the number of pods that exist, 11. That takes in 1 surge pod of the rollout" in said
    assert "samples" not in said


def test_a_call_is_told_before_the_maximum_cuts_it():
    slowly = on_cpu(minReplicas=2, behavior={"scaleUp": policies(("Pods", 1, 60), stabilizationWindowSeconds=120)})
    slowly["workload"]["replicas"] = 2
    said = failure(
        {"cpu": "100m", "for": "3m"}, {"cpu": "1600m", "expect": {"replicas": 3, "not_before": "4m"}}, **slowly
    )
    assert "cpu 800% on 2 pods against a target of 50% calls for 32, but " in said
    assert said.endswith("maxReplicas is 6 and its scaleUp policy allows 1 pod in 60s, so 3 for now")


@pytest.mark.parametrize(
    ("idle", "replicas", "expect", "words"),
    [
        ("600Mi", 1, {"never_above": 2}, "600Mi a pod, is above the target of 500Mi, so the HPA calls for more pods"),
        ("420Mi", 4, {"replicas": 1}, "420Mi a pod, is so near the target of 500Mi that it keeps 4 pods with no load"),
    ],
)
def test_idle_memory_that_decides_the_count_is_named(idle, replicas, expect, words):
    workload = {"replicas": replicas, "requests": {"cpu": "100m", "memory": "1000Mi"}, "baseline": {"memory": idle}}
    hpa = {"maxReplicas": 11, "metrics": [resource(), resource("memory")]}
    assert words in failure({"cpu": "10m", "for": "20m", "expect": expect}, workload=workload, hpa=hpa)


def test_idle_memory_is_not_spread_over_new_pods_as_if_it_were_load():
    workload = {"requests": {"cpu": "100m", "memory": "200Mi"}, "baseline": {"memory": "120Mi"}}
    hpa = {"maxReplicas": 9, "metrics": [resource(), resource("memory")]}
    said = failure({"cpu": "10m", "expect": {"replicas": 2}}, workload=workload, hpa=hpa)
    assert "memory 60% on 3 pods against a target of 50% calls for 4. Idle memory alone" in said


def test_idle_memory_is_not_blamed_for_what_the_load_does():
    workload = {"requests": {"memory": "1000Mi"}, "baseline": {"memory": "100Mi"}}
    hpa = {"maxReplicas": 11, "metrics": [resource("memory")]}
    assert "Idle" not in failure(
        {"memory": "1100Mi", "for": "5m", "expect": {"never_above": 2}}, workload=workload, hpa=hpa
    )


def test_a_value_target_is_said_to_be_multiplied():
    hpa = {"maxReplicas": 20, "metrics": [named("External", "Value", 10)]}
    said = failure({"external": {"q": 20}, "for": "5m", "expect": {"never_above": 2}}, hpa=hpa)
    assert "q 20 times 2 ready pods against a target of 10 calls for 4. A `Value` target is multiplied" in said


def test_pods_that_never_became_ready_are_named():
    slow = on_cpu()
    slow["workload"]["startup"] = {"ready_after": "20m"}
    said = failure({"cpu": "140m", "expect": {"replicas": 3, "within": "3m"}}, **slow)
    assert "the HPA wanted 3, but 2 pods never became ready" in said


def test_old_samples_are_blamed_only_if_the_decision_was_made_on_them():
    steps = {"cpu": "280m", "for": "3m"}, {"cpu": "90m", "for": "5m", "expect": {"never_above": 2}}
    late = on_cpu(behavior={"scaleUp": {"stabilizationWindowSeconds": 0}}) | {"model": {"metrics_resolution": "60s"}}
    said = failure({"cpu": "40m", "for": "3m"}, {**steps[0], "for": "30s"}, steps[1], **late)
    assert re.search(r"it overshot to \d on samples from before this step: .*This load calls for 2$", said)
    assert "samples" not in failure({"cpu": "280m", "for": "5m", "expect": {"never_above": 2}}, **on_cpu())


QUEUE = {"type": "rabbitmq", "name": "q", "metadata": {"mode": "QueueLength", "value": "5", "queueName": "q"}}
FLAPPING = {"idleReplicaCount": 1, "minReplicaCount": 2, "triggers": [QUEUE]}


@pytest.mark.parametrize("polling", [5, 30])
@pytest.mark.parametrize(
    "expect", [{"replicas": 1, "hold": "3m"}, {"replicas": 1}, {"replicas": 2, "hold": "3m"}, {"replicas": 3}]
)
def test_a_count_that_flaps_fails(expect, polling):
    said = failure({"external": {"q": 0}, "expect": expect}, keda=FLAPPING | {"pollingInterval": polling})
    assert "it flaps" in said


@pytest.mark.parametrize(("value", "replicas"), [(0, [1, 2]), (7, 2)])
def test_an_idle_count_alone_fails_nothing(value, replicas):
    step = {"external": {"q": value}, "expect": {"replicas": replicas, "hold": "2m"}}
    assert plan_scenario({"keda": FLAPPING | {"pollingInterval": 5}, "steps": [step]}).exit_status == 0


def test_a_cpu_trigger_is_said_not_to_keep_keda_awake():
    cpu = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "50"}}
    keda = {"cooldownPeriod": 30, "triggers": [QUEUE, cpu]}
    steps = (
        {"external": {"q": 3}, "cpu": "90m", "for": "2m"},
        {"external": {"q": 0}, "for": "5m", "expect": {"never_below": 1}},
    )
    result = plan_scenario({"workload": {"requests": {"cpu": "100m"}}, "keda": keda, "steps": steps})
    assert "KEDA took it to 0 because no trigger has been active for its cooldownPeriod of 30s" in result.message
    assert "A cpu trigger never keeps KEDA awake" in result.message


def test_pods_that_crash_in_a_loop_are_not_the_ready_ones_that_a_step_expects():
    hpa = {"maxReplicas": 4, "metrics": [named("External", "AverageValue", 10)]}
    setup = {"workload": {"replicas": 2, "limits": {"memory": "200Mi"}}, "hpa": hpa}
    step = {"memory": "600Mi", "allow": ["oom"], "expect": {"replicas": 2, "hold": "2m"}}
    before = {"external": {"q": 15}, "for": "1m"}
    assert "crashes in a loop" in failure(before, step, **setup)
    step["expect"]["ready"] = False
    assert plan_scenario(setup | {"steps": [before, step]}).exit_status == 0


@pytest.mark.parametrize("step", [{"rollout": True}, {}])
def test_a_bound_that_is_broken_from_the_start_is_not_blamed_on_the_pods(step):
    slow = on_cpu()
    slow["workload"]["startup"] = {"ready_after": "5m"}
    said = failure({"cpu": "280m", "for": "2m"}, {"for": "1m", "expect": {"never_above": 2}, **step}, **slow)
    assert "against a target of 50%" in said
    assert "never became ready" not in said


def test_an_hpa_whose_target_the_limit_hides_fails():
    workload = {"requests": {"cpu": "200m"}, "limits": {"cpu": "200m"}}
    hpa = {"maxReplicas": 9, "metrics": [resource(amount=95)]}
    said = failure({"cpu": "900m", "expect": {"replicas": 5, "within": "3m"}}, workload=workload, hpa=hpa)
    assert "the pods' limit hides part of the load" in said


def test_a_limit_that_caps_the_vpas_request_is_named():
    workload = {"replicas": 2, "requests": {"cpu": "100m"}, "limits": {"cpu": "400m"}}
    vpa = {"resourcePolicy": {"containerPolicies": [{"containerName": "*", "controlledValues": "RequestsOnly"}]}}
    said = failure({"cpu": "780m", "expect": {"requests": {"cpu": "420m..600m"}}}, workload=workload, vpa=vpa)
    assert "the cpu limit of 400m caps it" in said


def test_the_time_that_a_limit_held_load_back_is_the_same_in_a_long_run():
    def held_back(length):
        points = {"0s": "100m", "10m": "100m", "11m": "900m", "20m": "900m", "21m": "100m", length: "100m"}
        setup = {"workload": {"limits": {"cpu": "200m"}}, "hpa": {"maxReplicas": 2, "metrics": [resource()]}}
        result = plan_scenario(setup | {"steps": [{"cpu": {"points": points}, "allow": ["saturation"]}]})
        return parse_duration(result.steps[0].message.removeprefix("the load was held back by its limit for "))

    assert [held_back("30m"), held_back("3h")] == pytest.approx([630, 630], abs=1)
