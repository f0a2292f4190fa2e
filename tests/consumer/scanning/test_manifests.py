"""`scan -f`, with no history."""

import json

import pytest

from resource_consumer import ConfigError
from resource_consumer._cli.scan import Scanning
from tests.consumer.autoscaling.test_hpa_controller import named, resource
from tests.consumer.manifests.charts import hpa, scaled_object, sized, vpa, workload, write
from tests.consumer.processes import cli


def scan(folder, *objects):
    result = Scanning(manifests=[str(write(folder / "m.yaml", *objects))]).run()
    return result["exit_status"], {each["name"]: each for each in result["workloads"]}


def test_each_autoscaler_is_checked_by_itself(tmp_path):
    limited = {"containers": [sized("web", {"cpu": "100m"}, {"cpu": "100m"})]}
    full = {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 95}},
    }
    status, found = scan(
        tmp_path,
        *(workload("good"), hpa("good")),
        *(workload("bare", pod={"containers": [sized()]}), hpa("bare")),
        hpa("typo"),
        *(workload("upside-down"), hpa("upside-down", minReplicas=9)),
        *(workload("counted", replicas=3), hpa("counted")),
        *(workload("limited", pod=limited), hpa("limited", metrics=[full])),
        *(workload(), hpa(), vpa()),
        *(workload("twice"), hpa("twice"), hpa("twice") | {"metadata": {"name": "other"}}),
    )
    assert {
        name: [each["code"] for each in one["findings"] if each["code"] != "vpa_idle"] for name, one in found.items()
    } == {
        "good": [],
        "bare": ["no_requests"],
        "typo": ["no_target"],
        "upside-down": ["refused"],
        "counted": ["replicas_set"],
        "limited": ["out_of_reach"],
        "shop": ["hpa_and_vpa"],
        "twice": ["shared_selector"],
    }
    assert (status, [*found][-1], found["good"]["fit"], found["good"]["proposal"]) == (1, "good", None, None)


def test_it_says_at_what_load_it_scales_and_how_fast(tmp_path):
    slow = {
        "scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 120}]},
        "scaleDown": {"stabilizationWindowSeconds": 1800},
    }
    both = [
        hpa(name, maxReplicas=20, metrics=[resource()], **more) for name, more in (("a", {}), ("b", {"behavior": slow}))
    ]
    status, found = scan(tmp_path, workload("a"), workload("b"), *both)
    threshold, up, down = found["a"]["behavior"]
    assert (status, threshold) == (
        0,
        "it scales up above cpu 55m a pod, which is 55m on 1. Its 20 pods are on target at 1000m",
    )
    assert ("on 4 pods takes about 45s" in up, "about 5m" in down) == (True, True), (up, down)
    _, up, down = found["b"]["behavior"]
    assert ("about 6m" in up, "about 30m" in down) == (True, True), (up, down)


def test_keda_and_metrics_that_are_not_cpu(tmp_path):
    queue = scaled_object(minReplicaCount=0, triggers=[{"type": "aws-sqs-queue", "metadata": {"queueLength": "5"}}])
    _, found = scan(tmp_path, workload(), queue, workload("api"), hpa("api", metrics=[named("External", "Value", 10)]))
    assert [
        "5.5 a pod" in found["shop"]["behavior"][0],
        *("to 0" in each for each in found["shop"]["behavior"][1:2]),
    ] == [True, True]
    assert len(found["shop"]["behavior"]) == 4
    assert found["api"]["behavior"] == ["it grows while q is above 11, up to 5 pods"]


def test_an_hpa_whose_pods_are_kept_elsewhere_is_not_called_broken(tmp_path):
    status, found = scan(tmp_path, hpa())
    assert (status, [each["code"] for each in found["shop"]["findings"]]) == (0, ["missing"])


def test_manifests_with_no_autoscaler_are_no_pass(tmp_path):
    with pytest.raises(ConfigError, match="has no autoscaler"):
        scan(tmp_path, workload())


def test_the_command_reads_standard_input():
    done = cli("scan", "-f", "-", "--json", input="\n---\n".join(map(json.dumps, (workload(), hpa(), hpa("typo")))))
    assert (done.returncode, [each["name"] for each in json.loads(done.stdout)["workloads"]]) == (1, ["typo", "shop"])
