"""Follows one replica from answer to answer and says what became of each share."""

from collections import deque
from dataclasses import dataclass, fields

from ..._core.answers import Accepted, Answer, Failure, NotSent, Reading
from ..._core.events import Outcome
from ..._core.load import CPU, LEAST_FILL_MILLICORES, MEMORY, METRIC, Load, label
from ..._core.settings import Settings
from ..._core.units import GIB, format_amount
from .findings import Band, Finding, Usage, compare, saturation, unmeasured

# CPU is burnt in slices, so a mean over much less than a second is noise.
CPU_WINDOW = 0.9
_CPU_SETTLING = 0.05
_CPU_PAYBACK = 0.5  # the longest that the server rests after a burst of its own usage
_LATE = 0.5  # a request that takes this much longer than those before it was held up, and not merely on its way
# The most that a server uses to do nothing but answer. Anything above that is a burst, and not its idle usage.
_MOST_IDLE_MILLICORES = 10.0
_MOST_MILLICORE_SECONDS_PER_REQUEST = 3.0


@dataclass(slots=True)
class _Mark:
    """A reading, with running sums up to it. The first two are in millicore-seconds, and the others in millicores."""

    round: int
    reading: Reading
    asked: float
    maybe_held: float  # more than `asked` if a lower share went unanswered
    rises: float
    falls: float
    sent: float
    overdue: float  # the millicore-seconds of rises that were taken up late

    @property
    def delay(self) -> float:
        """Give the time from sending to reading, plus a constant: the two are on different clocks."""
        return self.reading.uptime_seconds - self.sent


class Meter:
    """Each answer closes the interval that the share before it opened."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._share = self._before_mark = Load()
        self._answer: Answer | None = None
        self._round = 0
        self._sent = 0.0  # when `_share` was
        self._answered = 0.0  # when the last share that got a reading was sent
        self._closing = 0.0  # when the share that closes the interval was sent
        self._overdue = 0.0
        self._marks: deque[_Mark] = deque()
        self._unanswered: list[tuple[float, Load]] = []  # the intervals since the last mark: how long, and the share
        self._open: list[Finding] = []
        self._former_memory: deque[tuple[float, int]] = deque()  # each earlier share, with when it was replaced
        self._oom_limit: float | None = None

    def observe(self, number: int, sent: float, share: Load, answer: Answer, *, last: bool = False) -> list[Finding]:
        """Give the findings on the interval that `answer` closes, also of any resource that only others load."""
        if isinstance(answer, NotSent) or (isinstance(answer, Reading) and not answer.applied):
            # This share never took effect, so the interval goes on until one does.
            findings = self._all(Outcome.SETTLING)
            if isinstance(answer, Reading) and self._answer is None:
                self._share = share  # the first was overtaken. Its round had a replica all the same
            return findings
        self._closing = sent
        findings = self._close_interval(sent, answer)
        for finding in findings:
            if finding.since_round is None:
                finding.since_round = self._round
        if isinstance(answer, Reading):
            self._mark(number, sent, share, answer)
        elif self._marks and not last and self._may_be_covered(sent, answer):
            self._unanswered.append((sent - self._sent, self._share))
            # Counters and memory tell of the time in between. A gauge that could not be read leaves no trace.
            for finding in findings:
                finding.open = finding.resource in (CPU, MEMORY) and finding.outcome.unanswered
            self._open += [finding for finding in findings if finding.open]
        else:
            self._forget()
        self._share = share
        self._answer = answer
        self._round = number
        self._sent = sent
        return findings

    def _may_be_covered(self, sent: float, answer: Answer) -> bool:
        unanswered = isinstance(answer, Failure) and answer.outcome.unanswered
        return unanswered and sent + self._settings.period - self._answered <= self._settings.lease_seconds + 0.1

    def _close_interval(self, sent: float, answer: Reading | Accepted | Failure) -> list[Finding]:
        previous = self._answer
        if isinstance(previous, Accepted):
            if sent - self._sent > 1.5 * self._settings.period:
                return self._all(Outcome.EXPIRED, "upstream's request ran out while the driver was stalled")
            return self._all(Outcome.UNVERIFIED, "upstream's protocol reports no usage")
        restarted = bool(self._marks) and isinstance(answer, Reading) and answer.id != self._marks[-1].reading.id
        if restarted:
            self._forget()
        if self._oom_limit is not None and (restarted or isinstance(answer, Failure)):
            limit = format_amount(MEMORY, self._oom_limit)
            return self._all(Outcome.OOM_KILLED, f"OOM-killed: it went away when asked above its limit of {limit}")
        if restarted:
            return self._all(Outcome.RESTARTED, "the server restarted and lost its load")
        if isinstance(previous, Failure) and not self._marks:
            return self._all(previous.outcome, previous.detail)
        if isinstance(answer, Accepted):
            return self._all(Outcome.RESTARTED, "upstream's server took this one's place")
        if isinstance(answer, Failure):
            return self._all(answer.outcome, answer.detail)
        return self._measure(answer) if self._marks else self._all(Outcome.SETTLING)

    def _all(self, outcome: Outcome, detail: str = "") -> list[Finding]:
        return [unmeasured(resource, asked, outcome, detail) for resource, asked in self._share.levels.items()]

    def _measure(self, reading: Reading) -> list[Finding]:
        findings = {}
        for resource in self._loaded_resources(reading):
            measure = {CPU: self._measure_cpu, MEMORY: self._measure_memory}.get(resource, self._measure_gauge)
            findings[resource] = measure(resource, reading)
        same_memory = all(share.memory == self._share.memory for _, share in self._unanswered)
        for earlier in self._open:
            cover = findings.get(earlier.resource)
            if cover and (earlier.resource == CPU or same_memory):
                for field in fields(Finding):
                    setattr(earlier, field.name, getattr(cover, field.name))
        return list(findings.values())

    def _loaded_resources(self, reading: Reading) -> list[str]:
        """List the resources of our share, and then any that others have loaded."""
        resources = list(self._share.levels)
        before = self._marks[-1].reading.cpu
        after = reading.cpu
        was_cpu_leased = before.level_seconds != after.level_seconds
        if CPU not in resources and (was_cpu_leased or before.other_processes_seconds != after.other_processes_seconds):
            resources.append(CPU)
        if MEMORY not in resources and (reading.memory.level_bytes or reading.memory.other_processes_bytes):
            resources.append(MEMORY)
        named = set(map(label, resources))
        return resources + [
            METRIC + name for name, value in reading.others_metrics.items() if value and name not in named
        ]

    def _measure_cpu(self, resource: str, reading: Reading) -> Finding:
        marks = self._marks
        now = reading.uptime_seconds
        first = next((mark for mark in reversed(marks) if now - mark.reading.uptime_seconds >= CPU_WINDOW), None)
        if first is None:
            return unmeasured(CPU, self._share.cpu, Outcome.SETTLING)
        last = self._mark_at(self._round, reading)
        seconds = now - first.reading.uptime_seconds
        oldest = marks[0].reading.cpu
        before = first.reading.cpu
        after = reading.cpu
        asked = round((last.asked - first.asked) / seconds, 3)
        rate = 1000 / seconds  # from core-seconds to millicores
        level = (after.level_seconds - before.level_seconds) * rate
        others = max(0.0, after.other_processes_seconds - before.other_processes_seconds) * rate
        own = max(0.0, (after.overhead_seconds - before.overhead_seconds) * rate - others)
        surplus = (before.used_seconds - oldest.used_seconds) - (before.level_seconds - oldest.level_seconds)
        surplus = max(0.0, min(surplus, before.overhead_seconds - oldest.overhead_seconds)) * rate
        payback = asked * _CPU_PAYBACK / seconds
        low = asked - (last.rises - first.rises) * _CPU_SETTLING / seconds - min(surplus, payback)
        high = asked + (last.falls - first.falls) * _CPU_SETTLING / seconds + min(own, payback)
        leased = max(0.0, level - (last.maybe_held - first.maybe_held) / seconds)
        # The limit may have been resized in between.
        limit = min(before.limit_millicores, after.limit_millicores)
        imitated = (after.own_level_seconds - before.own_level_seconds) * rate
        requests = sum(1 for mark in marks if mark.round >= first.round) + len(self._unanswered)
        idle = min(own, _MOST_IDLE_MILLICORES + _MOST_MILLICORE_SECONDS_PER_REQUEST * requests / seconds)
        usage = Usage((after.used_seconds - before.used_seconds) * rate, level, leased, limit, idle, others, imitated)
        finding = self._compare(CPU, Band(asked, max(low, 0.0), high), usage, reading)
        finding.since_round = first.round
        # An error counts for as long as the interval was on the driver's clock, which a late reading outlasts.
        interval = max(last.sent - first.sent, CPU_WINDOW)
        if seconds > interval + _LATE:
            finding.error *= seconds / interval
        if overdue := last.overdue - first.overdue:
            finding.error += overdue / interval
            finding.outcome, finding.detail = Outcome.STARVED, "it took up its share late: free the host"
        return finding

    def _measure_memory(self, resource: str, reading: Reading) -> Finding:
        asked = self._share.memory
        memory = reading.memory
        per_byte = self._fill_seconds_per_gib(reading) / GIB
        self._former_memory = deque(
            (at, share)
            for at, share in self._former_memory
            if memory.moving and reading.uptime_seconds - at < 2 + abs(asked - share) * per_byte
        )
        shares = [asked, *(share for _, share in self._former_memory)]
        leased = max(0.0, memory.level_bytes - max([asked, *(share.memory for _, share in self._unanswered)]))
        others = memory.other_processes_bytes
        own = memory.idle_bytes - others
        # The server stops at its ceiling, unless it may go on to be killed at the limit.
        ceiling = max(memory.ceiling_bytes, memory.used_bytes) if self._share.allow_oom else memory.ceiling_bytes
        usage = Usage(memory.used_bytes, memory.level_bytes, leased, ceiling, own, others, memory.own_level_bytes)
        finding = self._compare(MEMORY, Band(asked, min(shares), max(shares)), usage, reading)
        if finding.outcome is Outcome.SATURATED:
            finding.detail = saturation(MEMORY, memory.limit_bytes)  # the ceiling is a little below it
            if self._share.allow_oom and self._former_memory:
                finding.lag = asked - (finding.measured or 0)  # it is on its way past the ceiling
        return finding

    def _fill_seconds_per_gib(self, reading: Reading) -> float:
        """Give the time that memory may take to move. In a virtual machine, a Gi can cost four core-seconds."""
        share = self._share
        at_full_speed = 4000 / min(1000, max(reading.cpu.limit_millicores, 1))
        if not (share.cpu or share.steady_cpu):
            return at_full_speed
        return max(at_full_speed, 8000 / max(share.cpu, LEAST_FILL_MILLICORES))

    def _measure_gauge(self, resource: str, reading: Reading) -> Finding:
        asked = self._share.levels.get(resource, 0)
        name = label(resource)
        failing = resource in self._share.failing
        if name not in reading.metrics:
            return unmeasured(resource, asked, Outcome.EXPIRED, "the replica does not expose this metric")
        if failing != (name in reading.failing):
            detail = f"reads of it {'succeed' if failing else 'fail'}, unlike what was asked"
            return unmeasured(resource, asked, Outcome.EXPIRED, detail)
        others = reading.others_metrics.get(name, 0.0)
        measured = reading.metrics[name] - others
        error = abs(measured - asked)
        finding = Finding(resource, asked, measured, Outcome.DELIVERED, error=error, lag=error)
        finding.other = max(0.0, abs(others) - reading.ours_elsewhere.get(resource, 0))
        if finding.error > self._settings.margin(resource, asked):
            finding.outcome, finding.detail = Outcome.EXPIRED, "the replica holds another value"
        elif stalled := self._stalled_share(reading):
            finding.error = abs(asked) * stalled
            finding.measured = measured * (1 - stalled)
            if finding.error > self._settings.margin(resource, asked):
                finding.outcome = Outcome.STARVED
                finding.detail = "the server was stopped for a part of the time, so it could not be read: free the host"
        return finding

    def _stalled_share(self, reading: Reading) -> float:
        """Give the part of the interval in which the server stood still. An unanswered one has been judged already."""
        stalled = reading.stalled_seconds - self._marks[-1].reading.stalled_seconds
        stalled -= sum(seconds for seconds, _ in self._unanswered)
        return min(1.0, stalled / max(self._closing - self._sent, CPU_WINDOW)) if stalled > 0 else 0.0

    def _compare(self, resource: str, band: Band, usage: Usage, reading: Reading) -> Finding:
        finding = compare(resource, band, usage, self._settings)
        readings = [reading, *(mark.reading for mark in self._marks)] if usage.leased else []
        ours = max((each.ours_elsewhere.get(resource, 0) for each in readings), default=0)
        foreign = max(0.0, usage.leased - usage.own - ours)
        finding.other += foreign
        finding.crowded = min(foreign, usage.ceiling - finding.limit)
        return finding

    def _mark_at(self, number: int, reading: Reading) -> _Mark:
        """Make the next mark. An unanswered share counts from when it was sent, since it was due from then."""
        if not self._marks:
            return _Mark(number, reading, 0.0, 0.0, 0.0, 0.0, self._closing, 0.0)
        last = self._marks[-1]
        mark = _Mark(number, reading, last.asked, last.maybe_held, last.rises, last.falls, self._closing, self._overdue)
        rest = reading.uptime_seconds - last.reading.uptime_seconds - sum(seconds for seconds, _ in self._unanswered)
        before = self._before_mark.cpu
        highest = 0
        for seconds, share in (*self._unanswered, (rest, self._share)):
            highest = max(highest, share.cpu)
            mark.asked += share.cpu * seconds
            mark.maybe_held += highest * seconds
            mark.rises += max(share.cpu - before, 0)
            mark.falls += max(before - share.cpu, 0)
            before = share.cpu
        return mark

    def _mark(self, number: int, sent: float, share: Load, reading: Reading) -> None:
        held = [self._share, *(each for _, each in self._unanswered)] if self._marks else [Load()]
        mark = self._mark_at(number, reading)
        self._marks.append(mark)
        late = mark.delay - min(each.delay for each in self._marks)
        self._overdue = mark.overdue
        if late > _LATE:
            self._overdue += max(share.cpu - self._share.cpu, 0) * late
        # The window before the next one is kept too: a burst in one is given back in the other.
        reach = CPU_WINDOW + max(0.0, CPU_WINDOW - self._settings.period)
        while len(self._marks) > 2 and reading.uptime_seconds - self._marks[1].reading.uptime_seconds >= reach:
            self._marks.popleft()
        self._former_memory += [(reading.uptime_seconds, each.memory) for each in held if each.memory != share.memory]
        self._before_mark = held[0]
        self._answered = sent
        may_be_killed = share.allow_oom and share.memory > reading.memory.ceiling_bytes
        self._oom_limit = reading.memory.limit_bytes if may_be_killed else None
        self._close_open()

    def _close_open(self) -> None:
        for finding in self._open:
            finding.open = False
        self._open = []
        self._unanswered = []

    def _forget(self) -> None:
        """Drop the marks, since nobody knows what the replica has held since its last reading."""
        self._marks.clear()
        self._close_open()
