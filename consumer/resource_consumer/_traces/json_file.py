"""Reading JSON piece by piece, so that Prometheus' samples go straight into arrays."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from .._errors import ConfigError
from .series import SMALLER, Series, check_size

_Events: TypeAlias = Iterator[tuple[str, Any]]

_MAX_OTHER_VALUES = 3_000_000
_MAX_DEPTH = 40


def json_documents(chunks: Iterable[bytes]) -> list[Any]:
    """Each list under a key `values` becomes a `Series` with no name."""
    import ijson

    events = ijson.basic_parse(ijson.from_iter(chunks), multiple_values=True, use_float=True)
    builder = _Builder(events)
    try:
        return [builder.value(kind, scalar, 0) for kind, scalar in events]
    except ijson.JSONError as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"it is not valid JSON ({reason}): save it again, whole") from None


class _Builder:
    def __init__(self, events: _Events) -> None:
        self._events, self._values, self._samples = events, 0, 0

    def value(self, kind: str, scalar: Any, depth: int) -> Any:
        self._values += 1
        if self._values > _MAX_OTHER_VALUES or depth > _MAX_DEPTH:
            raise ConfigError(f"it has too much besides samples: {SMALLER}")
        if kind == "start_array":
            return [self.value(*event, depth + 1) for event in iter(self._events.__next__, ("end_array", None))]
        if kind != "start_map":
            return scalar
        mapping = {}
        for _, key in iter(self._events.__next__, ("end_map", None)):
            event = next(self._events)
            mapping[key] = (
                self._pairs() if (key, event[0]) == ("values", "start_array") else self.value(*event, depth + 1)
            )
        return mapping

    def _pairs(self) -> Series:
        series, events = Series(""), self._events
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
                    "its `values` are not pairs of a time and a number: save query_range's answer"
                ) from None
            self._samples += 1
            check_size(self._samples)
        return series
