"""The loop that keeps time. It hands each tick off and waits for nothing but the clock."""

from collections.abc import Callable
from typing import TypeAlias

from ..._core.events import TicksMissed
from ..._core.load import Load
from ..._runtime.stream import Stream
from .dispatcher import Dispatcher
from .grid import Grid

# Given a tick's due time and the number of the round that will carry it: its load, or None to stop.
Program: TypeAlias = Callable[[float, int], Load | None]


async def pace(grid: Grid, program: Program, dispatcher: Dispatcher, stream: Stream) -> None:
    clock = stream.clock
    tick = 0
    while (load := program(grid.due(tick), dispatcher.next_round)) is not None:
        dispatcher.send(load, tick=tick, due=grid.due(tick))
        tick += 1
        while True:
            await clock.sleep_until(grid.due(tick))
            possible = grid.first_possible(tick, clock.now())
            if possible == tick:
                break
            stream.emit(TicksMissed(t=clock.now(), first=tick, count=possible - tick))
            tick = possible
    stream.wake()  # for whoever waits for the program's end
