"""Runs under real KEDA."""

import json

import pytest

from .cluster import eventually

pytestmark = pytest.mark.usefixtures("with_keda")

AT_ONCE = {"horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}}
QUEUE = {
    "type": "rabbitmq",
    "metadata": {"mode": "QueueLength", "value": "10", "activationValue": "5", "hostFromEnv": "THEIR_BROKER"},
    "authenticationRef": {"name": "their-secret"},
}
KEDA = {"pollingInterval": 2, "cooldownPeriod": 8, "maxReplicaCount": 4, "triggers": [QUEUE]}
TARGET = {"scaleTargetRef": {"name": "consumer"}}


def step(value, **expect):
    return {"external": {"rabbitmq": value}, "expect": expect}


def scaled_object(namespace, spec):
    metadata = {"name": "theirs", "namespace": namespace}
    return {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": metadata, "spec": TARGET | spec}


def test_from_zero_and_back_in_one_namespace_as_predicted(cluster):
    namespace, before = cluster.new_namespace(), cluster.get("apiservice", "v1beta1.external.metrics.k8s.io")
    cluster.become_editor(namespace)
    steps = [step(3, replicas=0, hold="8s"), step(25, path=[0, 1, 3], within="2m"), step(0, replicas=0, within="1m")]
    scenario = {"workload": {"replicas": 0}, "keda": KEDA, "steps": steps}
    assert "scaledobjects" in cluster.run(scenario, "k8s", "-n", namespace).finish(2).output

    cluster.kubectl("create", "role", "keda", "--verb=*", "--resource=scaledobjects", "-n", namespace)
    cluster.kubectl("create", "rolebinding", "keda", "--role=keda", f"--serviceaccount={namespace}:ci", "-n", namespace)
    run = cluster.run(scenario, "k8s", "-n", namespace).finish(0)
    assert run.counts == cluster.plan(scenario).counts == [0, 1, 3, 0]
    assert "THEIR_BROKER" not in run.record.read_text()
    assert cluster.get("apiservice", "v1beta1.external.metrics.k8s.io")["spec"] == before["spec"]
    left = "deployments,pods,services,scaledobjects,hpa"
    eventually(lambda: not cluster.kubectl("get", left, "-n", namespace, "-o", "name"), "an empty namespace", 30)


def test_a_failing_or_absent_value_falls_back_and_recovers(cluster):
    keda = KEDA | {"minReplicaCount": 1, "fallback": {"failureThreshold": 3, "replicas": 2}, "advanced": AT_ONCE}
    values = {"failing": 2, 8: 1, "absent": 2, 25: 3}
    scenario = {"keda": keda, "steps": [step(value, replicas=count, within="2m") for value, count in values.items()]}
    run = cluster.run(scenario).finish(0)
    assert run.counts == cluster.plan(scenario).counts == [1, 2, 1, 2, 3]
    # KEDA's own condition can flicker as a trigger recovers.
    times = [each.t for each in run.events("condition_changed") if each.condition == "Fallback" and each.holds]
    assert all(any(ended.start < t <= ended.end for t in times) for ended in run.events("step_ended")[::2])


def test_a_workload_that_keda_does_not_wake_fails_with_the_reason(cluster):
    scenario = {"workload": {"replicas": 0}, "keda": KEDA, "steps": [step(4, replicas=1, within="15s")]}
    assert "no trigger is active (rabbitmq is 4, and active above 5)" in cluster.run(scenario).finish(1).output


def test_a_count_that_is_set_by_hand_is_not_kedas(cluster):
    keda = KEDA | {"cooldownPeriod": 600}
    run = cluster.run({"keda": keda, "steps": [step(8, replicas=1, hold="6s"), step(0, replicas=0, within="1m")]})
    run.wait_for("condition_changed", lambda event: (event.condition, event.holds) == ("Active", False) and event.t > 6)
    cluster.kubectl("scale", "deployment/consumer", "--replicas=0", "-n", run.namespace)
    assert run.finish(3).events("run_ended")[0].cause == "scaled_by_other"


def test_an_existing_workload_that_keda_scales_is_a_target(cluster):
    namespace = cluster.deploy({"workload": {"requests": {"cpu": "100m"}}}, "--no-job")
    cpu = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "50"}}
    never = {"start": "0 0 29 2 *", "end": "1 0 29 2 *", "timezone": "UTC", "desiredReplicas": "1"}
    spec = {"pollingInterval": 2, "initialCooldownPeriod": 75, "maxReplicaCount": 2}
    cluster.apply(scaled_object(namespace, spec | {"triggers": [cpu, {"type": "cron", "metadata": never}]}))
    eventually(lambda: cluster.get("hpa", "keda-hpa-theirs", "-n", namespace), "KEDA's HPA")
    until_the_cooldown_ends = {"replicas": 2, "settled": False}
    steps = [{"cpu": "90m", "expect": until_the_cooldown_ends}, {"cpu": 0, "expect": {"replicas": 0, "within": "2m"}}]
    run = cluster.run({"steps": steps}, f"k8s://{namespace}/Deployment/consumer").finish(0)
    assert (run.counts[:2], run.counts[-1]) == ([1, 2], 0)


def test_the_job_drives_the_triggers_from_inside(cluster):
    namespace = cluster.deploy(
        {"workload": {"replicas": 0}, "keda": KEDA, "steps": [step(15, replicas=2, within="2m")]}
    )
    ended = eventually(
        lambda: cluster.get("jobs", "-n", namespace)["items"][0]["status"].get("conditions"), "the Job", 240
    )
    log = cluster.kubectl("logs", "job/resource-consumer-driver", "-n", namespace)
    assert "Failed" not in json.dumps(ended), log
    assert "PASSED" in log


def test_zero_does_not_pass_before_the_first_poll_of_an_open_cron_window(cluster):
    always = {"start": "1 0 29 2 *", "end": "0 0 29 2 *", "timezone": "UTC", "desiredReplicas": "1"}
    keda = KEDA | {"triggers": [{"type": "cron", "metadata": always}]}
    steps = [{"expect": {"replicas": 0, "within": "10s"}}]
    assert cluster.run({"workload": {"replicas": 0}, "keda": keda, "steps": steps}).finish(1).counts == [0, 1]


def test_an_unreachable_source_stops_every_trigger_as_predicted(cluster):
    other = {"type": "prometheus", "metadata": {"threshold": "10"}}
    keda = KEDA | {"minReplicaCount": 1, "fallback": {"failureThreshold": 3, "replicas": 2}, "advanced": AT_ONCE}
    steps = [
        {"external": {"redis": "unreachable"}, "expect": {"replicas": 1, "hold": "20s"}},
        {"external": {"prometheus": 25}, "expect": {"replicas": 1, "hold": "15s"}},
        {"external": {"redis": 0}, "expect": {"replicas": 3, "within": "1m"}},
        {"external": {"redis": "failing", "prometheus": 0}, "expect": {"replicas": 2, "within": "1m"}},
    ]
    scenario = {"keda": keda | {"triggers": [{"type": "redis"}, other]}, "steps": steps}
    assert cluster.run(scenario).finish(0).counts == cluster.plan(scenario).counts == [1, 3, 2]


def test_an_outage_is_refused_on_a_scaled_object_that_would_take_it_for_a_failing_query(cluster):
    keda = KEDA | {"minReplicaCount": 1, "triggers": [{"type": "redis"}]}
    namespace = cluster.deploy({"keda": keda}, "--no-job")
    eventually(lambda: cluster.get("hpa", "-n", namespace)["items"], "KEDA's HPA")
    steps = [{"external": {"redis": "unreachable"}, "for": "10s"}]
    run = cluster.run({"steps": steps}, f"k8s://{namespace}/Deployment/consumer")
    assert "was not deployed for a step with `unreachable`" in run.finish(2).output


def test_a_formula_from_zero_through_a_nil_and_back_as_predicted(cluster):
    triggers = [QUEUE | {"name": "a"}, QUEUE | {"name": "b"}]
    modifiers = {"formula": "(a ?? 14) - b", "target": "10", "activationTarget": "8"}
    fallback = {"failureThreshold": 1, "replicas": 4, "behavior": "scalingModifiers"}
    keda = KEDA | {"triggers": triggers, "fallback": fallback, "advanced": AT_ONCE | {"scalingModifiers": modifiers}}
    steps = [
        {"external": {"a": 50, "b": 45}, "expect": {"replicas": 0, "hold": "8s"}},
        {"external": {"b": 25}, "expect": {"replicas": 3, "within": "1m"}},
        {"external": {"a": "failing", "b": 0}, "expect": {"replicas": 2, "within": "1m"}},
        {"external": {"a": 0}, "expect": {"replicas": 0, "within": "1m"}},
    ]
    scenario = {"workload": {"replicas": 0}, "keda": keda, "steps": steps}
    assert cluster.run(scenario).finish(0).counts == cluster.plan(scenario).counts == [0, 1, 3, 2, 1, 0]


def test_a_mean_over_the_pods_settles(cluster):
    mean = {"type": "prometheus", "metricType": "Value", "metadata": {"threshold": "40"}}
    keda = KEDA | {"minReplicaCount": 1, "maxReplicaCount": 6, "triggers": [mean]}
    steps = [{"external": {"prometheus": 105}, "expect": {"replicas": 3, "within": "1m", "hold": "15s"}}]
    scenario = {"keda": keda, "triggers": {"prometheus": {"per_pod": True}}, "steps": steps}
    assert cluster.run(scenario).finish(0).counts == cluster.plan(scenario).counts == [1, 3]


def test_ready_pods_drain_a_queue_that_keda_reads(cluster):
    steps = [{"enqueue": 600, "expect": {"backlog": 0, "within": "2m"}}, {"expect": {"replicas": 0, "within": "1m"}}]
    keda = KEDA | {"triggers": [{"type": "redis", "metadata": {"listLength": "100"}}], "advanced": AT_ONCE}
    scenario = {"workload": {"replicas": 0, "queue": {"rate": 5}}, "keda": keda, "steps": steps}
    run, plan = cluster.run(scenario).finish(0), cluster.plan(scenario)
    assert max(run.counts) == max(plan.counts) == 4
    real, predicted = (each.events("queue_read")[-1] for each in (run, plan))
    assert (real.served, real.longest_wait) == (600, pytest.approx(predicted.longest_wait, rel=0.4))
