"""The API client and its watches, against scripted replies in virtual time."""

import json
import ssl
from contextlib import asynccontextmanager

import anyio
import httpx
import pytest

from resource_consumer import RunError
from resource_consumer._kube import api as api_module
from resource_consumer._kube import signing
from resource_consumer._kube.credentials import Credentials
from resource_consumer._kube.watch import Watch
from resource_consumer._runtime.stream import Stream
from resource_consumer._runtime.tasks import background
from tests.consumer.fakes import connection_refused

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@pytest.fixture
def api(monkeypatch):
    """An API server that gives `replies` in turn, and then the last one for ever."""

    def make(*replies):
        queue, requests = list(replies), []

        async def handle(request):
            requests.append((round(anyio.current_time() - began, 3), request))
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
            if reply == "hang":
                await anyio.sleep_forever()
            if isinstance(reply, Exception):
                raise reply
            return reply

        began = anyio.current_time()
        monkeypatch.setattr(signing, "open_transport", lambda *_: httpx.MockTransport(handle))
        made = api_module.Api(Credentials("test", "https://api", False, TLS))
        made.requests = requests
        return made

    return make


def item(name, version):
    return {"metadata": {"name": name, "resourceVersion": str(version)}}


def listing(version, *items):
    return httpx.Response(200, json={"metadata": {"resourceVersion": str(version)}, "items": items})


def events(*pairs):
    return httpx.Response(200, text="".join(json.dumps({"type": kind, "object": of}) + "\n" for kind, of in pairs))


async def test_a_watch_survives_its_closing_a_restart_silence_and_a_410(api):
    server = api(
        listing(1, item("a", 1)),
        events(("ADDED", item("b", 2)), ("BOOKMARK", item("", 3))),
        connection_refused(),
        "hang",
        events(("ERROR", {"code": 410})),
        "hang",  # the list by which it would have known that it had caught up
        listing(9, item("b", 2), item("c", 8)),
        "hang",
    )
    seen, emitted = [], []
    async with background() as tasks:
        await tasks.start(
            Watch(server, Stream(emitted.append), "/pods", lambda name, of: seen.append((name, bool(of)))).run
        )
        await anyio.sleep(10)
    assert seen == [("a", True), ("b", True), ("a", False), ("c", True)]
    assert [event.broken for event in emitted] == [True]  # the last watch never opened
    positions = [request.url.params.get("resourceVersion") for _, request in server.requests]
    assert positions == [None, "1", "3", "3", "3", None, None, "9"]


class DroppingServer:
    """One object, whose watches can be made to fall silent as behind a proxy that has forgotten them."""

    def __init__(self):
        self.version, self.dead_before = 1, 0.0

    async def get(self, path, **params):
        return {"metadata": {"resourceVersion": str(self.version)}, "items": [item("a", self.version)]}

    @asynccontextmanager
    async def stream(self, path, resourceVersion, timeoutSeconds, **params):
        async def lines(told, opened):
            while anyio.current_time() < opened + int(timeoutSeconds):
                if opened < self.dead_before:
                    await anyio.sleep_forever()
                while told < self.version:
                    yield json.dumps({"type": "MODIFIED", "object": item("a", told := told + 1)})
                await anyio.sleep(0.05)

        yield lines(int(resourceVersion), anyio.current_time())


@pytest.mark.parametrize(("confirming", "seconds"), [(False, 7), (True, 1.5)])
async def test_a_silent_watch_is_noticed_and_misses_nothing(confirming, seconds):
    server, told, emitted = DroppingServer(), [], []
    watch = Watch(server, Stream(emitted.append), "/pods", lambda _, of: told.append(of["metadata"]["resourceVersion"]))
    async with background() as tasks:
        await tasks.start(watch.run)
        await anyio.sleep(20.5)
        assert await watch.confirm()
        server.dead_before, server.version = anyio.current_time(), 3
        assert not (confirming and await watch.confirm())
        await anyio.sleep_until(server.dead_before + seconds)
        assert told == ["1", "2", "3"]
        assert [event.broken for event in emitted] == [True, False]
        assert await watch.confirm()


@pytest.mark.parametrize("failure", [connection_refused(), "hang", httpx.Response(403, json={"message": "no"})])
async def test_a_watch_that_stays_lost_breaks_the_run(api, failure):
    with pytest.raises(RunError, match="lost the watch"), anyio.fail_after(300):
        await Watch(api(listing(1), failure), Stream(), "/pods", print).run()


async def test_retry_after_is_honoured(api):
    server = api(httpx.Response(429, headers={"Retry-After": "3"}), httpx.Response(201, json={"made": True}))
    assert await server.call("POST", "/things", {}) == {"made": True}
    assert [at for at, _ in server.requests] == [0, 3]
