"""Which combinations of settings a search has still to try.

More generous settings cost more and are overloaded less. So one that is overloaded too much rules out all leaner ones,
and one that costs too much rules out all more generous ones. Sets of combinations are bit masks.
"""

from collections.abc import Sequence
from itertools import product
from typing import TypeAlias

Point: TypeAlias = tuple[int, ...]  # for each setting, the index of its value, from lean to generous


def moved(point: Point, axis: int, index: int) -> Point:
    return (*point[:axis], index, *point[axis + 1 :])


class SearchSpace:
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
        """Close the point itself and, if asked, all leaner or all more generous ones."""
        below, above = self._leaner_and_more_generous(point, self._open)
        closed = below & above  # the point itself
        if leaner:
            closed |= below
        if more_generous:
            closed |= above
        self._open &= ~closed

    def most_informative(self, most: int) -> list[Point]:
        """Return the open points that rule out the most whatever their result, and none of which rules out another."""
        chosen: list[Point] = []
        left = self._open
        while left and len(chosen) < most:
            bits = f"{left:b}"[::-1]  # the first point's first
            candidates = [point for point, bit in zip(self._points, bits, strict=False) if bit == "1"]
            best = max(candidates, key=lambda each: self._would_rule_out(each, left))
            chosen.append(best)
            below, above = self._leaner_and_more_generous(best, left)
            left &= ~(below | above)
        return chosen

    def _would_rule_out(self, point: Point, among: int) -> list[int]:
        """Count what a run of the point would rule out at the least, and at the most."""
        below, above = self._leaner_and_more_generous(point, among)
        return sorted((below.bit_count(), above.bit_count()))

    def _leaner_and_more_generous(self, point: Point, among: int) -> tuple[int, int]:
        """Return both sets, each with the point itself."""
        below = above = among
        for at_most, at_least, index in zip(self._at_most, self._at_least, point, strict=True):
            below &= at_most[index]
            above &= at_least[index]
        return below, above
