"""PromQL on a grid of times, in pieces that every server's default limits allow."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from .._scanning.history import Samples
from .._wire.prometheus_client import PrometheusClient

Labels: TypeAlias = Mapping[str, str]

DAY = 86_400
_POINTS_AT_A_TIME = 1500  # a server goes through every pod of a query's range at each of its steps


class Grid(NamedTuple):
    """`length` multiples of `step`, the first at `start`."""

    start: int
    step: int
    length: int

    @classmethod
    def within(cls, start: float, end: float, step: int) -> "Grid":
        first = math.ceil(start / step)
        return cls(first * step, step, max(math.floor(end / step) - first + 1, 2))

    @classmethod
    def covering(cls, start: float, end: float, step: int) -> "Grid":
        """Give a grid that reaches past the end, for a query that looks back over one step."""
        return cls.within(start, end + step - 1, step)

    @property
    def end(self) -> int:
        return self.time(self.length - 1)

    def time(self, index: int) -> int:
        return self.start + index * self.step


class Store:
    def __init__(self, client: PrometheusClient, start: float, end: float) -> None:
        self.start = start
        self.end = end
        self._client = client
        self._has: dict[str, bool] = {}

    def series(self, query: str, grid: Grid) -> list[tuple[Labels, Samples]]:
        found: dict[str, tuple[Labels, Samples]] = {}
        for first, last in _pieces(grid.length):
            export = self._client.query_range(query, grid.time(last), (last - first + 1) * grid.step, grid.step)
            for each in export.series:
                if each.name not in found:
                    found[each.name] = each.labels, [None] * grid.length
                samples = found[each.name][1]
                for time, value in zip(each.times, each.values, strict=True):
                    # Some servers round the times, for their caches.
                    if 0 <= (index := round((time - grid.start) / grid.step)) < grid.length:
                        samples[index] = value
        return [*found.values()]

    def one(self, query: str, grid: Grid) -> Samples:
        """Give the samples of a query that has at most one series."""
        return next((samples for _, samples in self.series(query, grid)), [None] * grid.length)

    def by(self, label: str, query: str, grid: Grid) -> dict[str, Samples]:
        return {labels.get(label, ""): samples for labels, samples in self.series(query, grid)}

    def has(self, metric: str) -> bool:
        """Say whether the server has that metric for anything at all."""
        if metric not in self._has:
            grid = Grid.covering(self.start, self.end, max(math.ceil((self.end - self.start) / 20), 60))
            self._has[metric] = bool(self.series(f"count(count_over_time({metric}[{grid.step}s]))", grid))
        return self._has[metric]


def _pieces(length: int) -> Iterator[tuple[int, int]]:
    count = math.ceil(length / _POINTS_AT_A_TIME)
    return ((number * length // count, (number + 1) * length // count - 1) for number in range(count))


def equal(label: str, value: str) -> str:
    return f"{label}={json.dumps(value, ensure_ascii=False)}"


def matching(label: str, pattern: str) -> str:
    return f"{label}=~{json.dumps(pattern, ensure_ascii=False)}"


def literal(text: str) -> str:
    """Escape no more than is needed: a server looks plain names up at once, and must scan for other patterns."""
    return re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text)


def one_of(label: str, values: Collection[str]) -> str:
    return matching(label, "|".join(map(literal, sorted(values))))


def present(samples: Samples) -> list[float]:
    return [each for each in samples if each is not None]
