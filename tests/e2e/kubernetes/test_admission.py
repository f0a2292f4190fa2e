"""The check of manifests, and the pod that it expects, against a real API server's dry run."""

import json
import subprocess

from resource_consumer._core.units import parse_version
from resource_consumer._manifests.workload_schema import PodSpec
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.manifests.charts import STEPS, hpa, write
from tests.consumer.manifests.refusal_cases import CASES, VPA_CASES, random_namespace, random_workload

from .cluster import eventually

_OF_THE_NAMESPACE = ("LimitRange", "ResourceQuota")


def namespace_with(cluster, objects):
    name = cluster.new_namespace()
    cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce-")
    for each in objects:
        cluster.apply(each | {"metadata": each["metadata"] | {"namespace": name}})
        if each["kind"] == "ResourceQuota":
            eventually(lambda: cluster.get("resourcequota", "team", "-n", name)["status"].get("used"), "its status")
    return name


def dry_run(cluster, namespace, *objects):
    """Give the objects that would be admitted, by kind and name, and the refusals."""
    command = ["kubectl", f"--context={cluster.context}", "create", "-n", namespace, "--dry-run=server", "-f", "-"]
    given = "\n".join(map(json.dumps, objects))
    done = subprocess.run(
        [*command, "-o", "jsonpath={@}{'\\n'}"], input=given, capture_output=True, text=True, timeout=200
    )
    made = map(json.loads, done.stdout.splitlines())
    return {(each["kind"], each["metadata"]["name"]): each for each in made}, done.stderr if done.returncode else ""


def pod_of(workload, name="pod"):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": workload["spec"]["template"]["spec"]}


def model_of(cluster):
    version = parse_version(json.loads(cluster.kubectl("version", "-o", "json"))["serverVersion"]["gitVersion"])
    return {"model": {"kubernetes": "{}.{}".format(*version)}, **STEPS}


def refusals(scenario):
    return [each.message for each in scenario.findings if each.code == "refused"]


def assert_refused_alike(cluster, cases):
    model, plain = model_of(cluster), namespace_with(cluster, [])
    for name, (objects, _) in cases.items():
        around = [each for each in objects if each["kind"] in _OF_THE_NAMESPACE]
        namespace = namespace_with(cluster, around) if around else plain
        _, real = dry_run(cluster, namespace, *objects[:2], pod_of(objects[0]))
        ours = refusals(read_scenario(model, write(cluster.folder / "m.yaml", *objects)))
        assert bool(ours) == bool(real), (name, ours, real)


def test_what_the_check_refuses_is_what_the_api_server_refuses(cluster):
    assert_refused_alike(cluster, CASES)


def test_vpas_are_refused_as_by_their_webhook(cluster, with_vpa):
    assert_refused_alike(cluster, VPA_CASES)


def test_the_expected_pod_is_the_admitted_one(cluster):
    def resources(pod):
        return {each.name: each.resources for each in (*pod.containers, *pod.init_containers)}, pod.resources

    model, outcomes = model_of(cluster), []
    for seed in range(15):
        around, workloads = random_namespace(seed), [random_workload(100 * seed + n) for n in range(30)]
        pods = [pod_of(each, f"pod-{n}") for n, each in enumerate(workloads)]
        admitted, errors = dry_run(cluster, namespace_with(cluster, around), *pods)
        for n, workload in enumerate(workloads):
            scenario = read_scenario(model, write(cluster.folder / "m.yaml", workload, hpa(), *around))
            real = admitted.get(("Pod", f"pod-{n}"))
            why = [line for line in errors.splitlines() if f'"pod-{n}"' in line]
            assert bool(refusals(scenario)) == (not real), (around, workload, refusals(scenario), why)
            if real:
                ours, theirs = scenario.workload.spec.template.spec, PodSpec.model_validate(real["spec"])
                assert resources(ours) == resources(theirs), (around, workload)
            outcomes.append(bool(real))
    print(f"{sum(outcomes)} of {len(outcomes)} pods were admitted")
    assert 100 < sum(outcomes) < len(outcomes) - 100
