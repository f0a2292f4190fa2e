"""Custom metrics: the gauges of consumer pods, scraped when they are asked for."""

import math
from contextlib import suppress

import anyio
import httpx
from prometheus_client.parser import text_string_to_metric_families

from .._core.units import gauge_name, selected_name
from .._kube.api import Api, Object
from .._kube.metrics_api_names import SCALED_KINDS
from .._runtime.tasks import gather
from .._wire.http import fetch
from .._wire.replies import NetworkError
from .._workload.template import PodTemplate
from .status import StatusError

_SCRAPE_PATIENCE = 3.0
_NAMES_KEPT = 1000


class Gauges:
    def __init__(self, api: Api, transport: httpx.AsyncBaseTransport) -> None:
        self.names: dict[str, None] = {}  # those that have been served, for discovery
        self._api = api
        self._transport = transport

    async def of_pods(self, namespace: str, metric: str, series: str, **selectors: str) -> dict[str, float]:
        """Scrape a gauge from each pod. A pod that lacks it or does not answer is left out, which the HPA allows for.

        `series` is the selector on the metric, and `selectors` are on the pods.
        """
        listing = await self._api.get(f"/api/v1/namespaces/{namespace}/pods", **selectors)
        pods = [pod for pod in listing["items"] if pod["status"].get("phase") == "Running"]
        values = await gather(*(self._of_pod(pod, gauge_name(metric), series) for pod in pods))
        found = {pod["metadata"]["name"]: value for pod, value in zip(pods, values, strict=True) if value is not None}
        if found and len(self.names) < _NAMES_KEPT:
            self.names[metric] = None
        return found

    async def of_object(self, namespace: str, resource: str, name: str, metric: str, series: str) -> float | None:
        """Sum a gauge over the pods that an object stands for."""
        selector = await self._selector(namespace, resource, name)
        values = await self.of_pods(namespace, metric, series, labelSelector=selector)
        return math.fsum(values.values()) if values else None

    async def _selector(self, namespace: str, resource: str, name: str) -> str:
        if resource == "namespaces":
            return ""
        if resource == "services":
            service = await self._api.get(f"/api/v1/namespaces/{namespace}/services/{name}")
            labels = service["spec"].get("selector")
            if not labels:
                raise StatusError(404, f"Service {name} has no selector, so no pods' gauges stand for it")
            return ",".join(f"{key}={value}" for key, value in labels.items())
        if resource not in SCALED_KINDS:
            raise StatusError(
                404, f"{resource} have no metrics: use pods, services, {', '.join(SCALED_KINDS)} or a namespace"
            )
        scale = await self._api.get(f"/apis/apps/v1/namespaces/{namespace}/{resource}/{name}/scale")
        return str(scale["status"]["selector"])

    async def _of_pod(self, pod: Object, metric: str, series: str) -> float | None:
        address = pod["status"].get("podIP")
        urls = [httpx.URL(scheme="http", host=address, port=port, path="/metrics") for port in _ports(pod) if address]
        scraped = await gather(*(self._scrape(url, metric, series) for url in urls))
        values = [value for each in scraped for value in each]
        return math.fsum(values) if values else None

    async def _scrape(self, url: httpx.URL, metric: str, series: str) -> list[float]:
        with anyio.move_on_after(_SCRAPE_PATIENCE), suppress(NetworkError, ValueError):
            reply = await fetch(self._transport, httpx.Request("GET", url))
            lines = [line for line in reply.body.decode().split("\n") if line.startswith(metric)]
            samples = [each for family in text_string_to_metric_families("\n".join(lines)) for each in family.samples]
            selected = selected_name(metric, series)
            name = selected if any(each.name == selected for each in samples) else metric
            return [
                each.value
                for each in samples
                if reply.status == 200 and each.name == name and math.isfinite(each.value)
            ]
        return []


def _ports(pod: Object) -> set[int]:
    """Return the ports of a pod's consumers. Asking for a metric must not send requests to other people's servers."""
    ours = pod["metadata"].get("labels", {}).get("app.kubernetes.io/name") == "resource-consumer"
    containers = PodTemplate.of(pod["spec"]).containers
    return {each.port for each in containers if ours or each.has_our_image or each.has_our_port}
