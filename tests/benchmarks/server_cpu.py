"""How closely CPU follows the level, beside stress-ng."""

from statistics import fmean

import psutil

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
            psutil.cpu_percent()  # starts the interval that the next call reports on
            windows = millicores_by_window(server.process.pid)
            idle = 100 - psutil.cpu_percent()
        mean, rms = fmean(windows), rms_error(windows, asked)
        measured = f"{mean:.2f}m, machine {idle:.0f}% idle"  # tells a starved run from a wrong one
        yield Figure(f"{asked}m, mean", measured, f"within {allowed}m", abs(mean - asked) <= allowed)
        goal = (f"{_RMS_GOAL_AT_250}m or less", rms <= _RMS_GOAL_AT_250) if asked == 250 else ()
        yield Figure(f"{asked}m, rms error of 1 s windows", f"{rms:.2f}m", *goal)

    for asked in (20, 250, 1500):  # stress-ng takes whole percents, so it cannot be asked for 5m
        with stress_ng(asked) as pid:
            windows = millicores_by_window(pid)
        yield Figure(
            f"stress-ng: {asked}m, mean and rms error", f"{fmean(windows):.1f}m, {rms_error(windows, asked):.1f}m"
        )
