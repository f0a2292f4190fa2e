"""`hpa`, `keda` and `vpa` as a path, which is one more way to write `manifests`."""

import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from resource_consumer import ConfigError
from resource_consumer._cli.plan import predict
from resource_consumer._platforms.kubernetes.manifests import manifests
from resource_consumer._platforms.options import TargetOptions
from resource_consumer._scenario.reader import read_scenario, read_setup
from resource_consumer._views.outputs import Outputs
from tests.consumer.manifests.charts import STEPS, checked, container, hpa, workload, write

EXAMPLES = Path(__file__).parents[3] / "examples"
HELM, V1, LIST = ((EXAMPLES / f"manifests/{name}.yaml").read_text() for name in ("helm", "v1", "kubectl-get"))
CPU_AT_60 = [
    {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}}
]
HOLDS = {"workload": {"baseline": {"memory": "100Mi"}}}
THIRD_CONTAINER = "        - {name: logs, resources: {requests: {cpu: 25m}}}\n        - name: proxy\n"


@pytest.fixture
def read(tmp_path):
    """The working directory is elsewhere."""

    def read(manifest, suffix="", **more):
        (tmp_path / "m.yaml").write_text(manifest)
        (tmp_path / "s.json").write_text(json.dumps({"hpa": f"m.yaml{suffix}", "steps": [{"for": "1s"}], **more}))
        return checked(tmp_path / "s.json")

    return read


def write_text(path, text):
    path.write_text(text)
    return path


def sizes(scenario):
    return [(each.name, each.requests) for each in scenario.pod.containers]


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


def test_every_route_gives_the_same_pod_and_takes_the_same_overrides(tmp_path):
    vpa = {
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "shop"},
        "spec": {"targetRef": hpa()["spec"]["scaleTargetRef"], "updatePolicy": {"updateMode": "Off"}},
    }
    pods = workload(pod={"containers": [container(), container("logs", "25m"), container("proxy", "50m")]})
    chart = str(write(tmp_path / "chart.yaml", pods, hpa(), vpa))
    parts = {"hpa": str(write(tmp_path / "a.yaml", hpa())), "vpa": str(write(tmp_path / "b.yaml", pods, vpa))}
    own = {"workload": {"requests": {"cpu": "400m"}, "sidecar": {"container": "logs", "limits": {"cpu": 1}}}, **STEPS}
    routes = [checked({key: chart, **own}) for key in ("manifests", "hpa", "vpa")]
    routes += [checked(own, chart), checked(parts | own), checked({"vpa": parts["vpa"], **own}, parts["hpa"])]
    routes.append(checked(routes[0].source))
    for scenario in routes:
        assert (scenario.source, scenario.pod, scenario.autoscalers) == (
            routes[0].source,
            routes[0].pod,
            routes[0].autoscalers,
        )
    assert sizes(routes[0]) == [("web", {"cpu": 400}), ("logs", {"cpu": 25}), ("proxy", {"cpu": 50})]
    assert routes[0].pod.find("logs").limits == {"cpu": 1000}


def test_a_key_must_lead_to_its_own_kind(tmp_path):
    with pytest.raises(ConfigError, match="`keda` leads to no ScaledObject for Deployment shop"):
        read_scenario({"keda": str(write(tmp_path / "m.yaml", workload(), hpa())), **STEPS})


def test_helm_output_gives_the_hpa_and_its_workloads_containers(read):
    scenario = read(HELM)
    behavior = {"scaleDown": {"stabilizationWindowSeconds": 60}}
    assert scenario.hpa.manifest() == {"minReplicas": 1, "maxReplicas": 6, "metrics": CPU_AT_60, "behavior": behavior}
    assert sizes(scenario) == [("shop", {"cpu": 150, "memory": 2**27}), ("proxy", {"cpu": 50, "memory": 2**25})]


def test_v1_has_a_cpu_target_of_80_unless_it_says_otherwise(read):
    own = {"workload": {"requests": {"cpu": 1}}}
    assert read(V1, **own).hpa.manifest() == {"minReplicas": 1, "maxReplicas": 6, "metrics": CPU_AT_60}
    (metric,) = read(changed(V1, "targetCPUUtilizationPercentage: 60", ""), **own).hpa.metrics
    assert metric.source.target.amount == 80


def test_a_list_with_status_and_the_container_that_the_hpa_names_takes_the_load(read):
    scenario = read(LIST, **HOLDS)
    assert (scenario.workload.kind, scenario.workload.replicas) == ("StatefulSet", 2)
    assert sizes(scenario) == [("worker", {"memory": 2**30}), ("logs", {})]
    assert not scenario.findings, "the count in a live object is the HPA's own"
    assert read(json.dumps(YAML(typ="safe").load(LIST)), **HOLDS).source == scenario.source


def test_the_scenarios_own_workload_outranks_the_manifests_key_by_key(read):
    scenario = read(HELM, workload={"replicas": 4, "requests": {"cpu": "300m"}, "limits": {"cpu": 0}})
    assert (scenario.workload.replicas, scenario.pod.default.requests) == (4, {"cpu": 300, "memory": 2**27})
    assert scenario.pod.default.limits == {"memory": 2**28}
    assert sizes(read(HELM, workload={"container": "proxy", "requests": {"cpu": 1}}))[0][1]["cpu"] == 1000
    assert sizes(read(HELM, workload={"sidecar": {"requests": {"cpu": "7m"}}}))[1] == (
        "proxy",
        {"cpu": 7, "memory": 2**25},
    )


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"requests": {"cpu": 2}}, "the cpu request of container shop is above its limit of 1000m"),
        ({"container": "app"}, "workload.container is 'app': use one of shop, logs, proxy"),
        ({"sidecar": {"requests": {"cpu": 1}}}, "could be logs or proxy: name one"),
        ({"sidecar": {"container": "shop"}}, "is container shop, which takes the load"),
    ],
)
def test_an_override_that_cannot_apply_is_refused(read, own, message):
    with pytest.raises(ConfigError, match=message):
        read(changed(HELM, "        - name: proxy\n", THIRD_CONTAINER), workload=own)


def test_several_hpas_are_listed_and_one_can_be_chosen(read):
    both = f"{HELM}---\n{LIST}"
    with pytest.raises(
        ConfigError, match=r"has 2 HPAs: .*`hpa: m.yaml#shop`.* shop \(.*:58\) for Deployment shop, shop/worker"
    ):
        read(both)
    assert read(both, "#shop").source == read(HELM).source
    assert (
        read(both, "#worker", **HOLDS).source
        == read(both, "#shop/worker", **HOLDS).source
        == read(LIST, **HOLDS).source
    )
    with pytest.raises(ConfigError, match=r"no HPA named 'web'.*candidates are shop"):
        read(both, "#web")


def test_a_workload_in_another_namespace_is_not_the_target_and_is_not_passed_over_in_silence(read):
    elsewhere = changed(LIST, '    namespace: shop\n    resourceVersion: "48211"', "    namespace: b")
    with pytest.raises(ConfigError, match=r"StatefulSet worker is none of b/worker \(.*m.yaml:3\)"):
        read(elsewhere)
    own = {"replicas": 3, "container": "worker", "requests": {"memory": "1Gi"}} | HOLDS["workload"]
    assert read(elsewhere, workload=own).workload.replicas == 3


def test_a_step_names_a_container_by_its_name_or_its_role(read, tmp_path):
    for name in ("proxy", "sidecar", "shop", "consumer"):
        read(HELM, steps=[{"for": "1s", "container": name}])
        assert predict(str(tmp_path / "s.json"), Outputs()) == 0
    read(HELM, steps=[{"for": "1s", "container": "web"}])
    with pytest.raises(ConfigError, match="of shop, proxy"):
        predict(str(tmp_path / "s.json"), Outputs())


def test_a_workload_of_another_kind_is_not_passed_over_in_silence(read, tmp_path):
    def remarks(manifest, **more):
        return read_scenario({"hpa": str(write_text(tmp_path / "m.yaml", manifest)), **STEPS, **more}).remarks

    other_kind = changed(HELM, "\nkind: Deployment", "\nkind: StatefulSet")
    (remark,) = remarks(other_kind)
    assert remark.warning
    assert "no pods for the HPA's Deployment shop, only StatefulSet shop (" in remark.message
    assert not remarks(other_kind, workload={"replicas": 2})
    assert not remarks(V1)


def test_a_chart_that_is_unrendered_or_too_large_is_sent_to_helm(read):
    with pytest.raises(ConfigError, match="render it with `helm template`"):
        read("{{- if .Values.autoscaling.enabled }}\n" + V1)
    with pytest.raises(ConfigError, match=r"limit of 20Mi: .*--show-only"):
        read(HELM + "#" * 20 * 2**20)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("", r"s.json:1: hpa: .*m.yaml has no HorizontalPodAutoscaler .* \(no Kubernetes object\)"),
        (HELM.partition("# Source: shop/templates/hpa")[0], r"\(Service, Deployment\).*enable autoscaling"),
        (f"{V1}---\n{V1.replace('  name: ', '  name: b', 1)}", "HPA bshop .* also scales"),
        (HELM.replace("---\n# Source: shop/templates/hpa", "#"), "or put `---` between objects"),
        (changed(HELM, "maxReplicas", "maxReplica"), "m.yaml:68: spec.maxReplica: unknown key: did you mean"),
        (changed(HELM, "maxReplicas: 6", "maxReplicas: {{ .Values.max }}"), "template, render it"),
        (changed(HELM, "autoscaling/v2", "autoscaling/v2beta1"), "v2beta1 has no `behavior`"),
        (changed(HELM, "autoscaling/v2", "autoscaling/v1"), "autoscaling/v1 has no `metrics`"),
        (changed(HELM, "cpu: 150m", "cpu: lots"), "requests.cpu: 'lots' is not a quantity"),
        (changed(HELM, "- name: proxy", "- nme: proxy"), r"containers\[1\].name: is required"),
        (changed(LIST, "container: worker", "container: web"), "container 'web', .*: use one of logs, worker"),
        (
            changed(V1, "creationTimestamp: null", "annotations: {autoscaling.alpha.kubernetes.io/behavior: '{'}"),
            "is not the JSON that Kubernetes keeps there",
        ),
    ],
    ids=range(12),
)
def test_a_manifest_that_cannot_be_used_is_refused_with_the_cause(read, manifest, message):
    with pytest.raises(ConfigError, match=message):
        read(manifest)


def test_the_library_takes_a_path_too():
    assert read_setup(None, EXAMPLES / "manifests/helm.yaml").pod.default.requests["cpu"] == 150
    with pytest.raises(ConfigError, match=r"cannot read .*missing\.yaml"):
        read_setup(None, "missing.yaml")


def test_what_is_deployed_is_the_manifests_hpa_on_the_manifests_resources():
    scenario = read_scenario(EXAMPLES / "from-manifest.yaml")
    made = {each["kind"]: each for each in manifests(scenario, TargetOptions(image="image"), "test", job=True)}
    assert made["HorizontalPodAutoscaler"]["spec"]["metrics"] == CPU_AT_60
    containers = made["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert [each["resources"]["requests"]["cpu"] for each in containers] == ["150m", "50m"]
    assert "helm.yaml" not in json.dumps(made)
