"""Namespaces that a run makes for itself: a heartbeat while it lives, and `cleanup` for when it was killed."""

import itertools
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio

from ..._errors import RunError
from ..._kube.api import Api, ApiError, Object
from ..._runtime.stream import Stream
from ..._runtime.tasks import background
from .objects import MANAGED, namespace_object

THROWAWAY = {"resource-consumer/throwaway": "true"}
HEARTBEAT_SECONDS = 3.0
SILENCE_SECONDS = 10.0
_HEARTBEAT = "resource-consumer/heartbeat"
_NAMESPACES = "/api/v1/namespaces"


def throwaway_name() -> str:
    return f"resource-consumer-{secrets.token_hex(4)}"


@asynccontextmanager
async def throwaway_namespace(api: Api, stream: Stream, name: str) -> AsyncIterator[None]:
    async def beat() -> None:
        for count in itertools.count():
            await anyio.sleep(HEARTBEAT_SECONDS)
            with suppress(ApiError):  # the watches tell of an API server that stays away
                await api.call(
                    "PATCH", f"{_NAMESPACES}/{name}", {"metadata": {"annotations": {_HEARTBEAT: str(count)}}}
                )

    with anyio.CancelScope(shield=True):  # or a namespace could come to be that nobody knows of
        await api.create(namespace_object(name, THROWAWAY))
    try:
        async with background() as tasks:
            tasks.start_soon(beat)
            yield
    finally:
        with anyio.CancelScope(shield=True):
            try:
                await api.delete(f"{_NAMESPACES}/{name}")
            except ApiError as error:
                stream.on_failure(RunError(f"namespace {name} is left, so run `resource-consumer cleanup`: {error}"))


async def remove_leftovers(api: Api, say: Callable[[str], None]) -> None:
    """A namespace is a leftover if its heartbeat stands still. That takes no clock of another machine on trust."""

    async def heartbeats() -> dict[str, str | None]:
        selector = ",".join(f"{key}={value}" for key, value in (MANAGED | THROWAWAY).items())
        found: list[Object] = [
            each["metadata"] for each in (await api.get(_NAMESPACES, labelSelector=selector))["items"]
        ]
        return {
            each["name"]: each.get("annotations", {}).get(_HEARTBEAT)
            for each in found
            if "deletionTimestamp" not in each
        }

    before = await heartbeats()
    if not before:
        say("no namespace is left from a run")
        return
    await anyio.sleep(SILENCE_SECONDS)
    for name, heartbeat in (await heartbeats()).items():
        if name in before and before[name] == heartbeat:
            await api.delete(f"{_NAMESPACES}/{name}")
            say(f"removed namespace {name}")
        else:
            say(f"kept namespace {name}: its run is still going")
