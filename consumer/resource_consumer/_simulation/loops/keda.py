"""The polls of KEDA's operator."""

from random import Random

from ..._autoscaling.keda.spec import ScaledObjectSpec
from ..workload import ModelledWorkload
from .loop import DRIFT, Loop


class KedaLoop(Loop):
    def __init__(self, spec: ScaledObjectSpec, phases: Random) -> None:
        # The first comes as soon as the ScaledObject is there, which is just after the first tick.
        self.next_run, self._period = phases.uniform(0.1, 2.0), spec.polling_interval * DRIFT

    def run(self, workload: ModelledWorkload, now: float, until: float) -> bool:
        pods, operator, status, note = workload.pods, workload.operator, workload.status, workload.observer.note
        assert operator
        assert status
        self.next_run = now + self._period
        count = pods.desired
        poll = operator.poll(now, count, pods.ready, workload.sources)
        news = status.tell_fallback(note, now, operator.falls_back)
        news |= status.tell_poll(note, now, count, poll, briefly=workload.hurried)
        if poll.replicas != count:
            workload.scale_to(now, poll.replicas)
        return news or poll.replicas != count
