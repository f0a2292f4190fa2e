"""How a run is to go, as the command line, the library and the fixtures all state it."""

from dataclasses import dataclass, field

from .._core.settings import DEFAULT_PERIOD, DEFAULT_TOLERANCE, Settings
from .._core.units import Duration, parse_period, parse_tolerance
from .._platforms.options import TargetOptions
from .._scenario.scenario import Scenario
from .._views.outputs import Outputs


@dataclass(frozen=True, kw_only=True)
class RunOptions(TargetOptions):
    period: Duration | None = None
    protocol: str = "auto"
    tolerance: float | str = DEFAULT_TOLERANCE
    allow_unverified: bool = False
    outputs: Outputs = field(default_factory=Outputs)

    def settings(self, scenario: Scenario) -> Settings:
        """Give the run's settings, in which options outrank the scenario."""
        period = (scenario.period or DEFAULT_PERIOD) if self.period is None else parse_period(self.period)
        return Settings(period, self.protocol, parse_tolerance(self.tolerance), self.allow_unverified)
