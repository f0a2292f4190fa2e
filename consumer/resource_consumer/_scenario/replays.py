"""From a scenario's traces to shapes, and to what stands for their files in a record or a Job."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from .._core.calendar import TraceDate
from .._core.load import ARRIVALS, CPU, MEMORY
from .._core.units import MAX_AMOUNT, MAX_DURATION, MAX_MEMORY, MAX_RATE
from .._errors import ConfigError
from .._parsing.documents import Location
from .._traces.options import TraceOptions
from .._traces.packing import MAX_PACKED, pack, unpack
from .._traces.series import floats
from .load_schema import Change, PackedTrace
from .shapes import Samples


@dataclass(frozen=True, slots=True)
class Replay:
    name: str
    samples: Samples
    seconds: float
    remarks: Sequence[str]
    warnings: Sequence[str]
    is_usage: bool
    date: TraceDate | None  # none at another speed, where the dates would not be true


class Replays:
    """Reads each trace once, however often its step is repeated. `files` are those that were read."""

    def __init__(self, folder: Path) -> None:
        self.files: list[Path] = []
        self._folder = folder
        self._read: dict[tuple[str, str, TraceOptions], Replay] = {}
        self._placed: dict[Location, tuple[str, Replay]] = {}

    def replay(self, resource: str, load: Change[float], at: Location) -> Replay:
        if at not in self._placed:
            if isinstance(load.trace, PackedTrace):
                replay = _unpacked(load.trace, resource)
            else:
                key = (resource, str(load.trace), load.trace_options())
                if key not in self._read:
                    self._read[key] = self._from_file(*key)
                replay = self._read[key]
            self._placed[at] = resource, replay
        return self._placed[at][1]

    def put_into(self, source: dict[str, Any]) -> None:
        """Put each trace's packed samples in place of its path.

        A trace that is too long to pack keeps its path. Its record has what was sent at each tick all the same.
        """
        for (*parents, key), (resource, replay) in self._placed.items():
            if len(replay.samples.times) <= MAX_PACKED:
                parent: Any = reduce(getitem, parents, source)  # type: ignore[arg-type]
                parent[key] = {"trace": _packed(replay, resource)}

    def _from_file(self, resource: str, written: str, options: TraceOptions) -> Replay:
        # Most scenarios have no trace, and need not wait for these.
        from .._traces import summary
        from .._traces.conversion import conversion_factor, is_cpu_usage
        from .._traces.trace import read_trace

        if "://" in written:
            raise ConfigError(
                "a trace is a file: save one with `resource-consumer trace URL --query Q --since 7d -o FILE`"
            )
        path = self._folder / os.path.expanduser(written)
        self.files.append(path)
        trace = read_trace(path, options)
        try:
            factor = conversion_factor(trace, options, resource)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        first = trace.times[0]
        speed = options.speed or 1
        parts = _parts(resource)
        if not 0.001 <= trace.seconds / speed <= MAX_DURATION:
            raise ConfigError(
                f"at a speed of {speed:g}, {path} would last {trace.seconds / speed:g}s: bring it nearer 1"
            )
        # Rounded as when packed, so that a Job sends the same load. A time rounded up could miss its tick.
        times = floats(math.floor(round((time - first) * 1e6) / speed + 1e-3) / 1e6 for time in trace.times)
        values = floats(round(value * factor * parts) / parts for value in trace.values)
        return Replay(
            name=trace.name,
            samples=Samples(times, values, trace.joined),
            seconds=trace.seconds / speed,
            remarks=summary.remarks(trace, options, resource, factor),
            warnings=summary.warnings(trace, options, resource, factor),
            is_usage=resource == CPU and is_cpu_usage(trace, options),
            date=trace.date if speed == 1 else None,
        )


def names_a_trace_file(source: Any) -> bool:
    """Tell whether a scenario's `source` has a trace that was too long to pack."""
    steps = source.get("steps") or ()
    loads = [
        source.get(CPU),
        source.get(MEMORY),
        source.get(ARRIVALS),
        *source.get("metrics", {}).values(),
        *source.get("external", {}).values(),
    ]
    named = any(isinstance(load, dict) and isinstance(load.get("trace"), str) for load in loads)
    return named or any(map(names_a_trace_file, steps))


def _parts(resource: str) -> int:
    """Return how many of the smallest amounts that are sent make 1."""
    return {CPU: 1, MEMORY: 1, ARRIVALS: 10**6}.get(resource, 1000)


def _packed(replay: Replay, resource: str) -> dict[str, Any]:
    samples = replay.samples
    parts = _parts(resource)
    packed = {
        "name": replay.name,
        "seconds": f"{replay.seconds:.9f}",
        "joined": samples.joined,
        "remarks": [*replay.remarks],
        "warnings": [*replay.warnings],
        "microseconds": pack(round(time * 1e6) for time in samples.times),
        "amounts": pack(round(value * parts) for value in samples.values),
        "is_usage": replay.is_usage,
    }
    if replay.date:
        packed |= {"date": replay.date.seconds, "zone": replay.date.zone}
    return packed


def _unpacked(packed: PackedTrace, resource: str) -> Replay:
    times = floats(time / 1e6 for time in unpack(packed.microseconds))
    values = floats(amount / _parts(resource) for amount in unpack(packed.amounts))
    ranges = {CPU: (0, MAX_AMOUNT), MEMORY: (0, MAX_MEMORY), ARRIVALS: (0, 2 * MAX_RATE)}
    least, most = ranges.get(resource, (-MAX_AMOUNT, MAX_AMOUNT))
    in_order = len(times) == len(values) > 0 and times[0] == 0 and sorted(times) == list(times)
    if not (in_order and packed.seconds and least <= min(values) <= max(values) <= most):
        raise ConfigError("the packed samples are damaged: give the path of the trace's file")
    samples = Samples(times, values, packed.joined)
    date = None if packed.date is None else TraceDate(packed.date, packed.zone)
    return Replay(packed.name, samples, packed.seconds, packed.remarks, packed.warnings, packed.is_usage, date)
