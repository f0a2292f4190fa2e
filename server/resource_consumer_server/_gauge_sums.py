"""Each gauge's sum over all leases, at a cost that does not grow with their number."""

from collections import Counter
from collections.abc import Mapping

# Every float is a whole multiple of 2**-1074. In that unit, adding and later subtracting one leaves no residue.
_ONE = 2**1074


class GaugeSums:
    def __init__(self) -> None:
        self.holders: Counter[str] = Counter()  # how many leases name each gauge
        self._sums: Counter[str] = Counter()

    def count(self, metrics: Mapping[str, float], sign: int) -> None:
        for name, value in metrics.items():
            self.holders[name] += sign
            self._sums[name] += sign * _exact(value)
            if not self.holders[name]:
                del self.holders[name], self._sums[name]

    def names(self, less: Mapping[str, float]) -> set[str]:
        """Name the gauges that would be left without the lease that holds `less`."""
        return {name for name, holders in self.holders.items() if holders > 1 or name not in less}

    def values(self, less: Mapping[str, float]) -> dict[str, float]:
        return {name: (self._sums[name] - _exact(less.get(name, 0))) / _ONE for name in self.names(less)}


def _exact(value: float) -> int:
    numerator, denominator = value.as_integer_ratio()
    return (numerator * _ONE) >> (denominator.bit_length() - 1)
