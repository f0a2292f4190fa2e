"""Logic of the Kubernetes platform that a real cluster will not show on demand. The rest is in tests/e2e."""

import json

import anyio
import pytest
from ruamel.yaml import YAML

from resource_consumer._autoscaling.hpa.arithmetic import Hpa
from resource_consumer._autoscaling.hpa.spec import HpaSpec
from resource_consumer._kube.api import Api, ApiError
from resource_consumer._kube.reference import Kind
from resource_consumer._platforms.kubernetes import doctor
from resource_consumer._platforms.kubernetes.authorship import CountReader, autoscalers_names, other_writer
from resource_consumer._platforms.kubernetes.autoscalers import VpaReader
from resource_consumer._platforms.kubernetes.manifests import manifests, to_yaml
from resource_consumer._platforms.kubernetes.pods import Pods
from resource_consumer._platforms.options import TargetOptions
from resource_consumer._runtime.stream import Stream
from resource_consumer._scenario.reader import read_scenario


@pytest.mark.parametrize(
    ("status", "message"), [(404, "does not serve: install metrics-server"), (503, "does not answer")]
)
async def test_doctor_finds_a_missing_metrics_api(status, message):
    class Refusing:
        find = Api.find

        async def get(self, path):
            raise ApiError("no", status)

    (problem,) = await doctor.check_metrics_apis(Refusing(), Hpa(HpaSpec(maxReplicas=2)))
    assert message in str(problem)


def pod(uid="1", ready=True, deleted=False, **status):
    return {
        "metadata": {"uid": uid, **({"deletionTimestamp": "now"} if deleted else {})},
        "spec": {"containers": [{"name": "app"}]},
        "status": {"podIP": "127.0.0.1", "conditions": [{"type": "Ready", "status": str(ready)}], **status},
    }


def test_only_ready_pods_that_are_not_terminating_count_and_scaling_is_no_replacement():
    seen = []
    pods = Pods(Stream(seen.append))
    pods.set_desired(2)
    pods.update("a", pod())
    pods.update("b", pod())
    pods.follow()
    pods.update("a", pod(ready=False))
    pods.set_desired(1)
    pods.update("b", pod(deleted=True))
    pods.update("b", None)
    pods.set_desired(2)
    pods.update("c", pod())
    counts = [(event.desired, event.ready) for event in seen if event.kind == "scale_changed"]
    assert counts == [(2, 2), (2, 1), (1, 1), (1, 0), (2, 0), (2, 1)]
    changes = [event.change for event in seen if event.kind == "replica_changed" and event.replica == "b"]
    assert changes == ["added", "ready", "terminating", "removed"]


def test_a_pending_pod_says_why():
    seen = []
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"}
    Pods(Stream(seen.append)).update("a", pod(conditions=[unscheduled]))
    assert (seen[-1].reason, seen[-1].message, seen[-1].warning) == ("Unschedulable", "Pending: Insufficient cpu", True)


def test_manifests_are_labelled_and_the_jobs_role_only_reads():
    scenario = {"hpa": {"maxReplicas": 2}, "steps": [{"name": "on", "for": "1s"}]}
    printed = list(
        YAML(typ="safe").load_all(
            to_yaml(manifests(read_scenario(scenario), TargetOptions(image="i"), "resource-consumer", job=True))
        )
    )
    by_kind = {each["kind"]: each for each in printed}
    assert len(by_kind) == 8
    assert all(each["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "resource-consumer" for each in printed)
    assert {verb for rule in by_kind["Role"]["rules"] for verb in rule["verbs"]} == {"get", "list", "watch"}
    assert read_scenario(json.loads(by_kind["ConfigMap"]["data"]["scenario.json"])).steps[0].name == "on"


def test_the_jobs_scenario_asks_for_the_same_load_as_the_one_it_came_from():
    workload = {"replicas": 10, "requests": {"cpu": "100m"}}
    scenario = read_scenario(
        {"workload": workload, "hpa": {"maxReplicas": 20}, "steps": [{"cpu": {"replicas": 10}, "for": 3}]}
    )
    (made,) = (each for each in manifests(scenario, TargetOptions(image="i"), "a", job=True) if "data" in each)
    copy = read_scenario(json.loads(made["data"]["scenario.json"]))
    assert copy.resolve(scenario.autoscaler) == scenario.resolve(scenario.autoscaler)


def written_by(*entries):
    fields = {"f:spec": {"f:replicas": {}}}
    listed = [
        {"manager": name, "subresource": part, "fieldsV1": fields if part != "status" else {}} for name, part in entries
    ]
    return {"metadata": {"managedFields": listed}}


@pytest.mark.parametrize(
    ("writer", "controller", "other"),
    [
        ("kube-controller-manager", "kube-controller-manager", ""),
        ("k3s", "k3s", ""),
        ("kubectl", "kube-controller-manager", "kubectl"),
        ("keda", "kube-controller-manager", "keda"),
    ],
)
def test_the_writer_of_the_count_is_the_hpa_if_it_also_writes_the_hpas_status(writer, controller, other):
    kind, workload, hpa = (
        Kind("apps/v1", "Deployment", "deployments"),
        written_by((writer, "scale")),
        written_by((controller, "status")),
    )
    assert other_writer(workload, kind, autoscalers_names(hpa, workload, kind)) == other
    hpa["metadata"]["ownerReferences"] = [{"kind": "ScaledObject"}]
    assert other_writer(workload, kind, autoscalers_names(hpa, workload, kind)) == other.replace("keda", "")


SCALED = {"lastScaleTime": "2026-01-01T00:00:00Z", "currentReplicas": 2, "desiredReplicas": 0}


@pytest.mark.parametrize(
    ("status", "after", "by"),
    [
        (SCALED, -1, ""),
        (SCALED, 0.1, ""),
        (SCALED, 10, "someone"),
        ({**SCALED, "currentReplicas": 0}, 0.1, "someone"),  # it found the count at zero
        ({**SCALED, "desiredReplicas": 1}, 0.1, "someone"),
        ({**SCALED, "lastScaleTime": None}, -1, "someone"),  # it has never had a reading
    ],
)
async def test_a_count_with_no_writer_is_the_hpas_only_if_its_status_says_so(status, after, by):
    told, kind, hpa = [], Kind("apps/v1", "Deployment", "deployments"), written_by(("k3s", "status"))
    async with anyio.create_task_group() as tasks:
        reader = CountReader(kind, tasks, lambda *change: told.append(change))
        reader.on_workload({**written_by(("k3s", "scale")), "spec": {"replicas": 2}})
        reader.on_hpa({**hpa, "status": status if after < 0 else {}})
        for _ in range(2):
            reader.on_workload({**written_by(("k3s", "status")), "spec": {"replicas": 0}})
        assert reader.is_current == (len(told) > 1)
        await anyio.sleep(max(after, 0))
        reader.on_hpa({**hpa, "status": status})
    assert told[:2] == [(2, ""), (0, by)]


def test_a_vpas_first_upper_bound_is_readable():
    seen, bounds = [], {"target": {"cpu": "25m"}, "upperBound": {"cpu": "100G", "memory": "100T"}}
    status = {"recommendation": {"containerRecommendations": [{"containerName": "a", **bounds}]}}
    VpaReader(Stream(seen.append), "a").update(status)
    assert seen[0].message == "a: cpu 25m (lower bound cpu 0m; upper bound far above)"
