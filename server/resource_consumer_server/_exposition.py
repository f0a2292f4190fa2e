"""A status, as Prometheus text."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from ._leases import OWN_METRIC_PREFIX

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HELP = {
    ("cpu", "used_seconds"): "Measured CPU time.",
    ("cpu", "level_seconds"): "CPU time asked for.",
    ("cpu", "overhead_seconds"): "Measured CPU time that was not deliberate burning.",
    ("cpu", "throttled_seconds"): "Time held back by a CPU quota.",
    ("cpu", "level_millicores"): "Sum of the CPU levels of all leases.",
    ("cpu", "limit_millicores"): "The most CPU that can be used.",
    ("memory", "used_bytes"): "Measured resident set or working set.",
    ("memory", "level_bytes"): "Sum of the memory levels of all leases.",
    ("memory", "idle_bytes"): "What would be used with no level.",
    ("memory", "limit_bytes"): "The memory limit, or the machine's memory.",
    ("memory", "ceiling_bytes"): "The most that is held without allow_oom.",
}


class _StatusCollector(Collector):
    def __init__(self, status: Mapping[str, Any]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        for name, value in self._status["metrics"].items():
            yield GaugeMetricFamily(name, "info message.", value)  # upstream's help text
        for (resource, field), text in _HELP.items():
            family = CounterMetricFamily if field.endswith("_seconds") else GaugeMetricFamily
            yield family(f"{OWN_METRIC_PREFIX}{resource}_{field}", text, self._status[resource][field])


def render(status: Mapping[str, Any]) -> bytes:
    return generate_latest(_StatusCollector(status))
