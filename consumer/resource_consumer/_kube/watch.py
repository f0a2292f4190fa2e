"""List, then watch, for as long as the run lasts."""

import json
from collections.abc import Callable
from contextlib import aclosing

import anyio
from anyio.abc import TaskStatus

from .._core.events import WatchChanged
from .._errors import RunError
from .._runtime.stream import Stream
from .._runtime.tasks import background
from .api import Api, ApiError, Object

LOST_AFTER = 120.0
_WATCH_SECONDS = 60
_GONE = 410


class Watch:
    """Calls `on_change(name, object)` as each change arrives, with None for an object that is gone."""

    def __init__(
        self, api: Api, stream: Stream, path: str, on_change: Callable[[str, Object | None], None], **selectors: str
    ) -> None:
        self._api = api
        self._stream = stream
        self._path = path
        self._what = path.rpartition("/")[2]
        self._on_change = on_change
        self._selectors = selectors
        self._versions: dict[str, str] = {}
        self._position = ""
        self._broken = False

    async def run(self, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        await self._list()
        task_status.started()
        self._last_contact = anyio.current_time()
        while True:
            try:
                if not self._position:
                    await self._list()
                await self._follow()
                pause = 0.1
            except ApiError as error:
                silence = anyio.current_time() - self._last_contact
                if silence > LOST_AFTER:
                    raise RunError(f"lost the watch on {self._path} for {LOST_AFTER:.0f}s: {error}") from error
                self._set_broken(True)
                if error.status == _GONE:
                    self._position = ""
                pause = min(0.1 + silence / 10, 2.0)
            await anyio.sleep(pause)

    async def _list(self) -> None:
        listing = await self._api.get(self._path, **self._selectors)
        present = {item["metadata"]["name"]: item for item in listing.get("items") or ()}
        changes = [(name, None) for name in self._versions if name not in present] + [
            (name, item) for name, item in present.items() if self._versions.get(name) != _version(item)
        ]
        if changes and self._versions and self._stream.clock.now():
            self._stream.notice(
                f"{self._what} changed while their watch was broken: a brief state may be missed", warning=True
            )
        for name, item in changes:
            self._apply(name, item)
        self._position = _version(listing)

    async def _follow(self) -> None:
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        # The server ends each watch in time, so one that lasts longer is a dead connection.
        with anyio.move_on_after(_WATCH_SECONDS + 10) as scope:
            async with self._api.stream(
                self._path, resourceVersion=self._position, **query, **self._selectors
            ) as lines:
                opened = anyio.current_time()
                try:
                    async with aclosing(lines), background() as tasks:
                        tasks.start_soon(self._catch_up)
                        async for line in lines:
                            self._handle(json.loads(line))
                finally:
                    # A watch that is refused as soon as it opens does not count as contact.
                    if not scope.cancel_called and anyio.current_time() > opened + 1:
                        self._last_contact = anyio.current_time()
            return
        raise ApiError("the connection went silent")

    async def _catch_up(self) -> None:
        await anyio.sleep(1)  # what happened meanwhile comes first, and nothing marks its end
        self._set_broken(False)

    def _set_broken(self, broken: bool) -> None:
        if broken != self._broken:
            self._broken = broken
            self._stream.emit(WatchChanged(t=self._stream.clock.now(), watch=self._what, broken=broken))

    def _handle(self, event: Object) -> None:
        item = event["object"]
        if event["type"] == "ERROR":
            # After a restart the server may also be behind our position, which a new list mends too.
            raise ApiError(item.get("message", "the watch failed"), _GONE)
        self._position = _version(item)
        self._last_contact = anyio.current_time()
        if event["type"] != "BOOKMARK":
            self._apply(item["metadata"]["name"], None if event["type"] == "DELETED" else item)

    def _apply(self, name: str, item: Object | None) -> None:
        if item is None:
            self._versions.pop(name, None)
        else:
            self._versions[name] = _version(item)
        self._on_change(name, item)


def _version(item: Object) -> str:
    return str(item["metadata"]["resourceVersion"])
