"""`scalingModifiers`: one metric, which a formula makes of the triggers, in the place of theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from ..._errors import ConfigError
from .formula import Formula
from .formula_translation import FormulaError
from .metadata import parse_number
from .spec import ScaledObjectSpec, Version
from .triggers import Trigger, metric_type_of

NAME = "composite-metric"
_MAX_CRON_INPUTS = 8  # a verdict tries each of their states


@dataclass(frozen=True)
class Composite:
    """`trigger` has its target and its activation value. `inputs` are the triggers that the formula names."""

    trigger: Trigger
    formula: Formula
    inputs: Sequence[Trigger]
    has_whole_target: bool

    @classmethod
    def of(cls, spec: ScaledObjectSpec, triggers: Sequence[Trigger], version: Version) -> Self | None:
        modifiers = spec.modifiers
        fallback = spec.fallback
        if fallback and fallback.is_by_formula and (version < (2, 20) or not modifiers):
            raise ConfigError("this `fallback.behavior` needs a formula and KEDA 2.20: choose another")
        if not modifiers:
            return None
        target = parse_number("`target`", modifiers.target or "0")
        if not (modifiers.formula and target and triggers):
            raise ConfigError("it needs a `formula`, a `target` above zero, and a trigger besides cpu and memory")
        if fallback and any(trigger.cached for trigger in triggers):
            raise ConfigError("a formula with both `fallback` and useCachedMetrics is not modelled: drop one of them")
        named = {trigger.name: trigger for trigger in triggers if spec.triggers[trigger.index].name == trigger.name}
        formula = Formula(modifiers.formula, named, if_nil=fallback.replicas * target if fallback else None)
        inputs = [trigger for name, trigger in named.items() if name in formula.names]
        if sum(bool(trigger.window) for trigger in inputs) > _MAX_CRON_INPUTS:
            raise ConfigError(f"a formula over more than {_MAX_CRON_INPUTS} cron triggers is not modelled: use fewer")
        activation = parse_number("`activationTarget`", modifiers.activation_target or "0")
        trigger = Trigger(-1, NAME, target, activation, metric_type=metric_type_of(modifiers.metric_type))
        is_whole = (modifiers.target or "").isdigit()
        return cls(trigger, formula, inputs, is_whole)

    def value(self, values: Mapping[str, float | None]) -> float | None:
        """Give the result for the triggers' values, by name, where None is nil. A formula that fails has none."""
        return _result(self.formula, *values.items())


@lru_cache(maxsize=1024)  # a verdict asks for the same values again and again
def _result(formula: Formula, *values: tuple[str, float | None]) -> float | None:
    try:
        return formula(dict(values))
    except FormulaError:
        return None
