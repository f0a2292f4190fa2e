"""Grafana's data frames, from a panel's inspector or from /api/ds/query."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._errors import ConfigError
from .numbers import BYTES, CORES
from .prometheus import harmless
from .series import NAME_LABEL, Export, Series, floats, name_of
from .times import from_milliseconds

_UNITS = {
    "percent": (1, "%"),
    "percentunit": (100, "%"),
    "cores": (1, CORES),
    "reqps": (1, "req/s"),
    "reqpm": (1, "req/m"),
    **{f"{prefix}bytes": (1024**power, BYTES) for power, prefix in enumerate(["", "k", "m", "g", "t"])},
    **{f"dec{prefix}bytes": (1000**power, BYTES) for power, prefix in enumerate(["", "k", "m", "g", "t"])},
}


def is_grafana(document: Any) -> bool:
    if isinstance(document, list):
        return bool(document) and all(map(is_grafana, document))
    keys = {"results", "response", "frames", "schema", "fields", "state"}
    return isinstance(document, dict) and bool(keys & document.keys())


def read_grafana(documents: Sequence[Any]) -> Export:
    export = Export([])
    for frame in _frames(documents):
        schema = frame.get("schema") or frame
        meta = schema.get("meta") or {}
        notices = [notice["text"] for notice in meta.get("notices") or () if notice.get("severity") != "info"]
        export.warnings += harmless(notices)
        if meta.get("dataTopic") == "annotations" or schema.get("name") == "exemplar":
            export.remarks.append("left out a frame of annotations or exemplars")
        elif fields := schema.get("fields"):
            columns = frame["data"]["values"] if "schema" in frame else [field["values"] for field in fields]
            export.series += _series(schema, columns)
    # Only a query's first frame has its text.
    schemas = [frame.get("schema") or frame for frame in _frames(documents)]
    queries = {(schema.get("meta") or {}).get("executedQueryString") for schema in schemas} - {None, ""}
    if len(queries) == 1:
        for series in export.series:
            series.query = str(next(iter(queries)))
    return export


def _frames(part: Any) -> Iterator[Any]:
    """Yield the frames, in whichever wrapping they were saved."""
    if isinstance(part, dict):
        if error := part.get("error") or part.get("errors"):
            raise ConfigError(f"a query failed ({error!s:.400}), so series are missing: run it again, and save that")
        if part.get("state") in ("Loading", "Error"):
            raise ConfigError("the panel had not loaded, so series may be missing: refresh it, and save it again")
        if "schema" in part or "fields" in part:
            yield part
        elif "results" in part:
            yield from _frames([*part["results"].values()])
        else:
            yield from _frames(part.get("response") or part.get("frames") or part.get("series") or [])
    else:
        for each in [*part]:
            if not isinstance(each, dict | list):
                raise TypeError("a frame is not an object")
            yield from _frames(each)


def _series(schema: Any, columns: Sequence[Any]) -> Iterator[Series]:
    """Yield a series for each field of numbers. In a long frame, fields of text tell the rows' series apart."""
    typed: dict[str, list[tuple[Any, Any]]] = {"time": [], "number": [], "string": []}
    for field, column in zip(schema["fields"], columns, strict=True):
        typed.setdefault(field.get("type"), []).append((field, column))
    if not (typed["time"] and typed["number"]):
        raise ConfigError("a frame has no field of times, or none of numbers: save a time series panel's data")
    times = from_milliseconds(typed["time"][0][1])
    if any(len(column) != len(times) for column in columns):
        raise ValueError("a frame's fields differ in length")
    keys = [field["name"] for field, _ in typed["string"]]
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row, cells in enumerate(zip(*(column for _, column in typed["string"]), strict=True)):
        groups.setdefault(cells, []).append(row)
    for field, column in typed["number"]:
        if not keys:
            yield _one_series(schema, field, {}, times, column)
        for cells, rows in groups.items():
            labels = {key: cell for key, cell in zip(keys, cells, strict=True) if isinstance(cell, str)}
            yield _one_series(schema, field, labels, (times[row] for row in rows), (column[row] for row in rows))


def _one_series(
    schema: Any, field: Any, row_labels: dict[str, str], times: Iterable[float], values: Iterable[float]
) -> Series:
    config = field.get("config") or {}
    labels = {key: str(value) for key, value in (field.get("labels") or {}).items()} | row_labels
    name = field.get("name") or "Value"
    if name != "Value":
        labels.setdefault(NAME_LABEL, str(name))
    legend = "" if row_labels else config.get("displayName") or config.get("displayNameFromDS")
    plain = name_of(labels) if labels else schema.get("name") or schema.get("refId") or name
    factor, unit = _UNITS.get(config.get("unit", ""), (1, ""))
    return Series(str(legend or plain), labels, floats(times), floats(value * factor for value in values), unit)
