"""The forms that a load may take in a scenario, besides an amount."""

import os
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Generic, Self, TypeAlias, TypeVar

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from .._core.units import parse_duration
from .._parsing.validation import Count, Seconds, StrictModel, read_with, scalar_or_mapping
from .._traces.options import TraceOptions, parse_factor, parse_step, parse_timezone, parse_type

_Amount = TypeVar("_Amount")
_TRACE_KEYS = {"series", "unit", "scale", "peak", "start", "end", "timezone", "step", "speed", "type"}


def _text(value: object) -> str:
    if isinstance(value, Mapping | list) or not str(value).strip():
        raise ValueError("expected one value: write it in quotes")
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


_Text: TypeAlias = Annotated[str, read_with(_text)]
_Factor: TypeAlias = Annotated[float, read_with(parse_factor)]


class WaveForm(StrictModel, Generic[_Amount]):
    low: _Amount = Field(description="Where it starts.")
    high: _Amount
    every: Annotated[float, read_with(parse_step)] = Field(description="The time from one low to the next.")

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low > self.high:  # type: ignore[operator]
            raise ValueError("`low` is above `high`: swap them")
        return self


class PackedTrace(StrictModel):
    """What a record and a Job have in place of a trace's file. It is not for writing by hand."""

    name: str
    seconds: Seconds
    joined: bool
    remarks: list[str]
    warnings: list[str]
    microseconds: str
    amounts: str
    is_usage: bool = False
    date: float | None = Field(default=None, ge=-1e6, le=1e11)
    zone: str = Field(default="", max_length=64)


class Change(StrictModel, Generic[_Amount]):
    ramp_to: _Amount | None = Field(
        default=None, description="Move in a straight line to this amount, over the step's `for`."
    )
    ramp_from: _Amount | None = Field(
        default=None, description="Where the ramp starts. By default, where the step before it ended."
    )
    replicas: Count | None = Field(
        default=None, description="The load that makes the HPA choose this count, with the widest margin."
    )
    wave: WaveForm[_Amount] | None = Field(default=None, description="A sine, for the step's `for`.")
    points: dict[Seconds, _Amount] | None = Field(
        default=None, description="Amounts by the time since the step began, joined by straight lines."
    )
    trace: (
        Annotated[
            Annotated[_Text, Tag("<scalar>")] | Annotated[PackedTrace, Tag("<mapping>")],
            Discriminator(scalar_or_mapping),
        ]
        | None
    ) = Field(default=None, description="The path of an export to replay.")
    series: _Text | None = Field(default=None, description="A name or a glob. What matches is summed.")
    unit: _Text | None = Field(default=None, description="What 1 in the file is worth: cores, bytes, or a quantity.")
    scale: _Factor | None = Field(default=None, description="A factor for every sample.")
    peak: _Text | None = Field(default=None, description="The amount that the highest sample becomes.")
    start: _Text | None = Field(None, alias="from", description="A time, or an offset such as 36h.")
    end: _Text | None = Field(None, alias="to", description="A time, or an offset such as 36h.")
    timezone: Annotated[Any, read_with(parse_timezone)] | None = Field(
        default=None, description="Of times that name none, such as Europe/Berlin."
    )
    step: Annotated[float, read_with(parse_step)] | None = Field(
        default=None, description="The time between rows, for a file with no time column."
    )
    speed: _Factor | None = Field(default=None, description="Play this many times as fast.")
    type: Annotated[str, read_with(parse_type)] | None = Field(
        default=None, description="counter or gauge, where the name and the data do not tell."
    )

    @field_validator("points", mode="before")
    @classmethod
    def _times_rise_from_zero(cls, points: object) -> object:
        if isinstance(points, Mapping):
            times = [parse_duration(str(time)) for time in points]
            if len(times) < 2 or times[0] or any(before >= after for before, after in pairwise(times)):
                raise ValueError("needs two or more times that rise from 0s, such as {0s: 100m, 2m: 900m}")
        return points

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        given = self.model_fields_set - _TRACE_KEYS if isinstance(self.trace, str) else self.model_fields_set
        if given not in ({"replicas"}, {"ramp_to"}, {"ramp_to", "ramp_from"}, {"wave"}, {"points"}, {"trace"}):
            message = "give an amount, {ramp_to: AMOUNT} or {replicas: COUNT}, or one of `wave`, `points` and `trace`"
            if given & _TRACE_KEYS:
                message += ". Keys such as `unit` and `scale` go with the path of a `trace`"
            raise ValueError(message)
        return self

    def trace_options(self) -> TraceOptions:
        return TraceOptions(**{key: getattr(self, key) for key in _TRACE_KEYS})
