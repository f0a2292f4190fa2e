"""The whole driver, as a command, with up to 5000 replicas, beside a bare aiohttp client."""

import asyncio
import re
import statistics
import subprocess
import sys
import time

import aiohttp
import uvloop

from ._figure import Figure
from ._outside import cpu_seconds, memory_bytes, require_linux
from ._replicas import replicas

TICKS = 20
MIB = 2**20


def drive(urls, period, ticks, *flags):
    """Give CPU seconds and RSS once in each period, from when the first tick is judged, and what was printed."""
    load = ["--cpu", f"{100 * len(urls)}m", "--memory", f"{100 * len(urls)}Mi", "--metric", "QPS=1000"]
    command = [
        sys.executable,
        "-m",
        "resource_consumer",
        "run",
        *load,
        f"--period={period}",
        f"--for={period * (ticks + 3)}",
    ]
    with subprocess.Popen(
        [*command, *flags, *(f"--target={url}" for url in urls)], stdout=subprocess.PIPE, text=True
    ) as driver:
        output = ""
        for line in driver.stdout:
            output += line
            if " tick " in line[:16]:
                break
        samples, first = [], time.monotonic()
        for tick in range(ticks + 1):
            time.sleep(max(first + tick * period - time.monotonic(), 0))
            samples.append((cpu_seconds(driver.pid), memory_bytes(driver.pid)))
        output += driver.stdout.read()
    assert driver.returncode == 0, output
    return samples, output


async def bare_client(urls):
    lease = {"sequence": 1, "ttl_seconds": 5, "cpu_millicores": 100, "memory_bytes": MIB, "metrics": {"QPS": 1}}

    async def put(url):
        async with client.put(f"{url}/v1/leases/bare", json=lease) as reply:
            await reply.json()

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
        await asyncio.gather(*map(put, urls))
        before = time.process_time()
        for _ in range(TICKS):
            await asyncio.gather(*map(put, urls))
        return (time.process_time() - before) / TICKS


def run():
    require_linux()
    cost = {}
    for count in (100, 1000):
        with replicas(count) as (urls, _):
            samples, _ = drive(urls, 2, TICKS)
            cost[count], bare = (samples[-1][0] - samples[0][0]) / TICKS, uvloop.run(bare_client(urls))
    measured = f"{cost[1000]:.3f}s, {cost[1000] / bare:.1f} x the {bare:.3f}s of a bare client"
    yield Figure("CPU for a tick to 1000 replicas", measured)
    growth = cost[1000] / cost[100]
    yield Figure(
        "the same against 100 replicas", f"{growth:.1f} x {cost[100]:.3f}s", "linear: at most 12 x", growth <= 12
    )

    with replicas(5000) as (urls, _):
        samples, output = drive(urls, 5, 9, "--record=/dev/null")
    missed, size = int(re.search(r"(\d+) missed", output)[1]), max(size for _, size in samples) / MIB
    yield Figure("5000 replicas at the default period: missed ticks of 12", str(missed), "none", not missed)
    yield Figure("5000 replicas and a record: RSS, at most", f"{size:.0f}Mi", "under 300Mi", size < 300)

    with replicas(1000) as (urls, _):
        sizes = [size / MIB for _, size in drive(urls, 1, 10 * TICKS, "--record=/dev/null")[0]]
    yield Figure("RSS with 1000 replicas and a record, at most", f"{max(sizes):.0f}Mi", "under 150Mi", max(sizes) < 150)
    early, late = statistics.median(sizes[TICKS // 2 : TICKS]), statistics.median(sizes[-TICKS // 2 :])
    yield Figure(
        f"RSS after {TICKS} and {10 * TICKS} ticks",
        f"{early:.0f}Mi, {late:.0f}Mi",
        "flat: within 5%",
        late <= 1.05 * early,
    )
