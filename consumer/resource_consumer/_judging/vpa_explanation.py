"""Why pods do not have the requests that a step expects."""

from .._core.load import describe_levels
from .._scenario.expectation import Expectation
from .platform_state import PlatformState


def explain_requests(state: PlatformState, expected: Expectation, container: str) -> str:
    target = state.recommendations.get(container)
    if not (state.has_vpa and expected.requests and target):
        return ""
    if untouched := expected.requests.keys() - target.keys():
        return f"the VPA does not set this container's {min(untouched)}"
    if not all(target[resource] in span for resource, span in expected.requests.items()):
        return f"the VPA recommends {describe_levels(target)}"
    return (
        f"the VPA recommends {describe_levels(target)}, and has not applied that. It does so only in a mode that "
        "updates pods, with enough of them, and to a request that is outside its bounds or 12 hours old"
    )


def doubt_requests(state: PlatformState, expected: Expectation, container: str) -> str:
    """For a step that has passed."""
    target = state.recommendations.get(container, {})
    if other := {key: target[key] for key, span in expected.requests.items() if target.get(key, span.low) not in span}:
        return f"the requests may not stay as expected, since the VPA recommends {describe_levels(other)}"
    return ""
