"""The VPA's recommender and its updater, each once a minute. Its admission controller sizes every new pod.

They act rarely enough to stay plain Python, which edits the engine's table of pods between its calls.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import fields
from random import Random

from .._autoscaling.hpa.pods import in_thousandths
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
from .engine.pods import Batch, Change, is_pending, note, reconcile, remove
from .engine.state import State
from .initial_state import DRIFT, size_of

_PERIOD = 60 * DRIFT
_NO_PEAK = Peak()
_NOTABLE = 1.05  # a bound moves with every sample, and is told only when it has moved this far


class Vpa:
    """The recommender samples all pods from the start. The VPA itself is there once they have samples.

    `templates` has the pod of each of the engine's sizes.
    """

    def __init__(self, spec: VpaSpec, scenario: Scenario, state: State, phases: Random) -> None:
        self.templates = [scenario.pod]
        self._spec = spec
        self._scenario = scenario
        self._recommender = Recommender(spec, (each.name for each in scenario.pod.containers if not each.is_init))
        state.next_vpa_sample = phases.random() * _PERIOD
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

    def next_turn(self, state: State) -> float:
        return min(state.next_vpa_sample, self._next_update)

    def take_turn(self, state: State) -> list[Event]:
        """Give the events of a new recommendation. What it does to the pods is among the pods' own events."""
        if self._next_update < state.next_vpa_sample:
            self._next_update += _PERIOD
            self._update(state)
            return []
        state.next_vpa_sample += _PERIOD
        self._sample(state)
        return [*self._recommend(state)] if state.now >= self._scenario.timings.until_sampled else []

    def _sample(self, state: State) -> None:
        batches = state.pods.batches[:]
        peaks = {}
        for sample in state.vpa_samples:
            batch = batches[sample.batch]
            container = self.templates[batch.size].containers[sample.container]
            if history := self._recommender.histories.get(container.name):
                key = batch.history, container.name
                peak = self._peaks.get(key, _NO_PEAK)
                if not math.isnan(sample.cpu):
                    history.add_cpu(in_thousandths(sample.cpu, True), sample.time, batch.count)
                    peak = history.add_memory(peak, int(sample.memory), sample.time, batch.count)
                if sample.container == batch.dying and not math.isnan(batch.killed_at):
                    peak = history.add_kill(peak, container.requests.get(MEMORY, 0), batch.killed_at, batch.count)
                peaks[key] = peak
        self._peaks = peaks
        for batch in batches:
            batch.killed_at = math.nan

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
        pods = state.pods
        now = state.now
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
