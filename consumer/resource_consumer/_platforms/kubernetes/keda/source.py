"""The driver's side of the pod that KEDA's triggers read."""

import json
import time
from collections.abc import Callable
from contextlib import suppress

import anyio
import httpx
from anyio.abc import TaskStatus

from ...._autoscaling.hpa.arithmetic import Hpa
from ...._autoscaling.keda.reading import poll_event
from ...._autoscaling.keda.scaled_object import KedaHpa, ScaledObject
from ...._core.answers import Replica
from ...._core.events import Event, ScaleChanged
from ...._core.load import STORE_NAME
from ...._errors import ConfigError
from ...._kube.api import Api
from ...._kube.metrics_api_names import TRIGGER_PORT
from ...._runtime.stream import Stream
from ...._wire.http import fetch
from ...._wire.replies import NetworkError
from ..pods import HOPELESS, trouble_of
from .objects import SOURCE_PREFIX, source_url

_START_PATIENCE = 300.0
_RETELL_SECONDS = 2.0  # for a request that was lost, or a source that has restarted
_ROUTING_SECONDS = 2.0  # from a ready pod to a Service that leads to it


class TriggerSource:
    """`name` is the ScaledObject's."""

    def __init__(
        self, api: Api, transport: httpx.AsyncBaseTransport, namespace: str, name: str, keda: ScaledObject
    ) -> None:
        self.keda = keda
        self._api, self._transport = api, transport
        self._path = f"/api/v1/namespaces/{namespace}/pods/{SOURCE_PREFIX}{name}"
        proxied = f"{api.credentials.server}{self._path}:{TRIGGER_PORT}/proxy"
        self.replica = Replica(STORE_NAME, source_url(namespace, name) if api.credentials.in_cluster else proxied)

    async def wait_until_ready(self) -> None:
        trouble, began = None, anyio.current_time()
        while anyio.current_time() < began + _START_PATIENCE and not (trouble and trouble[0] in HOPELESS):
            status = (await self._api.get(self._path)).get("status", {})
            if any((each["type"], each["status"]) == ("Ready", "True") for each in status.get("conditions", ())):
                return await anyio.sleep(_ROUTING_SECONDS)
            trouble = trouble_of(status)
            await anyio.sleep(0.5)
        raise ConfigError(
            f"the pod that KEDA's triggers read is not ready ({': '.join(trouble or ['no reason given'])}): mend that"
        )

    async def follow_polls(
        self, stream: Stream, autoscaler: Callable[[], Hpa | None], is_idle: Callable[[], bool]
    ) -> None:
        """While the HPA reads nothing, what KEDA last fetched stands for its reading."""
        told: dict[str, float | None] = {}
        while True:
            await anyio.sleep(0.5)
            if not is_idle() or not isinstance(hpa := autoscaler(), KedaHpa):
                told.clear()
                continue
            polled = hpa.keda.served_from(await self._reads(), time.time())
            for load, value in polled.items() if is_idle() else ():
                if (load, value) not in told.items():
                    told[load] = value
                    stream.emit(poll_event(stream.clock.now(), hpa, load, value))

    async def keep_telling_ready_pods(
        self, stream: Stream, ready: Callable[[], int], *, task_status: TaskStatus[None]
    ) -> None:
        """Tell each change at once: a mean over the pods of a moment ago would make the HPA overshoot."""
        changed = anyio.Event()

        def notice(event: Event) -> None:
            if isinstance(event, ScaleChanged):
                changed.set()

        with stream.listening(notice, details=False):
            await self._tell_ready_pods(ready())
            task_status.started()
            while True:
                with anyio.move_on_after(_RETELL_SECONDS):
                    await changed.wait()
                changed = anyio.Event()
                await self._tell_ready_pods(ready())

    async def _tell_ready_pods(self, count: int) -> None:
        with anyio.move_on_after(5), suppress(NetworkError):  # the ticks tell of a source that is away
            await fetch(self._transport, httpx.Request("PUT", f"{self.replica.url}/v1/ready/{count}"))

    async def _reads(self) -> dict[str, float | None]:
        with anyio.move_on_after(5), suppress(NetworkError, ValueError):  # the ticks tell of a source that is away
            reply = await fetch(self._transport, httpx.Request("GET", f"{self.replica.url}/v1/reads"))
            return dict(json.loads(reply.body)) if reply.status == 200 else {}
        return {}
