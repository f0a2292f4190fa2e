"""A PodDisruptionBudget blocks a node's drain while the workload has no pod to spare."""

import math
import re
from collections.abc import Sequence

from .._workload.labels import selects
from .objects import DISRUPTION_BUDGET, KubeObject
from .selectors import labels_of, selector_of


def least_to_drain(workload: KubeObject, objects: Sequence[KubeObject]) -> int:
    """Give the fewest pods of which one may be evicted, or 0 where the count makes no difference."""
    budgets = [each for each in objects if each.kind == DISRUPTION_BUDGET and each.may_meet(workload)]
    counts = [_least_with_one_to_spare(each) for each in budgets if selects(selector_of(each), labels_of(workload))]
    return max(counts, default=0)


def _least_with_one_to_spare(budget: KubeObject) -> int:
    """Give the fewest pods at which `minAvailable` leaves one to spare.

    Kubernetes rounds a share up. So `maxUnavailable` allows an eviction at every count, or at none.
    """
    found = re.fullmatch("([0-9]{1,9})(%?)", str(budget.get("spec", "minAvailable")))
    if not found:
        return 0
    amount = int(found[1])
    is_percentage = bool(found[2])
    if not is_percentage:
        return amount + 1
    return math.ceil(100 / (100 - amount)) if amount < 100 else 0
