"""How far from the grid requests arrive, beside k6."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import anyio

from resource_consumer import ResourceConsumer
from resource_consumer._runtime.clock import Clock

from ._figure import Figure, Limit, SkipError
from ._outside import require_linux
from ._replicas import replicas

PERIOD = 0.1
TICKS = 200
ROUNDS = 3
UVLOOP = {"use_uvloop": True}
K6_SCRIPT = """
import http from 'k6/http';
export const options = {scenarios: {grid: %s}};
export default () => { http.put('%s', JSON.stringify({cpu_millicores: __ITER, memory_bytes: 0, metrics: {}})); };
"""


async def drive(url):
    async with ResourceConsumer(url, period=PERIOD, cpu="100m") as consumer:
        with anyio.move_on_after((TICKS + 0.5) * PERIOD):
            while True:
                await anyio.sleep(0.037)
                consumer.consume_cpu(f"{100 + int(time.monotonic() * 1000) % 50}m")
        await consumer.wait_for_delivery()


def drive_k6(url):
    options = {"executor": "constant-arrival-rate", "rate": 10, "duration": f"{TICKS // 10 + 1}s", "preAllocatedVUs": 2}
    command = ["k6", "run", "--no-usage-report", "--quiet", "--address=", "-"]
    subprocess.run(command, input=K6_SCRIPT % (json.dumps(options), url), text=True, check=True, capture_output=True)


def offsets(send):
    """In milliseconds, from the grid that fits the arrivals best."""
    with replicas(1) as ((url,), arrivals):
        send(url)
    phases = [(time - arrivals[1] + PERIOD / 2) % PERIOD for time in arrivals[:TICKS]]
    return [1000 * (phase - statistics.median(phases)) for phase in phases]


async def cost_of_waiting():
    clock, before = Clock(), time.process_time()
    clock.start()
    for tick in range(1, 51):
        await clock.sleep_until(tick * PERIOD)
    return (time.process_time() - before) / clock.now()


@contextmanager
def busy_cores():
    """A loop for each core, which ends by itself if this process is killed."""
    script = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"
    loops = [subprocess.Popen([sys.executable, "-c", script]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def against_k6(machine, deciles):
    ours, theirs = [], []
    for _ in range(ROUNDS):  # in turns, so that both meet the same noise
        ours.append(offsets(lambda url: anyio.run(drive, url, backend_options=UVLOOP)))
        theirs.append(offsets(drive_k6))
    own, peer = (statistics.quantiles([abs(each) for turn in turns for each in turn], n=10) for turns in (ours, theirs))
    for name, index in deciles.items():
        measured = f"{own[index]:.3f}ms (k6 {peer[index]:.3f}ms)"
        cause = "the kernel may take the core in the millisecond between waking and sending"
        limit = Limit("5ms", own[index] <= 5, cause) if machine == "busy" else None
        what = f"{machine}: arrivals off the grid, {name}"
        yield Figure(what, measured, "no worse than k6", own[index] <= peer[index], limit)
    drift = max((statistics.median(turn[-100:]) - statistics.median(turn[:100]) for turn in ours), key=abs)
    yield Figure(
        f"{machine}: last 100 against first 100, worst turn", f"{drift:+.3f}ms", "within 0.5ms", abs(drift) < 0.5
    )


def run():
    require_linux()
    if not shutil.which("k6"):
        raise SkipError("the comparison needs k6 on the PATH")
    yield from against_k6("quiet", {"median": 4, "p90": 8})
    with busy_cores():
        yield from against_k6("busy", {"p90": 8})
    cost = anyio.run(cost_of_waiting, backend_options=UVLOOP)
    yield Figure("CPU spent on waiting for ticks", f"{cost:.2%} of a core", "1% or less", cost <= 0.01)
