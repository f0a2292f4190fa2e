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
from ..pods import FATAL_REASONS, trouble_of
from .objects import SOURCE_PREFIX, source_url

_START_PATIENCE = 300.0
_RESEND_SECONDS = 2.0  # for a request that was lost, or a source that has restarted
_ROUTING_SECONDS = 2.0  # from a ready pod to a Service that leads to it


class TriggerSource:
    """A client of the pod that the triggers of the ScaledObject `name` read."""

    def __init__(
        self, api: Api, transport: httpx.AsyncBaseTransport, namespace: str, name: str, keda: ScaledObject
    ) -> None:
        self.keda = keda
        self._api = api
        self._transport = transport
        self._path = f"/api/v1/namespaces/{namespace}/pods/{SOURCE_PREFIX}{name}"
        proxied = f"{api.credentials.server}{self._path}:{TRIGGER_PORT}/proxy"
        self.replica = Replica(STORE_NAME, source_url(namespace, name) if api.credentials.in_cluster else proxied)

    async def wait_until_ready(self) -> None:
        trouble = None
        began = anyio.current_time()
        while anyio.current_time() < began + _START_PATIENCE and not (trouble and trouble[0] in FATAL_REASONS):
            pod = await self._api.get(self._path)
            status = pod.get("status", {})
            if any((each["type"], each["status"]) == ("Ready", "True") for each in status.get("conditions", ())):
                await anyio.sleep(_ROUTING_SECONDS)
                return
            trouble = trouble_of(status)
            await anyio.sleep(0.5)
        why = ": ".join(trouble) if trouble else "no reason given"
        raise ConfigError(f"the pod that KEDA's triggers read is not ready ({why}): mend that")

    async def follow_polls(
        self, stream: Stream, autoscaler: Callable[[], Hpa | None], is_idle: Callable[[], bool]
    ) -> None:
        """Emit what KEDA last fetched, in place of the HPA's reading while the HPA has none."""
        emitted: dict[str, float | None] = {}
        while True:
            await anyio.sleep(0.5)
            hpa = autoscaler() if is_idle() else None
            if not isinstance(hpa, KedaHpa):
                emitted.clear()
                continue
            polled = hpa.keda.served_from(await self._reads(), time.time())
            if not is_idle():  # the HPA has begun to read during that request
                continue
            for load, value in polled.items():
                if (load, value) not in emitted.items():
                    emitted[load] = value
                    stream.emit(poll_event(stream.clock.now(), hpa, load, value))

    async def keep_sending_ready_pods(
        self, stream: Stream, ready: Callable[[], int], *, task_status: TaskStatus[None]
    ) -> None:
        """Send the number of ready pods at each change. A mean over an earlier number would make the HPA overshoot."""
        changed = anyio.Event()

        def on_event(event: Event) -> None:
            if isinstance(event, ScaleChanged):
                changed.set()

        with stream.listening(on_event, details=False):
            await self._send_ready_pods(ready())
            task_status.started()
            while True:
                with anyio.move_on_after(_RESEND_SECONDS):
                    await changed.wait()
                changed = anyio.Event()
                await self._send_ready_pods(ready())

    async def _send_ready_pods(self, count: int) -> None:
        with anyio.move_on_after(5), suppress(NetworkError):  # the ticks report a source that is away
            await fetch(self._transport, httpx.Request("PUT", f"{self.replica.url}/v1/ready/{count}"))

    async def _reads(self) -> dict[str, float | None]:
        with anyio.move_on_after(5), suppress(NetworkError, ValueError):  # the ticks report a source that is away
            reply = await fetch(self._transport, httpx.Request("GET", f"{self.replica.url}/v1/reads"))
            return dict(json.loads(reply.body)) if reply.status == 200 else {}
        return {}
