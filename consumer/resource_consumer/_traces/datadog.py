"""The answers of Datadog's /api/v1/query and /api/v2/query/timeseries."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._errors import ConfigError
from .numbers import BYTES, CORES
from .series import NAME_LABEL, Export, Series, floats, join_pages, name_of
from .times import from_milliseconds

_FAMILIES = {"cpu": CORES, "bytes": BYTES}
_SHORT_NAMES = {"percent": "%", "second": "s", "minute": "min", "hour": "h"}
_LABELS = {"kube_container_name": "container", "kube_namespace": "namespace", "pod_name": "pod"}


def is_datadog(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    data = document.get("data")
    is_version_2 = isinstance(data, dict) and "attributes" in data
    return is_version_2 or ("state" not in document and bool({"res_type", "series", "errors"} & document.keys()))


def read_datadog(answers: Iterable[Any]) -> Export:
    export = Export([])
    pages: list[Series] = []
    for answer in answers:
        if error := answer.get("error") or answer.get("errors"):
            raise ConfigError(f"Datadog answered with an error, {error!s:.400}: mend the query, and ask again")
        pages += _version_2(answer["data"]["attributes"]) if "data" in answer else _version_1(answer)
    export.series = join_pages(pages)
    return export


def _version_1(answer: Any) -> Iterator[Series]:
    for result in answer["series"]:
        tags = result.get("tag_set") or str(result.get("scope") or "").split(",")
        points = result["pointlist"]
        series = _series(str(result.get("metric") or ""), tags, result.get("unit"), points.times, points.values)
        # Two queries may differ only in their aggregation or their filter.
        series.name = str(result.get("expression") or series.name)
        yield series


def _version_2(attributes: Any) -> Iterator[Series]:
    if "times" not in attributes:
        raise ConfigError("it has one moment, and not a range: ask /api/v2/query/timeseries")
    for result, values in zip(attributes["series"], attributes["values"], strict=True):
        if len(values) != len(attributes["times"]):
            raise ValueError("`times` and `values` differ in length")
        metric = f"query{result.get('query_index', 0)}"
        yield _series(metric, result.get("group_tags") or (), result.get("unit"), attributes["times"], values)


def _series(metric: str, tags: Iterable[str], units: Any, times: Iterable[float], values: Iterable[float]) -> Series:
    pairs = (tag.partition(":") for tag in tags if tag not in ("", "*"))
    labels = {NAME_LABEL: metric} | {key: value for key, _, value in pairs}
    name = name_of(labels)
    labels |= {ours: labels[theirs] for theirs, ours in _LABELS.items() if labels.get(theirs, "N/A") != "N/A"}
    factor, unit = _unit(*(units or ()))
    return Series(name, labels, from_milliseconds(times), floats(value * factor for value in values), unit)


def _unit(above: Any = None, below: Any = None) -> tuple[float, str]:
    """Return the factor to a base unit, and that unit's name. Kubernetes' CPU comes in nanocores."""
    if not above:
        return 1, ""
    factor = 1.0
    unit = _SHORT_NAMES.get(above["name"], str(above["name"]))
    if above.get("family") in _FAMILIES:
        factor = float(above["scale_factor"])
        unit = _FAMILIES[above["family"]]
    if below:
        unit += f"/{_SHORT_NAMES.get(below['name'], below['name'])}"
    return factor, unit
