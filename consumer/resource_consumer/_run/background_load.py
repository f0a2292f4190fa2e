"""A run's background half: platform, pacing and judging, from set-up to release."""

from collections.abc import Callable
from types import TracebackType
from typing import Self

import anyio
import anyio.lowlevel
from anyio.abc import TaskStatus

from .._core.settings import Settings
from .._errors import ResourceConsumerError, as_own_error
from .._judging.platform_state import PlatformState
from .._platforms.base import Platform
from .._runtime.stream import Stream
from .block_exit import exit_arguments, only_cancellation, raise_or_note
from .live_queue import LiveQueue
from .pacing.dispatcher import Dispatcher
from .pacing.grid import Grid
from .pacing.pacer import Program, pace


class BackgroundLoad:
    """Tick 0 goes out on entry. A failure in the background cancels the block and is raised on leaving it."""

    dispatcher: Dispatcher

    def __init__(self, platform: Platform, settings: Settings, stream: Stream, state: PlatformState) -> None:
        self.failure: ResourceConsumerError | None = None
        self.queue = LiveQueue(platform, settings.period, stream.emit)
        self.running = False
        self._left_normally = False
        self._platform = platform
        self._settings = settings
        self._stream = stream
        self._state = state

    def sending(self, program: Program, prepare: Callable[[], None]) -> Self:
        """Set what the block sends. `prepare` is called once the platform is open, and may still refuse the run."""
        self._program = program
        self._prepare = prepare
        return self

    async def __aenter__(self) -> Self:
        for caveat in self._platform.caveats:
            self._stream.notice(caveat, warning=True)
        self._stop = anyio.Event()
        self._tasks = await anyio.create_task_group().__aenter__()
        try:
            await self._tasks.start(self._run)
        except BaseException as error:
            await self.__aexit__(*exit_arguments(error))
            raise
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.running = False
        self._left_normally = error is None
        self._stop.set()
        cancelled_by_us = await self._tasks.__aexit__(*only_cancellation(error))
        raise_or_note(self.failure, error, outranks_error=bool(cancelled_by_us))

    async def _run(self, task_status: TaskStatus[None]) -> None:
        started = False

        def report_started() -> None:
            nonlocal started
            if self.failure:
                raise self.failure
            # From here on only `_stop` ends the run, so that the load is released however the block is left.
            scope.shield = True
            started = True
            self.running = True
            task_status.started()

        usual_handler = self._stream.on_failure
        self._stream.on_failure = self._fail
        with anyio.CancelScope() as scope:
            try:
                async with self._platform.open(self._stream, self._settings):
                    self._prepare()
                    await self._drive(report_started)
            except Exception as error:
                self._fail(error)
            finally:
                self._stream.on_failure = usual_handler
        if self.failure and not started:
            raise self.failure

    async def _drive(self, report_started: Callable[[], None]) -> None:
        with anyio.CancelScope() as requests_scope, self._stream.listening(self.queue, details=False):
            async with anyio.create_task_group() as requests:
                self.dispatcher = Dispatcher(
                    self._platform, self._settings, self._stream, self._state, self.queue, requests
                )
                await anyio.lowlevel.checkpoint()  # the last moment to be cancelled with no load sent
                try:
                    async with anyio.create_task_group() as pacing:
                        self._stream.clock.start()
                        pacing.start_soon(
                            pace, Grid(self._settings.period), self._program, self.dispatcher, self._stream
                        )
                        await anyio.lowlevel.cancel_shielded_checkpoint()
                        report_started()
                        await self._stop.wait()
                        pacing.cancel_scope.cancel()
                except Exception as error:
                    self._fail(error)
                finally:
                    requests_scope.shield = True  # a platform that broke has cancelled this task
                    await self.dispatcher.release(is_aborted=not self._left_normally)

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or as_own_error(error)
        self._stop.set()
        if self.running:
            self.running = False
            self._tasks.cancel_scope.cancel()
