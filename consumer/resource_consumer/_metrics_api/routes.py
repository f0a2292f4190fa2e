"""The two metrics APIs.

Our gauges and external values have no labels. Each stands for whichever series of its name an HPA selects, so that an
HPA can be tested as it is written. Where an HPA selects several series of one name, each has a name of its own, which
is looked for first.
"""

import time
from datetime import UTC, datetime

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from .._core.units import selected_name
from .._kube.api import ApiError, Object
from .._kube.metrics_api_names import CUSTOM_GROUP, EXTERNAL_GROUP, LEASES_RESOURCE, VERSIONS, root
from .gate import Gate
from .gauges import Gauges
from .status import StatusError
from .store import Lease, Store

_NAME = r"[a-z0-9][-a-z0-9.]*"
_KINDS = {"deployments": "Deployment", "replicasets": "ReplicaSet", "statefulsets": "StatefulSet"}
_CORE_KINDS = {"pods": "Pod", "services": "Service", "namespaces": "Namespace"}


def application(gate: Gate, gauges: Gauges, store: Store) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path == "/healthz":
                return web.Response(text="ok")
            gate.authenticate(request)
            return await handler(request)
        except ApiError as error:
            failure = StatusError(error.status if error.status in (400, 404) else 500, str(error))
        except StatusError as error:
            failure = error
        return web.json_response(failure.body(), status=failure.code)

    routes = _Routes(gate, gauges, store)
    custom = f"{root(CUSTOM_GROUP)}/namespaces/{{namespace:{_NAME}}}"
    external = f"{root(EXTERNAL_GROUP)}/namespaces/{{namespace:{_NAME}}}"
    app = web.Application(middlewares=[guard], client_max_size=2**16)
    app.router.add_get(root(CUSTOM_GROUP), routes.discover_custom)
    app.router.add_get(root(EXTERNAL_GROUP), routes.discover_external)
    app.router.add_get(f"{custom}/metrics/{{metric}}", routes.read_custom)
    app.router.add_get(f"{custom}/{{resource}}/{{name:{_NAME}|\\*}}/{{metric}}", routes.read_custom)
    app.router.add_get(f"{external}/{{metric}}", routes.read_external)
    app.router.add_put(f"{external}/drivers/v1/leases/{{owner}}", routes.replace_lease)
    return app


class _Routes:
    def __init__(self, gate: Gate, gauges: Gauges, store: Store) -> None:
        self._gate = gate
        self._gauges = gauges
        self._store = store

    async def discover_custom(self, _request: web.Request) -> web.Response:
        # Any gauge can be asked for. Clients take an empty list for an error, so one entry is always there.
        names = [f"pods/{name}" for name in self._gauges.names] or ["pods/*"]
        return _discovery(CUSTOM_GROUP, [(name, "MetricValueList", "get") for name in names])

    async def discover_external(self, _request: web.Request) -> web.Response:
        served = [(name, "ExternalMetricValueList", "get") for name in self._store.names(time.monotonic())]
        return _discovery(EXTERNAL_GROUP, [*served, (LEASES_RESOURCE, "Lease", "update")])

    async def read_custom(self, request: web.Request) -> web.Response:
        path = request.match_info
        namespace, metric = path["namespace"], path["metric"]
        as_authorized = {"resource": "metrics", "name": metric}
        if "resource" in path:
            as_authorized = {"resource": path["resource"], "name": path["name"], "subresource": metric}
        await self._gate.authorize(request, verb="get", group=CUSTOM_GROUP, namespace=namespace, **as_authorized)

        resource = path.get("resource", "namespaces").partition(".")[0]
        name = path.get("name", namespace)
        series = request.query.get("metricLabelSelector", "")
        if resource == "pods":
            by_name = {"fieldSelector": f"metadata.name={name}"}
            selectors = {"labelSelector": request.query.get("labelSelector", "")} if name == "*" else by_name
            values = await self._gauges.of_pods(namespace, metric, series, **selectors)
        elif name == "*":
            raise StatusError(400, "only pods can be asked for with *: name the object")
        else:
            total = await self._gauges.of_object(namespace, resource, name, metric, series)
            values = {} if total is None else {name: total}
        if not values:
            raise StatusError(404, f"no consumer pod of {resource}/{name} exposes {metric}: give that metric a load")
        kind = {
            "kind": _KINDS.get(resource) or _CORE_KINDS[resource],
            "apiVersion": "apps/v1" if resource in _KINDS else "v1",
        }
        items = [
            {
                "describedObject": {**kind, "namespace": namespace, "name": name},
                "metric": {"name": metric},
                **_sample(value),
            }
            for name, value in values.items()
        ]
        return _listing(CUSTOM_GROUP, "MetricValueList", items)

    async def read_external(self, request: web.Request) -> web.Response:
        namespace, metric = request.match_info["namespace"], request.match_info["metric"]
        await self._gate.authorize(request, verb="list", group=EXTERNAL_GROUP, namespace=namespace, resource=metric)
        selected = selected_name(metric, request.query.get("labelSelector", ""))
        value = self._store.read(namespace, selected, time.monotonic())
        if value is None:
            value = self._store.read(namespace, metric, time.monotonic())
        items = [] if value is None else [{"metricName": metric, "metricLabels": None, **_sample(value)}]
        return _listing(EXTERNAL_GROUP, "ExternalMetricValueList", items)

    async def replace_lease(self, request: web.Request) -> web.Response:
        namespace = request.match_info["namespace"]
        resource, subresource = LEASES_RESOURCE.split("/")
        await self._gate.authorize(
            request,
            verb="update",
            group=EXTERNAL_GROUP,
            namespace=namespace,
            resource=resource,
            subresource=subresource,
        )
        try:
            lease = Lease.model_validate_json(await request.read())
        except ValidationError as error:
            problem = error.errors()[0]
            raise StatusError(400, f"not a lease: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
        return web.json_response(self._store.replace(namespace, request.match_info["owner"], lease, time.monotonic()))


def _sample(value: float) -> Object:
    return {"timestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), "value": f"{round(value * 1000)}m"}


def _listing(group: str, kind: str, items: list[Object]) -> web.Response:
    return web.json_response({"kind": kind, "apiVersion": f"{group}/{VERSIONS[group]}", "metadata": {}, "items": items})


def _discovery(group: str, entries: list[tuple[str, str, str]]) -> web.Response:
    resources = [
        {"name": name, "singularName": "", "namespaced": True, "kind": kind, "verbs": [verb]}
        for name, kind, verb in entries
    ]
    version = f"{group}/{VERSIONS[group]}"
    return web.json_response(
        {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version, "resources": resources}
    )
