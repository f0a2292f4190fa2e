"""How closely CPU follows the level, beside stress-ng."""

from statistics import fmean

from tests.server.process import running_server

from ._figure import Figure
from ._outside import millicores_by_window, rms_error, stress_ng

# asked: the most that the mean may be off, in millicores
_MEAN_GOALS = {5: 0.5, 20: 0.5, 250: 0.5, 1500: 15}
_RMS_GOAL_AT_250 = 0.6


def run():
    for asked, allowed in _MEAN_GOALS.items():
        with running_server() as server:
            server.request("POST", f"/ConsumeCPU?millicores={asked}&durationSec=60")
            windows = millicores_by_window(server.process.pid)
        mean, rms = fmean(windows), rms_error(windows, asked)
        yield Figure(f"{asked}m, mean", f"{mean:.2f}m", f"within {allowed}m", abs(mean - asked) <= allowed)
        goal = (f"{_RMS_GOAL_AT_250}m or less", rms <= _RMS_GOAL_AT_250) if asked == 250 else ()
        yield Figure(f"{asked}m, rms error of 1 s windows", f"{rms:.2f}m", *goal)

    for asked in (20, 250, 1500):  # stress-ng takes whole percents, so it cannot be asked for 5m
        with stress_ng(asked) as pid:
            windows = millicores_by_window(pid)
        yield Figure(
            f"stress-ng: {asked}m, mean and rms error", f"{fmean(windows):.1f}m, {rms_error(windows, asked):.1f}m"
        )
