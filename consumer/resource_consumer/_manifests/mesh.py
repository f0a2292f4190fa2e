"""The proxy that Istio or Linkerd, as they are installed by default, add to a pod."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._core.load import CPU, MEMORY
from .._core.units import MIB
from .._errors import ConfigError
from .._workload.proxies import ISTIO, LINKERD, PROXY_ANNOTATIONS
from .._workload.template import amount
from .workload_schema import Container, Metadata, PodSpec, Resources, Template

ISTIO_SWITCH = "sidecar.istio.io/inject"
ISTIO_REVISION = "istio.io/rev"
_LINKERD_SWITCH = "linkerd.io/inject"
_ISTIO_DEFAULTS = {CPU: 100, MEMORY: 128 * MIB}, {CPU: 2000, MEMORY: 1024 * MIB}
_ISTIO_TEMPLATES_WITH_NO_SIDECAR = ("gateway", "grpc-simple")


class Proxy(NamedTuple):
    mesh: str
    container: str
    resources: Resources


def proxy_for(template: Template, namespace: Metadata | None) -> Proxy | None:
    """Return the proxy that a pod gets, if any.

    `namespace` is None if it is not known. Then a pod that configures a proxy is taken to get one.
    """
    pod = template.metadata
    if template.spec.host_network:
        return None
    if _gets_istio(pod, namespace):
        # One annotation takes the place of all four defaults.
        annotated = _annotated(ISTIO, pod.annotations)
        is_annotated = bool(pod.annotations.keys() & PROXY_ANNOTATIONS[ISTIO].values())
        return Proxy("Istio", ISTIO, annotated if is_annotated else Resources().updated(*_ISTIO_DEFAULTS))
    annotations = {**(namespace.annotations if namespace else {}), **pod.annotations}
    is_configured = not namespace and bool(annotations.keys() & PROXY_ANNOTATIONS[LINKERD].values())
    switch = annotations.get(_LINKERD_SWITCH) or ("enabled" if is_configured else "")
    if switch in ("enabled", "ingress") and not {ISTIO, LINKERD} & {*template.spec.names}:
        return Proxy("Linkerd", LINKERD, _annotated(LINKERD, annotations))
    return None


def with_proxy(pod: PodSpec, proxy: Proxy) -> PodSpec:
    """Add the proxy to a pod. A container that already has the proxy's name is a patch on it."""
    if proxy.container not in pod.names:
        added = Container(name=proxy.container, resources=proxy.resources, restart_policy="Always")
        return pod.model_copy(update={"init_containers": [added, *pod.init_containers]})

    def patched(container: Container) -> Resources:
        own = container.resources
        if container.name != proxy.container:
            return own
        return proxy.resources.updated(own.limits | own.requests, own.limits)

    return pod.with_resources(patched)


def _gets_istio(pod: Metadata, namespace: Metadata | None) -> bool:
    switch = pod.labels.get(ISTIO_SWITCH, pod.annotations.get(ISTIO_SWITCH))
    is_injected_already = "sidecar.istio.io/status" in pod.annotations
    has_no_sidecar = pod.annotations.get("inject.istio.io/templates") in _ISTIO_TEMPLATES_WITH_NO_SIDECAR
    if switch == "false" or is_injected_already or has_no_sidecar:
        return False
    if namespace and "istio-injection" in namespace.labels:
        return bool(namespace.labels["istio-injection"] == "enabled")
    if pod.labels.get(ISTIO_SWITCH) == "true" or ISTIO_REVISION in pod.labels:
        return True
    if namespace:
        return ISTIO_REVISION in namespace.labels
    return switch == "true" or bool(pod.annotations.keys() & PROXY_ANNOTATIONS[ISTIO].values())


def _annotated(container: str, annotations: Mapping[str, Any]) -> Resources:
    parts: dict[str, dict[str, int]] = {"requests": {}, "limits": {}}
    for (part, resource), key in PROXY_ANNOTATIONS[container].items():
        if key in annotations:
            try:
                parts[part][resource] = amount(resource, annotations[key])
            except ConfigError as error:
                raise ConfigError(f"the pods' annotation {key}: {error}") from None
    return Resources().updated(**parts)
