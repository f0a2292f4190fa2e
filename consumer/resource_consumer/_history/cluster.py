"""A cluster's Prometheus, through its API server. Every request is a GET."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import anyio
import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal

from .._errors import ConfigError
from .._kube.api import Api, ApiError, Object, connect
from .._traces.series import MAX_BYTES
from .._wire.http import fetch
from .._wire.prometheus_client import PrometheusClient
from .._wire.replies import NetworkError
from .discovery import HPA
from .store import Store

# What a Service's name or `app` label may say, with the path of its API. The likeliest is first.
_SERVERS = {
    "prometheus": "",
    "thanos.*query": "",
    "vmsingle|victoria-metrics-single": "",
    "vmselect": "/select/0/prometheus",
    "mimir.*(query-frontend|gateway|nginx)": "/prometheus",
}
_NOT_SERVERS = re.compile(
    "exporter|alertmanager|operator$|grafana|pushgateway|adapter|state-metrics|kubelet|coredns|kube-(etcd|proxy|scheduler|controller)"
)
_PORTS = ("http-web", "web", "http", "http-metrics", "api")
_MOST_TRIED = 8
_PATIENCE = 130


class Cluster:
    def __init__(self, portal: BlockingPortal, api: Api) -> None:
        self._portal = portal
        self._api = api

    def behaviors(self, namespace: str | None) -> dict[tuple[str, str], Any]:
        """Give each HPA's `behavior`, by its namespace and its name. It is empty if we may not list them."""
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        listed = self._portal.call(self._api.get_if_allowed, f"/apis/autoscaling/v2{scope}/horizontalpodautoscalers")
        items = listed.get("items") or ()
        return {
            (each["metadata"]["namespace"], each["metadata"]["name"]): each["spec"].get("behavior") for each in items
        }

    def find_prometheus(self, headers: Sequence[str]) -> tuple[str, PrometheusClient]:
        """Find a server that knows of HPAs. Give its Service's name, and a client."""
        try:
            services = self._portal.call(self._api.get, "/api/v1/services")["items"]
        except ApiError as error:
            raise ConfigError(f"cannot look for Prometheus: {error}. Or give its URL") from None
        failures = []
        for name, path in [*_candidates(services)][:_MOST_TRIED]:
            transport = _Transport(self._portal, self._api)
            client = PrometheusClient(self._api.credentials.server + path, headers, transport)
            try:
                if Store(client, time.time() - 3600, time.time()).has(f"{HPA}info"):
                    return name, client
                failures.append(f"{name} has no {HPA}info from kube-state-metrics")
            except ConfigError as error:
                failures.append(f"{name}: {error}")
        context = self._api.credentials.context
        fix = "give its URL, such as that of `kubectl port-forward`"
        raise ConfigError("\n".join([f"found no Prometheus that knows of HPAs in context {context}: {fix}", *failures]))


@contextmanager
def open_cluster(context: str | None) -> Iterator[Cluster]:
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(portal.call(connect, context)) as api:
        yield Cluster(portal, api)


def _candidates(services: Sequence[Object]) -> Iterator[tuple[str, str]]:
    for pattern, prefix in _SERVERS.items():
        # A headless one is most often the same server again.
        for service in sorted(services, key=lambda each: each["spec"].get("clusterIP") == "None"):
            metadata = service["metadata"]
            ports = service["spec"].get("ports") or ()
            labels = metadata.get("labels") or {}
            names = metadata["name"], labels.get("app", ""), labels.get("app.kubernetes.io/name", "")
            if ports and any(re.search(pattern, each) for each in names) and not _NOT_SERVERS.search(names[0]):
                port = min(ports, key=lambda each: (each["port"] != 9090, each.get("name") not in _PORTS))["port"]
                path = f"/api/v1/namespaces/{metadata['namespace']}/services/{metadata['name']}:{port}/proxy{prefix}"
                yield f"{metadata['namespace']}/{metadata['name']}", path


class _Transport(httpx.BaseTransport):
    def __init__(self, portal: BlockingPortal, api: Api) -> None:
        self._portal = portal
        self._api = api

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.headers["Accept-Encoding"] = "identity"
        try:
            return self._portal.call(self._fetch, request)
        except TimeoutError:
            raise httpx.ReadTimeout("") from None
        except NetworkError as error:
            raise httpx.ReadError(str(error)) from None

    async def _fetch(self, request: httpx.Request) -> httpx.Response:
        with anyio.fail_after(_PATIENCE):
            reply = await fetch(self._api, request, MAX_BYTES)
        return httpx.Response(reply.status, content=reply.body)
