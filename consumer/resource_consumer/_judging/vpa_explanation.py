"""Why pods do not have the requests that a step expects, and what a VPA has done to their limits."""

from collections.abc import Mapping

from .._core.load import describe_levels
from .._core.units import format_amount
from .._scenario.expectation import Expectation, Range
from .platform_state import PlatformState

_REMEDIES = {
    "floor": "Its recommender goes no lower, whatever the pods use",
    "minAllowed": "Lower that to let it follow the usage",
    "maxAllowed": "Raise that to let it follow the usage",
}


def explain_requests(state: PlatformState, expected: Expectation, container: str) -> str:
    target = state.recommendations.get(container)
    if not (state.has_vpa and target):
        return ""
    set_by = state.recommendations_set_by[container]
    if bound := _bound_in_the_way(target, set_by, expected.recommendation):
        return bound
    if not expected.requests:
        return ""
    if untouched := expected.requests.keys() - target.keys():
        return f"the VPA does not set this container's {min(untouched)}"
    if not all(target[resource] in span for resource, span in expected.requests.items()):
        bound = _bound_in_the_way(target, set_by, expected.requests)
        return f"the VPA recommends {describe_levels(target)}" + (f", and {bound}" if bound else "")
    unapplied = f"the VPA recommends {describe_levels(target)}, and has not applied that"
    for resource, span in expected.requests.items():
        if resource in state.raised_to_limit and state.limits[resource] < span.low:
            limit = format_amount(resource, state.limits[resource])
            return f"{unapplied}: under `controlledValues: RequestsOnly`, the {resource} limit of {limit} caps it"
    return (
        f"{unapplied}. It does so only in a mode that updates pods, with enough of them, "
        "and to a request that is outside its bounds or 12 hours old"
    )


def _bound_in_the_way(target: Mapping[str, int], set_by: Mapping[str, str], spans: Mapping[str, Range]) -> str:
    for resource, span in spans.items():
        bound = set_by.get(resource)
        if bound and (target[resource] < span.low if bound == "maxAllowed" else target[resource] > span.high):
            amount = format_amount(resource, target[resource])
            return f"the VPA's {bound} of {amount} set the {resource}. {_REMEDIES[bound]}"
    return ""


def lowered_limit(state: PlatformState, resource: str) -> str:
    """Say how far the VPA has lowered that limit, or give "" if it has not."""
    limit = state.limits.get(resource, 0)
    highest = state.highest_limits.get(resource, 0)
    if limit >= highest:
        return ""
    mean = "a mean of " if state.desired > 1 else ""
    change = f"from {format_amount(resource, highest)} to {mean}{format_amount(resource, limit)}"
    remedy = "set `minAllowed`, or `controlledValues: RequestsOnly`"
    return f"the VPA had lowered the {resource} limit {change}, in step with the request: {remedy}"


def doubt_requests(state: PlatformState, expected: Expectation, container: str) -> str:
    """Give a warning for a pass whose requests the VPA may yet change, or ""."""
    target = state.recommendations.get(container, {})
    other = {key: target[key] for key, span in expected.requests.items() if key in target and target[key] not in span}
    if other:
        return f"the requests may not stay as expected, since the VPA recommends {describe_levels(other)}"
    return ""
