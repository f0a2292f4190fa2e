"""What a pod uses. Ready pods take equal shares, so one history serves them all."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.compilable import compilable
from ..._core.load import CPU, MEMORY
from ..._core.units import MAX_AMOUNT, MAX_MEMORY, MIB
from ..._workload.template import IDLE_MEMORY, Container, PodTemplate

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
    """One size of pod: its servers by container, and its requests by metric of the HPA, in thousandths."""

    cpu: list[Server]
    memory: list[Server]
    requests: list[int]


class Share(NamedTuple):
    """What one container of each ready pod is asked for from `start` on. The amount is NaN while nothing drives it."""

    start: float
    amount: float
    container: int


class Span(NamedTuple):
    """A time in which a pod's usage stays the same."""

    start: float
    end: float
    usage: float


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
def pod_usage(servers: list[Server], container: int, share: Share, has_load: bool, is_starting: bool) -> float:
    """Give the usage of one container, or of the whole pod."""
    used = 0.0
    for index in range(len(servers)):
        if container in (index, WHOLE_POD):
            is_loaded = has_load and index == share.container and not math.isnan(share.amount)
            used += usage(servers[index], share.amount if is_loaded else 0.0, is_starting)
    return used
