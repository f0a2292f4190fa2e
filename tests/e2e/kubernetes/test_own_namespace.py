"""A user's chart, in their namespace: with only `edit`, under restricted Pod Security, a quota and a LimitRange."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from .cluster import cpu_hpa, eventually

ROOT = Path(__file__).parents[3]
SMALL = {"requests": {"cpu": "100m"}}


@pytest.fixture
def namespace(cluster):
    name = cluster.new_namespace()
    hard = {"pods": 6, "requests.cpu": "1", "limits.cpu": "4", "limits.memory": "2Gi"}
    defaults = {"default": {"cpu": "500m", "memory": "256Mi"}, "defaultRequest": {"cpu": "50m", "memory": "64Mi"}}
    metadata = {"name": "team", "namespace": name}
    cluster.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}},
        {
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": metadata,
            "spec": {"limits": [{"type": "Container", **defaults, "max": {"cpu": "1"}}]},
        },
    )
    eventually(lambda: cluster.get("resourcequota", "team", "-n", name)["status"].get("used"), "the quota's status")
    cluster.become_editor(name)
    return name


def rendered(*values):
    if not shutil.which("helm"):
        pytest.skip("needs helm")
    return subprocess.run(
        ["helm", "template", ROOT / "examples/chart", *values], capture_output=True, text=True, check=True
    ).stdout


def contents(cluster, namespace):
    kinds = "deployments,replicasets,statefulsets,pods,hpa,configmaps,services,pdb"
    items = cluster.get(kinds, "-n", namespace)["items"]
    return {(each["kind"], each["metadata"]["name"]): each.get("spec") for each in items}


@pytest.mark.slow
def test_a_green_and_a_red_gate_share_the_namespace_with_the_release(cluster, namespace):
    cluster.kubectl("apply", "-n", namespace, "-f", "-", given=rendered())  # its pods lack their account and image
    cluster.kubectl("create", "pdb", "shop", "--selector=app=shop", "--min-available=1", "-n", namespace)
    before = eventually(lambda: len(found := contents(cluster, namespace)) == 6 and found, "the release's objects")
    gate, flags = ROOT / "examples/gate.yaml", ["-f", "-", "-n", namespace]
    green = cluster.run(gate, "k8s", *flags, given=rendered())
    red = cluster.run(gate, "k8s", *flags, given=rendered("--set=cpuRequest=175m"))
    green.wait_for("tick_sent")
    red.wait_for("tick_sent")
    pods = cluster.get("pods", "-n", namespace)["items"]
    assert len(pods) == 2
    for pod in pods:
        (web,), (logs,) = pod["spec"]["containers"], pod["spec"]["initContainers"]
        assert (web["name"], web["readinessProbe"]["initialDelaySeconds"], logs["name"]) == ("web", 5, "logs")
        assert (
            pod["spec"]["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"].items()
            < pod["metadata"]["labels"].items()
        )
    assert not any(each["endpoints"] for each in cluster.get("endpointslices", "-n", namespace)["items"])
    assert cluster.get("pdb", "shop", "-n", namespace)["status"]["expectedPods"] == 0

    assert green.finish(0).counts[-1] == 3
    assert "kept: web requests cpu 75m, memory 64Mi; logs requests cpu 25m" in green.output
    assert "dropped: images" in green.output
    assert "it stays at 2" in red.finish(1).output
    assert contents(cluster, namespace) == before


def test_doctor_knows_the_namespace_and_cleanup_follows_a_kill(cluster, namespace):
    def doctor(scenario, *flags):
        done = cluster.cli("doctor", cluster.write(scenario), f"--kube-context={cluster.context}", *flags)
        return done.returncode, done.stdout + done.stderr

    def expecting(count, workload=SMALL, cpu="300m"):
        return {"workload": workload, "hpa": cpu_hpa(most=9), "steps": [{"cpu": cpu, "expect": {"replicas": count}}]}

    before = contents(cluster, namespace)
    for scenario, flags, status, words in (
        (expecting(6), ["-n", namespace], 0, "gives container consumer requests of memory 64Mi"),
        (expecting(6), [], 2, "name a namespace that you may edit with -n"),
        (
            expecting(7),
            ["-n", namespace],
            2,
            "quota team has room for 6 of these pods (pods), and the scenario needs 7",
        ),
        (expecting(2, {"limits": {"cpu": "2"}}), ["-n", namespace], 2, "maximum cpu usage per Container is 1"),
    ):
        got, output = doctor(scenario, *flags)
        assert (got, words in output) == (status, True), output
    assert contents(cluster, namespace) == before

    hold = {"workload": SMALL, "hpa": cpu_hpa(), "steps": [{"cpu": "10m", "for": "5m"}]}
    killed, living = (cluster.run(hold, "k8s", "-n", namespace) for _ in range(2))
    names = [
        run.wait_for("tick_sent") and run.wait_for("run_started").target.split("/")[-1] for run in (killed, living)
    ]
    killed.process.kill()
    cleaned = cluster.cli("cleanup", "-n", namespace, f"--kube-context={cluster.context}")
    assert cleaned.returncode == 0, cleaned.stderr
    left = json.dumps([*contents(cluster, namespace)])
    assert [name in left for name in names] == [False, True]
    living.process.terminate()
    living.finish(143)
    assert contents(cluster, namespace) == before


def test_an_editor_applies_the_job_with_an_account_that_exists(cluster, namespace):
    (chart := cluster.folder / "chart.yaml").write_text(rendered())
    scenario = cluster.write({"steps": [{"cpu": "80m", "expect": {"replicas": 2, "within": "3m", "ready": False}}]})
    printed = cluster.cli(
        "manifests", scenario, "-f", chart, "-n", namespace, f"--image={cluster.image}", "--service-account=ci"
    )
    cluster.kubectl("apply", f"--as=system:serviceaccount:{namespace}:ci", "-f", "-", given=printed.stdout)
    job = ["job/resource-consumer-driver", "-n", namespace]
    status = eventually(lambda: {"succeeded", "failed"} & cluster.get(*job)["status"].keys(), "the Job ends", 400)
    assert status == {"succeeded"}, cluster.kubectl("logs", *job)


def test_a_request_that_admission_raises_is_not_blamed_on_the_hpa(cluster, namespace):
    # The LimitRange gives the sidecar a request, which the pod's utilization is then a share of.
    hpa = cpu_hpa()
    scenario = {"workload": {**SMALL, "sidecar": {}}, "hpa": hpa, "steps": [{"cpu": {"replicas": 2}, "for": "4s"}]}
    run = cluster.run(scenario, "k8s", "-n", namespace).finish(0)
    assert "admission gives" in run.output
    assert 100 < run.events("tick_sent")[0].levels["cpu"] < 140, "2 pods of 150m at 50%, where 100m would take 78m"
