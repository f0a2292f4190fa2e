"""What a KEDA scaler reports for the value at its source. The model and the trigger source on a cluster share it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scaler:
    """With `partitions`, it is Kafka's, and `threshold` is the lag for one pod."""

    if_absent: float | None = None
    partitions: int = 0
    threshold: float = 1.0
    even: bool = False  # it asks only for counts that divide the partitions

    def report(self, value: float | None, *, failing: bool = False) -> float | None:
        """None is an error."""
        if failing or value is None:
            return None if failing else self.if_absent
        if self.even and value > 0:
            needed = min(math.ceil(value / self.threshold), self.partitions)
            return next(n for n in range(needed, self.partitions + 1) if not self.partitions % n) * self.threshold
        if self.partitions and value // self.threshold > self.partitions:
            return self.partitions * self.threshold
        return value if value > 0 else 0.0
