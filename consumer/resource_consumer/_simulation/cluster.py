"""The modelled cluster: it runs the engine, does what is rare between its calls, and tells what has happened in it."""

import copy
import math
from collections import Counter
from dataclasses import replace
from random import Random

from .._autoscaling.hpa.controller import decision_of
from .._autoscaling.keda.operator import describe_poll
from .._autoscaling.keda.operator_rules import refuse_overflow
from .._core.events import Listener, QueueRead, ReplacementChanged, ReplicaChanged, RequestsChanged, ScaleChanged
from .._core.load import CPU, MEMORY, Load
from .._core.overloads import Overload, Span, until
from .._core.scores import Scores, longest_overload, scores_of
from .._core.units import MAX_REPLICAS
from .._errors import ConfigError
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .._workload.nodes import pending_event
from .._workload.queue.keeper import QueueKeeper, queue_event
from .._workload.template import PodTemplate, mean_pod
from .compiling import copy_to_run
from .engine.load import follow_pods
from .engine.pods import Change, PodEvent, replace_pods, start_pods
from .engine.state import NO_POLL, NO_SYNC, Actor, Severity
from .engine.usage import server_of
from .findings import Servers
from .initial_state import initial_state, resources_of
from .playing import play
from .status import Status
from .vpa import Vpa

_SCORED = ("evicted", "resized", "oom_killed")


class Cluster:
    """Unless it `tells_each_pod`, it tells only of the pods that a score or a verdict needs."""

    def __init__(self, scenario: Scenario, period: float, seed: int, emit: Listener, *, tells_each_pod: bool) -> None:
        phases = Random(f"loops {seed}")
        vpa = scenario.autoscalers.vpa
        self.state, self._advance = copy_to_run(initial_state(scenario, period, seed, phases))
        self.resources = resources_of(scenario)
        self.autoscaler = scenario.autoscaler  # as it sees the pods that there are now
        self.turns_outside = 0  # of the engine
        self._scenario = scenario
        self._emit = emit
        self._tells_each_pod = tells_each_pod
        self._status = Status(scenario.autoscaler, scenario.timings) if scenario.autoscaler else None
        self._vpa = Vpa(vpa, scenario, self.state, phases) if vpa else None
        self._next_cron = scenario.started_at or 0.0  # in seconds since 1970
        self._told_until_poll = 0.0
        self._mean_pod = scenario.pod
        self._container: str | None = None  # that takes the load
        self._changed_pods: Counter[str] = Counter()
        self._throttled: tuple[Span, ...] = ()

    def fork(self, emit: Listener) -> "Cluster":
        twin = copy.copy(self)
        twin.state, twin._advance = copy_to_run(self.state)
        twin._emit = emit
        twin._status = self._status and self._status.copy()
        twin._vpa = self._vpa and self._vpa.fork()
        twin._changed_pods = self._changed_pods.copy()
        return twin

    def start(self) -> None:
        if self._status:
            self._status.start(self._emit)
        self._follow_crons()
        start_pods(self.state.pods)
        self._tell_of_pods()

    def play(self, step: Step, tick: int) -> None:
        play(self.state.load, self.resources, self._scenario.pod, step, tick)
        began = tick * self.state.load.period
        self._throttled += tuple((began + start, began + end) for start, end in step.throttled)
        if step.container != self._container:
            self._container = step.container
            self._servers = self._servers_of(self._scenario.pod)
            self._describe_pods()

    def replace_pods(self, kill: int) -> None:
        replace_pods(self.state.pods, self.state.now, kill)
        self.state.load.is_stale = True
        self._tell_of_pods()

    def advance(self, until: float) -> float:
        """Go on to `until`, or to a sooner event that the engine's watch wants or that the VPA has. Give the time."""
        state = self.state
        while True:
            cron = self._next_cron - (self._scenario.started_at or 0.0)
            vpa = self._vpa.next_turn(state) if self._vpa else math.inf
            if self._advance(state, min(until, cron, vpa)) != Severity.NONE:
                self._tell_of_turn()
                self._tell_of_pods()
                return state.now
            if state.now >= cron:
                self._follow_crons()
            if (state.now >= vpa and self._run_vpa()) or state.now >= until:
                return state.now

    def tell_last_sync(self) -> None:
        """Tell of the last sync, for a verdict that comes before the next. One that moved the count is told already."""
        state = self.state
        if state.sync.replicas == state.pods.desired and state.counts[-1].time < state.synced_at:
            self._tell_of_sync(state.pods.desired)

    def catch_up(self) -> None:
        """Tell of KEDA's last poll after a stretch that was not told, and have each autoscaler's next turn told."""
        state = self.state
        keda = self._scenario.autoscalers.keda
        if self._status and keda and state.poll.replicas >= 0 and self._told_until_poll != state.next_poll:
            poll = describe_poll(keda, state.polled, state.poll)
            self._status.tell_fallback(self._emit, state.now, state.keda.falls_back)
            self._status.tell_poll(self._emit, state.now, poll.replicas, poll)
        state.sync = NO_SYNC
        state.poll = NO_POLL

    def ready_numbers(self) -> list[int]:
        return [each.number + n for each in self.state.pods.batches if each.is_ready for n in range(each.count)]

    def ready_names(self) -> list[str]:
        """Name the replicas that take the load."""
        pod = self._scenario.pod
        suffix = "" if pod.find(self._container or "") is pod.default else f"/{self._container}"
        return [f"pod-{number}{suffix}" for number in self.ready_numbers()]

    def ready_servers(self) -> tuple[tuple[Servers, int], ...]:
        """Give the servers that take the load, each with its number of pods."""
        if not self._vpa:
            return ((self._servers, self.state.pods.ready),)
        return tuple((self._servers_of(pod), count) for pod, count in self._sizes(only_ready=True))

    def scores(self) -> Scores:
        price = self._scenario.price
        throttled = until(self._throttled, self.state.now)
        return scores_of(
            self.state.tally,
            self._changed_pods,
            self.queue,
            throttled,
            dict(price) if price else None,
            has_vpa=bool(self._vpa),
        )

    @property
    def queue(self) -> QueueRead | None:
        return queue_event(self.state.load.queue, self.state.now) if self.state.load.has_queue else None

    def with_queue_metric(self, load: Load) -> Load:
        """Give the load with the backlog that the last tick sent."""
        index = self.state.load.queue_metric
        if index < 0:
            return load
        return replace(load, levels={**load.levels, self.resources[index]: self.state.load.sources[index].level})

    def queue_keeper(self, emit: Listener) -> QueueKeeper:
        state = self.state
        return QueueKeeper(
            state.load.queue, state.load.period, lambda: follow_pods(state.load, state.pods, state.now), emit
        )

    def longest_overload(self) -> Overload | None:
        return longest_overload(self.state.tally, self.resources, until(self._throttled, self.state.now))

    def _sizes(self, *, only_ready: bool) -> list[tuple[PodTemplate, int]]:
        """Give each size with the number of its pods. The newest comes last."""
        assert self._vpa
        counts: Counter[int] = Counter()
        for batch in self.state.pods.batches:
            if batch.is_ready or not only_ready:
                counts[batch.size] += batch.count
        return [(self._vpa.templates[size], count) for size, count in counts.items()]

    def _servers_of(self, pod: PodTemplate) -> Servers:
        container = pod.containers[self.state.load.container]
        return server_of(pod, container, CPU), server_of(pod, container, MEMORY)

    def _follow_crons(self) -> None:
        keda = self._scenario.autoscalers.keda
        time = self._next_cron
        self._next_cron = math.inf
        for trigger, state in zip(keda.triggers.values() if keda else (), self.state.keda.triggers, strict=True):
            if trigger.window:
                state.is_open = trigger.window.is_open(time)
                self._next_cron = min(self._next_cron, trigger.window.next_change(time))

    def _run_vpa(self) -> bool:
        """Give the VPA its turn, and say whether there was anything to tell."""
        assert self._vpa
        self.turns_outside += 1
        events = self._vpa.take_turn(self.state)
        for event in events:
            self._emit(event)
        has_events = bool(events or self.state.pods.events)
        self._tell_of_pods()
        return has_events

    def _tell_of_turn(self) -> None:
        state = self.state
        status = self._status
        keda = self._scenario.autoscalers.keda
        self.turns_outside += 1
        if state.actor == Actor.NOBODY:
            return
        assert status
        if keda:
            refuse_overflow(keda, state.keda)
            status.tell_fallback(self._emit, state.now, state.keda.falls_back)
        if keda and state.actor == Actor.KEDA:
            count = state.poll.replicas
            self._told_until_poll = state.next_poll
            status.tell_poll(self._emit, state.now, state.desired_before, describe_poll(keda, state.polled, state.poll))
        else:
            count = state.sync.replicas
            self._tell_of_sync(state.desired_before)
        if count > MAX_REPLICAS:
            raise ConfigError(f"the HPA goes to {count} replicas, above the model's {MAX_REPLICAS}: lower maxReplicas")

    def _tell_of_sync(self, count_before: int) -> None:
        assert self._status
        assert self.autoscaler
        state = self.state
        decision = decision_of(self.autoscaler.spec, state.hpa, state.sync, state.synced_pods)
        self._status.update(self._emit, state.synced_at, count_before, decision, self.autoscaler)

    def _tell_of_pods(self) -> None:
        events = self.state.pods.events
        if not events:
            return
        for event in events:
            if event.change == Change.SCALED:
                self._emit(ScaleChanged(t=self.state.now, desired=event.desired, ready=event.ready))
            elif event.change == Change.REPLACED:
                self._emit(ReplacementChanged(t=self.state.now, under_way=False))
            elif event.change == Change.PENDING:
                self._emit(pending_event(self.state.now, event.pods, self.state.pods.nodes.start_seconds))
            else:
                self._tell_of_batch(event)
        events.clear()
        if self._vpa and self.state.pods.count:
            self._follow_mean_pod()

    def _tell_of_batch(self, event: PodEvent) -> None:
        now = self.state.now
        numbers = range(event.number, event.number + event.pods)
        change = Change(event.change)
        changes = [change.name.lower()]
        self._changed_pods[changes[0]] += event.pods
        if change in (Change.RETIRED, Change.EVICTED):
            changes.append("removed")
        if "removed" in changes:
            numbers = numbers[::-1]
        # The judging of start-up needs to know when the newest pod came.
        few = numbers[-1:] if self._scenario.pod.default.startup else ()
        for each in changes:
            for number in numbers if self._tells_each_pod or each in _SCORED else few:
                self._emit(ReplicaChanged(t=now, replica=f"pod-{number}", change=each))
        if self._vpa and self._tells_each_pod and change in (Change.ADDED, Change.RESIZED):
            pod = self._vpa.templates[event.size]
            for number in numbers:
                for name, container in (("", pod.default), *((each.name, each) for each in pod.containers)):
                    requests = {**container.requests}
                    self._emit(RequestsChanged(t=now, replica=f"pod-{number}", container=name, requests=requests))

    def _follow_mean_pod(self) -> None:
        mean = mean_pod(self._sizes(only_ready=False))
        if mean != self._mean_pod:
            self._mean_pod = mean
            self.autoscaler = self.autoscaler and self.autoscaler.for_pod(mean)
            self._describe_pods()

    def _describe_pods(self) -> None:
        """Tell what the scores go by from here on."""
        assert self._container is not None
        pod = self._scenario.describe_pod(self.state.now, self._mean_pod, self._container, has_vpa=bool(self._vpa))
        self._emit(pod)
        for resource, yardstick in zip(self.resources, self.state.yardsticks, strict=True):
            yardstick.capacity = pod.capacity.get(resource, 0)
            yardstick.request = pod.requests.get(resource, 0)
            yardstick.reserved = (pod.reserved or {}).get(resource, 0)
            yardstick.baseline = pod.baseline.get(resource, 0)
