"""The routes of Kubernetes' own resource-consumer. The texts are its wire contract, so they must not be improved."""

from collections.abc import Mapping
from typing import NamedTuple

from ._go_syntax import format_float, parse_float, parse_int
from ._leases import Level
from ._refusal import RefusalError

NOT_A_POST = "Bad request. Not a POST request"
_MISSING = "not given function argument"
_UNPARSABLE = "incorrect function argument"


class UpstreamCall(NamedTuple):
    reply: str
    level: Level = Level()
    seconds: int = 0


def parse_upstream_call(path: str, form: Mapping[str, str]) -> UpstreamCall:
    match path:
        case "/ConsumeCPU":
            millicores, seconds = _amount_and_seconds(form, "millicores")
            reply = f"ConsumeCPU\n{millicores} millicores\n{seconds} durationSec\n"
            return UpstreamCall(reply, Level(cpu_millicores=millicores), seconds)
        case "/ConsumeMem":
            megabytes, seconds = _amount_and_seconds(form, "megabytes")
            reply = f"ConsumeMem\n{megabytes} megabytes\n{seconds} durationSec\n"
            return UpstreamCall(reply, Level(memory_bytes=megabytes * 2**20), seconds)
        case "/BumpMetric":
            return _bump_metric(form)
        case "/GetCurrentStatus":
            return UpstreamCall("Warning: not implemented!\nGetCurrentStatus")
    raise RefusalError(f"unknown function: {path}", status=404)


def _amount_and_seconds(form: Mapping[str, str], name: str) -> tuple[int, int]:
    amount, seconds = map(parse_int, _required(form, name, "durationSec"))
    if amount is None or seconds is None:
        raise RefusalError(_UNPARSABLE)
    return _not_negative(name, amount), _not_negative("durationSec", seconds)


def _bump_metric(form: Mapping[str, str]) -> UpstreamCall:
    name, delta_text, seconds_text = _required(form, "metric", "delta", "durationSec")
    delta, seconds = parse_float(delta_text), parse_int(seconds_text)
    if delta is None or seconds is None:
        raise RefusalError(_UNPARSABLE)
    reply = f"BumpMetric\n{name} metric\n{format_float(delta)} delta\n{seconds} durationSec\n"
    return UpstreamCall(reply, Level(metrics={name: delta}), _not_negative("durationSec", seconds))


def _required(form: Mapping[str, str], *names: str) -> list[str]:
    if not all(form.get(name) for name in names):
        raise RefusalError(_MISSING)
    return [form[name] for name in names]


def _not_negative(name: str, value: int) -> int:
    if value < 0:
        raise RefusalError(f"{name} cannot be {value}; give 0 or more")
    return value
