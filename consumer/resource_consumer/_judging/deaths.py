"""The containers that died during a step. Their load is judged by itself; this tells why it was missing."""

from collections import Counter

from .._core.events import Event, PlatformNoted, ReplicaChanged
from .._core.units import format_duration

_LOOP = "CrashLoopBackOff"


class Deaths:
    """A listener."""

    def __init__(self, *, allows_oom: bool) -> None:
        self._allows_oom = allows_oom
        self._counts: Counter[str] = Counter()
        self._last: ReplicaChanged | None = None
        self._backing_off = ""

    def __call__(self, event: Event) -> None:
        if isinstance(event, ReplicaChanged) and event.change in ("oom_killed", "restarted"):
            self._counts[event.replica] += 1
            self._last = event
        elif isinstance(event, PlatformNoted) and event.reason == _LOOP:
            self._backing_off = event.subject.removeprefix("pod ")

    def describe(self) -> str:
        """Give a sentence on them, or "" if there is nothing to tell."""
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
