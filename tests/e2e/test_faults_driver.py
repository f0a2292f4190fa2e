"""What befalls the driver: signals, a stepped clock, a full disk, another driver."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.consumer.processes import cli, real_server, status

from .faults import LEASE_SECONDS, PERIOD, is_green, is_idle, running_driver, wait_until

pytestmark = pytest.mark.alone
MI = 2**20
DAY = 86400


@pytest.fixture(scope="module")
def shared_server():
    with real_server() as process:
        yield process.url


@pytest.fixture
def server(shared_server):
    wait_until(lambda: is_idle(shared_server))
    return shared_server


def freeze(process, seconds):
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)


def test_a_killed_drivers_load_ends_with_its_lease(server, tmp_path):
    with running_driver(tmp_path, "--cpu=100m", "--memory=100Mi", "--metric=QPS=30", targets=[server]) as driver:
        driver.wait_for(lambda: status(server)["memory"]["used_bytes"] > 90 * MI)
        driver.process.kill()
        killed = time.monotonic()
    assert LEASE_SECONDS - 2 < wait_until(lambda: is_idle(server)) - killed < LEASE_SECONDS + 1
    wait_until(lambda: status(server)["memory"]["used_bytes"] < 70 * MI, seconds=2)

    def burnt_seconds():
        cpu = status(server)["cpu"]
        return cpu["used_seconds"] - cpu["overhead_seconds"]

    before = burnt_seconds()
    rebuilt = cli("report", driver.record, "--junit", driver.junit)
    assert burnt_seconds() - before < 0.01
    assert "INCOMPLETE" in rebuilt.stdout
    assert not is_green(driver.junit)


def test_a_driver_frozen_for_three_periods_counts_its_misses_and_returns_to_the_grid(server, tmp_path):
    with running_driver(tmp_path, "--metric=QPS=30", targets=[server], seconds=3) as driver:
        driver.wait_for_delivery()
        freeze(driver.process, 3 * PERIOD)
        assert driver.exit_status() == 0
    stall = max(driver.events("ticks_missed"), key=lambda gap: gap.count)
    assert stall.count >= 2  # the third may be less than half a period late
    assert driver.events("tick_sent")[-1].tick >= stall.first + stall.count
    assert f"{sum(gap.count for gap in driver.events('ticks_missed'))} missed" in driver.output
    driver.assert_on_the_grid()


def test_a_driver_frozen_for_longer_than_its_lease_does_not_pass(server, tmp_path):
    with running_driver(tmp_path, "--metric=QPS=30", targets=[server], seconds=LEASE_SECONDS + 2) as driver:
        driver.wait_for_delivery()
        driver.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: is_idle(server))
        driver.process.send_signal(signal.SIGCONT)
        assert driver.exit_status() == 3
    assert not is_green(driver.junit)


def test_an_interrupted_driver_releases_its_load_within_a_second(server, tmp_path):
    # The next tick is far off, so the release cannot be waiting for it.
    with running_driver(tmp_path, "--cpu=50m", "--metric=QPS=30", targets=[server], period=30) as driver:
        driver.wait_for(lambda: not is_idle(server))
        driver.process.terminate()
        interrupted = time.monotonic()
        assert wait_until(lambda: is_idle(server)) - interrupted < 1
        assert driver.exit_status() == 143


def test_ctrl_c_writes_every_output_and_leaves_no_child(tmp_path):
    arguments = ["--metric=QPS=30", "--replicas=2", "--report=run.html"]
    with running_driver(tmp_path, *arguments, start_new_session=True) as driver:
        driver.wait_for_delivery()
        children = psutil.Process(driver.process.pid).children(recursive=True)
        os.killpg(driver.process.pid, signal.SIGINT)  # as a terminal does
        assert driver.exit_status() == 130
    assert [child.is_running() for child in children] == [False, False]
    assert [event.result for event in driver.events("run_ended")] == ["interrupted"]
    assert "<title>INTERRUPTED" in (tmp_path / "run.html").read_text()
    assert not is_green(driver.junit)


@pytest.mark.skipif(not (psutil.LINUX and shutil.which("cc")), reason="needs Linux and cc, to build stepped_clock.c")
def test_a_stepped_wall_clock_moves_no_tick(server, tmp_path):
    library, offset = tmp_path / "stepped_clock.so", tmp_path / "offset"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("stepped_clock.c")], check=True)

    def step_clock(seconds):
        (tmp_path / "next").symlink_to(str(seconds))
        (tmp_path / "next").replace(offset)

    faked = {"LD_PRELOAD": str(library), "CLOCK_OFFSET": str(offset)}
    telling_the_time = (
        "import atexit, time; from resource_consumer._cli.main import main; "
        "atexit.register(lambda: print(time.time())); main()"
    )
    command = [sys.executable, "-c", telling_the_time]
    with running_driver(tmp_path, "--metric=QPS=30", targets=[server], seconds=3, command=command, env=faked) as driver:
        for seconds in (DAY, -DAY):
            driver.wait_for_delivery(2)
            step_clock(seconds)
        driver.wait_for_delivery(2)
        assert driver.exit_status() == 0
    assert float(driver.output.split()[-1]) == pytest.approx(time.time() - DAY, abs=60)
    assert 3 <= driver.events("run_ended")[0].t < 6
    driver.assert_on_the_grid()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit a running process's files")
def test_a_disk_that_fills_in_mid_run_breaks_it_and_releases_the_load(server, tmp_path):
    with running_driver(tmp_path, "--metric=QPS=30", "--report=run.html", targets=[server]) as driver:
        driver.wait_for_delivery()
        room = driver.record.stat().st_size + 2000
        resource.prlimit(driver.process.pid, resource.RLIMIT_FSIZE, (room, room))
        assert driver.exit_status() == 4
    assert is_idle(server)
    assert "cannot write the record" in driver.output
    assert not is_green(driver.junit)
    written = driver.record.read_bytes()
    assert len(written) == room
    whole_lines = written[: written.rindex(b"\n")]
    assert len(driver.events("tick_sent")) >= whole_lines.count(b'"tick_sent"') > 1
    assert "INCOMPLETE" in cli("report", driver.record).stdout


def test_a_disk_that_fills_at_either_end_of_the_run_is_no_pass(server, tmp_path):
    def run_with(room, *arguments):
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
        # One tick, so that records differ in length only by a few digits.
        options = {"targets": [server], "seconds": 0.1, "period": 5, "preexec_fn": limit}
        with running_driver(tmp_path / str(room), "--metric=QPS=30", *arguments, **options) as driver:
            driver.exit_status()
        return driver

    no_room_for_the_report = run_with(MI, "--report=run.html")
    assert [event.result for event in no_room_for_the_report.events("run_ended")] == ["broken"]
    record = run_with(2 * MI).record.read_bytes()
    no_room_for_the_last_line = run_with(len(record) - len(record.splitlines()[-1]) // 2)
    assert no_room_for_the_last_line.events("step_ended")
    for driver in (no_room_for_the_report, no_room_for_the_last_line):
        assert (driver.process.returncode, is_green(driver.junit)) == (4, False)

    no_room_at_all = run_with(0)
    assert no_room_at_all.process.returncode == 4
    assert "free some space" in no_room_at_all.output


def test_two_drivers_on_one_server_add_up_and_each_releases_only_its_own(server, tmp_path):
    with running_driver(tmp_path / "staying", "--metric=QPS=30", targets=[server]) as staying:
        staying.wait_for_delivery()
        with running_driver(tmp_path / "passing", "--metric=QPS=12", targets=[server], seconds=1) as passing:
            passing.wait_for(lambda: status(server)["metrics"] == {"QPS": 42})
            assert passing.exit_status() == 0
        assert status(server)["metrics"] == {"QPS": 30}
        staying.wait_for_delivery(2)
        staying.process.terminate()
        assert staying.exit_status() == 143
    assert is_idle(server)
    assert {event.measured for event in staying.events("load_judged")} == {30}
    assert {event.measured for event in passing.events("load_judged")} == {12}
