"""compose:// against a scripted docker command. The real engine is in tests/e2e."""

import json
import os
import sys

import anyio
import psutil
import pytest

from resource_consumer import ConfigError, RunError
from resource_consumer._core.events import Notice, ReplicaChanged
from resource_consumer._core.settings import Settings
from resource_consumer._platforms.compose import Compose
from resource_consumer._runtime.stream import Stream
from tests.consumer.fakes import real_time

pytestmark = real_time

DOCKER = """
import json, pathlib, sys, time
here, arguments = pathlib.Path(__file__).parent, sys.argv[1:]
with (here / "calls").open("a") as calls:
    print(json.dumps(arguments), file=calls)
state = json.loads((here / "state").read_text())
if state["complaint"]:
    sys.exit(state["complaint"])
if arguments[0] == "events":
    with (here / "events").open() as events:
        for _ in range(3000):
            line = events.readline()
            if line == "end\\n":
                break
            print(line, end="", flush=True)
            time.sleep(0.01)
elif "inspect" in arguments:
    print(json.dumps(state["containers"]))
    if state["vanished"]:
        sys.exit("Error response from daemon: No such container: gone")
elif "ps" in arguments:
    print(*(container["Name"] for container in state["containers"]))
"""


def container(name, ports=None, *, status="running", one_off=False):
    ports = {"8080/tcp": [("127.0.0.1", 4000)]} if ports is None else ports
    return {
        "Name": f"/{name}",
        "State": {"Status": status, "StartedAt": "2025-01-01T00:00:00.5Z"},
        "Config": {"Labels": {"com.docker.compose.project": "lab", "com.docker.compose.oneoff": str(one_off)}},
        "NetworkSettings": {
            "Ports": {
                port: bindings and [{"HostIp": host, "HostPort": str(number)} for host, number in bindings]
                for port, bindings in ports.items()
            }
        },
    }


class Docker:
    def __init__(self, folder):
        self._folder = folder
        (folder / "docker").write_text(f"#!{sys.executable} -S\n{DOCKER}")
        (folder / "docker").chmod(0o755)
        (folder / "events").touch()
        self.set(container("a"))

    def set(self, *containers, complaint="", vanished=False):
        state = {"containers": containers, "complaint": complaint, "vanished": vanished}
        (self._folder / "next").write_text(json.dumps(state))
        os.replace(self._folder / "next", self._folder / "state")

    def tell(self, action, name):
        self.write(json.dumps({"Action": action, "Actor": {"Attributes": {"name": name}}, "timeNano": 7 * 10**9}))

    def write(self, line):
        with (self._folder / "events").open("a") as events:
            events.write(f"{line}\n")

    def calls(self):
        return [json.loads(line) for line in (self._folder / "calls").read_text().splitlines()]


@pytest.fixture
def docker(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    return Docker(tmp_path)


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.01)


def opened(platform, events):
    return platform.open(Stream(events.append), Settings(period=0.5))


def changes(events):
    return [(event.replica, event.change) for event in events if isinstance(event, ReplicaChanged)]


async def refusal():
    with pytest.raises(ConfigError) as caught:
        async with opened(Compose("server"), []):
            pass
    return str(caught.value)


@pytest.mark.parametrize("service", ["", "--help", "a b", "server:8080", "a/b", "a=1", "$(id)", "a\n"])
async def test_only_a_services_name_is_taken(service):
    with pytest.raises(ConfigError, match="compose://server"):
        Compose(service)


@pytest.mark.parametrize(
    ("ports", "url"),
    [
        ({"8080/tcp": [("::", 4001), ("0.0.0.0", 4000)]}, "http://127.0.0.1:4000"),
        ({"8080/tcp": [("::", 4001)]}, "http://[::1]:4001"),
        ({"80/tcp": [("", 1)], "8080/tcp": [("127.0.0.2", 4000)]}, "http://127.0.0.2:4000"),
        ({"8080/tcp": None, "53/udp": [("", 1)], "8081/tcp": [("", 4000)]}, "http://127.0.0.1:4000"),
    ],
)
async def test_a_replica_is_reached_through_its_published_port(docker, ports, url):
    docker.set(container("a", ports))
    (replica,) = await Compose("server").look_up()
    assert (replica.name, replica.url) == ("a", url)


async def test_one_off_stopped_and_vanished_containers_are_no_replicas(docker):
    others = container("run", one_off=True), container("b", {}, status="restarting")
    docker.set(container("a"), container("frozen", status="paused"), *others, vanished=True)
    assert [replica.name for replica in await Compose("server").look_up()] == ["a", "frozen"]


@pytest.mark.parametrize(
    ("containers", "complaint", "fix"),
    [
        ([], "", "docker compose up --detach server"),
        ([container("a", {"8080/tcp": None})], "", "a publishes no port"),
        ([container("a", {"1/tcp": [("", 1)], "2/tcp": [("", 2)]})], "", "1/tcp, 2/tcp but not 8080"),
        ([], "no such service: server", "docker compose config --services"),
        ([], "no configuration file provided: not found", "COMPOSE_FILE"),
        ([], "docker: unknown command: docker compose", "Compose plugin"),
        ([], "Cannot connect to the Docker daemon", "start Docker"),
    ],
)
async def test_a_wrong_set_up_names_its_cause_and_fix(docker, containers, complaint, fix):
    docker.set(*containers, complaint=complaint)
    message = await refusal()
    assert complaint in message
    assert fix in message


async def test_a_missing_docker_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install Docker" in await refusal()


async def test_docker_is_asked_only_after_a_change_and_nothing_is_left_running(docker):
    events, before = [], set(psutil.Process().children())
    async with opened(Compose("server"), events):
        await until(lambda: len(docker.calls()) == 3)
        await anyio.sleep(0.5)
        assert [call[0] for call in docker.calls()] == ["compose", "container", "events"]
        docker.set(container("b"))
        docker.tell("oom", "died-before-the-run")
        docker.tell("oom", "a")
        docker.tell("oom", "a")  # the same kill
        await until(lambda: ("b", "added") in changes(events))
    assert changes(events) == [("a", "added"), ("a", "oom_killed"), ("a", "removed"), ("b", "added")]
    assert set(psutil.Process().children()) <= before


async def test_a_lost_engine_keeps_the_replicas_and_is_followed_again_from_its_last_event(docker):
    events, platform = [], Compose("server")
    async with opened(platform, events):
        docker.tell("start", "a")
        await until(lambda: any(call[0] == "ps" for call in docker.calls()))
        docker.set(complaint="Cannot connect to the Docker daemon")
        docker.write("end")
        await until(lambda: any(isinstance(event, Notice) and event.warning for event in events))
        assert [replica.name for replica in platform.replicas()] == ["a"]
        docker.set(container("a"), container("b"))
        await until(lambda: len(platform.replicas()) == 2 and sum(call[0] == "events" for call in docker.calls()) > 1)
    first, second, *_ = (call for call in docker.calls() if call[0] == "events")
    assert ("--since=2025-01-01T00:00:00.5Z" in first, "--since=7.000000001" in second) == (True, True)


async def test_a_failure_to_scale_breaks_the_run(docker):
    docker.set(complaint="port is already allocated")
    with pytest.raises(RunError, match=r"cannot scale server to 4: .*port is already allocated"):
        await Compose("server").scale(4)
    with pytest.raises(ConfigError, match="0 or more"):
        await Compose("server").scale(-1)


async def test_podmans_events_are_followed_too(docker):
    events = []
    async with opened(Compose("server"), events):
        await until(lambda: len(docker.calls()) == 3)
        docker.set(container("b"))
        docker.write(json.dumps({"Name": "a", "Status": "died", "Type": "container", "time": 7}))
        await until(lambda: ("b", "added") in changes(events))
