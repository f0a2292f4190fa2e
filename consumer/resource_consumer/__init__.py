"""A load generator for testing autoscalers."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import ConfigError, DeliveryError, ExpectationError, ResourceConsumerError, RunError

if TYPE_CHECKING:
    from ._api.blocking import BlockingResourceConsumer
    from ._api.consumer import ResourceConsumer
    from ._api.plan_scenario import plan_scenario
    from ._api.replicas_seen import ReplicasSeen
    from ._api.run_scenario import run_scenario
    from ._core.events import Event
    from ._views.result import RunResult

__all__ = [
    "BlockingResourceConsumer",
    "ConfigError",
    "DeliveryError",
    "Event",
    "ExpectationError",
    "ReplicasSeen",
    "ResourceConsumer",
    "ResourceConsumerError",
    "RunError",
    "RunResult",
    "plan_scenario",
    "run_scenario",
]

# Loaded on first use: `--help` and the pytest plugin import this package and need none of them.
_LAZY = {
    "BlockingResourceConsumer": "._api.blocking",
    "Event": "._core.events",
    "ReplicasSeen": "._api.replicas_seen",
    "ResourceConsumer": "._api.consumer",
    "RunResult": "._views.result",
    "plan_scenario": "._api.plan_scenario",
    "run_scenario": "._api.run_scenario",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name], __name__), name)
