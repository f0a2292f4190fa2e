"""What befalls a replica, or its name, in the middle of a run."""

import shutil
import signal
import subprocess

import pytest

from tests.consumer.processes import CLI, real_server, status

from .faults import is_green, is_idle, running_driver, wait_until

pytestmark = pytest.mark.alone


def port_of(server):
    return server.url.rpartition(":")[2]


@pytest.fixture(scope="module")
def healthy():
    with real_server() as process:
        yield process


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["hung", "killed"])
def test_a_lost_replica_keeps_its_share_as_a_shortfall_and_delays_no_other(healthy, tmp_path, fault):
    with (
        real_server() as victim,
        running_driver(tmp_path, "--metric=QPS=30", targets=[victim.url, healthy.url], seconds=2) as driver,
    ):
        driver.wait_for_delivery()
        victim.send_signal(fault)
        assert driver.exit_status() == 3
    assert driver.events("run_ended")[0].cause == "unreachable"
    assert not is_green(driver.junit)
    assert driver.outcomes(victim.url)[-1] == "unreachable"
    assert set(driver.outcomes(healthy.url)) == {"delivered"}
    assert {event.asked for event in driver.events("replica_judged")} == {15}
    answered = [event for event in driver.events("request_ended") if healthy.url.endswith(event.replica)]
    assert max(event.t - event.sent for event in answered) < 1
    assert is_idle(healthy.url)
    driver.assert_on_the_grid()


def test_a_replica_restarted_on_the_same_address_is_noticed_and_loaded_again(tmp_path):
    with real_server() as first, running_driver(tmp_path, "--metric=QPS=30", targets=[first.url]) as driver:
        driver.wait_for_delivery()
        first.kill()
        first.wait()
        with real_server(f"--port={port_of(first)}") as second:
            driver.wait_for(lambda: "restarted" in driver.outcomes(second.url))
            driver.wait_for_delivery(2)
            assert status(second.url)["metrics"] == {"QPS": 30}
            driver.process.terminate()
            assert driver.exit_status() == 143  # and not 3: a new identity is not mistaken for a balancer
            assert is_idle(second.url)
    assert driver.outcomes(first.url).count("restarted") == 1
    driver.assert_on_the_grid()


@pytest.fixture
def hosts_file(tmp_path):
    """A file, and a command prefix under which it is all that the system's resolver knows."""
    hosts, nsswitch = tmp_path / "hosts", tmp_path / "nsswitch.conf"
    hosts.touch()
    nsswitch.write_text("hosts: files\n")
    script = 'mount --bind "$0" /etc/hosts && mount --bind "$1" /etc/nsswitch.conf && shift && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "--propagation=private", "sh", "-c", script, hosts, nsswitch]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs Linux's user and mount namespaces, to give one process its own resolver")
    return hosts, prefix


def test_load_outlasts_a_name_that_stops_resolving_and_follows_it_afterwards(healthy, hosts_file, tmp_path):
    hosts, prefix = hosts_file
    hosts.write_text("127.0.0.1 replicas.test\n")
    target = f"dns://replicas.test:{port_of(healthy)}"
    with (
        real_server("--host=127.0.0.2", f"--port={port_of(healthy)}") as successor,
        running_driver(tmp_path, "--metric=QPS=30", targets=[target], command=[*prefix, *CLI]) as driver,
    ):
        driver.wait_for_delivery()
        hosts.write_text("")
        driver.wait_for(lambda: any("keeping the replicas" in event.message for event in driver.events("notice")))
        driver.wait_for_delivery(4)
        assert status(healthy.url)["metrics"] == {"QPS": 30}

        hosts.write_text("127.0.0.2 replicas.test\n")
        driver.wait_for(lambda: "delivered" in driver.outcomes(successor.url))
        wait_until(lambda: is_idle(healthy.url), seconds=2)  # sooner than its lease would end
        driver.process.terminate()
        assert driver.exit_status() == 143
    assert not any(event.outcome.failed for event in driver.events("load_judged"))
    driver.assert_on_the_grid()
