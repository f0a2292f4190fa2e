"""Checks for slips that only a caller in Python can make."""

from collections.abc import Collection
from typing import Literal, TypeAlias, get_args

from .._errors import ConfigError

Allowance: TypeAlias = Literal["saturation", "oom", "other_load"]


def check_allow(allow: object) -> None:
    if not isinstance(allow, Collection) or isinstance(allow, str) or not set(allow) <= set(get_args(Allowance)):
        raise ConfigError(f"allow={allow!r} is not valid: give a list of 'saturation', 'oom' or 'other_load'")


def as_quantity(amount: object, resource: str, likely_unit: str) -> object:
    if isinstance(amount, int | float) and amount != 0:
        raise ConfigError(f"{resource} {amount!r} has no unit: write a string, such as '{amount}{likely_unit}'")
    return amount
