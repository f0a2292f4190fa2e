"""Runs a script from set-up to verdict. However that goes, the stream ends with a `RunEnded`."""

import asyncio
from collections.abc import Callable, Sequence

import anyio.lowlevel

from .._core.events import Result, RunEnded, StepEnded
from .._core.settings import Settings
from .._errors import ConfigError, DeliveryError, ExpectationError, ResourceConsumerError, as_own_error
from .._judging.platform_state import PlatformState
from .._judging.step_check import Verdict, result_of
from .._judging.step_runner import StepRunner
from .._platforms.base import Platform
from .._runtime.stream import Stream
from .._scenario.steps import Script
from .background_load import BackgroundLoad


async def run_script(
    script: Script,
    platform: Platform,
    settings: Settings,
    stream: Stream,
    interrupted_status: Callable[[], int] = lambda: 130,
) -> list[StepEnded]:
    """Return each step's verdict if all passed, or raise the error that outranks the others."""
    observations = PlatformState()
    director = StepRunner(script, platform, observations, settings, stream)
    engine = BackgroundLoad(platform, settings, stream, director.load_at, director.prepare)
    engine.announce(name=script.name, steps=[step.name for step in script.steps], scenario=script.source)
    with stream.listening(observations, details=False), stream.listening(director, details=False):
        try:
            async with engine:
                await director.wait_for_last_step()
            director.finish()
            await anyio.lowlevel.checkpoint()  # a listener may have been long over the last verdict
            raise_worst(director.verdicts, len(script.steps))
        except (Exception, asyncio.CancelledError) as error:
            ended = run_ended(error, stream.clock.now(), interrupted_status())
            director.finish(Verdict(ended.result, ended.cause, ended.message))
            stream.emit(ended)
            raise
    stream.emit(run_ended(None, stream.clock.now()))
    return director.verdicts


def raise_worst(verdicts: Sequence[StepEnded], steps: int) -> None:
    worst = max(verdicts, key=lambda verdict: list(Result).index(verdict.result))
    prefix = f"step {worst.step + 1} ({worst.name}): " if steps > 1 else ""
    Verdict(worst.result, worst.cause, worst.message).raise_unless_passed(prefix)


def run_ended(error: BaseException | None, now: float, interrupted_status: int = 130) -> RunEnded:
    if error is None:
        return RunEnded(t=now, result=Result.PASSED, exit_status=0)
    if not isinstance(error, Exception):
        return RunEnded(
            t=now, result=Result.INTERRUPTED, exit_status=interrupted_status, message="stopped before the end"
        )
    own = as_own_error(error)
    cause = own.cause if isinstance(own, DeliveryError) else ""
    return RunEnded(t=now, result=_result(own), exit_status=own.exit_status, cause=cause, message=str(own))


def _result(error: ResourceConsumerError) -> Result:
    if isinstance(error, DeliveryError):
        return result_of(error)
    if isinstance(error, ExpectationError):
        return Result.FAILED
    return Result.INVALID if isinstance(error, ConfigError) else Result.BROKEN
