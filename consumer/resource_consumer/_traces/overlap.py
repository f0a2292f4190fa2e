"""Keeping out of a sum what would count twice, and what is no load at all."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress
from math import fsum
from operator import add, ne, sub

from .._errors import ConfigError
from .options import TraceOptions
from .series import NAME_LABEL, Export, Floats, Series, count_pairs, floats, listed, usual_step

_LIMIT_WORDS = {"limit", "limits", "request", "requests", "quota", "capacity", "max", "maximum"}
_TOTAL_WORDS = {"total", "sum", "all"}
_PLAIN_WORDS = {
    "cpu",
    "memory",
    "cores",
    "bytes",
    "usage",
    "pod",
    "pods",
    "container",
    "containers",
    "resource",
    "kube",
}
_TRAFFIC_WORDS = {"http", "grpc", "rate", "per", "total"}
_MOST_SCRAPES = 4  # with more values, such a label tells parts apart
_SCRAPE_LABELS = ("job", "service", "metrics_path", "prometheus", "prometheus_replica")


def without_overlap(chosen: Sequence[Series], export: Export, options: TraceOptions) -> list[Series]:
    """Return the series to add. One that repeats others still counts where they have no samples."""
    overlap = _Overlap(chosen, export, options)
    if len(chosen) > 1:
        overlap.drop_limits()
        overlap.drop_second_scrapes()
        overlap.drop_pod_totals()
        overlap.drop_other_totals()
        overlap.check_the_rest()
    for series, missing in overlap.fillers.items():
        series.values = missing
    return [*overlap.kept, *overlap.fillers]


class _Overlap:
    def __init__(self, chosen: Sequence[Series], export: Export, options: TraceOptions) -> None:
        self.kept = [*chosen]
        self.fillers: dict[Series, Floats] = {}
        self._export = export
        self._options = options
        words = {series: _words(series) for series in chosen}
        shared = set.intersection(*words.values())
        self._own_words = {series: own - shared for series, own in words.items()}

    def drop_limits(self) -> None:
        limits = [series for series in self._named(_LIMIT_WORDS) if _is_limit(series)]
        if len(limits) < len(self.kept):
            self._drop(limits, "a limit or a request is no load")

    def drop_second_scrapes(self) -> None:
        copies = []
        for same in _grouped(self.kept, lambda each: (_pod(each), _container(each)) if _pod(each) else _source(each)):
            first, *others = sorted(_grouped(same, _scrape), key=lambda scrape: -sum(len(one.times) for one in scrape))
            if len(others) >= _MOST_SCRAPES:
                continue
            for other in others:
                if _agree(other, first):
                    copies += other
                    for series in other:
                        self._fill(series, first, parts_needed=1)
                    first = first + other
                else:
                    self._export.warnings.append(
                        f"{listed([other[0].name])} is scraped in several ways, whose values differ and are added: "
                        "if they measure one thing, narrow `series`"
                    )
        self._drop(copies, "a container that is scraped twice would count twice")

    def drop_pod_totals(self) -> None:
        """cAdvisor gives each pod a series with no container, and the node's cgroups one with no pod."""
        pods = _grouped(filter(_pod, self.kept), _pod)
        totals = []
        for pod in pods:
            containers = [series for series in pod if _container(series)]
            names = {_container(series) for series in containers}
            if names - {"POD"}:  # that is the pod's sandbox
                for series in pod:
                    if not _container(series):
                        totals.append(series)
                        self._fill(series, containers, parts_needed=len(names))
        if totals:
            self._drop(totals, "a pod's total would count twice", f"{len(totals)} series with no container")
        if pods:
            cgroups = [each for each in self.kept if not _pod(each) and each.labels.get("id", "").startswith("/")]
            self._drop(cgroups, "a node's cgroup is no pod's load")

    def drop_other_totals(self) -> None:
        totals = []
        doubtful = []
        # A legend of {{pod}} gives a pod's total and its containers one name.
        for namesakes in _grouped(self.kept, lambda series: series.name):
            total = _largest(namesakes)
            if len(namesakes) > 1 and _varies(total.values) and self._is_total(total, namesakes, tolerance=0.02):
                totals.append(total)
            elif len(namesakes) > 1:
                doubtful.append(total.name)
        self._drop(totals, "it is the total of the others of that name")
        if doubtful:
            self._export.warnings.append(
                f"several series are called {listed(doubtful, 3)}, and are added: see that each is a part"
            )
        total = _largest(self._named(_TOTAL_WORDS) or self.kept)
        if self._own_words[total] & _TOTAL_WORDS:
            is_total = self._is_total(total, self.kept, tolerance=0.05)  # cells are rounded
        else:
            is_total = _may_be_unnamed_total(total, self.kept) and self._is_total(total, self.kept, tolerance=0.005)
        if is_total:
            self._drop([total], "it is the total of the others")

    def check_the_rest(self) -> None:
        """Refuse what is likely no part of the load, and warn of what may be none."""
        warnings = self._export.warnings
        odd = self._named(_LIMIT_WORDS | _TOTAL_WORDS)
        for series in odd:
            if _words(series) <= _LIMIT_WORDS | _TOTAL_WORDS | _PLAIN_WORDS:
                raise ConfigError(
                    f"{listed([series.name])} is named as a limit or a total, and its values do not show which: "
                    f"pick the other series, or it alone with {self._options.line('series', series.name)}"
                )
        pods = [series for series in self.kept if _pod(series)]
        podless = [series for series in self.kept if not _pod(series)] if pods else []
        if podless:
            series = _largest(podless)
            if fsum(series.values) >= 0.95 * fsum(_sum_at(pods, series.times)[0]) > 0:
                raise ConfigError(
                    f"{listed([series.name])} names no pod and is as large as all pods, so it may hold them: "
                    f"add {self._options.line('series', 'pod=?*')}"
                )
        if odd:
            names = listed([series.name for series in odd], 3)
            warnings.append(f"the sum includes {names}: if that is a limit or a total, narrow `series`")
        if len(self.kept) > 2:
            sums = [fsum(series.values) for series in self.kept]
            if abs(2 * max(sums) - fsum(sums)) < max(sums) / 500:
                name = listed([self.kept[sums.index(max(sums))].name])
                warnings.append(f"{name} equals the sum of the others: if it is their total, narrow `series`")
        metrics = sorted({series.labels.get(NAME_LABEL, "") for series in self.kept} - {""})
        if len(metrics) > 1:
            warnings.append(
                f"the sum is of different metrics, {listed(metrics, 3)}: narrow `series` unless that is meant"
            )

    def _named(self, words: set[str]) -> list[Series]:
        return [series for series in self.kept if self._own_words[series] & words]

    def _is_total(self, total: Series, among: Sequence[Series], tolerance: float) -> bool:
        """Tell whether `total` is the sum of the others. If so, keep it for the times at which they are missing."""
        parts = [series for series in among if series is not total]
        sums, counts = _sum_at(parts, total.times)
        most = max(counts)
        complete = bytes(count == most > 0 for count in counts)
        difference = fsum(map(abs, compress(map(sub, total.values, sums), complete)))
        if difference >= tolerance * fsum(compress(total.values, complete)):
            return False
        self._fill(total, parts, parts_needed=len(parts))
        return True

    def _fill(self, whole: Series, parts: Sequence[Series], parts_needed: int) -> None:
        """Keep what `whole` has beyond `parts`, wherever some of those have no sample."""
        sums, counts = _sum_at(parts, whole.times)
        # The two are not measured at one instant, so a small difference is noise.
        missing = floats(
            value - known if count < parts_needed and known < 0.9 * value else 0
            for value, known, count in zip(whole.values, sums, counts, strict=True)
        )
        if any(missing):
            self.fillers[whole] = missing
            for part in parts:
                part.has_stand_in = True

    def _drop(self, dropped: Sequence[Series], why: str, what: str = "") -> None:
        if dropped:
            gone = {*dropped}
            self.kept = [series for series in self.kept if series not in gone]
            names = [series.name for series in dropped]
            but = ", except where the others have no samples" if gone & self.fillers.keys() else ""
            self._export.remarks.append(f"left out {what or listed(names, 3)}{but}: {why}")


def _sum_at(parts: Iterable[Series], times: Floats) -> tuple[Floats, Floats]:
    """Return the sum of the parts' samples that are near each time, and how many parts have one."""
    sums = floats([0]) * len(times)
    counts = floats([0]) * len(times)
    step = usual_step(times)
    for part in parts:
        if part.times == times:
            sums = floats(map(add, sums, part.values))
            counts = floats(count + 1 for count in counts)
            continue
        reach = 0.75 * max(step, usual_step(part.times) if len(part.times) > 4 else 0)
        index = 0
        for time, value in zip(part.times, part.values, strict=True):
            index = bisect_left(times, time - reach, index)
            while index < len(times) and times[index] <= time + reach:
                sums[index] += value
                counts[index] += 1
                index += 1
    return sums, counts


def _agree(one: Sequence[Series], other: Sequence[Series]) -> bool:
    """Tell whether two scrapes have about the same mean, while both have samples."""
    times = max((series.times for series in one), key=len)
    others, counts = _sum_at(other, times)
    own, _ = _sum_at(one, times)
    low, high = sorted((fsum(compress(own, counts)), fsum(others)))
    return low >= 0.95 * high


def _may_be_unnamed_total(total: Series, among: Sequence[Series]) -> bool:
    """Tell whether its largest part's share of `total` varies. Fixed shares, as in 1, 2 and 3, add up by chance."""
    if len(among) < 3 or _pod(total):
        return False
    part = _largest(series for series in among if series is not total)
    rows = zip(total.values, *_sum_at([part], total.times), strict=True)
    shares = floats(own / whole for whole, own, count in rows if whole and count)
    return bool(shares) and max(shares) - min(shares) > 0.01


def _largest(every: Iterable[Series]) -> Series:
    return max(every, key=lambda series: fsum(series.values))


def _grouped(every: Iterable[Series], key: Callable[[Series], Hashable]) -> list[list[Series]]:
    groups = defaultdict(list)
    for series in every:
        groups[key(series)].append(series)
    return [*groups.values()]


def _words(series: Series) -> set[str]:
    """Return the words of its name, less those that its labels show to be in a name such as rate-limit."""
    name = series.name
    for value in (*_pod(series)[:2], _container(series)):
        if "-" in value:
            name = name.replace(value, "")
    return {*re.findall("[a-z]+", name.lower())}


def _is_limit(series: Series) -> bool:
    """Tell whether the series is named as a limit and, like one, changes rarely."""
    # A word with a hyphen after it may be part of a pod's name.
    words = {*re.findall(r"[a-z]++(?!-\w)", series.name.lower())}
    if not (words & _PLAIN_WORDS or words <= _LIMIT_WORDS):  # `api requests` is traffic
        words -= {"request", "requests"}
    is_named = bool(words & _LIMIT_WORDS) and not words & _TRAFFIC_WORDS
    return is_named and count_pairs(ne, series.values) <= len(series.values) / 4


def _varies(values: Floats) -> bool:
    return min(values) < max(values)


def _pod(series: Series) -> tuple[str, ...]:
    labels = series.labels
    pod = labels.get("pod") or labels.get("pod_name")
    return (pod, *(labels.get(key, "") for key in ("namespace", "cluster", NAME_LABEL))) if pod else ()


def _container(series: Series) -> str:
    return series.labels.get("container") or series.labels.get("container_name", "")


def _scrape(series: Series) -> tuple[str, ...]:
    """Return the labels that tell one scrape of a thing from another.

    Without a pod, two jobs are two things. Only a pair of Prometheus servers then scrapes one thing twice.
    """
    return tuple(series.labels.get(key, "") for key in (_SCRAPE_LABELS if _pod(series) else _SCRAPE_LABELS[-1:]))


def _source(series: Series) -> Hashable:
    return frozenset(item for item in series.labels.items() if item[0] != _SCRAPE_LABELS[-1])
