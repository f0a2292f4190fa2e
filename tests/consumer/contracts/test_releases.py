"""What users keep from a release still works: its scenarios, its records and, of the last one, its image.

Each folder of `data/releases` is named for a release's commit. That code ran the scenario and wrote the rest, so
nothing there is ever edited.
"""

import json
import logging
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest

from resource_consumer import plan_scenario
from resource_consumer._core.answers import Reading
from resource_consumer._core.events import Outcome
from resource_consumer._core.load import Load
from resource_consumer._core.settings import Settings
from resource_consumer._scenario.reader import read_scenario
from resource_consumer._views.log import logger
from resource_consumer._views.record import read_record
from resource_consumer._wire.channel import HttpChannel, read_status
from tests.consumer.processes import cli, real_server

RELEASES = Path(__file__).parents[1] / "data/releases"
EXCHANGES = json.loads((RELEASES / "6e3c3ed/server.json").read_text())
LEASE, STATUS = EXCHANGES[:2]
# As each release printed them at the end of its run.
SUMMARIES = {
    "c177c2e": [
        "does it go up?: passed in 4s",
        "cpu 60.9m of 60m, QPS 32.001 of 32.001, queue 5 of 5",
        "cpu 69.8m of 70m",
        "8 ticks, 0 missed",
        "24 requests, 0 failed",
    ],
    "6e3c3ed": [
        "up: passed in 6s; 1 -> 2 replicas; cpu 59.6m of 60m, QPS 35 of 35",
        "never overloaded; 0.00798 replica-hours, 2 at the peak; 1 change, 0 reversals; cpu slack 78%",
        "15 ticks, 0 missed; 27 requests, 0 failed",
        "PASSED, with 1 warning",
    ],
}
COUNTS = {"c177c2e": [1, 2, 1], "6e3c3ed": [1, 2]}


@pytest.fixture(params=SUMMARIES)
def release(request):
    return RELEASES / request.param


def lines_of(release):
    return [json.loads(line) for line in (release / "record.jsonl").read_text().splitlines()]


def test_a_record_opens_with_every_event_and_field(release):
    lines = lines_of(release)
    del lines[0]["format"]
    for line, event in zip(lines, read_record(release / "record.jsonl"), strict=True):
        assert {name: getattr(event, name) for name in line} == line


def test_a_record_gives_its_summary_and_its_reports(release, tmp_path):
    done = cli("report", release / "record.jsonl", "--junit", tmp_path / "j.xml", "--report", tmp_path / "r.html")
    assert done.returncode == 0, done.stderr
    assert [part for part in SUMMARIES[release.name] if part not in done.stdout] == []
    page = (tmp_path / "r.html").read_text()
    cases = " ".join(case.get("name") for case in ElementTree.parse(tmp_path / "j.xml").iter("testcase"))
    assert "<title>PASSED" in page
    for step in lines_of(release)[0]["steps"]:
        assert step in page
        assert step in cases


def test_a_scenario_means_what_its_release_read(release):
    started = lines_of(release)[0]
    from_file = read_scenario(release / "scenario.yaml")
    from_record = read_scenario(started["scenario"])
    assert (from_file.name, [step.name for step in from_file.steps]) == (started["name"], started["steps"])
    assert from_file.hpa == from_record.hpa
    assert [step.expect for step in from_file.steps] == [step.expect for step in from_record.steps]


@pytest.mark.parametrize("source", ["file", "record"])
def test_a_scenario_plans_the_counts_of_its_run(release, source):
    plan = plan_scenario(release / "scenario.yaml" if source == "file" else lines_of(release)[0]["scenario"])
    assert plan.result == "passed", plan.message
    assert [count for _, count in plan.replicas] == COUNTS[release.name]
    asked = {"c177c2e": [60, 70, 100], "6e3c3ed": [60, 73.3, 80, 60]}[release.name]
    assert [step.due["cpu"] for step in plan.steps] == pytest.approx(asked, abs=0.1)


def test_the_logger_has_its_documented_name():
    assert logger is logging.getLogger("resource_consumer")


def answering(reply):
    return httpx.MockTransport(lambda request: httpx.Response(200, json=reply))


async def test_the_driver_sends_a_released_server_only_what_it_knows_and_reads_its_replies():
    def released_server(request):
        assert json.loads(request.content) == LEASE["body"]
        return httpx.Response(200, json=LEASE["reply"])

    channel = HttpChannel("http://old", httpx.MockTransport(released_server), Settings(1))
    reading = await channel.send(Load({"cpu": 10, "memory": 0, "metric:QPS": 3}, steady_cpu=True), 0, 1)
    assert reading.uptime_seconds == LEASE["reply"]["uptime_seconds"]
    assert (await read_status(answering(STATUS["reply"]), "http://old", Settings())).metrics == {"QPS": 3}


async def test_the_driver_reads_a_released_store_of_external_metrics():
    reply = json.loads((RELEASES / "6e3c3ed/store.json").read_text())
    channel = HttpChannel("http://old", answering(reply), Settings(), is_store=True)
    reading = await channel.send(Load({"external:queue": 3}), 0, 1)
    assert isinstance(reading, Reading)
    assert (reading.metrics, reading.cpu.used_seconds) == ({"queue": 3}, 0)


async def test_an_older_server_that_could_hide_other_load_is_refused_with_the_fix():
    cpu = {name: value for name, value in LEASE["reply"]["cpu"].items() if name != "other_processes_seconds"}
    channel = HttpChannel("http://older", answering(LEASE["reply"] | {"cpu": cpu}), Settings())
    failure = await channel.send(Load({"cpu": 10}), 0, 1)
    assert failure.outcome is Outcome.REFUSED
    assert "build its image anew" in failure.detail


def keys(reply, path=""):
    nested = [keys(value, f"{path}{key}.") for key, value in reply.items() if key in ("cpu", "memory")]
    return {path + key for key in reply}.union(*nested)


def test_the_server_answers_the_released_requests_with_the_released_fields():
    with real_server() as server, httpx.Client(base_url=server.url, trust_env=False, verify=False) as client:
        for exchange in EXCHANGES:
            reply = client.request(exchange["method"], exchange["path"], json=exchange.get("body"))
            assert reply.status_code == 200, exchange
            assert not exchange.get("reply") or keys(exchange["reply"]) <= keys(reply.json())
