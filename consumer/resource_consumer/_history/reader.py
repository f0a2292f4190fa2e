"""From a store's series to one workload's `History`."""

import math
from collections.abc import Iterator
from statistics import fmean, median
from typing import Any

from .._core.load import CPU, MEMORY
from .._errors import as_own_error
from .._scanning.history import Container, History, Samples, Setup, Target, filled
from .._scanning.measures import quantile
from .discovery import HPA, FoundHpa
from .pods import CPU_USAGE, MEMORY_USAGE, Pods
from .setups import Stretch, long_enough, read_stretches
from .states import States
from .store import Grid, Store, equal, present

_COARSE_POINTS = 300
_MOST_POINTS = 21_000  # two weeks of minutes
_SHORTEST_WINDOW = 90  # a kubelet's samples are up to 30 s apart
_LONG_WINDOW = 600
_CHECKED_SECONDS = 6 * 3600
_MOST_CORRECTION = 1.1  # more has another cause
_THROTTLED = 0.25  # of the scheduler's periods
_FROM_STATE_METRICS = "let kube-state-metrics export it, and do not drop it in the scrape"
_FROM_THE_KUBELET = "scrape each kubelet's /metrics/cadvisor, and do not drop that metric"


def read_history(store: Store, hpa: FoundHpa) -> History:
    """Read one workload. An error becomes the history's `trouble`, so that the others are still read."""
    named = History(cluster=hpa.cluster, namespace=hpa.namespace, kind=hpa.kind, name=hpa.target, hpa=hpa.name)
    try:
        return _Reader(store, hpa).read(named)
    except Exception as error:
        return named.model_copy(update={"trouble": " ".join(str(as_own_error(error)).split())})


class _Reader:
    def __init__(self, store: Store, hpa: FoundHpa) -> None:
        self._store = store
        self._hpa = hpa
        self._pods = Pods(store, hpa)
        self._coarse = _coarse_grid(hpa.start, hpa.end)
        self._desired = f"max({hpa.metric('status_desired_replicas')})"

    def read(self, named: History) -> History:
        coarse = self._coarse
        stretches = read_stretches(self._store, self._hpa, self._pods, coarse)
        if not stretches:
            return named.model_copy(update={"missing": [_lack(f"{HPA}spec_max_replicas", _FROM_STATE_METRICS)]})
        stretch = long_enough(stretches, coarse)
        start = coarse.time(stretch.first)
        end = min(coarse.time(stretches[-1].last + 2), self._hpa.end)
        interval = self._pods.scrape_interval(start, end) if self._pods.names else None
        # A rate needs two samples. Any longer, and it hides what the HPA saw.
        window = max(15 * round(2 * (interval or 0) / 15) + 15, _SHORTEST_WINDOW)
        step = 15 if end - start <= 6 * 3600 else 60 * math.ceil((end - start) / 60 / _MOST_POINTS)
        grid, desired = self._trimmed(Grid.within(start, end, step), window)
        cpu = self._cpu(grid, window) if interval else {}
        # An init container or a debugger is there for a short time.
        longest = max((len(present(each)) for each in cpu.values()), default=0)
        cpu = {name: each for name, each in cpu.items() if len(present(each)) > longest / 2}
        setup = stretch.setup(cpu)
        ready = self._ready(grid) or desired
        cpu = self._with_unscraped_pods(cpu, grid, ready, window) if cpu else {}
        fields: dict[str, Any] = {
            "today": setup,
            "start": grid.start,
            "step": grid.step,
            "window": window if cpu else 0,
            "desired": desired,
            "ready": ready,
            "cpu": cpu,
            "totals": self._totals([each for each in setup.targets if not each.is_resource], grid, ready, desired),
        }
        if stretch is not stretches[-1]:
            fields["today"] = stretches[-1].setup(cpu.keys() & _containers_left(stretches[-1], setup))
            fields["past"] = setup
            fields["past_samples"] = max((coarse.time(stretch.last) - grid.start) // grid.step + 1, 0)
        if cpu and any(each.name == MEMORY for each in setup.targets):
            memory = self._usage(self._recent(MEMORY_USAGE, window), grid, 1)
            fields["memory"] = {name: each for name, each in memory.items() if name in cpu}
        history = named.model_copy(update=fields)
        sparse = _coarse_grid(grid.start, grid.end)
        last_seen = coarse.time(stretches[-1].last)
        lately = Grid.within(last_seen - 600, min(last_seen + coarse.step, self._hpa.end), 60)
        fields |= States(self._store, self._hpa, sparse, lately).read(may_be_at_zero=bool(history.totals))
        if cpu:
            fields |= self._of_pods(history, grid, sparse)
        history = History.model_validate(dict(named) | fields)
        return history.model_copy(update={"missing": [*self._missing(history)]})

    def _trimmed(self, grid: Grid, window: int) -> tuple[Grid, Samples]:
        """Cut off the grid's ends at which the HPA had no count. Give the rest, and the counts on it."""
        desired = self._store.one(self._desired, grid)
        seen = [index for index, each in enumerate(desired) if each is not None]
        counted = [index for index in seen if desired[index]]
        first = counted[0] + math.ceil(window / grid.step) if counted else 0  # until a rate has its whole window
        last = seen[-1] if seen else grid.length - 1
        # A series that has ended is repeated for five minutes.
        query = f"max(timestamp({self._hpa.metric('status_desired_replicas')}))"
        scraped = present(self._store.one(query, Grid(grid.time(last - 1), grid.step, 2)))
        if scraped:
            last = min(last, math.ceil((scraped[-1] - grid.start) / grid.step))
        first = first if last - first >= 2 else 0
        last = max(last, first + 1)
        return Grid(grid.time(first), grid.step, last - first + 1), desired[first : last + 1]

    def _cpu(self, grid: Grid, window: int) -> dict[str, Samples]:
        cpu = self._usage(f"rate({self._pods.usage(CPU_USAGE)}[{window}s])", grid, 1000)
        totals = [sum(present([*each])) for each in zip(*cpu.values(), strict=True)]
        factor = self._rate_correction(totals, grid, window)
        return {name: [each and round(each * factor, 1) for each in samples] for name, samples in cpu.items()}

    def _rate_correction(self, totals: list[float], grid: Grid, window: int) -> float:
        """Give the factor between a long rate and the mean of the short ones in `totals`.

        A kubelet stamps its samples unevenly, and a short rate() of those is some percent too low. A long one is not.
        """
        lag = window // 2  # of a sample behind the middle of its window
        checked = Grid.within(max(grid.start + _LONG_WINDOW, grid.end - _CHECKED_SECONDS), grid.end - lag, 120)
        query = f"1000 * sum(max by(pod,container)(rate({self._pods.usage(CPU_USAGE)}[{_LONG_WINDOW}s])))"
        ratios = []
        for number, long_rate in enumerate(self._store.one(query, checked)):
            end = round((checked.time(number) + lag - grid.start) / grid.step) + 1
            short_rates = totals[max(end - _LONG_WINDOW // grid.step, 0) : end]
            if long_rate and short_rates and all(short_rates):
                ratios.append(long_rate / fmean(short_rates))
        factor = median(ratios) if ratios else 1
        return factor if 1 < factor <= _MOST_CORRECTION else 1

    def _recent(self, metric: str, window: int) -> str:
        """The kubelet stamps its samples itself, so those of a pod that is gone would count for five more minutes."""
        return f"last_over_time({self._pods.usage(metric)}[{window * 2 // 3}s])"

    def _usage(self, expression: str, grid: Grid, factor: int) -> dict[str, Samples]:
        """A pod that is scraped twice counts once."""
        found = self._store.by("container", f"sum by(container)(max by(pod,container)({expression}))", grid)
        return {name: [each and round(each * factor, 1) for each in samples] for name, samples in found.items()}

    def _with_unscraped_pods(
        self, cpu: dict[str, Samples], grid: Grid, ready: Samples, window: int
    ) -> dict[str, Samples]:
        """Where a node's cAdvisor is away, its pods count as using what the others do. With few others, it is a gap."""
        checked = Grid.covering(grid.start, grid.end, 5 * grid.step)
        query = f"count(count by(pod)(count_over_time({self._pods.usage(CPU_USAGE)}[{window}s])))"
        counts = [*filled(ready)]
        reach = math.ceil(2 * window / grid.step)
        factors: Samples = [1.0] * grid.length
        for number, scraped in enumerate(self._store.one(query, checked)):
            index = min((checked.time(number) - grid.start) // grid.step, grid.length - 1)
            there = min(counts[max(index - reach, 0) : index + 1])  # a new pod has no samples yet
            if scraped and scraped < there:
                for each in range(max(index - 2, 0), min(index + 3, grid.length)):
                    factors[each] = there / scraped if 2 * scraped >= there else None
        return {
            name: [
                None if each is None or factor is None else round(each * factor, 1)
                for each, factor in zip(samples, factors, strict=True)
            ]
            for name, samples in cpu.items()
        }

    def _ready(self, grid: Grid) -> Samples:
        hpa = self._hpa
        kind = hpa.kind.lower()
        queries = []
        if kind in ("deployment", "statefulset"):
            queries.append(f"max(kube_{kind}_status_replicas_ready{hpa.within(equal(kind, hpa.target))})")
        if self._pods.names:
            ready = self._pods.state("kube_pod_status_ready", equal("condition", "true"))
            queries.append(f"sum(max by({hpa.label('pod')})({ready}))")
        found = (self._store.one(each, grid) for each in queries)
        return next((each for each in found if present(each)), [])

    def _totals(self, targets: list[Target], grid: Grid, ready: Samples, desired: Samples) -> dict[str, Samples]:
        """Give what the HPA read of its other metrics. It reports a mean over the pods that it then had."""
        totals = {}
        current = self._store.one(f"max({self._hpa.metric('status_current_replicas')})", grid) if targets else []
        pods = [*filled(current if present(current) else ready)]
        for target in targets:
            values = self._store.one(self._reading(target.name, target.type), grid)
            if target.type != "value":
                values = [each and round(each * count, 3) for each, count in zip(values, pods, strict=True)]
            if present(values):
                totals[target.name] = [0.0 if count == 0 else each for each, count in zip(values, desired, strict=True)]
        return totals

    def _reading(self, name: str, kind: str) -> str:
        matchers = equal("metric_name", name), equal("metric_target_type", kind)
        return f"max({self._hpa.metric('status_target_metric', *matchers)})"

    def _of_pods(self, history: History, grid: Grid, sparse: Grid) -> dict[str, Any]:
        store = self._store
        pods = self._pods
        main = history.main
        readings = store.one(self._reading(CPU, "utilization"), sparse)
        memory = present(store.one(f"avg(sum by(pod)(max by(pod,container)({pods.usage(MEMORY_USAGE)})))", sparse))
        fields = {
            "readings": [(sparse.time(index), each) for index, each in enumerate(readings) if each is not None],
            "idle_memory": round(quantile(memory, 0.05)) if memory else None,
            "pods": pods.times(grid.start, grid.end, [main] if history.reads_one_container(CPU) else history.cpu),
        }
        if CPU in history.setup.containers[main].limits:
            periods = Grid.within(grid.start, grid.end, max(300, history.window))
            selectors = [
                pods.usage(f"container_cpu_cfs_{each}_total", equal("container", main))
                for each in ("throttled_periods", "periods")
            ]
            throttled, every = (f"sum(max by(pod)(rate({each}[{periods.step}s])))" for each in selectors)
            shares = present(store.one(f"{throttled} / {every} >= {_THROTTLED}", periods))
            # A rollout's start-ups are often throttled, and that is no demand.
            if len(shares) >= 0.005 * periods.length + 1:
                fields["throttled_seconds"] = len(shares) * periods.step
        return fields

    def _missing(self, history: History) -> Iterator[str]:
        store = self._store
        setup = history.setup
        if not present(history.desired):
            yield _lack(f"{HPA}status_desired_replicas", _FROM_STATE_METRICS)
        if not setup.targets:
            yield _lack(f"{HPA}spec_target_metric", _FROM_STATE_METRICS)
        if any(not each.is_resource and each.name not in history.totals for each in setup.targets):
            yield _lack(
                f"{HPA}status_target_metric", "that needs kube-state-metrics 2.6, and an HPA that reads its metric"
            )
        if not self._pods.names:
            if not history.has_no_target:
                yield _lack("kube_pod_owner", f"if {history.kind} {history.name} has had pods, {_FROM_STATE_METRICS}")
            return
        if not history.cpu:
            yield _lack(CPU_USAGE, _FROM_THE_KUBELET)
        elif any(each.name == MEMORY for each in setup.targets) and not history.memory:
            yield _lack(MEMORY_USAGE, _FROM_THE_KUBELET)
        has_sizes = any(each.requests for each in setup.containers.values())
        if not has_sizes and not store.has("kube_pod_container_resource_requests"):
            yield _lack("kube_pod_container_resource_requests", _FROM_STATE_METRICS)


def _coarse_grid(start: float, end: float) -> Grid:
    return Grid.within(start, end, 15 * math.ceil((end - start + 1) / _COARSE_POINTS / 15))


def _containers_left(today: Stretch, earlier: Setup) -> set[str]:
    """Name those that have a size today, and those that never had one."""
    sized = {key[2] for key in today.values if key[0].endswith("container")}
    return sized | {name for name, each in earlier.containers.items() if each == Container()}


def _lack(metric: str, fix: str) -> str:
    return f"the server has no {metric} for it: {fix}"
