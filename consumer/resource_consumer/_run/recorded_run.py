"""What a live run and a prediction share: a stream from `run_started` to `run_ended`, and the files that it feeds."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version

from .._core.events import Listener, Result, RunEnded, RunStarted
from .._errors import as_own_error
from .._judging.verdict import Verdict
from .._runtime.stream import Stream
from .._scenario.scenario import Scenario
from .._scenario.steps import Step
from .._views.summary import Summary
from .options import RunOptions


class RecordedRun:
    def __init__(self, scenario: Scenario, options: RunOptions, *listeners: Listener) -> None:
        self.scenario = scenario
        self.settings = options.settings(scenario)
        self.stream = Stream(*listeners)
        self.summary = Summary()
        self.signal = 0  # the one that is ending the run
        self.pass_chance: float | None = None
        self.files = [*scenario.files]  # all that the run reads
        self._outputs = options.outputs

    def warn_about(self, steps: Sequence[Step]) -> None:
        for warning in dict.fromkeys(warning for step in steps for warning in step.warnings):
            self.stream.notice(warning, warning=True)

    @contextmanager
    def recording(
        self, target: str, now: Callable[[], float], *, predicted: bool = False, own_autoscaler: bool = False
    ) -> Iterator[None]:
        """However the block ends, the stream ends with `run_ended` and the files are written."""
        started = RunStarted(
            t=0.0,
            version=version("resource-consumer"),
            started_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            target=target,
            period=self.settings.period,
            tolerance=self.settings.tolerance,
            name=self.scenario.name,
            steps=[step.name for step in self.scenario.steps],
            scenario=self.scenario.source,
            predicted=predicted,
            least_seconds=self.scenario.least_seconds,
            own_autoscaler=own_autoscaler or predicted,
        )
        verdict = Verdict(Result.PASSED)
        status = 0
        with self._outputs.open(self.summary, self.files) as listeners, self.stream.listening(*listeners):
            try:
                self.stream.emit(started)
                yield
            except BaseException as error:
                verdict = Verdict.of(error)
                interrupted = verdict.result is Result.INTERRUPTED
                status = 128 + (self.signal or signal.SIGINT) if interrupted else as_own_error(error).exit_status
                raise
            finally:
                self.stream.emit(
                    RunEnded(
                        t=now(),
                        result=verdict.result,
                        exit_status=status,
                        cause=verdict.cause,
                        message=verdict.message,
                        pass_chance=self.pass_chance,
                    )
                )
