"""Where the API server is and who we are to it. The only module that knows kr8s."""

import ssl
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

# kr8s's public client calls the server on creation, with no timeout. pyproject.toml pins the minor version.
from kr8s._auth import KubeAuth

from .._errors import ConfigError


@dataclass(frozen=True, slots=True)
class Credentials:
    context: str
    server: str
    in_cluster: bool
    tls: ssl.SSLContext
    tls_server_name: str | None = None
    proxy: str | None = None
    token: str = field(default="", repr=False)


async def load_credentials(context: str | None) -> Credentials:
    # A named context must never fall back to the cluster that this process happens to run in.
    auth = KubeAuth(context=context, serviceaccount="" if context else None, namespace="default")
    try:
        await auth.reauthenticate()
        if auth.active_context and not (context or auth.kubeconfig.current_context):
            raise ValueError("none is current")  # kr8s would take the first
        tls = await auth.ssl_context()  # type: ignore[no-untyped-call]
    except Exception as error:
        which = f"context {context!r}" if context else "a Kubernetes context"
        raise ConfigError(
            f"cannot load {which} ({error}): pass one of `kubectl config get-contexts` as --kube-context"
        ) from error
    finally:
        _remove_copies(auth)
    return Credentials(
        context=auth.active_context or "in-cluster",
        server=auth.server.rstrip("/"),
        in_cluster=not auth.active_context,
        tls=tls if isinstance(tls, ssl.SSLContext) else ssl.create_default_context(),
        tls_server_name=auth.tls_server_name,
        proxy=auth.proxy,
        token=(auth.token or "").strip(),
    )


def _remove_copies(auth: KubeAuth) -> None:
    """kr8s writes embedded keys to temporary files and leaves them there."""
    for path, embedded in (
        (auth.client_key_file, "client-key-data" in auth._user),
        (auth.client_cert_file, "client-certificate-data" in auth._user),
        (auth.server_ca_file, "certificate-authority-data" in auth._cluster),
    ):
        if path and embedded and Path(path).parent == Path(tempfile.gettempdir()):
            Path(path).unlink(missing_ok=True)
