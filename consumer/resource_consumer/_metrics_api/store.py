"""External metrics, held as leases and kept apart by namespace. Pure: the time is an argument."""

import math
import secrets
from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, Field

from .._core.units import MAX_AMOUNT
from .status import StatusError

MAX_LEASES = 10_000
MAX_METRICS = 256


class Lease(BaseModel):
    sequence: int
    ttl_seconds: Annotated[float, Field(ge=0, le=86400)]
    metrics: Annotated[dict[str, Annotated[float, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]], Field(max_length=MAX_METRICS)]
    failing: Annotated[list[str], Field(max_length=MAX_METRICS)] = []
    unreachable: Annotated[list[str], Field(max_length=MAX_METRICS)] = []


class Store:
    def __init__(self, started: float) -> None:
        self._id = secrets.token_hex(8)
        self._started = started
        self._leases: dict[str, dict[str, tuple[Lease, float]]] = {}  # by namespace and owner, with the expiry

    def read(self, namespace: str, name: str, now: float) -> float | None:
        """Return a metric's sum over the leases' owners, or None if it is absent."""
        leases = [lease for _, lease in self._live(namespace, now)]
        name = name.lower()  # Kubernetes' client asks in lower case, however the HPA spells it
        if any(name in map(str.lower, lease.failing) for lease in leases):
            raise StatusError(500, f"{name} is failing because a resource-consumer run set it to fail")
        values = [value for spelling, value in _sums(leases).items() if spelling.lower() == name]
        return math.fsum(values) if values else None

    def unreachable(self, namespace: str, now: float) -> set[str]:
        return {name for _, lease in self._live(namespace, now) for name in lease.unreachable}

    def names(self, now: float) -> list[str]:
        leases = [lease for namespace in self._leases for _, lease in self._live(namespace, now)]
        return sorted({name for lease in leases for name in lease.metrics})

    def replace(self, namespace: str, owner: str, lease: Lease, now: float) -> dict[str, object]:
        """Replace an owner's lease, unless it is out of date. Answer as a replica does, with what was held before."""
        live = dict(self._live(namespace, now))
        applied = owner not in live or lease.sequence >= live[owner].sequence
        if owner not in live:
            self._make_room(now)
        if applied:
            self._leases.setdefault(namespace, {})[owner] = lease, now + lease.ttl_seconds
        return {
            "id": self._id,
            "uptime_seconds": now - self._started,
            "applied": applied,
            "metrics": _sums(list(live.values())),
            "others_metrics": _sums([held for holder, held in live.items() if holder != owner]),
            "failing": sorted({name for held in live.values() for name in held.failing}),
            "cpu": dict.fromkeys(("used_seconds", "level_seconds", "overhead_seconds", "limit_millicores"), 0),
            "memory": dict.fromkeys(("used_bytes", "level_bytes", "idle_bytes", "limit_bytes", "ceiling_bytes"), 0),
        }

    def _live(self, namespace: str, now: float) -> Iterator[tuple[str, Lease]]:
        return ((owner, lease) for owner, (lease, expires) in self._leases.get(namespace, {}).items() if expires > now)

    def _make_room(self, now: float) -> None:
        """Drop the leases that have expired, and refuse another if there are still too many."""
        kept = {}
        for namespace, leases in self._leases.items():
            live = {owner: (lease, expires) for owner, (lease, expires) in leases.items() if expires > now}
            if live:
                kept[namespace] = live
        self._leases = kept
        if sum(map(len, self._leases.values())) >= MAX_LEASES:
            raise StatusError(400, f"there are already {MAX_LEASES} leases: wait for some to end")


def _sums(leases: list[Lease]) -> dict[str, float]:
    names = {name for lease in leases for name in lease.metrics}
    return {name: math.fsum(lease.metrics.get(name, 0) for lease in leases) for name in names}
