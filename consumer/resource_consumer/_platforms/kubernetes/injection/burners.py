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
from ..pods import HOPELESS, Pods
from .headroom import LEAST_MEMORY, ChannelWithinHeadroom, Headroom, caps

IDLE_SECONDS = 30
_PREFIX = "resource-consumer-"
PORTS = range(20000, 30000)  # below those that the kernel hands out
_MOST_TRIES = 3
_KEEP_ALIVE, _SAMPLE_EVERY, _TEND_EVERY = 8.0, 3.0, 0.5


@dataclass(slots=True)
class Burner:
    """One pod's, be it there yet or not. `trouble` is why it is not."""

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
    of_another_run: str = ""


class Burners:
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
        self.by_pod: dict[str, Burner] = {}
        self.settings = replace(settings, protocol="lease", token=secrets.token_hex(24))
        self._api, self._transport, self._stream, self._pods = api, transport, stream, pods
        self._namespace, self._image, self._url_of = namespace, image, url_of
        self._name = f"{_PREFIX}{secrets.token_hex(4)}-"
        self._told: tuple[dict[str, float], int] | None = None

    @property
    def in_ready_pods(self) -> dict[str, Burner]:
        return {
            name: self.by_pod[name]
            for name, pod in sorted(self._pods.by_name.items())
            if pod.ready and name in self.by_pod
        }

    def replicas(self) -> list[Replica]:
        return [self.replica(name) for name, burner in self.in_ready_pods.items() if burner.answers]

    def replica(self, name: str) -> Replica:
        return Replica(name, self._url_of(name, self.by_pod[name].port))

    def connect(self, replica: Replica) -> Channel:
        burner = self.by_pod[replica.name]

        def on_contact() -> None:
            burner.contacted_at = anyio.current_time()

        return ChannelWithinHeadroom(
            HttpChannel(replica.url, self._transport, self.settings), burner.headroom, on_contact
        )

    def on_pod(self, name: str, item: Object | None) -> None:
        if item is None:
            self.by_pod.pop(name, None)
            return
        if name not in self.by_pod or self.by_pod[name].uid != item["metadata"]["uid"]:
            self.by_pod[name] = Burner(item["metadata"]["uid"])
        burner, spec = self.by_pod[name], item["spec"]
        burner.headroom.caps = caps(PodTemplate.of(spec))
        burner.runs_as_root = spec.get("securityContext", {}).get("runAsUser") == 0
        states = {
            each["name"]: each.get("state", {}) for each in item.get("status", {}).get("ephemeralContainerStatuses", ())
        }
        others = (key for key in states if key.startswith(_PREFIX) and not key.startswith(self._name))
        burner.of_another_run = next((key for key in others if "running" in states[key]), "")
        state = states.get(burner.container, {})
        burner.running = "running" in state
        burner.answers &= burner.running
        if (waiting := state.get("waiting", {})).get("reason") in (*HOPELESS, "ErrImagePull"):
            self._trouble(name, f"its container cannot start ({waiting['reason']}: {waiting.get('message')})")
        elif (death := state.get("terminated")) and "deletionTimestamp" not in item["metadata"]:
            self._trouble(name, f"its container ended ({death.get('reason')}, exit code {death.get('exitCode')})")
            # An ephemeral container is never restarted. One that ran out of memory is not to be tried again.
            burner.container, burner.tries = "", _MOST_TRIES if death.get("exitCode") == 137 else burner.tries

    def _trouble(self, name: str, trouble: str) -> None:
        if (burner := self.by_pod.get(name)) and not burner.trouble:
            burner.trouble = trouble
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
            if burner := self.by_pod.get(item["metadata"]["name"]):
                used = {each["name"]: amounts(each["usage"]) for each in item.get("containers") or ()}
                if own := [each for name, each in used.items() if not name.startswith(_PREFIX)]:
                    burner.headroom.note(anyio.current_time(), _sum(own))
                burner.is_sampled |= used.get(burner.container, {}).get(CPU, 1000) <= 10
        latest = [burner.headroom.latest for burner in self.in_ready_pods.values() if burner.headroom.latest]
        if latest and self._told != (told := (_sum(latest), len(latest))):
            self._told = told
            self._stream.emit(ApplicationRead(t=self._stream.clock.now(), levels=told[0], pods=told[1]))

    async def keep_tending(self, only: Callable[[], Sequence[str] | None]) -> None:
        while True:
            await gather(
                *(self._tend(name, each) for name, each in self.in_ready_pods.items() if name in (only() or [name]))
            )
            await anyio.sleep(_TEND_EVERY)

    async def _tend(self, name: str, burner: Burner) -> None:
        now = anyio.current_time()
        if burner.running and (not burner.answers or now > burner.contacted_at + _KEEP_ALIVE):
            if await read_status(self._transport, self.replica(name).url, self.settings) and burner.running:
                is_new = not burner.answers
                burner.answers = burner.has_answered = True
                burner.contacted_at, burner.trouble = now, ""
                if is_new:
                    self._stream.emit(ReplicaChanged(t=self._stream.clock.now(), replica=name, change="injected"))
        elif not burner.container and burner.tries < _MOST_TRIES and not burner.of_another_run:
            if (room := burner.headroom.of(MEMORY, now)) >= LEAST_MEMORY:
                await self._add(name, burner)
            elif burner.headroom.latest:
                self._trouble(name, f"its memory limit leaves {format_amount(MEMORY, room)}, too little for a server")

    async def _add(self, name: str, burner: Burner) -> None:
        burner.tries += 1
        burner.container, burner.port = f"{self._name}{burner.tries}", secrets.choice(PORTS)
        # Whoever can read the pod sees these, so they hold only the token's digest.
        digest = hashlib.sha256(self.settings.token.encode()).hexdigest()
        arguments = [f"--port={burner.port}", f"--token-sha256={digest}", f"--exit-when-idle={IDLE_SECONDS}"]
        container = guest_container(burner.container, self._image, arguments, pod_runs_as_root=burner.runs_as_root)
        path = f"/api/v1/namespaces/{self._namespace}/pods/{name}/ephemeralcontainers"
        try:
            await self._api.call("PATCH", path, {"spec": {"ephemeralContainers": [container]}}, patch=STRATEGIC_MERGE)
        except ApiError as error:
            burner.container = ""
            if error.status != 404:
                self._trouble(name, str(error))


def _sum(usages: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {resource: sum(each.get(resource, 0) for each in usages) for resource in (CPU, MEMORY)}
