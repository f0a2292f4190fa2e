"""Whether series are counters or gauges. A name only suggests a counter, and the data must agree."""

import re
from collections.abc import Sequence
from itertools import pairwise
from operator import gt, lt

from .._errors import ConfigError
from .options import COUNTER, GAUGE, TraceOptions
from .series import NAME_LABEL, Export, Floats, Series, count_pairs, listed, usual_rise

_COUNTER_NAME = re.compile(r"\w_total(?![\w:.-])", re.IGNORECASE)
_PART_OF_A_SUMMARY = re.compile(r"\w_(count|sum)\b")
_GIVES_GAUGE = re.compile(r"(rate|increase|delta|deriv|changes|resets|count)(\s*(by|without)\s*\(.*?\))?\s*\(|\)\s*/")
_ENOUGH_TO_TELL = 10
_SOON = 4  # samples: a query's step may be shorter than the time between scrapes
_FAR = 10  # usual rises


def are_counters(chosen: Sequence[Series], export: Export, options: TraceOptions) -> bool:
    """Tell whether the series are counters: all at once, since an idle pod's series shows nothing alone."""
    if options.type:
        return options.type == COUNTER
    as_counter = options.line("type", COUNTER)
    as_gauge = options.line("type", GAUGE)
    named = [series for series in chosen if _is_named_as_counter(series)]
    if not named:
        rising = [series.name for series in chosen if _keeps_rising(series.values)]
        if 2 * len(rising) > len(chosen):
            export.warnings.append(
                f"{listed(rising, 3)} keeps rising, and is read as it stands: "
                f"if it is a counter, add {as_counter}, and if not, {as_gauge}"
            )
        return False
    names = listed([series.name for series in named], 3)
    found = _type_by_data(named)
    if found is None:
        raise ConfigError(
            f"{names} is named as a counter, but its values fit a gauge as well: "
            f"add {as_counter} to read its rise a second, or {as_gauge} to read it as it stands"
        )
    if found == GAUGE:
        export.remarks.append(f"{names} is named as a counter but often falls, so it is read as it stands")
    elif len(named) < len(chosen):
        raise ConfigError("only some of these series are counters, so they cannot be added: narrow `series`")
    return found == COUNTER


def _is_named_as_counter(series: Series) -> bool:
    if any(_GIVES_GAUGE.search(text) for text in (series.name, series.query)):
        return False
    metric = series.labels.get(NAME_LABEL, "")
    if _PART_OF_A_SUMMARY.search(metric or series.query) and _keeps_rising(series.values):
        return True
    # A sum has lost its metric's name, which only the query still has.
    texts = (series.name, "" if metric else series.query, *series.labels.values())
    return any(map(_COUNTER_NAME.search, texts))


def _type_by_data(named: Sequence[Series]) -> str | None:
    rises = sum(count_pairs(lt, series.values) for series in named)
    falls = sum(count_pairs(gt, series.values) for series in named)
    drains = sum(_drains(series.values) for series in named)
    changes = rises + falls
    if (falls > 1 and falls >= 0.3 * changes) or (drains > 1 and drains >= 0.1 * changes):
        return GAUGE
    is_zero = not any(any(series.values) for series in named)
    is_one_moment = all(len(series.values) < 2 for series in named)
    return COUNTER if is_zero or is_one_moment or (rises and drains <= changes // 100) else None


def _drains(values: Floats) -> int:
    """Count the falls that are not a counter's reset. A reset loses much at once, and the count soon goes on."""
    far = _FAR * usual_rise(values)
    count = 0
    for index, (before, after) in enumerate(pairwise(values), 1):
        if after < before:
            following = values[index + 1 : index + 1 + _SOON]
            counts_on = len(following) < _SOON or any(lower < higher for lower, higher in pairwise([after, *following]))
            loses_much = after <= before / 2 or before - after > far
            if not (counts_on and loses_much):
                count += 1
    return count


def _keeps_rising(values: Floats) -> bool:
    """Tell whether the values rise as a counter's do, which may stand still for most of the time, and may restart."""
    rises = count_pairs(lt, values)
    return (
        len(values) >= _ENOUGH_TO_TELL
        and (rises > len(values) / 2 or rises >= _ENOUGH_TO_TELL)
        and count_pairs(gt, values) <= 1 + rises // 10
        and not _drains(values)
    )
