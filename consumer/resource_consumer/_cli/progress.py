"""How far a long job has come: a bar in a terminal, and a few lines anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from .closing import say_aside

_LINES = 4


@contextmanager
def progress_of(job: str) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share that is done."""
    console = Console(stderr=True)
    if console.is_terminal:
        with Progress(console=console, transient=True) as bar:
            task = bar.add_task(job, total=1)
            yield lambda share: bar.update(task, completed=share)
        return
    said = -1

    def say(share: float) -> None:
        nonlocal said
        if int(share * _LINES) > said:
            said = int(share * _LINES)
            say_aside(f"{job}: {said / _LINES:.0%}")

    yield say
