"""From times on a wall clock to moments, across the clock's changes."""

from datetime import UTC, datetime, tzinfo
from functools import cache
from operator import gt, lt

from .series import Floats, count_pairs, floats

_QUARTER_HOUR = 900  # every clock changes on one


def in_zone(walls: Floats, zone: tzinfo, *, may_repeat: bool) -> Floats:
    """Convert wall-clock times in `zone` to seconds since 1970.

    Only the rows' order tells an autumn hour from its repeat. With `may_repeat`, rows share times anyway.
    """

    @cache
    def offsets(quarter: float) -> tuple[float, float]:
        wall = datetime.fromtimestamp(quarter * _QUARTER_HOUR, UTC)
        first, second = (wall.timestamp() - wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        return first, min(first, second)

    newest_first = count_pairs(gt, walls) > count_pairs(lt, walls)
    moments = floats()
    before = None
    repeated = False
    for wall in reversed(walls) if newest_first else walls:
        first, second = offsets(wall // _QUARTER_HOUR)
        if first == second:
            before = None
            repeated = False
        else:
            if before is not None and (wall < before or (wall == before and not may_repeat)):
                repeated = True
            before = wall
        moments.append(wall - (second if repeated else first))
    return moments[::-1] if newest_first else moments
