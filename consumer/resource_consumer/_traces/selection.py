"""Which of a file's series to add."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from .._errors import ConfigError
from .options import TraceOptions
from .series import NAME_LABEL, Export, Series, listed

_NOT_USAGE = re.compile(r"(?<![a-z])(limits?|requests?|quota|capacity|total|sum|all|max|maximum)(?![a-z])")
_SCRAPE_LABELS = ("job", "service", "metrics_path", "prometheus", "prometheus_replica")


def select(export: Export, options: TraceOptions) -> list[Series]:
    """Adds to `export` what there is to say about the choice."""
    every, pattern = export.series, options.series
    if not any(series.values or series.problem for series in every):
        raise ConfigError("it has no samples: export a range that has some")
    if pattern is None and len(every) == 1:
        chosen = every
    elif pattern is None or not (chosen := _matching(every, pattern, options)):
        names = listed([series.name for series in every], 12)
        cause = f"it has {len(every)} series" if pattern is None else f"{pattern!r} matches none of its series"
        raise ConfigError(f"{cause} ({names}): say which to add up, such as {options.line('series', _example(every))}")
    if problem := next((series.problem for series in chosen if series.problem), ""):
        raise ConfigError(problem)
    if not any(series.values for series in chosen):
        raise ConfigError(f"{listed([series.name for series in chosen])} has no samples: pick another series")
    if len(units := {series.unit or "bare numbers" for series in chosen if any(series.values)}) > 1:
        raise ConfigError(
            f"{' and '.join(sorted(units))} cannot be added: pick one kind, "
            f"such as {options.line('series', chosen[0].name)}"
        )
    if totals := _pod_totals(chosen):
        export.remarks.append(f"left out {len(totals)} series with no container: a pod's total would count twice")
        chosen = [series for series in chosen if series not in totals]
    if empty := [series.name for series in chosen if not series.values]:
        export.remarks.append(f"there are no samples of {listed(empty, 3)}")
    export.warnings += _doubts(chosen)
    return chosen


def _matching(every: Sequence[Series], pattern: str, options: TraceOptions) -> list[Series]:
    if exact := [series for series in every if series.name == pattern]:
        return exact
    key, equals, value = pattern.partition("=")
    if equals and any(key in series.labels for series in every):
        return [series for series in every if fnmatchcase(series.labels.get(key, ""), value.strip('"'))]
    if by_name := [series for series in every if fnmatchcase(series.name, pattern)]:
        return by_name
    by_label: dict[str, list[Series]] = {}
    for series in every:
        for key, value in series.labels.items():
            if fnmatchcase(value, pattern):
                by_label.setdefault(key, []).append(series)
    if len({*map(tuple, by_label.values())}) > 1:
        choices = (f"{options.line('series', f'{key}={pattern}')} for {len(found)}" for key, found in by_label.items())
        raise ConfigError(f"{pattern!r} picks other series by each label: write {' or '.join(choices)}")
    return next(iter(by_label.values()), [])


def _example(every: Sequence[Series]) -> str:
    pods = [f"pod={series.labels['pod']}" for series in every if series.labels.get("pod")]
    names = pods or [series.name for series in every]
    stem, count = Counter(name.partition("-")[0] for name in names).most_common(1)[0]
    if count < 2 or not any(name.startswith(f"{stem}-") for name in names):
        return names[0]
    return f"{stem}-*" if len(stem) < 60 else "*PART OF A NAME*"


def _pod(series: Series) -> tuple[str, ...]:
    labels = series.labels
    pod = labels.get("pod") or labels.get("pod_name")
    return (pod, *(labels.get(key, "") for key in ("namespace", "cluster", NAME_LABEL))) if pod else ()


def _container(series: Series) -> str:
    return series.labels.get("container") or series.labels.get("container_name", "")


def _pod_totals(chosen: Sequence[Series]) -> set[Series]:
    """cAdvisor gives each pod a series with no container, beside those of its containers. POD is its sandbox."""
    itemised = {_pod(series) for series in chosen if _container(series) not in ("", "POD") and series.values}
    return {series for series in chosen if not _container(series) and _pod(series) in itemised}


def _doubts(chosen: Sequence[Series]) -> Iterator[str]:
    words = [frozenset(_NOT_USAGE.findall(series.name.lower())) for series in chosen]
    shared = frozenset.intersection(*words)
    if odd := [series.name for series, own in zip(chosen, words, strict=True) if own - shared]:
        yield f"the sum includes {listed(odd, 3)}: if that is a limit or a total, narrow `series`"
    elif (
        len(sums := [sum(series.values) for series in chosen]) > 2 and abs(2 * max(sums) - sum(sums)) < max(sums) / 500
    ):
        yield f"{listed([chosen[sums.index(max(sums))].name])} equals the sum of the others: if it is, narrow `series`"
    elif len(metrics := sorted({series.labels.get(NAME_LABEL, "") for series in chosen} - {""})) > 1:
        yield f"the sum is of different metrics, {listed(metrics, 3)}: narrow `series` unless that is meant"
    if any(map(_pod, chosen)) and (podless := [series.name for series in chosen if series.labels and not _pod(series)]):
        yield f"the sum includes {listed(podless, 3)}, which names no pod: if it is a node's total, narrow `series`"
    if twice := [name for name, count in Counter(series.name for series in chosen).items() if count > 1]:
        yield f"several series are called {listed(twice, 3)}: if one is a pod's total, export only its containers"
    for key in _SCRAPE_LABELS:
        scrapes = {(_pod(series), _container(series), series.labels.get(key)) for series in chosen if _pod(series)}
        if len(scrapes) > len({scrape[:2] for scrape in scrapes}):
            yield f"one container appears with several values of {key}, so it may count twice: narrow `series`"
            return
