"""Forms and numbers as Go's standard library reads and prints them, which is not quite as Python does."""

import math
import re
from urllib.parse import unquote_to_bytes

from ._refusal import RefusalError

_BAD_ESCAPE = re.compile(rb"%(?![0-9A-Fa-f]{2}).{0,2}", re.DOTALL)
_INT = re.compile(r"([+-]?)0*([0-9]{1,19})")
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_HEX_DIGITS = r"[0-9a-f]+(?:_[0-9a-f]+)*"
_FLAGS = re.IGNORECASE | re.ASCII
_DECIMAL_FLOAT = re.compile(rf"[+-]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:e[+-]?{_DIGITS})?", _FLAGS)
_HEX_FLOAT = re.compile(rf"[+-]?0x(?:_?{_HEX_DIGITS}(?:\.(?:{_HEX_DIGITS})?)?|\.{_HEX_DIGITS})p[+-]?{_DIGITS}", _FLAGS)
_NAMED_FLOAT = re.compile(r"[+-]?inf(?:inity)?|nan", _FLAGS)
_SHORT_ESCAPES = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))


def parse_form(encoded: bytes) -> dict[str, str]:
    """The first value of each name. Raises RefusalError with Go's text."""
    if b";" in encoded:
        raise RefusalError("invalid semicolon separator in query")
    form: dict[str, str] = {}
    for pair in encoded.split(b"&"):
        name, _, value = pair.partition(b"=")
        form.setdefault(_unescape(name), _unescape(value))
    return form


def parse_int(text: str) -> int | None:
    match = _INT.fullmatch(text)
    if not match:
        return None
    value = int(match[1] + match[2])
    return value if -(2**63) <= value < 2**63 else None


def parse_float(text: str) -> float | None:
    if _NAMED_FLOAT.fullmatch(text):
        return float(text)
    if _DECIMAL_FLOAT.fullmatch(text):
        value = float(text)
        return value if math.isfinite(value) else None
    if _HEX_FLOAT.fullmatch(text):
        try:
            return float.fromhex(text.replace("_", ""))
        except OverflowError:
            return None
    return None


def format_float(value: float) -> str:
    """A finite value in the fewest digits that read back exactly, with an exponent below 1e-4 and from 1e6."""
    if value == 0 or 1e-4 <= abs(value) < 1e6:
        return repr(value).removesuffix(".0")
    digits = repr(abs(value)).partition("e")[0].replace(".", "").strip("0")
    return f"{value:.{len(digits) - 1}e}"


def _unescape(encoded: bytes) -> str:
    if bad := _BAD_ESCAPE.search(encoded):
        quoted = "".join(map(_quote, bad[0].decode(errors="surrogateescape")))
        raise RefusalError(f'invalid URL escape "{quoted}"')
    return unquote_to_bytes(encoded.replace(b"+", b" ")).decode(errors="surrogateescape")


def _quote(character: str) -> str:
    if character in _SHORT_ESCAPES:
        return "\\" + _SHORT_ESCAPES[character]
    if character.isprintable():
        return character
    encoded = character.encode(errors="surrogateescape")
    return f"\\x{encoded[0]:02x}" if len(encoded) == 1 else f"\\u{ord(character):04x}"
