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
_GUESTS = [  # each with the prefix of its name
    *((f"/apis/{kind.API_VERSION}", kind.plural(), "") for kind in (HpaSpec, ScaledObjectSpec, VpaSpec)),
    *(("/apis/apps/v1", plural, "") for plural in ("deployments", "statefulsets", "replicasets")),
    *(("/api/v1", plural, SOURCE_PREFIX) for plural in ("services", "pods")),
]
_POD_PATIENCE = 20.0


def throwaway_namespace(api: Api, stream: Stream, name: str) -> AbstractAsyncContextManager[None]:
    return _while_alive(api, stream, namespace_object(name, THROWAWAY))


def guest_objects(api: Api, stream: Stream, namespace: str, name: str) -> AbstractAsyncContextManager[None]:
    """In a namespace that is not ours, a ConfigMap has the heartbeat, and stands for our other objects of its name."""
    return _while_alive(api, stream, make("v1", "ConfigMap", metadata(name, namespace, THROWAWAY)))


@asynccontextmanager
async def _while_alive(api: Api, stream: Stream, holder: Object) -> AsyncIterator[None]:
    async def beat() -> None:
        for count in itertools.count():
            await anyio.sleep(HEARTBEAT_SECONDS)
            with suppress(ApiError):  # the watches tell of an API server that stays away
                await api.call("PATCH", path_of(holder), {"metadata": {"annotations": {_HEARTBEAT: str(count)}}})

    with anyio.CancelScope(shield=True):  # or something could come to be that nobody knows of
        await api.create(holder)
    try:
        async with background() as tasks:
            tasks.start_soon(beat)
            yield
    finally:
        with anyio.CancelScope(shield=True):
            try:
                await _remove(api, holder)
            except ApiError as error:
                where = f" -n {namespace}" if (namespace := holder["metadata"].get("namespace")) else ""
                left = f"{_describe(holder)} is left, so run `resource-consumer cleanup{where}`"
                stream.on_failure(RunError(f"{left}: {error}"))


async def _remove(api: Api, holder: Object) -> None:
    """The holder goes last, so that whatever is left can still be found."""
    name, namespace = holder["metadata"]["name"], holder["metadata"].get("namespace")
    for root, plural, prefix in _GUESTS if namespace else ():
        found = await api.get_if_allowed(path := f"{root}/namespaces/{namespace}/{plural}/{prefix}{name}")
        if found and is_ours(found):
            await api.delete(path)
    await api.delete(path_of(holder))
    # Until they are gone, the pods hold quota that the next run may need.
    with anyio.move_on_after(_POD_PATIENCE), suppress(ApiError):
        while (
            namespace
            and (await api.get(f"{_NAMESPACES}/{namespace}/pods", labelSelector=_joined(selector(name)), limit="1"))[
                "items"
            ]
        ):
            await anyio.sleep(0.5)


async def remove_leftovers(api: Api, namespace: str | None, say: Callable[[str], None]) -> None:
    """A leftover is what has a heartbeat that stands still. That takes no clock of another machine on trust."""
    kind, path = ("ConfigMap", f"{_NAMESPACES}/{namespace}/configmaps") if namespace else ("Namespace", _NAMESPACES)

    async def holders() -> dict[str, Object]:
        found = (await api.get(path, labelSelector=_joined(MANAGED | THROWAWAY)))["items"]
        return {
            each["metadata"]["name"]: make("v1", kind, each["metadata"])
            for each in found
            if "deletionTimestamp" not in each["metadata"]
        }

    def heartbeat(holder: Object) -> object:
        return holder["metadata"].get("annotations", {}).get(_HEARTBEAT)

    if not (before := await holders()):
        say(f"nothing is left from a run in namespace {namespace}" if namespace else "no namespace is left from a run")
        return
    await anyio.sleep(SILENCE_SECONDS)
    for name, holder in (await holders()).items():
        if name in before and heartbeat(before[name]) == heartbeat(holder):
            await _remove(api, holder)
            say(f"removed {_describe(holder)}")
        else:
            say(f"kept {_describe(holder)}: its run is still going")


def _describe(holder: Object) -> str:
    return f"{'namespace' if holder['kind'] == 'Namespace' else 'workload'} {holder['metadata']['name']}"


def _joined(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
