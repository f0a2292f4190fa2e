"""`hpa` as the path of a manifest."""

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

EXAMPLES = Path(__file__).parents[3] / "examples"
HELM, V1, LIST = ((EXAMPLES / f"manifests/{name}.yaml").read_text() for name in ("helm", "v1", "kubectl-get"))
CPU_AT_60 = [
    {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}}
]
THIRD_CONTAINER = "        - {name: logs, resources: {requests: {cpu: 25m}}}\n        - name: proxy\n"


@pytest.fixture
def read(tmp_path):
    """The scenario as the record has it. The working directory is elsewhere."""

    def read(manifest, suffix="", **more):
        (tmp_path / "m.yaml").write_text(manifest)
        (tmp_path / "s.json").write_text(json.dumps({"hpa": f"m.yaml{suffix}", "steps": [{"for": "1s"}], **more}))
        return read_scenario(tmp_path / "s.json").source

    return read


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


def test_helm_output_gives_the_hpa_and_its_workloads_resources(read):
    source = read(HELM)
    behavior = {"scaleDown": {"stabilizationWindowSeconds": 60}}
    assert source["hpa"] == {"minReplicas": 1, "maxReplicas": 6, "metrics": CPU_AT_60, "behavior": behavior}
    assert source["workload"] == {
        "container": "shop",
        "requests": {"cpu": "150m", "memory": "128Mi"},
        "limits": {"cpu": "1000m", "memory": "256Mi"},
        "sidecar": {"container": "proxy", "requests": {"cpu": "50m", "memory": "32Mi"}},
    }
    assert read_scenario(source).source == source, "the record's scenario needs no other file"


def test_further_containers_add_up_and_have_only_the_requests_that_all_have(read):
    source = read(changed(HELM, "        - name: proxy\n", THIRD_CONTAINER))
    assert source["workload"]["sidecar"] == {"container": "logs-proxy", "requests": {"cpu": "75m"}}


def test_v1_has_a_cpu_target_of_80_unless_it_says_otherwise(read):
    assert read(V1) == {"hpa": {"minReplicas": 1, "maxReplicas": 6, "metrics": CPU_AT_60}, "steps": [{"for": "1s"}]}
    (metric,) = read(changed(V1, "targetCPUUtilizationPercentage: 60", ""))["hpa"]["metrics"]
    assert metric["resource"]["target"]["averageUtilization"] == 80


def test_a_list_with_status_and_the_container_that_the_hpa_names_takes_the_load(read):
    source = read(LIST)
    assert source["hpa"]["metrics"][0]["containerResource"]["container"] == "worker"
    memory = {"memory": "1024Mi"}
    assert source["workload"] == {
        "container": "worker",
        "kind": "StatefulSet",
        "replicas": "2",
        "requests": memory,
        "limits": memory,
        "sidecar": {"container": "logs"},
    }
    assert read(json.dumps(YAML(typ="safe").load(LIST))) == source


def test_the_scenarios_own_workload_outranks_the_manifests_key_by_key(read):
    workload = read(HELM, workload={"replicas": 4, "requests": {"cpu": "300m"}})["workload"]
    assert (workload["replicas"], workload["requests"]) == ("4", {"cpu": "300m", "memory": "128Mi"})


def test_several_hpas_are_listed_and_one_can_be_chosen(read):
    both = f"{HELM}---\n{LIST}"
    with pytest.raises(
        ConfigError, match=r"has 2 HPAs: .*`hpa: m.yaml#shop`.* shop \(.*:58\) for Deployment shop, shop/worker"
    ):
        read(both)
    assert read(both, "#shop") == read(HELM)
    assert read(both, "#worker") == read(both, "#shop/worker") == read(LIST)
    with pytest.raises(ConfigError, match=r"no HPA named 'web'.*candidates are shop"):
        read(both, "#web")


def test_a_workload_in_another_namespace_is_not_the_target_and_is_not_passed_over_in_silence(read):
    elsewhere = changed(LIST, '    namespace: shop\n    resourceVersion: "48211"', "    namespace: b")
    with pytest.raises(ConfigError, match=r"StatefulSet worker is none of b/worker \(.*m.yaml:3\)"):
        read(elsewhere)
    assert read(elsewhere, workload={"replicas": 3})["workload"] == {"replicas": "3"}


def test_plan_says_which_container_has_which_name(read, tmp_path, capsys):
    roles = "in shop, `consumer` stands for container shop and `sidecar` for proxy"
    read(HELM)
    assert predict(str(tmp_path / "s.json"), Outputs()) == 0
    assert roles in capsys.readouterr().out
    for name in ("proxy", "sidecar", "shop", "consumer"):
        read(HELM, steps=[{"for": "1s", "container": name}])
        assert predict(str(tmp_path / "s.json"), Outputs()) == 0
    no_requests = changed(HELM, "        - name: proxy\n", "        - name: logs\n        - name: proxy\n")
    for manifest, step, message in (
        (HELM, {"container": "web"}, "of shop, proxy"),
        (no_requests, {}, "logs-proxy has none"),
    ):
        read(manifest, steps=[{"for": "1s", **step}])
        with pytest.raises(ConfigError, match=message):
            predict(str(tmp_path / "s.json"), Outputs())


def test_a_workload_of_another_kind_is_not_passed_over_in_silence(read, tmp_path):
    def remarks(manifest, **more):
        read(manifest, **more)
        return read_scenario(tmp_path / "s.json").remarks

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
        ("", r"s.json:1: hpa: .*m.yaml has no HorizontalPodAutoscaler \(no Kubernetes object\)"),
        (HELM.partition("# Source: shop/templates/hpa")[0], r"\(Service, Deployment\).*enable autoscaling"),
        (f"{V1}---\n{V1.replace('  name: ', '  name: b', 1)}", "HPA bshop .* also scales"),
        (HELM.replace("---\n# Source: shop/templates/hpa", "#"), "or put `---` between objects"),
        (changed(HELM, "maxReplicas", "maxReplica"), "m.yaml:68: spec.maxReplica: unknown key: did you mean"),
        (changed(HELM, "maxReplicas: 6", "maxReplicas: {{ .Values.max }}"), "template, render it"),
        (changed(HELM, "autoscaling/v2", "autoscaling/v2beta1"), "v2beta1 has no `behavior`"),
        (changed(HELM, "autoscaling/v2", "autoscaling/v1"), "autoscaling/v1 has no `metrics`"),
        (changed(HELM, "cpu: 150m", "cpu: lots"), "requests.cpu: 'lots' is not a quantity"),
        (changed(HELM, "- name: proxy", "- nme: proxy"), r"containers\[1\].name: is required"),
        (changed(LIST, "container: worker", "container: web"), "container 'web': use one of logs, worker"),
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
    assert read_setup(None, EXAMPLES / "manifests/helm.yaml").workload.requests.cpu == 150
    with pytest.raises(ConfigError, match=r"cannot read .*missing\.yaml"):
        read_setup(None, "missing.yaml")


def test_what_is_deployed_is_the_manifests_hpa_on_the_manifests_resources():
    scenario = read_scenario(EXAMPLES / "from-manifest.yaml")
    made = {each["kind"]: each for each in manifests(scenario, TargetOptions(image="image"), "test", job=True)}
    assert made["HorizontalPodAutoscaler"]["spec"]["metrics"] == CPU_AT_60
    containers = made["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert [each["resources"]["requests"]["cpu"] for each in containers] == ["150m", "50m"]
    assert "helm.yaml" not in json.dumps(made)
