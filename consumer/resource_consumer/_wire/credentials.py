"""A server's address and the secrets that go to it, kept apart so that no message shows one."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote
from urllib.request import getproxies

import httpx

from .._errors import ConfigError

TOKEN_VARIABLE = "RESOURCE_CONSUMER_PROMETHEUS_TOKEN"
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+): *([!-~](?:[ -~]*[!-~])?)\s*", re.ASCII)
_SHORT = 8  # characters: a shorter secret may also be part of a plain word


def parse_url(address: str) -> httpx.URL:
    """Refuse a malformed address without quoting it, since any part of it may be a password."""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(address)
        # A bare / or # in a password ends the host early, and leaves the @ behind it.
        if url.scheme in ("http", "https") and url.host and not re.search("://[^/?#]*[/?#].*@", address):
            return url
    raise ConfigError(
        "that is not a server's URL: write one such as http://localhost:9090. "
        "In a password, write / ? # as %2F %3F %23. After the host, write @ as %40"
    )


def shown(url: httpx.URL) -> str:
    """Return the URL without the parts that may hold a secret."""
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))


class Credentials:
    """Of an Authorization header, a password in the URL and a token, the first that is given counts."""

    def __init__(self, url: httpx.URL, headers: Iterable[str], token: str) -> None:
        self._url = url
        self._headers = httpx.Headers([_parse_header(line) for line in headers])
        token = token.strip().removeprefix("Bearer ")
        if not re.fullmatch("[!-~]*", token):
            raise ConfigError(f"{TOKEN_VARIABLE} has a space, a line break or an accent: set it to the token alone")
        if url.userinfo:
            self._headers.setdefault("Authorization", f"Basic {_basic(url)}")
        if token:
            self._headers.setdefault("Authorization", f"Bearer {token}")
        values = [value for _, value in (*self._headers.multi_items(), *url.params.multi_items())]
        secrets = {*values, *(value.rpartition(" ")[2] for value in values), *_passwords(url)} - {""}
        self._secrets = sorted(secrets | {quote(secret, safe="") for secret in secrets}, key=len, reverse=True)

    def may_go_to(self, url: httpx.URL) -> bool:
        """Tell whether this is the server that the user named, or its usual HTTPS port."""
        own = self._url
        is_upgrade = (own.scheme, own.port, url.scheme, url.port) == ("http", None, "https", None)
        return url.host == own.host and (is_upgrade or (url.scheme, url.port) == (own.scheme, own.port))

    def url_for(self, url: httpx.URL) -> httpx.URL:
        """Take out the password, which goes in a header. For another host, also take out the user's parameters."""
        url = url.copy_with(userinfo=b"")
        if not self.may_go_to(url):
            for key in self._url.params:
                url = url.copy_remove_param(key)
        return url

    def headers_for(self, url: httpx.URL) -> httpx.Headers:
        return self._headers if self.may_go_to(url) else httpx.Headers()

    def redact(self, text: str) -> str:
        """Hide the secrets in what a server or a library says. Some servers quote the request."""
        for secret in self._secrets:
            pattern = re.escape(secret)
            text = re.sub(rf"(?<!\w){pattern}(?!\w)" if len(secret) < _SHORT else pattern, "***", text)
        return text


def _parse_header(line: str) -> tuple[str, str]:
    found = _HEADER.fullmatch(line.lstrip())
    if not found:
        raise ConfigError("a header is not one line of ASCII with a name and a value: write --header 'NAME: VALUE'")
    return found[1], found[2]


def _basic(url: httpx.URL) -> str:
    return b64encode(f"{url.username}:{url.password}".encode()).decode()


def _passwords(server: httpx.URL) -> Iterator[str]:
    """Yield the passwords of the server and of each proxy, also in the form in which they are sent."""
    urls = [server]
    for proxy in getproxies().values():
        with suppress(httpx.InvalidURL, ValueError):
            urls.append(httpx.URL(proxy if "://" in proxy else f"http://{proxy}"))
    for url in urls:
        if url.userinfo:
            yield url.password or url.username
            yield _basic(url)
