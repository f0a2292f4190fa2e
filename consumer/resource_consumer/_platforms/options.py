"""What a platform is told besides the scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Target: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True, kw_only=True)
class TargetOptions:
    target: Target = None
    replicas: int | str | None = None
    kube_context: str | None = None
    namespace: str | None = None
    inject: bool = False
    image: str | None = None
    install_metrics_api: bool = False
