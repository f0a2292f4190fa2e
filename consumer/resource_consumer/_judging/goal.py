"""Whether the platform is now as a step expects it, whatever the time and the evidence."""

from collections.abc import Mapping, Sequence

from .._core.events import QueueRead
from .._core.units import counted, format_amount, format_elapsed, format_rate
from .._scenario.expectation import Range
from .._scenario.steps import Step
from .platform_state import PlatformState


class Goal:
    """`path` has every count since the step began. `ExpectationCheck` keeps it up to date."""

    def __init__(self, step: Step, state: PlatformState) -> None:
        assert step.expect
        self.path: list[int] = []
        self._expected = step.expect
        self._container = step.container
        self._replaces_pods = step.replaces_pods
        self._state = state
        self._has_caught_up = False

    @property
    def backlog_holds(self) -> bool:
        """Whether the backlog is short enough, and not only because the step has just begun."""
        most = self._expected.backlog
        queue = self._state.queue
        if most is None:
            return True
        if self._replaces_pods and not self._expected.hold and queue and queue.t < self._state.replaced_at:
            return False  # that is from before the new pods were there
        self._has_caught_up = bool(queue and queue.backlog <= most and (self._has_caught_up or queue.keeps_up))
        return self._has_caught_up

    @property
    def awaits_new_pods(self) -> bool:
        return self._replaces_pods and self._state.replacing

    def pods_are_ready(self) -> bool:
        if self.awaits_new_pods and not self._expected.hold:  # a hold is about the time in between as well
            return False
        if self._expected.requests and len(self._state.requests) < self._state.desired:
            return False  # the pod that replaces an evicted one may request anything
        goal = self._expected.final_replicas
        return not (goal and self._expected.ready) or self._state.ready in goal

    def count_holds(self) -> bool:
        expected = self._expected
        pods = self._pod_requests()
        return (
            self.backlog_holds
            and (not expected.replicas or self._state.desired in expected.replicas)
            and len(self.path) >= len(expected.path)
            and (not expected.requests or bool(pods))
            and all(_inside(requests, expected.requests) for requests in pods.values())
            and _inside(self._state.recommendations.get(self._container, {}), expected.recommendation)
            and expected.conditions.items() <= self._state.conditions.items()
        )

    def _pod_requests(self) -> dict[str, dict[str, int]]:
        if not self._expected.requests:
            return {}
        return {pod: containers.get(self._container, {}) for pod, containers in self._state.requests.items()}

    def route(self) -> str:
        return describe_path(self.path) if len(self.path) > 1 else f"was {self.path[0]}"

    def describe_state(self, *, with_queue: bool = True) -> str:
        parts = [f"the count {self.route()}, with {self._state.ready} ready"]
        if self.awaits_new_pods:
            parts.append("the pods were still being replaced")
        if with_queue and self._expected.backlog is not None and self._state.queue:
            parts.insert(0, _describe_queue(self._state.queue, self._state.ready))
        pods = self._pod_requests()
        outside = [pod for pod, requests in pods.items() if not _inside(requests, self._expected.requests)]
        parts += [f"{pod} requests {_amounts(pods[pod])}" for pod in outside[:5]]
        if self._expected.recommendation:
            parts.append(f"the recommendation is {_amounts(self._state.recommendations.get(self._container, {}))}")
        parts += [f"{name} is {self._state.conditions.get(name, 'not set')}" for name in self._expected.conditions]
        return "; ".join(parts)


def describe_path(path: Sequence[int]) -> str:
    return f"went {' -> '.join(map(str, path[-20:]))}"


def _describe_queue(queue: QueueRead, ready: int) -> str:
    waiting = "nothing waited yet" if queue.arrivals and not queue.keeps_up else "the queue was empty"
    if queue.backlog:
        waiting = f"the backlog was {queue.backlog}, and the oldest item had waited {format_elapsed(queue.wait)}"
    if queue.keeps_up and not queue.backlog:
        return waiting
    if ready and not queue.workers:
        return f"{waiting}; all work was paused, since the pods had changed"
    pods = "the pods" if queue.workers >= ready else f"the {counted(queue.workers, 'pod')} that had a partition"
    arriving = f", while {format_rate(queue.arrivals)} arrived" if queue.arrivals else ""
    behind = ", so they did not keep up" if queue.arrivals > queue.capacity else ""
    return f"{waiting}; {pods} could finish {format_rate(queue.capacity)}{arriving}{behind}"


def _inside(amounts: Mapping[str, int], ranges: Mapping[str, Range]) -> bool:
    return all(resource in amounts and amounts[resource] in span for resource, span in ranges.items())


def _amounts(amounts: Mapping[str, int]) -> str:
    return ", ".join(f"{key} {format_amount(key, amount)}" for key, amount in amounts.items()) or "nothing"
