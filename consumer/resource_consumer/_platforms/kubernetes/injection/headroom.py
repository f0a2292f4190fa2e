"""How much load a pod has room for beside its application. The injected server cannot see that for itself."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace

import anyio

from ...._core.answers import Answer, Reading
from ...._core.load import CPU, MEMORY, Load
from ...._core.units import MIB
from ...._wire.channel import Channel
from ...._workload.template import PodTemplate

LEAST_MEMORY = 48 * MIB  # that a server starts in
_REMEMBERED = {CPU: 60.0, MEMORY: 300.0}
_STALE_AFTER = 120.0


def caps(pod: PodTemplate) -> dict[str, int]:
    """Return the limits that an ephemeral container shares: the pod's, or the sum if each container has one."""
    limited = [key for key in (CPU, MEMORY) if all(key in each.limits for each in pod.containers)]
    return {key: sum(each.limits[key] for each in pod.containers) for key in limited} | {**pod.limits}


class Headroom:
    """The room under one pod's limits. `latest` is what its application uses, or empty before the first sample."""

    def __init__(self) -> None:
        self.caps: Mapping[str, int] = {}
        self.latest: Mapping[str, float] = {}
        self._samples: deque[tuple[float, Mapping[str, float]]] = deque()

    def note(self, now: float, usage: Mapping[str, float]) -> None:
        self.latest = usage
        self._samples.append((now, usage))
        while self._samples[0][0] < now - max(_REMEMBERED.values()):
            self._samples.popleft()

    def of(self, resource: str, now: float) -> float:
        """Return how much of `resource` is free. While the usage is unknown, that is nothing."""
        cap = self.caps.get(resource)
        if cap is None:
            return math.inf
        if not self._samples:
            return 0
        last_sampled_at, _ = self._samples[-1]
        if now > last_sampled_at + _STALE_AFTER:
            return 0
        peak = max(usage[resource] for at, usage in self._samples if at >= last_sampled_at - _REMEMBERED[resource])
        # Memory needs room for what the application may add before the next sample: running out of it kills.
        reserve = cap / 20 if resource == CPU else max(cap / 20, 16 * MIB) + peak / 10
        return max(0, math.floor(cap - peak - reserve))


class ChannelWithinHeadroom:
    """Sends no more than there is room for, and gives the room as the server's limit, so that it reads as saturated."""

    additive = False

    def __init__(self, channel: Channel, headroom: Headroom, on_contact: Callable[[], None]) -> None:
        self._channel = channel
        self._headroom = headroom
        self._on_contact = on_contact
        self._room: dict[str, float] = {}

    async def send(self, share: Load, sequence: int, remaining: float, *, off_grid: bool = False) -> Answer:
        room = {resource: self._headroom.of(resource, anyio.current_time()) for resource in (CPU, MEMORY)}
        held = self._room or room  # the answer is about the share before this one
        self._room = room
        levels = {resource: min(level, room.get(resource, level)) for resource, level in share.levels.items()}
        clamped = replace(share, levels=levels, allow_oom=False)
        answer = await self._channel.send(clamped, sequence, remaining, off_grid=off_grid)
        if isinstance(answer, Reading):
            self._on_contact()
            answer.cpu.limit_millicores = min(answer.cpu.limit_millicores, held[CPU])
            answer.memory.limit_bytes = min(answer.memory.limit_bytes, held[MEMORY])
            answer.memory.ceiling_bytes = min(answer.memory.ceiling_bytes, held[MEMORY])
        return answer
