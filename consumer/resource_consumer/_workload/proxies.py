"""The names of the containers that meshes add, and the pod's annotations that size them."""

from .._core.load import CPU, MEMORY

ISTIO = "istio-proxy"
LINKERD = "linkerd-proxy"

PROXY_ANNOTATIONS = {
    ISTIO: {
        ("requests", CPU): "sidecar.istio.io/proxyCPU",
        ("requests", MEMORY): "sidecar.istio.io/proxyMemory",
        ("limits", CPU): "sidecar.istio.io/proxyCPULimit",
        ("limits", MEMORY): "sidecar.istio.io/proxyMemoryLimit",
    },
    LINKERD: {
        ("requests", CPU): "config.linkerd.io/proxy-cpu-request",
        ("requests", MEMORY): "config.linkerd.io/proxy-memory-request",
        ("limits", CPU): "config.linkerd.io/proxy-cpu-limit",
        ("limits", MEMORY): "config.linkerd.io/proxy-memory-limit",
    },
}
