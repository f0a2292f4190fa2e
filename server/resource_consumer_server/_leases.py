"""Who has asked for what, and until when. Pure: every time is an argument, in seconds on one monotonic clock."""

import heapq
import itertools
import math
import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from ._gauge_sums import GaugeSums
from ._refusal import RefusalError, excerpt
from ._settings import Caps

OWN_METRIC_PREFIX = "resource_consumer_server_"
_METRIC_NAME = re.compile(r"[A-Za-z_:][A-Za-z0-9_:]{0,127}")
_LARGEST_METRIC_VALUE = 1e18  # far enough from a float's range that no sum overflows


class Level(NamedTuple):
    cpu_millicores: int = 0
    memory_bytes: int = 0
    metrics: Mapping[str, float] = MappingProxyType({})
    allow_oom: bool = False
    steady_cpu: bool = False  # memory must not move the CPU, even if none is asked for

    @property
    def is_release(self) -> bool:
        return not (self.cpu_millicores or self.memory_bytes or self.metrics or self.steady_cpu)


class Lease(NamedTuple):
    level: Level
    expires: float
    sequence: int = 0


class _Expiry(NamedTuple):
    time: float
    number: int  # breaks a tie, since keys cannot all be compared
    key: str | int
    lease: Lease


class LeaseTable:
    """Sums are as of the latest time passed in, so call `advance` before reading them."""

    def __init__(self, caps: Caps, now: float) -> None:
        self.cpu_millicores = 0
        self.memory_bytes = 0
        self.oom_bytes = 0  # the part of memory_bytes that opted in to an OOM kill
        self._steady_leases = 0
        self.cpu_level_seconds = 0.0  # the integral of the CPU level, in cores
        self.leases: dict[str | int, Lease] = {}  # by owner; a number stands for an anonymous one
        self._released: dict[str, Lease] = {}  # kept only for their sequence numbers, oldest first
        self._bumped_names: dict[str, None] = {}  # an ordered set, least recently bumped first
        self._gauges = GaugeSums()
        self._expiries: list[_Expiry] = []  # a heap; a replaced lease stays in it a while
        self._numbers = itertools.count()
        self._caps = caps
        self._now = now

    @property
    def next_expiry(self) -> float:
        while self._expiries and not self._is_current(self._expiries[0]):
            heapq.heappop(self._expiries)
        return self._expiries[0].time if self._expiries else math.inf

    @property
    def holds_cpu_steady(self) -> bool:
        return bool(self.cpu_millicores or self._steady_leases)

    @property
    def holds_gauges(self) -> bool:
        return bool(self._gauges.holders)

    def advance(self, now: float) -> None:
        while (expires := self.next_expiry) <= now:
            self._integrate_to(expires)
            self._remove(heapq.heappop(self._expiries).key)
        self._integrate_to(now)

    def replace(self, owner: str, sequence: int, level: Level, ttl: float, now: float) -> bool:
        """Set an owner's level, unless a later update has been seen. Raises RefusalError, changing nothing."""
        self.advance(now)
        last = self.leases.get(owner) or self._released.get(owner)
        if last and last.expires > now and sequence < last.sequence:
            return False
        if not level.is_release:
            self._check(level, ttl, replacing=owner)
        self._remove(owner)
        self._released.pop(owner, None)
        lease = Lease(level, now + min(ttl, self._caps.duration), sequence)
        if level.is_release:
            self._remember_release(owner, lease)
        else:
            self._insert(owner, lease)
        return True

    def add_anonymous(self, level: Level, ttl: float, now: float) -> None:
        """Add one of upstream's requests. Raises RefusalError, changing nothing."""
        self.advance(now)
        key = next(self._numbers)
        self._check(level, ttl, replacing=key)
        for name in level.metrics:
            self._bumped_names.pop(name, None)
            self._bumped_names[name] = None
        if not level.is_release:
            self._insert(key, Lease(level, now + ttl))

    def metrics(self, ignoring: str | None = None) -> dict[str, float]:
        sums = dict.fromkeys(self._bumped_names, 0.0) | self._gauges.values(self._level_of(ignoring).metrics)
        return dict(sorted(sums.items()))

    def _is_current(self, expiry: _Expiry) -> bool:
        return self.leases.get(expiry.key) is expiry.lease

    def _level_of(self, key: str | int | None) -> Level:
        return self.leases[key].level if key in self.leases else Level()

    def _integrate_to(self, now: float) -> None:
        self.cpu_level_seconds += self.cpu_millicores / 1000 * (now - self._now)
        self._now = now

    def _insert(self, key: str | int, lease: Lease) -> None:
        self.leases[key] = lease
        self._count(lease.level, +1)
        heapq.heappush(self._expiries, _Expiry(lease.expires, next(self._numbers), key, lease))
        if len(self._expiries) > 2 * len(self.leases) + 16:
            self._expiries = sorted(filter(self._is_current, self._expiries))
        if lease.level.metrics:
            self._forget_idle_names_over_cap()

    def _remove(self, key: str | int) -> None:
        if lease := self.leases.pop(key, None):
            self._count(lease.level, -1)

    def _count(self, level: Level, sign: int) -> None:
        self.cpu_millicores += sign * level.cpu_millicores
        self.memory_bytes += sign * level.memory_bytes
        if level.allow_oom:
            self.oom_bytes += sign * level.memory_bytes
        if level.steady_cpu:
            self._steady_leases += sign
        self._gauges.count(level.metrics, sign)

    def _remember_release(self, owner: str, lease: Lease) -> None:
        self._released[owner] = lease
        if len(self._released) > self._caps.leases:
            # A release cannot be refused, so make room: one that has run out if there is one, else the oldest.
            run_out = (key for key, old in self._released.items() if old.expires <= self._now)
            del self._released[next(run_out, next(iter(self._released)))]

    def _forget_idle_names_over_cap(self) -> None:
        in_use = self._gauges.holders
        idle = [name for name in self._bumped_names if name not in in_use]
        for name in idle[: max(0, len(in_use) + len(idle) - self._caps.metrics)]:
            del self._bumped_names[name]

    def _check(self, level: Level, ttl: float, replacing: str | int) -> None:
        for name, value in level.metrics.items():
            _check_metric(name, value)
        old = self._level_of(replacing)
        cpu = self.cpu_millicores - old.cpu_millicores + level.cpu_millicores
        memory = self.memory_bytes - old.memory_bytes + level.memory_bytes
        leases = len(self.leases)
        if replacing not in self.leases and not level.is_release:
            leases += 1
        names = len(self._gauges.names(old.metrics) | set(level.metrics)) if level.metrics else 0
        for cap, amount, what in (
            ("duration", ttl, "a duration of {} seconds"),
            ("cpu", cpu, "a total of {} millicores"),
            ("memory", memory, "a total of {} bytes"),
            ("leases", leases, "a total of {} leases"),
            ("metrics", names, "a total of {} metric names"),
        ):
            most = getattr(self._caps, cap)
            if amount > most:
                raise RefusalError(
                    f"{what.format(amount)} is above this server's cap of {most}; ask for less, or raise --max-{cap}",
                    status=422,
                )


def _check_metric(name: str, value: float) -> None:
    if not _METRIC_NAME.fullmatch(name):
        raise RefusalError(
            f"{excerpt(name)} is not a metric name; use up to 128 letters, digits, _ and :, not starting with a digit"
        )
    if name.startswith(OWN_METRIC_PREFIX):
        raise RefusalError(f"metric {name} could clash with the server's own; do not start it with {OWN_METRIC_PREFIX}")
    if not abs(value) <= _LARGEST_METRIC_VALUE:  # written so as to catch NaN too
        raise RefusalError(
            f"metric {name} cannot be {excerpt(value)}; give a finite number within {_LARGEST_METRIC_VALUE:g} of zero"
        )
