"""Ties the lease table to the clock, the burner and the ballast. Used only from the event loop's thread."""

import asyncio
import math
import os
import socket
import time
from typing import Any

from . import __version__
from ._ballast_keeper import BallastKeeper
from ._burner import Burner
from ._leases import LeaseTable, Level
from ._memory_steering import MemoryLevel
from ._meter import Meter
from ._own_usage import OwnUsage
from ._settings import Caps, Imitation
from ._stall_clock import StallClock
from ._startup_credit import StartupCredit

_LEAST_TIMER_SECONDS = 0.001  # uvloop's timers wake early, and do not sleep at all for less


class Replica:
    def __init__(self, caps: Caps, meter: Meter, started: float, imitation: Imitation) -> None:
        self._identity = {
            "id": os.urandom(8).hex(),
            "hostname": socket.gethostname(),
            "version": __version__,
            "measure": meter.measure,
        }
        self._meter = meter
        self._started = started
        self._table = LeaseTable(caps, started)
        self._burner = Burner(meter)
        self._ballast = BallastKeeper(meter, lambda: self._burner.burned_seconds)
        self._stalls = StallClock()
        self._overhead_seconds = 0.0
        self._other_seconds = 0.0
        self._expiry_timer: asyncio.TimerHandle | None = None
        self._own = OwnUsage(imitation, started)
        startup_seconds = meter.cpu_seconds() if imitation.repay_startup else 0.0
        self._credit = StartupCredit(startup_seconds, time.monotonic())
        self._follow_table()

    def replace_lease(self, owner: str, sequence: int, level: Level, ttl: float) -> bool:
        applied = self._table.replace(owner, sequence, level, ttl, time.monotonic())
        self._follow_table()
        return applied

    def add_anonymous_lease(self, level: Level, ttl: float) -> None:
        self._table.add_anonymous(level, ttl, time.monotonic())
        self._follow_table()

    def status(self) -> dict[str, Any]:
        is_moving = self._ballast.is_moving  # first, so that memory which has arrived is read as it then is
        memory = self._meter.memory()
        held = self._ballast.held_bytes
        cpu_limit = self._meter.cpu_limit_millicores()
        throttled = self._meter.throttled_seconds()
        # Read last and together, so that they describe one instant: the one at which an update takes effect.
        burned = self._burner.burned_seconds + self._ballast.spent_seconds
        used, now = self._meter.cpu_seconds(), time.monotonic()
        other_seconds, other_bytes = self._meter.other_processes(used, memory.used)
        self._other_seconds = max(self._other_seconds, other_seconds)
        # A bite in progress is in `used` before it is in `burned`, which must not make a counter run backwards.
        self._overhead_seconds = max(self._overhead_seconds, used - burned)
        self._table.advance(now)
        own = self._own
        own_seconds = own.cpu_seconds(now)
        return {
            **self._identity,
            "uptime_seconds": now - self._started,
            "stalled_seconds": self._stalls.read(),
            "cpu": {
                "used_seconds": used + self._credit.seconds(now),
                "level_seconds": self._table.cpu_level_seconds + own_seconds,
                "own_level_seconds": own_seconds,
                "overhead_seconds": self._overhead_seconds,
                "other_processes_seconds": self._other_seconds,
                "level_millicores": self._table.cpu_millicores + own.cpu_millicores,
                "limit_millicores": cpu_limit,
                "throttled_seconds": throttled,
            },
            "memory": {
                "used_bytes": memory.used,
                "level_bytes": self._table.memory_bytes + own.memory_bytes,
                "own_level_bytes": own.memory_bytes,
                "idle_bytes": max(0, memory.used - held),
                "other_processes_bytes": other_bytes,
                "limit_bytes": memory.limit,
                "ceiling_bytes": memory.ceiling,
                "moving": is_moving,
            },
            "metrics": self._table.metrics(),
        }

    def others_metrics(self, owner: str) -> dict[str, float]:
        """What a driver subtracts from the gauges to find its own part. As of the last call to `status`."""
        return self._table.metrics(ignoring=owner)

    def leases(self) -> list[dict[str, Any]]:
        """List the leases as of the last call to `status`."""
        now = time.monotonic()
        return [
            {
                "owner": key if isinstance(key, str) else None,
                "sequence": lease.sequence,
                "expires_in_seconds": max(0.0, lease.expires - now),
                **lease.level._asdict(),
                "metrics": dict(lease.level.metrics),
            }
            for key, lease in self._table.leases.items()
        ]

    def _follow_table(self) -> None:
        now = time.monotonic()
        table = self._table
        own = self._own
        table.advance(now)
        starting = own.startup_left(now)  # reading the limits takes most of a millisecond
        cpu, memory = (self._meter.cpu_limit_millicores(), self._meter.memory().ceiling) if starting else (0, 0)
        own.update(now, cpu - table.cpu_millicores, memory - table.memory_bytes)
        millicores = self._credit.level_to_burn(now, table.cpu_millicores + own.cpu_millicores)
        self._burner.set_level(millicores)
        memory_level = MemoryLevel(table.memory_bytes + own.memory_bytes, table.oom_bytes)
        self._ballast.set_level(memory_level, millicores if table.holds_cpu_steady else None)
        self._stalls.set_running(table.holds_gauges)
        if self._expiry_timer:
            self._expiry_timer.cancel()
        due = min(table.next_expiry, own.next_change(now), self._credit.runs_out_at)
        if math.isfinite(due):
            delay = max(_LEAST_TIMER_SECONDS, due - now)
            self._expiry_timer = asyncio.get_running_loop().call_later(delay, self._follow_table)
