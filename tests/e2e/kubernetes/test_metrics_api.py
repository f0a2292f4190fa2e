"""Our metrics API under the real aggregation layer and HPA controller."""

import json
import os
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest

from resource_consumer import ResourceConsumer

from .cluster import eventually

pytestmark = [pytest.mark.alone, pytest.mark.usefixtures("without_keda")]

ROOT = Path(__file__).parents[3]
INSTALL = "--install-metrics-api"
OURS = "resource-consumer-metrics"
EXTERNAL = "v1beta1.external.metrics.k8s.io"


def queue(kind, value, name="queue"):
    target = {"type": kind, kind[0].lower() + kind[1:]: value}
    return {"type": "External", "external": {"metric": {"name": name}, "target": target}}


def hpa(*metrics, least=1):
    behavior = {"scaleDown": {"stabilizationWindowSeconds": 0}}
    return {"minReplicas": least, "maxReplicas": 3, "metrics": metrics, "behavior": behavior}


def is_installed(cluster):
    return bool(cluster.get("apiservice", EXTERNAL) or cluster.get("clusterrole", OURS) or not cluster.is_going(OURS))


def test_concurrent_runs_share_the_api_and_the_last_one_out_removes_it(cluster):
    def run(spec, *steps):
        return cluster.run({"hpa": spec, "steps": steps}, "k8s", INSTALL, f"--report={cluster.folder / 'report.html'}")

    name = "s0-broker.example|Orders"  # as KEDA's and cloud adapters' names go

    def step(value, **expect):
        return {"external": {name: value}, "expect": {"within": "3m", **expect}}

    per_pod = cluster.run(ROOT / "examples/hpa-metrics.yaml", "k8s", INSTALL)
    per_pod.wait_for("tick_sent")
    # The same metric name in two namespaces, with values that would spoil each other.
    by_value = run(hpa(queue("Value", 50, name)), step(100, replicas=3), step(0, replicas=1))
    by_average = run(
        hpa(queue("AverageValue", 1000, name)), step({"replicas": 2}, path=[1, 2], hold="8s"), step(400, path=[2, 1])
    )
    for finished in (per_pod, by_value, by_average):
        finished.finish(0)
    assert (per_pod.counts[:2], per_pod.counts[-1]) == ([1, 3], 1)
    assert not is_installed(cluster)


def test_zero_absent_and_failing_are_three_things(cluster):
    idle = queue("AverageValue", 10, "idle")
    report = cluster.folder / "report.html"
    blocked = cluster.run(
        {
            "hpa": hpa(queue("AverageValue", 10), idle),
            "steps": [
                {"external": {"queue": 15, "idle": 0}, "expect": {"replicas": 2, "within": "3m"}},
                {"external": {"idle": "absent"}, "for": "4s"},
                {"external": {"queue": 0}, "expect": {"replicas": 2, "hold": "8s"}},
                {"external": {"idle": "failing"}, "expect": {"replicas": 1, "within": "20s"}},
            ],
        },
        "k8s",
        INSTALL,
        f"--report={report}",
    )
    if os.environ.get("E2E_KUBERNETES_BED"):  # HPAScaleToZero is off in most clusters
        blocked.wait_for("tick_sent")
        steps = [
            {"external": {"queue": 0}, "expect": {"replicas": 0, "within": "3m", "hold": "4s"}},
            {"external": {"queue": 15}, "expect": {"path": [0, 2], "within": "3m"}},
        ]
        to_zero = cluster.run({"hpa": hpa(queue("AverageValue", 10), least=0), "steps": steps}, "k8s", INSTALL)
        assert to_zero.finish(0).counts == [1, 0, 2]
    blocked.finish(1)
    assert [step.result for step in blocked.events("step_ended")] == ["passed", "passed", "passed", "failed"]
    held = blocked.events("step_ended")[2]
    noted = [each.message for each in blocked.events("platform_noted") if held.start <= each.t <= held.end]
    assert any("no metrics returned" in message for message in noted)
    assert "FailedGetExternalMetric" in report.read_text()
    assert "idle is failing because" in report.read_text()


def test_a_foreign_api_service_is_left_alone_and_doctor_sees_that_it_is_dead(cluster):
    spec = {
        "group": "external.metrics.k8s.io",
        "version": "v1beta1",
        "service": {"name": "adapter", "namespace": "default"},
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    if cluster.get("apiservice", EXTERNAL):
        pytest.skip("the cluster has an adapter of its own")
    cluster.callback(cluster.kubectl, "delete", "apiservice", EXTERNAL)
    cluster.apply(
        {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": EXTERNAL}, "spec": spec}
    )
    run = cluster.run({"steps": [{"external": {"queue": 1}, "for": "2s"}]}, "k8s", INSTALL).finish(2)
    assert f"APIService {EXTERNAL} is someone else's" in run.output
    context = f"--kube-context={cluster.context}"
    assert f"APIService {EXTERNAL} is dead" in cluster.cli("doctor", context).stdout
    assert cluster.cli("cleanup", context).returncode == 0
    assert cluster.get("apiservice", EXTERNAL)["spec"]["service"]["name"] == "adapter"


def test_cleanup_removes_the_api_of_a_killed_run(cluster):
    run = cluster.run({"steps": [{"external": {"queue": 1}, "for": "5m"}]}, "k8s", INSTALL)
    run.wait_for("load_judged")
    run.process.kill()
    assert is_installed(cluster)
    assert "removed the metrics API" in cluster.cli("cleanup", f"--kube-context={cluster.context}").stdout
    assert not is_installed(cluster)


async def test_an_api_from_manifests_serves_what_it_scrapes_to_the_api_server_alone(cluster):
    eventually(lambda: not cluster.get("namespace", OURS), "the last installation is gone")
    printed = []
    namespace = cluster.deploy(
        {"workload": {"replicas": 2}}, INSTALL, "--no-job", edit=lambda text: printed.append(text) or text
    )
    cluster.callback(cluster.kubectl, "delete", "-f", "-", "--wait=false", given=printed[0])
    cluster.kubectl("expose", "deployment", "consumer", "-n", namespace, "--port=80")
    for name in (EXTERNAL, "v1beta2.custom.metrics.k8s.io"):
        cluster.kubectl("wait", "--for=condition=Available", f"apiservice/{name}", "--timeout=120s")
        assert cluster.get("apiservice", name)["spec"].keys() & {"caBundle", "insecureSkipTLSVerify"} == {"caBundle"}

    def values(path, group="custom.metrics.k8s.io/v1beta2", space=namespace):
        listing = json.loads(cluster.kubectl("get", "--raw", f"/apis/{group}/namespaces/{space}/{path}"))
        return [item["value"] for item in listing["items"]]

    external = "external.metrics.k8s.io/v1beta1"
    target = f"k8s://{namespace}/deploy/consumer"
    async with ResourceConsumer(target, kube_context=cluster.context, period="5s", metrics={"QPS": 21}) as rc:
        rc.set_external_metric("queue", 7, now=True)
        await rc.wait_for_delivery()
        assert values("pods/*/QPS?labelSelector=app.kubernetes.io/component%3Dconsumer") == ["10500m"] * 2
        assert values(f"pods/{cluster.pods(namespace)[0]}/QPS") == ["10500m"]
        assert values("services/consumer/QPS") == values("deployments.apps/consumer/QPS") == ["21000m"]
        assert values("metrics/QPS") == ["21000m"]
        with pytest.raises(AssertionError, match="NotFound"):
            values("pods/*/QPS?labelSelector=app%3Dother")
        assert (values("queue", external), values("queue", external, "default")) == (["7000m"], [])
    assert values("queue", external) == []
    assert "pods/QPS" in cluster.kubectl("get", "--raw", "/apis/custom.metrics.k8s.io/v1beta2")
    assert is_installed(cluster), "a run does not remove what the user installed"

    lease = f"/apis/{external}/namespaces/{namespace}/drivers/v1/leases/x"
    stranger = ["kubectl", f"--context={cluster.context}", f"--as=system:serviceaccount:{namespace}:default"]
    refused = subprocess.run(
        [*stranger, "replace", "--raw", lease, "-f", "-"], input="{}", capture_output=True, text=True
    )
    assert "Forbidden" in refused.stderr

    if os.environ.get("E2E_KUBERNETES_BED"):  # only there are pods' addresses reachable, and ours to call
        (pod,) = cluster.get("pods", "-n", OURS)["items"]
        unverified = ssl.create_default_context()
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        with httpx.Client(
            base_url=f"https://{pod['status']['podIP']}:8443", verify=unverified, trust_env=False
        ) as direct:
            admin = {"X-Remote-User": "admin", "X-Remote-Group": "system:masters"}
            assert direct.get(f"/apis/{external}/namespaces/{namespace}/queue", headers=admin).status_code == 401
            assert direct.put(lease, headers=admin, json={}).status_code == 401


def test_metrics_that_differ_only_by_selector_are_served_apart(cluster):
    def lag(kind, target, **selector):
        source = queue("AverageValue", target)["external"] | {"metric": {"name": "lag", "selector": selector}}
        return {"type": kind, kind.lower(): source}

    others = [{"key": "topic", "operator": "NotIn", "values": ["orders", "mail"]}]
    values = {"lag:app_shop_topic_orders": 150, "lag:topic_notin_mail_orders": 5}
    runs = []
    for kind, section in (("External", "external"), ("Pods", "metrics")):
        spec = hpa(
            lag(kind, 100, matchLabels={"topic": "orders", "app": "shop"}), lag(kind, 10, matchExpressions=others)
        )
        steps = [{section: values, "expect": {"replicas": 2, "within": "2m"}}]
        runs.append(cluster.run({"hpa": spec, "steps": steps}, "k8s", INSTALL))
    assert [run.finish(0).counts for run in runs] == [[1, 2], [1, 2]]
