"""What `aws cloudwatch get-metric-statistics` and `get-metric-data` print."""

from collections.abc import Sequence
from typing import Any

from .._errors import ConfigError
from .numbers import BYTES
from .options import TraceOptions
from .series import Export, Series
from .times import Dates, read_epoch

_STATISTICS = ("Average", "Sum", "Maximum", "Minimum", "SampleCount")
_UNITS = {"Bytes": BYTES, "Percent": "%", "None": "", "Count": ""}


def is_cloudwatch(document: Any) -> bool:
    return isinstance(document, dict) and bool({"Datapoints", "MetricDataResults"} & document.keys())


def read_cloudwatch(pages: Sequence[Any], options: TraceOptions) -> Export:
    found: dict[str, Series] = {}
    dates = Dates(list, options)
    statuses: dict[str, str] = {}
    warnings = []

    def series_of(name: str, labels: dict[str, str], unit: str = "") -> Series:
        return found.setdefault(name, Series(name, labels, unit=_UNITS.get(unit, unit)))

    def add(series: Series, time: object, value: Any) -> None:
        seconds = dates.read(time) if isinstance(time, str) and not time.isdigit() else read_epoch(str(time))
        series.add(seconds, float("nan" if value is None else value))

    if pages[-1].get("NextToken"):
        raise ConfigError("it has a NextToken, so samples are missing: add the later pages, or drop --max-items")
    for page in pages:
        for point in page.get("Datapoints") or ():
            values = {key: point[key] for key in _STATISTICS if key in point} | (point.get("ExtendedStatistics") or {})
            for statistic, value in values.items():
                name = f"{page.get('Label') or ''} {statistic}".strip()
                add(series_of(name, {"statistic": statistic}, str(point.get("Unit") or "")), point["Timestamp"], value)
        if messages := page.get("Messages"):
            raise ConfigError(f"the answer may be partial, since CloudWatch says {messages!s:.400}: ask for less")
        for result in page.get("MetricDataResults") or ():
            name = f"{result.get('Label') or ''} ({result['Id']})".strip()
            series = series_of(name, {"id": str(result["Id"]), "label": str(result.get("Label"))})
            for time, value in zip(result["Timestamps"], result["Values"], strict=True):
                add(series, time, value)
            warnings += [f"CloudWatch says of {name}: {message!s:.400}" for message in result.get("Messages") or ()]
            # Every page of a series but its last is PartialData.
            if statuses.get(name, "Complete") in ("Complete", "PartialData"):
                statuses[name] = result.get("StatusCode") or "Complete"
    for name, status in statuses.items():
        if status != "Complete":
            found[name].problem = f"{name} is partial, since its StatusCode is {status}: ask CloudWatch again"
    export = Export([*found.values()], zoneless=dates.zoneless, warnings=warnings)
    if any(series.labels.get("statistic") == "Sum" for series in export.series):
        export.remarks.append("CloudWatch's Sum is for a whole period, and not for each second")
    return export
