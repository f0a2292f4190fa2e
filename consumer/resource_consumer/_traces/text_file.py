"""A file as text that can be read more than once."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from .._errors import ConfigError
from .series import MAX_BYTES, SMALLER

# A byte-order mark goes before these. Latin-1 takes any bytes, so none is ever replaced.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_CHUNK = 2**16


class TextFile:
    """Holds the text as UTF-8, which takes a quarter of the memory that a `StringIO` does."""

    def __init__(self, path: Path) -> None:
        from bs4 import UnicodeDammit

        self.size = path.stat().st_size
        if not path.is_file():
            raise ConfigError("it is not a regular file: save the export as one, and give its path")
        if self.size > MAX_BYTES:
            raise ConfigError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB: {SMALLER}")
        text = UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).unicode_markup or ""
        if "\0" in text:
            raise ConfigError("it is not text: unpack it, or save it as CSV in UTF-8")
        self.head = text[:_CHUNK].lstrip("\ufeff \t\r\n")
        self._content = text.encode()

    def open(self) -> TextIO:
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")

    def chunks(self) -> Iterator[bytes]:
        return (self._content[start : start + _CHUNK] for start in range(0, len(self._content), _CHUNK))
