import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from resource_consumer._cli.main import main
from tests.consumer.processes import CLI, cli, closed_port, real_server, status


@pytest.fixture
def command(monkeypatch, capsys):
    """The command line in this process, for what ends before any load is sent."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["resource-consumer", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    return run


def test_a_run_shows_each_tick_and_passes():
    done = cli("run", "--metric", "QPS=30", "--replicas", 2, "--period", "200ms", "--for", "500ms")
    assert (done.returncode, done.stderr) == (0, "")
    assert "tick 0   x2  QPS      30/30     delivered" in done.stdout
    assert done.stdout.endswith("PASSED\n")


def test_load_that_never_arrived_exits_3():
    with closed_port() as port:
        done = cli("run", "--target", f"http://127.0.0.1:{port}", "--cpu", "10m", "--period", "100ms", "--for", "200ms")
    assert done.returncode == 3
    assert "UNDELIVERED: cpu asked 10m, measured nothing (unreachable" in done.stdout


@pytest.mark.parametrize(
    ("number", "exit_status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGKILL, -9)]
)
@pytest.mark.slow
def test_a_signal_leaves_no_server_behind(number, exit_status):
    arguments = ["run", "--metric", "QPS=1", "--period", "100ms", "--for", "60s"]
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    driver = subprocess.Popen([*CLI, *arguments], stdout=subprocess.PIPE, text=True)
    signal.signal(signal.SIGHUP, inherited)
    with driver:
        next(line for line in driver.stdout if "delivered" in line)
        (server,) = psutil.Process(driver.pid).children()
        driver.send_signal(number)
        assert ("INTERRUPTED" in driver.stdout.read()) == (exit_status > 0)
        assert driver.wait(20) == exit_status
    gone, alive = psutil.wait_procs([server], timeout=0 if exit_status > 0 else 10)
    assert gone or alive[0].status() == psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_a_signal_that_is_sent_to_the_process_and_then_to_its_group_is_one(tmp_path):
    arguments = ["run", "--metric", "QPS=1", "--period", "100ms", "--for", "60s", "--junit", tmp_path / "t.xml"]
    with subprocess.Popen([*CLI, *arguments], stdout=subprocess.PIPE, text=True, start_new_session=True) as driver:
        next(line for line in driver.stdout if "delivered" in line)
        driver.terminate()
        first_at = time.monotonic()
        while time.monotonic() < first_at + 0.1:  # the echo may come before the run has ended, or after
            os.killpg(driver.pid, signal.SIGTERM)
            time.sleep(0.002)
        assert "INTERRUPTED" in driver.stdout.read()
    assert (driver.returncode, "stopped before the end" in (tmp_path / "t.xml").read_text()) == (143, True)


@pytest.mark.slow
def test_a_second_signal_does_not_wait_for_the_release():
    with real_server() as server:
        arguments = ["run", "--target", server.url, "--metric", "QPS=1", "--period", "1m", "--for", "5m"]
        with subprocess.Popen([*CLI, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as driver:
            while not status(server.url)["metrics"] and driver.poll() is None:
                time.sleep(0.05)
            server.send_signal(signal.SIGSTOP)  # so that the release hangs
            while driver.poll() is None:
                driver.send_signal(signal.SIGINT)
                time.sleep(0.05)
            assert driver.returncode == 130
            assert b"stopped again" in driver.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--cpu 250", "did you mean 250m"),
        ("--memory 400m", "did you mean 400Mi"),
        ("--metric QPS", "NAME=VALUE"),
        ("--metric a=1 --metric a=2", "twice"),
        ("--cpu 1m --for soon", "'soon' is not a duration"),
        ("--cpu 1m --for 0s", "no time"),
        ("--cpu 1m --replicas 0", "1 to 256"),
        ("--cpu 1m --replicas two", "'two'"),
        ("--cpu 1m --protocol grpc", "auto, lease or upstream"),
        ("--cpu 1m --protocol upstream --period 500ms", "whole seconds"),
        ("--cpu 1m --target localhost:8080", "http://HOST:PORT"),
        ("--cpu 1m --target http://127.0.0.1:99999", "1 to 65535"),
        ("--cpu 1m --target dns://localhost", "dns://localhost:8080"),
        ("--cpu 1m --target http://127.0.0.1:1 --target http://127.0.0.1:1/", "2 times"),
        ("--cpus 1m", "--cpu"),
        ("", "no load is given"),
    ],
)
def test_bad_input_gets_one_line_and_exit_status_2(command, arguments, message):
    status, out, err = command("run", *arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_help_has_examples_and_version_is_printed(command):
    assert "resource-consumer run --cpu 250m" in command("--help")[1]
    assert command("--version")[:2] == (0, "resource-consumer 0.2.0\n")


def test_a_closed_pipe_ends_neither_the_run_nor_its_record(tmp_path):
    arguments = ["run", "--metric", "QPS=1", "--period", "100ms", "--for", "300ms", "--record", tmp_path / "run.jsonl"]
    with subprocess.Popen([*CLI, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as driver:
        driver.stdout.close()
        assert (driver.stderr.read(), driver.wait(30)) == (b"", 0)
    assert '"exit_status":0' in (tmp_path / "run.jsonl").read_text().splitlines()[-1]


def test_a_refused_run_leaves_no_earlier_pass_in_its_junit_file(command, tmp_path):
    junit, scenario = tmp_path / "junit.xml", tmp_path / "scenario.yaml"
    junit.write_text('<testsuite><testcase name="passed earlier"/></testsuite>')
    scenario.write_text("steps: []")
    assert [command("run", "--junit", path)[0] for path in (junit, scenario)] == [2, 2]
    assert "<error" in junit.read_text()
    assert scenario.read_text() == "steps: []"
