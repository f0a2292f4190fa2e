"""The answers of Prometheus' query_range."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from .._errors import ConfigError
from .series import Export, Series, join_pages, name_of
from .times import from_milliseconds

_ASK_AGAIN = "ask again when all of its sources answer"


def is_prometheus(document: Any) -> bool:
    if isinstance(document, list):
        return all(isinstance(each, dict) and "metric" in each for each in document)
    return isinstance(document, dict) and bool({"data", "result", "error", "metric"} & document.keys())


def read_prometheus(answers: Iterable[Any]) -> Export:
    """Read one answer, or several that are pages of one range."""
    export = Export([])
    export.series = join_pages(series for answer in answers for series in _read_page(answer, export))
    return export


def harmless(warnings: Iterable[Any]) -> list[str]:
    """Return PromQL's notes on a query. Any other warning is how a server says that a source did not answer."""
    texts = [*map(str, warnings)]
    for text in texts:
        if not text.startswith("PromQL "):
            raise ConfigError(f"the answer may be partial, since the server warns {text[:400]!r}: {_ASK_AGAIN}")
    return texts


def _read_page(answer: Any, export: Export) -> Iterator[Series]:
    about = answer if isinstance(answer, dict) else {}
    if about.get("isPartial"):
        raise ConfigError(f"the server says that the answer is partial: {_ASK_AGAIN}")
    export.warnings += harmless(about.get("warnings") or ())
    if "extent" in about:
        export.cover(*about["extent"])
    for result in _results(answer):
        if "value" in result:
            raise ConfigError("it has one moment, and not a range: ask /api/v1/query_range, not /api/v1/query")
        series = result.get("values")
        if not isinstance(series, Series) or result.get("histograms"):
            raise ConfigError("it has a series without `values`: for a histogram, query histogram_count(rate(...))")
        series.labels = {key: str(value) for key, value in sorted((result.get("metric") or {}).items())}
        series.name = name_of(series.labels)
        series.query = str(about.get("query") or "")
        if series.times and series.times[0] >= 1e11:
            series.times = from_milliseconds(series.times)
        yield series


def _results(answer: Any) -> Any:
    """Return the list of results, from a whole answer or from an inner part that was saved alone."""
    if isinstance(answer, dict) and answer.get("status") == "error":
        raise ConfigError(f"Prometheus answered with an error, {answer.get('error')!s:.400}: mend the query")
    for key in ("data", "result"):
        answer = answer.get(key, answer) if isinstance(answer, dict) else answer
    return [answer] if isinstance(answer, dict) else answer


def as_answer(export: Export, query: str) -> Iterator[str]:
    """Yield the text of one answer that has it all, and that also says what was asked for."""
    about = {"status": "success", "warnings": export.warnings, "query": query, "extent": export.extent}
    yield json.dumps(about).removesuffix("}") + ',"data":{"resultType":"matrix","result":['
    for index, series in enumerate(export.series):
        yield f'{"," if index else ""}\n{{"metric":{json.dumps(series.labels)},"values":['
        for row, (time, value) in enumerate(zip(series.times, series.values, strict=True)):
            yield f'{"," if row else ""}[{time:.13g},"{value:.15g}"]'
        yield "]}"
    yield "\n]}}\n"
