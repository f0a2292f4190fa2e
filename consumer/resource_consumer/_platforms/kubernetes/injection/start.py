"""The first injections. They cannot be taken back, so all that can be checked is checked before them."""

import math
from collections.abc import Callable, Iterator, Sequence

import anyio
from anyio.abc import TaskGroup

from ...._core.load import CPU, MEMORY, describe_levels
from ...._core.units import format_amount
from ...._errors import ConfigError
from ...._runtime.stream import Stream
from ...._scenario.steps import Step
from .headroom import LEAST_MEMORY
from .servers import IDLE_SECONDS, InjectedServer, InjectedServers

_SAMPLE_PATIENCE = 150.0  # two of minikube's scrapes
_START_PATIENCE = 180.0
_ANSWER_PATIENCE = 30.0


async def _until(holds: Callable[[InjectedServer], object], servers: InjectedServers, seconds: float) -> list[str]:
    """Wait up to `seconds` until `holds` is true of every ready pod's server. Return the pods where it is not."""
    deadline = anyio.current_time() + seconds
    while True:
        left = [name for name, each in servers.in_ready_pods.items() if not holds(each)]
        if not left or anyio.current_time() >= deadline:
            return left
        await anyio.sleep(0.25)


async def wait_for_room(servers: InjectedServers, stream: Stream) -> None:
    if busy := await _until(lambda each: not each.of_another_run, servers, IDLE_SECONDS + 15):
        raise ConfigError(f"another run is injecting load into pod {busy[0]}: wait for it to end")
    if unsampled := await _until(lambda each: each.headroom.latest, servers, 0):
        stream.notice(f"waiting for the metrics API to show what pod {unsampled[0]} uses")
    if unsampled := await _until(lambda each: each.headroom.latest, servers, _SAMPLE_PATIENCE):
        raise ConfigError(f"the metrics API has nothing on pod {unsampled[0]}, so its room is unknown: repair that API")


def check_room(servers: InjectedServers, steps: Sequence[Step], most_replicas: int, stream: Stream) -> Iterator[str]:
    now = anyio.current_time()
    pods = servers.in_ready_pods
    rooms = {key: [each.headroom.of(key, now) for each in pods.values()] or [math.inf] for key in (CPU, MEMORY)}
    if limited := {key: min(room) for key, room in rooms.items() if min(room) < math.inf}:
        stream.notice(
            f"under their limits and beside the application, the pods each have room for {describe_levels(limited)}"
        )
    least = min(rooms[MEMORY])
    if least < LEAST_MEMORY:
        needs = f"a server needs {format_amount(MEMORY, LEAST_MEMORY)}: raise the limit, or test a stand-in with -f"
        yield f"a pod has room for {format_amount(MEMORY, least)} under its memory limit, and {needs}"
    for step in steps:
        if "saturation" in step.allow:
            continue
        replicas = 1 if step.per_replica else most_replicas
        for resource in rooms.keys() & step.shapes.keys():
            level = step.shapes[resource].peak
            room = max(rooms[resource])
            if level > room * replicas:
                yield (
                    f"step {step.name!r} asks for {format_amount(resource, level)} of {resource}, and {replicas} x "
                    f"{format_amount(resource, room)} is all the room that the pods have beside the application: "
                    "raise the limit, ask for less, or add `allow: [saturation]`"
                )


async def start(servers: InjectedServers, tasks: TaskGroup, stream: Stream) -> str | None:
    """Inject a server into every ready pod. Return a pod whose server runs and does not answer, if there is one."""
    # One pod goes first, so that a wrong image marks no other.
    only: list[str] = [*servers.in_ready_pods][:1]
    tasks.start_soon(servers.keep_reconciling, lambda: only)
    if silent := await _wait_for_answers(servers, only):
        return silent[0]
    only.clear()
    if silent := await _wait_for_answers(servers, only):
        return silent[0]
    stream.notice("waiting for the metrics API to show the injected containers at rest")
    await _until(lambda each: each.is_sampled or not each.answers, servers, _SAMPLE_PATIENCE)
    return None


async def _wait_for_answers(servers: InjectedServers, only: Sequence[str]) -> list[str]:
    """Wait for the server of the pod in `only`, or of every pod if that is empty. Return the pods that stay silent."""

    def is_skipped(server: InjectedServer) -> bool:
        return bool(only) and server is not servers.by_pod.get(only[0])

    late = await _until(lambda each: is_skipped(each) or each.running or each.trouble, servers, _START_PATIENCE)
    for name, server in servers.in_ready_pods.items():
        if server.trouble or name in late:
            raise ConfigError(f"cannot inject into pod {name}: {server.trouble or 'it did not start'}: check --image")
    return await _until(lambda each: is_skipped(each) or each.answers, servers, _ANSWER_PATIENCE)
