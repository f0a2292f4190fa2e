"""The driver's own Prometheus metrics, in base units: seconds, cores and bytes."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .._core.events import (
    AutoscalerRead,
    Event,
    Listener,
    LoadJudged,
    Outcome,
    ReplicaChanged,
    ReplicaJudged,
    RequestEnded,
    Result,
    ScaleChanged,
    StepEnded,
    TickSent,
    TicksMissed,
)
from .._core.load import CPU, MEMORY
from .._core.replica_count import ReplicaCount
from .._errors import ConfigError
from .text import printable

_PREFIX = "resource_consumer_driver"
# The fine bounds include the default ones, so a query that names a bound works with either.
_DECADE = (1, 2.5, 5)
_FINE_DECADE = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5)
# Scaling follows the HPA's 15 s sync period and its 5 min window. Zero sets apart the intervals that are negative.
_SCALING = (0, 1, 2.5, 5, 10, 15, 30, 45, 60, 90, 120, 180, 300, 360, 600, 1200, 1800)


@contextmanager
def serve_metrics(host: str, port: int, *, per_replica: bool = False, fine_buckets: bool = False) -> Iterator[Listener]:
    metrics = DriverMetrics(per_replica=per_replica, fine_buckets=fine_buckets)
    try:
        server, thread = start_http_server(port, host, metrics.registry)
    except (OSError, OverflowError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ConfigError(
            f"cannot serve metrics on {host}:{port} ({reason}): choose another --metrics-port or --metrics-host"
        ) from None
    try:
        yield metrics
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


@dataclass(slots=True)
class _Replica:
    requests: int = 0
    failed_requests: int = 0
    judged: dict[str, ReplicaJudged] = field(default_factory=dict)


class DriverMetrics(Collector):
    """Gauges are built at each scrape from the latest events. That is in another thread, so it reads copies."""

    def __init__(self, *, per_replica: bool = False, fine_buckets: bool = False) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._per_replica = per_replica
        self._replicas: dict[str, _Replica] = {}
        self._totals: dict[str, LoadJudged] = {}
        self._readings: dict[str, AutoscalerRead] = {}
        self._count = ReplicaCount()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace=_PREFIX, registry=self.registry)

        def histogram(name: str, text: str, bounds: Iterable[float], *labels: str) -> Histogram:
            return Histogram(name, text, labels, namespace=_PREFIX, registry=self.registry, buckets=sorted(bounds))

        self._ticks = counter("ticks_total", "Ticks sent.")
        self._missed = counter("missed_ticks_total", "Ticks that a stall of the driver made impossible.")
        self._requests = counter("requests_total", "Requests to replicas that have ended.", "outcome")
        self._intervals = counter("intervals_total", "Intervals of the total load.", "resource", "outcome")
        self._steps = counter("steps_total", "Steps that have a verdict.", "result")
        # increase() misses the first count of a series that was not there at zero.
        self._answered = self._requests.labels("ok")
        for failure in (Outcome.UNREACHABLE, Outcome.REFUSED):
            self._requests.labels(failure)
        for result in Result:
            self._steps.labels(result)

        decade = _FINE_DECADE if fine_buckets else _DECADE
        scaling = {*_SCALING, *(_bounds(0.1, 3000, decade) if fine_buckets else ())}
        self._lateness = histogram("tick_lateness_seconds", "From due to sent.", _bounds(0.00005, 5, decade))
        self._reply_time = histogram("reply_seconds", "From request to usable reply.", _bounds(0.0005, 25, decade))
        self._scaling = histogram("scaling_seconds", "From the load sent to each milestone.", scaling, "milestone")
        self.registry.register(self)

    def __call__(self, event: Event) -> None:
        match event:
            case ReplicaJudged():
                # Only "added" makes a replica known: its last readings come after its "removed".
                if replica := self._replicas.get(event.replica):
                    replica.judged[event.resource] = event
            case RequestEnded():
                self._count_request(event)
            case LoadJudged():
                if event.resource not in self._totals:
                    for outcome in Outcome:
                        self._intervals.labels(printable(event.resource), outcome)
                self._totals[event.resource] = event
                self._intervals.labels(printable(event.resource), event.outcome).inc()
            case TickSent(off_grid=False):
                self._ticks.inc()
                self._lateness.observe(event.t - event.due)
            case TicksMissed():
                self._missed.inc(event.count)
            case ReplicaChanged(change="added") if self._per_replica:
                self._replicas.setdefault(event.replica, _Replica())
            case ReplicaChanged(change="removed"):
                self._replicas.pop(event.replica, None)
            case ScaleChanged():
                self._count.update(event)
            case AutoscalerRead():
                self._readings[event.resource] = event
            case StepEnded():
                self._steps.labels(event.result).inc()
                for milestone, time in event.milestones.items():
                    if milestone != "load_sent":
                        self._scaling.labels(milestone).observe(time - event.milestones.get("load_sent", event.start))

    def _count_request(self, request: RequestEnded) -> None:
        if request.failure:
            self._requests.labels(request.failure).inc()
        else:
            self._answered.inc()
            self._reply_time.observe(request.t - request.sent)
        if replica := self._replicas.get(request.replica):
            replica.requests += 1
            if request.failure not in (None, Outcome.LEFT):
                replica.failed_requests += 1

    def collect(self) -> Iterator[Metric]:
        count = self._count
        if count.is_known:
            yield GaugeMetricFamily(f"{_PREFIX}_desired_replicas", "Replicas asked of the platform.", count.desired)
            yield GaugeMetricFamily(f"{_PREFIX}_ready_replicas", "Replicas that are ready.", count.ready)
        totals = self._totals.copy().values()
        readings = self._readings.copy().values()
        yield from _gauges("asked", "Total asked in the last interval.", [({}, e.resource, e.asked) for e in totals])
        yield from _gauges("measured", "Total measured in it.", [({}, e.resource, e.measured) for e in totals])
        yield from _gauges("autoscaler", "Total the autoscaler read.", [({}, e.resource, e.total) for e in readings])
        if replicas := self._replicas.copy():
            yield from _replica_families(replicas)


def _replica_families(replicas: dict[str, _Replica]) -> Iterator[Metric]:
    requests = CounterMetricFamily(f"{_PREFIX}_replica_requests", "Requests that have ended.", labels=["replica"])
    failures = CounterMetricFamily(f"{_PREFIX}_replica_failed_requests", "Requests that failed.", labels=["replica"])
    shares: list[tuple[dict[str, str], ReplicaJudged]] = []
    for name, replica in replicas.items():
        shown = printable(name)
        requests.add_metric([shown], replica.requests)
        failures.add_metric([shown], replica.failed_requests)
        shares += [({"replica": shown}, judged) for judged in replica.judged.copy().values()]
    yield from (requests, failures)
    yield from _gauges("replica_asked", "A replica's share.", [(who, e.resource, e.asked) for who, e in shares])
    yield from _gauges("replica_measured", "What it measured.", [(who, e.resource, e.measured) for who, e in shares])


def _gauges(stem: str, text: str, amounts: Iterable[tuple[dict[str, str], str, float | None]]) -> Iterable[Metric]:
    """A family for each unit. An amount that is unknown is NaN: zero or the last value would be a lie."""
    families: dict[str, GaugeMetricFamily] = {}
    for labels, resource, amount in amounts:
        value = math.nan if amount is None else amount
        if resource == CPU:
            unit, value = "cpu_cores", value / 1000
        elif resource == MEMORY:
            unit = "memory_bytes"
        else:
            unit, labels = "value", {**labels, "resource": printable(resource)}
        if unit not in families:
            families[unit] = GaugeMetricFamily(f"{_PREFIX}_{stem}_{unit}", text)
        families[unit].add_sample(families[unit].name, labels, value)
    return families.values()


def _bounds(least: float, most: float, decade: Iterable[float]) -> list[float]:
    # Through text, because 2.5 * 10**-4 is not the float that prints as 0.00025.
    candidates = (float(f"{factor}e{exponent}") for exponent in range(-5, 4) for factor in decade)
    return [bound for bound in candidates if least <= bound <= most]
