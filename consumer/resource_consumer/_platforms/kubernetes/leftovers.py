"""What a run makes for itself has a heartbeat while it lives, and `cleanup` is for when it was killed."""

import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import anyio

from ..._autoscaling.hpa.spec import HpaSpec
from ..._autoscaling.keda.spec import ScaledObjectSpec
from ..._autoscaling.vpa.spec import VpaSpec
from ..._errors import RunError
from ..._kube.api import Api, ApiError, Object, path_of
from ..._runtime.stream import Stream
from ..._runtime.tasks import background
from .keda.objects import SOURCE_PREFIX
from .objects import MANAGED, is_ours, make, metadata, namespace_object, selector

THROWAWAY = {"resource-consumer/throwaway": "true"}
HEARTBEAT_SECONDS = 3.0
SILENCE_SECONDS = 10.0
_HEARTBEAT = "resource-consumer/heartbeat"
_NAMESPACES = "/api/v1/namespaces"
_GUESTS = [  # what a run may create in a user's namespace: the API's root, the plural and the prefix of its name
    *((f"/apis/{kind.API_VERSION}", kind.plural(), "") for kind in (HpaSpec, ScaledObjectSpec, VpaSpec)),
    *(("/apis/apps/v1", plural, "") for plural in ("deployments", "statefulsets", "replicasets")),
    *(("/api/v1", plural, SOURCE_PREFIX) for plural in ("services", "pods")),
]
_POD_PATIENCE = 20.0


def throwaway_namespace(api: Api, stream: Stream, name: str) -> AbstractAsyncContextManager[None]:
    return _while_alive(api, stream, namespace_object(name, THROWAWAY))


def guest_objects(api: Api, stream: Stream, namespace: str, name: str) -> AbstractAsyncContextManager[None]:
    """Claim a name in a user's namespace. A ConfigMap has the heartbeat, and stands for our objects of that name."""
    return _while_alive(api, stream, make("v1", "ConfigMap", metadata(name, namespace, THROWAWAY)))


@asynccontextmanager
async def _while_alive(api: Api, stream: Stream, heartbeat_object: Object) -> AsyncIterator[None]:
    """Create `heartbeat_object`, a Namespace or a ConfigMap, keep its heartbeat going, and remove it at the end."""

    async def beat() -> None:
        for count in itertools.count():
            await anyio.sleep(HEARTBEAT_SECONDS)
            with suppress(ApiError):  # the watches report an API server that stays away
                await api.call(
                    "PATCH", path_of(heartbeat_object), {"metadata": {"annotations": {_HEARTBEAT: str(count)}}}
                )

    with anyio.CancelScope(shield=True):  # or a cancelled run could create it and never remove it
        await api.create(heartbeat_object)
    try:
        async with background() as tasks:
            tasks.start_soon(beat)
            yield
    finally:
        with anyio.CancelScope(shield=True):
            try:
                await _remove(api, heartbeat_object)
            except ApiError as error:
                namespace = heartbeat_object["metadata"].get("namespace")
                where = f" -n {namespace}" if namespace else ""
                left = f"{_describe(heartbeat_object)} is left, so run `resource-consumer cleanup{where}`"
                stream.on_failure(RunError(f"{left}: {error}"))


async def _remove(api: Api, heartbeat_object: Object) -> None:
    """Remove a run's objects. `heartbeat_object` goes last, so that whatever is left can still be found."""
    name, namespace = heartbeat_object["metadata"]["name"], heartbeat_object["metadata"].get("namespace")
    if namespace:
        await _remove_guests(api, namespace, name)
    await api.delete(path_of(heartbeat_object))
    if namespace:
        await _wait_until_pods_are_gone(api, namespace, name)


async def _remove_guests(api: Api, namespace: str, name: str) -> None:
    for root, plural, prefix in _GUESTS:
        path = f"{root}/namespaces/{namespace}/{plural}/{prefix}{name}"
        found = await api.get_if_allowed(path)
        if found and is_ours(found):
            await api.delete(path)


async def _wait_until_pods_are_gone(api: Api, namespace: str, name: str) -> None:
    """Wait for a workload's pods to go. Until then, they hold quota that the next run may need."""
    with anyio.move_on_after(_POD_PATIENCE), suppress(ApiError):
        while True:
            pods = await api.get(f"{_NAMESPACES}/{namespace}/pods", labelSelector=_joined(selector(name)), limit="1")
            if not pods["items"]:
                return
            await anyio.sleep(0.5)


async def remove_leftovers(api: Api, namespace: str | None, say: Callable[[str], None]) -> None:
    """Remove the objects whose heartbeat stands still. Their timestamps would depend on another machine's clock."""
    kind = "ConfigMap" if namespace else "Namespace"
    path = f"{_NAMESPACES}/{namespace}/configmaps" if namespace else _NAMESPACES

    async def heartbeat_objects() -> dict[str, Object]:
        found = (await api.get(path, labelSelector=_joined(MANAGED | THROWAWAY)))["items"]
        return {
            each["metadata"]["name"]: make("v1", kind, each["metadata"])
            for each in found
            if "deletionTimestamp" not in each["metadata"]
        }

    def heartbeat(heartbeat_object: Object) -> object:
        return heartbeat_object["metadata"].get("annotations", {}).get(_HEARTBEAT)

    before = await heartbeat_objects()
    if not before:
        say(f"nothing is left from a run in namespace {namespace}" if namespace else "no namespace is left from a run")
        return
    await anyio.sleep(SILENCE_SECONDS)
    after = await heartbeat_objects()
    for name, heartbeat_object in after.items():
        if name in before and heartbeat(before[name]) == heartbeat(heartbeat_object):
            await _remove(api, heartbeat_object)
            say(f"removed {_describe(heartbeat_object)}")
        else:
            say(f"kept {_describe(heartbeat_object)}: its run is still going")


def _describe(heartbeat_object: Object) -> str:
    noun = "namespace" if heartbeat_object["kind"] == "Namespace" else "workload"
    return f"{noun} {heartbeat_object['metadata']['name']}"


def _joined(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
