"""External metrics held in the driver's own process, for the model to read."""

import anyio

from .._core.answers import CpuReading, InstantChannel, MemoryReading, Reading
from .._core.load import Load, label
from .base import Replica

STORE = Replica("external metrics", "model:store")


def readable(share: Load) -> dict[str, float]:
    """An absent value and a failing one are the same to the controller."""
    return {resource: value for resource, value in share.levels.items() if resource not in share.failing}


class Store(InstantChannel):
    def __init__(self) -> None:
        self._held = Load()

    def values(self) -> dict[str, float]:
        return readable(self._held)

    def answer(self, share: Load) -> Reading:
        before, self._held = self._held, share
        return Reading(
            "store",
            anyio.current_time(),
            CpuReading(0, 0, 0, 0),
            MemoryReading(0, 0, 0, 0, 0),
            before.metrics,
            failing=sorted(map(label, before.failing)),
        )
