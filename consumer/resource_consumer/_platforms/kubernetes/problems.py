"""How much a finding of the checks weighs. A plain text stops a run."""

from collections.abc import Sequence

from ..._runtime.stream import Stream
from ..._scenario.checks import refuse


class Caution(str):
    """Only a warning."""


class Obstacle(Caution):
    """`doctor` fails on it. A run goes ahead with a warning, since it may pass or be the very thing under test."""


def report(problems: Sequence[str], stream: Stream, *, strictly: bool = False) -> None:
    stops = [each for each in problems if not isinstance(each, Caution) or (strictly and isinstance(each, Obstacle))]
    for problem in problems:
        if problem not in stops:
            stream.notice(problem, warning=True)
    refuse(stops)
