"""The pod that a cluster would admit, and the count that follows from it."""

import pytest

from resource_consumer import ConfigError, plan_scenario
from resource_consumer._platforms.kubernetes.own_workload import OwnWorkload
from resource_consumer._scenario.reader import read_scenario

from .charts import STEPS, checked, hpa, limit_range, marked, quota, sized, vpa, workload
from .refusal_cases import SMALL, on, pods

MI = 2**20
AT_HALF = hpa(maxReplicas=10, metrics=[on("Resource")])
ISTIO, LINKERD = {"sidecar.istio.io/inject": "true"}, {"linkerd.io/inject": "enabled"}
ISTIO_DEFAULTS = {"cpu": 100, "memory": 128 * MI}, {"cpu": 2000, "memory": 1024 * MI}


def namespace(labels=None, annotations=None):
    return {"kind": "Namespace", "metadata": {"name": "shop", "labels": labels, "annotations": annotations}}


def read(*objects, **more):
    return read_scenario({"manifests": [*objects, AT_HALF], **STEPS, **more})


def others(scenario):
    return {each.name: (each.requests, each.limits) for each in scenario.pod.containers[1:]}


def count_for(cpu, *objects, **more):
    return plan_scenario({"manifests": [*objects, AT_HALF], "steps": [{"cpu": cpu, "for": "9m"}], **more}).scores


def test_a_proxys_request_halves_the_count_unless_the_scenario_overrides_it():
    meshed = marked(workload(), ISTIO)
    assert count_for("180m", workload()).peak_replicas == 4
    assert count_for("180m", meshed).peak_replicas == 2
    assert count_for("180m", meshed, workload={"sidecar": {"requests": {"cpu": "25m"}}}).peak_replicas == 3
    assert read(meshed).remarks[0].message.startswith("Istio adds container istio-proxy, with requests.cpu 100m")


def test_linkerds_proxy_has_no_request_so_the_hpa_is_blind_until_it_gets_one():
    meshed = marked(workload(), annotations=LINKERD)
    with pytest.raises(ConfigError, match=r"linkerd-proxy has none: .* config\.linkerd\.io/proxy-cpu-request"):
        count_for("180m", meshed)
    assert count_for("180m", meshed, workload={"sidecar": {"requests": {"cpu": "100m"}}}).peak_replicas == 2
    assert count_for("180m", meshed, limit_range(defaultRequest={"cpu": "100m"})).peak_replicas == 2
    inherited = namespace(annotations={"config.linkerd.io/proxy-cpu-limit": "100m"})
    assert count_for("180m", meshed, inherited).peak_replicas == 2


@pytest.mark.parametrize(
    ("labels", "annotations", "around", "proxy"),
    [
        ({}, {}, namespace({"istio-injection": "enabled"}), ISTIO_DEFAULTS),
        ({}, {}, namespace({"istio.io/rev": "canary"}), ISTIO_DEFAULTS),
        ({"istio.io/rev": "canary"}, {}, None, ISTIO_DEFAULTS),
        ({}, ISTIO, None, ISTIO_DEFAULTS),
        ({}, ISTIO, namespace(), None),
        (ISTIO, {}, namespace({"istio-injection": "disabled"}), None),
        ({"sidecar.istio.io/inject": "false"}, {}, namespace({"istio-injection": "enabled"}), None),
        ({}, {"sidecar.istio.io/inject": "false"}, namespace({"istio-injection": "enabled"}), None),
        (ISTIO, {"inject.istio.io/templates": "gateway"}, None, None),
        (ISTIO, {"sidecar.istio.io/proxyCPU": "10m"}, None, ({"cpu": 10}, {})),
        (ISTIO, {"sidecar.istio.io/proxyCPULimit": "1"}, None, ({"cpu": 1000}, {"cpu": 1000})),
        ({}, {"sidecar.istio.io/proxyMemory": "1Mi"}, None, ({"memory": MI}, {})),
        ({}, {}, namespace(annotations=LINKERD), ({}, {})),
        ({}, {"linkerd.io/inject": "disabled"}, namespace(annotations=LINKERD), None),
        ({}, LINKERD | {"config.linkerd.io/proxy-cpu-request": "0.2"}, None, ({"cpu": 200}, {})),
    ],
)
def test_a_mesh_goes_by_the_pods_and_the_namespaces_marks(labels, annotations, around, proxy):
    scenario = read(marked(workload(), labels, annotations), *filter(None, [around]))
    assert [*others(scenario).values()] == ([proxy] if proxy else [])
    assert read_scenario(scenario.source).pod == scenario.pod, "the record's pod is not injected again"


def test_a_container_with_the_proxys_name_patches_it_and_takes_no_load():
    patched = marked(pods(sized("istio-proxy", {"cpu": "5m"}), SMALL), ISTIO)
    assert others(read(patched)) == {"istio-proxy": ({"cpu": 5, "memory": 128 * MI}, ISTIO_DEFAULTS[1])}
    assert not others(read(marked(pods(SMALL, hostNetwork="true"), ISTIO)))
    with pytest.raises(ConfigError, match=r"annotation sidecar\.istio\.io/proxyCPU: 'lots' is not a quantity"):
        read(marked(workload(), ISTIO, {"sidecar.istio.io/proxyCPU": "lots"}))


def test_a_real_mesh_leaves_the_stand_in_for_its_proxy_alone():
    def deployed(meshed):
        return OwnWorkload(read(meshed), "ours", "team").manifest["spec"]["template"]

    assert deployed(marked(workload(), ISTIO))["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"
    inits = deployed(marked(workload(), annotations=LINKERD))["spec"]["initContainers"]
    assert [each["name"] for each in inits] == ["linkerd-init", "linkerd-proxy"]


@pytest.mark.parametrize(
    ("written", "item", "requests", "limits"),
    [
        (sized(), {"defaultRequest": {"cpu": "100m"}}, {"cpu": 100}, {}),
        (sized(), {"default": {"cpu": "300m"}}, {"cpu": 300}, {"cpu": 300}),
        (sized(), {"max": {"cpu": "1"}, "min": {"cpu": "5m"}}, {"cpu": 1000}, {"cpu": 1000}),
        (sized(limits={"cpu": "1"}), {"defaultRequest": {"cpu": "100m"}}, {"cpu": 1000}, {"cpu": 1000}),
        (SMALL, {"default": {"cpu": "300m"}}, {"cpu": 100}, {"cpu": 300}),
    ],
)
def test_a_limit_range_fills_in_what_a_container_lacks(written, item, requests, limits):
    container = read(pods(written), limit_range(**item)).pod.default
    assert (container.requests, container.limits) == (requests, limits)


def test_a_limit_range_of_another_namespace_does_not_apply():
    elsewhere = limit_range(default={"cpu": "300m"}) | {"metadata": {"name": "range", "namespace": "other"}}
    assert read(workload() | {"metadata": {"name": "shop", "namespace": "shop"}}, elsewhere).pod.default.limits == {}


def test_a_pod_with_a_limit_of_its_own_gets_a_request_where_the_version_has_those():
    def requests(container, **more):
        return read(pods(container, resources={"limits": {"cpu": "1"}}), **more).pod.requests

    assert (requests(sized()), requests(SMALL)) == ({"cpu": 1000}, {"cpu": 100})
    assert requests(SMALL, model={"kubernetes": "1.33"}) == {}


def test_before_1_37_the_pods_request_is_set_before_a_proxy_is_added():
    meshed = marked(pods(SMALL, resources={"limits": {"cpu": "4"}}), ISTIO)
    assert checked(read(meshed, model={"kubernetes": "1.37"}).source).pod.requests["cpu"] == 200
    (doubt,) = read(meshed).findings
    assert (doubt.stops, doubt.message.endswith("or set model.kubernetes")) == (True, True)
    (finding,) = read(meshed, model={"kubernetes": "1.36"}).findings
    assert "the containers request more cpu than the pod does" in finding.message


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_pods_that_a_quota_has_no_room_for_never_serve(kind):
    neighbour = workload("api", replicas=2)
    objects = [workload(kind=kind), neighbour, quota({"requests.cpu": "500m"})]
    written = {"manifests": [*objects, hpa(kind=kind, maxReplicas=10, metrics=[on("Resource")])]}
    result = plan_scenario(written | {"steps": [{"cpu": "400m", "for": "3h"}]})
    assert result.scores.overloaded_seconds == pytest.approx(3 * 3600), "400m is too much for 3 pods"
    assert result.scores.peak_replicas > 3
    assert "quota team has room for 3 of these pods (requests.cpu), and the HPA may ask for 10" in result.warnings[0]
    with pytest.raises(ConfigError, match=r"room for 3 of these pods .*, and the scenario needs 4"):
        plan_scenario(written | {"steps": [{"cpu": "180m", "expect": {"replicas": 4}}]})
    assert read_scenario(read_scenario(written | STEPS).source).workload.room.pods == 3


@pytest.mark.usefixtures("compiled")
def test_a_long_prediction_under_a_quota_has_the_counts_of_a_short_one():
    def scores(length):
        steps = [{"cpu": "50m", "for": "1m"}, {"cpu": {"ramp_to": "330m"}, "for": length}]
        return plan_scenario({"manifests": [workload(), AT_HALF, quota({"pods": "3"})], "steps": steps}).scores

    assert scores("20m").peak_replicas == scores("48h").peak_replicas == 7


def test_a_rollout_under_a_full_quota_goes_on_if_a_pod_may_go_first():
    steps = [{"cpu": "140m", "expect": {"replicas": 3}}, {"rollout": True}]
    one_by_one = workload(strategy={"rollingUpdate": {"maxUnavailable": 1}})
    assert plan_scenario({"manifests": [one_by_one, AT_HALF, quota({"pods": "3"})], "steps": steps}).result == "passed"
    with pytest.raises(ConfigError, match="the scenario needs 4"):
        plan_scenario({"manifests": [workload(), AT_HALF, quota({"pods": "3"})], "steps": steps})


@pytest.mark.parametrize(
    ("scopes", "room"),
    [
        ({"scopes": ["NotBestEffort", "NotTerminating"]}, 2),
        ({"scopes": ["BestEffort"]}, None),
        (
            {
                "scopeSelector": {
                    "matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["a"]}]
                }
            },
            2,
        ),
        (
            {
                "scopeSelector": {
                    "matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["b"]}]
                }
            },
            None,
        ),
    ],
)
def test_a_quota_counts_only_the_pods_in_its_scope(scopes, room):
    found = read(pods(SMALL, priorityClassName="a"), quota({"pods": "2"}, **scopes)).workload.room
    assert (found and found.pods) == room


def test_the_namespace_applies_to_the_scenarios_own_pod_too_and_the_record_has_the_outcome():
    for objects in ([], [workload()]):
        own = {"requests": {"cpu": "50m"}, "limits": {"cpu": 0}}
        scenario = read(*objects, limit_range(default={"cpu": "300m"}), workload=own)
        assert (scenario.pod.default.requests, scenario.pod.default.limits) == ({"cpu": 50}, {"cpu": 300})
        assert read_scenario(scenario.source).pod == scenario.pod


@pytest.mark.parametrize("bound", [limit_range(max={"cpu": "200m"}), quota({"requests.cpu": "1"})])
def test_a_vpa_is_not_taken_to_give_more_than_the_namespace_allows(bound):
    steps = [{"cpu": "1", "memory": "1Gi", "allow": ["saturation"], "expect": {"requests": {"cpu": ["500m", "1"]}}}]
    with pytest.raises(ConfigError, match="bounds what the VPA can give a pod"):
        plan_scenario({"manifests": [workload(replicas=2), vpa(), bound], "steps": steps})


def test_limit_ranges_whose_order_matters_are_refused():
    def ranges(other):
        second = limit_range(defaultRequest=other) | {"metadata": {"name": "second"}}
        return [each.message for each in read(pods(sized()), limit_range(defaultRequest={"cpu": "1"}), second).findings]

    assert not ranges({"memory": "1Gi"})
    assert "a pod gets either by chance" in ranges({"cpu": "2"})[0]


def test_claims_and_bare_pods_take_their_part_of_a_quota_and_its_status_draws_a_warning():
    claims = [{"spec": {"resources": {"requests": {"storage": "4Gi"}}}}]
    for hard in ({"persistentvolumeclaims": "2"}, {"requests.storage": "9Gi"}):
        assert read(workload(volumeClaimTemplates=claims), quota(hard)).workload.room.pods == 2
    bare = {"kind": "Pod", "metadata": {"name": "debug"}, "spec": {"containers": [SMALL]}}
    assert read(workload(), bare, quota({"cpu": "300m"})).workload.room.pods == 2
    (finding,) = read(workload(), quota({"pods": "20"}) | {"status": {"used": {"pods": "18"}}}).findings
    assert "room for only 2 more" in finding.message


def test_a_guess_at_the_namespace_is_said():
    elsewhere = limit_range(default={"cpu": "300m"}) | {"metadata": {"name": "range", "namespace": "other"}}
    assert read(workload(), elsewhere).remarks[0].message == "shop names no namespace, so it is taken to go into other"


def test_an_hpa_of_another_namespace_takes_none_of_the_quota():
    here = workload() | {"metadata": {"name": "shop", "namespace": "shop"}}
    elsewhere = hpa("api", minReplicas=4) | {"metadata": {"name": "api", "namespace": "other"}}
    written = {"manifests": [here, AT_HALF, workload("api"), elsewhere, quota({"pods": "5"})], **STEPS}
    assert read_scenario(written, None, "shop").workload.room.pods == 4
