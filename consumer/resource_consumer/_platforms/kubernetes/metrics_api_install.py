"""Sharing one cluster-wide metrics API between runs: the first one in installs it, and the last one out removes it.

Each run is an annotation on the API's namespace. Joining and closing are both conditional on the namespace's
resourceVersion, so nobody can join an installation that is being taken down.
"""

import itertools
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import anyio

from ..._errors import ConfigError, RunError
from ..._kube.api import API_SERVICES, Api, ApiError, Conflict, Object, path_of
from ..._kube.metrics_api_names import VERSIONS, root
from ..._runtime.stream import Stream
from ..._runtime.tasks import background, gather
from . import metrics_api_objects as parts
from .leftovers import HEARTBEAT_SECONDS, SILENCE_SECONDS
from .metrics_api_objects import NAME
from .objects import is_ours, namespace_object
from .pods import Pods

_NAMESPACE = f"/api/v1/namespaces/{NAME}"
# What `manifests` prints lacks this label: the user installed that, and only they remove it.
_ON_DEMAND = {"resource-consumer/on-demand": "true"}
_RUN = "run.resource-consumer/"
_CLOSING = "resource-consumer/closing"
_PATIENCE = 180.0


@asynccontextmanager
async def installed_metrics_api(api: Api, stream: Stream, image: str, groups: Sequence[str]) -> AsyncIterator[None]:
    membership = _Membership(api)
    try:
        stream.notice(f"serving {' and '.join(groups)} from namespace {NAME}")
        await _until(membership.try_to_join, f"namespace {NAME} is still being removed: see `kubectl describe` of it")
        async with background() as tasks:
            if membership.joined:
                tasks.start_soon(membership.beat)
                await _install(api, image, groups)
            else:
                await _require_registered(api, groups)
            await _until(lambda: _answers(api, groups), f"the metrics API does not answer: see the pod in {NAME}")
            yield
    finally:
        with anyio.CancelScope(shield=True):
            try:
                await membership.leave()
            except ApiError as error:
                stream.on_failure(RunError(f"the metrics API is left, so run `resource-consumer cleanup`: {error}"))


class _Membership:
    def __init__(self, api: Api) -> None:
        self.joined = False
        self._api = api
        self._key = _RUN + secrets.token_hex(4)
        self._last_change: dict[str, tuple[str, float]] = {}

    async def try_to_join(self) -> bool:
        namespace = await self._api.find(_NAMESPACE)
        if namespace is None:
            with suppress(Conflict), anyio.CancelScope(shield=True):
                manifest = namespace_object(NAME, _ON_DEMAND)
                manifest["metadata"]["annotations"] = {self._key: "joined"}
                await self._api.create(manifest)
                self.joined = True
        elif not is_ours(namespace):
            raise ConfigError(f"namespace {NAME} is not resource-consumer's: rename or remove it")
        elif "deletionTimestamp" in namespace["metadata"]:
            return False
        elif not _is_on_demand(namespace):
            return True
        elif _CLOSING not in _annotations(namespace):
            with suppress(Conflict), anyio.CancelScope(shield=True):
                await _annotate(self._api, {self._key: "joined"}, unless_changed=namespace)
                self.joined = True
        elif self._has_stood_still(_CLOSING, _annotations(namespace)[_CLOSING]):
            await _uninstall(self._api)  # whoever began this was killed
        return self.joined

    async def beat(self) -> None:
        for count in itertools.count():
            await anyio.sleep(HEARTBEAT_SECONDS)
            with suppress(ApiError):
                # This notes the others' heartbeats, so that `leave` knows which of them have stopped.
                self._living_runs(await _annotate(self._api, {self._key: str(count)}))

    async def leave(self) -> None:
        while self.joined:
            namespace = await _annotate(self._api, {self._key: None})
            if (
                self._living_runs(namespace)
                or _CLOSING in _annotations(namespace)
                or await _try_to_close(self._api, namespace)
            ):
                self.joined = False

    def _living_runs(self, namespace: Object) -> list[str]:
        """List the runs whose heartbeat goes on. A run that was killed must not keep the API in place for ever."""
        return [key for key, beat in _runs(namespace).items() if not self._has_stood_still(key, beat)]

    def _has_stood_still(self, key: str, value: str) -> bool:
        now = anyio.current_time()
        last_value, _ = self._last_change.get(key, ("", 0))
        if value != last_value:
            self._last_change[key] = value, now
        _, changed_at = self._last_change[key]
        return now - changed_at > 3 * SILENCE_SECONDS


async def remove_if_unused(api: Api, say: Callable[[str], None]) -> None:
    before = await api.find(_NAMESPACE)
    if before is None or "deletionTimestamp" in before["metadata"]:
        if await _remove_api_services(api):
            say("removed an APIService whose server was gone")
            await _remove_access(api)
    elif _is_on_demand(before):
        await anyio.sleep(SILENCE_SECONDS)
        after = await api.find(_NAMESPACE)
        unused = after is not None and _runs(after) == _runs(before) and await _try_to_close(api, after)
        say("removed the metrics API" if unused else "kept the metrics API: a run is using it")


async def _install(api: Api, image: str, groups: Sequence[str]) -> None:
    """Create whatever is missing. Every run does so, since another may have been killed half-way."""
    secret = await _ensure(api, parts.new_secret())
    for manifest in (*parts.access_objects(), *parts.server_objects(image)):
        await _ensure(api, manifest)

    async def is_ready() -> bool:
        pods = Pods(Stream())
        for pod in (await api.get(f"{_NAMESPACE}/pods"))["items"]:
            pods.update(pod["metadata"]["name"], pod)
        if trouble := pods.fatal_trouble():
            raise ConfigError(f"the metrics API cannot start ({trouble}): check --image")
        return bool(pods.ready)

    # An APIService with no server behind it stalls the deletion of every namespace, so it comes last and goes first.
    await _until(is_ready, f"the metrics API's pod is not ready: see `kubectl describe pods -n {NAME}`")
    for manifest in parts.api_services(groups, secret, _ON_DEMAND):
        registered = await _ensure(api, manifest)
        if registered["spec"].get("caBundle") != manifest["spec"]["caBundle"]:
            await api.call("PATCH", path_of(manifest), {"spec": manifest["spec"]})


async def _require_registered(api: Api, groups: Sequence[str]) -> None:
    for group in groups:
        if not await api.find(f"{API_SERVICES}/{VERSIONS[group]}.{group}"):
            raise ConfigError(
                f"the metrics API that was installed from `manifests` does not serve {group}: "
                "remove it, or apply the manifests of this scenario"
            )


async def _ensure(api: Api, manifest: Object) -> Object:
    with suppress(Conflict):
        return await api.create(manifest)
    existing = await api.get(path_of(manifest))
    if not is_ours(existing):
        raise ConfigError(f"{manifest['kind']} {manifest['metadata']['name']} is someone else's: it is left alone")
    return existing


async def _answers(api: Api, groups: Sequence[str]) -> bool:
    try:
        await gather(*(api.get(root(group)) for group in groups))
    except ApiError:
        return False
    return True


async def _try_to_close(api: Api, namespace: Object) -> bool:
    with suppress(Conflict):
        await _annotate(api, {_CLOSING: secrets.token_hex(4)}, unless_changed=namespace)
        await _uninstall(api)
        return True
    return False


async def _uninstall(api: Api) -> None:
    await _remove_api_services(api)
    await _remove_access(api)
    await api.delete(_NAMESPACE)


async def _remove_api_services(api: Api) -> bool:
    ours = []
    for group, version in VERSIONS.items():
        path = f"{API_SERVICES}/{version}.{group}"
        found = await api.find(path)
        if found and _is_on_demand(found):
            ours.append(path)
    await gather(*map(api.delete, ours))
    return bool(ours)


async def _remove_access(api: Api) -> None:
    for path in map(path_of, parts.access_objects()):
        found = await api.find(path)
        if found and is_ours(found):
            await api.delete(path)


async def _annotate(api: Api, annotations: dict[str, str | None], unless_changed: Object | None = None) -> Object:
    condition = {"resourceVersion": unless_changed["metadata"]["resourceVersion"]} if unless_changed else {}
    return await api.call("PATCH", _NAMESPACE, {"metadata": {"annotations": annotations, **condition}})


async def _until(attempt: Callable[[], Awaitable[bool]], otherwise: str) -> None:
    with anyio.move_on_after(_PATIENCE):
        while not await attempt():
            await anyio.sleep(0.5)
        return
    raise ConfigError(f"after {_PATIENCE:.0f}s {otherwise}")


def _annotations(item: Object) -> dict[str, str]:
    return dict(item["metadata"].get("annotations", {}))


def _runs(namespace: Object) -> dict[str, str]:
    return {key: beat for key, beat in _annotations(namespace).items() if key.startswith(_RUN)}


def _is_on_demand(item: Object) -> bool:
    return is_ours(item) and _ON_DEMAND.items() <= item["metadata"]["labels"].items()
