"""How grave a problem that the checks find is. One that is a plain `str` stops a run."""

from collections.abc import Sequence

from ..._runtime.stream import Stream
from ..._scenario.checks import refuse


class Caution(str):
    """A problem that is only a warning."""


class Obstacle(Caution):
    """A problem that fails `doctor`. A run only warns of it, since it may go away or be the very thing under test."""


def report(problems: Sequence[str], stream: Stream, *, strictly: bool = False) -> None:
    """Warn of the lesser problems, and raise the others. With `strictly`, an `Obstacle` is raised too."""
    stops = [each for each in problems if not isinstance(each, Caution) or (strictly and isinstance(each, Obstacle))]
    for problem in problems:
        if problem not in stops:
            stream.notice(problem, warning=True)
    refuse(stops)
