"""What a server costs when nothing is asked of it, and how fast it starts and stops."""

import subprocess
import sys
import time
from statistics import fmean, median

from tests.server.process import MIB, Server, running_server

from ._figure import Figure
from ._outside import cpu_seconds, memory_bytes, millicores_by_window, require_linux

_PLAIN_AIOHTTP = """
import socket
from aiohttp import web
listener = socket.create_server(("127.0.0.1", 0))
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
web.run_app(web.Application(), sock=listener, print=None)
"""


def run():
    require_linux()
    with running_server() as server:
        for _ in range(50):
            server.request("GET", "/metrics")
        cpu = fmean(millicores_by_window(server.process.pid, 10))
        anonymous, resident = (memory_bytes(server.process.pid, field) / MIB for field in ("RssAnon", "VmRSS"))
        yield Figure("idle CPU", f"{cpu:.3f}m", "1m or less", cpu <= 1)
        yield Figure("idle anonymous memory, after 50 scrapes", f"{anonymous:.1f}Mi", "16Mi or less", anonymous <= 16)
        yield Figure("idle resident memory", f"{resident:.1f}Mi")

        server.lease(cpu_millicores=1000)
        start = time.monotonic()
        server.process.terminate()
        server.process.wait()
        yield Figure("SIGTERM to exit, while burning", f"{time.monotonic() - start:.3f} s")

    turns = ((*_start_ours(), *_start_plain()) for _ in range(9))
    listen, answer, cpu, plain, plain_cpu = map(median, zip(*turns, strict=True))
    yield Figure("time to listen, median of 9", f"{listen:.3f} s")
    yield Figure("plain aiohttp: time to answer", f"{plain:.3f} s")
    yield Figure("time to answer", f"{answer:.3f} s", "no slower than plain aiohttp", answer <= plain)
    measured = f"{cpu:.3f} s (aiohttp {plain_cpu:.3f} s)"
    yield Figure("CPU up to the first answer", measured, "half of plain aiohttp's", cpu <= plain_cpu / 2)


def _start_ours():
    start = time.monotonic()
    with running_server() as server:
        listening = time.monotonic() - start
        server.request("GET", "/healthz")
        return listening, time.monotonic() - start, cpu_seconds(server.process.pid)


def _start_plain():
    start = time.monotonic()
    with subprocess.Popen([sys.executable, "-c", _PLAIN_AIOHTTP], stdout=subprocess.PIPE) as process:
        try:
            Server(process).request("GET", "/")
            return time.monotonic() - start, cpu_seconds(process.pid)
        finally:
            process.kill()
