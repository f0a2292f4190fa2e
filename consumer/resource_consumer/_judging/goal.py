"""Whether the platform is now as a step expects it, whatever the time and the evidence."""

from collections.abc import Mapping

from .._core.units import format_amount
from .._scenario.expectation import Range
from .._scenario.steps import Step
from .platform_state import PlatformState


class Goal:
    """`path` has every count since the step began. Its owner keeps that up."""

    def __init__(self, step: Step, state: PlatformState) -> None:
        assert step.expect
        self.path: list[int] = []
        self._expected, self._container, self._replaces_pods = step.expect, step.container, step.replaces_pods
        self._state = state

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
        expected, pods = self._expected, self._pod_requests()
        return (
            (not expected.replicas or self._state.desired in expected.replicas)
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
        return f"went {' -> '.join(map(str, self.path[-20:]))}" if len(self.path) > 1 else f"was {self.path[0]}"

    def describe_state(self) -> str:
        parts = [f"the count {self.route()}, with {self._state.ready} ready"]
        parts += ["the pods were still being replaced"] * self.awaits_new_pods
        outside = [pair for pair in self._pod_requests().items() if not _inside(pair[1], self._expected.requests)]
        parts += [f"{pod} requests {_amounts(requests)}" for pod, requests in outside[:5]]
        if self._expected.recommendation:
            parts.append(f"the recommendation is {_amounts(self._state.recommendations.get(self._container, {}))}")
        parts += [f"{name} is {self._state.conditions.get(name, 'not set')}" for name in self._expected.conditions]
        return "; ".join(parts)


def _inside(amounts: Mapping[str, int], ranges: Mapping[str, Range]) -> bool:
    return all(resource in amounts and amounts[resource] in span for resource, span in ranges.items())


def _amounts(amounts: Mapping[str, int]) -> str:
    return ", ".join(f"{key} {format_amount(key, amount)}" for key, amount in amounts.items()) or "nothing"
