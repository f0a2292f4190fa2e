"""What a stand-in keeps of a workload, and what it must not."""

import json

import pytest

from resource_consumer import ConfigError
from resource_consumer._platforms.kubernetes.own_workload import OwnWorkload
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._workload.replacement import Strategy

from .charts import STEPS, checked, container, hpa, workload


def read(*objects, **scenario):
    return read_scenario({"manifests": list(objects), **STEPS, **scenario})


def deployed(*objects, **scenario):
    return OwnWorkload(read(*objects, **scenario), "ours", "team").manifest


def term(app):
    return {
        "topologyKey": "zone",
        "labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": [app]}]},
    }


PROBE = {"exec": {"command": ["their-check"]}, "initialDelaySeconds": "15", "periodSeconds": "10"}
FULL = workload(
    pod={
        "containers": [
            container("proxy", "20m", readinessProbe=PROBE),
            container(env=[{"name": "PASSWORD", "value": "their-secret"}], readinessProbe=PROBE, livenessProbe=PROBE),
        ],
        "initContainers": [container("migrate"), container("logs", "5m", restartPolicy="Always", startupProbe=PROBE)],
        "volumes": [{"name": "their-volume"}],
        "serviceAccountName": "their-account",
        "priorityClassName": "their-priority",
        "nodeSelector": {"spot": "true"},
        "tolerations": [{"key": "spot", "operator": "Exists", "tolerationSeconds": "30"}],
        "affinity": {
            "podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term("their-cache")]},
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": "9", "podAffinityTerm": term("shop")}]
            },
        },
    },
    strategy={"rollingUpdate": {"maxSurge": "50%", "maxUnavailable": "0"}},
    minReadySeconds="7",
)
FULL["spec"]["template"]["metadata"]["annotations"] = {"kubectl.kubernetes.io/default-container": "web"}


def test_it_keeps_what_matters_to_autoscaling_with_kubernetes_types():
    spec = deployed(FULL, hpa(minReplicas=2))["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], spec["minReadySeconds"]) == (2, 7)
    assert spec["strategy"]["rollingUpdate"] == {"maxSurge": "50%", "maxUnavailable": 0}
    containers = [
        (each["name"], each["resources"]["requests"]["cpu"]) for each in (*pod["containers"], *pod["initContainers"])
    ]
    assert containers == [("web", "100m"), ("proxy", "20m"), ("logs", "5m")]
    assert pod["containers"][0]["readinessProbe"]["initialDelaySeconds"] == 15
    assert (pod["nodeSelector"], pod["tolerations"][0]["tolerationSeconds"]) == ({"spot": "true"}, 30)
    own_pods = {"topologyKey": "zone", "labelSelector": spec["selector"]}
    assert pod["affinity"] == {
        "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 9, "podAffinityTerm": own_pods}]
        }
    }


def test_nothing_of_theirs_is_deployed_or_recorded_and_the_user_is_told():
    scenario = read(FULL, hpa())
    assert [word for word in ("their", "shop", "runAsUser") if word in json.dumps(deployed(FULL, hpa()))] == []
    assert "their-secret" not in json.dumps(scenario.source)
    assert read_scenario(scenario.source).workload.pod_spec() == scenario.workload.pod_spec()
    assert scenario.remarks[-1].message.endswith(
        "volumes; serviceAccountName; priorityClassName; init container migrate; scheduling rules about other pods"
    )


def test_two_runs_in_one_namespace_select_only_their_own_pods():
    one, other = (deployed(workload(), hpa())["spec"] for _ in range(2))
    assert not one["selector"]["matchLabels"].items() & other["template"]["metadata"]["labels"].items()


def test_only_a_sidecar_that_is_loaded_runs_a_server():
    pod = read(FULL, hpa(), steps=[{"container": "proxy", "for": 1}]).pod
    assert [(each.name, each.is_idle, each.port) for each in pod.containers] == [
        ("web", False, 8080),
        ("proxy", False, 8081),
        ("logs", True, 8080),
    ]


@pytest.mark.parametrize(
    ("kind", "spec", "made", "strategy"),
    [
        ("Rollout", {"strategy": {"canary": {"maxSurge": 2, "steps": [{"setWeight": 5}]}}}, "Deployment", Strategy(2)),
        ("Deployment", {"strategy": {"type": "Recreate"}}, "Deployment", Strategy(recreate=True)),
        ("StatefulSet", {}, "StatefulSet", Strategy(0, 1, ordered=True)),
        ("CloneSet", {"updateStrategy": {"type": "InPlaceIfPossible"}}, "Deployment", Strategy()),
    ],
)
def test_any_workload_with_a_pod_template_will_do(kind, spec, made, strategy):
    stand_in = read(workload(kind=kind, **spec), hpa(kind=kind)).workload
    assert (stand_in.kind, stand_in.strategy) == (made, strategy)


def test_an_argo_rollout_may_borrow_a_deployments_pods():
    rollout = {
        "kind": "Rollout",
        "metadata": {"name": "shop"},
        "spec": {"replicas": 3, "workloadRef": {"kind": "Deployment", "name": "pods"}},
    }
    scenario = read(rollout, workload("pods", replicas=0), hpa(kind="Rollout"))
    assert (scenario.workload.replicas, scenario.pod.default.requests) == (3, {"cpu": 100})
    with pytest.raises(ConfigError, match="is not in the manifests"):
        read(rollout, hpa(kind="Rollout"))


@pytest.mark.parametrize(
    ("probes", "ready_after", "seconds"),
    [
        ({"readinessProbe": {}}, 0, 10),
        ({"readinessProbe": PROBE}, 0, 20),
        ({"readinessProbe": {"periodSeconds": 5, "successThreshold": 3}}, 11, 25),
        ({"startupProbe": {"periodSeconds": 4, "failureThreshold": 30}, "readinessProbe": {}}, 11, 12),
    ],
)
def test_a_pod_is_ready_when_its_probes_find_it_so(probes, ready_after, seconds):
    own = {"workload": {"startup": {"ready_after": ready_after}}} if ready_after else {}
    assert read(workload(pod={"containers": [container(**probes)]}), hpa(), **own).workload.ready_after == seconds


def test_a_startup_probe_that_gives_up_too_soon_is_named():
    pods = workload(pod={"containers": [container(startupProbe={"periodSeconds": 5})]})
    with pytest.raises(ConfigError, match="gives up after 10s"):
        checked({"manifests": [pods, hpa()], "workload": {"startup": {"ready_after": "30s"}}, **STEPS})


def test_an_hpa_that_our_idle_server_would_scale_is_refused():
    def on_memory(target):
        return hpa(
            metrics=[
                {
                    "type": "Resource",
                    "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": target}},
                }
            ]
        )

    with pytest.raises(ConfigError, match="aims at 12Mi of memory a pod, and a stand-in uses 15Mi"):
        checked({"manifests": [workload(), on_memory("12Mi")], **STEPS})
