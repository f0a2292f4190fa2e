"""Upstream's additive protocol: what to ask for, so that a share appears until the next tick."""

import math
from collections.abc import Iterator

from .._core.load import Load
from .._core.units import MIB

# What upstream's server answers to a lease. Nothing else marks a server as upstream's.
LEASE_REJECTION = (400, b"Bad request. Not a POST request\n")
_ONE_CORE = 1000
MAX_MILLICORES = 256 * _ONE_CORE


def calls(share: Load) -> Iterator[tuple[str, dict[str, str | float]]]:
    """Yield each route with its parameters, less the duration."""
    # One request burns in one thread, so more than a core takes several.
    for part in Load({"cpu": share.cpu}).split(math.ceil(share.cpu / _ONE_CORE)):
        yield "ConsumeCPU", {"millicores": part.cpu}
    if mebibytes := round(share.memory / MIB):
        yield "ConsumeMem", {"megabytes": mebibytes}
    for name, value in share.metrics.items():
        yield "BumpMetric", {"metric": name, "delta": int(value) if value % 1 == 0 else value}
