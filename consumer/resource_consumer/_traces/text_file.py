"""A file as text that can be read more than once, and is never in memory whole."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

from .._errors import ConfigError
from .series import MAX_BYTES, SMALLER

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NOT_ASCII = bytes(range(128, 256))
_HEAD = 2**16


class TextFile:
    def __init__(self, path: Path) -> None:
        from charset_normalizer import from_bytes

        self._path, self.size = path, path.stat().st_size
        if not path.is_file():
            raise ConfigError("it is not a regular file: save the export as one, and give its path")
        if self.size > MAX_BYTES:
            raise ConfigError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB: {SMALLER}")
        with path.open("rb") as file:
            head = file.read(_HEAD).rstrip(_NOT_ASCII)  # not in the middle of a character
        # Its own ranking goes by language, which a table of numbers has too little of.
        fitting = from_bytes(head, cp_isolation=_ENCODINGS, threshold=1)
        match = min(fitting, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
        if match is None or "\0" in str(match):
            raise ConfigError("it is not text: unpack it, or save it as CSV")
        self._encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
        self.head = str(match).lstrip("\ufeff \t\r\n")

    def open(self) -> TextIO:
        return io.TextIOWrapper(self._path.open("rb"), self._encoding, errors="replace", newline="")

    def chunks(self) -> Iterator[bytes]:
        """In UTF-8."""
        with self.open() as file:
            yield from map(str.encode, iter(partial(file.read, _HEAD), ""))
