import socket
import subprocess
import sys

import pytest

from .process import COMMAND, running_server


def test_an_early_connection_waits_and_sigterm_ends_a_busy_server():
    with running_server() as server:
        assert server.first_line == f"listening on http://127.0.0.1:{server.port}\n"
        assert server.lease(cpu_millicores=500)["applied"]
        server.process.terminate()
        assert server.process.wait(5) == 0
        assert server.process.stdout.read() == b""


def test_sigterm_is_handled_during_start_up():
    """Status 0 shows that a handler ran, which is what PID 1 needs: the default action gives -15."""
    with running_server() as server:
        server.process.terminate()
        assert server.process.wait(5) == 0


def test_the_end_of_stdin_ends_the_server():
    with running_server() as server:
        server.process.stdin.close()
        assert server.process.wait(5) == 0


def test_a_taken_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = subprocess.run([*COMMAND, f"-port={port}"], capture_output=True, text=True, timeout=10)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert f"cannot listen on 127.0.0.1 port {port}" in line


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("__main__", {"aiohttp", "asyncio", "uvloop"}),
        ("_http", {"resource_consumer", "aiohttp", "anyio", "pydantic", "psutil", "prometheus_client"}),
    ],
)
def test_start_up_imports_no_more_than_it_needs(module, unwanted):
    script = f"import sys, resource_consumer_server.{module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
