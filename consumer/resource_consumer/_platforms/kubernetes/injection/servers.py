"""Keeping a server in each ready pod, for this run alone."""

import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import anyio
import httpx

from ...._core.answers import Replica
from ...._core.events import ApplicationRead, ReplicaChanged
from ...._core.load import CPU, MEMORY
from ...._core.settings import Settings
from ...._core.units import format_amount
from ...._kube.api import STRATEGIC_MERGE, Api, ApiError, Object
from ...._runtime.stream import Stream
from ...._runtime.tasks import gather
from ...._wire.channel import Channel, HttpChannel, read_status
from ...._workload.template import PodTemplate, amounts
from ..objects import guest_container
from ..pods import FATAL_REASONS, Pods
from .headroom import LEAST_MEMORY, ChannelWithinHeadroom, Headroom, caps

IDLE_SECONDS = 30
_PREFIX = "resource-consumer-"
PORTS = range(20000, 30000)  # below those that the kernel hands out
_MOST_TRIES = 3
_KEEP_ALIVE = 8.0
_SAMPLE_EVERY = 3.0
_RECONCILE_EVERY = 0.5
_OOM_EXIT_CODE = 137


@dataclass(slots=True)
class InjectedServer:
    """The server in one pod, whether it has been injected yet or not. `trouble` says why it is not there."""

    uid: str
    headroom: Headroom = field(default_factory=Headroom)
    runs_as_root: bool = False
    container: str = ""
    port: int = 0
    tries: int = 0
    running: bool = False
    answers: bool = False
    has_answered: bool = False
    is_sampled: bool = False  # the metrics API shows it, with its own start-up over
    contacted_at: float = 0.0
    trouble: str = ""
    of_another_run: str = ""  # the name of another run's container that is running in this pod


class InjectedServers:
    def __init__(
        self,
        api: Api,
        transport: httpx.AsyncBaseTransport,
        stream: Stream,
        settings: Settings,
        pods: Pods,
        *,
        namespace: str,
        image: str,
        url_of: Callable[[str, int], str],
    ) -> None:
        self.by_pod: dict[str, InjectedServer] = {}
        self.settings = replace(settings, protocol="lease", token=secrets.token_hex(24))
        self._api = api
        self._transport = transport
        self._stream = stream
        self._pods = pods
        self._namespace = namespace
        self._image = image
        self._url_of = url_of
        self._name = f"{_PREFIX}{secrets.token_hex(4)}-"
        self._emitted_usage: tuple[dict[str, float], int] | None = None  # the sum, and over how many pods

    @property
    def in_ready_pods(self) -> dict[str, InjectedServer]:
        return {
            name: self.by_pod[name]
            for name, pod in sorted(self._pods.by_name.items())
            if pod.ready and name in self.by_pod
        }

    def replicas(self) -> list[Replica]:
        return [self.replica(name) for name, server in self.in_ready_pods.items() if server.answers]

    def replica(self, name: str) -> Replica:
        return Replica(name, self._url_of(name, self.by_pod[name].port))

    def connect(self, replica: Replica) -> Channel:
        server = self.by_pod[replica.name]

        def on_contact() -> None:
            server.contacted_at = anyio.current_time()

        return ChannelWithinHeadroom(
            HttpChannel(replica.url, self._transport, self.settings), server.headroom, on_contact
        )

    def on_pod(self, name: str, item: Object | None) -> None:
        if item is None:
            self.by_pod.pop(name, None)
            return
        if name not in self.by_pod or self.by_pod[name].uid != item["metadata"]["uid"]:
            self.by_pod[name] = InjectedServer(item["metadata"]["uid"])
        server = self.by_pod[name]
        spec = item["spec"]
        server.headroom.caps = caps(PodTemplate.of(spec))
        server.runs_as_root = spec.get("securityContext", {}).get("runAsUser") == 0
        states = {
            each["name"]: each.get("state", {}) for each in item.get("status", {}).get("ephemeralContainerStatuses", ())
        }
        others = (key for key in states if key.startswith(_PREFIX) and not key.startswith(self._name))
        server.of_another_run = next((key for key in others if "running" in states[key]), "")
        state = states.get(server.container, {})
        server.running = "running" in state
        if not server.running:
            server.answers = False
        waiting = state.get("waiting", {})
        ended = state.get("terminated")
        if waiting.get("reason") in (*FATAL_REASONS, "ErrImagePull"):
            self._note_trouble(name, f"its container cannot start ({waiting['reason']}: {waiting.get('message')})")
        elif ended and "deletionTimestamp" not in item["metadata"]:
            self._note_trouble(name, f"its container ended ({ended.get('reason')}, exit code {ended.get('exitCode')})")
            # An ephemeral container is never restarted. One that ran out of memory is not to be tried again.
            server.container = ""
            if ended.get("exitCode") == _OOM_EXIT_CODE:
                server.tries = _MOST_TRIES

    def _note_trouble(self, name: str, trouble: str) -> None:
        server = self.by_pod.get(name)
        if server and not server.trouble:
            server.trouble = trouble
            self._stream.notice(f"pod {name} takes no load: {trouble}", warning=True)

    async def keep_sampling(self, selector: str) -> None:
        while True:
            await anyio.sleep(_SAMPLE_EVERY)
            with suppress(ApiError):  # the headroom runs out by itself
                await self.sample(selector)

    async def sample(self, selector: str) -> None:
        listed = await self._api.get(
            f"/apis/metrics.k8s.io/v1beta1/namespaces/{self._namespace}/pods", labelSelector=selector
        )
        for item in listed.get("items") or ():
            if server := self.by_pod.get(item["metadata"]["name"]):
                used = {each["name"]: amounts(each["usage"]) for each in item.get("containers") or ()}
                if own := [each for name, each in used.items() if not name.startswith(_PREFIX)]:
                    server.headroom.note(anyio.current_time(), _sum(own))
                if used.get(server.container, {}).get(CPU, 1000) <= 10:
                    server.is_sampled = True
        latest = [server.headroom.latest for server in self.in_ready_pods.values() if server.headroom.latest]
        levels = _sum(latest)
        if latest and self._emitted_usage != (levels, len(latest)):
            self._emitted_usage = levels, len(latest)
            self._stream.emit(ApplicationRead(t=self._stream.clock.now(), levels=levels, pods=len(latest)))

    async def keep_reconciling(self, only: Callable[[], Sequence[str] | None]) -> None:
        """Keep a server alive in each ready pod or, while `only` names some, in those alone."""
        while True:
            chosen = only()
            due = {name: each for name, each in self.in_ready_pods.items() if not chosen or name in chosen}
            await gather(*(self._reconcile(name, each) for name, each in due.items()))
            await anyio.sleep(_RECONCILE_EVERY)

    async def _reconcile(self, name: str, server: InjectedServer) -> None:
        now = anyio.current_time()
        if server.running and (not server.answers or now > server.contacted_at + _KEEP_ALIVE):
            if await read_status(self._transport, self.replica(name).url, self.settings) and server.running:
                is_new = not server.answers
                server.answers = server.has_answered = True
                server.contacted_at = now
                server.trouble = ""
                if is_new:
                    self._stream.emit(ReplicaChanged(t=self._stream.clock.now(), replica=name, change="injected"))
        elif not server.container and server.tries < _MOST_TRIES and not server.of_another_run:
            room = server.headroom.of(MEMORY, now)
            if room >= LEAST_MEMORY:
                await self._add(name, server)
            elif server.headroom.latest:
                too_little = f"its memory limit leaves {format_amount(MEMORY, room)}, too little for a server"
                self._note_trouble(name, too_little)

    async def _add(self, name: str, server: InjectedServer) -> None:
        server.tries += 1
        server.container = f"{self._name}{server.tries}"
        server.port = secrets.choice(PORTS)
        # Whoever can read the pod sees these, so they hold only the token's digest.
        digest = hashlib.sha256(self.settings.token.encode()).hexdigest()
        arguments = [f"--port={server.port}", f"--token-sha256={digest}", f"--exit-when-idle={IDLE_SECONDS}"]
        container = guest_container(server.container, self._image, arguments, pod_runs_as_root=server.runs_as_root)
        path = f"/api/v1/namespaces/{self._namespace}/pods/{name}/ephemeralcontainers"
        try:
            await self._api.call("PATCH", path, {"spec": {"ephemeralContainers": [container]}}, patch=STRATEGIC_MERGE)
        except ApiError as error:
            server.container = ""
            if error.status != 404:
                self._note_trouble(name, str(error))


def _sum(usages: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {resource: sum(each.get(resource, 0) for each in usages) for resource in (CPU, MEMORY)}
