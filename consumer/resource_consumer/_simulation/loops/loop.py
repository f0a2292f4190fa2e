"""One periodic part of an autoscaler."""

import copy
from abc import ABC, abstractmethod
from typing import Self

from ..workload import ModelledWorkload

# On exact periods, every sample of a trace would meet the same delay, and one seed's luck would last for a week.
DRIFT = 1.001


class Loop(ABC):
    next_run: float

    @abstractmethod
    def run(self, workload: ModelledWorkload, now: float, until: float) -> bool:
        """Returns whether there is news for the run. Before `until`, nothing but the loops changes anything."""

    def fork(self) -> Self:
        return copy.copy(self)
