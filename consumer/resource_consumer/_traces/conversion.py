"""Converting the numbers in a trace to load, by `unit`, `scale` and `peak`."""

import re

from .._core.load import ARRIVALS, CPU, MEMORY
from .._core.units import (
    MAX_AMOUNT,
    MAX_MEMORY,
    MAX_RATE,
    MIB,
    parse_cpu,
    parse_memory,
    parse_metric_value,
    parse_quantity,
    parse_rate,
)
from .._errors import ConfigError
from .numbers import BYTES, CORES, UNITS
from .options import TraceOptions
from .trace import Trace

_OWN_UNIT = {CPU: CORES, MEMORY: BYTES}
_CPU_UNITS = {amount for amount, unit in UNITS.values() if unit == CORES}
_PARSERS = {CPU: parse_cpu, MEMORY: parse_memory, ARRIVALS: parse_rate}
_RANGES = {CPU: (1, MAX_AMOUNT, "m"), MEMORY: (MIB, MAX_MEMORY, " bytes"), ARRIVALS: (1e-4, MAX_RATE, " a second")}
_NAMED_UNIT = {
    CORES: re.compile(r"(milli|micro|nano)[-_ ]?(cores?|cpu)", re.IGNORECASE),
    BYTES: re.compile(r"(?<![\w-])[KMG]i?B\b|_[kmg]i?b\b|(kilo|mega|giga)bytes"),
}


def likely_resource(trace: Trace, options: TraceOptions) -> str:
    """Guess the resource from the units, for a trace that is not yet the load of any step. "" if none tells."""
    named = [_parse_unit(text)[1] for text in (options.peak, options.unit) if text]
    unit = next(filter(None, [*named, trace.unit]), "")
    return next((resource for resource, own in _OWN_UNIT.items() if own == unit), "")


def conversion_factor(trace: Trace, options: TraceOptions, resource: str) -> float:
    """Return what 1 in the file stands for: in millicores, bytes, arrivals a second, or a metric's value."""
    highest, lowest = max(trace.values), min(trace.values)
    if resource in (*_OWN_UNIT, ARRIVALS) and lowest < 0:
        raise ConfigError(f"it goes down to {lowest:g}, and {resource} cannot be below 0: pick another series")
    if options.peak is None:
        factor = _unit_factor(trace, options, resource) * (options.scale or 1)
        if resource == ARRIVALS:
            factor /= seconds_in_unit(trace)
    elif options.scale:
        raise ConfigError("`scale` and `peak` both set its size: keep one")
    elif highest <= 0:
        raise ConfigError("it is never above 0, so it has no peak: pick another series")
    else:
        factor = _PARSERS.get(resource, parse_metric_value)(options.peak) / highest
    least, most, unit = _RANGES.get(resource, (0.001, MAX_AMOUNT, ""))
    peak = max(highest, -lowest) * factor
    if (highest or lowest) and not least <= peak * (1 + 1e-12) <= most * 1.001:
        raise ConfigError(
            f"its highest sample, {highest:g}, would be {peak:g}{unit}, which is "
            f"{'next to nothing' if peak < least else 'out of range'}: check `unit` and `scale`"
        )
    return factor


def may_be_cpu(trace: Trace) -> bool:
    """Tell whether the trace's unit and names allow it to be CPU, as bare numbers do."""
    is_of_requests = any(name in ("Requests/s", "User Count") for name in trace.series)
    return trace.unit in ("", CORES, "s", "%") and not is_of_requests


def is_cpu_usage(trace: Trace, options: TraceOptions) -> bool:
    """Tell whether the trace is what pods used. With `peak` it is a demand, as are requests with a unit such as 2m."""
    if options.peak is not None or not may_be_cpu(trace):
        return False
    is_called_cpu = any("cpu" in name.lower() for name in (trace.name, *trace.series))
    return bool(trace.unit) or is_called_cpu or options.unit is None or _parse_unit(options.unit)[0] in _CPU_UNITS


def seconds_in_unit(trace: Trace) -> int:
    """Return 60 or 3600 if the trace's cells say that they count for a minute or an hour, and otherwise 1."""
    per = re.search(r"/(m|min|h|hr)$|^(r|o|w)pm$", trace.unit, re.IGNORECASE)
    if not per:
        return 1
    return 3600 if per[0].lower().startswith("/h") else 60


def _unit_factor(trace: Trace, options: TraceOptions, resource: str) -> float:
    own = _OWN_UNIT.get(resource)
    per_unit = 1000 if resource == CPU else 1
    if options.unit is None:
        if own and trace.unit != own:
            raise ConfigError(_ask_for_unit(trace, options, resource))
        return per_unit
    amount, unit = _parse_unit(options.unit)
    if own and unit not in ("", own):
        raise ConfigError(f"{options.unit} is no unit of {resource}: write {options.line('unit', own)}, or a quantity")
    if own and trace.unit == own and amount != 1:
        raise ConfigError(f"its cells name their unit, and are read as {own}: drop `unit`, or use `scale`")
    if options.unit in (CORES, BYTES) and trace.unit in (CORES, BYTES, "%") and trace.unit != options.unit:
        raise ConfigError(_ask_for_unit(trace, options, resource))
    named = _NAMED_UNIT[options.unit].search(" ".join(trace.series)) if options.unit in _NAMED_UNIT else None
    if named and not (trace.unit or options.scale):
        example = options.line("unit", "1m" if options.unit == CORES else "1Mi")
        raise ConfigError(
            f"its series' name says {named[0]}, and `unit` says {options.unit}: write what 1 is worth, such as "
            f"{example}. If the name is wrong, add {options.line('scale', '1')}"
        )
    return amount * per_unit


def _parse_unit(text: str) -> tuple[float, str]:
    """Return the unit's size in cores or bytes, and which of the two, if it says."""
    if text in UNITS:
        return UNITS[text]
    try:
        amount = float(parse_quantity(text))
        if amount > 0:
            return amount, UNITS.get(re.sub(r"^[^a-zA-Z]*", "", text), (1, ""))[1]
    except ConfigError:
        pass
    raise ConfigError(f"{text!r} is not a unit: write cores, bytes, or what 1 in the file is worth, such as 2m or 1Mi")


def _ask_for_unit(trace: Trace, options: TraceOptions, resource: str) -> str:
    own, small, peak = (BYTES, "1Mi", "2Gi") if resource == MEMORY else (CORES, "1m", "900m")
    reach = f"its numbers reach {max(trace.values):g}"
    or_peak = f"or make its highest sample {options.line('peak', peak)}"
    if trace.unit == "%":
        example = (
            f"{options.line('unit', '10Mi')} of 1000Mi"
            if resource == MEMORY
            else f"{options.line('unit', '10m')} of a core"
        )
        return f"{reach}%, and it does not say of what: add what 1% is worth, such as {example}, {or_peak}"
    if trace.unit:
        return f"{reach} {trace.unit}: add what each is worth, such as {options.line('unit', small)}, {or_peak}"
    return (
        f"{reach}, and it does not say of what: add {options.line('unit', own)}, "
        f"or what 1 is worth, such as {options.line('unit', small)}, {or_peak}"
    )
