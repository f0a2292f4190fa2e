"""The answers of Prometheus' query_range."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from .._errors import ConfigError
from .series import Export, Series, check_size, floats, name_of
from .times import epoch_seconds


def is_prometheus(document: Any) -> bool:
    if isinstance(document, list):
        return all(isinstance(each, dict) and "metric" in each for each in document)
    return isinstance(document, dict) and bool({"data", "result", "error", "metric"} & document.keys())


def read_prometheus(answers: Iterable[Any]) -> Export:
    """Several answers are pages of one range."""
    found: dict[str, Series] = {}
    warnings: dict[str, None] = {}
    samples = 0
    for answer in answers:
        for result in _results(answer):
            if "value" in result:
                raise ConfigError("it has one moment, and not a range: ask /api/v1/query_range, not /api/v1/query")
            if not isinstance(page := result.get("values"), Series):
                raise ConfigError("it has a series with no `values`: for a histogram, query histogram_count(rate(...))")
            labels = {key: str(value) for key, value in sorted((result.get("metric") or {}).items())}
            series = found.setdefault(name := name_of(labels), Series(name, labels))
            in_seconds = not page.times or page.times[0] < 1e11
            series.times += page.times if in_seconds else floats(epoch_seconds(time) or time for time in page.times)
            series.values += page.values
            check_size(samples := samples + len(page.times), len(found))
        if isinstance(answer, dict):
            warnings |= dict.fromkeys(map(str, answer.get("warnings") or ()))
    if not found:
        raise ConfigError("the query matched no series: check its labels, and that Prometheus keeps this range")
    return Export([*found.values()], warnings=[*warnings])


def _results(answer: Any) -> Any:
    """People also save only the inner parts."""
    if isinstance(answer, dict) and answer.get("status") == "error":
        raise ConfigError(f"Prometheus answered with an error, {answer.get('error')!s:.400}: mend the query")
    for key in ("data", "result"):
        answer = answer.get(key, answer) if isinstance(answer, dict) else answer
    return [answer] if isinstance(answer, dict) else answer


def as_answer(export: Export) -> Iterator[str]:
    """The text of one answer that has it all."""
    yield f'{{"status":"success","warnings":{json.dumps(export.warnings)},"data":{{"resultType":"matrix","result":['
    for index, series in enumerate(export.series):
        yield f'{"," * bool(index)}\n{{"metric":{json.dumps(series.labels)},"values":['
        for row, (time, value) in enumerate(zip(series.times, series.values, strict=True)):
            yield f'{"," * bool(row)}[{time:.13g},"{value:.15g}"]'
        yield "]}"
    yield "\n]}}\n"
