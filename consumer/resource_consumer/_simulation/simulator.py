"""A step on the modelled cluster with no event loop, requests or reports, for the many runs that margins take.

The cluster, the expectation's monitor and the rule for when a step is over are those of `plan` itself.
"""

import copy
import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from .._autoscaling.hpa.controller import Decision
from .._core.events import Event, Result, ScaleChanged
from .._core.load import Load
from .._core.settings import Settings
from .._core.units import TIME_ROUNDING
from .._judging.delivery.account import DeliveryAccount
from .._judging.expectation_check import ExpectationCheck
from .._judging.platform_state import PlatformState
from .._judging.step_check import StepCheck
from .._platforms.setup import Setup
from .._platforms.store import readable
from .._scenario.steps import Step
from .._workload.schema import MAIN_CONTAINER
from .cluster import Cluster, Observer, Phases
from .status import scaled_to_zero


class AbandonedError(Exception):
    """Nobody waits for the rehearsal's ending any more."""


class Ending(NamedTuple):
    """`lost`: the expectation failed, so later steps are not run. `reached` is how long its count took, if it moved."""

    result: Result
    replicas: int
    end: float
    lost: bool
    reached: float | None


class _Round(NamedTuple):
    external: Mapping[str, float]
    shares: list[Mapping[str, float]]
    loaded: bool


@lru_cache(4096)  # the rehearsals of a step send much the same rounds
def _round(levels: tuple[tuple[str, float], ...], per_replica: bool, failing: frozenset[str], replicas: int) -> _Round:
    own, external = Load(dict(levels), per_replica, failing=failing).divide()
    return _Round(readable(external), [share.levels for share in own.split(replicas)], any(own.levels.values()))


class _ExactLedger(DeliveryAccount):
    """A modelled server uses what it is due, so a load arrives if it fits. That is known one tick after it is sent."""

    fits = False
    _fitted = False

    def note(self, fits: bool) -> None:
        self._fitted, self.fits = self.fits, fits

    @property
    def arriving(self) -> bool:
        return self._fitted


class Simulator(Observer):
    def __init__(
        self, setup: Setup, settings: Settings, phases: Phases, abandoned: Callable[[], bool] = lambda: False
    ) -> None:
        assert setup.autoscaler
        self._settings = settings
        self._abandoned = abandoned
        self._tick = 0
        self._seen = PlatformState()
        self._monitor: ExpectationCheck | None = None
        self._cluster = Cluster(setup.autoscaler, setup.workload, setup.timings, phases, self)

    def fork(self) -> "Simulator":
        twin = copy.copy(self)
        twin._seen = copy.copy(self._seen)
        twin._seen.conditions = self._seen.conditions.copy()
        twin._cluster = self._cluster.fork(twin)
        return twin

    def scale_changed(self, now: float, desired: int, ready: int) -> None:
        self._observe(ScaleChanged(t=now, desired=desired, ready=ready))

    def decided(self, now: float, current: int, decision: Decision) -> None:
        if condition := scaled_to_zero(now, current, decision):
            self._observe(condition)

    def _observe(self, event: Event) -> None:
        self._seen(event)
        if self._monitor:
            self._monitor(event)

    def perform(self, step: Step, *, last: bool) -> Ending:
        """A step ends on a tick, unless no other follows it."""
        period, cluster = self._settings.period, self._cluster
        now = start = self._tick * period
        monitor = self._monitor = (
            ExpectationCheck(step.expect, self._seen, start, step.container) if step.expect else None
        )
        ledger = _ExactLedger(self._settings)
        trial = StepCheck(start, step.duration, ledger, monitor, self._seen, self._settings)
        ramp_end = start + step.duration * any(shape.start != shape.end for shape in step.shapes.values())
        sent: tuple[_Round, float] | None = None
        while True:
            if self._abandoned():
                raise AbandonedError
            may_coast = False
            if now >= self._tick * period - TIME_ROUNDING:
                if now > start and trial.is_over(now):
                    break
                due = _round(tuple(step.levels_at(now - start).items()), step.per_replica, step.failing, cluster.ready)
                ledger.note(ledger.fits if sent == (due, cluster.changed_at) else self._send(now, due, step))
                sent = due, cluster.changed_at
                self._tick += 1
                # Ticks that only repeat the last one change nothing, unless the trial is waiting for them.
                may_coast = now > max(ramp_end, cluster.changed_at) + period and not (
                    monitor and monitor.is_decided(now) and not ledger.arriving
                )
            if (last or (monitor and monitor.failure(now))) and trial.is_over(now):
                break
            deadline, next_tick = trial.next_deadline(now), self._tick * period
            now = cluster.advance(deadline if may_coast and deadline < math.inf else min(deadline, next_tick))
            self._tick = max(self._tick, math.ceil(now / period - TIME_ROUNDING))
        lost = bool(monitor and monitor.failure(now))
        result = Result.UNDELIVERED if not ledger.fits else Result.FAILED if lost else Result.PASSED
        decided = monitor.milestones.get("hpa_decided") if monitor else None
        return Ending(result, self._seen.desired, now, lost, None if decided is None else decided - start)

    def _send(self, now: float, due: _Round, step: Step) -> bool:
        """Returns whether the load fits."""
        cluster, container = self._cluster, step.container or MAIN_CONTAINER
        cluster.serve(now, due.external)
        if not due.shares:
            return not due.loaded
        cluster.share_out(now, container, due.shares)
        if "saturation" in step.allow:
            return True
        for resource, ceiling in cluster.pods[0].burners[container].ceilings.items():
            asked = due.shares[0].get(resource, 0)
            if asked > ceiling and asked - ceiling > self._settings.margin(resource, asked):
                return False
        return True
