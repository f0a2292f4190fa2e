"""Comparing what one replica measured with what it was asked. Pure arithmetic on readings."""

from dataclasses import dataclass

from ..._core.answers import Reading
from ..._core.events import Outcome
from ..._core.load import CPU, MEMORY, label
from ..._core.settings import Settings
from ..._core.units import format_amount


@dataclass(slots=True)
class Finding:
    """`measured` leaves out other owners' load. `error` is how much of the difference counts against the load."""

    resource: str
    asked: float
    measured: float | None
    outcome: Outcome
    error: float = 0.0
    detail: str = ""
    since_round: int | None = None
    over_limit: bool = False


def unmeasured(resource: str, asked: float, outcome: Outcome, detail: str = "") -> Finding:
    return Finding(resource, asked, None, outcome, -asked if outcome.failed else 0.0, detail)


def compare_cpu(asked: float, before: Reading, after: Reading, settings: Settings) -> Finding:
    """`asked` is the mean of our shares between the two readings."""
    to_millicores = 1000 / (after.uptime_seconds - before.uptime_seconds)
    used = (after.cpu.used_seconds - before.cpu.used_seconds) * to_millicores
    level = (after.cpu.level_seconds - before.cpu.level_seconds) * to_millicores
    overhead = (after.cpu.overhead_seconds - before.cpu.overhead_seconds) * to_millicores
    # The limit may have been resized in between.
    limit = min(before.cpu.limit_millicores, after.cpu.limit_millicores)
    finding = _compare(CPU, asked, used, level, limit, limit, settings)
    # Overhead comes in bursts, such as page faults, that the burner cannot always give back within the interval.
    if finding.outcome is Outcome.EXCESS and finding.error <= overhead + settings.margin(CPU, asked):
        return _at_idle_floor(finding, overhead)
    if finding.outcome is Outcome.DELIVERED and finding.error > 0:
        # Within one replica's margin, but over many replicas it would add up to an excess.
        finding.error = max(0.0, finding.error - overhead)
        return _at_idle_floor(finding, overhead) if overhead > level else finding
    return finding


def compare_memory(asked: float, reading: Reading, settings: Settings) -> Finding:
    memory = reading.memory
    finding = _compare(
        MEMORY, asked, memory.used_bytes, memory.level_bytes, memory.ceiling_bytes, memory.limit_bytes, settings
    )
    floor = memory.idle_bytes
    above = finding.outcome is Outcome.EXCESS or (finding.outcome is Outcome.DELIVERED and memory.level_bytes < floor)
    if above and memory.used_bytes <= floor + settings.margin(MEMORY, floor):
        return _at_idle_floor(finding, floor)
    return finding


def compare_metric(resource: str, asked: float, reading: Reading, settings: Settings, failing: bool) -> Finding:
    name = label(resource)
    if name not in reading.metrics:
        return unmeasured(resource, asked, Outcome.EXPIRED, "the replica does not expose this metric")
    if failing != (name in reading.failing):
        return unmeasured(
            resource, asked, Outcome.EXPIRED, f"reads of it {'succeed' if failing else 'fail'}, unlike what was asked"
        )
    measured = reading.metrics[name] - reading.others_metrics.get(name, 0.0)
    if abs(measured - asked) <= settings.margin(resource, asked):
        return Finding(resource, asked, measured, Outcome.DELIVERED, measured - asked)
    return Finding(resource, asked, measured, Outcome.EXPIRED, measured - asked, "the replica holds another value")


def _compare(
    resource: str, asked: float, used: float, level: float, ceiling: float, limit: float, settings: Settings
) -> Finding:
    others = max(0.0, level - asked)
    measured = max(0.0, used - others)
    error = measured - asked
    margin = settings.margin(resource, asked)
    if abs(error) <= margin:
        return Finding(resource, asked, measured, Outcome.DELIVERED, error)
    if error > 0:
        return Finding(resource, asked, measured, Outcome.EXCESS, error, "it used more than it was asked to")
    if level < asked - margin:
        return Finding(resource, asked, measured, Outcome.EXPIRED, error, "it did not hold the lease throughout")
    if level <= ceiling:
        detail = f"starved by the host, below its limit of {format_amount(resource, limit)}: free the host or ask less"
        return Finding(resource, asked, measured, Outcome.STARVED, error, detail)
    detail = f"saturated at its limit of {format_amount(resource, limit)}"
    if used >= ceiling - settings.margin(resource, ceiling):
        detail += ": raise the limit, add replicas or allow saturation"
        return Finding(resource, asked, measured, Outcome.SATURATED, error, detail, over_limit=True)
    # Allowing saturation must not excuse a replica that does not even reach its limit.
    detail = f"asked above its limit of {format_amount(resource, limit)}, and starved by the host below that"
    return Finding(resource, asked, measured, Outcome.STARVED, used - ceiling, detail, over_limit=True)


def _at_idle_floor(finding: Finding, floor: float) -> Finding:
    if not finding.asked:
        return Finding(finding.resource, 0, finding.measured, Outcome.DELIVERED)
    detail = f"the server's own usage was {format_amount(finding.resource, floor)}, so it reads more than its share"
    return Finding(finding.resource, finding.asked, finding.measured, Outcome.BELOW_IDLE, detail=detail)
