"""The settings of an HPA or a ScaledObject that can be tuned, each under one name for both."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from .._autoscaling.autoscalers import Autoscalers
from .._autoscaling.hpa.behavior import DOWN, UP, Policy, Rules
from .._autoscaling.hpa.spec import Metric
from .._autoscaling.hpa.sync import DOWNSCALE_STABILIZATION
from .._core.load import CPU, MEMORY, label
from .._core.units import MIB, format_amount, format_duration, parse_count, parse_cpu, parse_duration, parse_quantity
from .._errors import ConfigError

MINIMUM = "minReplicas"
MAXIMUM = "maxReplicas"
COOLDOWN = "cooldownPeriod"
TARGET = "target"
UP_WINDOW = "scaleUp.window"
DOWN_WINDOW = "scaleDown.window"
UP_POLICIES = "scaleUp.policies"
DOWN_POLICIES = "scaleDown.policies"
BEHAVIOR = UP_WINDOW, UP_POLICIES, DOWN_WINDOW, DOWN_POLICIES
REQUEST = "requests.cpu"
LIMIT = "limits.cpu"

Path: TypeAlias = tuple[str | int, ...]
Value = TypeVar("Value")


class Policies(NamedTuple):
    policies: tuple[Policy, ...]
    select: str = "Max"

    def __str__(self) -> str:
        each = ",".join(map(_show_policy, self.policies))
        return {"Max": each, "Min": f"the least of {each}"}.get(self.select, self.select)

    def pods_a_second(self, count: float) -> float:
        rates = [p.value * (count / 100 if p.type == "Percent" else 1) / p.period for p in self.policies]
        return {"Max": max(rates), "Min": min(rates)}.get(self.select, 0)


def _show_policy(policy: Policy) -> str:
    unit = "%" if policy.type == "Percent" else ""
    return f"{policy.value}{unit}/{policy.period}s"


@dataclass(frozen=True)
class Setting(Generic[Value]):
    """`fields` gives the paths into the autoscaler's spec that a value sets. `metric` is a target's."""

    name: str
    value: Value
    fields: Callable[[Value], Mapping[Path, Any]]
    parse: Callable[[str], Value]
    show: Callable[[Value], str] = str
    metric: Metric | None = None

    def write(self, spec: dict[str, Any], value: Value) -> None:
        if value == self.value:
            return
        for (*parents, key), written in self.fields(value).items():
            node: Any = spec
            for parent in parents:
                node = node[parent] if isinstance(parent, int) else node.setdefault(parent, {})
            node[key] = written


def settings_of(autoscalers: Autoscalers) -> list[Setting[Any]]:
    hpa = autoscalers.hpa
    keda = autoscalers.keda
    if not hpa:
        return []
    least, most = ("minReplicaCount", "maxReplicaCount") if keda else (MINIMUM, MAXIMUM)
    found: list[Setting[Any]] = [
        *_targets(autoscalers),
        Setting(MINIMUM, keda.spec.min_replica_count if keda else hpa.min_replicas, _at(least), parse_count),
        Setting(MAXIMUM, hpa.max_replicas, _at(most), parse_count),
    ]
    behavior: Path = ("advanced", "horizontalPodAutoscalerConfig", "behavior") if keda else ("behavior",)
    for side, direction, given, window in (
        ("scaleUp", UP, hpa.behavior.scale_up if hpa.behavior else None, 0),
        ("scaleDown", DOWN, hpa.behavior.scale_down if hpa.behavior else None, DOWNSCALE_STABILIZATION),
    ):
        rules = Rules.of(direction, given, window)
        at = _at(*behavior, side, "stabilizationWindowSeconds")
        policies = Policies(rules.policies, rules.select)
        fields = partial(_policy_fields, (*behavior, side), rules.select)
        found.append(Setting(f"{side}.window", round(rules.window), at, _parse_window, format_duration))
        found.append(Setting(f"{side}.policies", policies, fields, parse_policies))
    if keda and keda.spec.idle_count is not None:
        found.append(Setting(COOLDOWN, keda.spec.cooldown_period, _at(COOLDOWN), _parse_seconds, format_duration))
    return found


def cpu_setting(name: str, millicores: int) -> Setting[int]:
    """Give the request or the limit. Its field is in the container, and not in the autoscaler."""
    path = ("resources", *name.split("."))
    show = partial(format_amount, CPU)
    return Setting(name, millicores, lambda value: {path: f"{value}m"}, _parse_request, show)


def _parse_request(text: str) -> int:
    millicores = parse_cpu(text)
    if not millicores:
        raise ConfigError("a pod that requests nothing has nothing reserved: give an amount above zero")
    return millicores


def _targets(autoscalers: Autoscalers) -> Iterator[Setting[Decimal]]:
    assert autoscalers.hpa
    keda = autoscalers.keda
    names: set[str] = set()
    for index, metric in enumerate(autoscalers.hpa.metrics):
        target = metric.source.target
        if keda and not keda.target_paths[index]:
            continue
        name = f"{TARGET}.{label(metric.load)}" + (f".{metric.container}" if metric.container else "")
        if name in names:
            name += f".{index + 1}"
        names.add(name)
        figure = target.type[0].lower() + target.type[1:] if target.type != "Utilization" else "averageUtilization"
        path: Path = keda.target_paths[index] if keda else ("metrics", index, metric.key, "target", figure)
        fields = partial(_target_fields, path, metric, as_number=target.type == "Utilization" and not keda)
        show = partial(_show_target, metric)
        yield Setting(name, target.amount, fields, partial(_parse_target, metric), show, metric)


def _at(*path: str | int) -> Callable[[int], Mapping[Path, Any]]:
    return partial(dict.fromkeys, [path])


def _policy_fields(at: Path, select: str, value: Policies) -> dict[Path, Any]:
    policies = [{"type": each.type, "value": each.value, "periodSeconds": each.period} for each in value.policies]
    fields: dict[Path, Any] = {(*at, "policies"): policies}
    if select != value.select:
        fields[(*at, "selectPolicy")] = value.select
    return fields


def _target_fields(path: Path, metric: Metric, value: Decimal, *, as_number: bool) -> dict[Path, Any]:
    return {path: int(value) if as_number else _show_target(metric, value).removesuffix("%")}


def _show_target(metric: Metric, value: Decimal) -> str:
    if metric.source.target.type == "Utilization":
        return f"{value}%"
    if metric.load == MEMORY and not value % MIB:
        return f"{int(value // MIB)}Mi"
    return f"{(value * 1000).normalize():f}m" if metric.load == CPU else f"{value.normalize():f}"


def _parse_target(metric: Metric, text: str) -> Decimal:
    is_share = metric.source.target.type == "Utilization"
    value = Decimal(parse_count(text.removesuffix("%"))) if is_share else parse_quantity(text)
    if value <= 0:
        raise ConfigError(f"a target of {text} is never met: give one above zero")
    return value


def _parse_seconds(text: str) -> int:
    return math.ceil(parse_duration(text))


def _parse_window(text: str) -> int:
    seconds = _parse_seconds(text)
    if seconds > 3600:
        raise ConfigError(f"Kubernetes takes no window of {text}: give at most 1h")
    return seconds


def parse_policies(text: str) -> Policies:
    policies = []
    for part in text.split(","):
        found = re.fullmatch(r" *([1-9][0-9]{0,5})(%?)/(\S+) *", part)
        period = _parse_seconds(found[3]) if found else 0
        if not found or not 0 < period <= 1800:
            raise ConfigError(f"{part!r} is not a policy: write pods or a share, and at most 30m, as 4/60s or 50%/60s")
        policies.append(Policy("Percent" if found[2] else "Pods", int(found[1]), period))
    return Policies(tuple(policies))
