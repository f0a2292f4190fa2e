"""How long the whole `plan` command takes for an hour of scenario, and on a fresh install."""

import tempfile

from ._figure import Figure, Limit
from ._versions import COMPILE, OURS, beside_the_release, medians, time_plans
from .driver_week import save

TURNS = 3
TARGET = {"type": "Utilization", "averageUtilization": 50}
WAVE = [
    {"cpu": "250m", "for": "5m", "expect": {"replicas": [3, 4]}},
    {"cpu": {"ramp_to": "460m"}, "for": "5m"},
    {"cpu": "60m", "for": "10m", "expect": {"replicas": 1}},
]
NINE_STEPS = [{"repeat": 3, "steps": WAVE}]
HOURS = {
    "nine steps, three of them ramps": {"steps": NINE_STEPS},
    "sixty steps": {"steps": [{"repeat": 30, "steps": [{"cpu": "250m", "for": "1m"}, {"cpu": "460m", "for": "1m"}]}]},
    "one ramp of CPU and memory": {"steps": [{"cpu": {"ramp_to": "560m"}, "memory": {"ramp_to": "1Gi"}, "for": "1h"}]},
    "40 replicas, then 20": {"steps": [{"cpu": "4", "for": "30m"}, {"cpu": "2", "for": "30m"}]},
    "one ramp to 80 replicas": {"steps": [{"cpu": {"ramp_to": "8"}, "for": "1h"}]},
    "the nine steps at a period of 2s": {"steps": NINE_STEPS, "period": "2s"},
    "the nine steps at a period of 1s": {"steps": NINE_STEPS, "period": "1s"},
}
SHORT = {
    "one tick": {"steps": [{"cpu": "50m", "for": "5s"}]},
    "up and down": {"steps": [{"cpu": "250m", "expect": {"replicas": [3, 4]}}, WAVE[2]]},
}


def save_all(folder, scenarios):
    hpa = {"maxReplicas": 100, "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": TARGET}}]}
    setup = {"workload": {"requests": {"cpu": "200m"}}, "hpa": hpa}
    return {name: save(folder, name, setup | scenario) for name, scenario in scenarios.items()}


def with_an_empty_cache(start, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        return start(*arguments, XDG_CACHE_HOME=cache).seconds


def run():
    with beside_the_release() as (folder, release):
        paths = save_all(folder, HOURS)
        times = time_plans(TURNS, (OURS, release), paths.values())
        for name, path in paths.items():
            ours, theirs = times[OURS, path], times[release, path]
            measured = f"{ours:.2f}s, release {theirs:.2f}s: x{ours / theirs:.1f}"
            limit = Limit("x2.5", ours <= 2.5 * theirs, "each seeded run's steps are judged uncompiled")
            yield Figure(f"an hour: {name}", measured, "under 2s", ours < 2, limit)
        for name, path in save_all(folder, SHORT).items():
            jobs = {
                version: lambda version=version, path=path: with_an_empty_cache(version.command, "plan", path)
                for version in (OURS, release)
            }
            ours, theirs = medians(TURNS, jobs).values()
            measured = f"{ours:.2f}s, release {theirs:.2f}s: x{ours / theirs:.1f}"
            yield Figure(f"with an empty cache: {name}", measured, "at most x2", ours <= 2 * theirs)
    first = with_an_empty_cache(OURS.python, "-c", COMPILE)
    limit = Limit("60s", first < 60, "the machine's speed swings twofold")
    yield Figure("the first compile", f"{first:.1f}s", "under 30s", first < 30, limit)
