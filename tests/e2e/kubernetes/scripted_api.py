"""A test's own server in the place of metrics APIs, for holding a model to a real controller."""

import base64
import json
import os
import ssl
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from aiohttp import web

from resource_consumer._kube.api import API_SERVICES, ApiError
from resource_consumer._platforms.kubernetes.metrics_api_objects import new_secret
from resource_consumer._platforms.kubernetes.objects import make

GROUPS = {"metrics.k8s.io": "v1beta1", "custom.metrics.k8s.io": "v1beta2", "external.metrics.k8s.io": "v1beta1"}
NODE = "10.88.0.1"  # the testbed's own address, inside its network namespace

on_the_testbed = pytest.mark.skipif(
    not os.environ.get("E2E_KUBERNETES_BED"), reason="takes over a metrics API, so only on the testbed"
)


def save(recordings):
    if path := os.environ.get("DIFFERENTIAL_RECORD"):
        Path(path).write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in recordings))


@asynccontextmanager
async def serving(read, folder=None):
    """Gives the port. With a folder for its certificate, it speaks HTTPS."""
    tls = None
    if folder:
        for name, content in new_secret()["data"].items():
            (folder / name).write_bytes(base64.b64decode(content))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    app = web.Application()
    app.router.add_get("/apis/{group}/{version}", discover)
    app.router.add_get("/apis/{group}/{version}/{rest:.+}", read)
    app.router.add_get("/values/{rest:.+}", read)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, NODE, 0, ssl_context=tls).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def discover(request):
    version = "{group}/{version}".format(**request.match_info)
    scripted = {"name": "scripted", "singularName": "", "namespaced": True, "kind": "Scripted", "verbs": ["get"]}
    return web.json_response(
        {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version, "resources": [scripted]}
    )


async def take_over(cluster, api, namespace, port, groups):
    metadata = {"name": "scripted", "namespace": namespace, "labels": {"kubernetes.io/service-name": "scripted"}}
    endpoints = {
        "addressType": "IPv4",
        "ports": [{"name": "https", "port": port}],
        "endpoints": [{"addresses": [NODE]}],
    }
    await api.create(make("v1", "Service", metadata, spec={"ports": [{"name": "https", "port": 443}]}))
    await api.create(make("discovery.k8s.io/v1", "EndpointSlice", metadata, **endpoints))
    service = {"name": "scripted", "namespace": namespace}
    for group in groups:
        version = GROUPS[group]
        name = f"{version}.{group}"
        if existing := await api.find(f"{API_SERVICES}/{name}"):
            restore = json.dumps({"spec": {"service": existing["spec"]["service"]}})
            cluster.callback(cluster.kubectl, "patch", "apiservice", name, "--type=merge", "-p", restore)
            await api.call("PATCH", f"{API_SERVICES}/{name}", {"spec": {"service": service}})
        else:
            cluster.callback(cluster.kubectl, "delete", "apiservice", name)
            spec = {"group": group, "version": version, "service": service, "insecureSkipTLSVerify": True}
            spec |= {"groupPriorityMinimum": 100, "versionPriority": 100}
            await api.create(make("apiregistration.k8s.io/v1", "APIService", {"name": name}, spec=spec))
    with anyio.fail_after(90):
        for group in groups:
            while not await is_scripted(api, f"/apis/{group}/{GROUPS[group]}"):
                await anyio.sleep(0.5)


async def is_scripted(api, path):
    try:
        return (await api.get(path))["resources"][0]["name"] == "scripted"
    except ApiError:
        return False
