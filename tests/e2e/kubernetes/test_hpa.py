"""The real HPA controller, scaling real pods."""

import subprocess
import sys
from pathlib import Path

import pytest

from .cluster import cpu_hpa, eventually

ROOT = Path(__file__).parents[3]
SMALL = {"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}}


def assert_as_predicted(run, prediction):
    """Times are only shown: they hang on how stale each sample happens to be, which the model cannot know."""
    print("real", run.decisions, "predicted", prediction.decisions)
    assert [count for count, _ in run.decisions] == [count for count, _ in prediction.decisions]


@pytest.mark.slow
def test_cpu_1_3_5_1(cluster):
    run = cluster.run(ROOT / "examples/hpa-cpu.yaml").finish(0)
    assert [count for count in run.counts if count in (1, 3, 5)][:3] == [1, 3, 5]
    assert run.counts[-1] == 1
    idle, *scaling = run.events("step_ended")
    assert not idle.milestones
    for step in scaling:
        times = step.milestones
        assert times["load_sent"] < times["load_delivered"]
        assert times["load_sent"] < min(times["hpa_saw"], times["hpa_decided"])
        assert times["hpa_decided"] <= times["pods_ready"]
    assert any(
        0.9 < (reading.total or 0) / run.events("tick_sent")[0].levels["cpu"] < 1.1
        for reading in run.events("autoscaler_read")
    )
    assert f"context {cluster.context}" in run.output.splitlines()[1]
    assert cluster.is_going(run.namespace)
    assert " requests, 0 failed" in run.output
    assert_as_predicted(run, cluster.plan(ROOT / "examples/hpa-cpu.yaml"))


def test_memory_on_a_statefulset_with_a_pod_deleted_mid_run(cluster):
    target = {"type": "AverageValue", "averageValue": "100Mi"}
    run = cluster.run(
        {
            "workload": {"kind": "StatefulSet", "limits": {"memory": "400Mi"}, "requests": {"cpu": "10m"}},
            "hpa": {
                "maxReplicas": 3,
                "metrics": [{"type": "Resource", "resource": {"name": "memory", "target": target}}],
            },
            "steps": [
                {"memory": {"replicas": 3}, "expect": {"path": [1, 3], "within": "3m"}},
                {"for": "40s", "expect": {"replicas": 3}},
            ],
        }
    )
    run.wait_for_step(1)
    cluster.kubectl("delete", "pod", "consumer-1", "-n", run.namespace, "--wait=false")
    run.finish(0)
    totals = [total for total in run.events("load_judged") if total.start >= run.events("step_started")[1].t]
    assert {total.replicas for total in totals if total.outcome == "delivered"} == {2, 3}
    assert_as_predicted(run, cluster.plan(run.events("run_started")[0].scenario))
    assert ("consumer-1", "replaced") in [(event.replica, event.change) for event in run.events("replica_changed")]


def test_a_loaded_sidecar_under_pod_level_resources(cluster):
    target = {"type": "Utilization", "averageUtilization": 50}
    metric = {
        "type": "ContainerResource",
        "containerResource": {"name": "cpu", "container": "consumer", "target": target},
    }
    run = cluster.run(
        {
            "workload": {"kind": "ReplicaSet", **SMALL, "sidecar": SMALL, "pod": {"limits": {"cpu": "1"}}},
            "hpa": {"maxReplicas": 2, "metrics": [metric]},
            "steps": [
                {"container": "sidecar", "cpu": "150m", "for": "16s", "expect": {"never_above": 1}},
                {"container": "consumer", "expect": {"replicas": 2, "within": "3m", "ready": False}},
            ],
        }
    ).finish(0)
    loaded = [event.replica for event in run.events("replica_judged") if event.outcome == "delivered"]
    assert loaded[0].endswith("/sidecar")
    assert "/" not in loaded[-1]


def test_the_job_runs_a_scenario_inside_the_cluster(cluster):
    steps = [{"cpu": {"replicas": 2}, "expect": {"replicas": 2, "within": "3m"}}]
    namespace = cluster.deploy({"workload": SMALL, "hpa": cpu_hpa(most=2), "steps": steps})
    status = eventually(
        lambda: (
            {"succeeded", "failed"} & cluster.get("job", "resource-consumer-driver", "-n", namespace)["status"].keys()
        ),
        "the Job ends",
        400,
    )
    log = cluster.kubectl("logs", "job/resource-consumer-driver", "-n", namespace)
    assert status == {"succeeded"}, log
    assert "context in-cluster" in log
    assert "pods/proxy" not in cluster.kubectl("get", "role", "-n", namespace, "-o", "yaml")


def test_the_pytest_example_passes(cluster):
    flags = [f"--kube-context={cluster.context}", f"--consumer-image={cluster.image}", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", ROOT / "examples/test_hpa.py", *flags], capture_output=True, text=True
    )
    assert "2 passed" in done.stdout, done.stdout


def test_pods_stay_at_their_limit_until_they_have_caught_up_with_a_queue(cluster):
    workload = {"requests": {"cpu": "100m"}, "limits": {"cpu": "150m"}, "queue": {"cpu": "10ms"}}
    steps = [{"arrivals": 20, "enqueue": 150, "expect": {"backlog": 0, "within": "3m"}}]
    run = cluster.run({"workload": workload, "hpa": cpu_hpa(3), "steps": steps}).finish(0)
    assert run.counts[-1] == 3
    cpu = [(each.levels["cpu"], each.replicas) for each in run.events("tick_sent") if each.levels]
    assert (cpu[0], cpu[-1], (450, 3) in cpu) == ((150, 1), (200, 3), True)
