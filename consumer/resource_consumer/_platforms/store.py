"""External metrics held in the driver's own process, for the modelled controller to read."""

import anyio

from .._core.answers import Reading, Replica, StoreReading
from .._core.load import STORE_NAME, Load, label

STORE = Replica(STORE_NAME, "model:store")


class Store:
    additive = False
    held = Load()

    async def send(self, share: Load, sequence: int, remaining: float, *, off_grid: bool = False) -> Reading:
        before = self.held
        self.held = share
        failing = sorted(map(label, before.failing))
        return StoreReading("store", anyio.current_time(), metrics=before.metrics, failing=failing)
