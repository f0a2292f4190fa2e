"""What KEDA's `metrics-api` triggers read in place of a user's queue: the run's leased values, over plain HTTP.

Its arguments name the triggers whose real scalers connect as they are built. With any, it also answers as Redis does.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Collection
from functools import partial

from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from .._core.scaler import Scaler
from .._kube.metrics_api_names import CONNECTION_PORT, TRIGGER_PORT
from .connection_check import answer_as_redis
from .status import StatusError
from .store import MAX_METRICS, Lease, Store

_SCALER = TypeAdapter(Scaler)


class TriggerSource:
    def __init__(self, connecting: Collection[str] = ()) -> None:
        self._connecting = connecting
        self._store = Store(time.monotonic())
        self._is_driven = False
        self._ready_pods = 0
        self._reads: dict[str, float | None] = {}

    def application(self) -> web.Application:
        app = web.Application(client_max_size=2**16)
        app.router.add_put("/v1/leases/{owner}", self._replace_lease)
        app.router.add_put("/v1/ready/{pods:[0-9]{1,9}}", self._take_ready_pods)
        app.router.add_get("/v1/reads", self._last_reads)
        app.router.add_get("/triggers/{name}", self._read)
        if self._connecting:
            app.cleanup_ctx.append(self._take_connections)
        return app

    def is_reachable(self) -> bool:
        """Say whether KEDA can connect. As in the model, an outage begins only after the trigger's first read."""
        unreachable = self._store.unreachable("", time.monotonic())
        return not any(name in unreachable and name in self._reads for name in self._connecting)

    async def _take_connections(self, _app: web.Application) -> AsyncIterator[None]:
        server = await asyncio.start_server(partial(answer_as_redis, self.is_reachable), port=CONNECTION_PORT)
        yield
        server.close()

    async def _take_ready_pods(self, request: web.Request) -> web.Response:
        self._ready_pods = int(request.match_info["pods"])
        return web.json_response({})

    async def _replace_lease(self, request: web.Request) -> web.Response:
        try:
            lease = Lease.model_validate_json(await request.read())
            reply = self._store.replace("", request.match_info["owner"], lease, time.monotonic())
        except (ValidationError, StatusError) as error:
            return web.json_response({"error": str(error)}, status=400)
        self._is_driven = True
        return web.json_response(reply)

    async def _read(self, request: web.Request) -> web.Response:
        """Answer a trigger. Until a driver has come, every value is 0: a Job starts later than its ScaledObject."""
        try:
            name = request.match_info["name"]
            scaler = _SCALER.validate_python({**request.query})
            level = self._store.read("", name, time.monotonic()) if self._is_driven else 0.0
            value = scaler.report(level, self._ready_pods)
        except ValidationError as error:
            return web.json_response({"error": str(error)}, status=400)
        except StatusError:
            value = None
        if name in self._reads or len(self._reads) < MAX_METRICS:
            self._reads[name] = value
        if value is None:
            return web.json_response({"error": "the run has made this value absent or failing"}, status=503)
        return web.json_response({"value": value})

    async def _last_reads(self, _request: web.Request) -> web.Response:
        """Give each trigger's last answer. At zero replicas, that is the only evidence of what KEDA has seen."""
        return web.json_response(self._reads)


if __name__ == "__main__":
    web.run_app(TriggerSource(sys.argv[1:]).application(), port=TRIGGER_PORT, shutdown_timeout=1)
