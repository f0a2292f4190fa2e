"""A load generator for testing autoscalers."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import ConfigError, DeliveryError, ExpectationError, ResourceConsumerError, RunError

if TYPE_CHECKING:
    from ._api.consumer import ResourceConsumer
    from ._api.run_scenario import run_scenario
    from ._core.events import Event

__all__ = [
    "ConfigError",
    "DeliveryError",
    "Event",
    "ExpectationError",
    "ResourceConsumer",
    "ResourceConsumerError",
    "RunError",
    "run_scenario",
]

# Loaded on first use: `--help` and the pytest plugin import this package and need none of them.
_LAZY = {"Event": "._core.events", "ResourceConsumer": "._api.consumer", "run_scenario": "._api.run_scenario"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name], __name__), name)
