"""A VPA's recommendation, as events. The same for a real one and for the model."""

from collections.abc import Iterator, Mapping

from ..._core.events import Event, PlatformNoted, RecommendationChanged
from ..._core.load import describe_levels
from .recommender import Recommendation, floor_of
from .spec import ContainerPolicy, VpaSpec

_WIDE = 50


def recommendation_events(
    now: float, before: Recommendation, after: Recommendation, default: str, spec: VpaSpec | None
) -> Iterator[Event]:
    """Yield an event for each change from `before` to `after`. `default` is the container that takes load."""
    for name in {**before, **after}:
        bounds = after.get(name, {})
        earlier = before.get(name, {})
        if bounds == earlier and name in before:
            continue
        lower = {resource: each.lower for resource, each in bounds.items()}
        target = {resource: each.target for resource, each in bounds.items()}
        upper = {resource: each.upper for resource, each in bounds.items()}
        if target != {resource: each.target for resource, each in earlier.items()}:
            # With little history, the upper bound is far beyond any node.
            is_wide = any(upper[resource] > _WIDE * amount for resource, amount in target.items())
            most = "far above" if is_wide else describe_levels(upper)
            message = f"{describe_levels(target)} (lower bound {describe_levels(lower)}; upper bound {most})"
            message = f"{name}: {message if target else 'withdrawn'}"
            yield PlatformNoted(t=now, subject="vpa", reason="Recommendation", message=message)
        set_by = _bounds_reached(target, spec.policy(name), len(after)) if spec else {}
        aliases = [name, ""] if name == default else [name]
        for alias in aliases:
            yield RecommendationChanged(t=now, container=alias, target=target, lower=lower, upper=upper, set_by=set_by)


def _bounds_reached(target: Mapping[str, int], policy: ContainerPolicy, containers: int) -> dict[str, str]:
    least, most = policy.bounds
    reached = {}
    for resource, amount in target.items():
        if amount == most.get(resource):
            reached[resource] = "maxAllowed"
        elif amount == floor_of(resource, containers):
            reached[resource] = "floor"
        elif amount == least.get(resource):
            reached[resource] = "minAllowed"
    return reached
