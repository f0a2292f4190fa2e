"""The containers that died during a step. Their load is judged by itself; this tells why it was missing."""

from collections import Counter

from .._core.events import Event, PlatformNoted, ReplicaChanged
from .._core.load import MEMORY
from .._core.units import format_duration
from .platform_state import PlatformState
from .vpa_explanation import lowered_limit

_LOOP = "CrashLoopBackOff"


class Deaths:
    """A listener that counts each pod's crashes and OOM kills."""

    def __init__(self, state: PlatformState, *, allows_oom: bool) -> None:
        self._state = state
        self._allows_oom = allows_oom
        self._counts: Counter[str] = Counter()
        self._last: ReplicaChanged | None = None
        self._backing_off = ""
        self._killed_by_vpa = ""

    def __call__(self, event: Event) -> None:
        if isinstance(event, ReplicaChanged) and event.change in ("oom_killed", "restarted"):
            self._counts[event.replica] += 1
            self._last = event
            if event.change == "oom_killed" and not self._killed_by_vpa:
                self._note_lowered_limit(event)
        elif isinstance(event, PlatformNoted) and event.reason == _LOOP:
            self._backing_off = event.subject.removeprefix("pod ")

    def _note_lowered_limit(self, kill: ReplicaChanged) -> None:
        would_have_fitted = self._state.shares.present.get(MEMORY, 0) <= self._state.highest_limits.get(MEMORY, 0)
        lowered = lowered_limit(self._state, MEMORY)
        if lowered and would_have_fitted:
            when = format_duration(round(kill.t, 1))
            self._killed_by_vpa = f"pod {kill.replica} was OOM-killed at {when}, after {lowered}"

    def looping_since(self, time: float) -> str:
        """Name a pod that has died more than once, the last time after `time`, or give ""."""
        last = self._last
        return last.replica if last and last.t >= time and self._counts[last.replica] > 1 else ""

    @property
    def was_last_oom_killed(self) -> bool:
        return bool(self._last and self._last.change == "oom_killed")

    def describe(self) -> str:
        """Give a sentence on the deaths, or "" if there is nothing to tell."""
        if self._killed_by_vpa:
            return self._killed_by_vpa
        last = self._last
        if last and self._allows_oom and last.change == "oom_killed":
            return ""
        looping = self._backing_off or next((name for name, count in self._counts.items() if count > 1), "")
        how = f" ({last.detail})" if last and last.detail else ""
        if looping:
            return f"pod {looping} crashes in a loop{how}: see `kubectl logs --previous {looping}`"
        if not last:
            return ""
        fate = "was OOM-killed" if last.change == "oom_killed" else "crashed"
        others = f", as did {len(self._counts) - 1} more" if len(self._counts) > 1 else ""
        return f"pod {last.replica} {fate} at {format_duration(round(last.t, 1))}{how}{others}"
