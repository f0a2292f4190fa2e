"""Reading JSON piece by piece, so that samples go straight into arrays."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from .._errors import ConfigError
from .series import SMALLER, Series, check_size, floats

_Events: TypeAlias = Iterator[tuple[str, Any]]

_MAX_OTHER_VALUES = 3_000_000
_MAX_DEPTH = 40
# Under these keys, `values` holds Grafana's or Datadog's columns. Elsewhere it holds Prometheus' pairs.
_HAVE_COLUMNS = ("data", "fields", "attributes")


def json_documents(chunks: Iterable[bytes]) -> list[Any]:
    """Parse the text. Pairs of a time and a value become a `Series`, and a column of numbers becomes an array."""
    import ijson

    events = ijson.basic_parse(ijson.from_iter(chunks), multiple_values=True, use_float=True)
    builder = _Builder(events)
    try:
        return [builder.value(kind, scalar, 0, "") for kind, scalar in events]
    except ijson.JSONError as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"it is not valid JSON ({reason}): save it again, whole") from None


class _Builder:
    def __init__(self, events: _Events) -> None:
        self._events = events
        self._values = 0
        self._numbers = 0

    def value(self, kind: str, scalar: Any, depth: int, parent: str) -> Any:
        self._values += 1
        if self._values > _MAX_OTHER_VALUES or depth > _MAX_DEPTH:
            raise ConfigError(f"it has too much besides samples: {SMALLER}")
        if kind == "start_array":
            return [self.value(*event, depth + 1, parent) for event in self._until("end_array")]
        if kind != "start_map":
            return scalar
        mapping: dict[str, Any] = {}
        for _, key in self._until("end_map"):
            kind, scalar = next(self._events)
            if key in mapping:
                raise ConfigError(f"an object has the key {key[:60]!r} twice, and one would be lost: remove one")
            if kind != "start_array" or key not in ("values", "pointlist", "times"):
                mapping[key] = self.value(kind, scalar, depth + 1, key)
            elif key == "times" or (parent in _HAVE_COLUMNS and "metric" not in mapping):
                mapping[key] = self._column(depth + 1)
            else:
                mapping[key] = self._pairs()
        return mapping

    def _until(self, closing: str) -> _Events:
        return iter(self._events.__next__, (closing, None))

    def _column(self, depth: int) -> Any:
        """Return an array with NaN for null, or a list if there is anything but numbers."""
        column: Any = floats()
        for kind, scalar in self._until("end_array"):
            if kind in ("number", "null"):
                column.append(math.nan if scalar is None else scalar)
                self._count(1)
                continue
            if not isinstance(column, list):
                column = [*column]
            is_column = kind == "start_array" and depth < _MAX_DEPTH
            column.append(self._column(depth + 1) if is_column else self.value(kind, scalar, depth + 1, ""))
        return column

    def _count(self, numbers: int) -> None:
        self._numbers += numbers
        check_size(self._numbers // 2)

    def _pairs(self) -> Series:
        series = Series("")
        events = self._events
        for opening, _ in events:
            if opening == "end_array":
                break
            try:
                (_, time), (_, value), (closing, _) = next(events), next(events), next(events)
                if (opening, closing) != ("start_array", "end_array"):
                    raise TypeError
                series.add(float(time), float("nan" if value in (None, "") else value))
            except (TypeError, ValueError, StopIteration):
                raise ConfigError(
                    "its samples are not pairs of a time and a number: give the answer as it was saved"
                ) from None
            self._count(2)
        return series
