"""What a pod uses, and what a sample of it shows. Ready pods take equal shares, so one history serves them all."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.compilable import compilable
from ..._core.load import CPU, MEMORY
from ..._core.units import MAX_AMOUNT, MAX_MEMORY, MIB
from ..._workload.template import IDLE_MEMORY, Container, PodTemplate
from .pods import Batch
from .sample_times import Window

IDLE_CPU = 1
WHOLE_POD = -1  # in the place of a container's index


class Server(NamedTuple):
    """One resource of the server in one container. It uses from `least` to `most`, and is killed above `limit`."""

    baseline: float
    startup: float
    least: float
    most: float
    limit: float


@dataclass(slots=True)
class Size:
    """Of some pods: the servers by container, and in thousandths the requests by metric of the HPA."""

    cpu: list[Server]
    memory: list[Server]
    requests: list[int]


class Share(NamedTuple):
    """What one container of each ready pod is asked for from `start` on. The amount is NaN while nothing drives it."""

    start: float
    amount: float
    container: int


def server_of(pod: PodTemplate, container: Container, resource: str) -> Server:
    if container.is_idle:
        return Server(0.0, 0.0, 0.0, 0.0, math.inf)
    limit = pod.limits_of(container).get(resource)
    least = IDLE_CPU if resource == CPU else IDLE_MEMORY
    own = container.baseline.get(resource, 0), container.startup.get(resource, 0)
    return Server(*own, least, ceiling(resource, limit), math.inf if limit is None else limit)


def ceiling(resource: str, limit: int | None) -> int:
    """Give the most that a server uses under that limit."""
    if resource != MEMORY:
        return limit or MAX_AMOUNT
    limit = limit or MAX_MEMORY
    return max(0, limit - max(limit // 50, 8 * MIB))


@compilable
def usage(server: Server, share: float, is_starting: bool) -> float:
    asked = share + (server.baseline + server.startup if is_starting else server.baseline)
    if asked > server.most:
        asked = server.most
    return asked if asked > server.least else server.least


@compilable
def mean_usage(servers: list[Server], container: int, shares: list[Share], batch: Batch, window: Window) -> float:
    used = 0.0
    index = len(shares) - 1
    end = window.end
    while end > window.start:
        while shares[index].start >= end:
            index -= 1
        share = shares[index]
        start = share.start if share.start > window.start else window.start
        if start < batch.loaded_at < end:
            start = batch.loaded_at
        if start < batch.startup_ends_at < end:
            start = batch.startup_ends_at
        used += usage_at(servers, container, share, batch, start) * (end - start)
        end = start
    return used / (window.end - window.start)


@compilable
def usage_at(servers: list[Server], container: int, share: Share, batch: Batch, time: float) -> float:
    """Give that of one container or of the whole pod, at a time when `share` holds."""
    has_load = time >= batch.loaded_at and not math.isnan(share.amount)
    used = 0.0
    for index in range(len(servers)):
        if container in (index, WHOLE_POD):
            amount = share.amount if has_load and index == share.container else 0.0
            used += usage(servers[index], amount, time < batch.startup_ends_at)
    return used


@compilable
def share_at(shares: list[Share], time: float) -> Share:
    index = len(shares) - 1
    while shares[index].start > time:
        index -= 1
    return shares[index]
