"""Making sense of `run`'s flags."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from .._core.events import Listener
from .._core.load import CPU, MEMORY, METRIC, describe_levels
from .._core.units import parse_count, parse_cpu, parse_duration, parse_memory, parse_metric_name, parse_metric_value
from .._errors import ConfigError
from .._scenario.manifest_paths import Paths
from .._scenario.reader import read_scenario, read_setup
from .._scenario.scenario import Scenario
from .._scenario.shapes import Line
from .._scenario.steps import Step

_DEFAULT_DURATION = "30s"


def read_load(
    scenario: str | None,
    cpu: str | None,
    memory: str | None,
    metrics: Sequence[str],
    duration: str | None,
    manifests: Paths | None = None,
    workload: str | None = None,
) -> Scenario:
    if scenario is None:
        if workload and not manifests:
            raise ConfigError(f"there are no manifests to pick {workload!r} from: add -f, or drop --workload")
        return replace(read_setup(workload, None, manifests), steps=[_step_from_flags(cpu, memory, metrics, duration)])
    if metrics or (cpu, memory, duration) != (None, None, None):
        raise ConfigError(f"{scenario} has its own loads and durations: drop --cpu, --memory, --metric and --for")
    return read_scenario(scenario, manifests, workload)


def metrics_endpoint(
    host: str, port: str | None, per_replica: bool, fine_buckets: bool
) -> AbstractContextManager[Listener] | None:
    if port is None:
        if per_replica or fine_buckets:
            raise ConfigError("--metrics-per-replica and --metrics-fine-buckets need --metrics-port: add it")
        return None
    if not 1 <= parse_count(port) <= 65535:
        raise ConfigError(f"--metrics-port {port} is not a port: give 1 to 65535")
    from .._views.prometheus import serve_metrics

    return serve_metrics(host, int(port), per_replica=per_replica, fine_buckets=fine_buckets)


def _step_from_flags(cpu: str | None, memory: str | None, metrics: Sequence[str], duration: str | None) -> Step:
    levels: dict[str, float] = {}
    if cpu is not None:
        levels[CPU] = parse_cpu(cpu)
    if memory is not None:
        levels[MEMORY] = parse_memory(memory)
    for metric in metrics:
        name, equals, value = metric.partition("=")
        if not equals:
            raise ConfigError(f"--metric {metric!r} has no value: write NAME=VALUE, such as QPS=30")
        if METRIC + parse_metric_name(name) in levels:
            raise ConfigError(f"--metric {name} is given twice: keep one")
        levels[METRIC + name] = parse_metric_value(value)
    if not levels:
        raise ConfigError("no load is given: name a scenario file, or add --cpu, --memory or --metric")
    seconds = parse_duration(_DEFAULT_DURATION if duration is None else duration)
    if not seconds:
        raise ConfigError(f"--for {duration} leaves no time for any load: give a duration such as 10s")
    shapes = {resource: Line(level, level) for resource, level in levels.items()}
    return Step(describe_levels(levels), shapes, seconds)
