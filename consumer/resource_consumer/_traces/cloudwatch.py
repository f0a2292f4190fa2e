"""What `aws cloudwatch get-metric-statistics` and `get-metric-data` print."""

from collections.abc import Iterable
from typing import Any

from .numbers import BYTES
from .options import TraceOptions
from .series import Export, Series
from .times import Dates, read_epoch

_STATISTICS = ("Average", "Sum", "Maximum", "Minimum", "SampleCount")
_UNITS = {"Bytes": BYTES, "Percent": "%", "None": "", "Count": ""}


def is_cloudwatch(document: Any) -> bool:
    return isinstance(document, dict) and bool({"Datapoints", "MetricDataResults"} & document.keys())


def read_cloudwatch(pages: Iterable[Any], options: TraceOptions) -> Export:
    found: dict[str, Series] = {}
    dates, whole = Dates(list, options), True

    def add(name: str, labels: dict[str, str], unit: str, time: object, value: Any) -> None:
        series = found.setdefault(name, Series(name, labels, unit=_UNITS.get(unit, unit)))
        seconds = dates.read(time) if isinstance(time, str) and not time.isdigit() else read_epoch(str(time))
        series.add(seconds, float("nan" if value is None else value))

    for page in pages:
        for point in page.get("Datapoints") or ():
            values = {key: point[key] for key in _STATISTICS if key in point} | (point.get("ExtendedStatistics") or {})
            for statistic, value in values.items():
                name = f"{page.get('Label') or ''} {statistic}".strip()
                add(name, {"statistic": statistic}, str(point.get("Unit") or ""), point["Timestamp"], value)
        for result in page.get("MetricDataResults") or ():
            name = f"{result.get('Label') or ''} ({result['Id']})".strip()
            labels = {"id": str(result["Id"]), "label": str(result.get("Label"))}
            for time, value in zip(result["Timestamps"], result["Values"], strict=True):
                add(name, labels, "", time, value)
        whole = not page.get("NextToken")
    export = Export([*found.values()], zoneless=dates.zoneless)
    if any(series.labels.get("statistic") == "Sum" for series in export.series):
        export.remarks.append("CloudWatch's Sum is for a whole period, and not for each second")
    export.warnings += ["it is one page of several, so samples are missing"] * (not whole)
    return export
