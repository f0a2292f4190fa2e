"""`-f`: manifests as their owners keep them."""

import json
import subprocess
import sys

import pytest

from resource_consumer import ConfigError
from resource_consumer._scenario.manifest_paths import read_objects
from resource_consumer._scenario.reader import read_scenario

from .charts import STEPS, checked, container, hpa, quota, workload, write

SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "shop"}}


def request(scenario):
    return scenario.pod.default.requests["cpu"]


def test_files_a_folder_and_a_list_give_the_same(tmp_path):
    files = [write(tmp_path / "all" / name, each) for name, each in (("a.yml", hpa()), ("deep/b.json", workload()))]
    write(tmp_path / "all/scenario.yaml", STEPS)
    write(tmp_path / "all/.git/old.yaml", hpa("old"))
    (tmp_path / "all/README.md").write_text("{ not: yaml")
    listed = write(tmp_path / "list.yaml", {"kind": "List", "items": [SERVICE, workload(), hpa()]})
    sources = [read_scenario(STEPS, given).source for given in (files, tmp_path / "all", listed)]
    assert sources[0] == sources[1] == sources[2] == read_scenario(sources[0]).source
    assert read_scenario(write(tmp_path / "s.yaml", {"manifests": "all", **STEPS})).source == sources[0]


def test_a_later_object_replaces_an_earlier_one_and_within_one_path_that_is_a_warning(tmp_path):
    bigger = workload(pod={"containers": [container(cpu="300m")]})
    bigger["metadata"]["namespace"] = "shop"
    files = [write(tmp_path / "a.yaml", workload(), hpa()), write(tmp_path / "b.yaml", bigger)]
    for given, warns in ((files, False), (tmp_path, True)):
        scenario = read_scenario(STEPS, given)
        assert (request(scenario), scenario.remarks[0].warning) == (300, warns)
        assert "replaces the one at" in scenario.remarks[0].message


def test_manifests_take_the_place_of_the_scenarios_own_and_its_workload_overrides_them_with_a_warning(tmp_path):
    own = {"requests": {"cpu": "900m"}, "replicas": 4, "baseline": {"cpu": "10m"}}
    written = {"workload": own, "hpa": {"maxReplicas": 9}, "manifests": "not-rendered-yet", **STEPS}
    scenario = read_scenario(written, write(tmp_path / "m.yaml", workload(replicas=2), hpa()))
    assert (request(scenario), scenario.hpa.max_replicas, scenario.workload.replicas) == (900, 5, 4)
    assert scenario.pod.default.baseline == {"cpu": 10}
    assert scenario.remarks[0].message.startswith("-f takes the place of the scenario's `manifests`")
    assert [(each.message, each.warning) for each in scenario.remarks[1:3]] == [
        ("the manifests take the place of the scenario's own `hpa`", False),
        ("the scenario's `workload` gives container web requests.cpu 900m in place of 100m", True),
    ]


def test_a_chart_with_no_hpa_never_passes_on_the_scenarios(tmp_path):
    with pytest.raises(ConfigError, match="has no HorizontalPodAutoscaler"):
        read_scenario({"hpa": {"maxReplicas": 9}, **STEPS}, write(tmp_path / "m.yaml", workload()))


@pytest.mark.parametrize("key", ["manifests", "hpa"])
def test_an_hpa_by_itself_goes_with_the_scenarios_workload(tmp_path, key):
    chart = write(tmp_path / "chart.yaml", workload(), hpa())
    scenario = read_scenario({key: str(chart), **STEPS}, write(tmp_path / "new.yaml", hpa(maxReplicas=7)))
    assert (request(scenario), scenario.hpa.max_replicas) == (100, 7)


def test_one_of_several_is_picked_by_either_name(tmp_path):
    path = write(tmp_path / "m.yaml", workload(), hpa(), workload("api"), hpa("api", maxReplicas=2))
    with pytest.raises(ConfigError, match=r"has 2 HPAs: choose one, as in `--workload shop-hpa`"):
        read_scenario(STEPS, path)
    for name in ("api", "api-hpa", "deployment/api"):
        assert read_scenario(STEPS, path, name).hpa.max_replicas == 2
    with pytest.raises(ConfigError, match="no manifests to pick 'api' from"):
        read_scenario(STEPS, None, "api")


def test_two_hpas_on_one_workload_are_refused(tmp_path):
    path = write(tmp_path / "m.yaml", workload(), hpa(), hpa() | {"metadata": {"name": "other"}})
    with pytest.raises(ConfigError, match="so neither will"):
        checked(STEPS, path, "other")


def test_a_kustomization_that_only_lists_is_followed(tmp_path):
    write(tmp_path / "base/all.yaml", workload(), hpa())
    write(tmp_path / "base/unlisted.yaml", hpa(maxReplicas=1))
    write(tmp_path / "base/kustomization.yaml", {"resources": ["all.yaml"]})
    overlay = write(tmp_path / "prod/kustomization.yaml", {"resources": ["../base"], "namePrefix": "p-", "patches": []})
    assert {read_scenario(STEPS, given).hpa.max_replicas for given in (overlay, overlay.parent)} == {5}


@pytest.mark.parametrize(
    "change",
    [
        {"patches": [{"path": "p.yaml"}]},
        {"replicas": [{"count": 3}]},
        {"components": ["c"]},
        {"resources": ["host/repo"]},
    ],
)
@pytest.mark.parametrize("given", [".", "prod", "prod/kustomization.yaml", "outer"])
def test_one_that_changes_objects_is_never_read_half_patched(tmp_path, change, given):
    write(tmp_path / "prod/all.yaml", workload(), hpa())
    write(tmp_path / "prod/kustomization.yaml", {"resources": ["all.yaml"], **change})
    write(tmp_path / "outer/kustomization.yaml", {"resources": ["../prod"]})
    with pytest.raises(ConfigError, match=r"run `kubectl kustomize \S*prod \| resource-consumer"):
        read_scenario(STEPS, tmp_path / given)


def test_a_chart_within_a_folder_is_sent_to_the_flag_and_a_loop_is_refused(tmp_path):
    write(tmp_path / "my chart/Chart.yaml", {"name": "shop"})
    with pytest.raises(ConfigError, match=r"add `-f '.*my chart'`"):
        read_scenario(STEPS, tmp_path)
    with pytest.raises(ConfigError, match="contains itself"):
        read_scenario(STEPS, write(tmp_path / "k/kustomization.yaml", {"resources": ["."]}))


def test_what_kubectl_takes_in_unrelated_places_does_not_matter(tmp_path):
    deep = {"kind": "CustomResourceDefinition", "spec": json.loads('{"a":' * 80 + '"\\ud83d\\ude00"' + "}" * 80)}
    text = write(tmp_path / "m.yaml", deep, workload(), hpa()).read_text()
    text = (
        text.replace('{"app": "shop"}', '{"app": "shop", "app": "shop"}') + "\n---\nkind: Secret\ndata: {a: 1, a: 2}\n"
    )
    (tmp_path / "m.yaml").write_text(text)
    assert request(read_scenario(STEPS, tmp_path)) == 100
    (tmp_path / "m.yaml").write_text(text.replace('{"cpu": "100m"}', '{"cpu": "100m", "cpu": "1"}'))
    with pytest.raises(ConfigError, match="duplicate key 'cpu'"):
        read_scenario(STEPS, tmp_path)


@pytest.mark.parametrize("text", ["[" * 10**6, "- " * 10**6, "a: &a [*a]"], ids=["flow", "block", "alias"])
def test_endless_nesting_is_refused(tmp_path, text):
    (tmp_path / "m.yaml").write_text(text)
    with pytest.raises(ConfigError, match=r"nests deeper|nesting depth"):
        read_scenario(STEPS, tmp_path)


@pytest.mark.slow
def test_standard_input_takes_megabytes_and_is_not_empty(tmp_path):
    def plan(given):
        command = [sys.executable, "-m", "resource_consumer", "plan", write(tmp_path / "s.json", STEPS), "-f", "-"]
        return subprocess.run(command, input=given, capture_output=True, text=True, timeout=120)

    filler = "kind: ConfigMap\ndata:\n" + "".join(f"  key{n}: {'x' * 200}\n" for n in range(20_000))
    done = plan(f"{filler}---\n{write(tmp_path / 'm.yaml', workload(), hpa()).read_text()}")
    assert (done.returncode, "kept: web requests cpu 100m" in done.stdout) == (0, True), done.stderr
    assert "standard input is empty" in plan("").stderr


@pytest.mark.parametrize(
    ("kind", "reference", "message"),
    [
        ("Deployment", {"apiVersion": "extensions/v1beta1"}, "has apiVersion extensions/v1beta1, .* write apps/v1"),
        ("Deployment", {"apiVersion": "v1"}, "has apiVersion v1"),
        ("Deployment", {"apiVersion": None}, "has no apiVersion"),
        ("StatefulSet", {"kind": "Deployment"}, "is a StatefulSet: mend `kind`"),
        ("DaemonSet", {}, "has no count"),
    ],
)
def test_an_hpa_that_could_never_find_its_workload_does_not_pass_on_a_stand_in(tmp_path, kind, reference, message):
    broken = hpa(kind=kind)
    broken["spec"]["scaleTargetRef"] |= reference
    with pytest.raises(ConfigError, match=message):
        checked(
            {"workload": {"requests": {"cpu": "1"}}, **STEPS}, write(tmp_path / "m.yaml", workload(kind=kind), broken)
        )


ISTIO = {"sidecar.istio.io/inject": "true"}


@pytest.mark.parametrize(
    ("change", "containers", "codes"),
    [
        ({"commonLabels": ISTIO}, "web, istio-proxy", []),
        ({"labels": [{"pairs": ISTIO, "includeTemplates": True}]}, "web, istio-proxy", []),
        ({"labels": [{"pairs": ISTIO}]}, "web", []),
        ({"commonAnnotations": {"linkerd.io/inject": "enabled"}}, "web, linkerd-proxy", ["no_requests"]),
        ({"commonLabels": {"app": "both"}}, "web", ["shared_selector"]),
    ],
)
def test_a_kustomizations_labels_and_annotations_reach_the_pods(tmp_path, change, containers, codes):
    write(tmp_path / "base/all.yaml", workload(), hpa(), workload("worker"))
    write(tmp_path / "base/kustomization.yaml", {"resources": ["all.yaml"]})
    scenario = read_scenario(STEPS, write(tmp_path / "prod/kustomization.yaml", {"resources": ["../base"], **change}))
    assert (scenario.pod.names, [each.code for each in scenario.findings]) == (containers, codes)


@pytest.mark.parametrize(("outer", "room"), [({}, None), ({"namespace": "both"}, 1)])
def test_so_does_its_namespace(tmp_path, outer, room):
    for name, objects in (("shop", [workload(), hpa()]), ("tools", [quota({"pods": "1"})])):
        write(tmp_path / name / "all.yaml", *objects)
        write(tmp_path / name / "kustomization.yaml", {"resources": ["all.yaml"], "namespace": name})
    found = read_scenario(STEPS, write(tmp_path / "kustomization.yaml", {"resources": ["shop", "tools"], **outer}))
    assert (found.workload.room and found.workload.room.pods) == room


def test_the_items_of_a_typed_list_have_its_version(tmp_path):
    lists = [
        {"kind": f"{each.pop('kind')}List", "apiVersion": each.pop("apiVersion"), "items": [each]}
        for each in (workload(), hpa())
    ]
    assert request(checked(STEPS, write(tmp_path / "m.yaml", *lists))) == 100


@pytest.mark.parametrize("values", [{"cpuRequest": "175m"}, {"kind": "StatefulSet", "replicaCount": 3}])
def test_a_file_of_values_is_not_passed_over_as_manifests_unless_a_folder_has_it(tmp_path, values):
    files = [write(tmp_path / "web.yaml", workload(), hpa()), write(tmp_path / "prod.yaml", values)]
    for read in (lambda: read_scenario(STEPS, files), lambda: read_objects(files)):
        with pytest.raises(ConfigError, match=r"prod.yaml has no Kubernetes object.*--values"):
            read()
    assert request(read_scenario(STEPS, tmp_path)) == 100
    files[1].write_text("# nothing is enabled\n---\n")
    assert request(read_scenario(STEPS, files)) == 100
