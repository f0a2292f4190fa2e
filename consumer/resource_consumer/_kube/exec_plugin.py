"""Running a kubeconfig's credential plugin."""

import base64
import json
import os
import shutil
from contextlib import suppress
from subprocess import DEVNULL

import anyio
from pydantic import AwareDatetime, BaseModel
from pydantic.alias_generators import to_camel

from .._errors import ConfigError
from .kubeconfig import Cluster, Plugin


class Login(BaseModel, alias_generator=to_camel, defer_build=True):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: AwareDatetime | None = None


async def run_plugin(plugin: Plugin, cluster: Cluster, authority: bytes) -> Login:
    name = f"the `exec` plugin {plugin.command}"
    command = shutil.which(plugin.command)
    if not command:
        raise ConfigError(f"{name} was not found: {plugin.install_hint}")
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ConfigError(f"{name} has `interactiveMode: Always`: run this in a terminal")
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _describe(cluster, authority)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    env = os.environ | {str(variable.get("name")): variable.get("value") or "" for variable in plugin.env}
    env["KUBERNETES_EXEC_INFO"] = json.dumps(request, default=str)
    # The plugin shares our stderr: a prompt to sign in appears there.
    done = await anyio.run_process(
        [command, *plugin.args], stdin=None if interactive else DEVNULL, stderr=None, env=env, check=False
    )
    if done.returncode:
        raise ConfigError(f"{name} exited with {done.returncode}: see its message above, and log in again")
    with suppress(ValueError, LookupError, TypeError):
        reply = json.loads(done.stdout)
        login = Login.model_validate(reply["status"])
        if reply["apiVersion"] == plugin.api_version and (login.token or login.client_certificate_data):
            return login
    raise ConfigError(f"{name} printed no credential of {plugin.api_version}: check `exec.apiVersion` and `exec.args`")


def _describe(cluster: Cluster, authority: bytes) -> dict[str, object]:
    shared = {"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url", "disable_compression"}
    described = cluster.model_dump(include=shared, by_alias=True, exclude_defaults=True)
    if authority:
        described["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = {entry.get("name"): entry.get("extension") for entry in cluster.extensions}
    return described | {"config": extensions.get("client.authentication.k8s.io/exec")}
