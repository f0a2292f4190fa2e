"""Reading and writing quantities and durations. CPU is in millicores, memory in bytes, time in seconds."""

import math
import re
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import TypeAlias

import durationpy

from .._errors import ConfigError

Duration: TypeAlias = str | float | timedelta

CORE = 1000  # millicores
MIB = 2**20
GIB = 2**30
MAX_DURATION = 366 * 86400
TIME_ROUNDING = 1e-9  # sums of seconds that differ by less are the same moment
MAX_AMOUNT = 10**12  # of millicores or of a metric: thousandths of it stay exact in a float
MAX_MEMORY = 2**52
MAX_REPLICAS = 10_000  # of what is worked out pod by pod
LEAST_RATE, MAX_RATE = 1e-6, 1e8  # of items a second

_SECONDS = {"ns": 1e9, "us": 1e6, "µs": 1e6, "ms": 1e3, "s": 1.0}
_SPANS = {"s": "1s", "sec": "1s", "m": "1m", "min": "1m", "h": "1h", "d": "24h", "day": "24h"}
_SUFFIXES = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}
_NUMBER = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_QUANTITY = re.compile(rf"([+-]?{_NUMBER})(?:[eE]([+-]?[0-9]{{1,2}})|({'|'.join(_SUFFIXES)}))")
# durationpy alone also takes units that Go does not: it reads "5mm" as five months.
_GO_DURATION = re.compile(rf"(?:{_NUMBER}(?:ns|us|µs|ms|s|m|h)){{1,6}}")
_METRIC_NAME = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]{0,127}")


def parse_quantity(value: object) -> Decimal:
    """Read a Kubernetes quantity, with no judgement of whether it is a likely one."""
    found = _QUANTITY.fullmatch(str(value).strip())
    if not found:
        raise ConfigError(f"{value!r} is not a quantity: write one such as 250m, 1.5 or 200Mi")
    number, exponent, suffix = found.groups()
    return Decimal(number).scaleb(int(exponent)) if exponent else Decimal(number) * _SUFFIXES[suffix]


def parse_cpu(value: object) -> int:
    text = str(value).strip()
    found = _QUANTITY.fullmatch(text)
    if not found or found[3] not in (None, "", "m", "u", "n"):
        raise ConfigError(f"{value!r} is not an amount of CPU: write millicores (250m) or cores (1.5)")
    millicores = parse_quantity(text) * 1000
    if not found[3] and millicores > 16_000:
        raise ConfigError(f"CPU {text} means {text} cores: did you mean {text}m? For cores, write {millicores:.0f}m")
    if not 0 <= millicores <= MAX_AMOUNT:
        raise ConfigError(f"CPU {text} is out of range: give 0 to {MAX_AMOUNT}m")
    if found[3] == "m" and 0 < millicores < 1:
        raise ConfigError(f"CPU {text} is finer than 1m: did you mean {found[1]} cores? Write {millicores * 1000:.0f}m")
    return round(millicores)


def parse_memory(value: object) -> int:
    text = str(value).strip()
    found = _QUANTITY.fullmatch(text)
    if not found:
        near = re.fullmatch(rf"({_NUMBER}) *([kmgt])i?b?", text, re.IGNORECASE)
        fix = f"did you mean {near[1]}{near[2].upper()}i?" if near else "write one such as 200Mi or 1.5Gi"
        raise ConfigError(f"{value!r} is not an amount of memory: {fix}")
    size = parse_quantity(text)
    if 0 < size < MIB:
        raise ConfigError(f"memory {text} is {size.normalize():f} bytes, under 1Mi: did you mean {found[1]}Mi?")
    if not 0 <= size <= MAX_MEMORY:
        raise ConfigError(f"memory {text} is out of range: give 0, or 1Mi to 4Pi")
    return math.ceil(size)


def parse_metric_name(name: object) -> str:
    if not isinstance(name, str) or not _METRIC_NAME.fullmatch(name):
        raise ConfigError(
            f"{name!r} is not a metric name: use up to 128 letters, digits, '_' and ':', with no digit first. "
            "An HPA's a-b.c reads the gauge a_b_c"
        )
    return name


def gauge_name(name: str) -> str:
    """Name the gauge that an HPA's metric reads. Kubernetes allows characters that Prometheus does not."""
    return re.sub("[^a-zA-Z0-9_:]", "_", name)


def selected_name(name: str, selector: str) -> str:
    """Name one of several metrics that differ only by selector, from that selector as Kubernetes prints it."""
    words = re.findall("[a-zA-Z0-9]+", selector.replace("!", "not "))
    return f"{name}:{'_'.join(words) or 'all'}"


def parse_external_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[a-zA-Z0-9_][-a-zA-Z0-9_.:|]{0,252}", name):
        raise ConfigError(f"{name!r} is not an external metric's name: use up to 253 letters, digits and - _ . : |")
    return name


def parse_metric_value(value: object) -> float:
    """Read a number or a quantity, rounded to the thousandths in which an HPA reads it."""
    try:
        exact = value if isinstance(value, float) else float(parse_quantity(value))
    except ConfigError:
        raise ConfigError(f"{value!r} is not a metric value: write a number such as 30 or 0.5") from None
    if not abs(exact) <= MAX_AMOUNT:
        raise ConfigError(f"metric value {value} is out of range: keep it within ±{MAX_AMOUNT:.0e}")
    if exact and not round(exact, 3):
        raise ConfigError(f"metric value {value} rounds to zero: an HPA reads thousandths, so give 0 or 0.001 or more")
    return round(exact, 3)


def parse_rate(value: object) -> float:
    """Read items a second, or items in another time, as in 6/h or 1/10m."""
    count, slash, span = (part.strip() for part in str(value).partition("/"))
    rate = math.nan
    with suppress(ConfigError, ZeroDivisionError):
        seconds = parse_duration(_SPANS.get(span, span)) if slash else 1.0
        # To Kubernetes 10m is a hundredth, and here it would be meant as minutes.
        rate = math.nan if count.endswith("m") else float(parse_quantity(count)) / seconds
    if not (rate == 0 or LEAST_RATE <= rate <= MAX_RATE):
        raise ConfigError(
            f"{value!r} is not a rate: write items a second, such as 20, or 6/h, or 1/10m. "
            f"It may be 0, or from {LEAST_RATE:g} to {MAX_RATE:g} a second"
        )
    return rate


def parse_count(value: object) -> int:
    if not re.fullmatch("[0-9]{1,9}", str(value).strip()):
        raise ConfigError(f"{value!r} is not a count: write a whole number such as 3")
    return int(str(value))


def parse_version(value: object) -> tuple[int, int]:
    found = re.fullmatch(r"v?([0-9]{1,3})\.([0-9]{2,3})(\.\S+)?", str(value).strip())
    if not found:
        raise ConfigError(f'{value!r} is not a version of Kubernetes: write one such as "1.32"')
    return int(found[1]), int(found[2])


def parse_duration(value: object) -> float:
    text = str(value).strip()
    seconds = math.inf
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, float) or re.fullmatch(f"-?{_NUMBER}", text):
        seconds = float(text)
    elif _GO_DURATION.fullmatch(text):
        with suppress(OverflowError, durationpy.DurationError):
            seconds = durationpy.from_str(text).total_seconds()
    else:
        raise ConfigError(f"{value!r} is not a duration: write one such as 500ms, 30s or 1h30m")
    if not 0 <= seconds <= MAX_DURATION:
        raise ConfigError(f"duration {text} is out of range: give 0s to {MAX_DURATION // 3600}h")
    return seconds


def parse_cpu_time(value: object) -> float:
    """Read one item's CPU time. `parse_duration` would round it to microseconds, and take 5m for minutes."""
    found = re.fullmatch(f"({_NUMBER})({'|'.join(_SECONDS)})", str(value).strip())
    seconds = float(found[1]) / _SECONDS[found[2]] if found else 0.0
    if not 1e-9 <= seconds <= MAX_DURATION:
        raise ConfigError(f"{value!r} is not the CPU time of one item: write one above zero, such as 5ms or 90s")
    return seconds


def parse_period(value: object) -> float:
    seconds = parse_duration(value)
    if not 0.01 <= seconds <= 3600:
        raise ConfigError(f"period {value} is out of range: give 10ms to 1h")
    return seconds


def parse_share(value: object) -> float:
    text = str(value).strip()
    if re.fullmatch(f"{_NUMBER}%?", text):
        share = float(text.removesuffix("%")) / 100 if text.endswith("%") else float(text)
        if share <= 1:
            return share
    raise ConfigError(f"{value!r} is not a share: write one from 0 to 1, as 0.4 or 40%")


def parse_tolerance(value: object) -> float:
    with suppress(ConfigError):
        share = parse_share(value)
        if 0 < share < 1:
            return share
    raise ConfigError(f"{value!r} is not a tolerance: write a share above 0 and below 1, as 0.05 or 5%")


def _trimmed(number: float, digits: int) -> str:
    return f"{round(number, digits) + 0.0:.{digits}f}".rstrip("0").rstrip(".")


def format_amount(resource: str, amount: float) -> str:
    if resource == "cpu":
        return f"{_trimmed(amount, 1)}m"
    if resource == "memory":
        return f"{_trimmed(amount / MIB, 1)}Mi"
    return _trimmed(amount, 6 if resource == "arrivals" and amount < 0.1 else 3)


def format_loads(resource: str, *amounts: float) -> list[str]:
    """Give amounts for people to read, all in one unit. From a whole core on, CPU is in cores."""
    if resource != "cpu" or max(amounts) < CORE:
        return [format_amount(resource, amount) for amount in amounts]
    cores = [_trimmed(amount / CORE, 2) for amount in amounts]
    return [f"{each} {'core' if each == '1' else 'cores'}" for each in cores]


def format_load(resource: str, amount: float) -> str:
    return format_loads(resource, amount)[0]


def format_load_range(resource: str, low: float, high: float) -> str:
    low_text, high_text = format_loads(resource, low, high)
    return high_text if low_text == high_text else f"{low_text.partition(' ')[0]} to {high_text}"


def format_rate(rate: float) -> str:
    if not 0 < rate < 0.1:
        return f"{_trimmed(rate, 2)} a second"
    return f"{_trimmed(rate * 60, 2)} a minute" if rate * 60 >= 1 else f"{rate * 3600:.3g} an hour"


def format_share(share: float) -> str:
    """Give a percentage with two figures, so that a small one does not show as none."""
    return f"{_trimmed(float(f'{share * 100:.2g}'), 9)}%"


def format_duration(seconds: float) -> str:
    if abs(seconds) < 60:
        return f"{_trimmed(seconds, 3)}s"
    return durationpy.to_str(timedelta(seconds=round(seconds, 3)))


def format_elapsed(seconds: float) -> str:
    """Give a measured time to a tenth of a second, or from a minute on to a second."""
    return format_duration(round(seconds, 1 if seconds < 60 else None))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
