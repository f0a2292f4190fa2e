"""Asking a Prometheus server for a range, in pages."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import httpx

from .._errors import ConfigError
from .._traces.json_file import json_documents
from .._traces.prometheus import is_prometheus, read_prometheus
from .._traces.series import MAX_BYTES, MAX_SAMPLES, SMALLER, Export

_PAGE = 10_000  # points: Prometheus refuses more than 11,000 for a series
_TIMEOUT = httpx.Timeout(130, connect=10)  # it gives a query two minutes
_PATH = "/api/v1/query_range"


def fetch_range(address: str, query: str, end: float, seconds: float, step: float) -> Export:
    """The samples lie on multiples of `step`, so that every page has the same grid."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL as error:
        raise ConfigError(f"that is not a URL ({error}): write one such as http://localhost:9090") from None
    url = url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)
    shown = url.copy_with(userinfo=b"", query=None)  # either may hold a secret
    last, count = int(end // step), int(seconds / step)
    if not 2 <= count <= MAX_SAMPLES:
        raise ConfigError(f"that is {count:,} samples for each series, and 2 to {MAX_SAMPLES:,} fit: change --step")

    def pages(client: httpx.Client) -> Iterator[Any]:
        for first in range(last - count + 1, last + 1, _PAGE):
            times = {"start": first * step, "end": min(first + _PAGE - 1, last) * step, "step": step}
            asked = {"query": query} | {key: f"{value:.3f}" for key, value in times.items()}
            yield from _answer(client, url.copy_merge_params(asked))

    try:
        with httpx.Client(timeout=_TIMEOUT) as client:
            return read_prometheus(pages(client))
    except httpx.HTTPError as error:
        raise ConfigError(f"cannot read {shown} ({error}): check the address, and that it can be reached") from None
    except ConfigError as error:
        raise ConfigError(f"{shown}: {error}") from None


def _answer(client: httpx.Client, url: httpx.URL) -> list[Any]:
    with client.stream("GET", url) as reply:
        chunks = _limited(reply.iter_bytes())
        first = next(chunks, b"")
        answers = json_documents(chain([first], chunks)) if first.lstrip().startswith(b"{") else []
        if answers and all(is_prometheus(each) and "status" in each for each in answers):
            return answers
    denied = reply.status_code in (401, 403)
    fix = "write the URL as https://USER:PASSWORD@HOST" if denied else "give the server's own address, with no page"
    raise ConfigError(f"the answer is HTTP {reply.status_code}, and not a range from Prometheus: {fix}")


def _limited(chunks: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > MAX_BYTES:
            raise ConfigError(f"the answer is larger than the limit of {MAX_BYTES // 2**20} MB: {SMALLER}")
        yield chunk
