"""What comes of one HTTP request."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

MAX_REPLY_BYTES = 2**20
KEEPALIVE_SECONDS = 20


class NetworkError(Exception):
    def __init__(self, message: str, *, never_left: bool = False) -> None:
        super().__init__(message)
        self.never_left = never_left


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: bytes
    retry_after: float = 0.0
    warnings: Sequence[str] = ()

    @property
    def excerpt(self) -> str:
        """Give the status and the gist of the body. For a page or a long document, name only its kind."""
        text = " ".join(self.body[:400].decode(errors="replace").split())
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            return f"HTTP {self.status}: {json.loads(self.body)['message']!s:.400}"
        if text.startswith("<"):
            return f"HTTP {self.status}, with an HTML page"
        if text.startswith(("{", "[")) and len(text) > 80:
            return f"HTTP {self.status}, with JSON of another kind"
        return f"HTTP {self.status}: {text}"


def seconds_to_wait(status: int, retry_after: str) -> float:
    return float(retry_after) if status >= 429 and re.fullmatch("[0-9]{1,6}", retry_after) else 0.0
