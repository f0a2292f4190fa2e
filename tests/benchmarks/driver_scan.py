"""How long `scan` takes on a real Prometheus with its default limits, and how that grows with the workloads.

Loading the histories takes several minutes. SCAN_DATA names a folder in which to keep them.
"""

import json
import os
import random
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.consumer.processes import CLI
from tests.consumer.scanning.synthetic import Run, Service, daily
from tests.e2e.backfill import backfill, lines_of, serving

from ._figure import Figure

KINDS = 10  # the others are copies of these
NAME = "serviceNAME"
LINEAR = 1.25  # times the growth of the input


def texts(count, seconds):
    start = int(time.time()) // 3600 * 3600 - seconds
    for kind in range(KINDS):
        rng = random.Random(kind)
        service = Service(
            NAME, daily(rng.uniform(1000, 3000), kind), target=rng.choice([30, 50, 70]), limit=1000 * (kind % 2)
        )
        service.sidecar = (100, 0.1) * (kind % 3 == 0)
        series = Run(service, seconds).series(start, slow=240)
        text = "".join(
            lines_of(name, labels | {"namespace": "NAMESPACE"}, samples) for _, name, labels, samples in series
        )
        for number in range(kind, count, KINDS):
            yield text.replace("NAMESPACE", f"team{number // 10}").replace(NAME, f"service{number}")


def scan(folder, count, seconds):
    """Give the time, the most memory of all its processes together, and the result."""
    folder = folder / f"{count}-{seconds}"
    if not (folder / "data").exists():
        folder.mkdir(parents=True)
        backfill(folder, texts(count, seconds))
    with serving(folder) as url, (folder / "result").open("w") as output:
        began, memory = time.monotonic(), 0
        with psutil.Popen([*CLI, "scan", url, "--json"], stdout=output, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    memory = max(memory, sum(each.memory_info().rss for each in [process, *process.children()]))
                time.sleep(0.5)
    workloads = json.loads((folder / "result").read_text())["workloads"]
    assert sum(bool(each["fit"]) for each in workloads) == count
    return time.monotonic() - began, memory, workloads


def run():
    subprocess.run([*CLI, "scan", "examples/history.jsonl"], check=True, capture_output=True)  # compiles the model
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(os.environ.get("SCAN_DATA", temporary))
        seconds, memory, workloads = scan(folder, 100, 7 * 86400)
        yield Figure("100 workloads over 7 days", f"{seconds:.0f}s", "120s", seconds <= 120)
        yield Figure("  memory", f"{memory / 1e6:.0f} MB", "1 GB", memory <= 1e9)
        error = max(abs(each["fit"]["replica_hours_error"]) for each in workloads)
        counts = [
            sum(each["fit"]["is_trusted"] for each in workloads),
            sum(bool(each["proposal"]) for each in workloads),
        ]
        yield Figure("  worst error", f"{error:.1%}; {counts[0]} trusted, {counts[1]} proposals", "5%", error <= 0.05)
        (few, _, _), (many, memory, _) = (scan(folder, count, 3 * 3600) for count in (100, 1000))
        measured = f"{many:.0f}s and {few:.0f}s: x{many / few:.1f}; {memory / 1e6:.0f} MB"
        yield Figure("1,000 workloads against 100, over 3 hours", measured, "linear", many <= 10 * LINEAR * few)
