"""What KEDA's `metrics-api` triggers read in place of a user's queue: the run's leased values, over plain HTTP."""

import time

from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from .._core.scaler import Scaler
from .._kube.metrics_api_names import TRIGGER_PORT
from .status import StatusError
from .store import MAX_METRICS, Lease, Store

_SCALER = TypeAdapter(Scaler)


class TriggerSource:
    def __init__(self) -> None:
        self._store, self._is_driven = Store(time.monotonic()), False
        self._reads: dict[str, float | None] = {}

    def application(self) -> web.Application:
        app = web.Application(client_max_size=2**16)
        app.router.add_put("/v1/leases/{owner}", self._replace_lease)
        app.router.add_get("/v1/reads", self._tell_reads)
        app.router.add_get("/triggers/{name}", self._read)
        return app

    async def _replace_lease(self, request: web.Request) -> web.Response:
        try:
            lease = Lease.model_validate_json(await request.read())
            reply = self._store.replace("", request.match_info["owner"], lease, time.monotonic())
        except (ValidationError, StatusError) as error:
            return web.json_response({"error": str(error)}, status=400)
        self._is_driven = True
        return web.json_response(reply)

    async def _read(self, request: web.Request) -> web.Response:
        """Until a driver has come, every value is 0: a Job starts later than its ScaledObject."""
        try:
            name, scaler = request.match_info["name"], _SCALER.validate_python({**request.query})
            value = scaler.report(self._store.read("", name, time.monotonic()) if self._is_driven else 0.0)
        except ValidationError as error:
            return web.json_response({"error": str(error)}, status=400)
        except StatusError:
            value = None
        if name in self._reads or len(self._reads) < MAX_METRICS:
            self._reads[name] = value
        if value is None:
            return web.json_response({"error": "the run has made this value absent or failing"}, status=503)
        return web.json_response({"value": value})

    async def _tell_reads(self, _request: web.Request) -> web.Response:
        """The last answer for each trigger. At zero replicas, that is the only evidence of what KEDA has seen."""
        return web.json_response(self._reads)


if __name__ == "__main__":
    web.run_app(TriggerSource().application(), port=TRIGGER_PORT, shutdown_timeout=1)
