"""Each way to fail has its exit status and says why."""

import json
import signal
import subprocess
import time

import pytest

from .cluster import bed_command, cpu_hpa, eventually

SMALL = {"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}}
HOLD = [{"cpu": "50m", "for": "4s"}]


def test_a_wrong_expectation_exits_1_and_quotes_the_hpa(cluster):
    steps = [{"cpu": "125m", "expect": {"replicas": 1, "hold": "3m"}}]
    run = cluster.run({"workload": SMALL, "hpa": cpu_hpa(), "steps": steps}).finish(1)
    message = run.events("run_ended")[0].message
    for part in (
        "to hold for 3m",
        "went 1 -> ",
        "% on 1 pod against a target of 50% calls for ",
        "the load: cpu asked 125m",
        "HPA read cpu",
    ):
        assert part in message
    assert "AbleToScale" not in message


def test_a_broken_set_up_exits_2_with_every_fix_and_deploys_nothing(cluster):
    hpa = cpu_hpa(most=2)
    hpa["metrics"][0]["resource"]["name"] = "memory"
    run = cluster.run({"workload": SMALL, "hpa": hpa, "steps": [{"cpu": "1200m", "for": "5s"}]}).finish(2)
    assert "set workload.requests.memory" in run.output
    assert "at most 2 replicas are each limited to 500m" in run.output
    assert not run.events("tick_sent")
    assert cluster.get("namespace", run.namespace) is None


def test_an_image_that_cannot_be_had_exits_2_and_leaves_nothing(cluster):
    run = cluster.run({"steps": HOLD}, "k8s", "--image=Not A Name").finish(2)
    assert "InvalidImageName" in run.output
    assert cluster.is_going(run.namespace)


def test_undelivered_load_exits_3_although_the_scale_down_happens(cluster):
    def cap_the_server(text):
        return text.replace("- --port=8080", "- --port=8080\n        - --max-cpu=5")

    setup = {"workload": {**SMALL, "replicas": 2}, "hpa": cpu_hpa(down_window=5)}
    namespace = cluster.deploy(setup, "--no-job", edit=cap_the_server)
    before = cluster.get("deployment", "consumer", "-n", namespace)["spec"]["template"]
    steps = [{"cpu": "30m", "for": "2s"}, {"expect": {"replicas": 1, "within": "3m"}}]
    run = cluster.run({"steps": steps}, f"k8s://{namespace}/deploy/consumer").finish(3)
    assert "refused" in run.output
    # Idle pods scale down all the same, which a test without this check would have taken for a pass.
    eventually(lambda: cluster.get("deployment", "consumer", "-n", namespace)["spec"]["replicas"] == 1, "scale-down")
    deployment = cluster.get("deployment", "consumer", "-n", namespace, "--show-managed-fields")
    assert deployment["spec"]["template"] == before
    assert "resource-consumer" not in {entry["manager"] for entry in deployment["metadata"]["managedFields"]}


def test_doctor_names_a_pod_that_is_no_consumer_and_missing_permissions(cluster, monkeypatch):
    namespace = cluster.deploy({}, "--no-job")
    cluster.kubectl("wait", "--for=condition=Available", "deployment/consumer", "-n", namespace, "--timeout=200s")
    target, context = f"--target=k8s://{namespace}/Deployment/consumer", f"--kube-context={cluster.context}"
    assert "nothing stands in the way" in cluster.cli("doctor", target, context).stdout

    wrong_port = cluster.cli("doctor", f"{target}:8099", context)
    assert (wrong_port.returncode, "does not answer as a consumer" in wrong_port.stderr) == (2, True)

    config = json.loads(cluster.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": cluster.kubectl("create", "token", "default", "-n", namespace).strip()}
    (cluster.folder / "kubeconfig").write_text(json.dumps(config))
    with monkeypatch.context() as patch:
        patch.setenv("KUBECONFIG", str(cluster.folder / "kubeconfig"))
        powerless = cluster.cli("doctor", target, context)
    assert powerless.returncode == 2
    assert "watch pods" in powerless.stderr
    assert "update pods/proxy" in powerless.stderr


def test_cleanup_removes_a_killed_runs_namespace_and_nothing_else(cluster):
    brought = cluster.deploy({"workload": {"replicas": 0}}, "--no-job")
    killed, living = (cluster.run({"steps": [{"metrics": {"QPS": 1}, "for": "5m"}]}) for _ in range(2))
    for run in (killed, living):
        run.wait_for("load_judged")
    killed.process.kill()
    assert cluster.cli("cleanup", f"--kube-context={cluster.context}").returncode == 0
    assert [cluster.is_going(name) for name in (killed.namespace, living.namespace, brought)] == [True, False, False]
    living.process.send_signal(signal.SIGINT)
    living.finish(130)
    assert cluster.is_going(living.namespace)


@pytest.mark.alone
def test_a_run_outlives_a_restart_of_the_api_server(cluster):
    restart = bed_command("restart", "5")
    steps = [{"cpu": "50m", "expect": {"path": [1, 2], "within": "3m"}}]
    run = cluster.run({"period": "5s", "steps": steps})
    run.wait_for("tick_sent", lambda tick: tick.tick == 1)
    time.sleep(1.5)  # or a quick restart is over by the next tick, and no request meets it
    subprocess.run(restart, check=True)
    cluster.kubectl("scale", "deployment/consumer", "--replicas=2", "-n", run.namespace)
    run.finish(0)
    assert any(request.failure or request.t > request.sent + 1 for request in run.events("request_ended"))


def test_a_probe_that_fails_is_quoted_by_doctor_and_by_a_run(cluster):
    namespace = cluster.deploy({}, "--no-job", edit=lambda text: text.replace("path: /healthz", "path: /v1/nothing"))
    target = f"k8s://{namespace}/deploy/consumer"

    def quoted():
        done = cluster.cli("doctor", f"--target={target}", f"--kube-context={cluster.context}")
        assert done.returncode == 2, done.stdout
        return "0 of 1 pods are ready" in done.stderr and "statuscode: 404" in done.stderr

    eventually(quoted, "the probe's answer")
    run = cluster.run({"steps": HOLD}, target)
    run.wait_for("notice", lambda notice: "s now" in notice.message and "statuscode: 404" in notice.message)


def test_the_server_is_told_a_memory_limit_that_is_on_the_pod_alone(cluster):
    """On cgroup v1 it can see the whole limit by itself, but not what the sidecar needs of it."""
    workload = {"sidecar": {}, "pod": {"limits": {"memory": "128Mi"}}}
    steps = [
        {"container": "sidecar", "cpu": "5m", "for": "2s"},
        {"container": "consumer", "memory": "300Mi", "for": "8s", "allow": ["saturation"]},
    ]
    run = cluster.run({"workload": workload, "steps": steps}).finish(0)
    assert "its limit of 113Mi" in run.events("load_judged")[-1].detail
    assert "oom_killed" not in {event.change for event in run.events("replica_changed")}
