"""The one pod model, and the checks that rest on it."""

import pytest

from resource_consumer._autoscaling.findings import check_requests
from resource_consumer._scenario.checks import check_containers
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._workload.template import Container, PodTemplate

APP = {"name": "app", "image": "resource-consumer:local"}
PROXY = {"name": "istio-proxy", "image": "istio/proxyv2"}


@pytest.mark.parametrize(
    ("container", "port"),
    [
        ({"ports": [{"containerPort": 80}]}, 8080),
        ({"command": ["/consumer", "-port=8081"]}, 8081),
        ({"args": ["--port", "9000"]}, 9000),
        ({"ports": [{"name": "consumer", "containerPort": 7000}]}, 7000),
    ],
)
def test_a_containers_port_is_found(container, port):
    assert Container.of({"name": "a", **container}).port == port


def test_containers_go_by_their_own_names_and_by_their_roles():
    pod = PodTemplate.of({"containers": [PROXY, APP]})
    names = ["", "consumer", "app", "sidecar", "istio-proxy"]
    assert [pod.find(name).name for name in names] == ["app"] * 3 + ["istio-proxy"] * 2
    assert pod.find("other") is None
    assert PodTemplate.of({"containers": [PROXY, APP, {"name": "logs"}]}).find("sidecar") is None


@pytest.mark.parametrize(
    ("own", "of_pod", "limit"), [("50m", "30m", 30), ("20m", "30m", 20), (0, "30m", 30), (0, 0, None)]
)
def test_the_lower_limit_holds_and_zero_is_none(own, of_pod, limit):
    limits = [{"resources": {"limits": {"cpu": amount}}} for amount in (own, of_pod)]
    pod = PodTemplate.of({"containers": [APP | limits[0]], **limits[1]})
    assert pod.limits_of(pod.default).get("cpu") == limit


def test_a_step_cannot_name_a_container_whose_port_is_the_consumers():
    steps = read_scenario({"steps": [{"container": "istio-proxy", "for": 1}]}).steps
    (problem,) = check_containers(steps, PodTemplate.of({"containers": [APP, PROXY]}))
    assert "port 8080 is app's, which would take the load" in problem
    assert not [*check_containers(steps, PodTemplate.of({"containers": [APP, PROXY | {"args": ["--port=8081"]}]}))]


def test_a_request_of_zero_is_asked_for():
    scenario = read_scenario({"workload": {"requests": {"cpu": 0}}, "hpa": {"maxReplicas": 2}, "steps": [{"for": 1}]})
    (problem,) = check_requests(scenario.autoscaler, scenario.pod, from_scenario=True)
    assert problem.message.endswith("container consumer has none: set workload.requests.cpu")


@pytest.mark.parametrize(("pod", "left"), [({}, 0), ({"limits": {"memory": "128Mi"}}, 113 * 2**20)])
def test_a_pod_level_memory_limit_is_shared_with_the_other_servers(pod, left):
    template = PodTemplate.of({"containers": [APP, {**APP, "name": "second"}], "resources": pod})
    assert template.memory_left_to(template.default) == left
