"""Telling a server that restarted from an address with several servers behind it."""

from ..._core.answers import Reading


class Identity:
    def __init__(self) -> None:
        self._id = ""
        self._former_id = ""
        self._last_asked_at = 0.0

    def is_several(self, reading: Reading, asked_at: float, answered_at: float) -> bool:
        if self._id and reading.id != self._id:
            # A restarted server is younger than its forerunner's last answer, and the forerunner never comes back.
            if reading.uptime_seconds > answered_at - self._last_asked_at or reading.id == self._former_id:
                return True
            self._former_id = self._id
        self._id = reading.id
        self._last_asked_at = asked_at
        return False
