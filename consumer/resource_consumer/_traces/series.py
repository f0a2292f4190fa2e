"""What every format is read into."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from statistics import median_low
from typing import TypeAlias

from .._errors import ConfigError

MAX_BYTES = 100 * 2**20
MAX_SAMPLES = 5_000_000
MAX_SERIES = 100_000
NAME_LABEL = "__name__"
SMALLER = "export a shorter range, a longer step, or a sum such as sum(rate(...))"

Floats: TypeAlias = "array[float]"


def floats(values: Iterable[float] = ()) -> Floats:
    return array("d", values)


@dataclass(slots=True, eq=False)
class Series:
    """`problem` refuses the trace only if this series is picked. A value that is not finite stands for none."""

    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    times: Floats = field(default_factory=floats)
    values: Floats = field(default_factory=floats)
    unit: str = ""
    problem: str = ""
    query: str = ""  # the query that gave this series, if the export says
    has_stand_in: bool = False  # another series counts where this one has no samples
    spans_gaps: bool = False  # each value is the mean until the next sample, however late that comes

    def add(self, time: float, value: float) -> None:
        self.times.append(time)
        self.values.append(value)

    def drop_blanks(self) -> None:
        if not all(map(math.isfinite, self.values)):
            self.times = floats(compress(self.times, map(math.isfinite, self.values)))
            self.values = floats(filter(math.isfinite, self.values))


@dataclass(slots=True)
class Export:
    """Times are seconds since 1970 if `dated`. `zoneless` ones were taken as UTC, for want of a zone."""

    series: list[Series]
    dated: bool = True
    zoneless: bool = False
    joined: bool = False  # the load moves in a straight line from each sample to the next
    extent: tuple[float, float] = (math.inf, -math.inf)  # the first and last time asked for, with a value or not
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def cover(self, first: float, last: float) -> None:
        """Widen `extent` to take in these times."""
        self.extent = min(self.extent[0], first), max(self.extent[1], last)


def join_pages(pages: Iterable[Series]) -> list[Series]:
    """Join the parts that have one name and the same labels."""
    found: dict[tuple[str, str], Series] = {}
    samples = 0
    for page in pages:
        series = found.setdefault((page.name, name_of(page.labels)), page)
        if series is not page:
            series.times += page.times
            series.values += page.values
        samples += len(page.times)
        check_size(samples, len(found))
    return [*found.values()]


def check_size(samples: int, series: int = 0) -> None:
    if samples > MAX_SAMPLES:
        raise ConfigError(f"it has more than the limit of {MAX_SAMPLES:,} samples: {SMALLER}")
    if series > MAX_SERIES:
        raise ConfigError(f"it has more than the limit of {MAX_SERIES:,} series: {SMALLER}")


def sampling_stride(numbers: Sequence[float]) -> int:
    """Return a stride that picks about 5000 of the numbers. It is odd, so as not to pick every second one alone."""
    return len(numbers) // 5000 | 1


def usual_step(times: Sequence[float]) -> float:
    """Return the median time between samples, or 0 if there is only one."""
    stride = sampling_stride(times)
    steps = sorted(abs(times[index] - times[index - 1]) for index in range(1, len(times), stride))
    return round(steps[(len(steps) - 1) // 2], 6) if steps else 0.0


def usual_rise(values: Floats) -> float:
    """Return the median of the rises from one sample to the next, or 0 if there is none."""
    stride = sampling_stride(values)
    steps = (values[index] - values[index - 1] for index in range(1, len(values), stride))
    return median_low([step for step in steps if step > 0] or [0])


def count_pairs(relation: Callable[[float, float], bool], numbers: Floats) -> int:
    """Count the numbers that stand in `relation` to the next."""
    return sum(map(relation, numbers, islice(numbers, 1, None)))


def name_of(labels: Mapping[str, str]) -> str:
    """Return a series' name as Prometheus writes it."""
    pairs = ", ".join(f'{key}="{value}"' for key, value in labels.items() if key != NAME_LABEL)
    name = labels.get(NAME_LABEL, "")
    return f"{name}{{{pairs}}}" if pairs else name or "value"


def labels_in(name: str) -> dict[str, str]:
    """Parse the labels in a series' name. Grafana heads a column with them, unless the panel has a legend."""
    found = re.fullmatch(r"([\w:]*) ?\{(.*)\}", name)
    if not found:
        return {}
    labels = dict(re.findall(r'\b(\w+)="([^"]*)"', found[2]))
    return {NAME_LABEL: found[1], **labels} if found[1] else labels


def listed(names: Sequence[str], most: int = 6) -> str:
    shown = ", ".join(name if len(name) <= 120 else f"{name[:30]}...{name[-87:]}" for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
