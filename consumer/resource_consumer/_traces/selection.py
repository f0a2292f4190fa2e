"""Which of a file's series to add."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from .._errors import ConfigError
from .options import TraceOptions
from .series import NAME_LABEL, Export, Series, listed

# Series that differ in one of these describe the same load.
_VIEWS = ("statistic", "quantile", "le")
_CPU = re.compile("(?<![a-z])(cpu|cores)(?![a-z]|-)")
_MEMORY = re.compile("(?<![a-z])(mem|memory)(?![a-z]|-)")


def select(export: Export, options: TraceOptions) -> list[Series]:
    """Return the series that `options` pick, and add to `export` what there is to say about the choice."""
    every = export.series
    pattern = options.series
    if not every:
        raise ConfigError("the query matched no series: check its labels, and that the server keeps this range")
    if not any(series.values or series.problem for series in every):
        raise ConfigError("it has no samples: export a range that has some")
    chosen = every if pattern is None else _matching(every, pattern, options)
    if not chosen or (pattern is None and len(every) > 1):
        names = listed([series.name for series in every], 12)
        cause = f"it has {len(every)} series" if pattern is None else f"{pattern!r} matches none of its series"
        raise ConfigError(f"{cause} ({names}): say which to add up, such as {options.line('series', _example(every))}")
    if problem := next((series.problem for series in chosen if series.problem), ""):
        raise ConfigError(problem)
    if not any(series.values for series in chosen):
        raise ConfigError(f"{listed([series.name for series in chosen])} has no samples: pick another series")
    units = {series.unit or "bare numbers" for series in chosen if any(series.values)}
    if len(units) > 1:
        raise ConfigError(
            f"{' and '.join(sorted(units))} cannot be added: pick one kind, "
            f"such as {options.line('series', chosen[0].name)}"
        )
    _check_addable(chosen, options)
    if empty := [series.name for series in chosen if not series.values]:
        export.remarks.append(f"there are no samples of {listed(empty, 3)}")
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


def _check_addable(chosen: Sequence[Series], options: TraceOptions) -> None:
    for key in _VIEWS:
        values = sorted({series.labels[key] for series in chosen if key in series.labels})
        if len(values) > 1:
            line = options.line("series", f"{key}={values[0]}")
            raise ConfigError(f"each {key} describes the same load, so they cannot be added: pick one, such as {line}")
    metrics = {series.labels.get(NAME_LABEL, series.name).lower() for series in chosen}
    cpu = {*filter(_CPU.search, metrics)}
    memory = {*filter(_MEMORY.search, metrics)}
    if cpu - memory and memory - cpu:
        raise ConfigError(
            f"{listed([min(cpu - memory), min(memory - cpu)])} are CPU and memory: narrow `series` to one"
        )
