"""The loop that keeps time. It hands each tick off and waits for nothing but the clock."""

from collections.abc import Callable
from typing import TypeAlias

import anyio

from ..._core.events import TicksMissed
from ..._core.load import Load
from ..._runtime.scheduling import prompt_wakeups
from ..._runtime.stream import Stream
from .dispatcher import Dispatcher
from .grid import Grid
from .resharing import keep_resharing

# Given a tick's due time and the number of the round that will carry it: its load, or None to stop.
Program: TypeAlias = Callable[[float, int], Load | None]


async def pace(grid: Grid, program: Program, dispatcher: Dispatcher, stream: Stream) -> None:
    tick = 0
    with prompt_wakeups():
        async with anyio.create_task_group() as between_ticks:
            between_ticks.start_soon(keep_resharing, grid, dispatcher, stream)
            while True:
                load = program(grid.due(tick), dispatcher.next_round)
                if load is None:
                    break
                dispatcher.send(load, tick=tick, due=grid.due(tick))
                tick = await _wait_for(tick + 1, grid, stream)
            between_ticks.cancel_scope.cancel()
    stream.wake()  # for whoever waits for the program's end


async def _wait_for(tick: int, grid: Grid, stream: Stream) -> int:
    """Sleep until that tick, or the first after it that is not missed, and give its number."""
    while True:
        await stream.clock.sleep_until(grid.due(tick))
        possible = grid.first_possible(tick, stream.clock.now())
        if possible == tick:
            return tick
        stream.emit(TicksMissed(t=stream.clock.now(), first=tick, count=possible - tick))
        tick = possible
