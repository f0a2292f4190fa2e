"""How long `resource-consumer --help` takes."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from ._figure import Figure


def time_once(*command):
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - began


def seconds(*command):
    return statistics.median(time_once(*command) for _ in range(9))


def run():
    ours, bare = (
        seconds(Path(sys.executable).with_name("resource-consumer"), "--help"),
        seconds(sys.executable, "-c", ""),
    )
    yield Figure("--help, median of 9", f"{ours:.2f}s (bare Python {bare:.2f}s)", "under 0.3s", ours < 0.3)
