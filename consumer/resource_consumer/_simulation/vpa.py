"""The VPA's recommender and its updater, each once a minute. Its admission controller sizes every new pod.

They act rarely enough to stay plain Python, which edits the engine's table of pods between its calls.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import fields
from random import Random

from .._autoscaling.hpa.pods import Sample, in_thousandths
from .._autoscaling.vpa.reading import recommendation_events
from .._autoscaling.vpa.recommender import Peak, Recommendation, Recommender
from .._autoscaling.vpa.resizing import resized
from .._autoscaling.vpa.spec import VpaSpec
from .._autoscaling.vpa.updater import PodGroup, choose_updates
from .._core.absent import none_if_nan
from .._core.events import Event
from .._core.load import MEMORY
from .._scenario.scenario import Scenario
from .._workload.template import PodTemplate
from .engine.load import CPU_SOURCE, MEMORY_SOURCE
from .engine.pods import Batch, Change, is_pending, note, reconcile, remove
from .engine.sample_times import SCHEDULES, Scrape, served_scrape
from .engine.sampling import find_spans, take_sample, usual_from, window_of
from .engine.state import State
from .initial_state import DRIFT, size_of

_PERIOD = 60 * DRIFT
_NOTABLE = 1.05  # a bound moves with every sample, and is told only when it has moved this far


class Vpa:
    """The recommender samples all pods from the start. The VPA itself is there once they have samples.

    `templates` has the pod of each of the engine's sizes.
    """

    def __init__(self, spec: VpaSpec, scenario: Scenario, phases: Random) -> None:
        self.templates = [scenario.pod]
        self._spec = spec
        self._scenario = scenario
        self._recommender = Recommender(spec, (each.name for each in scenario.pod.containers if not each.is_init))
        self._next_sample = phases.random() * _PERIOD
        self._next_update = phases.random() * _PERIOD if spec.updates_pods else math.inf
        self._peaks: dict[tuple[int, str], Peak] = {}  # by a batch's history and a container
        self._wanted: Recommendation = {}
        self._told: Recommendation = {}

    def fork(self) -> "Vpa":
        twin = copy.copy(self)
        twin.templates = [*self.templates]
        twin._recommender = self._recommender.fork()
        twin._peaks = {**self._peaks}
        return twin

    @property
    def next_turn(self) -> float:
        return min(self._next_sample, self._next_update)

    def take_turn(self, state: State) -> list[Event]:
        """Give the events of a new recommendation. What it does to the pods is among the pods' own events."""
        if self._next_update < self._next_sample:
            self._next_update += _PERIOD
            self._update(state)
            return []
        self._next_sample += _PERIOD
        self._sample(state)
        return [*self._recommend(state)] if state.now >= self._scenario.timings.until_sampled else []

    def _sample(self, state: State) -> None:
        peaks = {}
        for batch, index, cpu, memory in self._samples(state):
            container = self.templates[batch.size].containers[index]
            history = self._recommender.histories[container.name]
            key = batch.history, container.name
            peak = self._peaks.get(key, Peak())
            if not math.isnan(cpu.value):
                history.add_cpu(in_thousandths(cpu.value, True), cpu.time, batch.count)
                peak = history.add_memory(peak, int(memory.value), memory.time, batch.count)
            if index == batch.dying and not math.isnan(batch.killed_at):
                peak = history.add_kill(peak, container.requests.get(MEMORY, 0), batch.killed_at, batch.count)
            peaks[key] = peak
        self._peaks = peaks
        for batch in state.pods.batches:
            batch.killed_at = math.nan

    def _samples(self, state: State) -> Iterator[tuple[Batch, int, Sample, Sample]]:
        """Give each container's CPU and memory. One sample stands for all pods that are alike."""
        scrape = served_scrape(state.times, state.now)
        known: dict[tuple[int, int, int], tuple[Sample, Sample]] = {}
        for batch in state.pods.batches:
            number = 0 if usual_from(state, batch) <= scrape.since else batch.number
            for index, container in enumerate(self._scenario.pod.containers):
                if container.name in self._recommender.histories:
                    key = batch.size, number, index
                    if key not in known:
                        known[key] = _cpu_and_memory(state, scrape, batch, index, number % SCHEDULES)
                    yield batch, index, *known[key]

    def _recommend(self, state: State) -> Iterator[Event]:
        wanted = self._wanted = self._recommender.recommend()
        has_moved = has_new_target = not self._told
        for name, by_resource in self._told.items():
            for resource, told in by_resource.items():
                lower, target, upper = wanted[name][resource]
                has_new_target |= target != told.target
                has_moved |= not (
                    told.lower / _NOTABLE <= lower <= told.lower * _NOTABLE
                    and told.upper / _NOTABLE <= upper <= told.upper * _NOTABLE
                )
        pod = self._scenario.pod
        if has_new_target and self._spec.mode != "Off":
            state.pods.admitted = self._size(state, resized(self._spec, pod, wanted))
        if has_new_target or has_moved:
            yield from recommendation_events(state.now, self._told, wanted, pod.default.name, self._spec)
            self._told = wanted

    def _size(self, state: State, pod: PodTemplate) -> int:
        if pod not in self.templates:
            self.templates.append(pod)
            state.sizes.append(size_of(self._scenario, pod))
        return self.templates.index(pod)

    def _update(self, state: State) -> None:
        pods, now = state.pods, state.now
        if not self._wanted or pods.replacing_from >= 0:
            return
        histories = [each.history for each in pods.batches]
        groups = [
            PodGroup(
                self.templates[each.size],
                each.count,
                now - each.born_at,
                is_pending(pods, each, now),
                none_if_nan(each.killed_after),
            )
            for each in pods.batches
        ]
        updates = choose_updates(self._spec, self._wanted, groups, pods.desired)
        for group, count, pod in updates:
            index = [each.history for each in pods.batches].index(histories[group])
            if pod:
                self._resize(state, index, count, self._size(state, pod))
            else:
                remove(pods, index, count, Change.EVICTED)
        if updates:
            reconcile(pods, now)
            state.load.is_stale = True

    def _resize(self, state: State, index: int, count: int, size: int) -> None:
        """Resize the last pods of a batch. Unless those are all, they become one of their own."""
        batches = state.pods.batches
        whole = batches[index]
        if count < whole.count:
            part = Batch(**{each.name: getattr(whole, each.name) for each in fields(Batch)})
            whole.count -= count
            part.count = count
            part.number = part.history = whole.number + whole.count
            for (history, name), peak in [*self._peaks.items()]:
                if history == whole.history:
                    self._peaks[part.history, name] = peak
            index += 1
            batches.insert(index, part)
        batches[index].size = size
        note(state.pods, Change.RESIZED, batches[index].number, count, size)


def _cpu_and_memory(state: State, scrape: Scrape, batch: Batch, container: int, schedule: int) -> tuple[Sample, Sample]:
    window = window_of(state, CPU_SOURCE, scrape, batch, schedule)
    find_spans(state, CPU_SOURCE, container, batch, scrape)
    cpu = take_sample(state.spans, window, True)
    find_spans(state, MEMORY_SOURCE, container, batch, scrape)
    return cpu, take_sample(state.spans, window, False)
