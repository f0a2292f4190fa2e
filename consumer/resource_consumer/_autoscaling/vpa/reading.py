"""A VPA's recommendation, as events. The same for a real one and for the model."""

from collections.abc import Iterator

from ..._core.events import Event, PlatformNoted, RecommendationChanged
from ..._core.load import CPU, MEMORY, describe_levels
from .recommender import Recommendation


def recommendation_events(now: float, before: Recommendation, after: Recommendation, default: str) -> Iterator[Event]:
    """`default` is the container that takes load by default."""
    for name in {**before, **after}:
        if (bounds := after.get(name, {})) == (earlier := before.get(name, {})) and name in before:
            continue
        lower, target, upper = ({resource: each[part] for resource, each in bounds.items()} for part in range(3))
        if target != {resource: each.target for resource, each in earlier.items()}:
            message = f"{describe_levels(target)} (lower bound {_bound(lower)}; upper bound {_bound(upper)})"
            message = f"{name}: {message if target else 'withdrawn'}"
            yield PlatformNoted(t=now, subject="vpa", reason="Recommendation", message=message)
        for alias in (name, "") if name == default else (name,):
            yield RecommendationChanged(t=now, container=alias, target=target, lower=lower, upper=upper)


def _bound(levels: dict[str, int]) -> str:
    """With little history, the recommender's upper bound is far beyond any node."""
    return "none yet" if levels.get(CPU, 0) > 10**7 or levels.get(MEMORY, 0) > 2**45 else describe_levels(levels)
