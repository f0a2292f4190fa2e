"""`compose://SERVICE`: that service's running containers, from the host, through their published ports."""

import json
import re
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from .._core.answers import Replica
from .._core.events import ReplicaChanged
from .._core.settings import Settings
from .._errors import ConfigError, RunError
from .._runtime.stream import Stream
from .polling import LookupFailed, PollingPlatform

_LABEL = "com.docker.compose"
_SERVER_PORT = "8080/tcp"
_EVERY_INTERFACE = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
_RECONNECT_PAUSE = 1.0
_SCALE_PATIENCE = 120.0
_MAX_EVENT_BYTES = 2**20


class Compose(PollingPlatform):
    """The docker CLI is costly to start, so it is asked only after the engine has told of a change."""

    def __init__(self, service: str) -> None:
        super().__init__()
        if not re.fullmatch(r"[\w.][\w.-]*", service, re.ASCII):
            raise ConfigError(f"{service!r} is not a Compose service's name: write one such as compose://server")
        self.description = f"compose://{service}"
        self._service = service
        self._project = ""
        self._found: list[Replica] = []
        self._killed: set[str] = set()  # the engine may report one kill several times
        self._stale = True
        self._since = ""  # on the engine's clock, which under Docker Desktop is not ours

    @asynccontextmanager
    async def open(self, stream: Stream, settings: Settings) -> AsyncIterator[None]:
        self._project = ""
        self._since = ""
        self._stale = True
        async with super().open(stream, settings), anyio.create_task_group() as tasks:
            tasks.start_soon(self._follow_engine, stream)
            yield
            tasks.cancel_scope.cancel()

    async def scale(self, count: int) -> None:
        """Start or remove containers, leaving the running ones as they are. Discovery then finds the new set."""
        if count < 0:
            raise ConfigError(f"cannot scale {self._service} to {count} containers: ask for 0 or more")
        up = ["compose", "up", "--detach", "--no-deps", "--no-recreate", "--no-build"]
        try:
            with anyio.fail_after(_SCALE_PATIENCE):
                await _docker(*up, f"--scale={self._service}={count}", self._service)
        except (LookupFailed, TimeoutError) as error:
            cause = str(error) or f"docker compose did not finish in {_SCALE_PATIENCE:.0f}s"
            raise RunError(f"cannot scale {self._service} to {count}: {cause}") from None

    async def confirm(self) -> bool:
        self._stale = True
        return await super().confirm()

    async def look_up(self) -> list[Replica]:
        if self._stale:
            self._stale = False  # before asking, so that a change while we ask is not lost
            try:
                containers = await (self._list_containers() if self._project else self._find_project())
                self._found = [Replica(c["Name"].removeprefix("/"), self._url(c)) for c in containers]
            except BaseException:
                self._stale = True
                raise
        return self._found

    async def _find_project(self) -> list[dict[str, Any]]:
        """Compose resolves the directory, COMPOSE_FILE, COMPOSE_PROJECT_NAME and .env. Labels give its answer."""
        containers = await _running(await _docker("compose", "ps", "--quiet", self._service))
        if not containers:
            raise LookupFailed(
                f"no container of service {self._service} is running: "
                f"start it with `docker compose up --detach {self._service}`"
            )
        self._project = containers[0]["Config"]["Labels"][f"{_LABEL}.project"]
        self._since = max(container["State"]["StartedAt"] for container in containers)
        return containers

    async def _list_containers(self) -> list[dict[str, Any]]:
        return await _running(await _docker("ps", "--quiet", *self._filters()))

    def _filters(self) -> list[str]:
        labels = {"project": self._project, "service": self._service, "oneoff": "False"}
        return [f"--filter=label={_LABEL}.{name}={value}" for name, value in labels.items()]

    def _url(self, container: dict[str, Any]) -> str:
        ports = container["NetworkSettings"]["Ports"] or {}
        published = {port: bindings for port, bindings in ports.items() if bindings and port.endswith("/tcp")}
        if len(published) != 1 and _SERVER_PORT not in published:
            problem = f"publishes {', '.join(published)} but not 8080" if published else "publishes no port"
            raise LookupFailed(
                f"{container['Name'].removeprefix('/')} {problem}: "
                f'give service {self._service} `ports: ["127.0.0.1::8080"]`, or only the port its server listens on'
            )
        bindings = published.get(_SERVER_PORT) or next(iter(published.values()))
        binding = min(bindings, key=lambda binding: ":" in binding["HostIp"])  # IPv4 if there is a choice
        host = _EVERY_INTERFACE.get(binding["HostIp"], binding["HostIp"])
        if ":" in host:
            host = f"[{host}]"
        return f"http://{host}:{binding['HostPort']}"

    async def _follow_engine(self, stream: Stream) -> None:
        while True:
            with suppress(OSError, anyio.IncompleteRead, anyio.DelimiterNotFound):
                await self._read_events(stream)
            # Without events this falls back to asking once for each attempt, and that reports what is wrong.
            self._stale = True
            await anyio.sleep(_RECONNECT_PAUSE)

    async def _read_events(self, stream: Stream) -> None:
        # --since replays what happened between the last look and this subscription.
        command = ["docker", "events", "--format={{json .}}", f"--since={self._since}", *self._filters()]
        command += [f"--filter=event={action}" for action in ("start", "die", "oom")]
        process = await anyio.open_process(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            assert process.stdout
            lines = BufferedByteReceiveStream(process.stdout)
            while True:
                self._note(json.loads(await lines.receive_until(b"\n", _MAX_EVENT_BYTES)), stream)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            with anyio.CancelScope(shield=True):
                await process.aclose()

    def _note(self, event: dict[str, Any], stream: Stream) -> None:
        self._stale = True
        # Podman's shim writes its events flat, with other names.
        if stamp := event.get("timeNano"):
            seconds, nanoseconds = divmod(stamp + 1, 10**9)
            self._since = f"{seconds}.{nanoseconds:09}"
        name = event.get("Actor", {}).get("Attributes", {}).get("name") or event.get("Name", "")
        action = event.get("Action") or event.get("Status")
        if action == "start":
            self._killed.discard(name)
        if action == "oom" and name not in self._killed and any(replica.name == name for replica in self._found):
            self._killed.add(name)
            detail = "the Docker engine reports that it was killed at its memory limit"
            stream.emit(ReplicaChanged(t=stream.clock.now(), replica=name, change="oom_killed", detail=detail))


async def _running(ids: str) -> list[dict[str, Any]]:
    """Inspect the containers, and give those that are replicas now. A `docker compose run` container is none."""
    if not ids.split():
        return []
    # One may have been removed since it was listed. The others are still printed.
    containers = json.loads(await _docker("container", "inspect", *ids.split(), unless="no such container"))
    return [
        container
        for container in containers
        if container["State"]["Status"] in ("running", "paused")
        and container["Config"]["Labels"].get(f"{_LABEL}.oneoff") != "True"
    ]


async def _docker(*arguments: str, unless: str = "") -> str:
    """Run docker, and give its output. A failure raises, `unless` its complaint holds these words."""
    try:
        result = await anyio.run_process(["docker", *arguments], stdin=subprocess.DEVNULL, check=False)
    except OSError as error:
        raise LookupFailed(f"cannot run docker ({error.strerror}): install Docker and put it on PATH") from None
    complaint = " ".join(result.stderr.decode(errors="replace").split())
    if result.returncode and not (unless and unless in complaint.lower()):
        raise LookupFailed(f"`docker {arguments[0]}` failed ({complaint[-300:]}): {_advice(complaint.lower())}")
    return result.stdout.decode(errors="replace")


def _advice(complaint: str) -> str:
    if "no such service" in complaint:
        return "name one that `docker compose config --services` lists"
    if "no configuration file" in complaint:
        return "run this in the project's directory, or set COMPOSE_FILE or COMPOSE_PROJECT_NAME"
    if any(words in complaint for words in ("is not a docker command", "unknown command", "unknown flag")):
        return "install the Docker Compose plugin, version 2 or later"
    if "connect" in complaint:
        return "start Docker, and check that `docker ps` works for this user"
    return "check that `docker compose ps` works here"
