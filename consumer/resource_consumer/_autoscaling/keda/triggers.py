"""A trigger as what scales by it: a target, an activation value and a scaler."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..._core.load import EXTERNAL, Load
from ..._core.scaler import Scaler
from ..._core.units import format_amount, parse_count, parse_quantity
from ..._errors import ConfigError
from .cron import CronWindow
from .metadata import Metadata
from .scaler_types import Reads
from .spec import TriggerSpec, Version

_CRON_KEYS = ("start", "end", "timezone", "desiredReplicas")


@dataclass(frozen=True)
class Trigger:
    """A trigger that reads something outside the pods. `index` is its place among all of the ScaledObject's."""

    index: int
    name: str
    target: float
    activation: float = 0.0
    scaler: Scaler = Scaler()  # noqa: RUF009
    metric_type: str = "AverageValue"
    cached: bool = False
    target_key: str = ""  # of its `metadata`
    has_whole_target: bool = False  # KEDA takes no fraction for it
    connects: bool | None = False  # to its source, as it is built. None is not known
    reads: Reads = Reads.UNKNOWN
    partitions: int = 0  # that its consumers share, if that is known
    window: CronWindow | None = None
    cron_values: tuple[int, int] = (0, 0)  # outside that window, and inside

    @cached_property
    def load(self) -> str:
        return EXTERNAL + self.name

    def report(self, load: Load, pods: int) -> float | None:
        """Give what its scaler makes of the load, with that many ready pods. None is an error."""
        return None if self.load in load.failing else self.scaler.report(load.levels.get(self.load), pods)

    def cron_value(self, time: float) -> int:
        assert self.window
        outside, inside = self.cron_values
        return inside if self.window.is_open(time) else outside

    def is_active_at(self, value: float | None) -> bool:
        return value is not None and value > self.activation

    def describe_activation(self) -> str:
        return "always active" if self.activation < 0 else f"active above {format_amount('', self.activation)}"

    def metric(self) -> dict[str, Any]:
        figure = "value" if self.metric_type == "Value" else "averageValue"
        target = {"type": self.metric_type, figure: f"{self.target:.3f}".rstrip("0").rstrip(".")}
        return {"type": "External", "external": {"metric": {"name": self.name}, "target": target}}


def names_of(triggers: Sequence[TriggerSpec]) -> list[str]:
    """Name the triggers. Several of one type with no name are numbered, and what no metric may hold is a hyphen."""
    given = [re.sub(r"[^-a-zA-Z0-9_.:|]+", "-", each.name or each.type).lstrip("-") for each in triggers]
    if twice := [name for name, count in Counter(each.name for each in triggers).items() if name and count > 1]:
        raise ConfigError(f"two triggers are called {twice[0]}: rename one")
    names = [
        name if trigger.name or given.count(name) == 1 else f"{name}-{given[: index + 1].count(name)}"
        for index, (name, trigger) in enumerate(zip(given, triggers, strict=True))
    ]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ConfigError(f"a step would call two triggers {twice[0]}: give each a `name` of its own")
    return names


def resource_metric(written: TriggerSpec, metadata: Metadata, version: Version) -> dict[str, Any]:
    older_type = metadata.text("type")
    if older_type and version >= (2, 18):
        raise ConfigError(
            'KEDA 2.18 removed metadata.type: write `metricType` beside `metadata`, or add `model: {keda: "2.17"}`'
        )
    kind = older_type or written.metric_type
    value = metadata.text("value")
    if kind not in ("Utilization", "AverageValue") or not value:
        raise ConfigError("it needs `metricType`, as Utilization or AverageValue, and `metadata.value`")
    target = {"type": kind, "averageUtilization" if kind == "Utilization" else "averageValue": value}
    parse = parse_count if kind == "Utilization" else parse_quantity
    parse(value)  # refuses what is neither
    if container := metadata.text("containerName"):
        source = {"name": written.type, "container": container, "target": target}
        return {"type": "ContainerResource", "containerResource": source}
    return {"type": "Resource", "resource": {"name": written.type, "target": target}}


def metric_type_of(given: str | None) -> str:
    if given == "Utilization":
        raise ConfigError("only cpu and memory have a Utilization: make `metricType` AverageValue or Value")
    return given or "AverageValue"


def cron_trigger(index: int, name: str, written: TriggerSpec, metadata: Metadata, version: Version) -> Trigger:
    for key in _CRON_KEYS:
        if metadata.text(key) in ("", "0"):
            raise ConfigError(f"it lacks metadata.{key}: add it")
    start, end, timezone, count = map(metadata.text, _CRON_KEYS)
    outside = 0 if version >= (2, 18) else 1
    return Trigger(
        index,
        name,
        target=1,
        metric_type=metric_type_of(written.metric_type),
        window=CronWindow(start, end, timezone),
        cron_values=(outside, parse_count(count)),
    )


def facts_line(name: str, facts: str) -> str:
    return f"triggers: {{{json.dumps(name) if ':' in name else name}: {{{facts}}}}}"
