"""The driver's metrics, checked by promtool and scraped by a real Prometheus."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import pytest

from resource_consumer._core.events import AutoscalerRead
from resource_consumer._views.prometheus import serve_metrics
from tests.consumer.views.test_html import step, tick, virtual_run
from tests.consumer.views.test_prometheus import change, free_port, get

pytestmark = pytest.mark.alone
AWKWARD_NAME = 'pod "a"\\\nß'


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not on PATH")


@contextmanager
def driver(**options):
    port = free_port()
    with serve_metrics("127.0.0.1", port, **options) as listener:
        for event in [
            *virtual_run(),
            change("added", AWKWARD_NAME),
            *tick(41, [AWKWARD_NAME], "metric:QPS"),
            AutoscalerRead(t=42, resource="cpu", total=None, text="unknown"),
            *step(3, "up", milestones={"load_sent": 42, "hpa_saw": 41.5, "pods_ready": 120}),
        ]:
            listener(event)
        yield f"127.0.0.1:{port}", listener


@pytest.mark.parametrize("everything", [False, True])
def test_promtool_has_no_complaint(everything):
    command = [installed("promtool"), "check", "metrics"]
    with driver(per_replica=everything, fine_buckets=everything) as (address, _):
        exposition = get(f"http://{address}/metrics")
    assert ("replica_measured_cpu_cores" in exposition) == everything
    checked = subprocess.run(command, input=exposition, capture_output=True, text=True, timeout=60)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_prometheus_scrapes_the_run_and_sees_a_replica_go(tmp_path):
    program, web = installed("prometheus"), f"127.0.0.1:{free_port()}"

    def query(expression):
        answer = json.loads(get(f"http://{web}/api/v1/query?{urlencode({'query': expression})}"))
        return {row["metric"].get("replica"): float(row["value"][1]) for row in answer["data"]["result"]}

    def wait_for(expression, expected):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with suppress(OSError):  # it is still starting
                if query(expression) == expected:
                    return
            time.sleep(0.2)
        assert query(expression) == expected

    with driver(per_replica=True) as (address, listener):
        job = {"job_name": "driver", "scrape_interval": "1s", "static_configs": [{"targets": [address]}]}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={web}"]
        with subprocess.Popen([program, *flags], cwd=tmp_path) as prometheus:
            try:
                wait_for("up", {None: 1})
                assert query("resource_consumer_driver_ticks_total") == {None: 41}
                assert query("resource_consumer_driver_replica_asked_value") == {AWKWARD_NAME: 100}
                # Each fake replica answers in 2 ms.
                median = query("histogram_quantile(0.5, resource_consumer_driver_reply_seconds_bucket)")
                assert 0.001 < median[None] <= 0.0025
                listener(change("removed", "r1"))
                wait_for("resource_consumer_driver_replica_asked_cpu_cores", {"r0": 0.4, "r2": 0.4})
            finally:
                prometheus.kill()
