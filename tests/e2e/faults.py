"""A real driver process to disturb, followed through its record."""

import os
import subprocess
import time
from contextlib import contextmanager
from itertools import pairwise
from xml.etree import ElementTree

from resource_consumer._views.record import read_record
from tests.consumer.processes import CLI, status

PERIOD = 0.25
LEASE_SECONDS = 5


def wait_until(condition, seconds=30):
    """Return the moment at which `condition` was first seen to hold."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still not so after {seconds}s"
        time.sleep(0.02)
    return time.monotonic()


def is_idle(url):
    held = status(url)
    return not (held["cpu"]["level_millicores"] or held["memory"]["level_bytes"] or held["metrics"])


def is_green(junit):
    return not any(element.tag in ("error", "failure") for element in ElementTree.parse(junit).iter())


class Driver:
    def __init__(self, process, folder):
        self.process = process
        self.record = folder / "run.jsonl"
        self.junit = folder / "run.xml"
        self.output = ""

    def events(self, kind):
        try:
            if b"\n" not in self.record.read_bytes():
                return []
        except FileNotFoundError:  # the driver first makes the file and removes it, to see that it can write there
            return []
        return [event for event in read_record(self.record) if event.kind == kind]

    def outcomes(self, url):
        judged = self.events("replica_judged")
        return [event.outcome for event in judged if event.replica == url.removeprefix("http://")]

    def wait_for(self, condition):
        def holds():
            ended = self.process.poll() is not None
            held = condition()
            assert held or not ended, f"the driver ended first: {self.process.stdout.read()}"
            return held

        wait_until(holds)

    def wait_for_delivery(self, intervals=1):
        """Until that many more intervals have been delivered."""

        def delivered():
            return sum(event.outcome.arrived for event in self.events("load_judged"))

        goal = delivered() + intervals
        self.wait_for(lambda: delivered() >= goal)

    def exit_status(self):
        self.output = self.process.communicate(timeout=60)[0]
        print(self.output)  # pytest shows it beside a failure
        assert "Traceback" not in self.output
        assert "internal error" not in self.output
        return self.process.returncode

    def assert_on_the_grid(self):
        """Every tick was sent near its own time or counted as missed, and none crowded the next."""
        sent = [event for event in self.events("tick_sent") if not event.reshared]
        missed = [tick for gap in self.events("ticks_missed") for tick in range(gap.first, gap.first + gap.count)]
        ticks = sorted([event.tick for event in sent] + missed)
        assert ticks == list(range(len(ticks)))
        assert all(event.due == event.tick * PERIOD <= event.t < event.due + PERIOD for event in sent)
        assert min(later.t - earlier.t for earlier, later in pairwise(sent)) > PERIOD / 4


@contextmanager
def running_driver(folder, *arguments, targets=(), seconds=60, period=PERIOD, command=CLI, env=None, **options):
    folder.mkdir(exist_ok=True)
    arguments = [*arguments, *(f"--target={target}" for target in targets), f"--for={seconds}s", f"--period={period}s"]
    with subprocess.Popen(
        [*command, "run", *arguments, "--record=run.jsonl", "--junit=run.xml"],
        cwd=folder,
        # Under a limit on file sizes, Python would leave truncated bytecode behind.
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    ) as process:
        try:
            yield Driver(process, folder)
        finally:
            process.kill()
