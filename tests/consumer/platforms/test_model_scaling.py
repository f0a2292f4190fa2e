"""Real server processes, scaled by the model."""

import json
from itertools import groupby

import httpx
import pytest

from resource_consumer import ConfigError, DeliveryError, ResourceConsumer, run_scenario
from resource_consumer._platforms.local import Local
from resource_consumer._platforms.options import TargetOptions
from resource_consumer._platforms.scaled import Scaled
from resource_consumer._platforms.targets import choose_platform
from resource_consumer._scenario.reader import read_scenario
from tests.consumer.autoscaling.test_hpa_controller import named, resource
from tests.consumer.fakes import real_time
from tests.consumer.processes import real_server
from tests.consumer.simulation.test_plan import AT_ONCE

pytestmark = [pytest.mark.anyio, real_time]
QUICK = {"period": "100ms", "model": {"sync_period": "100ms", "metrics_resolution": "100ms", "pod_start": 0}}


def recorded(path, kind):
    return [event for event in map(json.loads, path.read_text().splitlines()) if event["kind"] == kind]


async def test_measured_usage_starts_and_stops_processes(tmp_path):
    hpa = {"maxReplicas": 3, "metrics": [named("Pods", "AverageValue", 10)], "behavior": AT_ONCE}
    steps = [
        {"metrics": {"q": 25}, "expect": {"path": [1, 3], "within": "60s", "hold": "300ms"}},
        {"metrics": {"q": 3}, "expect": {"replicas": 1, "within": "60s", "hold": "1.5s"}},
    ]
    await run_scenario({**QUICK, "hpa": hpa, "steps": steps}, record=(record := tmp_path / "record"))

    (started,) = recorded(record, "run_started")
    assert (started["target"], started["predicted"]) == ("1 local server scaled by the HPA model", False)
    assert "a sync every 0.1s, a sample every 0.1s, pods ready after 0s" in recorded(record, "notice")[0]["message"]
    assert [(each["desired"], each["ready"]) for each in recorded(record, "scale_changed")][:2] == [(1, 1), (3, 1)]
    assert {each["replica"] for each in recorded(record, "replica_judged") if each["outcome"] == "delivered"} == {
        "local-1",
        "local-2",
        "local-3",
    }
    sampled = [each for each in recorded(record, "hpa_decided") if each["sampled_from"] is not None]
    assert sampled
    assert all(each["t"] - 30 < each["sampled_from"] < each["t"] + 1 for each in sampled), "in the run's own time"
    gone = [each["replica"] for each in recorded(record, "replica_changed") if each["change"] == "removed"]
    assert sorted(gone) == ["local-2", "local-3"]
    assert [each for each in recorded(record, "request_ended") if each["failure"]] == []


async def test_the_library_scales_to_zero_on_an_external_metric_and_the_process_ends():
    hpa = {"minReplicas": 0, "maxReplicas": 2, "metrics": [named("External", "Value", 10)], "behavior": AT_ONCE}
    platform = choose_platform(read_scenario({**QUICK, "hpa": hpa, "steps": [{"for": 1}]}), TargetOptions())
    consumer = ResourceConsumer(platform, period="100ms")
    consumer.set_external_metric("q", "failing")
    async with consumer:
        (replica,) = platform.replicas()
        await consumer.hold_replicas(1, duration="300ms")
        consumer.set_external_metric("q", 0)
        await consumer.wait_for_replicas(0, within="30s")
        async for event in consumer.events():
            if event.kind == "replica_changed":
                break
        consumer.set_external_metric("q", 10)
        await consumer.wait_for_replicas(1, within="60s")
        assert [each.name for each in platform.replicas()] == ["local-2"]
        with pytest.raises(httpx.ConnectError):
            httpx.get(replica.url, trust_env=False, verify=False)


async def test_a_resource_that_no_step_drives_is_read_all_the_same():
    hpa = {"maxReplicas": 2, "metrics": [resource("memory", "AverageValue", "5Mi")]}  # less than an idle server holds
    steps = [{"expect": {"replicas": 2, "ready": False, "within": "30s"}}]
    workload = QUICK.get("workload", {}) | {"baseline": {"memory": 0}}
    (ended,) = await run_scenario({**QUICK, "workload": workload, "hpa": hpa, "steps": steps})
    assert "hpa_decided" in ended.milestones


async def test_the_librarys_hpa_scales_local_servers_and_needs_their_requests():
    assert isinstance(
        ResourceConsumer(workload={"requests": {"cpu": "100m"}}, hpa={"maxReplicas": 2})._platform, Scaled
    )
    assert isinstance(ResourceConsumer(workload={"requests": {"cpu": "100m"}})._platform, Local)
    with pytest.raises(ConfigError, match=r"set workload\.requests\.cpu"):
        ResourceConsumer(hpa={"maxReplicas": 2})


async def test_on_fixed_addresses_it_says_that_nothing_scales(caplog):
    with real_server() as server:
        async with ResourceConsumer(server.url, period="100ms", metrics={"q": 1}, hpa={"maxReplicas": 2}):
            assert "`hpa` scales nothing here" in caplog.text


async def test_local_servers_keep_to_the_pods_limit():
    scenario = {"period": "1s", "workload": {"pod": {"limits": {"cpu": "30m"}}}, "steps": [{"cpu": "100m", "for": 2}]}
    with pytest.raises(DeliveryError, match="limit of 30m"):
        await run_scenario(scenario)


async def test_a_rollout_and_a_kill_replace_local_servers_and_their_own_usage_is_no_other_load(tmp_path):
    workload = {"replicas": 2, "baseline": {"memory": "50Mi"}, "startup": {"memory": "20Mi", "for": "1s"}}
    steps = [{"metrics": {"q": 8}, "rollout": True}, {"kill": 1, "expect": {"replicas": 2, "within": "60s"}}]
    await run_scenario({**QUICK, "workload": workload, "steps": steps}, record=(record := tmp_path / "record"))
    retired = [each["replica"] for each in recorded(record, "replica_changed") if each["change"] == "retired"]
    assert retired == ["local-2", "local-1", "local-3"]
    assert {each["desired"] for each in recorded(record, "scale_changed")} == {2}
    assert recorded(record, "other_load_seen") == []


async def test_replicas_that_are_not_the_runs_own_cannot_be_replaced():
    with real_server() as server, pytest.raises(ConfigError, match="replaces pods, which cannot be done"):
        await run_scenario({"steps": [{"kill": 1}]}, server.url)


async def test_kedas_model_wakes_real_processes_and_puts_them_to_sleep(tmp_path):
    keda = {"pollingInterval": 1, "cooldownPeriod": 0, "triggers": [{"type": "redis"}]}
    steps = [
        {"external": {"redis": value}, "expect": {"replicas": count, "within": "60s"}}
        for value, count in ((8, 2), (0, 0))
    ]
    await run_scenario({**QUICK, "workload": {"replicas": 0}, "keda": keda, "steps": steps}, record=tmp_path / "record")
    counts = [each["desired"] for each in recorded(tmp_path / "record", "scale_changed")]
    assert [count for count, _ in groupby(counts)] == [0, 1, 2, 0]


@pytest.mark.slow
async def test_a_formula_over_a_mean_scales_real_processes_until_a_source_is_unreachable(tmp_path):
    triggers = [{"type": "redis", "name": name} for name in ("mean", "extra")]
    modifiers = {"formula": "mean + extra", "target": "10", "metricType": "Value"}
    keda = {"pollingInterval": 1, "minReplicaCount": 1, "maxReplicaCount": 3, "triggers": triggers}
    keda |= {"advanced": {"scalingModifiers": modifiers}, "fallback": {"failureThreshold": 2, "replicas": 3}}
    steps = [
        {"external": {"mean": 16, "extra": 1}, "expect": {"replicas": 2, "within": "60s"}},
        {"external": {"extra": "unreachable"}, "expect": {"replicas": 2, "hold": "4s"}},
    ]
    scenario = {**QUICK, "keda": keda, "triggers": {"mean": {"per_pod": True}}, "steps": steps}
    await run_scenario(scenario, record=tmp_path / "record")
    counts = [each["desired"] for each in recorded(tmp_path / "record", "scale_changed")]
    assert [count for count, _ in groupby(counts)] == [1, 2]


@pytest.mark.slow
async def test_local_processes_drain_a_queue_once_they_have_a_node(tmp_path):
    keda = {"pollingInterval": 1, "maxReplicaCount": 2, "triggers": [{"type": "redis"}]}
    model = QUICK["model"] | {"node_start": "2s", "spare_pods": 1, "pods_per_node": 1}
    steps = [{"enqueue": 400, "expect": {"backlog": 0, "within": "60s"}}]
    scenario = {**QUICK, "model": model, "workload": {"replicas": 0, "queue": {"rate": 50}}, "keda": keda}
    await run_scenario(scenario | {"steps": steps}, record=(record := tmp_path / "record"))

    changes, reads = recorded(record, "scale_changed"), recorded(record, "queue_read")
    wanted, ready = (next(each["t"] for each in changes if each[key] == 2) for key in ("desired", "ready"))
    assert ready > wanted + 2
    first, emptied = (
        next(each["t"] for each in changes if each["ready"]),
        next(r["t"] for r in reads if not r["backlog"]),
    )
    assert 50 * (emptied - first) + 50 * (emptied - ready) == pytest.approx(400, rel=0.25)
    assert [each["reason"] for each in recorded(record, "platform_noted") if each["subject"] == "nodes"] == [
        "Unschedulable",
        "Scheduled",
    ]
