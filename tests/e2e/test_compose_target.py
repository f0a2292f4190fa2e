"""compose:// from the host, judged by the engine's own statistics."""

import anyio
import pytest

from resource_consumer._platforms.compose import Compose

from .engine import docker
from .lab import recorded, wait_for

pytestmark = pytest.mark.alone


def wait_for_delivery(lab, replicas):
    """Until both resources have arrived on that many replicas, counting from now."""
    seen = len(recorded(lab.record, "load_judged"))

    def arrived():
        newest = recorded(lab.record, "load_judged")[seen:][-2:]
        return [(event["replicas"], event["outcome"]) for event in newest] == [(replicas, "delivered")] * 2

    wait_for(arrived, f"the load to arrive on {replicas} replicas")


def test_the_total_is_split_exactly_and_holds_through_scaling_and_a_kill(lab, engine, monkeypatch):
    def assert_split_over(count, seconds=4, within=0.05):
        wait_for_delivery(lab, count)
        servers = [server for server in lab.containers() if server != one_off]
        usage = engine.usage(servers, seconds)
        print(count, usage)
        assert [each.millicores for each in usage] == [pytest.approx(600 / count, rel=within)] * count
        assert [each.mebibytes for each in usage] == [pytest.approx(300 / count, abs=2)] * count
        return set(servers)

    lab.start_servers(3)
    one_off = engine.inspect(lab.compose("run", "--detach", "--service-ports", "server").stdout.strip())["Id"]
    lab.callback(docker, "rm", "--force", one_off)
    driver = lab.drive("--cpu=600m", "--memory=300Mi", "--period=1s", "--for=3m")
    three = assert_split_over(3, seconds=10, within=0.02)

    # From elsewhere, by Compose's variables, and with a changed file that would make a plain `up` recreate them all.
    for name, value in {**lab.environment, "COMPOSE_FILE": str(lab.folder / "docker-compose.yml")}.items():
        monkeypatch.setenv(name, value)
    lab.edit("timeout: 4s", "timeout: 3s")
    anyio.run(Compose("server").scale, 5)
    five = assert_split_over(5)
    assert three < five

    docker("kill", min(five))
    assert assert_split_over(4) == five - {min(five)}
    anyio.run(Compose("server").scale, 2)
    assert assert_split_over(2) < five

    driver.terminate()
    status, output = driver.finish()
    assert status == 143, output
    assert "oom_killed" not in {event["change"] for event in recorded(lab.record, "replica_changed")}
    assert recorded(lab.record, "ticks_missed") == []
    anyio.run(Compose("server").scale, 0)
    assert set(lab.containers()) <= {one_off}


def test_cpu_above_the_limit_exits_3_and_names_the_limit(lab, engine):
    servers = lab.start_servers(1)
    driver = lab.drive("--cpu=800m", "--period=1s", "--for=6s")
    wait_for(lambda: recorded(lab.record, "load_judged"), "the first reading")
    assert engine.usage(servers, 3)[0].millicores == pytest.approx(500, rel=0.05)
    status, output = driver.finish()
    assert status == 3
    assert "saturated at its limit of 500m" in output.splitlines()[-1]


def test_memory_above_the_limit_is_held_just_under_it_unless_a_kill_is_allowed(lab, engine):
    lab.edit("interval: 30s", "interval: 1s")  # a health check must fit in what is left
    (server,) = lab.start_servers(1)
    driver = lab.drive("--memory=400Mi", "--period=1s", "--for=12s")

    def is_full():  # saturation is known at once, but fresh pages can take seconds to fill on a virtual machine
        readings = [event["measured"] for event in recorded(lab.record, "load_judged") if event["measured"]]
        return len(readings) > 1 and readings[-1] < 1.01 * readings[-2]

    wait_for(is_full, "the memory to stop rising")
    assert 256 - 12 < engine.usage([server], 2)[0].mebibytes < 256
    status, output = driver.finish()
    assert status == 3
    assert "saturated at its limit of 256Mi" in output.splitlines()[-1]
    state = engine.inspect(server)["State"]
    assert (state["Running"], state["OOMKilled"], state["Health"]["Status"]) == (True, False, "healthy")

    (lab.folder / "oom.yaml").write_text("period: 1s\nsteps: [{memory: 400Mi, for: 8s, allow: [oom]}]\n")
    status, output = lab.drive("oom.yaml").finish()
    assert status == 0
    assert "allowed: oom killed" in output
    state = engine.inspect(server)["State"]
    assert (state["Running"], state["OOMKilled"]) == (False, True)
    assert [event["change"] for event in recorded(lab.record, "replica_changed")] == ["added", "oom_killed", "removed"]


def test_a_wrong_set_up_exits_2_with_the_fix(lab):
    def refusal():
        status, output = lab.drive("--cpu=100m").finish()
        assert status == 2
        return output

    assert "start it with `docker compose up --detach server`" in refusal()

    file = lab.folder / "docker-compose.yml"
    lab.edit('ports: ["127.0.0.1::8080"]', "")
    lab.compose("up", "--detach", "--scale=server=1", "server")
    assert "publishes no port" in refusal()

    file.write_text("services: {other: {image: other}}")
    assert "docker compose config --services" in refusal()
    file.unlink()
    assert "COMPOSE_FILE" in refusal()
    lab.environment["COMPOSE_PROJECT_NAME"] = lab.folder.name
    assert "publishes no port" in refusal(), "the name alone finds the project"
