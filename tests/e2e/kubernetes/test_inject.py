"""`--inject`, into an application that knows nothing of us."""

import subprocess

import pytest

from resource_consumer._platforms.kubernetes.objects import make, restricted_pod

from .cluster import cpu_hpa, eventually

# It holds 100Mi and burns a little. Once it is sent a line, it takes 110Mi more.
APPLICATION = """
import socket, threading, time
held = [b"x" * 100 * 2**20]
def grow():
    socket.create_server(("", 3000)).accept()
    held.append(b"x" * 110 * 2**20)
threading.Thread(target=grow, daemon=True).start()
while True:
    until = time.process_time() + 0.002
    while time.process_time() < until: pass
    time.sleep(0.1)
"""


@pytest.fixture
def namespace(cluster):
    name = cluster.new_namespace()
    resources = {"requests": {"cpu": "100m"}, "limits": {"cpu": "300m", "memory": "300Mi"}}
    container = {
        "name": "web",
        "image": cluster.image,
        "command": ["python", "-c", APPLICATION],
        "resources": resources,
    }
    labels, metadata = {"app": "shop"}, {"name": "shop", "namespace": name}
    template = {"metadata": {"labels": labels}, "spec": restricted_pod([container], terminationGracePeriodSeconds=1)}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    cluster.apply(
        make("apps/v1", "Deployment", metadata, spec={"selector": {"matchLabels": labels}, "template": template})
    )
    cluster.kubectl("wait", "--for=condition=Available", "deployment/shop", "-n", name, "--timeout=200s")
    cluster.add_hpa = lambda: cluster.apply(
        make(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            metadata,
            spec={"scaleTargetRef": target, **cpu_hpa(2, 100, 300)},
        )
    )
    return name


def pods(cluster, namespace):
    return cluster.get("pods", "-n", namespace)["items"]


def burner_states(cluster, namespace):
    return [
        each["state"]
        for pod in pods(cluster, namespace)
        for each in pod["status"].get("ephemeralContainerStatuses", ())
    ]


def test_it_moves_the_hpa_follows_new_pods_and_ends_without_its_driver(cluster, namespace):
    cluster.add_hpa()
    cluster.become_editor(namespace)
    target = f"k8s://{namespace}/deploy/shop"
    steps = [{"cpu": "130m", "expect": {"replicas": 2, "within": "3m"}}, {"for": "10m"}]
    assert "add --inject" in cluster.run({"steps": steps}, target).finish(2).output
    refused = cluster.run({"steps": steps}, target, "--inject").finish(2)
    assert "patch pods/ephemeralcontainers" in refused.output
    cluster.kubectl("create", "role", "inject", "--verb=patch", "--resource=pods/ephemeralcontainers", "-n", namespace)
    cluster.kubectl(
        "create", "rolebinding", "inject", "--role=inject", f"--serviceaccount={namespace}:ci", "-n", namespace
    )
    assert "allow: [disruption]" in cluster.run({"steps": [{"kill": 1}]}, target, "--inject").finish(2).output
    assert not burner_states(cluster, namespace)

    run = cluster.run({"steps": steps}, target, "--inject")
    assert run.wait_for("step_ended").result == "passed", run.output
    run.wait_for("load_judged", lambda total: total.replicas == 2 and total.outcome == "delivered")
    assert "cannot be removed" in run.events("notice")[0].message
    assert "plus the application's cpu" in run.output
    assert 10 < run.events("application_read")[0].levels["cpu"] < 60

    pod = pods(cluster, namespace)[0]
    port = pod["spec"]["ephemeralContainers"][0]["args"][0].partition("=")[2]
    path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}:{port}/proxy/v1/status"
    with pytest.raises(AssertionError, match=r"Unauthorized|credentials"):
        cluster.kubectl("get", "--raw", path)
    run.process.kill()
    print(run.output)
    eventually(
        lambda: all("terminated" in state for state in burner_states(cluster, namespace)), "the burners exit", 90
    )
    assert [state["terminated"]["exitCode"] for state in burner_states(cluster, namespace)] == [0, 0]
    assert {pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods(cluster, namespace)} == {0}


def test_memory_stays_within_the_room_and_the_application_is_never_the_one_killed(cluster, namespace):
    target = f"k8s://{namespace}/deploy/shop"
    too_much = cluster.run({"steps": [{"memory": "250Mi", "for": "5s"}]}, target, "--inject").finish(2)
    assert "is all the room" in too_much.output
    assert not burner_states(cluster, namespace)

    steps = [{"memory": "250Mi", "allow": ["saturation"], "for": "12s"}, {"allow": ["saturation"], "for": "16s"}]
    run = cluster.run({"steps": steps}, target, "--inject")
    assert run.wait_for("step_ended").result == "passed", run.output
    assert 140 < max(total.measured or 0 for total in run.events("load_judged")) / 2**20 < 180
    assert [*burner_states(cluster, namespace)[0]] == ["running"]

    # Faster than any sample can tell.
    (pod,) = pods(cluster, namespace)
    path = f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}:3000/proxy/"
    subprocess.run(["kubectl", f"--context={cluster.context}", "get", "--raw", path], capture_output=True, timeout=60)
    run.finish(3)
    assert pods(cluster, namespace)[0]["status"]["containerStatuses"][0]["restartCount"] == 0
