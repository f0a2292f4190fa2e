"""A scenario's `budget`: upper bounds on the run's scores."""

from typing import Annotated, TypeAlias

from pydantic import Field

from .._core.units import parse_share
from .._parsing.validation import Count, Seconds, StrictModel, read_with

_Share: TypeAlias = Annotated[float, read_with(parse_share)]
_Amount: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]
VPA_SCORES = {"evictions", "resizes", "oom_kills"}
OVERLOAD_SCORES = ("overloaded_seconds", "longest_overload_seconds", "unserved")
QUEUE_SCORES = ("longest_wait_seconds", "mean_wait_seconds", "peak_backlog", "dropped", "interrupted")
_DURATIONS = ("overloaded", "longest_overload", "longest_wait", "mean_wait")


class Budget(StrictModel):
    """Upper bounds on the run's scores. A run that passes one fails."""

    overloaded: Seconds | None = Field(default=None, description="Time in which a load is above the pods' capacity.")
    longest_overload: Seconds | None = None
    unserved: _Share | None = Field(default=None, description="The share of the load above the pods' capacity.")
    longest_wait: Seconds | None = Field(default=None, description="Of an item in the queue.")
    mean_wait: Seconds | None = None
    peak_backlog: Count | None = None
    dropped: _Share | None = Field(default=None, description="The share of the items that time out.")
    interrupted: Count | None = Field(default=None, description="Items whose pod is removed before they are done.")
    cost: _Amount | None = Field(default=None, description="Of all requests, at the scenario's `price`.")
    core_hours: _Amount | None = Field(default=None, description="Requested CPU over time.")
    gib_hours: _Amount | None = Field(default=None, description="Requested memory over time.")
    replica_hours: _Amount | None = None
    peak_replicas: Count | None = None
    changes: Count | None = None
    reversals: Count | None = None
    cpu_slack: _Share | None = None
    memory_slack: _Share | None = None
    evictions: Count | None = None
    resizes: Count | None = None
    oom_kills: Count | None = None

    @property
    def bounds(self) -> dict[str, float]:
        """The bounds that are given, by the scores' own keys."""
        given = {key: bound for key, bound in self if bound is not None}
        return {f"{key}_seconds" if key in _DURATIONS else key: bound for key, bound in given.items()}

    @property
    def bounds_overload(self) -> bool:
        return bool(self.bounds.keys() & OVERLOAD_SCORES)
