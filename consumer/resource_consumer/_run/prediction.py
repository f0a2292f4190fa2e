"""The typical one of many seeded runs on the modelled cluster, with how safe each of its steps is."""

from contextlib import suppress

from .._core.events import Event, Notice, Result, StepAssessed, StepEnded
from .._scenario.checks import refuse
from .._simulation.checks import check_predictable
from .._simulation.margins import MarginSearch
from .._simulation.repeats import Repeats
from .._simulation.simulator import Interrupted, Simulator, fits_in_detail, is_long
from .._simulation.status import introduce_model
from .recorded_run import RecordedRun

_CUT_SHORT = (Result.INTERRUPTED, Result.BROKEN, Result.INVALID)
_ENOUGH_RUNS = 10


class Prediction(RecordedRun):
    def run(self, seed: int | None = None) -> None:
        """Raises as a live run does. With a `seed` it shows that run and not the typical one, and finds no margins."""
        scenario, settings, emit = self.scenario, self.settings, self.stream.emit
        refuse(check_predictable(scenario))
        steps = scenario.resolve(scenario.autoscaler, settings.period)
        simulator: Simulator | None = None
        with self.recording(
            "a model's prediction (nothing runs)", lambda: simulator.now if simulator else 0.0, predicted=True
        ):
            introduce_model(emit, scenario)
            self.warn_about(steps)
            repeats = Repeats(scenario, steps, settings, lambda: self.signal)
            long = is_long(repeats.seconds, settings)
            if long or len(repeats.runs) < _ENOUGH_RUNS:
                runs = f"{len(repeats.runs)} seeded runs" if len(repeats.runs) > 1 else "one seeded run"
                self.stream.notice(f"this is a long scenario, so it gets {runs}{' and no margins' * long}")
            has_margins, seed = seed is None and not long, repeats.typical_seed if seed is None else seed
            margins = MarginSearch(scenario, steps, settings, seed, lambda: self.signal) if has_margins else None

            def assess(event: Event) -> None:
                if isinstance(event, StepEnded) and event.result not in _CUT_SHORT:
                    with suppress(Interrupted):
                        for margin in margins.assess(event) if margins else ():
                            emit(margin)
                        for message, warning in repeats.assess(event.step):
                            emit(StepAssessed(t=event.t, step=event.step, message=message, warning=warning))

            detailed = fits_in_detail(repeats.seconds, settings, repeats.peak)
            simulator = Simulator(scenario, settings, seed, emit, lambda: self.signal, detailed=detailed)
            with self.stream.listening(assess, details=False):
                runner = simulator.run(steps)
            if self.signal:
                raise Interrupted
            if spread := repeats.describe_overload():
                emit(Notice(t=simulator.now, message=spread))
            if doubt := repeats.assess_budget():
                emit(Notice(t=simulator.now, message=doubt, warning=True))
            self.pass_chance = round(repeats.pass_chance or 0.0, 4)
            runner.raise_worst()
            if simulator.budget:
                simulator.budget.verdict().raise_unless_passed()
            self.pass_chance = self.pass_chance if repeats.runs else 1.0
