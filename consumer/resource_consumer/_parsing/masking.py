"""Hiding from libyaml the few valid spellings that it refuses, and restoring them in the values that it gives.

A mask is a plain word. It is valid wherever the hidden text stood, and it moves nothing to another line.
"""

import json
import re

# JSON writes a character beyond U+FFFF as two escapes. Escaped backslashes may come before them.
SURROGATE_ESCAPES = r"(?<!\\)(?:\\\\)*(?:\\u[dD][89a-fA-F][0-9a-fA-F]{2})+"
_ANCHOR_NAME = r"""(?<=[&*])[^\s,\[\]{}"'\\]+(?<!:)"""  # &cpu.high
_LAST_COLON = r"""(?<=[^\s"':]):+(?=[,\]}])"""  # {name: part 1:, for: 1s}
_FIRST_COLON = r"(?:(?<=[\[{,])|(?<=[\[{,:] )):(?=\w)"  # {:requests:rate5m: 3}
YAML_1_2 = "|".join([SURROGATE_ESCAPES, _ANCHOR_NAME, _LAST_COLON, _FIRST_COLON])

_PREFIX = "_hidden_from_libyaml_"


def mask(text: str, pattern: str) -> str:
    return re.sub(pattern, lambda found: f"{_PREFIX}{found[0].encode().hex()}_", text)


def unmask(value: str, *, is_double_quoted: bool = False) -> str:
    """Put the hidden text back. Only between double quotes does a backslash begin an escape."""
    if _PREFIX not in value:
        return value

    def restore(found: re.Match[str]) -> str:
        hidden = bytes.fromhex(found[1]).decode()
        if not is_double_quoted:
            return hidden
        # Half of a pair is no character, and could not be printed.
        return re.sub("[\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", json.loads(f'"{hidden}"'))

    return re.sub(f"{_PREFIX}([0-9a-f]+)_", restore, value)
