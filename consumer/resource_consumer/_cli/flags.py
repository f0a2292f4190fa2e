"""A load given in flags, as a script of one step."""

from collections.abc import Sequence

from .._errors import ConfigError
from .._load import CPU, MEMORY, METRIC, describe_levels
from .._scenario.steps import Script, Shape, Step
from .._units import parse_cpu, parse_duration, parse_memory, parse_metric_name, parse_metric_value

_DEFAULT_DURATION = "30s"


def script_from_flags(cpu: str | None, memory: str | None, metrics: Sequence[str], duration: str | None) -> Script:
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
        raise ConfigError("no load is given: add --cpu, --memory or --metric, such as --cpu 250m")
    seconds = parse_duration(_DEFAULT_DURATION if duration is None else duration)
    if not seconds:
        raise ConfigError(f"--for {duration} leaves no time for any load: give a duration such as 10s")
    shapes = {resource: Shape(level, level) for resource, level in levels.items()}
    return Script([Step(describe_levels(levels), shapes, seconds)])
