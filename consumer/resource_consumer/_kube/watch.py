"""List, then watch, for as long as the run lasts."""

import json
from collections.abc import Callable
from contextlib import aclosing, suppress

import anyio
from anyio.abc import TaskStatus

from .._core.events import WatchChanged
from .._errors import RunError
from .._runtime.stream import Stream
from .._runtime.tasks import background
from .api import Api, ApiError, Object

LOST_AFTER = 120.0
# A dead connection is as quiet as a quiet watch. So the server ends each one soon, and one that goes on is dead.
_WATCH_SECONDS = 4
_OVERDUE_SECONDS = 2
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
        self._resource_version = ""
        self._broken = False
        self._following = anyio.CancelScope()
        self._current_as_of = 0.0  # on the run's clock: all changes up to then are known

    async def run(self, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        await self._list()
        task_status.started()
        self._last_contact = anyio.current_time()
        while True:
            try:
                if not self._resource_version:
                    await self._list()
                await self._follow()
                pause = 0.05
            except ApiError as error:
                silence = anyio.current_time() - self._last_contact
                if silence > LOST_AFTER:
                    raise RunError(f"lost the watch on {self._path} for {LOST_AFTER:.0f}s: {error}") from error
                self._set_broken(True)
                if error.status == _GONE:
                    self._resource_version = ""
                pause = min(0.1 + silence / 10, 2.0)
            await anyio.sleep(pause)

    async def confirm(self) -> bool:
        """Say whether the watch has delivered all that a fresh list shows. If not, restart it from where it was."""
        began = self._stream.clock.now()
        try:
            listing = await self._api.get(self._path, **self._selectors)
        except ApiError:
            return False
        with anyio.move_on_after(1):  # a change may be on its way
            while self._is_behind(listing):
                await anyio.sleep(0.01)
            if not self._broken:
                self._current_as_of = began
            return not self._broken
        self._following.cancel()
        return False

    def _is_behind(self, listing: Object) -> bool:
        present = {item["metadata"]["name"]: _version(item) for item in listing.get("items") or ()}
        ours = self._resource_version
        listed = _version(listing)
        # Both are decimal numbers, so the longer one is the greater.
        is_ahead = (len(ours), ours) > (len(listed), listed)
        return present != self._versions and not is_ahead

    async def _list(self) -> None:
        listing = await self._api.get(self._path, **self._selectors)
        present = {item["metadata"]["name"]: item for item in listing.get("items") or ()}
        removed = [(name, None) for name in self._versions if name not in present]
        changed = [(name, item) for name, item in present.items() if self._versions.get(name) != _version(item)]
        changes = removed + changed
        if changes and self._versions and self._stream.clock.now():
            self._stream.notice(
                f"{self._what} changed while their watch was broken: a brief state may be missed", warning=True
            )
        for name, item in changes:
            self._apply(name, item)
        self._resource_version = _version(listing)

    async def _follow(self) -> None:
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        with anyio.move_on_after(_WATCH_SECONDS + _OVERDUE_SECONDS) as scope:
            self._following = scope
            async with self._api.stream(
                self._path, resourceVersion=self._resource_version, **query, **self._selectors
            ) as lines:
                opened = anyio.current_time()
                try:
                    async with aclosing(lines), background() as tasks:
                        if self._broken:
                            tasks.start_soon(self._catch_up)
                        async for line in lines:
                            self._handle(json.loads(line))
                finally:
                    # A watch that is refused as soon as it opens does not count as contact.
                    if not scope.cancel_called and anyio.current_time() > opened + 1:
                        self._last_contact = anyio.current_time()
            if not self._broken:
                self._current_as_of = self._stream.clock.now()
            return
        raise ApiError("the connection went silent")

    async def _catch_up(self) -> None:
        """Mark the watch as mended once it has replayed what it missed. Only a fresh list shows when that is."""
        began = self._stream.clock.now()
        with suppress(ApiError):
            listing = await self._api.get(self._path, **self._selectors)
            while self._is_behind(listing):
                await anyio.sleep(0.01)
            self._current_as_of = began
            self._last_contact = anyio.current_time()
            self._set_broken(False)

    def _set_broken(self, broken: bool) -> None:
        if broken != self._broken:
            self._broken = broken
            self._stream.emit(
                WatchChanged(t=self._stream.clock.now(), watch=self._what, broken=broken, since=self._current_as_of)
            )

    def _handle(self, event: Object) -> None:
        item = event["object"]
        if event["type"] == "ERROR":
            # After a restart the server may also be behind our resourceVersion, which a new list mends too.
            raise ApiError(item.get("message", "the watch failed"), _GONE)
        self._resource_version = _version(item)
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
