"""`docker compose up`, as the manual tells it."""

import json
import stat
import time
from datetime import datetime

import pytest

from .engine import docker
from .lab import OWNER, get, recorded, wait_for

pytestmark = pytest.mark.alone
PERIOD = 2  # of examples/compose.yaml


def test_up_runs_the_scenario_rebalances_and_leaves_the_users_report(lab, engine):
    record = lab.folder / "out/record.jsonl"
    lab.start("docker", "compose", "up", "--build")
    wait_for(record.exists, "the driver to start", 60)
    wait_for(lambda: any(step["name"] == "hold" for step in recorded(record, "step_started")), "the plateau")
    (driver,), first_three = lab.containers("driver"), lab.containers()
    assert len(first_three) == 3

    lab.start("docker", "compose", "up", "--scale", "server=5")
    wait_for(lambda: recorded(record, "tick_sent")[-1]["replicas"] == 5, "a tick to five replicas")
    wait_for(lambda: len(lab.containers()) == 5, "five containers")  # an address resolves before its container runs
    servers = lab.containers()
    assert set(first_three) < set(servers)
    time.sleep(3)  # the new servers start under their CPU limit
    usage = engine.usage(servers, 5)
    assert [each.millicores for each in usage] == [pytest.approx(120, rel=0.05)] * 5
    assert [each.mebibytes for each in usage] == [pytest.approx(60, abs=2)] * 5

    assert docker("wait", driver).stdout.strip() == "0", docker("logs", driver).stdout
    assert {engine.inspect(server)["State"]["Health"]["Status"] for server in first_three} == {"healthy"}
    ticks = recorded(record, "tick_sent")
    on_the_grid = [tick["tick"] for tick in ticks if not tick["reshared"]]
    assert on_the_grid == list(range(len(on_the_grid)))
    began = datetime.fromisoformat(recorded(record, "run_started")[0]["started_at"])
    newest = max(datetime.fromisoformat(engine.inspect(server)["State"]["StartedAt"]) for server in servers)
    rebalanced = next(tick["t"] for tick in ticks if tick["replicas"] == 5)
    assert rebalanced - (newest - began).total_seconds() < PERIOD / 2  # look-ups are an eighth of it apart

    report = lab.folder / "out/report.html"
    assert "passed" in report.read_text().lower()
    assert report.stat().st_mode & stat.S_IRUSR
    assert {path.stat().st_uid for path in (report.parent, *report.parent.iterdir())} == {OWNER}


def test_the_health_check_fails_without_a_server_and_starts_no_python(lab, built_image):
    services = json.loads(lab.compose("config", "--format=json").stdout)["services"]
    _, program, *arguments = (word.replace("$$", "$") for word in services["server"]["healthcheck"]["test"])
    assert program == "bash"
    assert "python" not in " ".join(arguments)
    result = docker("run", "--rm", f"--entrypoint={program}", built_image, *arguments, check=False)
    assert (result.returncode, "refused" in result.stderr) == (1, True)


def test_the_prometheus_profile_scrapes_the_driver_and_every_replica(lab):
    services = json.loads(lab.compose("--profile=prometheus", "config", "--format=json").stdout)["services"]
    image = services["prometheus"]["image"]
    if docker("image", "inspect", image, check=False).returncode and docker("pull", image, check=False).returncode:
        pytest.skip(f"{image} cannot be pulled, and there is no prometheus on PATH to make a stand-in of")
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}

    lab.compose("--profile=prometheus", "up", "--detach")
    (prometheus,) = lab.containers("prometheus")

    def values(query):
        reply = get(f"{lab.url(prometheus, 9090)}/api/v1/query", query=query)
        return {s["metric"]["job"]: float(s["value"][1]) for s in reply.json()["data"]["result"]} if reply else {}

    wait_for(lambda: values("sum by (job) (up)") == {"driver": 1, "server": 3}, "every target to be scraped")
    wait_for(lambda: values("count by (job) (QPS > 0)") == {"server": 3}, "the scenario's metric", 10)
