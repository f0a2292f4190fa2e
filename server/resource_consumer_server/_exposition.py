"""A status, as Prometheus text. By hand, since importing prometheus-client takes as much CPU as all of the start."""

from collections.abc import Mapping
from typing import Any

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


def render(status: Mapping[str, Any]) -> bytes:
    families = [(name, "gauge", "info message.", value) for name, value in status["metrics"].items()]  # upstream's text
    for (resource, field), text in _HELP.items():
        kind, suffix = ("counter", "_total") if field.endswith("_seconds") else ("gauge", "")
        families.append((f"{OWN_METRIC_PREFIX}{resource}_{field}{suffix}", kind, text, status[resource][field]))
    lines = (
        f"# HELP {name} {text}\n# TYPE {name} {kind}\n{name} {float(value)}\n" for name, kind, text, value in families
    )
    return "".join(lines).encode()
