"""What clusters do that the testbed does not: admission, firewalls, old versions. And the room for injected load."""

from types import SimpleNamespace

import httpx
import pytest

from resource_consumer import ConfigError
from resource_consumer._core.answers import Replica
from resource_consumer._core.settings import Settings
from resource_consumer._core.units import MIB
from resource_consumer._kube.api import Api
from resource_consumer._kube.reference import Kind, Reference
from resource_consumer._platforms.kubernetes import admission, doctor
from resource_consumer._platforms.kubernetes.injection.checks import check_loads
from resource_consumer._platforms.kubernetes.injection.headroom import Headroom, caps
from resource_consumer._platforms.kubernetes.own_workload import OwnWorkload
from resource_consumer._platforms.kubernetes.problems import Caution
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._scenario.workload_checks import most_ready_pods
from resource_consumer._workload.template import PodTemplate
from tests.consumer.autoscaling.test_hpa_controller import resource


class Answering(Api):
    credentials = SimpleNamespace(server="https://api", context="test")

    def __init__(self, answer):
        self.handle_async_request = httpx.MockTransport(answer).handle_async_request


def scenario(*steps, **hpa):
    hpa = {"maxReplicas": 8, "metrics": [resource()], **hpa}
    return read_scenario({"workload": {"requests": {"cpu": "100m"}}, "hpa": hpa, "steps": list(steps) or [{"for": 1}]})


def pod(**cpus):
    return PodTemplate.of(
        {"containers": [{"name": name, "resources": {"requests": {"cpu": cpu}}} for name, cpu in cpus.items()]}
    )


@pytest.mark.parametrize(
    ("admitted", "change"),
    [
        (pod(consumer="250m"), "gives container consumer requests of cpu 250m"),
        (pod(consumer="100m", mesh="150m"), "adds container mesh, which requests cpu 150m"),
    ],
)
def test_a_change_by_admission_stops_a_run_only_if_it_would_be_blamed_on_the_hpa(admitted, change):
    (problem,) = admission.check_changes(scenario({"cpu": "130m", "expect": {"replicas": 3}}), admitted)
    assert (change in problem, "calls for 2 here and not 3" in problem, isinstance(problem, Caution)) == (
        True,
        True,
        False,
    )
    for step in ({"cpu": {"replicas": 3}, "expect": {"replicas": 3}}, {"cpu": "130m", "expect": {"replicas": [2, 3]}}):
        (problem,) = admission.check_changes(scenario(step), admitted)
        assert (change in problem, isinstance(problem, Caution)) == (True, True)
    assert admission.check_changes(scenario(), pod(consumer="100m")) == []


async def test_a_dropped_tolerance_is_refused_and_the_servers_warning_is_passed_on():
    warning = {"Warning": '299 - "unknown field \\"tolerance\\", sorry"'}
    api, heard = (
        Answering(lambda _: httpx.Response(201, json={"spec": {"behavior": {"scaleUp": {}}}}, headers=warning)),
        [],
    )
    api.on_warning = heard.append
    with pytest.raises(ConfigError, match=r"drops the HPA's behavior\.scaleUp\.tolerance"):
        await OwnWorkload(scenario(behavior={"scaleUp": {"tolerance": "0.02"}}), "image", None).try_autoscalers(api)
    assert {*heard} == {'unknown field "tolerance", sorry'}


@pytest.mark.parametrize(
    ("kind", "selector", "refused"),
    [
        ("services", None, False),
        ("services", {"app": "shop"}, False),
        ("poddisruptionbudgets", {}, True),
        ("poddisruptionbudgets", {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["db"]}]}, True),
    ],
)
async def test_a_selector_that_takes_nearly_anything_is_found(kind, selector, refused):
    items = [{"metadata": {"name": "all"}, "spec": {"selector": selector}}]
    api = Answering(lambda request: httpx.Response(200, json={"items": items * request.url.path.endswith(kind)}))
    assert bool(await admission.check_neighbours(api, OwnWorkload(scenario(), "image", "team").pod)) == refused


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (503, '{"kind": "Status", "message": "dial tcp 10.0.0.5:8080: i/o timeout"}', "cannot reach pod a"),
        (503, '{"message": "read tcp: connection reset by peer"}', "strict mTLS"),
        (503, '{"message": "dial tcp 10.0.0.5:8080: connect: connection refused"}', "add --inject"),
        (401, '{"error": "the token is missing"}', "RESOURCE_CONSUMER_TOKEN"),
        (200, "<!doctype html>" + "<p>a</p>" * 99, "(HTTP 200, with an HTML page)"),
        (404, '{"errors": [' + '"a", ' * 99 + '"a"]}', "(HTTP 404, with JSON of another kind)"),
    ],
)
async def test_a_blocked_proxy_is_told_from_a_pod_that_is_no_consumer(status, body, words):
    transport = httpx.MockTransport(lambda _: httpx.Response(status, content=body.encode()))
    (problem,) = await doctor.check_consumer(transport, Replica("a", "http://a"), Settings())
    assert words in problem


@pytest.mark.parametrize(("window", "warns"), [("1m0.5s", True), ("19s", False)])
async def test_slow_samples_are_pointed_out(window, warns):
    api = Answering(lambda _: httpx.Response(200, json={"items": [{"window": window}]}))
    assert bool(await doctor.check_sampling(api, "team", 15)) == warns


def test_a_pod_is_capped_only_where_every_container_is():
    limits = [{"cpu": "1", "memory": "100Mi"}, {"memory": "50Mi"}]
    spec = {"containers": [{"name": str(n), "resources": {"limits": each}} for n, each in enumerate(limits)]}
    assert caps(PodTemplate.of(spec)) == {"memory": 150 * MIB}
    assert caps(PodTemplate.of(spec | {"resources": {"limits": {"cpu": "2"}}}))["cpu"] == 2000


def test_the_room_follows_the_applications_peak_and_is_none_where_that_is_unknown():
    room = Headroom()
    room.caps = {"memory": 1000 * MIB}
    assert (room.of("memory", 0), room.of("cpu", 0)) == (0, float("inf"))
    for now, used in ((0, 500), (100, 100)):
        room.note(now, {"cpu": 0, "memory": used * MIB})
        assert room.of("memory", now) == 400 * MIB
    room.note(350, {"cpu": 0, "memory": 100 * MIB})
    assert (room.of("memory", 350), room.of("memory", 500)) == (840 * MIB, 0)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"memory": "50Mi"}, "ContainerResource"),
        ({"metrics": {"QPS": 1}}, "permanent sidecar"),
        ({"cpu": "1", "expect": {"recommendation": {"cpu": "1"}}}, "VPA"),
        ({"cpu": "1", "allow": ["oom"]}, "never risks"),
        ({"cpu": {"replicas": 2}}, "write an amount"),
    ],
)
def test_injection_refuses_what_it_cannot_move(step, words):
    source = {"name": "memory", "container": "consumer", "target": {"type": "AverageValue", "averageValue": "1Gi"}}
    read = scenario(
        {**step, "for": 1}, metrics=[resource(), {"type": "ContainerResource", "containerResource": source}]
    )
    (problem,) = check_loads(read.steps, read.autoscaler)
    assert words in problem


@pytest.mark.parametrize(
    ("kind", "owner", "owned"),
    [
        ("Deployment", ("ReplicaSet", "web-5d8f"), True),
        ("Deployment", ("ReplicaSet", "web-canary-5d8f"), False),
        ("Deployment", ("StatefulSet", "web-db"), False),
        ("Deployment", None, False),
        ("StatefulSet", ("StatefulSet", "web"), True),
        ("StatefulSet", ("StatefulSet", "web-db"), False),
        ("Rollout", ("ReplicaSet", "web-5d8f"), True),
    ],
)
def test_a_pod_that_only_matches_the_selector_is_not_the_workloads(kind, owner, owned):
    owners = [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
    assert Reference("a", kind, "web").owns({"metadata": {"ownerReferences": owners}}, Kind("", kind, "")) == owned


@pytest.mark.parametrize(("count", "needed"), [(2, 3), (4, 4)])
def test_a_rollout_needs_room_to_surge_unless_a_pod_may_go_first(count, needed):
    read = scenario({"expect": {"replicas": count}}, {"rollout": True})
    assert most_ready_pods(read.steps, 1, read.workload.strategy) == needed
