"""What this process holds on each server. Its drivers are meant to add up, so none is other load to another."""

from collections import Counter
from weakref import WeakSet, WeakValueDictionary

from .._core.answers import Answer, Reading
from .._core.load import Load

_ON_SERVER: WeakValueDictionary[str, "WeakSet[Holding]"] = WeakValueDictionary()


class Holding:
    """One channel's lease."""

    def __init__(self) -> None:
        self._levels: Counter[str] = Counter()  # the most that the server may be holding
        self._others: Counter[str] = Counter()
        self._server = ""
        self._neighbours: WeakSet[Holding] = WeakSet()

    def offer(self, share: Load) -> None:
        """A share may take effect before its reply is back."""
        self._levels |= _amounts(share)
        self._tell_neighbours()

    def note(self, answer: Answer, share: Load) -> Answer:
        if isinstance(answer, Reading):
            if answer.id != self._server:
                self._neighbours.discard(self)
                self._server, self._neighbours = answer.id, _ON_SERVER.setdefault(answer.id, WeakSet())
                self._neighbours.add(self)
            self._tell_neighbours()
            answer.ours_elsewhere, self._others, self._levels = dict(self._others), Counter(), _amounts(share)
            self._tell_neighbours()
        return answer

    def _tell_neighbours(self) -> None:
        for each in self._neighbours if len(self._neighbours) > 1 else ():
            each._others |= sum((other._levels for other in self._neighbours if other is not each), Counter())


def _amounts(share: Load) -> Counter[str]:
    return Counter({resource: abs(level) for resource, level in share.levels.items()})
