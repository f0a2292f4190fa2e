"""Which proxy leads to the API server, by Go's rules. urllib's know no address ranges, and proxy loopback."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network

import httpx

from .._errors import ConfigError


def choose_proxy(server: str, proxy_url: str) -> str | None:
    url = httpx.URL(server)
    source, proxy = "`proxy-url`", proxy_url
    if not proxy:
        host, port = url.host, url.port or (443 if url.scheme == "https" else 80)
        rules = f"127.0.0.0/8,::1,{_variable('NO_PROXY')}".lower().split(",")
        source = f"{url.scheme.upper()}_PROXY"
        proxy = _variable(source)
        if not proxy or host == "localhost" or any(_matches(rule.strip(), host, port) for rule in rules):
            return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    scheme = httpx.URL(proxy).scheme
    if scheme not in ("http", "https"):
        raise ConfigError(f"{source} is a {scheme} proxy, which is not supported: use an HTTP proxy or `kubectl proxy`")
    return proxy


def _variable(name: str) -> str:
    return os.getenv(name) or os.getenv(name.lower(), "")


def _matches(rule: str, host: str, port: int) -> bool:
    name = rule.removesuffix(f":{port}").strip("[]")
    if name in ("", "*"):
        return name == "*"
    try:
        address = ip_address(host)
    except ValueError:
        return host == name or host.endswith("." + name.removeprefix("*").removeprefix("."))
    with suppress(ValueError):
        return address in ip_network(name, strict=False)
    return False
