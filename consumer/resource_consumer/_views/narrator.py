"""The run as lines for people: one for each change, and a sign of progress while nothing changes."""

import math
from collections.abc import Callable

from .._core.calendar import Calendar
from .._core.events import (
    Event,
    HpaDecided,
    Notice,
    Outcome,
    PlatformNoted,
    ReplacementChanged,
    ReplicaChanged,
    Result,
    RunStarted,
    ScaleChanged,
    SetupChanged,
    StepEnded,
    StepStarted,
    TickSent,
    TicksMissed,
    TraceDated,
    WatchChanged,
)
from .._core.reasons import describe_decision
from .._core.replica_count import ReplicaCount
from .._core.units import counted, format_duration, format_elapsed
from .expectations import describe_expected, describe_waiting
from .interval_lines import Intervals
from .text import one_line

_ROUTINE_CHANGES = ("injected", "added", "ready", "retired", "terminating", "removed")
_AUTOSCALERS = ("hpa", "keda", "vpa")
_MANY_TICKS = 360  # a run with more is long
_LINES = 20  # of each routine kind, in a long run
_LONGEST_LIVE_PAUSE = 60.0  # CI systems end a job that stays silent
_LONGEST_SILENCE = 30.0
_SURGE = 1.25  # times the highest count so far. Even a long run tells of that at once
_NOTICES_REMEMBERED = 1000


class Narrator:
    """Calls `say` with each line and a rich style for it."""

    def __init__(self, say: Callable[[str, str], None]) -> None:
        self.intervals = Intervals()
        self.count = ReplicaCount()
        self.step: StepStarted | None = None
        self._say = say
        self._calendar = Calendar()
        self._steps = 0
        self._least_seconds = 0.0
        self._is_predicted = False
        self._is_setting_up = False
        self._pause = 0.0  # in a long run, the least time between two routine lines of one kind
        self._said_at: dict[str, float] = {}  # by kind of line
        self._shown_state: object = None
        self._shown_asked: list[float] = []
        self._shown_at = 0.0
        self._progress_at = 0.0
        self._highest_told = 0
        self._notices: set[str] = set()
        self._warned: dict[str, str] = {}  # the last reason, by subject
        self._explained_count: int | None = None
        self._steps_to_introduce: list[StepStarted] = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, StepStarted | TickSent):
            self._is_setting_up = False
        if self.intervals.add(event):
            self._tell_interval(event)
        match event:
            case RunStarted():
                self._introduce_run(event)
            case StepStarted():
                # Its line waits for the trace's dates, or for the last interval of the step before it.
                self.step = event
                if self._steps > 1:
                    self._steps_to_introduce.append(event)
            case TickSent() if self._steps_to_introduce and self._steps_to_introduce[0].step == 0:
                self._introduce_step()
            case StepEnded():
                self._end_step(event)
            case TicksMissed():
                self._tell(event.t, f"missed {counted(event.count, 'tick')}: the driver was stalled", "yellow")
            case ScaleChanged():
                self._tell_count(event)
            case ReplacementChanged():
                begun = f"killing {counted(event.kill, 'pod')}" if event.kill else "rolling out new pods"
                self._tell(event.t, begun if event.under_way else "the pods have been replaced", "cyan")
            case HpaDecided() if event.replicas != event.current and not (event.quoted or self._pause):
                self._explained_count = event.replicas
                move = f"hpa: from {event.current} to {event.replicas}: {describe_decision(event)}"
                self._tell(event.t, move, "cyan")
            case PlatformNoted():
                self._tell_note(event)
            case SetupChanged():
                writer = f", by {event.by}" if event.by else ""
                self._tell(event.t, f"{event.subject} {event.change}{writer}", "yellow")
            case WatchChanged():
                state = "is broken" if event.broken else "has caught up"
                self._tell(event.t, f"the watch on {event.watch} {state}", "yellow")
            case ReplicaChanged() if event.change not in _ROUTINE_CHANGES and self._is_due(event.change, event.t):
                change = f"{event.replica} {event.change.replace('_', ' ')} {event.detail}"
                self._tell(event.t, change.rstrip(), "cyan")
            case TraceDated():
                self._calendar.add(event)
            case Notice():
                self._tell_notice(event)

    def progress(self, now: float) -> str:
        """Say what the current step waits for or, failing that, how long the run has to go."""
        if not self.step:
            return ""
        if waiting := describe_waiting(self.step, self.count.desired, now):
            return waiting
        if left := max(round(self._least_seconds - now), 0):
            return f"at least {format_duration(left)} to go"
        return f"{format_duration(round(now - self.step.t))} into the step"

    def _introduce_run(self, run: RunStarted) -> None:
        self._steps = len(run.steps)
        self._least_seconds = run.least_seconds
        self._is_predicted = run.predicted
        self._is_setting_up = not run.predicted
        if run.least_seconds > _MANY_TICKS * run.period:
            pause = run.least_seconds / _LINES
            self._pause = pause if run.predicted else min(pause, _LONGEST_LIVE_PAUSE)
        pause_text = format_duration(round(self._pause) or self._pause)
        if run.predicted:
            legend = f"; a line about every {pause_text}, and at each surge" if self._pause else ""
        else:
            lines = f"a line about every {pause_text}" if self._pause else "a line for each change"
            legend = f", a tick every {format_duration(run.period)}; {lines} shows measured/asked"
        self._say(one_line(run.target + legend), "bold")

    def _introduce_step(self) -> None:
        if not self._steps_to_introduce:
            return
        step = self._steps_to_introduce.pop(0)
        self._shown_state = None
        self._shown_asked = []
        if self._steps <= 3 * _LINES or self._is_due("step", step.t):
            title = f"step {step.step + 1}/{self._steps}: {step.name}"
            expected = describe_expected(step)
            self._tell(step.t, f"{title} (expects {expected})" if expected else title, "bold")

    def _end_step(self, ended: StepEnded) -> None:
        if self.step and self.step.step == ended.step:
            self.step = None
        if self._steps > 1 and ended.result is not Result.PASSED:
            self._tell(ended.t, f"{ended.name}: {ended.result}", "red")
        self._introduce_step()

    def _tell_count(self, event: ScaleChanged) -> None:
        before = self.count.describe()
        self.count.update(event)
        counts = self.count.describe()
        is_surge = event.desired >= _SURGE * self._highest_told > 0
        if not event.t:
            self._highest_told = event.desired
        elif event.by or (counts != before and (is_surge or self._is_due("replicas", event.t))):
            self._highest_told = max(self._highest_told, event.desired)
            self._tell(event.t, f"{counts} (scaled by {event.by})" if event.by else counts, "cyan")

    def _tell_note(self, note: PlatformNoted) -> None:
        if note.warning and self._warned.get(note.subject) == note.reason:
            return  # a controller repeats its event at every try
        if self._pause:
            is_notable = note.warning or note.subject == "vpa"
            if not (is_notable and self._is_due(note.reason, note.t)):
                return
        if not (note.warning or note.subject in _AUTOSCALERS):
            self._warned.pop(note.subject, None)
            return
        self._warned[note.subject] = note.reason
        is_explained = note.message.startswith(f"New size: {self._explained_count};")
        if note.reason == "SuccessfulRescale":
            self._explained_count = None
        if not is_explained:
            self._tell(note.t, f"{note.subject}: {note.message}", "yellow" if note.warning else "cyan")

    def _tell_notice(self, notice: Notice) -> None:
        """Say each only once: a step that is repeated makes its remarks again."""
        if notice.message in self._notices:
            return
        if len(self._notices) < _NOTICES_REMEMBERED:
            self._notices.add(notice.message)
        text = f"warning: {notice.message}" if notice.warning else notice.message
        style = "yellow" if notice.warning else ""
        if self._is_predicted:  # its notices are about the scenario, and not about a moment
            self._say(f"  {one_line(text)}", style)
        else:
            self._tell(notice.t, text, style)

    def _tell_interval(self, event: Event) -> None:
        intervals = self.intervals
        outcome = intervals.worst.outcome
        end = intervals.latest[-1].end
        asked = [each.asked for each in intervals.latest]
        state = self._state_of_interval()
        if self._is_predicted:
            has_backlog = bool(intervals.queue and intervals.queue.backlog)
            is_new = state != self._shown_state or (has_backlog and end >= self._shown_at + _LONGEST_SILENCE)
            is_overdue = False
        else:
            is_passing = outcome in (Outcome.SETTLING, Outcome.LEFT)
            is_new = asked != self._shown_asked or (state != self._shown_state and not is_passing)
            is_overdue = end >= self._shown_at + _LONGEST_SILENCE
        if not (is_new or is_overdue) or not self._is_due(outcome if outcome.failed else "tick", event.t):
            return
        self._shown_state = state
        self._shown_asked = asked
        self._shown_at = end
        line = intervals.describe_predicted() if self._is_predicted else intervals.describe_measured()
        if not self._is_predicted and self.step and end >= max(self.step.t, self._progress_at) + _LONGEST_SILENCE:
            self._progress_at = end
            line += f"  [{self.progress(end)}]"
        style = "dim" if outcome.left_out and not self._is_predicted else ""
        self._tell(end, line, "red" if outcome.failed else style)

    def _state_of_interval(self) -> object:
        """Give all that makes an interval differ from the one before, but for its load."""
        intervals = self.intervals
        outcome = intervals.worst.outcome
        pods = intervals.latest[-1].replicas
        has_backlog = bool(intervals.queue and intervals.queue.backlog)
        if self._is_predicted:
            return pods, has_backlog, outcome if outcome.failed else None
        # A real reading wavers by a little at each sync.
        calls_for = [(each.total is None, each.calls_for) for each in intervals.readings.values()]
        return pods, has_backlog, outcome, calls_for

    def _is_due(self, kind: str, now: float) -> bool:
        if now < self._said_at.get(kind, -math.inf) + self._pause:
            return False
        self._said_at[kind] = now
        return True

    def _tell(self, t: float, text: str, style: str) -> None:
        if self._is_setting_up:  # the run's clock stands still until tick 0
            stamp = "set-up"
        elif self._calendar.has_dates:
            stamp = self._calendar.format_time(t)
        else:
            stamp = f"{t:.1f}s" if t < 3600 else format_elapsed(t)
        self._say(f"{stamp:>8}  {one_line(text)}", style)
