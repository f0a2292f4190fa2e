"""The round values that each setting may take, and what a user's pins leave of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, takewhile
from typing import Any

from .._core.load import CPU, MEMORY
from .._core.units import MIB
from .._errors import ConfigError
from .._scenario.checks import refuse
from .._scenario.scenario import Scenario
from . import settings as names
from .rails import LEAST_DOWN_WINDOW, check_resizable, highest_target, lowest_minimum
from .settings import Setting, cpu_setting, parse_policies, settings_of

_UTILIZATIONS = [*range(10, 100, 5), *range(100, 200, 10), *range(200, 500, 25), *range(500, 2001, 100)]
_DIGITS = [10, 11, 12, 13, 14, 15, 16, 18, 20, 22, 25, 28, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 90]
_COUNTS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 18, 20, 25, 30, 35, 40, 50, 60, 70, 80, 100, 120, 150, 200, 250, 300]
_COUNTS += [400, 500, 600, 800, 1000, 1500, 2000, 3000, 5000]
_SIZES = [digits * 10**power for power in range(5) for digits in (10, 15, 20, 25, 30, 40, 50, 60, 75)]
_MOST_SIZES = 6
_SECONDS = [0, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600]
DEFAULTS = {
    names.UP_WINDOW: 0,
    names.DOWN_WINDOW: 300,
    names.UP_POLICIES: parse_policies("4/15s,100%/15s"),
    names.DOWN_POLICIES: parse_policies("100%/15s"),
}
_OFFERED: dict[str, Sequence[Any]] = {
    names.UP_WINDOW: _SECONDS[:6],
    names.DOWN_WINDOW: _SECONDS,
    names.COOLDOWN: _SECONDS,
    names.UP_POLICIES: [*map(parse_policies, ("2/60s,50%/60s", "4/15s,100%/15s", "20/15s,400%/15s"))],
    names.DOWN_POLICIES: [*map(parse_policies, ("100%/15s", "50%/60s", "25%/60s", "10%/60s", "10%/300s"))],
}
_TYPICAL_COUNT = 10  # for ranking a policy in pods against one in percent


@dataclass(frozen=True)
class Choice:
    """`values` go from the leanest to the most generous, which costs more and is overloaded less."""

    setting: Setting[Any]
    values: Sequence[Any]
    is_pinned: bool = False

    def nearest(self, value: Any) -> int:
        rank = _generosity(self.setting)
        distances = [(each != value, abs(rank(each) - rank(value))) for each in self.values]
        return distances.index(min(distances))


def choices_for(scenario: Scenario, pins: Sequence[str]) -> list[Choice]:
    """Return the values that each setting may take.

    A pin is NAME, NAME=VALUE or NAME=LOW..HIGH. The request is a choice only if a pin gives it a value.
    """
    settings = [
        *settings_of(scenario.autoscalers),
        cpu_setting(names.REQUEST, scenario.pod.default.requests.get(CPU, 0)),
    ]
    given: dict[str, str] = {}
    for pin in pins:
        name, _, text = (part.strip() for part in pin.partition("="))
        meant = [each.name for each in settings if f"{each.name}.".lower().startswith(f"{name}.".lower())]
        if not meant:
            known = ", ".join(each.name for each in settings)
            raise ConfigError(f"--pin {pin}: there is no such setting: use one of {known}")
        given |= dict.fromkeys(meant, text)
    if given.get(names.REQUEST):
        refuse(f"--pin {names.REQUEST}: {why}" for why in check_resizable(scenario))
    else:
        settings.pop()
    most = _choice(scenario, next(each for each in settings if each.name == names.MAXIMUM), given, 0)
    return [most if each is most.setting else _choice(scenario, each, given, min(most.values)) for each in settings]


def _choice(scenario: Scenario, setting: Setting[Any], pins: dict[str, str], most: int) -> Choice:
    text = pins.get(setting.name)
    values = [setting.value, *_offered(scenario, setting, most)]
    if text is None:
        values = _within_the_rails(scenario, setting, values)
    elif text:
        values = _within_the_pin(setting, values, text)
    else:
        values = [setting.value]
    if setting.name == names.MINIMUM:
        values = [each for each in values if each <= most]
        if not values:
            raise ConfigError(
                f"the pins put {names.MINIMUM} above {names.MAXIMUM}, which may be {most}: make them agree"
            )
    return Choice(setting, sorted(dict.fromkeys(values), key=_generosity(setting)), text is not None)


def _within_the_rails(scenario: Scenario, setting: Setting[Any], values: list[Any]) -> list[Any]:
    if setting.name == names.MINIMUM:
        return [each for each in values if each >= lowest_minimum(scenario, setting.value)]
    if setting.name == names.DOWN_WINDOW:
        return [each for each in values if each >= min(LEAST_DOWN_WINDOW, setting.value)]
    if setting.metric and scenario.autoscaler:
        per_pod = scenario.autoscaler.target_per_pod(setting.metric) / float(setting.value)
        highest = highest_target(scenario, setting.metric)
        return [each for each in values if round(float(each) * per_pod, 6) <= highest] or [setting.value]
    return values


def _within_the_pin(setting: Setting[Any], values: list[Any], text: str) -> list[Any]:
    try:
        ends = [setting.parse(each.strip()) for each in text.split("..", 1)]
    except ConfigError as error:
        raise ConfigError(f"--pin {setting.name}={text}: {error}") from None
    if len(ends) == 1:
        return ends
    rank = _generosity(setting)
    low, high = min(map(rank, ends)), max(map(rank, ends))
    if setting.name == names.MAXIMUM:
        values = [*values, *_COUNTS]
    if setting.name == names.REQUEST:
        values = [*values, *_sizes_between(low, high)]
    return [*ends, *(each for each in values if low <= rank(each) <= high)]


def _sizes_between(low: float, high: float) -> Iterator[int]:
    """Yield only a few round sizes, since each needs a search of its own."""
    for number in range(1, _MOST_SIZES - 1):
        wanted = low * (high / low) ** (number / (_MOST_SIZES - 1))
        yield min(_SIZES, key=lambda each: abs(math.log(each / wanted)))


def _offered(scenario: Scenario, setting: Setting[Any], most: int) -> Sequence[Any]:
    if setting.metric:
        return [*_targets(scenario, setting)]
    if setting.name == names.MINIMUM:
        idle = scenario.autoscalers.keda and scenario.autoscalers.keda.spec.idle_replica_count
        return [each for each in (*_COUNTS, most) if each > (idle or 0)]
    # Whoever has switched a direction off meant it.
    return [] if getattr(setting.value, "select", "") == "Disabled" else _OFFERED.get(setting.name, [])


def _targets(scenario: Scenario, setting: Setting[Decimal]) -> Iterator[Decimal]:
    """Yield round targets, up to what a pod can serve. A metric that no step drives gets none."""
    metric = setting.metric
    hpa = scenario.autoscaler
    assert metric
    assert hpa
    steps = [step for step in scenario.steps if step.shapes.keys() & hpa.loads_of(metric)]
    if not steps:
        return
    capacity = scenario.describe_pod(0, scenario.pod, steps[0].container).capacity.get(metric.load)
    if scenario.workload.queue:  # its scores go by no capacity, and a pod can still count only on its request
        capacity = scenario.pod.default_capacity.get(metric.load)
    kind = metric.source.target.type
    today = float(setting.value)
    if metric.load != CPU and metric.load in steps[0].from_queue:
        low, high = today / 20, today * 20  # a backlog's target is seldom chosen with the pods' rate in mind
    elif capacity and kind != "Value":
        high = today * (capacity + hpa.baseline(metric)) / hpa.target_per_pod(metric)
        low = high / 10
    else:
        low, high = today / 4, today * 4
    if kind == "Utilization":
        yield from (Decimal(each) for each in _UTILIZATIONS if each <= max(high, 95))
        return
    trigger = scenario.autoscalers.keda and scenario.autoscalers.keda.triggers.get(metric.load)
    is_fine = (metric.load == CPU or setting.value % 1 or high < 2) and not (trigger and trigger.has_whole_target)
    unit = Decimal("0.001" if is_fine else 1)
    if metric.load == MEMORY:
        unit = Decimal(MIB)
    numbers = (Decimal(digits) * 10**power / 10 for power in count() for digits in _DIGITS)
    for number in takewhile(lambda each: each * unit <= max(high * 1.0001, unit), numbers):
        if number * unit >= low and not number % 1:
            yield number * unit


def _generosity(setting: Setting[Any]) -> Callable[[Any], float]:
    """Return the key that sorts a setting's values from the leanest to the most generous."""
    if setting.name in (names.UP_POLICIES, names.DOWN_POLICIES):
        sign = 1 if setting.name == names.UP_POLICIES else -1
        return lambda value: math.copysign(value.pods_a_second(_TYPICAL_COUNT), sign)
    if setting.metric or setting.name == names.UP_WINDOW:
        return lambda value: -float(value)
    return float
