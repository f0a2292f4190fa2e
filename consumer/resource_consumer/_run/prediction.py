"""A run on the modelled cluster, with each step's margins."""

from .._scenario.checks import refuse
from .._simulation.checks import check_predictable
from .._simulation.cluster import Phases
from .._simulation.margins import MarginSearch
from .._simulation.simulator import Interrupted, Simulator
from .._simulation.status import introduce_model
from .recorded_run import RecordedRun


class Prediction(RecordedRun):
    def run(self) -> None:
        """Raises as a live run does."""
        scenario, settings, emit = self.scenario, self.settings, self.stream.emit
        refuse(check_predictable(scenario))
        steps = scenario.resolve(scenario.autoscaler, settings.period)
        simulator = Simulator(scenario, settings, Phases(), emit, lambda: self.signal)
        margins = MarginSearch(scenario, steps, settings, emit, lambda: self.signal)
        with self.recording("a model's prediction (nothing runs)", lambda: simulator.now, predicted=True):
            introduce_model(emit, scenario)
            self.warn_about(steps)
            with self.stream.listening(margins, details=False):
                runner = simulator.run(steps)
            self.pass_chance = round(margins.pass_chance(), 4)
            if self.signal:
                raise Interrupted
            runner.raise_worst()
