"""Kubeconfig files, merged as kubectl merges them. Python's client libraries drop fields such as `as` unseen."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import yaml
from pydantic import AfterValidator, Base64Bytes, BaseModel, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from .._errors import ConfigError

_File: TypeAlias = Annotated[str, AfterValidator(lambda path, info: str(info.context / path))]
_Data: TypeAlias = Annotated[Base64Bytes, Field(min_length=1)]  # decoding skips what is not base64
_S = TypeVar("_S", bound=BaseModel)


class _Section(BaseModel, alias_generator=lambda name: name.replace("_", "-"), defer_build=True):
    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, data: object) -> object:
        return {key: value for key, value in data.items() if value} if isinstance(data, dict) else data


class _Context(_Section):
    cluster: str
    user: str = ""


class Cluster(_Section):
    server: str = Field(pattern="^https?://")
    certificate_authority: _File = ""
    certificate_authority_data: _Data = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[dict[str, Any]] = []


class Plugin(_Section, alias_generator=to_camel):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: Annotated[str, AfterValidator(lambda name, info: str(info.context / name) if "/" in name else name)]
    args: list[str] = []
    env: list[dict[str, str | None]] = []
    install_hint: str = "install it, or correct `exec.command`"
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class User(_Section):
    client_certificate: _File = ""
    client_certificate_data: _Data = b""
    client_key: _File = ""
    client_key_data: _Data = b""
    token: str = ""
    token_file: _File = Field(default="", alias="tokenFile")
    username: str = ""
    password: str = ""
    exec: Plugin | None = None
    auth_provider: object = None
    as_user: str = Field(default="", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


def kubeconfig_files() -> list[Path]:
    names = os.getenv("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    return [Path(name) for name in names.split(os.pathsep) if name]


class Kubeconfig:
    """The merged kubeconfig files. The first file to use a name wins, and only the entries in use are checked."""

    def __init__(self) -> None:
        self.current_context = ""
        self.entries: dict[tuple[str, str], tuple[Path, Any]] = {}
        for name in kubeconfig_files():
            try:
                self._add(name.absolute())
            except FileNotFoundError:
                continue
            except ConfigError:
                raise
            except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
                # Not the error's own text, which may quote a secret.
                mark = getattr(error, "problem_mark", None)
                line = f":{mark.line + 1}" if mark else ""
                raise ConfigError(f"{name}{line} is not a valid kubeconfig: check its indentation and keys") from None

    def _add(self, path: Path) -> None:
        data = yaml.load(path.read_bytes(), yaml.CSafeLoader) or {}
        self.current_context = self.current_context or str(data.get("current-context") or "")
        for kind in ("context", "cluster", "user"):
            entries = data.get(f"{kind}s") or ()
            if len({entry["name"] for entry in entries}) < len(entries):
                raise ConfigError(f"{path} has two {kind}s of one name: remove one")
            for entry in entries:
                self.entries.setdefault((kind, entry["name"]), (path, entry.get(kind) or {}))

    def select(self, name: str) -> tuple[Cluster, User]:
        if ("context", name) not in self.entries:
            problem = "there is no such context" if name else "none is current"
            raise ConfigError(f"{problem}: pass one of `kubectl config get-contexts` as --kube-context")
        context = self._entry(_Context, "context", name)
        user = self._entry(User, "user", context.user) if context.user else User()
        return self._entry(Cluster, "cluster", context.cluster), user

    def _entry(self, model: type[_S], kind: str, name: str) -> _S:
        if (kind, name) not in self.entries:
            raise ConfigError(f"there is no {kind} {name!r}: add its file to KUBECONFIG")
        path, data = self.entries[kind, name]
        try:
            return model.model_validate(data, context=path.parent)
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, (kind, *problem["loc"])))
            raise ConfigError(f"`{field}` of {name!r}: {problem['msg']}: correct it in {path}") from None
