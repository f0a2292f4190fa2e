"""Follows one replica from answer to answer and says what became of each share."""

from collections import deque
from dataclasses import dataclass

from ..._core.answers import Accepted, Answer, Failure, NotSent, Reading
from ..._core.events import Outcome
from ..._core.load import CPU, MEMORY, Load
from ..._core.settings import Settings
from ..._core.units import GIB, format_amount, format_duration
from .findings import Finding, compare_cpu, compare_memory, compare_metric, unmeasured

# CPU is burnt in slices, so a mean over much less than a second is noise.
CPU_WINDOW = 0.9
_CPU_SETTLING = 0.05
_CPU_PAYBACK = 0.5  # the longest that the server rests after a burst
_MAX_MEMORY_SETTLING = 120.0


@dataclass(slots=True)
class _Mark:
    """A reading, with the millicore-seconds that we had asked for by then."""

    round: int
    reading: Reading
    asked_so_far: float
    cpu_step: int
    memory_changed: bool


class Meter:
    """Each answer closes the interval that the share before it opened."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._share: Load | None = None
        self._answer: Answer | None = None
        self._round = 0
        self._sent = 0.0
        self._marks: deque[_Mark] = deque()
        self._earlier_marks: deque[_Mark] = deque()  # of the window before
        self._memory_settled_at: float | None = None
        self._oom_limit: float | None = None

    def observe(self, number: int, sent: float, share: Load, answer: Answer) -> list[Finding]:
        if isinstance(answer, NotSent) or (isinstance(answer, Reading) and not answer.applied):
            # This share never took effect, so the interval goes on until one does.
            return self._all(Outcome.SETTLING)
        findings = self._close_interval(sent, answer)
        for finding in findings:
            if finding.since_round is None:
                finding.since_round = self._marks[-1].round if finding.measured is not None else self._round
        self._open_interval(number, share, answer)
        self._round, self._sent = number, sent
        return findings

    def _close_interval(self, sent: float, answer: Reading | Accepted | Failure) -> list[Finding]:
        previous = self._answer
        if isinstance(previous, Accepted):
            if sent - self._sent > 1.5 * self._settings.period:
                return self._all(Outcome.EXPIRED, "upstream's request ran out while the driver was stalled")
            return self._all(Outcome.UNVERIFIED, "upstream's protocol reports no usage")
        restarted = bool(self._marks) and isinstance(answer, Reading) and answer.id != self._marks[-1].reading.id
        if self._oom_limit is not None and (restarted or isinstance(answer, Failure)):
            limit = format_amount(MEMORY, self._oom_limit)
            return self._all(Outcome.OOM_KILLED, f"OOM-killed: it went away when asked above its limit of {limit}")
        if restarted:
            return self._all(Outcome.RESTARTED, "the server restarted and lost its load")
        # A share that went unanswered can still be measured if it only repeated the one before.
        if isinstance(previous, Failure) and not (self._marks and isinstance(answer, Reading)):
            return self._all(previous.outcome, previous.detail)
        if isinstance(answer, Accepted):
            return self._all(Outcome.RESTARTED, "upstream's server took this one's place")
        if isinstance(answer, Failure):
            # A refusal is the fault of the new share, and is charged to its interval.
            return self._all(Outcome.SETTLING if answer.outcome is Outcome.REFUSED else answer.outcome, answer.detail)
        if self._share is None:
            return []
        silence = answer.uptime_seconds - self._marks[-1].reading.uptime_seconds
        if silence > self._settings.lease_seconds and any(self._share.levels.values()):
            self._forget_marks()
            if isinstance(previous, Failure):
                return self._all(previous.outcome, previous.detail)
            return self._all(Outcome.EXPIRED, f"its lease ran out: nothing renewed it for {format_duration(silence)}")
        return [self._measure(resource, asked, answer) for resource, asked in self._share.levels.items()]

    def _all(self, outcome: Outcome, detail: str = "") -> list[Finding]:
        levels = self._share.levels if self._share else {}
        return [unmeasured(resource, asked, outcome, detail) for resource, asked in levels.items()]

    def _measure(self, resource: str, asked: float, reading: Reading) -> Finding:
        if resource == CPU:
            return self._measure_cpu(asked, reading)
        if resource != MEMORY:
            return compare_metric(
                resource, asked, reading, self._settings, bool(self._share and resource in self._share.failing)
            )
        finding = compare_memory(asked, reading, self._settings)
        if finding.outcome not in (Outcome.STARVED, Outcome.EXCESS):
            self._memory_settled_at = None
        elif self._memory_settled_at is not None and reading.uptime_seconds < self._memory_settled_at:
            return Finding(MEMORY, asked, finding.measured, Outcome.SETTLING)
        return finding

    def _measure_cpu(self, asked: float, reading: Reading) -> Finding:
        marks, now = self._marks, reading.uptime_seconds
        while len(marks) > 1 and now - marks[1].reading.uptime_seconds >= CPU_WINDOW:
            self._earlier_marks.append(marks.popleft())
        first = marks[0]
        window = now - first.reading.uptime_seconds
        if window < CPU_WINDOW:
            return unmeasured(CPU, asked, Outcome.SETTLING)
        earlier = self._earlier_marks
        while len(earlier) > 1 and now - window - earlier[1].reading.uptime_seconds >= CPU_WINDOW:
            earlier.popleft()
        mean_asked = round((self._asked_by(reading) - first.asked_so_far) / window, 3)
        finding = compare_cpu(mean_asked, first.reading, reading, self._settings)
        finding.since_round = first.round
        if finding.outcome is Outcome.BELOW_IDLE and any(mark.memory_changed for mark in marks):
            finding.detail += " while its memory changes"
        if finding.outcome in (Outcome.STARVED, Outcome.EXCESS) and not finding.over_limit:
            explained = max(mark.cpu_step for mark in marks) * _CPU_SETTLING
            explained += min(self._surplus_before(first), mean_asked * _CPU_PAYBACK) if finding.error < 0 else 0
            if explained and abs(finding.error) <= self._settings.margin(CPU, mean_asked) + explained / window:
                finding.outcome, finding.error, finding.detail = Outcome.SETTLING, 0.0, ""
        return finding

    def _surplus_before(self, mark: _Mark) -> float:
        """In millicore-seconds. The server gives a burst of overhead, such as a probe's, back out of later burning."""
        if not self._earlier_marks:
            return 0.0
        before, after = self._earlier_marks[0].reading.cpu, mark.reading.cpu
        surplus = (after.used_seconds - before.used_seconds) - (after.level_seconds - before.level_seconds)
        return 1000 * max(surplus, 0.0)

    def _forget_marks(self) -> None:
        self._marks.clear()
        self._earlier_marks.clear()

    def _asked_by(self, reading: Reading) -> float:
        if not self._marks or not self._share:
            return 0.0
        last = self._marks[-1]
        return last.asked_so_far + self._share.cpu * (reading.uptime_seconds - last.reading.uptime_seconds)

    def _open_interval(self, number: int, share: Load, answer: Answer) -> None:
        if isinstance(answer, Reading):
            if self._marks and self._marks[-1].reading.id != answer.id:
                self._forget_marks()
                self._memory_settled_at = None
            held = self._share if self._marks and self._share else Load()
            if CPU not in held.levels:
                self._forget_marks()
            memory_changed = share.memory != held.memory
            self._marks.append(_Mark(number, answer, self._asked_by(answer), abs(share.cpu - held.cpu), memory_changed))
            # Further changes do not put the time off, or a ramp that never arrives would settle for ever.
            if memory_changed and self._memory_settled_at is None:
                self._memory_settled_at = answer.uptime_seconds + _memory_settling(share.memory - held.memory, answer)
            limit = answer.memory.limit_bytes
            self._oom_limit = limit if share.allow_oom and share.memory > answer.memory.ceiling_bytes else None
        elif isinstance(answer, Accepted) or share != self._share:
            self._forget_marks()  # nobody knows which level the replica holds now
        self._share, self._answer = share, answer


def _memory_settling(change: int, reading: Reading) -> float:
    """Two seconds, and four core-seconds for each Gi: pages are faulted in under the CPU limit."""
    cores = min(1.0, max(reading.cpu.limit_millicores, 1) / 1000)
    return min(2 + 4 * abs(change) / GIB / cores, _MAX_MEMORY_SETTLING)
