"""How long `tune` takes for a week of traffic."""

from ._figure import Figure, Limit
from ._versions import OURS, beside_the_release
from .driver_week import MINUTES, save, scenario, write_trace

MOST_SECONDS = 15


def run():
    with beside_the_release() as (folder, release):
        write_trace(folder / "week.csv", MINUTES)
        written = scenario(40, {"cpu": {"trace": "week.csv", "peak": 7}})
        path = save(folder, "week", written)
        # The release takes minutes, so ours runs before it and after it.
        before, theirs, after = (version.command("tune", path).seconds for version in (OURS, release, OURS))
        # Under these, there is a proposal to judge.
        loose, tight = (
            OURS.command("tune", save(folder, "budget", written | {"budget": {"overloaded": bound}})).seconds
            for bound in ("3h", "1m")
        )
    ours = (before + after) / 2
    measured = f"{ours:.1f}s, release {theirs:.0f}s: x{theirs / ours:.1f}"
    limit = Limit("10 times faster", theirs >= 10 * ours, "today's figures alone take 100 runs")
    yield Figure("tune of a week", measured, "15 times faster", theirs >= 15 * ours, limit)
    for what, seconds in (("with a saving", loose), ("with a repair", tight)):
        yield Figure(f"tune of a week, {what}", f"{seconds:.1f}s", f"{MOST_SECONDS}s", seconds <= MOST_SECONDS)
