"""An absent number is None in plain code, and NaN in code that may be compiled."""

import math


def nan_if_none(value: float | None) -> float:
    return math.nan if value is None else float(value)


def none_if_nan(value: float) -> float | None:
    return None if math.isnan(value) else value
