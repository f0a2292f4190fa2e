"""The stages of a k6 test, as `k6 inspect` prints them."""

import re
from typing import Any

from .._errors import ConfigError
from .options import parse_span
from .series import Export, Series

_AT_ONCE = 0.001  # stands for a jump, since times must rise


def is_k6(document: Any) -> bool:
    return isinstance(document, dict) and bool({"stages", "scenarios", "options", "vus"} & document.keys())


def read_k6(document: Any) -> Export:
    options = document.get("options") or document
    scenarios = options.get("scenarios") or {"stages": {**options, "startVUs": options.get("vus")}}
    return Export([_series(name, scenario) for name, scenario in scenarios.items()], dated=False, joined=True)


def _series(name: str, scenario: dict[str, Any]) -> Series:
    given = {key: value for key, value in scenario.items() if value is not None}
    arrivals = "arrival-rate" in given.get("executor", "")
    series = Series(name, unit="iterations/s" if arrivals else "VUs")
    if stages := given.get("stages"):
        first = given.get("startRate", 0) if arrivals else given.get("startVUs", 1)
    elif "duration" in given:
        first = given["rate"] if arrivals else given.get("vus", 1)
        stages = [{"duration": given["duration"], "target": first}]
    else:
        series.problem = f"{name} has no stages and no duration, so only a run shows its load: export that instead"
        return series
    if not all("target" in stage for stage in stages):
        raise ConfigError("a stage has no `target`, as k6's have: write these stages as `points`")
    time_unit = _seconds(given.get("timeUnit", "1s")) if arrivals else 1
    time = _seconds(given.get("startTime", 0))
    series.add(time, float(first) / time_unit)
    for stage in stages:
        time += _seconds(stage["duration"])
        series.add(max(time, series.times[-1] + _AT_ONCE), float(stage["target"]) / time_unit)
    return series


def _seconds(duration: object) -> float:
    """Read a k6 duration, in which a bare number is milliseconds."""
    return float(str(duration)) / 1000 if re.fullmatch("[0-9.]+", str(duration)) else parse_span(duration)
