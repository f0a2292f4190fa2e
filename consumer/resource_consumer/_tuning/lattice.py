"""Which combinations of settings are still worth a run.

More generous settings cost more and are overloaded less. So one that is overloaded too much rules out all leaner ones,
and one that costs too much rules out all more generous ones. Sets of combinations are bit masks.
"""

from collections.abc import Sequence
from itertools import product
from typing import TypeAlias

Point: TypeAlias = tuple[int, ...]  # for each setting, the index of its value, from lean to generous


def moved(point: Point, axis: int, index: int) -> Point:
    return (*point[:axis], index, *point[axis + 1 :])


class Lattice:
    """The combinations that differ from `base` only in the settings that are `free`."""

    def __init__(self, sizes: Sequence[int], base: Point, free: Sequence[int]) -> None:
        self._points = [*product(*(range(size) if axis in free else [base[axis]] for axis, size in enumerate(sizes)))]
        self._open = (1 << len(self._points)) - 1
        exact = [[0] * size for size in sizes]
        for number, point in enumerate(self._points):
            for masks, index in zip(exact, point, strict=True):
                masks[index] |= 1 << number
        self._at_most = [[sum(masks[: index + 1]) for index in range(len(masks))] for masks in exact]
        self._at_least = [[sum(masks[index:]) for index in range(len(masks))] for masks in exact]

    def rule_out(self, point: Point, *, leaner: bool, more_generous: bool) -> None:
        below, above = self._cones(point, self._open)
        self._open &= ~(below & above | below * leaner | above * more_generous)

    def most_telling(self, most: int) -> list[Point]:
        """Those that rule out the most whatever their result, and none of which rules out another."""
        chosen: list[Point] = []
        left = self._open
        while left and len(chosen) < most:
            candidates = [point for point, bit in zip(self._points, f"{left:b}"[::-1], strict=False) if bit == "1"]
            chosen.append(
                max(candidates, key=lambda each: sorted(cone.bit_count() for cone in self._cones(each, left)))
            )
            below, above = self._cones(chosen[-1], left)
            left &= ~(below | above)
        return chosen

    def _cones(self, point: Point, among: int) -> tuple[int, int]:
        below = above = among
        for at_most, at_least, index in zip(self._at_most, self._at_least, point, strict=True):
            below, above = below & at_most[index], above & at_least[index]
        return below, above
