"""The run as lines for people: one for each interval, and one for whatever else is worth saying."""

import math
from collections.abc import Callable

from .._core.events import (
    ApplicationRead,
    AutoscalerRead,
    Event,
    HpaDecided,
    LoadJudged,
    Notice,
    PlatformNoted,
    QueueRead,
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
    WatchChanged,
)
from .._core.load import describe_levels
from .._core.reasons import describe_decision
from .._core.units import counted, format_duration
from .scores import describe_queue
from .text import interval_line, one_line, reader_of, stamped, worst_of

_ROUTINE_CHANGES = ("injected", "added", "ready", "retired", "terminating", "removed")
_MANY_TICKS, _LINES = 360, 20
_LONGEST_SILENCE = 30


class Narrator:
    """Calls `say` with each line and a rich style for it."""

    def __init__(self, say: Callable[[str, str], None]) -> None:
        self.latest: list[LoadJudged] = []
        self._say = say
        self._pause = 0.0  # in a long run, the least time between two routine lines of one kind
        self._said_at: dict[str, float] = {}
        self._steps = 0
        self._predicted = self._setting_up = self._has_autoscaler = False
        self._last_shown: object = None
        self._readings: dict[str, str] = {}
        self._reader = ""
        self._queue: QueueRead | None = None
        self._application: dict[str, float] = {}
        self._warned: dict[str, str] = {}
        self._resources: dict[int, int] = {}
        self._interval: list[LoadJudged] = []
        self._held_back: list[StepStarted] = []

    def __call__(self, event: Event) -> None:
        self._setting_up &= not isinstance(event, StepStarted | TickSent)
        match event:
            case RunStarted():
                self._steps, self._has_autoscaler = len(event.steps), event.own_autoscaler
                self._predicted, self._setting_up = event.predicted, not event.predicted
                self._pause = event.least_seconds / _LINES if event.least_seconds > _MANY_TICKS * event.period else 0.0
                period = format_duration(event.period)
                lines = "a line for each change" if event.predicted else "each line"
                lines = f"a line about every {format_duration(round(self._pause))}" if self._pause else lines
                shown = "predicted" if event.predicted else "measured"
                self._say(one_line(f"{event.target}, a tick every {period}; {lines} shows {shown}/asked"), "bold")
            case TickSent() if event.levels:
                self._resources[event.round] = len(event.levels)
            case LoadJudged():
                self._add_to_interval(event)
            case StepStarted() if self._steps > 1:
                # The step before it still has its last interval to show.
                self._held_back.append(event)
                if event.step == 0:
                    self._introduce_step()
            case StepEnded() if self._steps > 1:
                if event.result is not Result.PASSED:
                    self._say(self._stamped(event, f"{event.name}: {event.result}"), "red")
                self._introduce_step()
            case TicksMissed():
                self._say(
                    self._stamped(event, f"missed {counted(event.count, 'tick')}: the driver was stalled"), "yellow"
                )
            case ScaleChanged() if event.t and (event.by or self._is_due("replicas", event)):
                by = f" (scaled by {event.by})" if event.by else ""
                self._say(self._stamped(event, f"replicas: {event.desired} desired, {event.ready} ready{by}"), "cyan")
            case QueueRead():
                self._queue = event
            case ApplicationRead():
                self._application = event.levels
            case ReplacementChanged():
                begun = f"killing {counted(event.kill, 'pod')}" if event.kill else "rolling out new pods"
                self._say(stamped(event, begun if event.under_way else "the pods have been replaced"), "cyan")
            case AutoscalerRead():
                self._readings[event.resource], self._reader = event.text, reader_of(event)
            case HpaDecided() if event.replicas != event.current and not (event.quoted or self._pause):
                move = f"hpa: from {event.current} to {event.replicas}: {describe_decision(event)}"
                self._say(self._stamped(event, move), "cyan")
            case PlatformNoted(warning=True) if self._warned.get(event.subject) == event.reason:
                pass  # a controller repeats its event at every try
            case PlatformNoted() if self._pause and not (
                (event.warning or event.subject == "vpa") and self._is_due(event.reason, event)
            ):
                pass
            case PlatformNoted() if event.warning or event.subject in ("hpa", "keda", "vpa"):
                self._warned[event.subject] = event.reason
                self._say(
                    self._stamped(event, f"{event.subject}: {event.message}"), "yellow" if event.warning else "cyan"
                )
            case PlatformNoted():
                self._warned.pop(event.subject, None)
            case SetupChanged():
                writer = f", by {event.by}" if event.by else ""
                self._say(self._stamped(event, f"{event.subject} {event.change}{writer}"), "yellow")
            case WatchChanged():
                state = "is broken" if event.broken else "has caught up"
                self._say(self._stamped(event, f"the watch on {event.watch} {state}"), "yellow")
            case ReplicaChanged() if event.change not in _ROUTINE_CHANGES and self._is_due(event.change, event):
                change = f"{event.replica} {event.change.replace('_', ' ')} {event.detail}"
                self._say(self._stamped(event, change.rstrip()), "cyan")
            case Notice():
                prefix = "warning: " if event.warning else ""
                self._say(self._stamped(event, prefix + event.message), "yellow" if event.warning else "")

    def _is_due(self, kind: str, event: Event) -> bool:
        if event.t < self._said_at.get(kind, -math.inf) + self._pause:
            return False
        self._said_at[kind] = event.t
        return True

    def _stamped(self, event: Event, text: str) -> str:
        """The run's clock stands still until tick 0."""
        return f"  set-up  {one_line(text)}" if self._setting_up else stamped(event, text)

    def _introduce_step(self) -> None:
        if self._held_back:
            step, self._last_shown = self._held_back.pop(0), None
            if self._steps <= 3 * _LINES or self._is_due("step", step):
                self._say(self._stamped(step, f"step {step.step + 1}/{self._steps}: {step.name}"), "bold")

    def _add_to_interval(self, event: LoadJudged) -> None:
        self._interval.append(event)
        if len(self._interval) < self._resources.get(event.round, 0):
            return
        self._resources.pop(event.round, None)
        self.latest, self._interval = self._interval, []
        outcome = worst_of(self.latest).outcome
        # A prediction's hundreds of ticks arrive at once, and most of them say the same.
        shown: tuple[object, ...] = event.replicas, outcome
        if not self._predicted:  # what an autoscaler did would be lost among the ticks
            shown += (*self._readings.values(), *(each.asked for each in self.latest), event.t // _LONGEST_SILENCE)
        if queue := self._queue:
            shown += (bool(queue.backlog), queue.backlog and event.t // _LONGEST_SILENCE)
        is_routine = (self._has_autoscaler or self._readings) and not outcome.failed
        if (self._predicted or is_routine) and shown == self._last_shown:
            return
        if not self._is_due(outcome if outcome.failed else "tick", event):
            return
        self._last_shown = shown
        style = "red" if outcome.failed else "dim" if outcome.left_out else ""
        readings = f"  {self._reader}: {'; '.join(self._readings.values())}" if self._readings else ""
        if own := {
            each.resource: self._application[each.resource]
            for each in self.latest
            if each.resource in self._application
        }:
            readings = f"  plus the application's {describe_levels(own)}{readings}"
        if queue:
            readings = f"  {describe_queue(queue)}{readings}"
        self._say(f"{event.end:7.1f}s  {one_line(interval_line(self.latest) + readings)}", style)
