"""How many pods fit under a ResourceQuota."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from .._core.load import CPU
from .._core.units import parse_quantity


def charges(requests: Mapping[str, int], limits: Mapping[str, int]) -> dict[str, Decimal]:
    """Give what one pod counts for, by a quota's keys and in its units."""
    charged = {"pods": Decimal(1), "count/pods": Decimal(1)}
    for prefix, amounts in (("", requests), ("requests.", requests), ("limits.", limits)):
        for resource, amount in amounts.items():
            charged[prefix + resource] = Decimal(amount) / (1000 if resource == CPU else 1)
    return charged


def room(hard: Mapping[str, Any], used: Mapping[str, Any], charged: Mapping[str, Decimal]) -> tuple[int, str] | None:
    """Give how many more pods fit, and the key that allows no more. None if no key counts them."""
    rooms = []
    for key in hard:
        if charged.get(key):
            left = parse_quantity(hard[key]) - parse_quantity(used.get(key, 0))
            rooms.append((max(0, int(left / charged[key])), key))
    return min(rooms, default=None)
