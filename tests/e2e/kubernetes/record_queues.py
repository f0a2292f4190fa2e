"""Record real workers on a real queue, and a real service under a spike: `make queues`. Our driver has no part in it.

Too long for CI, so pytest does not collect this by itself. Each case becomes one line of JSON.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from resource_consumer._core.units import parse_duration
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._scenario.steps import step_at
from tests.consumer.queue_cases import RECORDED, SERVICES, SLOW, WORKERS, recordings, side_by_side

from .cluster import eventually
from .scripted_api import NODE

PROGRAMS = Path(__file__).parent / "programs"
K6_SCRIPT = """
import http from 'k6/http';
export const options = {noConnectionReuse: true, scenarios: {spike: %s}};
export default function () {
  const sent = Date.now();
  const status = http.get(`http://%s:8080/${sent / 1000}`, {timeout: '30s', tags: {name: 'all'}}).status;
  console.log(`${sent / 1000} ${(Date.now() - sent) / 1000} ${status}`);
}
"""

pytestmark = pytest.mark.skipif(not os.environ.get("E2E_KUBERNETES_BED"), reason="needs the testbed")


def save(new):
    kept = [each for each in recordings() if each["name"] not in new] if RECORDED.exists() else []
    lines = [*kept, *({"name": name, **each} for name, each in new.items())]
    RECORDED.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in lines))
    for name, each in new.items():
        print(name, side_by_side(each))


def deployment(cluster, namespace, replicas, program, arguments, grace=1, **container):
    command = ["python", "-S", "-c", (PROGRAMS / program).read_text(), *map(str, arguments)]
    container |= {"name": "app", "image": cluster.image, "imagePullPolicy": "IfNotPresent", "command": command}
    container["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    pod = {"containers": [container], "terminationGracePeriodSeconds": grace, "automountServiceAccountToken": False}
    pod["securityContext"] = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    template = {"metadata": {"labels": {"app": "app"}}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "app"}}, "template": template}
    return named("apps/v1", "Deployment", namespace, spec)


def named(version, kind, namespace, spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "app", "namespace": namespace}, "spec": spec}


def wait_until_ready(cluster, namespace):
    cluster.kubectl("rollout", "status", "deployment/app", "-n", namespace, "--timeout=2m")


@contextmanager
def watching_counts(cluster, namespace, began):
    """Give a list that gets the time and the desired count at each change."""
    command = ["kubectl", f"--context={cluster.context}", "get", "deployment/app", "-n", namespace, "--watch"]
    counts = []

    def follow(lines):
        for count in map(int, lines):
            if not counts or counts[-1][1] != count:
                counts.append([round(time.time() - began, 1) if counts else 0, count])

    with (
        subprocess.Popen([*command, "-o", r"jsonpath={.spec.replicas}{'\n'}"], stdout=subprocess.PIPE) as watch,
        ThreadPoolExecutor() as thread,
    ):
        try:
            thread.submit(follow, watch.stdout)
            eventually(lambda: counts, "the first count")
            yield counts
        finally:
            watch.terminate()


@pytest.fixture
def redis(cluster):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    with socket.create_server((NODE, 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", NODE, "--port", str(port), "--protected-mode", "no", "--save", ""]
    with subprocess.Popen(command, cwd=cluster.folder, stdout=subprocess.DEVNULL) as server:
        time.sleep(1)
        yield port
        server.terminate()


@pytest.mark.usefixtures("with_keda")
def test_record_workers(cluster, redis):
    namespaces = [cluster.new_namespace() for _ in WORKERS]

    def record(number, written):
        time.sleep(7 * number)  # so that the pods do not all start at once
        return record_workers(cluster, namespaces[number], redis, written)

    with ThreadPoolExecutor(len(WORKERS)) as threads:
        recorded = dict(zip(WORKERS, threads.map(record, range(len(WORKERS)), WORKERS.values()), strict=True))
    save(recorded)
    assert all(len(each["counts"]) > 1 for each in recorded.values())


def record_workers(cluster, namespace, port, written):
    scenario = read_scenario(written)
    (step,) = scenario.resolve(scenario.autoscaler)
    queue, ready_after = step.queue.settings, max(scenario.workload.ready_after - scenario.timings.pod_start, 0)
    arguments = NODE, port, namespace, queue.concurrency / queue.rate, queue.concurrency, queue.grace, ready_after
    replicas = scenario.workload.replicas
    cluster.apply(deployment(cluster, namespace, replicas, "redis_worker.py", arguments, round(queue.grace)))
    wait_until_ready(cluster, namespace)
    time.sleep(ready_after + 1 if replicas else 0)
    (trigger,) = written["keda"]["triggers"]
    trigger = trigger | {"metadata": trigger["metadata"] | {"address": f"{NODE}:{port}", "listName": namespace}}
    spec = written["keda"] | {"scaleTargetRef": {"name": "app"}, "triggers": [trigger]}
    with socket.create_connection((NODE, port)) as connection, connection.makefile("rwb") as redis:

        def call(command):
            redis.write(f"{command}\r\n".encode())
            redis.flush()
            return int(redis.readline()[1:])

        began, backlogs, due, sent = time.time() + 2, {}, step.enqueue + 0.5, 0
        with watching_counts(cluster, namespace, began) as counts, ThreadPoolExecutor() as thread:
            for tenth in range(round(step.duration * 10)):
                time.sleep(max(began + tenth / 10 - time.time(), 0))
                if int(due) > sent:
                    call(f"RPUSH {namespace}{' i' * (int(due) - sent)}")
                    sent = int(due)
                if not tenth:
                    thread.submit(cluster.apply, named("keda.sh/v1alpha1", "ScaledObject", namespace, spec))
                due += step.arrivals_at(tenth / 10) / 10
                backlogs[tenth // 10] = max(backlogs.get(tenth // 10, 0), call(f"LLEN {namespace}"))
        interrupted = call(f"INCRBY {namespace}-interrupted 0")
    cluster.kubectl("delete", "namespace", namespace, "--wait=false")
    return {"scenario": written, "counts": counts, "backlogs": [*backlogs.items()], "interrupted": interrupted}


@pytest.mark.skipif(not shutil.which("k6"), reason="needs k6")
@pytest.mark.parametrize("name", SERVICES)
def test_record_a_service(cluster, name):
    written, namespace = SERVICES[name], cluster.new_namespace()
    scenario, workload = read_scenario(written), written["workload"]
    ready_after = scenario.workload.ready_after - scenario.timings.pod_start - 1  # the probe's period
    arguments = parse_duration(workload["queue"]["cpu"]), workload["queue"]["timeout"], ready_after
    container = {"resources": {key: workload[key] for key in ("requests", "limits")}}
    container["readinessProbe"] = {"tcpSocket": {"port": 8081}, "periodSeconds": 1}
    service = named("v1", "Service", namespace, {"selector": {"app": "app"}, "ports": [{"port": 8080}]})
    cluster.apply(deployment(cluster, namespace, 2, "http_service.py", arguments, **container), service)
    wait_until_ready(cluster, namespace)
    time.sleep(5)
    seconds = round(scenario.least_seconds)
    rates = [step_at(scenario.steps, second)[0].arrivals_at(0) for second in range(seconds)]
    stages = [{"target": round(rate), "duration": length} for rate in rates for length in ("0s", "1s")]
    spike = {
        "executor": "ramping-arrival-rate",
        "startRate": round(rates[0]),
        "stages": stages,
        "preAllocatedVUs": 1000,
    }
    address = cluster.get("service", "app", "-n", namespace)["spec"]["clusterIP"]
    target = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"}}
    log = cluster.folder / "requests"
    command = ["k6", "run", "--no-usage-report", "--quiet", "--address=", "--log-format=raw", f"--console-output={log}"]
    watched_from = time.time()
    with watching_counts(cluster, namespace, watched_from) as counts:
        cluster.apply(named("autoscaling/v2", "HorizontalPodAutoscaler", namespace, written["hpa"] | target))
        script = K6_SCRIPT % (json.dumps(spike), address)
        subprocess.run([*command, "-"], input=script, text=True, check=True, timeout=seconds + 90)
    replies = [[*map(float, line.split())] for line in log.read_text().splitlines()]
    began = min(sent for sent, _, _ in replies)
    requests = [[0, 0, 0] for _ in range(seconds + 1)]  # in each second: sent, slow or failed, and failed
    for sent, took, status in replies:
        for column, counts_here in enumerate([True, took > SLOW or status != 200, status != 200]):
            requests[min(int(sent - began), seconds)][column] += counts_here
    counts = [[max(round(time + watched_from - began, 1), 0), count] for time, count in counts]
    save({name: {"scenario": written, "counts": [each for each in counts if each[0] < seconds], "requests": requests}})
    assert len(replies) == pytest.approx(sum(rates), rel=0.01), "k6 kept to its schedule"
