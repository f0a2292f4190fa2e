"""A verdict covers all that the HPA saw: what else it read, who changed it, and whether it ran at all."""

import json
import subprocess

import pytest

from resource_consumer import BlockingResourceConsumer

from .cluster import bed_command, cpu_hpa
from .test_evidence import SMALL, ending, existing

HOLD = [{"cpu": "20m", "expect": {"replicas": 1, "hold": "2m"}}]
BURN_30M = """
import time
while True:
    until = time.process_time() + 0.003
    while time.process_time() < until: pass
    time.sleep(0.1)
"""


def patch(cluster, namespace, kind, change):
    cluster.kubectl("patch", f"{kind}/consumer", "-n", namespace, "--field-manager=argocd", "-p", json.dumps(change))


def with_containers(*containers):
    return {"spec": {"template": {"spec": {"containers": containers}}}}


@pytest.mark.slow
def test_a_sidecar_that_takes_the_count_further_than_our_load_is_named(cluster):
    """The target is 50m a pod, so our 80m calls for two pods. With 30m more in each, it calls for at least three."""
    namespace, target = existing(cluster, workload={"requests": {"cpu": "90m"}}, hpa=cpu_hpa(most=3))
    (ours,) = cluster.get("deployment", "consumer", "-n", namespace)["spec"]["template"]["spec"]["containers"]
    sidecar = {"name": "proxy", "image": cluster.image, "command": ["python", "-c", BURN_30M]}
    sidecar |= {"resources": {"requests": {"cpu": "10m"}}, "securityContext": ours["securityContext"]}
    patch(cluster, namespace, "deployment", with_containers({"name": ours["name"]}, sidecar))
    cluster.kubectl("rollout", "status", "deployment/consumer", "-n", namespace, "--timeout=200s")
    steps = [{"cpu": "80m", "expect": {"replicas": 3, "within": "2m", "hold": "10s"}}]
    cause, headline = ending(cluster.run({"steps": steps}, target).finish(3))
    assert (cause, "the load of the sidecar proxy" in headline) == ("other_load", True)


def test_each_change_to_what_is_under_test_is_named_with_its_writer(cluster):
    namespace, target = existing(cluster, workload=SMALL, hpa=cpu_hpa())
    hpa = cluster.get("hpa", "consumer", "-n", namespace)
    second = {key: hpa[key] for key in ("apiVersion", "kind", "spec")}
    second["metadata"] = {"name": "second", "namespace": namespace}
    requests = with_containers({"name": "consumer", "resources": {"requests": {"cpu": "110m"}}})
    changes = {
        "spec.maxReplicas changed from 5 to 4": lambda: patch(cluster, namespace, "hpa", {"spec": {"maxReplicas": 4}}),
        "HPA second was aimed at the workload": lambda: cluster.apply(second),
        "requests.cpu changed from 100m to 110m": lambda: patch(cluster, namespace, "deployment", requests),
    }
    for told, change in changes.items():
        run = cluster.run({"steps": HOLD}, target)
        run.wait_for("load_judged")
        change()
        cause, headline = ending(run.finish(3))
        writer = "by kubectl" if "second" in told else "by argocd"
        assert (cause, told in headline, writer in headline) == ("setup_changed", True, True)
        cluster.kubectl("delete", "hpa/second", "-n", namespace, "--ignore-not-found")


def test_a_librarys_user_may_edit_the_hpa_between_two_waits(cluster):
    namespace, target = existing(cluster, workload=SMALL, hpa=cpu_hpa(most=2))
    with BlockingResourceConsumer(target, kube_context=cluster.context, cpu="130m", period="2s") as rc:
        assert (rc.namespace, rc.workload_name) == (namespace, "consumer")
        assert rc.wait_for_replicas(2, within="2m").history[0].desired == 1
        patch(cluster, namespace, "hpa", {"spec": {"maxReplicas": 3}})
        seen = rc.wait_for_replicas(3, within="2m")
        assert (seen.desired, seen.ready, rc.desired_replicas, rc.ready_replicas) == (3, 3, 3, 3)


@pytest.mark.alone
def test_a_hold_does_not_pass_on_the_last_status_of_a_stopped_controller(cluster):
    pause = bed_command("pause", "25")
    steps = [{"cpu": "20m", "expect": {"replicas": 1, "hold": "20s"}}]
    run = cluster.run({"workload": SMALL, "hpa": cpu_hpa(), "steps": steps})
    run.wait_for("autoscaler_read", lambda read: read.total and 18 <= read.total <= 23)
    subprocess.run(pause, check=True)
    cause, headline = ending(run.finish(3))
    assert (cause, "stopped renewing its lease" in headline) == ("unseen", True)


def test_a_pod_that_is_killed_for_its_memory_is_named(cluster):
    namespace, target = existing(cluster, workload=SMALL | {"limits": {"memory": "64Mi"}}, hpa=cpu_hpa())
    run = cluster.run({"steps": [{"cpu": "20m", "expect": {"replicas": 1, "hold": "40s"}}]}, target)
    run.wait_for("load_judged")
    # In small pieces, each in a process that is smaller than the server, so that the kernel chooses the server.
    hog = "for i in $(seq 30); do (held=$(head -c 2000000 /dev/zero | tr '\\0' x); sleep 5) & done; wait"
    command = ["kubectl", f"--context={cluster.context}", "exec", "-n", namespace, "deploy/consumer", "--"]
    subprocess.run([*command, "bash", "-c", hog], capture_output=True, timeout=60)
    assert run.process.wait(400) in (0, 3)
    assert "was OOM-killed at" in run.output


def test_pods_that_crash_in_a_loop_are_named(cluster):
    namespace, target = existing(cluster, workload=SMALL, hpa=cpu_hpa(most=2))
    (first,) = cluster.pods(namespace)
    cluster.kubectl("rollout", "pause", "deployment/consumer", "-n", namespace)
    (replica_set,) = cluster.get("replicaset", "-n", namespace)["items"]
    crashing = with_containers({"name": "consumer", "args": ["--no-such-flag"]})
    cluster.kubectl("patch", "replicaset", replica_set["metadata"]["name"], "-n", namespace, "-p", json.dumps(crashing))
    run = cluster.run({"steps": [{"cpu": "90m", "expect": {"replicas": 2, "within": "50s"}}]}, target).finish(1)
    headline = ending(run)[1]
    assert ("crashes in a loop" in headline, first in headline, "longer" in run.output) == (True, False, False)
