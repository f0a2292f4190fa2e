"""What holds for a whole run, whichever way it was started."""

import os
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

from .._errors import ConfigError
from .load import CPU, MEMORY
from .units import MIB, format_duration

Protocol: TypeAlias = Literal["auto", "lease", "upstream"]

DEFAULT_PERIOD = 5.0
DEFAULT_TOLERANCE = 0.05
RESHARE_GAP = 0.05  # the least time between sharing a load out anew and the next send
TOKEN_VARIABLE = "RESOURCE_CONSUMER_TOKEN"
_LEAST_MARGIN = {CPU: 5.0, MEMORY: 2.0 * MIB}


@dataclass(frozen=True, slots=True)
class Settings:
    period: float = DEFAULT_PERIOD
    protocol: str = "auto"
    tolerance: float = DEFAULT_TOLERANCE
    allow_unverified: bool = False
    token: str = field(default_factory=lambda: os.environ.get(TOKEN_VARIABLE, "").strip(), repr=False)

    def __post_init__(self) -> None:
        if self.protocol not in get_args(Protocol):
            raise ConfigError(f"{self.protocol!r} is not a protocol: choose auto, lease or upstream")
        if self.protocol == "upstream":
            self.require_whole_second_period()
        if not (self.token.isascii() and self.token.isprintable()):
            raise ConfigError(f"{TOKEN_VARIABLE} cannot be sent in a header: use printable ASCII only")

    def require_whole_second_period(self) -> None:
        if self.period % 1:
            raise ConfigError(
                f"upstream's protocol has whole seconds only and cannot express a period of "
                f"{format_duration(self.period)}: use one such as {max(1, round(self.period))}s"
            )

    @property
    def lease_seconds(self) -> float:
        return max(5 * self.period, 5.0)

    @property
    def patience(self) -> float:
        """Say how long a reply may take: at most ten periods, which bounds the requests in flight to a replica."""
        return max(self.period, min(2.0, 10 * self.period))

    def margin(self, resource: str, asked: float) -> float:
        """Say how far a measurement may be from `asked`."""
        return max(self.tolerance * abs(asked), _LEAST_MARGIN.get(resource, 0.0005))
