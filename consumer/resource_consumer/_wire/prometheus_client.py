"""Asking a Prometheus server, or one that has its API, for ranges."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain
from typing import Any, Self

import httpx
import tenacity

from .._errors import ConfigError
from .._traces.json_file import json_documents
from .._traces.prometheus import read_prometheus
from .._traces.series import MAX_BYTES, MAX_SAMPLES, SMALLER, Export
from .credentials import TOKEN_VARIABLE, Credentials, parse_url, shown

_PATH = "/api/v1/query_range"
_PAGE = 10_000  # points: Prometheus refuses more than 11,000 for a series
_TIMEOUT = httpx.Timeout(130, connect=10)  # it gives a query two minutes
_TRIES = 5
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60
_MAX_REDIRECTS = 5
_LONGEST_TEXT = 2**16
# Thanos and VictoriaMetrics would otherwise answer with a part, or with thinned samples.
_WHOLE_ANSWERS = {"partial_response": "false", "max_source_resolution": "0s", "deny_partial_response": "1"}
# A proxy that lets its users only read refuses a POST with one of these.
_NO_POST = (403, 405, 501)
_CREDENTIALS_FIX = f"check {TOKEN_VARIABLE}, --header, or https://USER:PASSWORD@HOST"
_PROXY_FIX = "ask for the permission to get services/proxy"
_LIMIT = re.compile("exceed|too (many|large|long|big)|limit|more than", re.IGNORECASE)


class _Busy(ConfigError):
    """The same request may succeed later."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.seconds = int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 0


class _TooMuch(ConfigError):
    """A range that is `divisor` times shorter may succeed."""

    def __init__(self, message: str, *, is_timeout: bool = False) -> None:
        super().__init__(f"{message}: ask for fewer series")
        self.divisor = 8 if is_timeout else 2  # each timeout takes minutes


class PrometheusClient:
    """Keeps one connection for many queries. Every failure is a `ConfigError` that shows no secret.

    Each of `headers` is "NAME: VALUE". The bearer token, the proxies and the CA come from the environment.
    A `transport` has credentials of its own, and is asked only with GET.
    """

    def __init__(self, address: str, headers: Iterable[str] = (), transport: httpx.BaseTransport | None = None) -> None:
        url = parse_url(address)
        self._credentials = Credentials(url, headers, "" if transport else os.environ.get(TOKEN_VARIABLE, ""))
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)
        self._method = "GET" if transport else "POST"
        self._refused_fix = _PROXY_FIX if transport else _CREDENTIALS_FIX
        try:
            self._http = httpx.Client(timeout=_TIMEOUT, transport=transport)
        except OSError:
            raise ConfigError("SSL_CERT_FILE names no file of certificates: give the path of one in PEM") from None
        except (ValueError, ImportError, httpx.InvalidURL):
            raise ConfigError(
                "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY cannot be used: write a proxy as http://HOST:PORT"
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def query_range(self, query: str, end: float, seconds: float, step: float) -> Export:
        """Fetch the `seconds` up to `end`. If the query matches nothing, the result has no series."""
        count = int(seconds / step)
        if not 2 <= count <= MAX_SAMPLES:
            raise ConfigError(f"that is {count:,} samples for each series, and 2 to {MAX_SAMPLES:,} fit: change --step")
        # The samples lie on multiples of the step, so that every page has the same grid.
        last = int(end // step)
        points = range(last - count + 1, last + 1)
        try:
            export = read_prometheus(self._pages(query, points, step))
        except ConfigError as error:
            raise ConfigError(f"cannot read {shown(self._url)}: {error}") from None
        except (TypeError, ValueError, AttributeError):
            raise ConfigError(f"{shown(self._url)} gives no range in Prometheus' form: check the address") from None
        export.cover(points[0] * step, last * step)
        for series in export.series:
            series.query = query
            series.drop_blanks()
        return export

    def _pages(self, query: str, points: range, step: float) -> Iterator[Any]:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, _Busy)),
            stop=tenacity.stop_after_attempt(_TRIES),
            wait=_pause,
            reraise=True,
        )
        size = _PAGE
        while points:
            page = points[:size]
            times = {"start": page[0] * step, "end": page[-1] * step, "step": step}
            form = {"query": query} | {key: f"{value:.3f}" for key, value in times.items()} | _WHOLE_ANSWERS
            try:
                yield retrying(self._ask, form)
                points = points[size:]
            except _TooMuch as error:
                if len(page) == 1:
                    raise
                size = max(len(page) // error.divisor, 1)

    def _ask(self, form: Mapping[str, str]) -> Any:
        try:
            reply = self._send(form)
            if self._method == "POST" and reply.status_code in _NO_POST:
                reply.close()
                self._method = "GET"
                reply = self._send(form)
            with closing(reply):
                return self._read(reply)
        except httpx.ReadTimeout:
            raise _TooMuch(f"no answer came in {_TIMEOUT.read:g}s", is_timeout=True) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = self._credentials.redact(str(error) or type(error).__name__)
            if isinstance(error, httpx.ReadError | httpx.WriteError | httpx.RemoteProtocolError):
                raise _Busy(f"the connection broke {_TRIES} times ({cause}): try again later") from None
            raise ConfigError(f"{cause}: {_fix_for_connection(error)}") from None

    def _send(self, form: Mapping[str, str]) -> httpx.Response:
        """Follow redirects. httpx would drop the form, and hand the user's headers to any host."""
        url = self._url
        for _ in range(_MAX_REDIRECTS + 1):
            url = self._credentials.url_for(url)
            headers = self._credentials.headers_for(url)
            if self._method == "POST":
                request = self._http.build_request("POST", url, data=form, headers=headers)
            else:
                request = self._http.build_request("GET", url.copy_merge_params(form), headers=headers)
            reply = self._http.send(request, stream=True)
            if not reply.next_request:
                return reply
            reply.close()
            url = reply.next_request.url
        raise ConfigError(f"it redirects more than {_MAX_REDIRECTS} times: give the server's own address")

    def _read(self, reply: httpx.Response) -> Any:
        redact = self._credentials.redact
        status = reply.status_code
        answer = _parse(reply)
        if status == 200 and answer.get("status") == "success":
            return answer | {"warnings": [redact(str(warning)) for warning in answer.get("warnings") or ()]}
        reason = " ".join(redact(str(answer.get("error") or answer.get("message") or "")).split())[:400]
        said = f"the answer is HTTP {status}" + (f" ({reason})" if reason else "")
        if not self._credentials.may_go_to(reply.url):
            said = f"it redirects to {redact(shown(reply.url))}, which gets no token, password or header, and {said}"
        if status in (401, 403):
            raise ConfigError(f"{said}: {self._refused_fix}")
        if status == 407:
            raise ConfigError(f"{said}: check the user and the password in HTTP_PROXY")
        if status == 504 or answer.get("errorType") == "timeout":
            raise _TooMuch(said, is_timeout=True)
        if status in (400, 413, 422, 500) and _LIMIT.search(reason) and "parse error" not in reason:
            raise _TooMuch(said)
        if status == 429 or status >= 500:
            raise _Busy(f"{said}, after {_TRIES} tries: try again later", reply.headers.get("retry-after", ""))
        if answer.get("status") == "error":
            raise ConfigError(f"{said}: mend the query")
        raise ConfigError(f"{said}, and not a range from Prometheus: give the server's own address, with no page")


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.seconds if isinstance(error, _Busy) else 0
    if asked > _LONGEST_PAUSE:
        raise ConfigError(f"the server is busy, and asks for a wait of {asked}s: try again then")
    return max(asked, tenacity.wait_exponential(_FIRST_PAUSE)(state))


def _parse(reply: httpx.Response) -> dict[str, Any]:
    """Return the reply's JSON object. A plain text, as gateways send, stands as its `error`."""
    chunks = _limited(reply.iter_bytes())
    first = next((chunk for chunk in chunks if chunk.strip()), b"").lstrip()
    if first.startswith(b"<"):
        return {}
    if not first.startswith(b"{"):
        text = b"".join([first, *chunks])[:_LONGEST_TEXT]
        return {"error": text.decode("latin-1")}
    if reply.is_success:
        return dict(json_documents(chain([first], chunks))[0])
    with suppress(ConfigError):  # the status says enough
        return dict(json_documents(chain([first], chunks))[0])
    return {}


def _limited(chunks: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_BYTES:
            raise ConfigError(f"the answer is larger than the limit of {MAX_BYTES // 2**20} MB: {SMALLER}")
        yield chunk


def _fix_for_connection(error: BaseException) -> str:
    if isinstance(error, httpx.ProxyError):
        return "check HTTPS_PROXY, or add the server to NO_PROXY"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "set SSL_CERT_FILE to the file of the CA that signed the server's certificate, and use the name in it"
    return "check the address, and that it can be reached, through HTTPS_PROXY or HTTP_PROXY if one is set"
