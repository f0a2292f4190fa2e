"""Samples as one short text, so that a record or a Job can carry them."""

import base64
import sys
import zlib
from array import array
from collections.abc import Iterable
from itertools import accumulate, chain, pairwise

from .._errors import ConfigError

MAX_PACKED = 500_000  # samples: more would not fit a ConfigMap, and would swell a record


def pack(numbers: Iterable[int]) -> str:
    """Return base64 of zlib of the differences between neighbours, as little-endian 64-bit integers."""
    steps = array("q", (after - before for before, after in pairwise(chain([0], numbers))))
    if sys.byteorder == "big":
        steps.byteswap()
    return base64.b64encode(zlib.compress(steps.tobytes(), 4)).decode()


def unpack(text: str) -> Iterable[int]:
    try:
        inflater = zlib.decompressobj()
        steps = array("q", inflater.decompress(base64.b64decode(text), 8 * (MAX_PACKED + 1)))
        if not inflater.eof:
            raise ValueError
    except (ValueError, zlib.error):
        raise ConfigError("the packed samples are damaged: give the path of the trace's file") from None
    if sys.byteorder == "big":
        steps.byteswap()
    return accumulate(steps)
