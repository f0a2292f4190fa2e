"""What this process holds on each server. Its drivers are meant to add up, so none is other load to another."""

from collections import Counter
from weakref import WeakSet, WeakValueDictionary

from .._core.answers import Answer, Reading
from .._core.load import Load

_ON_SERVER: WeakValueDictionary[str, "WeakSet[LeaseTracker]"] = WeakValueDictionary()


class LeaseTracker:
    """Follows one channel's lease, and those that this process's other channels have on the same server."""

    def __init__(self) -> None:
        self._levels: Counter[str] = Counter()  # the most that the server may be holding
        self._others: Counter[str] = Counter()  # the most that the neighbours have held since the last reading
        self._server = ""
        self._neighbours: WeakSet[LeaseTracker] = WeakSet()

    def offer(self, share: Load) -> None:
        """Note a share as it is sent, since it may take effect before its reply is back."""
        self._levels |= _amounts(share)
        self._tell_neighbours()

    def note(self, answer: Answer, share: Load) -> Answer:
        """Give `answer`, with the neighbours' load filled in if it is a reading."""
        if not isinstance(answer, Reading):
            return answer
        if answer.id != self._server:
            self._neighbours.discard(self)
            self._server = answer.id
            self._neighbours = _ON_SERVER.setdefault(answer.id, WeakSet())
            self._neighbours.add(self)
        self._tell_neighbours()
        answer.ours_elsewhere = dict(self._others)
        self._others = Counter()
        self._levels = _amounts(share)
        self._tell_neighbours()
        return answer

    def _tell_neighbours(self) -> None:
        if len(self._neighbours) < 2:
            return
        for each in self._neighbours:
            each._others |= sum((other._levels for other in self._neighbours if other is not each), Counter())


def _amounts(share: Load) -> Counter[str]:
    return Counter({resource: abs(level) for resource, level in share.levels.items()})
