"""What a step or a wait expects."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .._core.units import counted, format_amount, parse_count
from .._errors import ConfigError

DEFAULT_WITHIN = 600.0  # a stock HPA waits five minutes before it scales down


@dataclass(frozen=True, slots=True)
class Range:
    """Both ends are included."""

    low: int
    high: int

    def __contains__(self, value: int) -> bool:
        return self.low <= value <= self.high

    def describe(self, resource: str = "") -> str:
        return " to ".join(format_amount(resource, end) for end in sorted({self.low, self.high}))


def parse_range(value: object, parse: Callable[[object], int] = parse_count) -> Range:
    """Parse one value, two in a list or tuple, "LOW..HIGH", or a Python range."""
    if isinstance(value, range) and value.step == 1:
        value = [value.start, value.stop - 1]
    elif isinstance(value, str):
        found = re.fullmatch(r"(\S+?) *(?:\.\.|-) *(\S+)", value.strip())
        value = found.groups() if found else value
    ends = list(value) if isinstance(value, list | tuple) else [value, value]
    if len(ends) != 2:
        raise ConfigError(f"{value!r} is not a range: write its two ends, as [LOW, HIGH]")
    low, high = map(parse, ends)
    if low > high:
        raise ConfigError(f"the range {ends[0]} to {ends[1]} is empty: put the lower end first")
    return Range(low, high)


@dataclass(frozen=True, slots=True)
class Expectation:
    replicas: Range | None = None
    path: tuple[int, ...] = ()
    never_above: int | None = None
    never_below: int | None = None
    requests: Mapping[str, Range] = field(default_factory=dict)
    recommendation: Mapping[str, Range] = field(default_factory=dict)
    conditions: Mapping[str, bool] = field(default_factory=dict)
    within: float = DEFAULT_WITHIN
    not_before: float = 0.0
    hold: float = 0.0
    ready: bool = True
    settled: bool = False
    count_must_stay: bool = False  # or it is enough to pass through it
    bounds_must_stay: bool = True  # or it is enough that they hold until the step ends
    backlog: int | None = None  # at most

    def __post_init__(self) -> None:
        bounded = self.never_above is not None or self.never_below is not None
        if not (self.has_goal or bounded):
            raise ConfigError(
                "this expects nothing: add replicas, backlog, never_above, never_below, requests or recommendation"
            )
        if (self.not_before or self.within != DEFAULT_WITHIN) and not self.has_goal:
            raise ConfigError(
                "within and not_before need something to wait for: add replicas, or write `hold` for a length"
            )
        if self.never_below is not None and self.out_of_bounds(self.never_below):
            raise ConfigError("never_below is more than never_above: swap them")
        if self.not_before >= self.within and self.not_before:
            raise ConfigError("not_before is no earlier than within, so this can never be met: raise within")
        if any(count == following for count, following in zip(self.path, self.path[1:], strict=False)):
            raise ConfigError("path repeats a count: list each once, as it changes")
        if self.path and self.replicas and self.path[-1] not in self.replicas:
            raise ConfigError(f"path ends at {self.path[-1]}, which `replicas` does not allow: make them agree")
        needed = [Range(count, count) for count in self.path]
        if self.replicas:
            needed.append(self.replicas)
        for counts in needed:
            if self.out_of_bounds(max(counts.low, min(counts.high, self.never_below or 0))):
                raise ConfigError(f"{counts.describe()} replicas is beyond never_above or never_below: make them agree")

    @property
    def has_goal(self) -> bool:
        return self.backlog is not None or self.has_goal_for_pods

    @property
    def has_goal_for_pods(self) -> bool:
        return bool(
            self.replicas or self.path or self.requests or self.recommendation or self.conditions or self.settled
        )

    @property
    def concerns_count(self) -> bool:
        return bool(self.final_replicas) or (self.never_above, self.never_below) != (None, None)

    @property
    def concerns_hpa(self) -> bool:
        return self.concerns_count or self.settled or bool(self.conditions)

    @property
    def rests_on_hpa(self) -> bool:
        """Whether an HPA, if there is one, must have read the load. A backlog can be expected of fixed pods too."""
        return self.concerns_hpa or self.backlog is not None

    @property
    def concerns_vpa(self) -> bool:
        return bool(self.requests or self.recommendation)

    def accepts(self, count: int) -> bool:
        """Tell whether the step may end at this count."""
        return not self.out_of_bounds(count) and (not self.final_replicas or count in self.final_replicas)

    def is_met_by_staying_at(self, count: int) -> bool:
        goal = self.final_replicas
        return (
            len(self.path) < 2
            and not self.out_of_bounds(count)
            and (not goal or (count in goal and not self.not_before))
        )

    @property
    def final_replicas(self) -> Range | None:
        return Range(self.path[-1], self.path[-1]) if self.path else self.replicas

    def figures(self) -> dict[str, float]:
        """Return the figures that concern the count, for the record."""
        given: dict[str, float | None] = {"never_above": self.never_above, "never_below": self.never_below}
        if goal := self.final_replicas:
            given |= {
                "low": goal.low,
                "high": goal.high,
                "within": self.within,
                "not_before": self.not_before,
                "hold": self.hold,
            }
        return {key: figure for key, figure in given.items() if figure is not None}

    def out_of_bounds(self, count: int) -> str | None:
        if self.never_above is not None and count > self.never_above:
            return f"never above {counted(self.never_above, 'replica')}"
        if self.never_below is not None and count < self.never_below:
            return f"never below {counted(self.never_below, 'replica')}"
        return None

    def describe(self) -> str:
        count = self.final_replicas
        goals = []
        if count:
            noun = "replica" if count == Range(1, 1) else "replicas"
            goals.append(f"{count.describe()} {noun}")
        goals += [f"every pod's {key} request at {span.describe(key)}" for key, span in self.requests.items()]
        goals += [f"a {key} recommendation of {span.describe(key)}" for key, span in self.recommendation.items()]
        goals += [f"the HPA's condition {name} {holds}" for name, holds in self.conditions.items()]
        if self.backlog is not None:
            goals.append(f"a backlog of at most {self.backlog}" if self.backlog else "an empty queue")
        if self.settled:
            goals.append("a settled count")
        return " and ".join(goals)
