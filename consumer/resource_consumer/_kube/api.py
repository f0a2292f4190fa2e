"""Calls to the API server: no client-side rate limit, 429 and Retry-After honoured, errors in our own types."""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias

import anyio
import httpx

from .._errors import ConfigError
from .._wire.http import TRANSPORT_ERRORS, fetch, network_error
from .._wire.replies import NetworkError, Reply
from .._wire.retry import with_retries
from .credentials import load_credentials
from .signing import SigningTransport

Object: TypeAlias = dict[str, Any]

API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
MERGE = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"
_PATIENCE = 30.0
_MAX_REPLY_BYTES = 2**28
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')  # in a Warning header: its code, its sender and the quoted text


class ApiError(ConfigError):
    """`status` is 0 when there was no answer. `reason` is in the server's own words."""

    def __init__(self, message: str, status: int = 0, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason or message


class Conflict(ApiError):
    """The object exists already, or has changed since it was read."""


class Api(SigningTransport):
    """The client. It is also a transport, for requests through the pod proxy."""

    on_warning: Callable[[str], object] = bool  # is called with each warning about a write. The default does nothing

    def _request(
        self, method: str, path: str, body: object, params: Mapping[str, str], **headers: str
    ) -> httpx.Request:
        headers.setdefault("Accept", "application/json")
        headers["User-Agent"] = "resource-consumer"
        return httpx.Request(method, self.credentials.server + path, params=params or None, json=body, headers=headers)

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        accept: str = "application/json",
        patch: str = MERGE,
        **params: str,
    ) -> Object:
        headers = {"Accept": accept}
        if method == "PATCH":
            headers["Content-Type"] = patch
        request = self._request(method, path, body, params, **headers)
        try:
            with anyio.fail_after(_PATIENCE) as scope:
                reply = await with_retries(
                    lambda: fetch(self, request, _MAX_REPLY_BYTES), scope.deadline, idempotent=method != "POST"
                )
        except (NetworkError, TimeoutError) as error:
            raise self._unanswered(error) from error
        if reply.status >= 300:
            raise _refused(method, path, reply)
        if method != "GET":
            for quoted in _WARNING.findall(" ".join(reply.warnings)):
                self.on_warning(re.sub(r"\\(.)", r"\1", quoted))
        try:
            result: Object = json.loads(reply.body)
        except ValueError:
            raise ApiError(f"{self.credentials.server} is not a Kubernetes API server: check the context") from None
        return result

    async def get(self, path: str, **params: str) -> Object:
        return await self.call("GET", path, **params)

    async def find(self, path: str, **params: str) -> Object | None:
        try:
            return await self.get(path, **params)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def get_if_allowed(self, path: str) -> Object:
        """Get `path`. Return an empty object if it does not exist, or if we may not see it."""
        try:
            return await self.get(path)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return {}

    async def create(self, manifest: Object, *, dry_run: bool = False) -> Object:
        params = {"dryRun": "All"} if dry_run else {}
        return await self.call("POST", collection_of(manifest), manifest, **params)

    async def delete(self, path: str) -> None:
        try:
            await self.call("DELETE", path)
        except ApiError as error:
            if error.status not in (404, 409):  # gone, or going
                raise

    @asynccontextmanager
    async def stream(self, path: str, **params: str) -> AsyncIterator[AsyncGenerator[str, None]]:
        """Open a long reply, and give its lines as they arrive."""
        try:
            response = await self.handle_async_request(self._request("GET", path, None, params))
            try:
                if response.status_code != 200:
                    wait = response.headers.get("retry-after", "")
                    error = _refused("GET", path, Reply(response.status_code, await response.aread()))
                    await anyio.sleep(min(int(wait), _PATIENCE) if wait.isdecimal() else 0)
                    raise error
                yield _lines(response)
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
        except TRANSPORT_ERRORS as error:
            raise self._unanswered(network_error(error)) from error

    def _unanswered(self, error: Exception) -> ApiError:
        where = f"{self.credentials.server} (context {self.credentials.context})"
        fix = "check `certificate-authority`" if "CERTIFICATE_VERIFY_FAILED" in str(error) else "check that it is up"
        return ApiError(f"no answer from the API server {where}, {str(error) or 'timed out'}: {fix}")


async def _lines(response: httpx.Response) -> AsyncGenerator[str, None]:
    # Not `aiter_lines`, which also breaks at separators that may stand inside a JSON string.
    assert isinstance(response.stream, httpx.AsyncByteStream)
    rest = b""
    async for chunk in response.stream:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line.decode()


def _refused(method: str, path: str, reply: Reply) -> ApiError:
    message = reply.excerpt
    with suppress(ValueError, KeyError, TypeError):
        message = json.loads(reply.body)["message"]
    fix = {401: ": log in to the cluster again", 403: ": ask for that permission"}.get(reply.status, "")
    error_type = Conflict if reply.status == 409 else ApiError
    return error_type(f"{method} {path} was refused: {message}{fix}", reply.status, message)


async def connect(context: str | None) -> Api:
    return Api(await load_credentials(context))


def api_root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def collection_of(manifest: Object) -> str:
    """Return the path to create `manifest` at. Every kind that we create has a regular plural."""
    namespace = manifest["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{api_root(manifest['apiVersion'])}{scope}/{manifest['kind'].lower()}s"


def path_of(manifest: Object) -> str:
    return f"{collection_of(manifest)}/{manifest['metadata']['name']}"
