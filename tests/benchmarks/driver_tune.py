"""How long `tune` takes for a week of traffic."""

from ._figure import Figure
from ._versions import OURS, beside_the_release
from .driver_week import MINUTES, save, scenario, write_trace


def run():
    with beside_the_release() as (folder, release):
        write_trace(folder / "week.csv", MINUTES)
        path = save(folder, "week", scenario(40, {"cpu": {"trace": "week.csv", "peak": 7}}))
        # The release takes minutes, so ours runs before it and after it.
        before, theirs, after = (version.command("tune", path).seconds for version in (OURS, release, OURS))
    ours = (before + after) / 2
    measured = f"{ours:.1f}s, release {theirs:.0f}s: x{theirs / ours:.1f}"
    yield Figure("tune of a week", measured, "15 times faster", theirs >= 15 * ours)
