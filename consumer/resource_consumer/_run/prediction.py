"""The typical one of many seeded runs on the modelled cluster, with how safe each of its steps is."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from .._core.events import Event, Notice, Result, StepAssessed, StepEnded
from .._errors import ExpectationError
from .._scenario.checks import refuse
from .._scenario.steps import Step
from .._simulation.checks import check_predictable
from .._simulation.compiling import prepare_engine
from .._simulation.margins import MARGIN_RUNS, MarginSearch, budget_margin, can_search, loads_with_margins
from .._simulation.repeats import Repeats, blame_nodes, most_runs, syncs_in
from .._simulation.simulator import Interrupted, Simulator, fits_in_detail
from .._simulation.status import introduce_model
from .recorded_run import RecordedRun

_CUT_SHORT = (Result.INTERRUPTED, Result.BROKEN, Result.INVALID)


class Prediction(RecordedRun):
    repeats: Repeats
    _shown: Simulator | None = None

    def run(self, progress: Callable[[str], None] = lambda _: None, *, with_margins: bool = True) -> None:
        """Raises as a live run does. `progress` is told of the engine's compiling, which is no part of the record."""
        scenario = self.scenario
        refuse(check_predictable(scenario))
        steps = scenario.resolve(scenario.autoscaler, self.settings.period)
        with self.recording("a model's prediction (nothing runs)", self._now, predicted=True):
            introduce_model(self.stream.emit, scenario)
            self.warn_about(steps)
            prepare_engine(syncs_in(scenario) * (most_runs(scenario) + MARGIN_RUNS), progress, self._check_stop)
            self.repeats = Repeats(scenario, steps, self.settings, self._is_stopped)
            for message, warning in self.repeats.assess_number():
                self.stream.notice(message, warning=warning)
            self._show_typical_run(steps, with_margins=with_margins)

    def _show_typical_run(self, steps: Sequence[Step], *, with_margins: bool) -> None:
        scenario = self.scenario
        repeats = self.repeats
        seed = repeats.typical.seed
        margins = None
        if with_margins and any(loads_with_margins(scenario, step) for step in steps):
            if can_search(repeats.typical):
                margins = MarginSearch(scenario, steps, self.settings, seed, self._is_stopped)
            else:
                self.stream.notice("a search for each step's margin would take too long")
        detailed = fits_in_detail(repeats.seconds, self.settings, repeats.peak)
        self._shown = Simulator(scenario, self.settings, seed, self.stream.emit, self._is_stopped, detailed=detailed)
        with self.stream.listening(partial(self._assess_step, margins), details=False):
            runner = self._shown.run(steps)
        self._check_stop()
        if self._shown.budget:
            self._assess_budget(steps, with_margin=with_margins)
        self.pass_chance = round(repeats.pass_chance, 4)
        try:
            runner.raise_worst()
            if self._shown.budget:
                self._shown.budget.verdict().raise_unless_passed()
        except ExpectationError as error:
            if cause := blame_nodes(scenario, steps, self.settings, seed, self._is_stopped):
                first, *rest = str(error).split("\n")
                raise ExpectationError("\n".join([f"{first}. {cause}", *rest])) from None
            raise

    def _assess_step(self, margins: MarginSearch | None, event: Event) -> None:
        if not isinstance(event, StepEnded) or event.result in _CUT_SHORT:
            return
        with suppress(Interrupted):
            if margins:
                for margin in margins.assess(event):
                    self.stream.emit(margin)
            for message, warning in self.repeats.assess(event.step):
                self.stream.emit(StepAssessed(t=event.t, step=event.step, message=message, warning=warning))

    def _assess_budget(self, steps: Sequence[Step], *, with_margin: bool) -> None:
        typical = self.repeats.typical
        said = [(self.repeats.describe_service(), False), (self.repeats.assess_budget(), True)]
        if with_margin and typical.budget in (Result.PASSED, Result.FAILED):
            said.append(budget_margin(self.scenario, steps, self.settings, self.repeats, self._is_stopped))
        for message, warning in said:
            if message:
                self.stream.emit(Notice(t=self._now(), message=message, warning=warning))

    def _now(self) -> float:
        return self._shown.now if self._shown else 0.0

    def _is_stopped(self) -> bool:
        return bool(self.signal)

    def _check_stop(self) -> None:
        if self.signal:
            raise Interrupted
