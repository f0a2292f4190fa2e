"""Record real HPAs under real load, through kube-state-metrics and the kubelet's cAdvisor: `make history`.

Too long for CI, so pytest does not collect this by itself. The series go to HISTORY_RECORD, as OpenMetrics.
"""

import json
import lzma
import os
import random
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from .cluster import CLI

MINUTES = int(os.environ.get("HISTORY_MINUTES", 40))
SEED = int(os.environ.get("HISTORY_SEED", 1))
STATE = Path("/var/tmp/testbed-kubernetes")
NODE = "10.88.0.1"
KEPT = (
    "kube_horizontalpodautoscaler_(info|spec_.*|status_.*)|kube_deployment_status_replicas_ready|kube_replicaset_owner"
    "|kube_pod_(owner|created|status_(ready|ready_time|scheduled_time)|(init_)?container_resource_(requests|limits))"
    "|container_(cpu_usage_seconds_total|cpu_cfs_(throttled_)?periods_total|memory_working_set_bytes)"
)

pytestmark = pytest.mark.skipif(
    not all(map(os.environ.get, ("TESTBED_METRICS_SERVER", "TESTBED_KUBE_STATE_METRICS", "E2E_KUBERNETES_BED"))),
    reason="needs the testbed, TESTBED_METRICS_SERVER and TESTBED_KUBE_STATE_METRICS",
)


def scenario(workload, least, most, target, steps, *, resource="cpu", window=None):
    metric = {"name": resource, "target": {"type": "Utilization", "averageUtilization": target}}
    hpa = {"minReplicas": least, "maxReplicas": most, "metrics": [{"type": "Resource", "resource": metric}]}
    if window is not None:
        hpa["behavior"] = {"scaleDown": {"stabilizationWindowSeconds": window}}
    steps = [step | {"allow": ["saturation", "other_load"]} for step in steps]
    return {"workload": {"replicas": least} | workload, "hpa": hpa, "steps": steps}


def scenarios():
    rng, whole = random.Random(SEED), f"{MINUTES + 5}m"

    def stairs(minutes, low, high):
        return [
            {"cpu": f"{rng.randint(low, high)}m", "for": f"{minutes}m"} for _ in range((MINUTES + 5) // minutes + 1)
        ]

    shape = {"low": "50m", "high": f"{245 - 15 * (SEED % 4)}m", "every": f"{20 - 2 * (SEED % 3)}m"}
    wave = [{"cpu": {"wave": shape}, "for": whole}]
    sidecar = {"requests": {"cpu": "40m"}, "sidecar": {"container": "proxy", "requests": {"cpu": "20m"}}}
    slow = {
        "requests": {"cpu": "60m"},
        "baseline": {"cpu": "12m"},
        "startup": {"cpu": "100m", "for": "30s", "ready_after": "35s"},
    }
    capped = {"requests": {"cpu": "60m"}, "limits": {"cpu": "60m"}}
    holding = {"requests": {"cpu": "10m", "memory": "64Mi"}, "baseline": {"memory": "50Mi"}}
    return {
        "wave": scenario({"requests": {"cpu": "50m"}}, 2, 10, 60, wave),
        "sidecar": scenario(sidecar, 1, 8, 50, stairs(3, 30, 170), window=60),
        "slow-start": scenario(slow, 1, 8, 70, stairs(4, 20, 140), window=120),
        "oversized": scenario({"requests": {"cpu": "40m"}}, 4, 8, 70, stairs(5, 20, 50)),
        "capped": scenario(capped, 1, 2, 70, [{"cpu": "40m", "for": "10m"}, {"cpu": "160m", "for": whole}]),
        "memory": scenario(holding, 1, 3, 60, [{"cpu": "10m", "for": whole}], resource="memory"),
    }


@contextmanager
def running(command, log):
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            process.terminate()


def prometheus_command(folder):
    keep = [
        {"source_labels": ["__name__"], "regex": KEPT, "action": "keep"},
        {"source_labels": ["namespace"], "regex": "history-.*", "action": "keep"},
        {"regex": "image", "action": "labeldrop"},
    ]
    tls = {"ca_file": f"{STATE}/ca.crt", "cert_file": f"{STATE}/admin.crt", "key_file": f"{STATE}/admin.key"}
    kubelet = {"scheme": "https", "metrics_path": "/metrics/cadvisor", "tls_config": tls}
    jobs = [("kube-state-metrics", "127.0.0.1:8180", {}), ("kubelet", f"{NODE}:10250", kubelet)]
    scrapes = [
        {"job_name": name, "static_configs": [{"targets": [target]}], "metric_relabel_configs": keep, **more}
        for name, target, more in jobs
    ]
    (folder / "prometheus.json").write_text(
        json.dumps({"global": {"scrape_interval": "15s"}, "scrape_configs": scrapes})
    )
    flags = f"--config.file={folder}/prometheus.json", f"--storage.tsdb.path={folder}/data"
    return ["prometheus", *flags, f"--web.listen-address={NODE}:9090"]


def open_metrics(seconds):
    form = {"query": f'{{namespace!=""}}[{seconds}s]'}
    answer = httpx.post(f"http://{NODE}:9090/api/v1/query", data=form, trust_env=False, timeout=120).json()
    for series in answer["data"]["result"]:
        name = series["metric"].pop("__name__")
        labels = ",".join(f"{key}={json.dumps(value)}" for key, value in series["metric"].items())
        yield from (f"{name}{{{labels}}} {value} {time}\n" for time, value in series["values"])


def test_record_a_history(cluster):
    folder = cluster.folder
    exporter = [os.environ["TESTBED_KUBE_STATE_METRICS"], f"--kubeconfig={os.environ['KUBECONFIG']}"]
    exporter += ["--host=127.0.0.1", "--port=8180", "--telemetry-host=127.0.0.1", "--telemetry-port=8181"]
    with ExitStack() as stack:
        stack.enter_context(running(exporter, folder / "exporter.log"))
        stack.enter_context(running(prometheus_command(folder), folder / "prometheus.log"))
        runs = []
        for name, written in scenarios().items():
            namespace = f"history-{name}"
            cluster.kubectl("create", "namespace", namespace)
            stack.callback(cluster.kubectl, "delete", "namespace", namespace, "--wait=false")
            (folder / f"{name}.json").write_text(json.dumps(written))
            flags = "--target=k8s", f"--kube-context={cluster.context}", f"--image={cluster.image}", "-n", namespace
            runs.append(
                stack.enter_context(running([*CLI, "run", folder / f"{name}.json", *flags], folder / f"{name}.log"))
            )
        for _ in range(MINUTES * 6):
            time.sleep(10)
            assert [run.poll() for run in runs] == [None] * len(runs), f"a run has ended: see {folder}"
        with lzma.open(os.environ.get("HISTORY_RECORD", folder / "history.xz"), "wt") as file:
            file.writelines(open_metrics(MINUTES * 60 + 60))
