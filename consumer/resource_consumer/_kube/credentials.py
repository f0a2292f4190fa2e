"""Where the API server is and who we are to it, decided as kubectl decides."""

import base64
import math
import os
import ssl
import tempfile
import time
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import anyio
import anyio.to_thread
import httpx

from .._errors import ConfigError
from .exec_plugin import run_plugin
from .kubeconfig import Cluster, Kubeconfig, User
from .proxy import choose_proxy

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TOKEN_FILE_LIFE = 120.0  # so that it is read again every minute


@dataclass(frozen=True, slots=True)
class Credentials:
    context: str
    server: str
    in_cluster: bool
    tls: ssl.SSLContext
    tls_server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    expires_at: float = math.inf  # by the event loop's clock


async def load_credentials(context: str | None) -> Credentials:
    try:
        config = await anyio.to_thread.run_sync(Kubeconfig)
        context = context or config.current_context
        # A named context must never fall back to the cluster that this process happens to run in.
        if not context and not config.entries and os.getenv("KUBERNETES_SERVICE_HOST"):
            return await _log_in("", *_service_account())
        return await _log_in(context, *config.select(context))
    except (OSError, ValueError, httpx.InvalidURL) as error:
        which = f"context {context!r}" if context else "a Kubernetes context"
        fix = "" if isinstance(error, ConfigError) else ": check the kubeconfig and the files that it names"
        raise ConfigError(f"cannot load {which}: {error}{fix}") from error


def _service_account() -> tuple[Cluster, User]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.getenv("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster.model_validate({"server": server, "certificate-authority": "ca.crt"}, context=_SERVICE_ACCOUNT)
    return cluster, User.model_validate({"tokenFile": "token"}, context=_SERVICE_ACCOUNT)


async def _log_in(context: str, cluster: Cluster, user: User) -> Credentials:
    headers = _impersonation(user)
    life = math.inf
    proxy = choose_proxy(cluster.server, cluster.proxy_url)
    if cluster.server.startswith("http://"):
        user = User()  # no secret goes out in the clear
    if user.auth_provider:
        raise ConfigError("`auth-provider` is not supported: use an `exec` plugin, such as kubelogin")
    authority = _read("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    if authority and cluster.insecure_skip_tls_verify:
        raise ConfigError("`insecure-skip-tls-verify` contradicts `certificate-authority`: remove one")
    certificate = _read("client-certificate", user.client_certificate, user.client_certificate_data)
    key = _read("client-key", user.client_key, user.client_key_data) if certificate else b""
    token = user.token
    if user.token_file and (not token or os.path.exists(user.token_file)):
        token = Path(user.token_file).read_text("utf-8").strip()
        life = _TOKEN_FILE_LIFE
    if token and user.username:
        raise ConfigError("there is both a token and a `username`: remove one")
    if user.exec and not (token or user.username or certificate):
        login = await run_plugin(user.exec, cluster, authority)
        token = login.token or ""
        certificate = (login.client_certificate_data or "").encode()
        key = (login.client_key_data or "").encode()
        life = login.expiration_timestamp.timestamp() - time.time() if login.expiration_timestamp else math.inf
    if token or user.username:
        basic = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        headers.append(("Authorization", f"Bearer {token.strip()}" if token else f"Basic {basic}"))
    if broken := [name for name, value in headers if not value.isprintable()]:
        raise ConfigError(f"the value for {broken[0]} has a line break or a control character: remove it")
    return Credentials(
        context=context or "in-cluster",
        server=cluster.server.rstrip("/"),
        in_cluster=not context,
        tls=_tls(authority, cluster.insecure_skip_tls_verify, certificate, key),
        tls_server_name=cluster.tls_server_name,
        proxy=proxy,
        headers=tuple(headers),
        expires_at=anyio.current_time() + life,
    )


def _read(name: str, path: str, data: bytes) -> bytes:
    if path and data:
        raise ConfigError(f"there is both `{name}` and `{name}-data`: remove one")
    return Path(path).read_bytes() if path else data


def _impersonation(user: User) -> list[tuple[str, str]]:
    fields = {"User": [user.as_user], "Uid": [user.as_uid], "Group": user.as_groups}
    fields |= {f"Extra-{quote(key, safe='')}": values for key, values in user.as_user_extra.items()}
    headers = [(f"Impersonate-{name}", value) for name, values in fields.items() for value in values if value]
    if headers and not user.as_user:
        raise ConfigError("`as-uid`, `as-groups` and `as-user-extra` need a user: add `as`")
    return headers


@lru_cache(maxsize=1)  # a renewal that changes only the token keeps its context, and so its connections
def _tls(authority: bytes, insecure: bool, certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not `create_default_context`, which from Python 3.13 refuses certificates that many clusters have.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the authority may be an intermediate one
    if insecure:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif authority:
        tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    else:
        tls.load_default_certs()
    if certificate:
        # `ssl` reads keys from files only, and on Windows not from one that is open. The folder is private.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "client.pem")
            file.write_bytes(certificate + b"\n" + key)
            try:
                tls.load_cert_chain(file, password="")
            except ssl.SSLError:
                raise ConfigError("`client-certificate` and `client-key` are no pair: give both, as PEM") from None
    return tls
