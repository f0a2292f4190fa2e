"""The real docker-compose.yml in a copy of the checkout, so that the user's own lab and out/ are left alone."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from .engine import docker

ROOT = Path(__file__).parents[2]
_FILES = ("Dockerfile", ".dockerignore", "docker-compose.yml", "pyproject.toml", "hatch_build.py", "README.md")
_FOLDERS = ("consumer", "server", "docker", "examples")
# Someone who is neither root nor the image's user.
OWNER = os.getuid() or 1234


def unique_name():
    return f"e2e-{secrets.token_hex(4)}"


def wait_for(find, what, seconds=30, interval=0.1):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"waited {seconds}s for {what}"
        time.sleep(interval)
    return found


def recorded(path, kind):
    """The events of one kind in a record that may still be growing."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if event["kind"] == kind]


class Lab(ExitStack):
    """The folder's name is the project's, as for a user."""

    def __init__(self, engine, image, folder):
        super().__init__()
        self.engine = engine
        self.folder = folder
        self.record = folder / "host.jsonl"
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("COMPOSE_")}
        self.environment |= {"RESOURCE_CONSUMER_IMAGE": image, "PROMETHEUS_PORT": "0"}
        for name in _FOLDERS:
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in _FILES:
            shutil.copy(ROOT / name, folder)
        for path in (folder, *folder.rglob("*")):
            os.chown(path, OWNER, -1)
        self.callback(self.compose, "--profile=prometheus", "down", "--volumes", "--remove-orphans", "--timeout=1")

    def compose(self, *arguments, **options):
        return docker("compose", *arguments, cwd=self.folder, env=self.environment, **options)

    def edit(self, old, new):
        file = self.folder / "docker-compose.yml"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def containers(self, service="server"):
        return sorted(self.compose("ps", "--quiet", service).stdout.split())

    def url(self, container, port=8080):
        (binding,) = self.engine.inspect(container)["NetworkSettings"]["Ports"][f"{port}/tcp"]
        assert binding["HostIp"] == "127.0.0.1"
        return f"http://127.0.0.1:{binding['HostPort']}"

    def start_servers(self, count):
        self.compose("up", "--detach", f"--scale=server={count}", "server")
        containers = self.containers()
        for container in containers:
            wait_for(lambda container=container: get(f"{self.url(container)}/healthz"), "a server to answer")
        return containers

    def start(self, *command):
        """A command in the background, ended with the lab. `finish` gives its exit status and output."""
        return self.enter_context(self._process(command))

    def drive(self, *arguments):
        run = ["run", "--target=compose://server", f"--record={self.record}", *arguments]
        return self.start(sys.executable, "-m", "resource_consumer", *run)

    @contextmanager
    def _process(self, command):
        log = self.folder / f"{unique_name()}.log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            ) as process,
        ):
            process.finish = lambda: (process.wait(90), log.read_text())
            try:
                yield process
            finally:
                process.terminate()
                try:
                    process.wait(15)
                finally:
                    process.kill()
                    print(log.read_text())  # pytest shows it after a failure


def get(url, **parameters):
    """The reply, or None while nothing answers there."""
    try:
        return httpx.get(url, params=parameters, trust_env=False, verify=False).raise_for_status()
    except httpx.HTTPError:
        return None
