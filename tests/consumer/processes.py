"""Real servers and the real command line, as child processes."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

CLI = [sys.executable, "-m", "resource_consumer"]


@contextmanager
def real_server(*arguments):
    command = [sys.executable, "-m", "resource_consumer_server", "--port=0", "--exit-with-stdin", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            status(process.url)
            yield process
        finally:
            process.kill()


def status(url):
    return httpx.get(f"{url}/v1/status", trust_env=False, timeout=30, verify=False).json()


@contextmanager
def closed_port():
    """A port that is ours and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def cli(*arguments, **options):
    return subprocess.run([*CLI, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)
