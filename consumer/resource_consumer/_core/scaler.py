"""What a KEDA scaler reports for the value at its source. The model and the trigger source on a cluster share it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scaler:
    """With `partitions`, it reads a lag, and `threshold` is the lag for one pod."""

    if_absent: float | None = None
    partitions: int = 0
    threshold: float = 1.0
    even: bool = False  # it asks only for counts that divide the partitions
    most: float | None = None  # it stops counting there
    per_pod: bool = False  # its query is a mean over the ready pods, so with none there is no data

    def report(self, value: float | None, pods: int) -> float | None:
        """None is an absent value, and as the result an error."""
        if value is None or (self.per_pod and not pods):
            return self.if_absent
        if self.per_pod:
            value = round(value / pods, 3)
        if self.even and value > 0:
            needed = min(math.ceil(value / self.threshold), self.partitions)
            return next(n for n in range(needed, self.partitions + 1) if not self.partitions % n) * self.threshold
        if self.partitions and value // self.threshold > self.partitions:
            return self.partitions * self.threshold
        return min(value, self.most or math.inf) if value > 0 else 0.0
