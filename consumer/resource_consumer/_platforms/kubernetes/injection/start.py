"""The first burners. Nothing is added to a pod before all that can be checked has been: it cannot be taken back."""

import math
from collections.abc import Callable, Iterator, Sequence

import anyio
from anyio.abc import TaskGroup

from ...._core.load import CPU, MEMORY, describe_levels
from ...._core.units import format_amount
from ...._errors import ConfigError
from ...._runtime.stream import Stream
from ...._scenario.steps import Step
from .burners import IDLE_SECONDS, Burner, Burners
from .headroom import LEAST_MEMORY

_SAMPLE_PATIENCE = 150.0  # two of minikube's scrapes
_START_PATIENCE = 180.0
_ANSWER_PATIENCE = 30.0


async def _until(holds: Callable[[Burner], object], burners: Burners, seconds: float) -> list[str]:
    """Gives the pods of which it still does not hold."""
    deadline = anyio.current_time() + seconds
    while (
        left := [name for name, each in burners.in_ready_pods.items() if not holds(each)]
    ) and anyio.current_time() < deadline:
        await anyio.sleep(0.25)
    return left


async def wait_for_room(burners: Burners, stream: Stream) -> None:
    if busy := await _until(lambda each: not each.of_another_run, burners, IDLE_SECONDS + 15):
        raise ConfigError(f"another run is injecting load into pod {busy[0]}: wait for it to end")
    if unsampled := await _until(lambda each: each.headroom.latest, burners, 0):
        stream.notice(f"waiting for the metrics API to show what pod {unsampled[0]} uses")
    if unsampled := await _until(lambda each: each.headroom.latest, burners, _SAMPLE_PATIENCE):
        raise ConfigError(f"the metrics API has nothing on pod {unsampled[0]}, so its room is unknown: repair that API")


def check_room(burners: Burners, steps: Sequence[Step], most_replicas: int, stream: Stream) -> Iterator[str]:
    now, pods = anyio.current_time(), burners.in_ready_pods
    rooms = {key: [each.headroom.of(key, now) for each in pods.values()] or [math.inf] for key in (CPU, MEMORY)}
    if limited := {key: min(room) for key, room in rooms.items() if min(room) < math.inf}:
        stream.notice(
            f"under their limits and beside the application, the pods each have room for {describe_levels(limited)}"
        )
    if (least := min(rooms[MEMORY])) < LEAST_MEMORY:
        needs = f"a server needs {format_amount(MEMORY, LEAST_MEMORY)}: raise the limit, or test a stand-in with -f"
        yield f"a pod has room for {format_amount(MEMORY, least)} under its memory limit, and {needs}"
    for step in steps:
        for resource in rooms.keys() & step.shapes.keys() if "saturation" not in step.allow else ():
            level, room = step.shapes[resource].peak, max(rooms[resource])
            if level > room * (replicas := 1 if step.per_replica else most_replicas):
                yield (
                    f"step {step.name!r} asks for {format_amount(resource, level)} of {resource}, and {replicas} x "
                    f"{format_amount(resource, room)} is all the room that the pods have beside the application: "
                    "raise the limit, ask for less, or add `allow: [saturation]`"
                )


async def start(burners: Burners, tasks: TaskGroup, stream: Stream) -> str | None:
    """One pod goes first, so that a wrong image marks no other. Gives a pod whose burner runs and does not answer."""
    only: list[str] = [*burners.in_ready_pods][:1]
    tasks.start_soon(burners.keep_tending, lambda: only)
    for _ in ("the first", "the others"):

        def concerned(burner: Burner) -> bool:
            return not only or burner is burners.by_pod.get(only[0])

        late = await _until(lambda each: not concerned(each) or each.running or each.trouble, burners, _START_PATIENCE)
        for name, burner in burners.in_ready_pods.items():
            if burner.trouble or name in late:
                raise ConfigError(
                    f"cannot inject into pod {name}: {burner.trouble or 'it did not start'}: check --image"
                )
        if silent := await _until(lambda each: not concerned(each) or each.answers, burners, _ANSWER_PATIENCE):
            return silent[0]
        only.clear()
    stream.notice("waiting for the metrics API to show the injected containers at rest")
    await _until(lambda each: each.is_sampled or not each.answers, burners, _SAMPLE_PATIENCE)
    return None
