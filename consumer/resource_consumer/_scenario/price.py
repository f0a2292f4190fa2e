"""A scenario's `price`: what requests cost."""

from typing import Annotated, Self, TypeAlias

from pydantic import Field, model_validator

from .._parsing.validation import StrictModel

Money: TypeAlias = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]


class Price(StrictModel):
    """In any one currency."""

    cpu: Money = Field(default=0.0, description="Of one requested core for an hour.")
    memory: Money = Field(default=0.0, description="Of one requested GiB for an hour.")

    @model_validator(mode="after")
    def _costs_something(self) -> Self:
        if not (self.cpu or self.memory):
            raise ValueError("everything would be free: give a price above zero, as in {cpu: 0.04, memory: 0.005}")
        return self
