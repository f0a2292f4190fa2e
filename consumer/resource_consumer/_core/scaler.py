"""What a KEDA scaler reports for the value at its source. The model and the trigger source on a cluster share it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .absent import nan_if_none, none_if_nan
from .compilable import compilable


class ScalerSettings(NamedTuple):
    """A `Scaler` with a number for each None."""

    if_absent: float
    partitions: int
    threshold: float
    even: bool
    most: float
    per_pod: bool


@dataclass(frozen=True)
class Scaler:
    """With `partitions`, it reads a lag, and `threshold` is the lag for one pod."""

    if_absent: float | None = None
    partitions: int = 0
    threshold: float = 1.0
    even: bool = False  # it asks only for counts that divide the partitions
    most: float | None = None  # it stops counting there
    per_pod: bool = False  # its query is a mean over the ready pods, so with none there is no data

    @cached_property
    def settings(self) -> ScalerSettings:
        if_absent = nan_if_none(self.if_absent)
        most = float(self.most or math.inf)
        return ScalerSettings(if_absent, self.partitions, float(self.threshold), self.even, most, self.per_pod)

    def report(self, value: float | None, pods: int) -> float | None:
        """None is an absent value, and as the result an error."""
        return none_if_nan(scaler_report(self.settings, nan_if_none(value), pods))


@compilable
def scaler_report(scaler: ScalerSettings, value: float, pods: int) -> float:
    """NaN is an absent value, and as the result an error."""
    if math.isnan(value) or (scaler.per_pod and not pods):
        return scaler.if_absent
    if scaler.per_pod:
        value = _to_thousandths(value / pods)
    if value <= 0:
        return 0.0
    if scaler.even:
        return _even_count(value / scaler.threshold, scaler.partitions) * scaler.threshold
    if scaler.partitions and value // scaler.threshold > scaler.partitions:
        return scaler.partitions * scaler.threshold
    return min(value, scaler.most)


@compilable
def _even_count(needed: float, partitions: int) -> int:
    """Give the least count that meets the need and divides the partitions."""
    if needed >= partitions:
        return partitions
    count = math.ceil(needed)
    while partitions % count:
        count += 1
    return count


@compilable
def _to_thousandths(value: float) -> float:
    """Round as `round(value, 3)` does."""
    scaled = value * 1000
    # The product's own rounding may have made a tie. These steps are exact, and give what it lost.
    lost = value * 1024 - scaled - value * 16 - value * 8
    if lost and scaled - math.floor(scaled) == 0.5:
        scaled += math.copysign(0.5, lost)
    return round(scaled) / 1000
