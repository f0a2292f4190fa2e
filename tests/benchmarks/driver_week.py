"""How long `plan` takes for a week of traffic, in process and as a whole command."""

import json
import math
import random
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from resource_consumer import plan_scenario

from ._figure import Figure
from .driver_help import time_once

MINUTES = 7 * 24 * 60
TARGET = {"type": "Utilization", "averageUtilization": 70}
TURNS = 5


def write_trace(path, minutes):
    """A daily cycle with 5% of noise, and a burst about twice a day."""
    rng, burst, lines = random.Random(1), 0.0, ["time,requests"]
    for minute in range(minutes):
        burst = burst * 0.95 + (rng.random() < 1 / 720)
        value = (1.3 - math.cos(minute * math.tau / 1440) + burst) * rng.gauss(1, 0.05)
        lines.append(f"{(datetime(2026, 3, 2, tzinfo=UTC) + timedelta(minutes=minute)).isoformat()},{value:.4f}")
    path.write_text("\n".join(lines))


def scenario(pods, step):
    metrics = [{"type": "Resource", "resource": {"name": "cpu", "target": TARGET}}]
    hpa = {"minReplicas": 2, "maxReplicas": pods, "metrics": metrics}
    return {"workload": {"replicas": 2, "requests": {"cpu": "500m"}}, "hpa": hpa, "steps": [step]}


def in_process(path):
    start = time.perf_counter()
    assert plan_scenario(path).result == "passed"
    return time.perf_counter() - start


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_trace(folder / "week.csv", MINUTES)
        write_trace(folder / "month.csv", 4 * MINUTES)
        cases = {"one tick": scenario(20, {"cpu": "50m", "for": "5s"})}
        for pods in (20, 400):
            peak = f"{pods * 350}m"
            wave = {"low": f"{pods * 35}m", "high": peak, "every": "24h"}
            cases[f"a trace, {pods} pods"] = scenario(pods, {"cpu": {"trace": "week.csv", "peak": peak}})
            cases[f"a wave, {pods} pods"] = scenario(pods, {"cpu": {"wave": wave}, "for": "168h"})
        cases["four weeks"] = scenario(20, {"cpu": {"trace": "month.csv", "peak": "7000m"}})
        inside, whole = ({case: [] for case in cases} for _ in range(2))
        # In turns, so that a slow minute of the machine falls on all alike.
        for _ in range(TURNS):
            for case, written in cases.items():
                (path := folder / "scenario.json").write_text(json.dumps(written))
                inside[case].append(in_process(path))
                whole[case].append(time_once(sys.executable, "-m", "resource_consumer", "plan", path))
    inside, whole = ({case: statistics.median(each) for case, each in times.items()} for times in (inside, whole))
    yield Figure(f"one tick: the command, median of {TURNS}", f"{whole['one tick']:.2f}s")
    for case in list(cases)[1:-1]:
        ratio = whole[case] / whole["one tick"]
        yield Figure(f"a week of {case}: in process", f"{inside[case]:.2f}s", "under 1s", inside[case] < 1)
        yield Figure(f"a week of {case}: the command", f"{whole[case]:.2f}s, x{ratio:.1f}", "at most x5", ratio <= 5)
    ratio = inside["four weeks"] / inside["a trace, 20 pods"]
    yield Figure("four weeks of a trace against one, in process", f"x{ratio:.1f}", "at most x5", ratio <= 5)
