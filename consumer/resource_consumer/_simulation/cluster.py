"""A workload under its autoscalers, with pods that start, samples that lag and control loops that take turns. Pure."""

import copy
from collections.abc import Iterator
from operator import attrgetter
from random import Random

from .._scenario.scenario import Scenario
from .loops.hpa import HpaLoop
from .loops.keda import KedaLoop
from .loops.loop import DRIFT, Loop
from .loops.vpa import VpaLoop
from .sample_times import SampleTimes
from .workload import ClusterObserver, ModelledWorkload

_SCRAPE_DRIFT = 1.0003
_NEXT_RUN = attrgetter("next_run")


class Cluster:
    """At time 0 the workload's pods have just become ready and its autoscalers are new, as on the target `k8s`."""

    def __init__(self, scenario: Scenario, seed: int, observer: ClusterObserver) -> None:
        timings = scenario.timings
        times = SampleTimes(
            seed, timings.sync_period * DRIFT, timings.metrics_resolution * _SCRAPE_DRIFT, timings.pod_start
        )
        self.workload = ModelledWorkload(scenario, times, observer)
        self.pods, self.loops_run = self.workload.pods, 0
        self._loops = [*_loops_of(scenario, times, Random(f"loops {seed}"))]
        self._next = min(self._loops, key=_NEXT_RUN)

    def fork(self, observer: ClusterObserver) -> "Cluster":
        twin = copy.copy(self)
        twin.workload, twin._loops = self.workload.fork(observer), [loop.fork() for loop in self._loops]
        twin.pods, twin._next = twin.workload.pods, min(twin._loops, key=_NEXT_RUN)
        return twin

    @property
    def next_turn(self) -> float:
        """When a loop runs or the pods change."""
        run, change = self._next.next_run, self.pods.next_change
        return run if run < change else change

    def start(self) -> None:
        if self.workload.status:
            self.workload.status.start(self.workload.observer.note)
        self.pods.start()

    def replace_pods(self, now: float, kill: int) -> None:
        self.workload.changed_at = now
        self.pods.replace(now, kill)

    def advance(self, until: float) -> float:
        """Go on to `until`, or to the next change of the pods or of a reading if that is sooner. Returns the time."""
        pods, workload, several = self.pods, self.workload, len(self._loops) > 1
        while True:
            now = self._next.next_run
            if pods.next_change <= now:
                if (now := pods.next_change) > until:
                    return until
                workload.changed_at = now
                pods.change(now)
                return now
            if now > until:
                return until
            self.loops_run += 1
            news = self._next.run(workload, now, until)
            if several:
                self._next = min(self._loops, key=_NEXT_RUN)
            if news:
                return now


def _loops_of(scenario: Scenario, times: SampleTimes, phases: Random) -> Iterator[Loop]:
    keda, vpa, timings = scenario.autoscalers.keda, scenario.autoscalers.vpa, scenario.timings
    if scenario.autoscaler and not (keda and keda.spec.is_paused):
        yield HpaLoop(scenario.autoscaler, times, timings.sync_period * DRIFT, is_alone=not (keda or vpa))
    if keda:
        yield KedaLoop(keda.spec, phases)
    if vpa:
        yield VpaLoop(vpa, scenario.pod, timings.until_sampled, phases)
