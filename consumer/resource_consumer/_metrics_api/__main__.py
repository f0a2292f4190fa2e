"""Serve until told to stop, or until the cluster's request-header CA changes."""

import signal
import ssl
import time
from contextlib import suppress

import anyio
from aiohttp import web

from .._kube.api import ApiError, connect
from .._kube.metrics_api_names import PORT, TLS_FOLDER
from .._wire.http import open_transport
from .gate import CONFIGURATION, Gate
from .gauges import Gauges
from .routes import application
from .store import Store


async def serve() -> None:
    async with await connect(None) as api, open_transport() as to_pods:
        configuration = (await api.get(CONFIGURATION))["data"]
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(f"{TLS_FOLDER}/tls.crt", f"{TLS_FOLDER}/tls.key")
        tls.load_verify_locations(cadata=configuration["requestheader-client-ca-file"])
        tls.verify_mode = ssl.CERT_OPTIONAL  # the kubelet's probe has none; the gate refuses all else without one
        runner = web.AppRunner(application(Gate(api, configuration), Gauges(api, to_pods), Store(time.monotonic())))
        await runner.setup()
        await web.TCPSite(runner, port=PORT, ssl_context=tls).start()
        # A CA cannot be taken out of a TLS context. The restart costs nothing: leases come again with the next tick.
        while True:
            await anyio.sleep(60)
            with suppress(ApiError):
                if (await api.get(CONFIGURATION))["data"] != configuration:
                    return


def _exit(*_: object) -> None:
    raise SystemExit


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, _exit)  # PID 1 gets no default action
    anyio.run(serve)
