"""A VPA, and a workload that is a custom resource.

This VPA test needs none of its controllers. Its resource is defined minimally and the test plays their part: it writes
the status, resizes and evicts. The API server, the kubelet's resize and the OOM kill are real.
"""

import json
import secrets

import pytest

OPEN_SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


def define(cluster, group, kind, **version):
    plural = f"{kind.lower()}s"
    name = f"{plural}.{group}"
    if cluster.get("crd", name):
        pytest.skip(f"the cluster has its own {name}")
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": OPEN_SCHEMA, **version}],
    }
    metadata = {"name": name, "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}}
    cluster.callback(cluster.kubectl, "delete", "crd", name)
    cluster.apply(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": metadata,
            "spec": spec,
        }
    )
    cluster.kubectl("wait", "--for=condition=Established", f"crd/{name}")


@pytest.mark.alone
def test_doctor_names_each_missing_part_of_the_vpa(cluster):
    scenario = cluster.write({"workload": {"replicas": 2}, "vpa": {}, "steps": [{"cpu": "50m", "for": "1s"}]})
    define(cluster, "autoscaling.k8s.io", "VerticalPodAutoscaler")
    done = cluster.cli("doctor", scenario, f"--kube-context={cluster.context}", f"--image={cluster.image}")
    assert done.returncode == 2
    for part in ("recommender", "updater", "admission controller"):
        assert f"the VPA's {part} is not running" in done.stdout + done.stderr


@pytest.mark.alone  # any run beside it would lose its watch on VPAs when the definition goes
def test_recommendation_resize_replacement_and_oom_kill_are_told_apart(cluster):
    define(cluster, "autoscaling.k8s.io", "VerticalPodAutoscaler")
    workload = {"replicas": 2, "requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}}
    namespace = cluster.deploy({"workload": workload}, "--no-job")
    vpa = {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "consumer", "namespace": namespace},
        "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "consumer"}},
    }
    cluster.apply(vpa)
    steps = [
        {"cpu": "100m", "expect": {"recommendation": {"cpu": ["300m", "400m"], "memory": ["200Mi", "300Mi"]}}},
        {"expect": {"requests": {"cpu": ["40m", "60m"]}}},
        {"expect": {"requests": {"cpu": "10m"}, "replicas": 2}},
        {"memory": "400Mi", "allow": ["oom"], "for": "8s"},
    ]
    run = cluster.run({"steps": steps}, f"k8s://{namespace}/Deployment/consumer")

    def resize(pod, cpu):
        patch = {"spec": {"containers": [{"name": "consumer", "resources": {"requests": {"cpu": cpu}}}]}}
        cluster.kubectl("patch", "pod", pod, "-n", namespace, "--subresource=resize", "-p", json.dumps(patch))

    run.wait_for("load_judged")
    recommendation = {
        "containerName": "consumer",
        "target": {"cpu": "350m", "memory": "262144k"},
        "upperBound": {"cpu": "1008350m", "memory": "33131500k"},
    }
    cluster.apply({**vpa, "status": {"recommendation": {"containerRecommendations": [recommendation]}}})
    run.wait_for_step(1)
    first, second = cluster.pods(namespace)
    resize(first, "50m")
    resized = run.wait_for("replica_changed", lambda event: event.change == "resized")
    run.wait_for("tick_sent", lambda tick: tick.t > resized.t + 2)
    assert len(run.events("step_started")) == 2, "one pod of two is not every pod"
    resize(second, "50m")
    run.wait_for_step(2)
    resize(first, "10m")
    cluster.kubectl("delete", "pod", second, "-n", namespace, "--wait=false")
    run.finish(0)

    changes = {(event.replica, event.change) for event in run.events("replica_changed")}
    assert {(first, "resized"), (second, "resized"), (second, "replaced"), (first, "oom_killed")} <= changes
    assert (first, "replaced") not in changes
    assert run.events("recommendation_changed")[0].target == {"cpu": 350, "memory": 262_144_000}
    assert run.events("step_ended")[-1].cause == "oom_killed"


def define_herd(cluster):
    """A scalable kind whose count is not at the usual place, in a group of its own. Returns its apiVersion."""
    group = f"e2e-{secrets.token_hex(4)}.example.com"
    scale = {
        "specReplicasPath": ".spec.size",
        "statusReplicasPath": ".status.size",
        "labelSelectorPath": ".status.pods",
    }
    define(cluster, group, "Herd", subresources={"scale": scale})
    return f"{group}/v1"


def deploy_herd(cluster, workload, hpa):
    """A custom resource with an HPA, over one pod that nothing ever adds to. Returns it as a target."""
    herd = {"apiVersion": define_herd(cluster), "kind": "Herd"}
    namespace = cluster.deploy({"workload": workload}, "--no-job")
    metadata = {"name": "herd", "namespace": namespace}
    status = {"size": 1, "pods": "app.kubernetes.io/component=consumer"}
    spec = {"scaleTargetRef": {**herd, "name": "herd"}, **hpa}
    cluster.apply(
        {**herd, "metadata": metadata, "spec": {"size": 1}, "status": status},
        {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec},
    )
    return f"k8s://{namespace}/herds.{herd['apiVersion'].removesuffix('/v1')}/herd"


def test_any_kind_with_a_scale_subresource_can_be_the_target(cluster):
    target = deploy_herd(cluster, {"requests": {"cpu": "100m"}}, {"maxReplicas": 2})
    steps = [{"cpu": "150m", "expect": {"path": [1, 2], "ready": False, "within": "3m"}}]
    assert cluster.run({"steps": steps}, target).finish(0).counts == [1, 2]
