"""What was released stays. Lines are added to `released-surface.txt` with a release, and never changed or removed."""

import importlib.util
import json
import logging
from pathlib import Path

import httpx
import pytest

from resource_consumer._core.load import Load
from resource_consumer._core.settings import Settings
from resource_consumer._views.log import logger
from resource_consumer._wire.channel import HttpChannel
from tests.consumer.processes import real_server

from .surface import surface

DATA = Path(__file__).parents[1] / "data"
RELEASED = set((DATA / "released-surface.txt").read_text().splitlines())


def test_nothing_released_is_gone_and_nothing_new_is_required():
    today = set(surface())
    assert sorted(RELEASED - today) == []
    # A new event or function may require what it likes. An old record or call would lack it.
    owners = {line.partition("(")[0] if "(" in line else " ".join(line.split()[:2]) for line in RELEASED}
    required = [line for line in today - RELEASED if line.endswith(", required")]
    assert [line for line in required if {line.partition("(")[0], " ".join(line.split()[:2])} & owners] == []


@pytest.mark.parametrize("module", ["resource_consumer", "resource_consumer._metrics_api", "resource_consumer_server"])
def test_what_manifests_start_with_python_m_is_there(module):
    assert importlib.util.find_spec(f"{module}.__main__")


def test_the_logger_has_its_name():
    assert logger is logging.getLogger("resource_consumer")


def keys(reply, path=""):
    nested = [keys(value, f"{path}{key}.") for key, value in reply.items() if key in ("cpu", "memory")]
    return {path + key for key in reply}.union(*nested)


def test_the_server_answers_a_released_drivers_requests_with_the_released_fields():
    exchanges = json.loads((DATA / "released-wire.json").read_text())
    with real_server() as server, httpx.Client(base_url=server.url, trust_env=False, verify=False) as client:
        for exchange in exchanges:
            reply = client.request(exchange["method"], exchange["path"], json=exchange.get("body"))
            assert reply.status_code == 200, exchange
            assert not exchange.get("reply") or keys(exchange["reply"]) <= keys(reply.json())


async def test_the_driver_sends_a_released_server_only_what_it_knows_and_reads_its_reply():
    (lease,) = (each for each in json.loads((DATA / "released-wire.json").read_text()) if each["method"] == "PUT")

    def released_server(request):
        assert json.loads(request.content) == lease["body"]
        return httpx.Response(200, json=lease["reply"])

    channel = HttpChannel("http://old", httpx.MockTransport(released_server), Settings(1))
    reading = await channel.send(Load({"cpu": 10, "memory": 0, "metric:QPS": 3}), 0, 1)
    assert reading.uptime_seconds == lease["reply"]["uptime_seconds"]
